// Child frames, seen from outside: which element owns each, and where a point inside it is out
// here.

/** @type {WeakMap<Element, string>} */
const frameIds = new WeakMap();
/** @type {Map<string, WeakRef<HTMLElement>>} */
const frameOwners = new Map();

/**
 * @param {HTMLElement} element
 * @param {string} frameId
 */
function adoptFrame(element, frameId) {
  for (const [id, owner] of frameOwners) if (!owner.deref()) frameOwners.delete(id);
  frameIds.set(element, frameId);
  frameOwners.set(frameId, new WeakRef(element));
}

/**
 * The durable path of a frame's element.
 * @param {string} frameId
 */
function framePath(frameId) {
  const owner = frameOwners.get(frameId)?.deref();
  return owner ? cssPath(owner) : "";
}

/** @param {string} frameId */
function frameShown(frameId) {
  const owner = frameOwners.get(frameId)?.deref();
  return !owner || isVisible(owner);
}

/**
 * The frame whose element has this durable path.
 * @param {string} path
 */
function frameAt(path) {
  const found = onlyMatch(matchSelector(path, matchPath), `the frame at ${quote(path)}`);
  if ("obstacle" in found) return found;
  return (
    frameIds.get(found.element) ??
    temporaryObstacle("element_not_found", `${describe(found.element)} holds no frame.`)
  );
}

/**
 * An element's `rotate`, `scale` and `transform`, in the order in which CSS applies them.
 * @param {CSSStyleDeclaration} style
 */
function ownTransform({ rotate, scale, transform }) {
  const steps = [];
  if (rotate !== "none") {
    const words = rotate.split(" ");
    const axis = words.length === 2 ? words[0].toUpperCase() : "";
    steps.push(
      words.length === 4 ? `rotate3d(${words.join(",")})` : `rotate${axis}(${words.at(-1)})`,
    );
  }
  if (scale !== "none") steps.push(`scale(${scale.split(" ").slice(0, 2).join(",")})`);
  if (transform !== "none") steps.push(transform);
  return new DOMMatrix(steps.join(" "));
}

/**
 * How the element is turned and stretched on screen. Translation is left to its bounding box.
 * @param {HTMLElement} element
 */
function screenDistortion(element) {
  const total = new DOMMatrix().scaleSelf(element.currentCSSZoom);
  for (const at of selfAndAncestors(element)) {
    if (at instanceof SVGGraphicsElement)
      return total.preMultiplySelf(at.getScreenCTM() ?? undefined);
    const style = getComputedStyle(at);
    if (at === element || !isInline(style.display)) {
      const { a, b, c, d } = ownTransform(style);
      total.preMultiplySelf({ a, b, c, d });
    }
    // The top layer is outside its ancestors' transforms.
    if (dom.matches(at, ":modal, :popover-open")) break;
  }
  return total;
}

/**
 * Any affine transform keeps a box's centre at the centre of its bounding box, so offsets are taken
 * from there.
 * @param {HTMLElement} owner
 * @param {Point} inner
 * @returns {Point}
 */
function outerPoint(owner, inner) {
  const style = getComputedStyle(owner);
  const dx =
    inner.x +
    parseFloat(style.borderLeftWidth) +
    parseFloat(style.paddingLeft) -
    owner.offsetWidth / 2;
  const dy =
    inner.y +
    parseFloat(style.borderTopWidth) +
    parseFloat(style.paddingTop) -
    owner.offsetHeight / 2;
  const { a, b, c, d } = screenDistortion(owner);
  const centre = centreOf(dom.rect(owner));
  return { x: centre.x + a * dx + c * dy, y: centre.y + b * dx + d * dy };
}

/**
 * @param {string} frameId
 * @param {number} x
 * @param {number} y
 * @param {{force: boolean}} options
 * @returns {Promise<Point | Obstacle>}
 */
async function throughFrame(frameId, x, y, { force }) {
  const owner = frameOwners.get(frameId)?.deref();
  if (!owner || !inDocument(owner))
    return obstacle("stale_snapshot", "The element's frame is no longer in the page.");
  if (!isPresent(owner)) return hiddenObstacle(owner);
  if (!force && !(await isStill(owner))) return movingObstacle(owner);
  const inner = { x, y };
  const isClear = () => {
    const hit = elementAt(outerPoint(owner, inner));
    return force ? hit !== null : hit === owner;
  };
  if (isClear()) return outerPoint(owner, inner);
  const restore = rememberScrolling(owner);
  let cover = elementAt(outerPoint(owner, inner));
  for (const placement of POINT_PLACEMENTS) {
    // The frame may be larger than the window, so it is the point that is scrolled to.
    revealPoint(owner, () => outerPoint(owner, inner), placement);
    // The browser routes input to a frame by the last picture it drew.
    if (isClear()) await nextFrames(2);
    if (isClear()) return outerPoint(owner, inner);
    cover ??= elementAt(outerPoint(owner, inner));
  }
  restore();
  if (cover) return temporaryObstacle("pointer_intercepted", coverDetail(owner, cover));
  return temporaryObstacle(
    "element_hidden",
    `That part of ${describe(owner)} cannot be scrolled into view.`,
  );
}

/**
 * The bounds out here of a box inside a frame, with its centre scrolled into view.
 * @param {string} frameId
 * @param {Point & {width: number, height: number}} box
 */
async function boxThroughFrame(frameId, { x, y, width, height }) {
  const centre = await throughFrame(frameId, x + width / 2, y + height / 2, { force: true });
  const owner = frameOwners.get(frameId)?.deref();
  if ("obstacle" in centre || !owner) return centre;
  const { a, b, c, d } = screenDistortion(owner);
  const across = Math.abs(a) * width + Math.abs(c) * height;
  const down = Math.abs(b) * width + Math.abs(d) * height;
  return { x: centre.x - across / 2, y: centre.y - down / 2, width: across, height: down };
}
