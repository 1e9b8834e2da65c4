// Hit testing: what lies at a point, and which points lead to a given element.

/** Where to try within a box, as fractions of its sides, from the centre outwards. */
const SAMPLE_FRACTIONS = [0.5, 0.3, 0.7, 0.15, 0.85, 0.04, 0.96];
const SAMPLED_BOXES = 12;
/** How far above a combobox's input its drawn frame may be. */
const COMBOBOX_FRAME_LEVELS = 3;

/**
 * @param {DOMRect} box
 * @returns {Point}
 */
function centreOf(box) {
  return { x: box.x + box.width / 2, y: box.y + box.height / 2 };
}

/**
 * @param {DOMRect} box
 * @param {Point} point
 */
function boxHolds(box, { x, y }) {
  return x >= box.left && x < box.right && y >= box.top && y < box.bottom;
}

/** The viewport without its scrollbars. */
function viewportBox() {
  return new DOMRect(
    0,
    0,
    visualViewport?.width || innerWidth,
    visualViewport?.height || innerHeight,
  );
}

/**
 * @param {DOMRect} one
 * @param {DOMRect} other
 */
function overlap(one, other) {
  const [left, top] = [Math.max(one.left, other.left), Math.max(one.top, other.top)];
  return new DOMRect(
    left,
    top,
    Math.min(one.right, other.right) - left,
    Math.min(one.bottom, other.bottom) - top,
  );
}

/**
 * The innermost element that a pointer at this point would reach.
 * @param {Point} point
 */
function elementAt(point) {
  const hit = inherited(document, "elementFromPoint").call(document, point.x, point.y);
  return hit && descendAt(hit, point);
}

/**
 * @param {Element} outermost
 * @param {Point} point
 */
function descendAt(outermost, point) {
  let hit = useLocalPrototypes(outermost);
  for (let root; (root = shadowOf(hit));) {
    const inner = root.elementFromPoint(point.x, point.y);
    if (inner && inner !== hit && scopeOf(inner) === root) {
      hit = useLocalPrototypes(inner);
      continue;
    }
    // Slotted text is reported as its host, though events pass through the slot.
    const text = childrenOf(hit).find(
      (node) => node instanceof Text && textBoxes(node).some((box) => boxHolds(box, point)),
    );
    return (text instanceof Text && flatParent(text)) || hit;
  }
  return hit;
}

/**
 * Pages often hide these and draw the label instead; a click on the label works them.
 * @param {Element} element
 */
function isOperatedByLabel(element) {
  return (
    element instanceof HTMLInputElement && ["checkbox", "radio", "file"].includes(element.type)
  );
}

/**
 * The elements to click in order to click `element`, the best first.
 * @param {Element} element
 */
function surfacesOf(element) {
  const editor = editorFrame(element);
  if (editor) return [editor].filter(isPresent);
  const labels = isOperatedByLabel(element) ? labelsOf(element) : [];
  const box = dom.rect(element);
  const tucked = box.width <= 2 || box.height <= 2 || box.right + scrollX <= 0;
  const frame = tucked ? comboboxFrame(element) : null;
  const surfaces = tucked ? [...labels, ...(frame ? [frame] : []), element] : [element, ...labels];
  return surfaces.filter(isPresent);
}

/**
 * Component libraries draw a combobox around a sliver of an input, and lay the chosen value over
 * it.
 * @param {Element} element
 */
function comboboxFrame(element) {
  if (!(element instanceof HTMLInputElement) || roleOf(element) !== "combobox") return null;
  const limit = Math.max(dom.rect(element).height, 20) * 2;
  const snug = (/** @type {Element} */ at) =>
    !isPageRoot(at) &&
    dom.rect(at).height <= limit &&
    queryAll(at, "input:not([type=hidden])").length === 1;
  return (
    selfAndAncestors(element)
      .slice(1, COMBOBOX_FRAME_LEVELS + 1)
      .findLast(snug) ?? null
  );
}

/**
 * What a click on `hit` does for `element`. It may reach it directly; by way of an inner listener;
 * by way of an inner control, which would act in its place; or not at all.
 * @param {Element} element
 * @param {Element} hit
 * @returns {"direct" | "listener" | "control" | "miss"}
 */
function clickRoute(element, hit) {
  const chain = selfAndAncestors(hit);
  /** @type {(Element | null)[]} */
  const ways = [element, ...labelsOf(element), comboboxFrame(element), editorFrame(element)];
  const end = chain.findIndex((at) => ways.includes(at));
  if (end < 0) return "miss";
  const between = chain.slice(0, end);
  const acts = (/** @type {Element} */ at) => {
    const role = roleOf(at);
    return CONTROL_ROLES.has(role) || role === "iframe";
  };
  if (between.some(acts)) return chain[end] === element ? "control" : "miss";
  return between.some(hasPointerHandler) ? "listener" : "direct";
}

/**
 * Points in the part of the boxes that is on screen. Whole pixels where possible, as mouse events
 * have them.
 * @param {DOMRect[]} boxes
 * @returns {Generator<Point>}
 */
function* samplePoints(boxes) {
  const viewport = viewportBox();
  const parts = boxes
    .map((box) => overlap(box, viewport))
    .filter(hasArea)
    .slice(0, SAMPLED_BOXES);
  const along = (
    /** @type {number} */ start,
    /** @type {number} */ length,
    /** @type {number} */ fraction,
  ) => {
    const exact = start + length * fraction;
    return length < 3
      ? exact
      : Math.min(Math.max(Math.round(exact), Math.ceil(start)), Math.floor(start + length) - 1);
  };
  for (let ring = 0; ring < SAMPLE_FRACTIONS.length; ring++) {
    for (const part of parts) {
      for (let other = 0; other <= ring; other++) {
        const [a, b] = [SAMPLE_FRACTIONS[ring], SAMPLE_FRACTIONS[other]];
        yield { x: along(part.x, part.width, a), y: along(part.y, part.height, b) };
        if (other < ring)
          yield { x: along(part.x, part.width, b), y: along(part.y, part.height, a) };
      }
    }
  }
}

/**
 * A point at which a click reaches the element; failing that, what is in the way, if anything is on
 * screen.
 * @param {Element} element
 * @param {Element} surface
 * @returns {{point: Point | null, cover: Element | null}}
 */
function findPoint(element, surface) {
  /** @type {Point | null} */
  let secondBest = null;
  /** @type {Element | null} */
  let cover = null;
  for (const point of samplePoints(boxesOf(surface))) {
    const hit = elementAt(point);
    if (!hit) continue;
    const way = clickRoute(element, hit);
    if (way === "direct") return { point, cover: null };
    if (way === "listener" || (way === "control" && isFilledBy(element, hit))) secondBest ??= point;
    else cover ??= hit;
  }
  return { point: secondBest, cover };
}

/**
 * Whether the element is only a shell around the control at `hit`, so that the two are one to a
 * person.
 * @param {Element} element
 * @param {Element} hit
 */
function isFilledBy(element, hit) {
  const controls = flatFilter(
    element,
    (inner) => inner !== element && CONTROL_ROLES.has(roleOf(inner)) && dom.rendered(inner),
  );
  if (controls.length !== 1 || !selfAndAncestors(hit).includes(controls[0])) return false;
  return visibleText(controls[0]) === visibleText(element);
}

/**
 * @param {Element} element
 * @param {Element} cover
 */
function coverDetail(element, cover) {
  if (getComputedStyle(element).pointerEvents === "none")
    return `${describe(element)} ignores the pointer (pointer-events: none).`;
  // The part that was hit is often an anonymous piece of a banner or a dialog, which is the thing
  // to dismiss.
  const shared = new Set(selfAndAncestors(element));
  const whole = selfAndAncestors(cover).findLast((at) => !shared.has(at));
  const within = whole && whole !== cover ? `, inside ${describe(whole)},` : "";
  return `${describe(cover)}${within} would get the click instead of ${describe(element)}.`;
}
