// Ids for elements. An id lasts while its node, role, name and record do, and never comes to mean
// another element.

/** @typedef {Identity & {id: number, node: WeakRef<Element>, record: RecordState | null}} Ref */

/** @type {Map<number, Ref>} */
const refsById = new Map();
/** @type {WeakMap<Element, Ref>} */
const refsByElement = new WeakMap();
let lastId = 0;
let sweepAt = 4096;

/**
 * @param {Element} element
 * @param {boolean} [invites] It responds to the pointer, whatever its role.
 * @param {string} [role]
 * @returns {Identity}
 */
function identify(element, invites = isCustomControl(element), role = roleOf(element)) {
  if (!invites || !canBeCustomControl(role))
    return { role, name: nameOf(element, role), custom: false };
  return {
    role: role === "generic" ? "clickable" : role,
    name: customControlName(element),
    custom: true,
  };
}

/**
 * Containers that take focus or listen on behalf of their content; a click on them means nothing.
 */
const PASSIVE_ROLES =
  wordSet(`alertdialog application banner complementary contentinfo dialog document form grid iframe
  main menu menubar navigation radiogroup search table tablist tabpanel toolbar tree treegrid`);

/** @param {string} role */
function canBeCustomControl(role) {
  return !CONTROL_ROLES.has(role) && !PASSIVE_ROLES.has(role);
}

/**
 * @param {Element} element
 * @param {Identity} identity
 */
function refFor(element, { role, name, custom }) {
  const known = refsByElement.get(element);
  if (known?.role === role && known.name === name && !hasChangedRecord(known)) {
    known.record = recordOf(element);
    return known;
  }
  // A ref that was named the other way may still be true; it answers for itself when it is used.
  if (known && (known.custom === custom || !stillHolds(known, element))) refsById.delete(known.id);
  if (refsById.size >= sweepAt) sweepRefs();
  const ref = {
    id: ++lastId,
    role,
    name,
    custom,
    node: new WeakRef(element),
    record: recordOf(element),
  };
  refsById.set(ref.id, ref);
  refsByElement.set(element, ref);
  return ref;
}

function sweepRefs() {
  for (const [id, ref] of refsById) if (!ref.node.deref()) refsById.delete(id);
  sweepAt = Math.max(sweepAt, refsById.size * 2);
}

/** @param {Ref} ref */
function hasChangedRecord({ record }) {
  return record !== null && isAnotherRecord(record);
}

/**
 * @param {Ref} promised
 * @param {Element} element
 */
function stillHolds(promised, element) {
  const { role, name } = identify(element, promised.custom);
  return role === promised.role && name === promised.name && !hasChangedRecord(promised);
}

/**
 * The element behind an id, even if it has changed or left the document.
 * @param {number} id
 */
function elementOf(id) {
  return refsById.get(id)?.node.deref() ?? null;
}
