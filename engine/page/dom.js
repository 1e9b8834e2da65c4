// The DOM, read so that markup cannot interfere, and the flattened tree on top of it.
//
// An isolated world is safe from the page's scripts but not from its markup: a form's fields and a
// document's named images shadow the real properties. So a node that might be a form or a document
// is read only through `dom`. Once `instanceof` has shown it to be something else, plain access is
// safe.

/**
 * @template {object} T
 * @template {keyof T} K
 * @param {T} prototype
 * @param {K} key
 * @returns {(self: T) => T[K]}
 */
function getterOf(prototype, key) {
  const get = /** @type {() => T[K]} */ (Object.getOwnPropertyDescriptor(prototype, key)?.get);
  return Function.prototype.call.bind(get);
}

/**
 * @template {object} T
 * @template {keyof T} K
 * @param {T} prototype
 * @param {K} key
 * @returns {T[K] extends (...args: infer A) => infer R ? (self: T, ...args: A) => R : never}
 */
function methodOf(prototype, key) {
  return /** @type {any} */ (
    Function.prototype.call.bind(/** @type {Function} */ (prototype[key]))
  );
}

/**
 * For properties that are read too seldom to earn a place in `dom`.
 * @template {object} T
 * @template {keyof T} K
 * @param {T} node
 * @param {K} key
 * @returns {T[K]}
 */
function inherited(node, key) {
  return Reflect.get(Object.getPrototypeOf(node), key, node);
}

const dom = {
  parent: getterOf(Node.prototype, "parentNode"),
  firstChild: getterOf(Node.prototype, "firstChild"),
  nextSibling: getterOf(Node.prototype, "nextSibling"),
  connected: getterOf(Node.prototype, "isConnected"),
  text: getterOf(Node.prototype, "textContent"),
  root: methodOf(Node.prototype, "getRootNode"),
  firstElement: getterOf(Element.prototype, "firstElementChild"),
  tag: getterOf(Element.prototype, "localName"),
  openRoot: getterOf(Element.prototype, "shadowRoot"),
  attr: methodOf(Element.prototype, "getAttribute"),
  has: methodOf(Element.prototype, "hasAttribute"),
  hasAttrs: methodOf(Element.prototype, "hasAttributes"),
  attrNames: methodOf(Element.prototype, "getAttributeNames"),
  rect: methodOf(Element.prototype, "getBoundingClientRect"),
  rects: methodOf(Element.prototype, "getClientRects"),
  rendered: methodOf(Element.prototype, "checkVisibility"),
  animations: methodOf(Element.prototype, "getAnimations"),
  /** @type {(element: Element, selector: string) => boolean} */
  matches: methodOf(Element.prototype, "matches"),
};

/**
 * Same-origin frames share this world, and a node keeps the prototypes of the frame that first
 * touched it. Giving it this frame's keeps `instanceof` true. The page has its own view of the
 * node, and sees nothing.
 * @template {Node} T
 * @param {T} node
 */
function useLocalPrototypes(node) {
  if (node instanceof Node) return node;
  const kind = Reflect.get(globalThis, Object.getPrototypeOf(node).constructor.name);
  return /** @type {T} */ (Object.setPrototypeOf(node, kind.prototype));
}

/** @type {WeakMap<Element, ShadowRoot>} */
const closedRootOf = new WeakMap();
/** @type {Set<WeakRef<ShadowRoot>>} */
const adoptedRoots = new Set();

/** @param {ShadowRoot} root A closed root, which only the host can reach. */
function adoptRoot(root) {
  if (inherited(root, "ownerDocument") !== document || closedRootOf.has(root.host)) return;
  closedRootOf.set(root.host, root);
  adoptedRoots.add(new WeakRef(root));
  watchPasswords(root);
}

function closedRoots() {
  let count = 0;
  for (const weak of adoptedRoots) {
    const root = weak.deref();
    if (!root) adoptedRoots.delete(weak);
    else if (inDocument(root)) count++;
  }
  return count;
}

/** @param {Element} element */
function shadowOf(element) {
  const root = dom.openRoot(element) ?? closedRootOf.get(element);
  return root ? useLocalPrototypes(root) : null;
}

/** @param {Node} node */
function inDocument(node) {
  return dom.connected(node) && inherited(node, "ownerDocument") === document;
}

/** @param {Node} node A connected node. */
function scopeOf(node) {
  return /** @type {Document | ShadowRoot} */ (dom.root(node));
}

/**
 * @param {Document | ShadowRoot | Element} scope
 * @param {string} selector
 * @returns {Element[]}
 */
function queryAll(scope, selector) {
  return [...inherited(scope, "querySelectorAll").call(scope, selector)].map(useLocalPrototypes);
}

/** @param {Element} root */
function textNodesOf(root) {
  const walker = Document.prototype.createTreeWalker.call(document, root, NodeFilter.SHOW_TEXT);
  const nodes = [];
  while (walker.nextNode()) nodes.push(/** @type {Text} */ (walker.currentNode));
  return nodes;
}

/** The document and every shadow root in it. */
function allScopes() {
  /** @type {(Document | ShadowRoot)[]} */
  const scopes = [document];
  for (const scope of scopes) {
    for (const element of queryAll(scope, "*")) {
      const root = shadowOf(element);
      if (root) scopes.push(root);
    }
  }
  return scopes;
}

/** @param {string} selector */
function queryEverywhere(selector) {
  return allScopes().flatMap((scope) => queryAll(scope, selector));
}

/**
 * The parent in the flattened tree, where slotted nodes sit in their slots.
 * @param {Element | Text} node
 * @returns {Element | null}
 */
function flatParent(node) {
  const parent = dom.parent(node);
  if (parent instanceof ShadowRoot) return parent.host;
  if (!(parent instanceof Element)) return null;
  const closed = closedRootOf.get(parent);
  if (!closed) return (dom.openRoot(parent) && inherited(node, "assignedSlot")) ?? parent;
  const holds = (/** @type {Element} */ slot) =>
    slot instanceof HTMLSlotElement && slot.assignedNodes().includes(node);
  return queryAll(closed, "slot").find(holds) ?? parent;
}

/**
 * The element and its flattened ancestors, innermost first.
 * @param {Element} element
 */
function selfAndAncestors(element) {
  const chain = [];
  for (let at = /** @type {Element | null} */ (element); at; at = flatParent(at)) chain.push(at);
  return chain;
}

/**
 * @param {Node} parent
 * @returns {Node[]}
 */
function childrenOf(parent) {
  const children = [];
  for (let child = dom.firstChild(parent); child; child = dom.nextSibling(child))
    children.push(useLocalPrototypes(child));
  return children;
}

/**
 * The children that take part in rendering.
 * @param {Element} element
 * @returns {Node[]}
 */
function flatChildren(element) {
  if (element instanceof HTMLSlotElement) {
    const assigned = element.assignedNodes();
    if (assigned.length) return assigned.map(useLocalPrototypes);
  } else if (element instanceof HTMLDetailsElement && !element.open) {
    return queryAll(element, ":scope > summary").slice(0, 1);
  }
  return childrenOf(shadowOf(element) ?? element);
}

/**
 * The text of an element that shows nothing else, as most do; otherwise null. Reading it in one
 * piece spares a walk, and a script object for each text node.
 * @param {Element} element
 */
function soleText(element) {
  if (dom.firstElement(element) || shadowOf(element)) return null;
  return element instanceof HTMLSlotElement || element instanceof HTMLDetailsElement
    ? null
    : dom.text(element);
}

/**
 * Walks the flattened tree with a stack of its own, since a page may nest deeper than calls can.
 * @template State
 * @param {Element} root
 * @param {State} outer
 * @param {object} visitor
 * @param {(element: Element, outer: State) => State | null} visitor.enter
 *   Gives the state for what is inside, or null to skip it.
 * @param {(node: Text, outer: State) => void} visitor.text
 * @param {(element: Element, state: State, outer: State) => void} visitor.leave
 *   Called unless skipped.
 */
function walk(root, outer, { enter, text, leave }) {
  const stack = [
    { element: root, state: outer, children: /** @type {Node[]} */ ([root]), next: 0 },
  ];
  for (;;) {
    const top = stack[stack.length - 1];
    const node = top.children[top.next++];
    if (node instanceof Element) {
      const state = enter(node, top.state);
      if (state !== null)
        stack.push({ element: node, state, children: flatChildren(node), next: 0 });
    } else if (node instanceof Text) {
      text(node, top.state);
    } else if (!node) {
      stack.pop();
      if (!stack.length) return;
      leave(top.element, top.state, stack[stack.length - 1].state);
    }
  }
}

/** Null early in a load, and when a script has removed it. */
function rootElement() {
  return childrenOf(document).find((node) => node instanceof Element) ?? null;
}

/** The focused element, inside whatever shadow roots hold it. */
function deepActiveElement() {
  let active = inherited(document, "activeElement");
  for (let inner; active && (inner = shadowOf(active)?.activeElement);) active = inner;
  return active;
}

/** @param {Element} element */
function isPageRoot(element) {
  return element instanceof HTMLBodyElement || element instanceof HTMLHtmlElement;
}

/** @param {string | null | undefined} text */
function collapseSpace(text) {
  return text ? text.replace(/[\s\u200b]+/g, " ").trim() : "";
}
