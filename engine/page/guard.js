// The last check of a click, made as it lands. Between aiming and pressing, the page can move the
// target or put something over it; the guard then cancels the whole gesture before any of the
// page's listeners runs.

const GESTURE_EVENTS = [
  "pointerdown",
  "mousedown",
  "pointerup",
  "mouseup",
  "click",
  "auxclick",
  "dblclick",
  "contextmenu",
];
/** A guard that the host forgot to disarm expires, so that it cannot cancel a person's clicks. */
const GUARD_LIFETIME_MS = 10_000;

/**
 * @typedef {object} Guard
 * @property {(hit: Element) => string} whyMissed
 *   Why a press on this element is a miss; empty if it is not.
 * @property {(hit: Element, point: Point) => void} [released]
 *   Told where a press that hit was let go.
 * @property {string} [note]
 * @property {number} expires
 * @property {boolean} seen
 * @property {string} miss
 */

/** @type {Guard | null} */
let armedGuard = null;

/**
 * Listeners run in the order in which they were added, so these are added before the page has run.
 */
function listenForGestures() {
  for (const type of GESTURE_EVENTS) addEventListener(type, checkGesture, true);
}

/** @param {Event} event */
function checkGesture(event) {
  const guard = armedGuard;
  if (
    !guard ||
    !event.isTrusted ||
    !(event instanceof MouseEvent) ||
    performance.now() > guard.expires
  )
    return;
  // From here the path stops at a closed shadow root.
  const target = event.composedPath().find((at) => at instanceof Element);
  const point = { x: event.clientX, y: event.clientY };
  if (!guard.seen && event.type.endsWith("down")) {
    guard.seen = true;
    guard.miss = target
      ? guard.whyMissed(descendAt(target, point))
      : "The click landed outside the page.";
  } else if (guard.seen && !guard.miss && target && event.type === "pointerup") {
    guard.released?.(descendAt(target, point), point);
    guard.released = undefined;
  }
  if (!guard.miss) return;
  event.preventDefault();
  event.stopImmediatePropagation();
}

/** @param {Guard["whyMissed"]} whyMissed */
function armGuard(whyMissed) {
  // document.open() removes every listener; adding one that is still there does nothing.
  listenForGestures();
  armedGuard = { whyMissed, expires: performance.now() + GUARD_LIFETIME_MS, seen: false, miss: "" };
  return armedGuard;
}

/**
 * @param {Element} element
 * @param {Ref} ref
 */
function guardElement(element, ref) {
  const guard = armGuard((hit) => {
    if (!inDocument(element))
      return `The ${ref.role} ${quote(ref.name)} left the page as the click landed.`;
    const way = clickRoute(element, hit);
    if (way === "miss" || (way === "control" && !isFilledBy(element, hit)))
      return coverDetail(element, hit);
    return stillHolds(ref, element)
      ? ""
      : `The ${ref.role} ${quote(ref.name)} became ${describe(element)} as the click landed.`;
  });
  const focused = deepActiveElement();
  guard.released = (hit, point) => {
    if (!inDocument(element) || !isPresent(element) || clickRoute(element, hit) !== "miss") return;
    const moved = !surfacesOf(element)
      .flatMap(boxesOf)
      .some((box) => boxHolds(box, point));
    // Leaving a field often shows a message that shifts the page. That happens once, so another
    // click will land.
    if (moved && focused && isTextField(focused) && focused !== deepActiveElement()) {
      guard.miss = `${describe(element)} moved between the press and the release.`;
    } else {
      // Menus open on the press, so this may be all that was wanted.
      guard.note =
        `the press landed, but ${describe(hit)} then took the release, ` +
        "so no click event followed";
    }
  };
}

/** For the documents around the target's frame, which no part of the gesture should reach. */
function shield() {
  armGuard((hit) => `${describe(hit)} would get the click instead of the frame.`);
}

async function landed() {
  const guard = armedGuard;
  await nextTask();
  if (armedGuard === guard) armedGuard = null;
  if (guard?.miss) return { hit: false, seen: true, detail: guard.miss };
  return { hit: guard?.seen ?? false, seen: guard?.seen ?? false, detail: guard?.note };
}
