// What a person can see: of one element, and of each step in a walk down the tree.

/** These have a display value, yet show nothing. */
const UNRENDERED_TAGS = new Set(
  `noscript script style template title desc metadata defs symbol clipPath mask pattern
  marker`.split(/\s+/),
);
/** These draw themselves; their children are data or fallback. */
const OPAQUE_TAGS = new Set(
  "input select textarea iframe frame embed video audio canvas img progress meter".split(" "),
);

/**
 * How content is hidden though it is laid out. A positioned descendant may escape a clip.
 * @typedef {"" | "transparent" | "clipped" | "clipped-in-flow"} Hiding
 */

/**
 * @param {Element} element
 * @param {CSSStyleDeclaration} style
 * @param {Hiding} outer
 * @returns {Hiding}
 */
function hidingOf(element, style, outer) {
  if (outer === "clipped" || outer === "clipped-in-flow") {
    const escapes =
      style.position === "fixed" || (style.position === "absolute" && outer === "clipped-in-flow");
    if (!escapes) return style.position === "static" ? outer : "clipped";
  }
  if (isCollapsed(element, style))
    return style.position === "static" ? "clipped-in-flow" : "clipped";
  if (outer === "transparent") return outer;
  return style.opacity === "0" && !isAboutToShow(element, style) ? "transparent" : "";
}

/**
 * A box of no width or height that clips its content, as a closed accordion is.
 * @param {Element} element
 * @param {CSSStyleDeclaration} style
 */
function isCollapsed(element, style) {
  if (style.overflowX === "visible" || isPageRoot(element)) return false;
  if (style.display === "inline" || style.display === "contents") return false;
  const { width, height } = dom.rect(element);
  const flat = width === 0 || (height === 0 && style.overflowY !== "visible");
  return flat && !dom.animations(element).length;
}

/**
 * Transparent only because it is fading in, or will when it is scrolled to.
 * @param {Element} element
 * @param {CSSStyleDeclaration} style
 */
function isAboutToShow(element, style) {
  if (dom.animations(element).some((animation) => animation.playState === "running")) return true;
  return style.transitionDuration !== "0s" && dom.rect(element).top >= innerHeight;
}

/** @param {string} display */
function isInline(display) {
  return display === "inline" || display === "contents" || display === "ruby";
}

/** @param {DOMRect} box */
function hasArea(box) {
  return box.width > 0 && box.height > 0;
}

/**
 * The boxes through which an element can be reached. One with none of its own is reached through
 * its content.
 * @param {Element} element
 * @returns {DOMRect[]}
 */
function boxesOf(element) {
  if (element instanceof HTMLAreaElement) return areaBoxes(element);
  const style = getComputedStyle(element);
  if (style.visibility !== "visible") return [];
  const laidOut = selfAndAncestors(element).find(
    (at) => getComputedStyle(at).display !== "contents",
  );
  if (!laidOut || !dom.rendered(laidOut)) return [];
  const own = [...dom.rects(element)].filter(hasArea);
  if (own.length || isCollapsed(element, style)) return own;
  /** @type {DOMRect[]} */
  const boxes = [];
  walk(element, true, {
    enter(inner) {
      const box = dom.rect(inner);
      if (!hasArea(box)) return true;
      boxes.push(box);
      return null;
    },
    text: (node) => void boxes.push(...textBoxes(node)),
    leave() {},
  });
  return boxes;
}

/** @param {Text} node */
function textBoxes(node) {
  const range = new Range();
  range.selectNodeContents(node);
  return [...range.getClientRects()].filter(hasArea);
}

/** @param {HTMLAreaElement} area */
function imageOfArea(area) {
  const map = area.closest("map");
  return map && queryAll(scopeOf(area), `img[usemap="#${CSS.escape(map.name || map.id)}"]`)[0];
}

/** @param {HTMLAreaElement} area */
function areaBoxes(area) {
  const image = imageOfArea(area);
  if (!image || !dom.rendered(image)) return [];
  const frame = dom.rect(image);
  let points = area.coords.split(/[\s,]+/).map(Number);
  if (points.length < 3) return [frame];
  if (points.length === 3) {
    const [x, y, radius] = points;
    points = [x - radius, y - radius, x + radius, y + radius];
  }
  const xs = points.filter((_, index) => index % 2 === 0);
  const ys = points.filter((_, index) => index % 2 === 1);
  const [left, top] = [Math.min(...xs), Math.min(...ys)];
  return [
    new DOMRect(frame.x + left, frame.y + top, Math.max(...xs) - left, Math.max(...ys) - top),
  ];
}

/**
 * @param {Element} element
 * @returns {Hiding}
 */
function inheritedHiding(element) {
  return selfAndAncestors(element).reduceRight(
    (hiding, at) => hidingOf(at, getComputedStyle(at), hiding),
    /** @type {Hiding} */ (""),
  );
}

/**
 * Whether it takes up room. Transparent controls do: pages lay them over pictures of controls.
 * @param {Element} element
 */
function isPresent(element) {
  return boxesOf(element).length > 0 && !inheritedHiding(element).startsWith("clipped");
}

/** @param {Element} element */
function isVisible(element) {
  return boxesOf(element).length > 0 && inheritedHiding(element) === "";
}

/**
 * @param {Element} element
 * @param {CSSStyleDeclaration} style
 */
function scrollAxes(element, style) {
  const scrolls = (/** @type {string} */ overflow) => overflow === "auto" || overflow === "scroll";
  return {
    x:
      scrolls(style.overflowX) &&
      inherited(element, "scrollWidth") > inherited(element, "clientWidth") + 1,
    y:
      scrolls(style.overflowY) &&
      inherited(element, "scrollHeight") > inherited(element, "clientHeight") + 1,
  };
}

/**
 * A box that scrolls by itself, as opposed to the page.
 * @param {Element} element
 * @param {CSSStyleDeclaration} style
 */
function isScrollable(element, style) {
  if (style.overflowX === "visible" || element instanceof HTMLHtmlElement) return false;
  // The body's overflow is the viewport's unless the root has its own.
  const root = element instanceof HTMLBodyElement ? element.parentElement : null;
  if (root && getComputedStyle(root).overflow === "visible") return false;
  const { x, y } = scrollAxes(element, style);
  return x || y;
}

/**
 * The text that a person can read in an element, with white space normalised.
 * @param {Element} root
 */
function visibleText(root) {
  let text = "";
  walk(
    root,
    { hiding: /** @type {Hiding} */ (""), shown: true, gap: "" },
    {
      enter(element, outer) {
        const style = getComputedStyle(element);
        const tag = dom.tag(element);
        if (style.display === "none" || UNRENDERED_TAGS.has(tag)) return null;
        const hiding = hidingOf(element, style, outer.hiding);
        const shown = !hiding && style.visibility === "visible";
        const gap = isInline(style.display) && tag !== "br" ? "" : " ";
        text += gap;
        if (shown && element instanceof HTMLInputElement && BUTTON_INPUTS.has(element.type))
          text += `${element.value} `;
        return OPAQUE_TAGS.has(tag) || style.contentVisibility === "hidden"
          ? null
          : { hiding, shown, gap };
      },
      text(node, outer) {
        if (outer.shown) text += node.data;
      },
      leave: (_, state) => void (text += state.gap),
    },
  );
  return collapseSpace(text);
}
