// Whether an element has stopped moving. The usual answer costs no frame.

/** Animated properties that leave a box where it is. */
const PAINT_ONLY = new RegExp(
  "^(offset|computedOffset|easing|composite|opacity|visibility|fill|stroke.*|background.*|" +
    "outline.*|.*([cC]olor|Shadow|[fF]ilter|Radius))$",
);
/** Scripts move things through these inline properties. */
const SCRIPTED_POSITION =
  /(^|[\s;])(left|top|right|bottom|inset|transform|translate|margin[\w-]*)\s*:/;
/** A script that moves something takes a step at least this often. */
const SCRIPT_STEP_MS = 60;
/**
 * An animation that ends within this time is waited out, even while it pauses or has yet to start.
 */
const SHORT_ANIMATION_MS = 2500;
/**
 * How far an endless bob or pulse may carry an element between looks. Such an element counts as
 * still.
 */
const ENDLESS_DRIFT_PX = 4;

/** @type {WeakMap<Element, Point & {since: number}>} */
const positions = new WeakMap();

/**
 * Notes where the element's centre is on the page, and says how far that is from where it last was.
 * @param {Element} element
 */
function notePosition(element) {
  const centre = centreOf(dom.rect(element));
  const [x, y] = [centre.x + scrollX, centre.y + scrollY];
  const last = positions.get(element);
  const drift = last ? Math.hypot(x - last.x, y - last.y) : 0;
  const since = last && drift === 0 ? last.since : performance.now();
  positions.set(element, { x, y, since });
  return { drift, restingMs: performance.now() - since };
}

/**
 * The time left to each running animation that may move something.
 * @param {Animation[]} animations
 */
function movingTimes(animations) {
  return animations.flatMap(({ effect, playState, currentTime, playbackRate }) => {
    if (playState !== "running" || !(effect instanceof KeyframeEffect) || effect.pseudoElement)
      return [];
    if (
      effect
        .getKeyframes()
        .every((frame) => Object.keys(frame).every((key) => PAINT_ONLY.test(key)))
    )
      return [];
    // One that follows the scroll position has no time of its own.
    if (typeof currentTime !== "number") return [];
    return [
      playbackRate < 0 ? currentTime : Number(effect.getComputedTiming().endTime) - currentTime,
    ];
  });
}

/** @param {Element} element */
async function isStill(element) {
  const chain = selfAndAncestors(element);
  const own = movingTimes(chain.flatMap((at) => dom.animations(at)));
  if (own.some((ms) => ms < SHORT_ANIMATION_MS)) return false;
  const scripted = chain.some((at) => SCRIPTED_POSITION.test(dom.attr(at, "style") ?? ""));
  const { drift, restingMs } = notePosition(element);
  const pushed = movingTimes(inherited(document, "getAnimations").call(document)).some(
    Number.isFinite,
  );
  if (drift === 0 && !own.length && !pushed && (!scripted || restingMs >= SCRIPT_STEP_MS))
    return true;
  await Promise.all([nextFrames(2), scripted && delay(SCRIPT_STEP_MS - restingMs)]);
  return notePosition(element).drift <= (own.includes(Infinity) ? ENDLESS_DRIFT_PX : 0);
}

/** @param {Element} element */
function movingObstacle(element) {
  return temporaryObstacle("element_hidden", `${describe(element)} is still moving.`);
}

/** A modal takes no longer than this to come or go. */
const BACKDROP_FADE_MS = 500;

/**
 * Resolves once a backdrop that is fading in or out has done so; null if there is none. Until then
 * the page is neither what it was nor what it will be.
 */
function backdropFade() {
  const times = inherited(document, "getAnimations")
    .call(document)
    .flatMap(({ effect, playState, currentTime }) => {
      if (playState !== "running" || !(effect instanceof KeyframeEffect) || !effect.target)
        return [];
      const left = Number(effect.getComputedTiming().endTime) - Number(currentTime);
      const fades =
        left <= BACKDROP_FADE_MS && effect.getKeyframes().some((frame) => "opacity" in frame);
      return fades &&
        getComputedStyle(effect.target).position === "fixed" &&
        fillsWindow(effect.target)
        ? [left]
        : [];
    });
  return times.length ? delay(Math.max(...times)).then(() => settle(2)) : null;
}
