// Menus that a style sheet opens on hover. No listener, role or cursor gives their triggers away.

const HOVER_CANDIDATES = 500;
const NATIVE_CONTROLS = "a[href], button, input, select";

/** @type {WeakSet<Element>} */
const hoverTriggers = new WeakSet();
/** @type {WeakMap<CSSStyleSheet, {rules: number, selectors: string[]}>} */
const hoverSelectors = new WeakMap();

/**
 * The selectors of the elements that show something inside them when hovered.
 * @param {CSSRuleList} rules
 * @returns {string[]}
 */
function triggerSelectors(rules) {
  return [...rules].flatMap((rule) => {
    if (!(rule instanceof CSSStyleRule))
      return rule instanceof CSSGroupingRule ? triggerSelectors(rule.cssRules) : [];
    if (!rule.selectorText.includes(":hover ") || !(rule.style.display || rule.style.visibility))
      return [];
    return rule.selectorText
      .split(",")
      .flatMap((selector) => selector.match(/^(.+?):hover [^+~]/)?.slice(1) ?? []);
  });
}

function findHoverTriggers() {
  for (const sheet of styleSheets) {
    try {
      let known = hoverSelectors.get(sheet);
      if (known?.rules !== sheet.cssRules.length) {
        known = { rules: sheet.cssRules.length, selectors: triggerSelectors(sheet.cssRules) };
        hoverSelectors.set(sheet, known);
      }
      if (!known.selectors.length) continue;
      for (const element of queryAll(document, `:is(${known.selectors.join()})`).slice(
        0,
        HOVER_CANDIDATES,
      )) {
        // One that shows a control can be hovered through that.
        const controls = queryAll(element, NATIVE_CONTROLS);
        const closed =
          controls.length &&
          !controls.some((control) => dom.rendered(control, { visibilityProperty: true }));
        if (closed) hoverTriggers.add(element);
      }
    } catch {
      // The rules of another origin's sheet cannot be read.
    }
  }
}
