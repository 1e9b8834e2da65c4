// Accessible names, after the W3C computation as Chromium applies it.
//
// Hiding an element does not change its name here: a ref to it is then hidden, not stale.

const NAMED_BY_CONTENT =
  wordSet(`button checkbox heading link menuitem menuitemcheckbox menuitemradio option radio
  switch tab tooltip treeitem`);
/** An element with one of these roles and no attribute has neither a name nor a state. */
const BARE_ROLES = wordSet("cell columnheader list listitem row rowheader");
/** A submenu or subtree is no part of the name of the item that holds it. */
const NESTED_WIDGETS = wordSet("group menu tree dialog");
const VALUE_ROLES = wordSet("textbox searchbox combobox listbox slider spinbutton");
const LABELABLE_TAGS = wordSet("button input meter output progress select textarea");
const CAPTION_TAGS = new Map(
  Object.entries({ fieldset: "legend", table: "caption", figure: "figcaption", svg: "title" }),
);
const DEFAULT_BUTTON_NAMES = new Map(
  Object.entries({ submit: "Submit", reset: "Reset", image: "Submit", file: "Choose File" }),
);
/** Icon fonts draw these, and they mean nothing as text. */
const PRIVATE_USE = /\p{Co}/gu;
const UNTIDY = /[^ -~]|^ | $| {2}/;
/** A custom control with more text than this is named by its first line alone. */
const MAKESHIFT_NAME_CHARS = 120;

/**
 * The `labels` of each field searches the whole document, which is quadratic on a long form.
 * The index lasts until the current run of script ends, so it is never out of date.
 * @type {Map<Node, Map<Element, HTMLLabelElement[]>>}
 */
const labelIndex = new Map();

/** @param {Element} element */
function labelsOf(element) {
  const tag = dom.tag(element);
  if (!LABELABLE_TAGS.has(tag) && !tag.includes("-")) return [];
  const scope = scopeOf(element);
  let byControl = labelIndex.get(scope);
  if (!byControl) {
    if (!labelIndex.size) Promise.resolve().then(() => labelIndex.clear());
    labelIndex.set(scope, (byControl = new Map()));
    for (const label of queryAll(scope, "label")) {
      if (!(label instanceof HTMLLabelElement) || !label.control) continue;
      byControl.set(label.control, [...(byControl.get(label.control) ?? []), label]);
    }
  }
  return byControl.get(element) ?? [];
}

/** @param {string | null | undefined} text */
function tidyName(text) {
  if (!text) return "";
  return UNTIDY.test(text) ? collapseSpace(text.replace(PRIVATE_USE, "")) : text;
}

/**
 * @param {Element} element
 * @param {string} role
 */
function nameOf(element, role) {
  if (BARE_ROLES.has(role) && !dom.hasAttrs(element)) return "";
  const name =
    referencedName(element) ||
    ownName(element, role) ||
    tidyName(dom.attr(element, "title")) ||
    placeholderOf(element);
  if (name) return name;
  if (element instanceof HTMLInputElement) return DEFAULT_BUTTON_NAMES.get(element.type) ?? "";
  return role === "button" || role === "link" ? iconHint(element) : "";
}

/** @param {Element} element */
function placeholderOf(element) {
  return tidyName(dom.attr(element, "placeholder") ?? dom.attr(element, "aria-placeholder"));
}

/** @param {Element} element */
function referencedName(element) {
  if (!dom.has(element, "aria-labelledby")) return "";
  const names = (inherited(element, "ariaLabelledByElements") ?? []).map((source) =>
    source === element
      ? ownName(element, roleOf(element))
      : contentText(source, { subject: element, referenced: true }),
  );
  return collapseSpace(names.join(" "));
}

/**
 * @param {Element} element
 * @param {string} role
 */
function ownName(element, role) {
  return (
    tidyName(dom.attr(element, "aria-label")) ||
    collapseSpace(
      labelsOf(element)
        .map((label) => contentText(label, { subject: element }))
        .join(" "),
    ) ||
    markupName(element) ||
    (NAMED_BY_CONTENT.has(role) ? contentText(element, { subject: element }) : "")
  );
}

/**
 * The name that HTML or SVG gives through an attribute or a caption.
 * @param {Element} element
 */
function markupName(element) {
  if (element instanceof HTMLInputElement) {
    if (element.type === "image") return tidyName(element.alt || element.value);
    if (!BUTTON_INPUTS.has(element.type)) return "";
    return tidyName(element.getAttribute("value") ?? DEFAULT_BUTTON_NAMES.get(element.type));
  }
  if (element instanceof HTMLOptionElement) return tidyName(element.label);
  const tag = dom.tag(element);
  if (tag === "img" || tag === "area") return tidyName(dom.attr(element, "alt"));
  const captionTag = element instanceof SVGElement ? "title" : CAPTION_TAGS.get(tag);
  const caption =
    captionTag &&
    childrenOf(element).find((child) => child instanceof Element && dom.tag(child) === captionTag);
  return caption ? tidyName(dom.text(caption)) : "";
}

/** The list is live. */
const styleSheets = inherited(document, "styleSheets");
const adoptedSheetsOf = getterOf(Document.prototype, "adoptedStyleSheets");

/**
 * Asking for a pseudo-element's style is the slowest step of naming, and only a style sheet can
 * make one.
 * @param {Element} element
 */
function mayBeStyled(element) {
  if (styleSheets.length || adoptedSheetsOf(document).length) return true;
  return (
    scopeOf(element) !== document ||
    shadowOf(element) !== null ||
    flatParent(element) !== dom.parent(element)
  );
}

/**
 * @param {Element} element
 * @param {"::before" | "::after"} pseudo
 */
function generatedText(element, pseudo) {
  const style = getComputedStyle(element, pseudo);
  const { content } = style;
  if (!content.includes('"') || style.display === "none") return "";
  // What follows a slash is the alternative for what precedes it.
  const tokens = [...content.matchAll(/url\("(?:[^"\\]|\\.)*"\)|"((?:[^"\\]|\\.)*)"|\//g)];
  const slash = tokens.findIndex(([token]) => token === "/");
  const text = tokens
    .slice(slash + 1)
    .map(([, string]) => string ?? "")
    .join("");
  const plain = text.replace(/\\(?:[\da-f]{1,6} ?|(.))/g, (_, escaped) => escaped ?? " ");
  return isInline(style.display) && slash < 0 ? plain : ` ${plain} `;
}

/**
 * The text that stands in for a descendant's content, if any does.
 * @param {Element} element
 * @param {string} role
 * @param {boolean} referenced References are followed one step only.
 */
function substituteText(element, role, referenced) {
  if (VALUE_ROLES.has(role)) return isPassword(element) ? "" : fieldValue(element, role);
  const name =
    (referenced ? "" : referencedName(element)) || tidyName(dom.attr(element, "aria-label"));
  return (
    name ||
    (role === "group" || role === "table" || role === "figure" ? "" : markupName(element)) ||
    null
  );
}

/**
 * The text inside `root` as part of a name, with a line break between blocks.
 * @param {Element} root
 * @param {object} options
 * @param {Element} options.subject The element being named, which is no part of its own label.
 * @param {boolean} [options.referenced] `root` was reached through aria-labelledby.
 * @param {(element: Element, role: string) => boolean} [options.omit]
 */
function contentLines(root, { subject, referenced = false, omit }) {
  const only = root === subject && !OPAQUE_TAGS.has(dom.tag(root)) ? soleText(root) : null;
  if (only) {
    const text = only.replaceAll("\n", " ");
    return mayBeStyled(root)
      ? generatedText(root, "::before") + text + generatedText(root, "::after")
      : text;
  }
  const everything = referenced && !dom.rendered(root, { visibilityProperty: true });
  const rootShown = () => getComputedStyle(root).visibility === "visible";
  let text = "";
  walk(
    root,
    { shown: true, styled: false, gap: "", start: 0 },
    {
      enter(element) {
        const inner = element !== root;
        const style = inner ? getComputedStyle(element) : null;
        const tag = dom.tag(element);
        if (inner && (element === subject || UNRENDERED_TAGS.has(tag))) return null;
        if (
          style &&
          !everything &&
          (style.display === "none" || dom.attr(element, "aria-hidden") === "true")
        )
          return null;
        const shown = !style || everything || style.visibility === "visible" || !rootShown();
        const gap = !style || (isInline(style.display) && tag !== "br") ? "" : "\n";
        text += gap;
        if (element !== subject) {
          const role = roleOf(element);
          if (inner && ((!referenced && NESTED_WIDGETS.has(role)) || omit?.(element, role)))
            return null;
          const substitute = shown ? substituteText(element, role, referenced) : null;
          if (substitute !== null) {
            text += ` ${substitute} `;
            return null;
          }
        }
        if (OPAQUE_TAGS.has(tag)) return null;
        const start = text.length;
        const styled = shown && mayBeStyled(element);
        if (styled) text += generatedText(element, "::before");
        return { shown, styled, gap, start };
      },
      text(node, outer) {
        if (outer.shown) text += node.data.replaceAll("\n", " ");
      },
      leave(element, { shown, styled, gap, start }) {
        if (styled) text += generatedText(element, "::after");
        if (shown && element !== subject && text.length === start)
          text += dom.attr(element, "title") ?? "";
        text += gap;
      },
    },
  );
  return text;
}

/**
 * @param {Element} root
 * @param {Parameters<typeof contentLines>[1]} options
 */
function contentText(root, options) {
  return tidyName(contentLines(root, options));
}

/**
 * The name of a clickable card, row or icon: its own text, without that of the controls inside it.
 * @param {Element} element
 */
function customControlName(element) {
  const given =
    referencedName(element) || tidyName(dom.attr(element, "aria-label")) || markupName(element);
  if (given) return given;
  /** @type {(inner: Element, role: string) => boolean} */
  const omit = (inner, role) =>
    CONTROL_ROLES.has(role) ||
    isCustomControl(inner) ||
    (inner instanceof HTMLLabelElement && inner.control !== null);
  const lines = contentLines(element, { subject: element, omit })
    .split("\n")
    .map(tidyName)
    .filter(Boolean);
  const whole = lines.join(" ");
  if (whole.length > MAKESHIFT_NAME_CHARS) return lines[0];
  return whole || tidyName(dom.attr(element, "title")) || iconHint(element);
}
