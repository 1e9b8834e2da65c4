// Scrolling the page and the boxes in it. Always instant, whatever scroll-behavior the page sets.

/**
 * Heights at which to put a point, as fractions of each scrolling box, in search of a gap between
 * fixed bars.
 */
const POINT_PLACEMENTS = [0.5, 0.7, 0.3, 0.85, 0.15];

function pageScroller() {
  return inherited(document, "scrollingElement") ?? inherited(document, "documentElement");
}

/** @param {Element} scroller */
function scrollPosition(scroller) {
  const room = (/** @type {"Width" | "Height"} */ side) =>
    Math.max(0, inherited(scroller, `scroll${side}`) - inherited(scroller, `client${side}`));
  return {
    x: Math.round(inherited(scroller, "scrollLeft")),
    y: Math.round(inherited(scroller, "scrollTop")),
    max_x: room("Width"),
    max_y: room("Height"),
  };
}

/**
 * @param {Element} scroller
 * @param {number} left
 * @param {number} top
 */
function scrollInstantly(scroller, left, top) {
  Reflect.apply(Element.prototype.scrollBy, scroller, [{ left, top, behavior: "instant" }]);
}

/**
 * Returns a function that scrolls everything around the element back, so that a refusal changes
 * nothing.
 * @param {Element} element
 */
function rememberScrolling(element) {
  const offset = (/** @type {Element} */ at) => [
    inherited(at, "scrollLeft"),
    inherited(at, "scrollTop"),
  ];
  const saved = selfAndAncestors(element).map((at) => ({ at, before: offset(at) }));
  return () => {
    for (const { at, before } of saved) {
      const [left, top] = offset(at);
      if (left !== before[0] || top !== before[1])
        scrollInstantly(at, before[0] - left, before[1] - top);
    }
  };
}

/**
 * The boxes around an element that scroll, innermost first, without the page.
 * @param {Element} element
 */
function scrollersAround(element) {
  return selfAndAncestors(element).filter((at) => isScrollable(at, getComputedStyle(at)));
}

/**
 * @param {Element} element
 * @param {() => Point} locate Where a point of the element is now.
 * @param {number} placement
 */
function revealPoint(element, locate, placement) {
  const page = pageScroller();
  for (const scroller of [...scrollersAround(element).filter((at) => at !== element), page]) {
    const box = scroller === page ? viewportBox() : dom.rect(scroller);
    const { x, y } = locate();
    scrollInstantly(scroller, x - centreOf(box).x, y - box.y - box.height * placement);
  }
}

/**
 * Scrolls only if some of the element is out of sight.
 * @param {Element} element
 */
function bringIntoView(element) {
  const box = dom.rect(element);
  const windows = [viewportBox(), ...scrollersAround(element).map((at) => dom.rect(at))];
  const seen = windows.reduce(overlap, box);
  const whole = seen.width >= box.width - 1 && seen.height >= box.height - 1;
  // The frame itself may be out of sight, which only the browser can tell.
  if (!whole || window !== window.top) reveal(element, whole ? "nearest" : "center");
}

/**
 * @param {Element} scroller
 * @param {number} dx
 * @param {number} dy
 */
function scrollsAlong(scroller, dx, dy) {
  const { max_x, max_y } = scrollPosition(scroller);
  const axes =
    scroller === pageScroller()
      ? { x: max_x > 1, y: max_y > 1 }
      : scrollAxes(scroller, getComputedStyle(scroller));
  return (dx !== 0 && axes.x) || (dy !== 0 && axes.y);
}

/**
 * The page; or, in an application that fills the window, its largest scrolling box.
 * @param {number} dx
 * @param {number} dy
 */
function mainScroller(dx, dy) {
  const page = pageScroller();
  if (scrollsAlong(page, dx, dy)) return page;
  const boxes = queryEverywhere("*").filter(
    (at) => isScrollable(at, getComputedStyle(at)) && scrollsAlong(at, dx, dy),
  );
  const area = (/** @type {Element} */ at) => {
    const seen = overlap(dom.rect(at), viewportBox());
    return hasArea(seen) && isVisible(at) ? seen.width * seen.height : -1;
  };
  return bestOf(boxes, area) ?? page;
}

/**
 * Grids, maps and editors scroll by wheel events, which they then cancel. Says whether one did.
 * @param {Element} over
 * @param {number} deltaX
 * @param {number} deltaY
 */
function offerWheel(over, deltaX, deltaY) {
  const box = over === pageScroller() ? viewportBox() : dom.rect(over);
  const { x: clientX, y: clientY } = centreOf(box);
  const legacy = { wheelDeltaX: -deltaX, wheelDeltaY: -deltaY };
  const options = {
    deltaX,
    deltaY,
    ...legacy,
    clientX,
    clientY,
    bubbles: true,
    cancelable: true,
    composed: true,
  };
  return !over.dispatchEvent(new WheelEvent("wheel", options));
}

/**
 * The innermost element in the middle of this one, unless that scrolls by itself.
 * @param {Element} element
 * @param {Element} scroller
 */
function wheelTarget(element, scroller) {
  const seen =
    element === pageScroller() ? viewportBox() : overlap(dom.rect(element), viewportBox());
  const hit = hasArea(seen) ? elementAt(centreOf(seen)) : null;
  const isOwn =
    hit &&
    selfAndAncestors(hit).includes(element) &&
    [undefined, scroller].includes(scrollersAround(hit)[0]);
  return isOwn ? hit : element;
}

/**
 * @param {Element} scroller
 * @param {Element | null} over Where the wheel is turned. Null if it is not.
 * @param {number} dx
 * @param {number} dy
 */
async function scrollAndReport(scroller, over, dx, dy) {
  const before = scrollPosition(scroller);
  const page_took_wheel = over !== null && offerWheel(over, dx, dy);
  if (!page_took_wheel) scrollInstantly(scroller, dx, dy);
  await nextFrames(page_took_wheel ? 2 : 1);
  await nextTask();
  const after = scrollPosition(scroller);
  return { ...after, page_took_wheel, moved: after.x !== before.x || after.y !== before.y };
}

/**
 * @param {Target | null} target
 * @param {number} dx
 * @param {number} dy
 */
function scrollTarget(target, dx, dy) {
  if (!target) {
    const scroller = dx || dy ? mainScroller(dx, dy) : mainScroller(1, 1);
    // A map in the middle of a long page must not take what is meant for the page.
    const over = scrollsAlong(scroller, dx, dy) ? scroller : wheelTarget(scroller, scroller);
    return scrollAndReport(scroller, over, dx, dy);
  }
  return withTarget(target, async (element) => {
    const [surface] = surfacesOf(element);
    if (!surface) return hiddenObstacle(element);
    const around = scrollersAround(surface);
    if (dx || dy) {
      const scroller = around.find((at) => scrollsAlong(at, dx, dy)) ?? pageScroller();
      const inner =
        editorFrame(element) && queryAll(surface, ".CodeMirror-scroll, .cm-scroller")[0];
      return scrollAndReport(inner || scroller, wheelTarget(surface, scroller), dx, dy);
    }
    reveal(surface, "center");
    return scrollAndReport(around.find((at) => at !== surface) ?? pageScroller(), null, 0, 0);
  });
}

/** @param {Target} target */
function boxOfTarget(target) {
  return withTarget(target, (element) => {
    const [surface] = surfacesOf(element);
    if (!surface) return hiddenObstacle(element);
    bringIntoView(surface);
    const boxes = boxesOf(surface);
    const edge = (
      /** @type {"left" | "top" | "right" | "bottom"} */ side,
      /** @type {typeof Math.min} */ pick,
    ) => boxes.reduce((most, box) => pick(most, box[side]), boxes[0][side]);
    const [x, y] = [edge("left", Math.min), edge("top", Math.min)];
    return { x, y, width: edge("right", Math.max) - x, height: edge("bottom", Math.max) - y };
  });
}
