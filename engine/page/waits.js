// One look at a condition. The host owns the deadline and asks again.

/** The host searches it, once it has masked the secrets in it. */
function shownText() {
  const root = rootElement();
  return root ? visibleText(root) : "";
}

/**
 * A ref's element is followed through a change of name, which is often what is being waited for.
 * @param {string | number} subject
 */
function probedElements(subject) {
  if (typeof subject === "string") return matchSelector(subject);
  const element = elementOf(subject);
  return element && inDocument(element) ? [element] : [];
}

/** @param {Element} element */
function isOnShow(element) {
  return CONTROL_ROLES.has(roleOf(element)) && element instanceof HTMLInputElement
    ? surfacesOf(element).some((surface) => isVisible(flatParent(surface) ?? surface))
    : isVisible(element);
}

/**
 * @param {"element_visible" | "element_hidden" | "element_enabled"} condition
 * @param {string | number} subject
 * @returns {{met: boolean, seen: string} | Obstacle}
 */
function probe(condition, subject) {
  const matches = probedElements(subject);
  if (!Array.isArray(matches)) return matches;
  const visible = matches.find(isOnShow);
  if (!visible) {
    const seen = matches.length
      ? `${describe(matches[0])} is hidden`
      : "no such element is in the page";
    return { met: condition === "element_hidden", seen };
  }
  if (condition !== "element_enabled")
    return { met: condition === "element_visible", seen: `${describe(visible)} is visible` };
  const enabled = matches.find((element) => !isDisabled(element) && isOnShow(element));
  return {
    met: enabled !== undefined,
    seen: `${describe(enabled ?? visible)} is ${enabled ? "enabled" : "disabled"}`,
  };
}

/**
 * Whether the DOM stays as it is for this long. Always takes the whole time, so a caller's loop
 * cannot spin.
 * @param {number} ms
 */
async function quiet(ms) {
  let changed = false;
  const observer = new MutationObserver(() => {
    changed = true;
    observer.disconnect();
  });
  for (const scope of allScopes())
    observer.observe(scope, {
      subtree: true,
      childList: true,
      attributes: true,
      characterData: true,
    });
  await delay(ms);
  observer.disconnect();
  return !changed;
}
