// A form that the browser refuses to send. It says so only in a bubble, which no page can read.

let isWatchingSubmit = false;

function listenForSubmits() {
  for (const type of ["click", "keypress"]) addEventListener(type, watchSubmit, true);
}

/** @param {Event} event */
async function watchSubmit(event) {
  const isEnter = event instanceof KeyboardEvent && event.key === "Enter";
  const control = event
    .composedPath()
    .find((at) => at instanceof HTMLButtonElement || at instanceof HTMLInputElement);
  if (isWatchingSubmit || !event.isTrusted || !control?.form) return;
  if (event instanceof KeyboardEvent ? !isEnter : roleOf(control) !== "button") return;
  const [form, scope] = [control.form, scopeOf(control)];
  /** @type {HTMLInputElement[]} */
  const refused = [];
  let isSubmitted = false;
  const listening = new AbortController();
  const listen = (/** @type {string} */ type, /** @type {(target: any) => unknown} */ note) =>
    EventTarget.prototype.addEventListener.call(scope, type, ({ target }) => void note(target), {
      capture: true,
      signal: listening.signal,
    });
  listen(
    "invalid",
    (field) => field.form === form && !refused.includes(field) && refused.push(field),
  );
  listen("submit", () => (isSubmitted = true));
  isWatchingSubmit = true;
  await nextTask();
  isWatchingSubmit = false;
  listening.abort();
  // A script may check a form for its own ends. If it has the browser report, the focus moves.
  const wasAsked = (isEnter || isSubmitter(control)) && !event.defaultPrevented;
  if (isSubmitted || !refused.length || !(wasAsked || refused[0] === deepActiveElement())) return;
  const fault = (/** @type {HTMLInputElement} */ field) =>
    `${quote(nameOf(field, roleOf(field)) || field.name || describe(field))}${isPresent(field) ? "" : " (hidden)"}: ${field.validationMessage}`;
  Reflect.get(
    globalThis,
    "tellOfRefusedSubmit",
  )(refused.slice(0, LISTED_CANDIDATES).map(fault).join(" ").toWellFormed());
}
