// Finds the point at which real input will reach an element.

/**
 * Tried in turn, since a sticky header or footer may lie over any one of them.
 * @type {ScrollLogicalPosition[]}
 */
const ALIGNMENTS = ["center", "end", "start"];

/**
 * @param {Element} element
 * @param {ScrollLogicalPosition} alignment
 */
function reveal(element, alignment) {
  // An element without a box cannot be scrolled to, but what it shows can.
  const shown = element instanceof HTMLAreaElement ? imageOfArea(element) : element;
  const boxed =
    shown &&
    (dom.rects(shown).length
      ? shown
      : flatFilter(shown, (inner) => dom.rects(inner).length > 0)[0]);
  const subject = boxed ?? flatParent(element) ?? element;
  Element.prototype.scrollIntoView.call(subject, {
    block: alignment,
    inline: alignment,
    behavior: "instant",
  });
}

/**
 * Looks for a point where the element is, then with the element scrolled to each alignment.
 * @param {Element} element
 * @param {Element[]} surfaces
 * @param {number} attempt
 * @returns {{point: Point, scrolled: boolean} | {cover: Element | null}}
 */
function searchForPoint(element, surfaces, attempt) {
  /** @type {Element | null} */
  let cover = null;
  const look = (/** @type {Element} */ surface) => {
    const found = findPoint(element, surface);
    cover ??= found.cover;
    return found.point;
  };
  // From inside a frame a cover in the parent cannot be seen, so a repeated attempt moves the
  // element regardless.
  if (attempt === 0 || window === window.top) {
    for (const surface of surfaces) {
      const point = look(surface);
      if (point) return { point, scrolled: false };
    }
  }
  const restore = rememberScrolling(surfaces[0]);
  for (const surface of surfaces) {
    for (let turn = 0; turn < ALIGNMENTS.length; turn++) {
      reveal(surface, ALIGNMENTS[(attempt + turn) % ALIGNMENTS.length]);
      const point = look(surface);
      if (point) return { point, scrolled: true };
    }
    for (const placement of POINT_PLACEMENTS) {
      revealPoint(surface, () => centreOf(dom.rect(surface)), placement);
      const point = look(surface);
      if (point) return { point, scrolled: true };
    }
  }
  restore();
  return { cover };
}

/**
 * @param {Element} surface
 * @returns {Point | Obstacle}
 */
function forcedPoint(surface) {
  const first = () => samplePoints(boxesOf(surface)).next().value;
  bringIntoView(surface);
  return first() ?? hiddenObstacle(surface);
}

/**
 * @param {Element} element
 * @param {AimOptions} options
 * @returns {Promise<Point | Obstacle>}
 */
async function aimAt(element, { enabled, force, attempt }) {
  const surfaces = surfacesOf(element);
  if (!surfaces.length) return hiddenObstacle(element);
  if (force) return forcedPoint(surfaces[0]);
  if (enabled && isDisabled(element)) return disabledObstacle(element);
  if (!(await isStill(surfaces[0]))) return movingObstacle(element);
  let found = searchForPoint(element, surfaces, attempt);
  if ("point" in found && found.scrolled) {
    // Scroll listeners move headers and recycle rows, and the browser routes input by the last
    // frame it drew.
    await nextFrames(2);
    found = searchForPoint(element, surfaces, 0);
    notePosition(surfaces[0]);
  }
  if (enabled && isDisabled(element)) return disabledObstacle(element);
  if ("point" in found) return found.point;
  if (found.cover)
    return temporaryObstacle("pointer_intercepted", coverDetail(element, found.cover));
  return temporaryObstacle("element_hidden", `${describe(element)} cannot be scrolled into view.`);
}

/**
 * @param {Target} target
 * @param {AimOptions} options
 */
function aim(target, options) {
  armedGuard = null;
  return withTarget(target, async (element, ref) => {
    const point = await aimAt(element, options);
    if ("obstacle" in point) return point;
    const again = findById(ref.id);
    // While this waited, a selector may have come to match something else; a ref cannot.
    if ("obstacle" in again)
      return "id" in target ? again : temporaryObstacle("element_not_found", again.detail);
    if (options.guard && options.force) armGuard(() => "");
    else if (options.guard) guardElement(element, ref);
    return { ...point, is_canvas: element instanceof HTMLCanvasElement };
  });
}
