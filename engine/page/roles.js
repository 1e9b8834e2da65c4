// ARIA roles, and custom controls: elements that act as controls without having a control's role.

/** @param {string} words */
function wordSet(words) {
  return new Set(words.trim().split(/\s+/));
}

const CONTROL_ROLES =
  wordSet(`button checkbox combobox link listbox menuitem menuitemcheckbox menuitemradio option
  radio scrollbar searchbox slider spinbutton switch tab textbox treeitem`);
const STRUCTURE_ROLES = wordSet(`
  alert alertdialog application article banner blockquote cell columnheader complementary
  contentinfo dialog document feed figure form grid gridcell group heading image list listitem log
  main marquee math menu menubar meter navigation note progressbar radiogroup region row rowheader
  search separator status table tablist tabpanel timer toolbar tooltip tree treegrid`);
/** Valid roles that tell an agent nothing that their content does not. */
const WRAPPER_ROLES =
  wordSet(`caption code definition deletion emphasis generic insertion mark paragraph rowgroup
  strong subscript superscript term time`);
const CELL_ROLES = wordSet("cell gridcell columnheader rowheader");
const CHECKABLE_ROLES = wordSet("checkbox radio switch menuitemcheckbox menuitemradio");
const BUTTON_INPUTS = wordSet("button submit reset");

const TAG_ROLES = new Map(
  Object.entries({
    article: "article",
    aside: "complementary",
    blockquote: "blockquote",
    button: "button",
    dialog: "dialog",
    fieldset: "group",
    figure: "figure",
    form: "form",
    frame: "iframe",
    h1: "heading",
    h2: "heading",
    h3: "heading",
    h4: "heading",
    h5: "heading",
    h6: "heading",
    hr: "separator",
    iframe: "iframe",
    li: "listitem",
    main: "main",
    math: "math",
    menu: "list",
    meter: "meter",
    nav: "navigation",
    ol: "list",
    option: "option",
    output: "status",
    progress: "progressbar",
    search: "search",
    table: "table",
    td: "cell",
    textarea: "textbox",
    tr: "row",
    ul: "list",
  }),
);

const INPUT_ROLES = new Map(
  Object.entries({
    button: "button",
    checkbox: "checkbox",
    file: "button",
    hidden: "generic",
    image: "button",
    number: "spinbutton",
    radio: "radio",
    range: "slider",
    reset: "button",
    search: "searchbox",
    submit: "button",
  }),
);

/**
 * One of the roles listed above, or "generic".
 * @param {Element} element
 * @returns {string}
 */
function roleOf(element) {
  const native = nativeRole(element);
  if (native === "iframe") return native;
  const declared = dom.attr(element, "role");
  const role = declared ? declaredRole(declared, native) : native;
  return !CONTROL_ROLES.has(role) && isEditingHost(element) ? "textbox" : role;
}

/**
 * @param {string} declared
 * @param {string} native
 */
function declaredRole(declared, native) {
  for (const token of declared.toLowerCase().split(/\s+/)) {
    if (CONTROL_ROLES.has(token) || STRUCTURE_ROLES.has(token)) return token;
    if (token === "img") return "image";
    if (token === "none" || token === "presentation" || WRAPPER_ROLES.has(token)) {
      return CONTROL_ROLES.has(native) ? native : "generic";
    }
  }
  return native;
}

/** @param {Element} element */
function nativeRole(element) {
  const tag = dom.tag(element);
  const fixed = TAG_ROLES.get(tag);
  if (fixed) return fixed;
  switch (tag) {
    case "a":
    case "area":
      return dom.has(element, "href") || dom.has(element, "xlink:href") ? "link" : "generic";
    case "input":
      return element instanceof HTMLInputElement ? inputRole(element) : "generic";
    case "select":
      return dom.has(element, "multiple") || Number(dom.attr(element, "size")) > 1
        ? "listbox"
        : "combobox";
    case "summary":
      return dom.parent(element) instanceof HTMLDetailsElement ? "button" : "generic";
    case "img":
      return dom.attr(element, "alt") === "" && !hasAuthoredName(element) ? "generic" : "image";
    case "svg":
    case "canvas":
      return "image";
    case "video":
    case "audio":
      return "group";
    case "object":
    case "embed":
      return frameIds.has(element) ? "iframe" : "generic";
    case "th":
      return headerRole(element);
    case "section":
      return hasAuthoredName(element) ? "region" : "generic";
    case "header":
    case "footer":
      if (element.closest("article, aside, main, nav, section")) return "generic";
      return tag === "header" ? "banner" : "contentinfo";
    default:
      return "generic";
  }
}

/** @param {HTMLInputElement} input */
function inputRole(input) {
  const role = INPUT_ROLES.get(input.type) ?? "textbox";
  return (role === "textbox" || role === "searchbox") && input.list ? "combobox" : role;
}

/** @param {Element} header */
function headerRole(header) {
  const scope = dom.attr(header, "scope") ?? "";
  if (scope.startsWith("col")) return "columnheader";
  return scope.startsWith("row") || header.matches(":has(~ td), td ~ *")
    ? "rowheader"
    : "columnheader";
}

/** @param {Element} element */
function hasAuthoredName(element) {
  return Boolean(
    dom.attr(element, "aria-label") ||
    dom.attr(element, "aria-labelledby") ||
    dom.attr(element, "title"),
  );
}

/** @param {Node | null} node */
function isEditable(node) {
  return node instanceof HTMLElement && inherited(node, "isContentEditable");
}

/**
 * The outermost element of an editable region.
 * @param {Element} element
 */
function isEditingHost(element) {
  if (element instanceof HTMLBodyElement) return element.isContentEditable;
  if (hasEditContext(element)) return true;
  return (
    dom.has(element, "contenteditable") && isEditable(element) && !isEditable(dom.parent(element))
  );
}

const POINTER_HANDLER = /^on(click|dblclick|contextmenu|drop|(mouse|pointer)(down|up|over|enter))$/;
const ITEM_KEY = /^data-(id|key|index|value|action)$/;
const DRAG_CURSORS = wordSet("grab move");

/** @type {WeakSet<object>} */
const listenedTo = new WeakSet();

/** @param {...Node} nodes Nodes with pointer listeners, which only the host can see. */
function adoptListeners(...nodes) {
  for (const node of nodes) listenedTo.add(node);
}

/** @param {Element} element */
function hasPointerHandler(element) {
  if (listenedTo.has(element)) return true;
  return dom.hasAttrs(element) && dom.attrNames(element).some((name) => POINTER_HANDLER.test(name));
}

/**
 * @param {Element} element
 * @param {string} cursor
 * @param {string} outerCursor Cursors are inherited, so only a change marks an element out.
 */
function isDraggable(element, cursor, outerCursor) {
  return (
    (cursor !== outerCursor && DRAG_CURSORS.has(cursor)) ||
    dom.attr(element, "draggable") === "true"
  );
}

/**
 * Whether something other than its role shows that the element responds to the pointer.
 * @param {Element} element
 * @param {string} cursor
 * @param {string} outerCursor
 */
function respondsToPointer(element, cursor, outerCursor) {
  if (isPageRoot(element) || (element instanceof HTMLLabelElement && element.control)) return false;
  if (
    hasPointerHandler(element) ||
    hoverTriggers.has(element) ||
    (cursor === "pointer" && outerCursor !== "pointer")
  )
    return true;
  return (
    isDraggable(element, cursor, outerCursor) ||
    Number.parseInt(dom.attr(element, "tabindex") ?? "") >= 0
  );
}

/** @param {Element} element */
function isCustomControl(element) {
  const parent = flatParent(element);
  if (
    respondsToPointer(
      element,
      getComputedStyle(element).cursor,
      parent ? getComputedStyle(parent).cursor : "",
    )
  )
    return true;
  return isDelegatedItem(element);
}

/**
 * It has a listener, or the cursor that shows one further up, as on the document.
 * @param {Element} element
 */
function listensForItems(element) {
  const points = (/** @type {Element | null} */ at) =>
    at !== null && getComputedStyle(at).cursor === "pointer";
  return (
    hasPointerHandler(element) ||
    (points(element) && !CONTROL_ROLES.has(roleOf(element)) && !points(flatParent(element)))
  );
}

/**
 * One of several items that a listener on their parent tells apart. Each needs a ref of its own,
 * since a click on the parent would pick whichever lies in the middle.
 * @param {Element} element
 */
function isDelegatedItem(element) {
  const role = roleOf(element);
  let parent = flatParent(element);
  if (role === "row" && parent && !listensForItems(parent)) parent = flatParent(parent);
  if (!parent || isPageRoot(parent) || !listensForItems(parent) || isAppRoot(parent)) return false;
  if (role === "listitem" || role === "row") return true;
  if (role !== "generic" || CONTROL_ROLES.has(roleOf(parent))) return false;
  if (dom.attrNames(element).some((name) => ITEM_KEY.test(name))) return true;
  const kind = (/** @type {Element | null} */ at) =>
    at && `${dom.tag(at)}.${collapseSpace(dom.attr(at, "class")).split(" ")[0]}`;
  const neighbours = [
    inherited(element, "previousElementSibling"),
    inherited(element, "nextElementSibling"),
  ];
  if (!neighbours.map(kind).includes(kind(element))) return false;
  const { display, cursor } = getComputedStyle(element);
  return !isInline(display) && (cursor === "pointer" || !fillsWindow(parent));
}

/**
 * Where a framework mounts, and listens on behalf of the whole application.
 * @param {Element} element
 */
function isAppRoot(element) {
  return /^(root|app|__next|__nuxt)$/.test(dom.attr(element, "id") ?? "");
}

/** @param {Element} element */
function fillsWindow(element) {
  const { width, height } = dom.rect(element);
  return width * height > (innerWidth * innerHeight) / 2;
}
