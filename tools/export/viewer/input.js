// The operator's mouse and keyboard, on their way to the tab.

const MOUSE_BUTTONS = ["left", "middle", "right"];
const LINE_PIXELS = 32;

/** Keys that do nothing alone, or that arrive later as composed text. */
const SILENT_KEYS = new Set([
  "Shift",
  "Control",
  "Alt",
  "AltGraph",
  "Meta",
  "CapsLock",
  "Dead",
  "Process",
  "Unidentified",
]);

/** @type {({type: string} & Record<string, unknown>)[]} */
const outbox = [];
let sending = false;

/**
 * One batch is under way at a time, which keeps the order.
 * @param {(typeof outbox)[number]} input
 */
async function sendInput(input) {
  if (input.type === "move" && outbox.at(-1)?.type === "move") outbox.pop();
  outbox.push(input);
  if (sending) return;
  sending = true;
  while (outbox.length > 0) {
    showMessage("live-trouble", await fetchJson("input", outbox.splice(0)).then(() => "", causeOf));
  }
  sending = false;
}

/** Where a mouse event lands in the tab. @param {MouseEvent} event */
function pointInTab({ clientX, clientY }) {
  const { left, top, width, height } = byId("live-picture").getBoundingClientRect();
  const scaled = (/** @type {number} */ share, size = 0) =>
    Math.min(1, Math.max(0, share || 0)) * size;
  return {
    x: scaled((clientX - left) / width, liveView?.width),
    y: scaled((clientY - top) / height, liveView?.height),
  };
}

/**
 * A key as the engine names it, or nothing if the operator's own browser should have it.
 * @param {KeyboardEvent} event
 */
function chordOf(event) {
  const commanding = (event.ctrlKey || event.metaKey) && !event.getModifierState("AltGraph");
  const pasting =
    (commanding && event.key.toLowerCase() === "v") || (event.shiftKey && event.key === "Insert");
  if (event.isComposing || SILENT_KEYS.has(event.key) || pasting) return null;
  // `event.key` already includes the effect of Shift or Option on a character.
  if ([...event.key].length === 1 && !commanding) return event.key;
  return [...modifiersOf(event), event.key].join("+");
}

/** @param {KeyboardEvent | MouseEvent} event */
function modifiersOf(event) {
  return ["Control", "Meta", "Alt", "Shift"].filter((name) => event.getModifierState(name));
}

/** @param {HTMLElement} screen */
function forwardMouse(screen) {
  /** @type {string | undefined} */
  let held;
  const send = (/** @type {string} */ type, /** @type {MouseEvent} */ event) =>
    sendInput({
      type,
      ...pointInTab(event),
      button: held,
      count: Math.min(event.detail, 3),
      modifiers: modifiersOf(event),
    });
  screen.addEventListener("mousedown", (event) => {
    event.preventDefault();
    screen.focus({ preventScroll: true });
    held = MOUSE_BUTTONS[event.button];
    if (held) send("down", event);
  });
  // A drag may end outside the picture.
  addEventListener("mouseup", (event) => {
    if (held) send("up", event);
    held = undefined;
  });
  addEventListener("mousemove", (event) => {
    if (held || event.target === screen) send("move", event);
  });
  screen.addEventListener("contextmenu", (event) => event.preventDefault());
  const turn = (/** @type {WheelEvent} */ event) => {
    event.preventDefault();
    const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : LINE_PIXELS;
    sendInput({
      type: "wheel",
      ...pointInTab(event),
      delta_x: event.deltaX * unit,
      delta_y: event.deltaY * unit,
    });
  };
  screen.addEventListener("wheel", turn, { passive: false });
}

/** @param {HTMLInputElement} screen */
function forwardKeys(screen) {
  screen.addEventListener("keydown", (event) => {
    event.stopPropagation();
    const key = chordOf(event);
    if (!key) return;
    event.preventDefault();
    if (key === "Shift+Escape") screen.blur();
    else sendInput({ type: "key", key });
  });
  screen.addEventListener("paste", (event) => {
    event.preventDefault();
    sendInput({ type: "paste", text: event.clipboardData?.getData("text/plain") ?? "" });
  });
  // Whatever else reaches the field, composed or dictated, goes on as text.
  const passText = () => {
    if (screen.value) sendInput({ type: "text", text: screen.value });
    screen.value = "";
  };
  screen.addEventListener(
    "input",
    (event) => /** @type {InputEvent} */ (event).isComposing || passText(),
  );
  screen.addEventListener("compositionend", passText);
}
