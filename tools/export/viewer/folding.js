// Long lists show their first items, and the rest on request and on paper.

/** A list is not folded to hide fewer than this. */
const FEWEST_FOLDED = 5;

/** @type {Set<string>} */
const unfolded = new Set();

/**
 * The items to show, and a control for the rest.
 * @template T
 * @param {string} name Tells the list from the others.
 * @param {T[]} items
 * @param {number} limit
 * @returns {[T[], Child]}
 */
function folding(name, items, limit) {
  const isPrinting = byId("paper").hasChildNodes();
  if (isPrinting || unfolded.has(name) || items.length < limit + FEWEST_FOLDED)
    return [items, null];
  const label = `Show all ${NUMBERS.format(items.length)}`;
  return [items.slice(0, limit), withData(make("button", "more", label), { unfold: name })];
}
