// Which fields hold a password. A field that ever did always does, whatever a "show" button makes
// of it.

const PASSWORD_AUTOCOMPLETE = /\b(current|new)-password\b/i;
const PASSWORD_NAME = /(^|[^a-z])(password|passwd|pwd)\d?\]?$/i;
const RECENT_PASSWORD_FIELDS = 8;

/** @type {WeakSet<Node>} */
const passwordFields = new WeakSet();
/**
 * Held strongly, because some "show" buttons replace the field with a plain one of the same value.
 * @type {HTMLInputElement[]}
 */
const recentPasswordFields = [];
/**
 * These got a value that the agent is not to see, and are hidden as passwords are.
 * @type {WeakSet<Node>}
 */
const enteredFields = new WeakSet();
const typeChanges = new MutationObserver(noteTypeChanges);

/** @param {MutationRecord[]} records */
function noteTypeChanges(records) {
  for (const { target, oldValue } of records) {
    if (oldValue?.toLowerCase() === "password") passwordFields.add(target);
  }
}

/** @param {Document | ShadowRoot} scope */
function watchPasswords(scope) {
  typeChanges.observe(scope, { subtree: true, attributeFilter: ["type"], attributeOldValue: true });
}

/** @param {Event} event Typing shows up fields in shadow roots that no observer has reached. */
function noteTyping(event) {
  const [target] = event.composedPath();
  if (target instanceof HTMLInputElement && target.type === "password") rememberPassword(target);
}

/** @param {HTMLInputElement} field */
function rememberPassword(field) {
  passwordFields.add(field);
  if (recentPasswordFields.includes(field)) return;
  if (recentPasswordFields.push(field) > RECENT_PASSWORD_FIELDS) recentPasswordFields.shift();
}

/** @param {HTMLInputElement} field */
function standsInForPassword(field) {
  const { value } = field;
  return (
    value !== "" &&
    recentPasswordFields.some((other) => other.value === value && !other.checkVisibility())
  );
}

/** @param {HTMLInputElement} field */
function showsDots(field) {
  const security = getComputedStyle(field).getPropertyValue("-webkit-text-security");
  return security !== "" && security !== "none";
}

/** @param {Element} element */
function isPassword(element) {
  if (enteredFields.has(element)) return true;
  if (!(element instanceof HTMLInputElement)) return false;
  noteTypeChanges(typeChanges.takeRecords());
  if (passwordFields.has(element) && element.type !== "password") return true;
  const disguised =
    ["text", "tel", "number", "hidden"].includes(element.type) &&
    (PASSWORD_AUTOCOMPLETE.test(element.getAttribute("autocomplete") ?? "") ||
      PASSWORD_NAME.test(element.name) ||
      showsDots(element) ||
      standsInForPassword(element));
  if (element.type !== "password" && !disguised) return false;
  rememberPassword(element);
  return true;
}
