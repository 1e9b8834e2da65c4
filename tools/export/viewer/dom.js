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
 * Like `setChildren`, but what has not changed stays in place, with its focus and scroll position,
 * and a click that has begun on it. An element that stays keeps its old listeners, so controls in
 * such parts say what they do in attributes.
 * @param {Element} parent
 * @param {Child[]} children
 */
function updateChildren(parent, ...children) {
  const fresh = [...make("div", "", ...children).childNodes];
  patchNodes(parent, fresh);
}

/** @param {Node} parent @param {Node[]} fresh */
function patchNodes(parent, fresh) {
  const before = [...parent.childNodes];
  fresh.forEach((node, at) => {
    const old = before[at];
    if (!old) parent.appendChild(node);
    else if (old.isEqualNode(node)) return;
    else if (old.cloneNode().isEqualNode(node.cloneNode())) patchNodes(old, [...node.childNodes]);
    else old.replaceWith(node);
  });
  before.slice(fresh.length).forEach((old) => old.remove());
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
 * Text in any language, which runs in that language's direction.
 * @param {keyof HTMLElementTagNameMap} tag
 * @param {string} classes
 * @param {Child[]} children
 */
function prose(tag, classes, ...children) {
  return Object.assign(make(tag, `prose ${classes}`, ...children), { dir: "auto" });
}

/**
 * @template {HTMLElement} T
 * @param {T} element
 * @param {Record<string, string>} data
 */
function withData(element, data) {
  Object.assign(element.dataset, data);
  return element;
}

/**
 * Calls `act` for a click on any element, present or future, that has this `data-` attribute.
 * @param {string} name
 * @param {(value: string, element: HTMLElement) => void} act
 */
function onClickOf(name, act) {
  addEventListener("click", (event) => {
    const element = /** @type {Element} */ (event.target).closest(`[data-${name}]`);
    if (!(element instanceof HTMLElement) || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    act(element.dataset[name] ?? "", element);
  });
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
    ...given.flatMap(([name, value]) => [make("dt", "", name), prose("dd", "", value)]),
  );
}

/**
 * On a narrow screen each cell stands under its column's name.
 * @param {string[]} names
 * @param {(Child | Child[])[][]} rows
 */
function table(names, rows) {
  const cell = (/** @type {Child | Child[]} */ content, /** @type {number} */ column) =>
    withData(make("td", "", make("div", "", ...[content].flat())), { name: names[column] });
  const head = make("thead", "", make("tr", "", ...names.map((name) => prose("th", "", name))));
  const body = make("tbody", "");
  for (const cells of rows) body.append(make("tr", "", ...cells.map(cell)));
  return rows.length > 0 && make("div", "table", make("table", "", head, body));
}

/** @param {"ul" | "ol"} tag @param {(Child | Child[])[]} items */
function itemList(tag, items) {
  const list = make(tag, "");
  for (const item of items) list.append(make("li", "", ...[item].flat()));
  return items.length > 0 && list;
}

/**
 * The text, with each of the values marked.
 * @param {string} text
 * @param {string[]} values
 */
function markedText(text, values) {
  const patterns = values
    .map((value) => value.replace(/^…|…$/g, ""))
    .filter(Boolean)
    .sort((one, other) => other.length - one.length)
    .map((value) => value.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replace(/\s+/g, "\\s+"));
  const pieces = patterns.length ? text.split(new RegExp(`(${patterns.join("|")})`)) : [text];
  const block = make("pre", "");
  pieces.forEach((piece, at) =>
    block.append(at % 2 ? make("mark", "", piece) : escapeControls(piece)),
  );
  return block;
}

/** @param {string} title @param {Child[]} children */
function titledSection(title, ...children) {
  return make("section", "", make("h4", "", title), ...children);
}

/** @param {string} id @param {string} text Hides the banner if empty. */
function showMessage(id, text) {
  if (byId(id).textContent !== text) setChildren(byId(id), text).hidden = !text;
}
