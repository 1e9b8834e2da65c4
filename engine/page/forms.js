// Forms: what they hold, and exactly what they would send.

const FORM_ENCODINGS = wordSet("application/x-www-form-urlencoded multipart/form-data text/plain");
const TOKEN_NAME =
  /csrf|xsrf|authenticity|verification_?token|anti-?forgery|nonce|^_?token$|form_?(key|token)/i;
/** Meta tags that say where the token goes, rather than what it is. */
const TOKEN_POINTER = /[-_](param|parameter|header)([-_]?name)?$|csp/i;

/** @typedef {HTMLButtonElement | HTMLInputElement} Submitter */
/** @typedef {HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement} Field */

/**
 * @param {Element} element
 * @returns {element is Submitter}
 */
function isSubmitter(element) {
  if (element instanceof HTMLButtonElement) return element.type === "submit";
  return (
    element instanceof HTMLInputElement && (element.type === "submit" || element.type === "image")
  );
}

/**
 * In tree order, wherever they stand. Unlike `form.elements`, with the image buttons.
 * @param {HTMLFormElement} form
 */
function controlsOf(form) {
  const controls = /** @type {(Field | Submitter)[]} */ (
    queryAll(scopeOf(form), "input, select, textarea, button")
  );
  return controls.filter((control) => control.form === form);
}

/** @param {Field} field */
function describeField(field) {
  const label = field.type === "hidden" ? "" : nameOf(field, roleOf(field));
  return {
    name: field.name,
    type: field.type,
    ...(label && { label }),
    ...(!isPassword(field) && field.type !== "file" && { value: field.value }),
    ...(field.required && { required: true }),
    ...(field.matches(":disabled") && { disabled: true }),
    ...(isNativeToggle(field) && { checked: field.checked }),
    ...(field instanceof HTMLSelectElement && {
      options: [...field.options].map(({ value, label, selected }) => ({
        value,
        label: collapseSpace(label),
        ...(selected && { selected }),
      })),
    }),
  };
}

/** @param {Submitter} button */
function describeSubmitter(button) {
  const { name, value } = button;
  return {
    selector: cssPath(button),
    ...(name && { name }),
    ...(value && { value }),
    label: nameOf(button, "button"),
  };
}

/** @param {HTMLFormElement} form */
function describeForm(form) {
  const controls = controlsOf(form);
  const isField = (/** @type {Field | Submitter} */ control) =>
    !BUTTON_INPUTS.has(control.type) && control.type !== "image";
  const name = dom.attr(form, "name") || nameOf(form, "form");
  return {
    form_selector: cssPath(form),
    ...(name && { name }),
    action: inherited(form, "action"),
    method: inherited(form, "method").toUpperCase(),
    content_type: inherited(form, "enctype"),
    fields: /** @type {Field[]} */ (controls.filter(isField)).map(describeField),
    submitters: controls.filter(isSubmitter).map(describeSubmitter),
  };
}

function listForms() {
  return {
    forms: queryEverywhere("form")
      .filter((form) => form instanceof HTMLFormElement)
      .map(describeForm),
  };
}

/**
 * A selector from `listForms` is unique in its own scope, though a shadow root may hold its like.
 * @param {string} selector
 */
function findFormPart(selector) {
  const scoped = matchSelector(selector, matchPath);
  return onlyMatch(
    Array.isArray(scoped) && scoped.length ? scoped : matchSelector(selector),
    quote(selector),
  );
}

/** @param {HTMLFormElement} form */
function charsetOf(form) {
  const labels = [
    ...(dom.attr(form, "accept-charset") ?? "").split(/[\s,]+/),
    inherited(document, "characterSet"),
  ];
  for (const label of labels) {
    try {
      const { encoding } = new TextDecoder(label);
      return encoding.startsWith("utf-") ? "UTF-8" : encoding;
    } catch {
      // The browser passes over a label that it does not know, too.
    }
  }
  return "UTF-8";
}

/**
 * Empty if the markup sets none; a Referrer-Policy header cannot be seen from here.
 * @param {HTMLFormElement} form
 */
function referrerPolicyOf(form) {
  if (/\bnoreferrer\b/i.test(dom.attr(form, "rel") ?? "")) return "no-referrer";
  const meta = queryAll(document, 'meta[name="referrer" i][content]').at(-1);
  return meta ? collapseSpace(dom.attr(meta, "content")).toLowerCase() : "";
}

/**
 * @param {HTMLFormElement} form
 * @param {Submitter | null} submitter
 * @param {string} charset
 */
function entriesOf(form, submitter, charset) {
  const controls = controlsOf(form);
  const passwordNames = new Set(controls.filter(isPassword).map((field) => field.name));
  // FormData always says UTF-8 here, where a submission names its own encoding.
  const charsetNames = new Set(
    controls
      .filter((field) => field.type === "hidden" && /^_charset_$/i.test(field.name))
      .map((field) => field.name),
  );
  return [...new FormData(form, submitter)].map(([name, value]) => {
    if (typeof value !== "string")
      return { name, file: { name: value.name, type: value.type, size: value.size } };
    return {
      name,
      value: charsetNames.has(name) ? charset : value,
      ...(passwordNames.has(name) && { password: true }),
    };
  });
}

/**
 * @param {string} formSelector
 * @param {string | null} submitterSelector
 */
function submissionOf(formSelector, submitterSelector) {
  const found = findFormPart(formSelector);
  if ("obstacle" in found) return found;
  const form = found.element;
  if (!(form instanceof HTMLFormElement))
    return obstacle("invalid_argument", `${describe(form)} is not a form.`);
  const buttons = controlsOf(form).filter(isSubmitter);
  let submitter = buttons.at(0) ?? null;
  if (submitterSelector) {
    const matches = matchSelector(submitterSelector);
    if (!Array.isArray(matches)) return matches;
    const own = buttons.filter((button) => matches.includes(button));
    const chosen = onlyMatch(own, `${quote(submitterSelector)} among the form's submit buttons`);
    if ("obstacle" in chosen) return chosen;
    [submitter] = own;
  }
  const method = (submitter?.formMethod || inherited(form, "method")).toUpperCase();
  if (method === "DIALOG")
    return obstacle("invalid_argument", "This form only closes a dialog; it sends no request.");
  const charset = charsetOf(form);
  return {
    method,
    action: submitter?.hasAttribute("formaction")
      ? submitter.formAction
      : inherited(form, "action"),
    enctype:
      submitter && FORM_ENCODINGS.has(submitter.formEnctype)
        ? submitter.formEnctype
        : inherited(form, "enctype"),
    charset,
    page_url: location.href,
    referrer_policy: referrerPolicyOf(form),
    entries: entriesOf(form, submitter, charset),
  };
}

function listTokens() {
  /** @type {Map<string, {name: string, value: string, source: "field" | "meta"}>} */
  const tokens = new Map();
  for (const element of queryEverywhere('input[type="hidden" i][name], meta[name][content]')) {
    const field = element instanceof HTMLInputElement;
    const name = dom.attr(element, "name") ?? "";
    const value = field ? element.value : dom.attr(element, "content");
    if (!value || !TOKEN_NAME.test(name) || TOKEN_POINTER.test(name)) continue;
    tokens.set(JSON.stringify([field, name, value]), {
      name,
      value,
      source: field ? "field" : "meta",
    });
  }
  return [...tokens.values()];
}
