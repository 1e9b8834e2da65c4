// Finds the controls of an ordinary login form, on one page or spread over two.

const USERNAME_INPUTS = wordSet("text email tel");
const USERNAME_HINT = /user|e-?mail|login|account|identifier|phone/i;
const NOT_USERNAME_HINT = /search|captcha|newsletter|subscribe|otp|one-time/i;
const SUBMIT_HINT = /\b((log|sign)[ -]?(in|on)|continue|next|submit|enter|verify)\b/i;
const NOT_SUBMIT_HINT =
  /forgot|show|hide|reveal|cancel|register|sign[ -]?up|create|\bwith\b|\bback\b/i;

/**
 * Traps for bots are transparent, tiny or pushed off the page.
 * @param {Element} element
 */
function isOffered(element) {
  const box = dom.rect(element);
  return isVisible(element) && box.width > 4 && box.right + scrollX > 0 && box.bottom + scrollY > 0;
}

/**
 * The first of the candidates with the highest score, if that is not negative.
 * @template T
 * @param {T[]} candidates
 * @param {(candidate: T) => number} score
 */
function bestOf(candidates, score) {
  const scores = candidates.map(score);
  const top = Math.max(0, ...scores);
  return candidates[scores.indexOf(top)] ?? null;
}

/**
 * Elements under `root` in the order in which they are shown.
 * @param {Element} root
 * @param {(element: Element) => boolean} wanted
 */
function flatFilter(root, wanted) {
  /** @type {Element[]} */
  const found = [];
  walk(root, true, {
    enter(element) {
      if (wanted(element)) found.push(element);
      return true;
    },
    text() {},
    leave() {},
  });
  return found;
}

/** @param {HTMLInputElement[]} fields */
function loginPassword(fields) {
  const passwords = fields.filter((field) => isPassword(field) && !enteredFields.has(field));
  return bestOf(passwords, (field) => {
    // A form with two of them, or one for a new password, is a sign-up form beside the login.
    const alone = passwords.filter((other) => other.form === field.form).length === 1;
    return (
      Number(alone) +
      (field.autocomplete.includes("new-") ? 0 : 1) +
      (field.autocomplete.includes("current-") ? 2 : 0)
    );
  });
}

/**
 * @param {HTMLInputElement[]} fields
 * @param {HTMLInputElement | null} password
 */
function loginUsername(fields, password) {
  const before = password
    ? fields
        .slice(0, fields.indexOf(password))
        .filter((field) => field.form === password.form)
        .reverse()
    : fields;
  // To keep autofill away, some empty fields are read-only until they have the focus.
  const isOpen = (/** @type {HTMLInputElement} */ field) => !field.readOnly || field.value === "";
  const candidates = before.filter(
    (field) => USERNAME_INPUTS.has(field.type) && isOpen(field) && !isPassword(field),
  );
  return bestOf(candidates, (field) => {
    const words = [
      field.type,
      field.name,
      field.id,
      field.autocomplete,
      nameOf(field, "textbox"),
    ].join(" ");
    if (field.autocomplete.includes("username")) return 2;
    return NOT_USERNAME_HINT.test(words) ? -1 : Number(USERNAME_HINT.test(words));
  });
}

/** @param {HTMLInputElement} field */
function loginSubmit(field) {
  const score = (/** @type {Element} */ button) => {
    const { name } = identify(button);
    const submits = field.form !== null && isSubmitter(button) && button.form === field.form;
    const points =
      (submits ? 2 : 0) + (SUBMIT_HINT.test(name) ? 3 : 0) - (NOT_SUBMIT_HINT.test(name) ? 4 : 0);
    return points - 1;
  };
  const isButton = (/** @type {Element} */ element) => {
    const role = roleOf(element);
    return (
      (role === "button" || role === "link" || (role === "generic" && isCustomControl(element))) &&
      isOffered(element)
    );
  };
  for (const ancestor of selfAndAncestors(field).slice(1, PATH_STEPS)) {
    const button = bestOf(flatFilter(ancestor, isButton), score);
    if (button) return button;
  }
  return null;
}

/**
 * @param {LoginPart} part
 * @returns {Element | null}
 */
function findLoginControl(part) {
  const root = rootElement();
  const inputs = root
    ? flatFilter(root, (element) => element instanceof HTMLInputElement && isOffered(element))
    : [];
  const fields = /** @type {HTMLInputElement[]} */ (inputs);
  const password = loginPassword(fields);
  if (part === "password") return password;
  if (part === "username") return loginUsername(fields, password);
  if (part === "code") return loginCode(fields);
  const entered = fields.findLast((field) => enteredFields.has(field));
  const field = entered ?? password ?? loginUsername(fields, null) ?? loginCode(fields);
  return field && loginSubmit(field);
}

/** The status that the browser gets there, or null if it will not say. @param {string} url */
async function statusOf(url) {
  const answer = await fetch(url, { redirect: "error", cache: "no-store" }).catch(() => null);
  return answer?.status ?? null;
}
