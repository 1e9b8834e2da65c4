// Building the page. Recorded content only ever becomes text nodes.

/** Controls and the marks that reorder text, with which a recorded string could pose as another. */
const MISLEADING = /[^\P{Cc}\n\r\t]|[\u202a-\u202e\u2066-\u2069]/gu;

/** @param {string} text */
function escapeControls(text) {
  return text.replace(
    MISLEADING,
    (mark) => `\\u${mark.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

/**
 * @template {Element} T
 * @param {T} parent
 * @param {Child[]} children
 */
function setChildren(parent, ...children) {
  parent.replaceChildren();
  for (const child of children) {
    if (child) parent.append(typeof child === "string" ? escapeControls(child) : child);
  }
  return parent;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} classes
 * @param {Child[]} children
 */
function make(tag, classes, ...children) {
  const element = document.createElement(tag);
  if (classes) element.className = classes;
  return setChildren(element, ...children);
}

/**
 * @param {string} classes
 * @param {() => void} act
 * @param {Child[]} children
 */
function makeButton(classes, act, ...children) {
  const button = make("button", classes, ...children);
  button.addEventListener("click", act);
  return button;
}

/** An element of `body.html`. @param {string} id */
function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {string} id */
function inputById(id) {
  return /** @type {HTMLInputElement} */ (byId(id));
}

/** @param {string} text @param {Tone} tone */
function badge(text, tone) {
  return text ? make("span", `badge ${tone}`, text) : null;
}

/** Names and values; those without a value are left out. @param {[string, Child][]} pairs */
function definitionList(pairs) {
  const given = pairs.filter(([, value]) => value);
  return make(
    "dl",
    "facts",
    ...given.flatMap(([name, value]) => [make("dt", "", name), make("dd", "", value)]),
  );
}

/** @param {string} title @param {Child[]} children */
function titledSection(title, ...children) {
  return make("section", "", make("h4", "", title), ...children);
}

/** @param {string} id @param {string} text Hides the banner if empty. */
function showMessage(id, text) {
  if (byId(id).textContent !== text) setChildren(byId(id), text).hidden = !text;
}
