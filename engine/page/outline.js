// Turns what a walk collected into few lines: merges text, drops wrappers and repeats, folds table
// rows.

/**
 * A line of the snapshot, with the lines under it.
 * @typedef {object} Item
 * @property {string} role
 * @property {string} name
 * @property {Item[]} children
 * @property {number} [id]
 * @property {string} [value]
 * @property {string} [url]
 * @property {string[]} [states]
 * @property {string} [frame]
 */

/**
 * Content in document order: runs of text, items, and null where a block begins or ends.
 * @typedef {(string | Item | null)[]} Flow
 */

/** Worth a line even with no name and nothing inside. */
const STANDALONE_ROLES = wordSet("iframe progressbar meter");
/** Worth a line only to hold several things together. */
const GROUPING_ROLES = wordSet("generic group list listitem figure image document");
const MAX_DEPTH = 100;
const MAX_NODES = 200_000;

/**
 * @param {string} text
 * @returns {Item}
 */
function textItem(text) {
  return { role: "text", name: text, children: [] };
}

/** @param {Flow} flow */
function mergeFlow(flow) {
  /** @type {Item[]} */
  const items = [];
  let run = "";
  const flush = () => {
    const text = run && tidyName(run);
    if (text) items.push(textItem(text));
    run = "";
  };
  for (const part of flow) {
    if (typeof part === "string") {
      run += part;
    } else {
      flush();
      if (part) items.push(part);
    }
  }
  flush();
  return items;
}

/** @param {Item} item */
function isPlain(item) {
  return (item.role === "text" || item.role === "image") && !item.id && !item.children.length;
}

/**
 * Drops the text that only says again what the parent, or the field next to it, is called.
 * @param {Item} parent
 * @param {Item[]} children
 * @param {boolean} summarised The parent's name or value was made from its content.
 */
function withoutRepeats(parent, children, summarised) {
  const said = summarised ? `${parent.name} ${parent.value ?? ""}` : "";
  return children.filter((child, index) => {
    if (!isPlain(child)) return true;
    if (child.name === parent.name || said.includes(child.name)) return false;
    const names = (/** @type {Item | undefined} */ next) =>
      next?.name === child.name && (VALUE_ROLES.has(next.role) || CHECKABLE_ROLES.has(next.role));
    return !names(children[index + 1]) && !names(children[index - 1]);
  });
}

/**
 * Writes a row's plain cells on its own line, and keeps only what can be operated under it.
 * @param {Item} row
 */
function foldRow(row) {
  const cells = row.children;
  const simple = (/** @type {Item} */ part) => isPlain(part) || part.id !== undefined;
  if (
    !cells.every(
      (cell) => simple(cell) || (CELL_ROLES.has(cell.role) && cell.children.every(simple)),
    )
  ) {
    // A table used for layout: its cells hold whole sections.
    row.children = cells.flatMap((cell) =>
      CELL_ROLES.has(cell.role) && !cell.id ? cell.children : [cell],
    );
    return;
  }
  const heads = cells.some((cell) => cell.role === "columnheader");
  const texts = [];
  row.children = [];
  for (const cell of cells) {
    const parts = CELL_ROLES.has(cell.role) && !cell.id ? cell.children : [cell];
    // A cell of controls leaves its place empty, so that columns line up with their headers.
    const spoken =
      heads || parts.some(isPlain)
        ? parts.filter((part) => isPlain(part) || part.role === "link" || heads)
        : [];
    const text =
      spoken
        .map((part) => part.name)
        .join(" ")
        .trim() || (parts.length ? "" : cell.name);
    const sorted = cell.states?.find((state) => state.startsWith("sorted="));
    texts.push(sorted ? `${text} (${sorted.replace("=", " ")})` : text);
    for (const part of parts) if (!isPlain(part)) row.children.push(part);
  }
  while (texts.at(-1) === "") texts.pop();
  row.name = collapseSpace(texts.join(" | ")) || row.name;
}

/**
 * What stands for a finished item in its parent: itself, its children, or nothing.
 * @param {Item} item
 * @returns {Item[]}
 */
function condense(item) {
  if (item.role === "row") foldRow(item);
  const { role, children } = item;
  if (item.id || CELL_ROLES.has(role) || STANDALONE_ROLES.has(role)) return [item];
  const [only] = children.length === 1 ? children : [];
  if (only?.name === item.name) item.name = "";
  if (item.name) return [item];
  if (!children.length) return [];
  if (
    role === "generic" ||
    role === "image" ||
    (only && GROUPING_ROLES.has(role) && !item.states?.length)
  )
    return children;
  return only?.role === "text" ? [{ ...item, name: only.name, children: [] }] : [item];
}

/** @param {Item[]} roots */
function flatten(roots) {
  /** @type {SnapshotNode[]} */
  const nodes = [];
  const stack = [roots.values()];
  while (stack.length) {
    const item = stack[stack.length - 1].next().value;
    if (!item) {
      stack.pop();
      continue;
    }
    if (nodes.length === MAX_NODES) return { nodes, cut: true };
    /** @type {SnapshotNode} */
    const node = { d: Math.min(stack.length - 1, MAX_DEPTH), r: item.role };
    if (item.name) node.n = item.name.toWellFormed();
    if (item.id) node.i = item.id;
    if (item.value) node.v = item.value.toWellFormed();
    if (item.url) node.u = item.url.toWellFormed();
    if (item.states?.length) node.s = item.states;
    if (item.frame) node.f = item.frame;
    nodes.push(node);
    if (item.children.length) stack.push(item.children.values());
  }
  return { nodes, cut: false };
}
