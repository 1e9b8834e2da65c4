// From a target to its element, or to an obstacle that says what is in the way.

const QUOTE_CHARS = 80;
const LISTED_CANDIDATES = 8;

/** @typedef {{element: Element, ref: Ref}} Found */

/**
 * @param {ObstacleCode} code
 * @param {string} detail
 * @returns {Obstacle}
 */
function obstacle(code, detail) {
  return { obstacle: code, detail };
}

/**
 * An obstacle that may go away by itself.
 * @param {ObstacleCode} code
 * @param {string} detail
 * @returns {Obstacle}
 */
function temporaryObstacle(code, detail) {
  return { obstacle: code, detail, retry: true };
}

/**
 * Cuts only between words, because the host cannot mask half a secret.
 * @param {string} text
 */
function shorten(text, limit = QUOTE_CHARS) {
  if (text.length <= limit) return text;
  return `${text.slice(0, Math.max(0, text.lastIndexOf(" ", limit)))}…`;
}

/** @param {string} text */
function quote(text) {
  return `"${shorten(collapseSpace(text))}"`;
}

/**
 * @template T
 * @param {T[]} items
 * @param {(item: T) => string} show
 */
function listing(items, show, limit = LISTED_CANDIDATES) {
  const more = items.length > limit ? `, and ${items.length - limit} more` : "";
  return items.slice(0, limit).map(show).join(", ") + more;
}

/**
 * As in `div#overlay.dark "Please wait"`.
 * @param {Element} element
 */
function describe(element) {
  const id = dom.attr(element, "id");
  const classes = collapseSpace(dom.attr(element, "class")).split(" ").filter(Boolean).slice(0, 3);
  const text = isPageRoot(element) ? "" : nameOf(element, roleOf(element)) || visibleText(element);
  return (
    [dom.tag(element) + (id ? `#${id}` : ""), ...classes].join(".") +
    (text ? ` ${quote(text)}` : "")
  );
}

/**
 * @param {Element} element
 * @returns {Found}
 */
function foundAt(element) {
  const known = refsByElement.get(element);
  return {
    element,
    ref: known && stillHolds(known, element) ? known : refFor(element, identify(element)),
  };
}

/**
 * @param {Element[] | Obstacle} matches
 * @param {string} wanted
 * @returns {Found | Obstacle}
 */
function onlyMatch(matches, wanted) {
  if (!Array.isArray(matches)) return matches;
  if (matches.length === 1) return foundAt(matches[0]);
  if (!matches.length) return temporaryObstacle("element_not_found", `Nothing matches ${wanted}.`);
  const candidates = listing(matches, (element) => `${describe(element)} at ${cssPath(element)}`);
  return obstacle("ambiguous_match", `${matches.length} elements match ${wanted}: ${candidates}.`);
}

/**
 * @param {number} id
 * @returns {Found | Obstacle}
 */
function findById(id) {
  const ref = refsById.get(id);
  const element = ref?.node.deref();
  if (!ref)
    return obstacle("stale_snapshot", "The element has changed or gone since the snapshot.");
  const was = `The ${ref.role} ${quote(ref.name)}`;
  if (!element || !inDocument(element))
    return obstacle("stale_snapshot", `${was} is no longer in the page.`);
  if (stillHolds(ref, element)) return { element, ref };
  if (hasChangedRecord(ref))
    return obstacle(
      "stale_snapshot",
      `${was} is in a row whose text has changed: it may show another record.`,
    );
  const now = identify(element, ref.custom);
  return obstacle("stale_snapshot", `${was} has become ${now.role} ${quote(now.name)}.`);
}

/**
 * @param {Locator} locator
 * @returns {Found | Obstacle}
 */
function findByLocator({ role, name, css }) {
  const fits = (/** @type {Element} */ element) => {
    const actual = roleOf(element);
    if (actual !== (role === "clickable" ? "generic" : role)) return false;
    return [false, true].some(
      (invites) => identify(element, invites, actual).name.toWellFormed() === name,
    );
  };
  const atPath = matchSelector(css, matchPath);
  let matches = Array.isArray(atPath) ? atPath.filter(fits) : [];
  if (matches.length !== 1) {
    matches = queryEverywhere("*").filter(
      (element) => (role !== "clickable" || isCustomControl(element)) && fits(element),
    );
    if (matches.length > 1) matches = matches.filter(isPresent);
  }
  return onlyMatch(matches, `${role} ${quote(name)}`);
}

/**
 * @param {Target} target
 * @returns {Found | Obstacle}
 */
function findTarget(target) {
  if ("id" in target) return findById(target.id);
  if ("selector" in target)
    return onlyMatch(matchSelector(target.selector), quote(target.selector));
  if ("locator" in target) return findByLocator(target.locator);
  const element = "login" in target ? findLoginControl(target.login) : deepActiveElement();
  if (element) return foundAt(element);
  const missing =
    "login" in target
      ? `No login form with a ${target.login} control is visible outside frames.`
      : "Nothing has focus.";
  return temporaryObstacle("element_not_found", missing);
}

/**
 * @param {Found} found
 * @returns {Resolved}
 */
function report({ element, ref: { id, role, name } }) {
  const frame = frameIds.get(element);
  return {
    id,
    role,
    name,
    css: cssPath(element),
    password: isPassword(element),
    ...(frame && { frame }),
  };
}

/** @param {Target} target */
function resolveTarget(target) {
  const found = findTarget(target);
  return "obstacle" in found ? found : report(found);
}

/**
 * Runs `act` on the target, and adds to its answer what the target was before it ran.
 * @template {object} T
 * @param {Target} target
 * @param {(element: Element, ref: Ref) => T | Promise<T>} act
 * @param {(element: Element) => Element} [retarget]
 *   Moves from a label or a wrapper to what it stands for.
 */
async function withTarget(target, act, retarget) {
  const named = findTarget(target);
  if ("obstacle" in named) return named;
  const meant = retarget?.(named.element) ?? named.element;
  const found = meant === named.element ? named : foundAt(meant);
  const element = report(found);
  return { element, ...(await act(found.element, found.ref)) };
}

/**
 * Moves from a label to its control, and from a wrapper to the one wanted element in it.
 * @param {(element: Element) => boolean} wanted
 * @returns {(element: Element) => Element}
 */
function retargetTo(wanted) {
  return (element) => {
    if (wanted(element) || isPageRoot(element)) return element;
    const label = CONTROL_ROLES.has(roleOf(element))
      ? null
      : selfAndAncestors(element).find((at) => at instanceof HTMLLabelElement);
    if (label?.control) return label.control;
    const inside = flatFilter(element, wanted);
    const editors = inside.filter(editorFrame);
    const offered =
      editors.length === 1 ? editors : inside.length > 1 ? inside.filter(isVisible) : inside;
    return offered.length === 1 ? offered[0] : element;
  };
}

/** @param {Element} element */
function hiddenObstacle(element) {
  return temporaryObstacle("element_hidden", `${describe(element)} is not visible.`);
}

/** @param {Element} element */
function disabledObstacle(element) {
  return temporaryObstacle("element_disabled", `${describe(element)} is disabled.`);
}

/**
 * Why a person could not use this field now, if there is a reason.
 * @param {Element} element
 */
function unusable(element) {
  if (!isPresent(editorFrame(element) ?? element) && !isEditingHost(element))
    return hiddenObstacle(element);
  if (!dom.rendered(element, { visibilityProperty: true })) return hiddenObstacle(element);
  if (isDisabled(element)) return disabledObstacle(element);
  const modals = queryEverywhere("dialog:modal");
  if (!modals.length || selfAndAncestors(element).some((at) => modals.includes(at))) return null;
  return temporaryObstacle(
    "pointer_intercepted",
    `The modal ${describe(modals[0])} blocks ${describe(element)}.`,
  );
}
