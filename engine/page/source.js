// The DOM as HTML. The browser's serialiser would need the passwords removed from the live page
// first.

const VOID_TAGS = wordSet("area base br col embed hr img input link meta source track wbr");
const RAW_TEXT_TAGS = wordSet("script style xmp iframe noembed noframes noscript plaintext");
/** @type {Record<string, string>} */
const ENTITIES = { "&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "\u00a0": "&nbsp;" };

/** @param {Element} element */
function startTag(element) {
  const attributes = [...inherited(element, "attributes")].map(({ name, value }) => {
    const shown = name === "value" && isPassword(element) ? "" : value;
    return ` ${name}="${shown.replace(/[&<>"\u00a0]/g, (character) => ENTITIES[character])}"`;
  });
  return `<${dom.tag(element)}${attributes.join("")}>`;
}

/**
 * What is written between an element's tags, with its shadow root in the declarative form.
 * @param {Element} element
 * @returns {(Node | string)[]}
 */
function markupInside(element) {
  const children = childrenOf(element instanceof HTMLTemplateElement ? element.content : element);
  const root = shadowOf(element);
  return root
    ? [`<template shadowrootmode="${root.mode}">`, ...childrenOf(root), "</template>", ...children]
    : children;
}

/** @param {Node} node */
function leafMarkup(node) {
  if (node instanceof DocumentType) return `<!DOCTYPE ${node.name}>`;
  if (node instanceof Comment) return `<!--${node.data}-->`;
  if (!(node instanceof Text)) return "";
  const parent = dom.parent(node);
  if (parent instanceof HTMLElement && RAW_TEXT_TAGS.has(dom.tag(parent))) return node.data;
  return node.data.replace(/[&<>\u00a0]/g, (character) => ENTITIES[character]);
}

/** @param {Node[]} roots */
function serialise(roots) {
  /** @type {(Node | string)[]} */
  const pending = roots.toReversed();
  let html = "";
  for (let next; (next = pending.pop());) {
    if (next instanceof Element) {
      html += startTag(next);
      if (!VOID_TAGS.has(dom.tag(next))) pending.push(`</${dom.tag(next)}>`);
      for (const part of markupInside(next).reverse()) pending.push(part);
    } else {
      html += typeof next === "string" ? next : leafMarkup(next);
    }
  }
  return html;
}

/** @param {Target | null} target */
function sourceOf(target) {
  return target
    ? withTarget(target, (element) => ({ html: serialise([element]) }))
    : { html: serialise(childrenOf(document)) };
}
