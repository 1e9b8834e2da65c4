// Values, states and link targets. States come from the fixed words in this file, never from the
// page.

const RANGE_ROLES = wordSet("slider spinbutton progressbar meter scrollbar");
/** Input types whose role does not tell an agent what they take. */
const TELLING_TYPES = wordSet("date time month week datetime-local color file");
const VALUELESS_INPUTS = wordSet("button submit reset image checkbox radio");
/** States that hold when the ARIA attribute of the same name is "true". */
const ARIA_FLAGS = ["selected", "busy", "modal"];

/**
 * What a field shows. Callers keep passwords away from it.
 * @param {Element} element
 * @param {string} role
 * @returns {string}
 */
function fieldValue(element, role) {
  if (element instanceof HTMLInputElement) {
    if (element.type === "file")
      return [...(element.files ?? [])].map((file) => file.name).join(", ");
    return VALUELESS_INPUTS.has(element.type) ? "" : element.value;
  }
  const editor = role === "textbox" && editorFrame(element);
  if (editor) return drawnText(editor);
  if (element instanceof HTMLTextAreaElement) return element.value;
  if (element instanceof HTMLSelectElement) return selectedLabels(element).join(", ");
  if (element instanceof HTMLProgressElement)
    return element.position < 0 ? "" : String(element.value);
  if (element instanceof HTMLMeterElement) return String(element.value);
  if (RANGE_ROLES.has(role))
    return dom.attr(element, "aria-valuetext") ?? dom.attr(element, "aria-valuenow") ?? "";
  if (isEditable(element)) return editorText(element);
  if (role === "textbox" || role === "searchbox") return visibleText(element);
  return role === "combobox" && !queryAll(element, "input, [role=listbox]").length
    ? visibleText(element)
    : "";
}

/** @param {Element} editor An editable element. */
function editorText(editor) {
  const text = inherited(/** @type {HTMLElement} */ (editor), "innerText");
  // Editors pad with no-break and zero-width spaces, and paragraphs come apart by two line breaks.
  return text
    .replaceAll("\u00a0", " ")
    .replace(/[\u200b\ufeff]/g, "")
    .replace(/\n{2,}/g, "\n")
    .trim();
}

/** @param {HTMLSelectElement} select */
function selectedLabels(select) {
  return [...select.selectedOptions].map((option) => collapseSpace(option.label));
}

/**
 * @param {Element} element
 * @returns {element is HTMLInputElement & {type: "checkbox" | "radio"}}
 */
function isNativeToggle(element) {
  return (
    element instanceof HTMLInputElement && (element.type === "checkbox" || element.type === "radio")
  );
}

/**
 * @param {Element} element
 * @returns {boolean | "mixed"}
 */
function checkedState(element) {
  if (isNativeToggle(element))
    return element.indeterminate && element.type === "checkbox" ? "mixed" : element.checked;
  const state = dom.attr(element, "aria-checked") ?? dom.attr(element, "aria-pressed");
  return state === "mixed" ? state : state === "true";
}

/**
 * Whether the element switches off all that is inside it too.
 * @param {Element} element
 */
function disablesContent(element) {
  return dom.attr(element, "aria-disabled") === "true" || dom.has(element, "inert");
}

/** @param {Element} element */
function isDisabled(element) {
  if (
    element instanceof HTMLLabelElement &&
    element.control &&
    dom.matches(element.control, ":disabled")
  )
    return true;
  // A disabled fieldset matches :disabled too, but leaves links and its legend working.
  return selfAndAncestors(element).some(
    (at) => disablesContent(at) || (dom.tag(at) !== "fieldset" && dom.matches(at, ":disabled")),
  );
}

/** @param {Element} element */
function isReadOnly(element) {
  const native = element instanceof HTMLInputElement || element instanceof HTMLTextAreaElement;
  return (native && element.readOnly) || dom.attr(element, "aria-readonly") === "true";
}

/**
 * @param {Element} element
 * @param {string} role
 * @param {boolean} disabled An ancestor disables it.
 */
function statesOf(element, role, disabled) {
  /** @type {string[]} */
  const states = [];
  if (BARE_ROLES.has(role) && !dom.hasAttrs(element)) return states;
  const tag = dom.tag(element);
  if (role === "heading") states.push(`level=${headingLevel(element)}`);
  if (element instanceof HTMLInputElement) {
    if (TELLING_TYPES.has(element.type)) states.push(`type=${element.type}`);
    if (isPassword(element) && element.value) states.push("filled");
  }
  if (
    CHECKABLE_ROLES.has(role) ||
    isNativeToggle(element) ||
    dom.attr(element, "aria-checked") === "true"
  ) {
    const state = checkedState(element);
    if (state) states.push(state === "mixed" ? state : "checked");
  }
  if (CONTROL_ROLES.has(role) && (disabled || dom.matches(element, ":disabled")))
    states.push("disabled");
  if (tag === "summary" && role === "button")
    states.push(element.matches("[open] > *") ? "expanded" : "collapsed");
  if (tag === "dialog" && element.matches(":modal")) states.push("modal");
  if (tag === "input" || tag === "select" || tag === "textarea") {
    if (dom.has(element, "required")) states.push("required");
    if (dom.has(element, "multiple")) states.push("multiple");
    if (element.matches(":user-invalid")) states.push("invalid");
  }
  if (
    role === "textbox" &&
    (tag === "textarea" ||
      (isEditingHost(element) && dom.attr(element, "aria-multiline") !== "false") ||
      dom.attr(element, "aria-multiline") === "true")
  )
    states.push("multiline");
  if (isReadOnly(element)) states.push("readonly");
  const declares =
    dom.hasAttrs(element) && dom.attrNames(element).some((name) => name.startsWith("aria-"));
  return declares ? [...new Set([...states, ...ariaStates(element)])] : states;
}

/** @param {Element} element */
function ariaStates(element) {
  const aria = (/** @type {string} */ name) =>
    dom.attr(element, `aria-${name}`)?.toLowerCase() || null;
  const states = ARIA_FLAGS.filter((flag) => aria(flag) === "true");
  if (aria("required") === "true") states.push("required");
  if (aria("multiselectable") === "true") states.push("multiple");
  if (aria("expanded") === "true") states.push("expanded");
  if (aria("expanded") === "false") states.push("collapsed");
  if (aria("pressed") === "true") states.push("pressed");
  if (aria("pressed") === "mixed") states.push("mixed");
  if ((aria("invalid") ?? "false") !== "false") states.push("invalid");
  if ((aria("current") ?? "false") !== "false") states.push("current");
  if (aria("sort") === "ascending") states.push("sorted=ascending");
  if (aria("sort") === "descending") states.push("sorted=descending");
  return states;
}

/** @param {Element} heading */
function headingLevel(heading) {
  const level = Number(dom.attr(heading, "aria-level") ?? dom.tag(heading).slice(1));
  return Number.isInteger(level) && level >= 1 && level <= 9 ? level : 2;
}

const OWN_ROOT = `${origin}/`;
/** Resolving it, which is slow, would change nothing. */
const PLAIN_PATH = /^\/(?!\/)[\w/?=&-]*$/;

/** @param {Element} link */
function linkTarget(link) {
  const written = (dom.attr(link, "href") ?? dom.attr(link, "xlink:href") ?? "#").trim();
  if (written === "#") return "";
  if (PLAIN_PATH.test(written) && inherited(document, "baseURI").startsWith(OWN_ROOT))
    return written;
  const native = link instanceof HTMLAnchorElement || link instanceof HTMLAreaElement;
  const href = native
    ? link.href
    : (URL.parse(written, inherited(document, "baseURI"))?.href ?? "");
  if (href.startsWith("javascript:")) return "";
  if (href.startsWith("data:")) return "data:";
  // A path that starts with two slashes would read as another host.
  return href.startsWith(OWN_ROOT) && href[OWN_ROOT.length] !== "/"
    ? href.slice(OWN_ROOT.length - 1)
    : href;
}
