// The takeover: the tab's picture comes in, and the operator's input goes out.

const MOUSE_BUTTONS = ["left", "middle", "right"];
const TAKEOVER_PAUSE_MS = 500;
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

/** @type {LiveView | null} */
let liveView = null;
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
  const held = [
    event.ctrlKey && "Control",
    event.metaKey && "Meta",
    event.altKey && "Alt",
    event.shiftKey && "Shift",
  ];
  return [...held.filter(Boolean), event.key].join("+");
}

/** @param {HTMLElement} screen */
function forwardMouse(screen) {
  /** @type {string | undefined} */
  let held;
  screen.addEventListener("mousedown", (event) => {
    event.preventDefault();
    screen.focus({ preventScroll: true });
    held = MOUSE_BUTTONS[event.button];
    if (held)
      sendInput({
        type: "down",
        ...pointInTab(event),
        button: held,
        count: Math.min(event.detail, 3),
      });
  });
  // A drag may end outside the picture.
  addEventListener("mouseup", (event) => {
    if (held)
      sendInput({
        type: "up",
        ...pointInTab(event),
        button: held,
        count: Math.min(event.detail, 3),
      });
    held = undefined;
  });
  addEventListener("mousemove", (event) => {
    if (held || event.target === screen)
      sendInput({ type: "move", ...pointInTab(event), button: held });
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
  // Whatever else reaches the field, pasted, composed or dictated, goes on as text.
  const passText = () => {
    if (screen.value) sendInput({ type: "paste", text: screen.value });
    screen.value = "";
  };
  screen.addEventListener(
    "input",
    (event) => /** @type {InputEvent} */ (event).isComposing || passText(),
  );
  screen.addEventListener("compositionend", passText);
}

function forwardDialogs() {
  const answer = (/** @type {boolean} */ accept) => {
    sendInput({ type: "dialog", accept, text: inputById("live-answer").value });
    inputById("live-answer").value = "";
  };
  byId("live-dialog").addEventListener("submit", (event) => {
    event.preventDefault();
    answer(true);
  });
  byId("live-dismiss").addEventListener("click", () => answer(false));
}

/** @param {LiveView | null} view */
async function showLive(view) {
  const [picture, dialog] = [/** @type {HTMLImageElement} */ (byId("live-picture")), view?.dialog];
  if (dialog && !liveView?.dialog) inputById("live-answer").value = dialog.default_prompt ?? "";
  byId("live").hidden = !view;
  if (view && !liveView) scrollTo(0, 0);
  liveView = view;
  byId("live-dialog").hidden = !dialog;
  byId("live-answer").hidden = dialog?.type !== "prompt";
  showMessage("live-question", dialog ? `The page says: ${dialog.message}` : "");
  showMessage("live-reason", view?.reason ?? "");
  if (document.activeElement !== byId("live-url")) {
    inputById("live-url").value = escapeControls(view?.url ?? "");
  }
  if (!view) picture.removeAttribute("src");
  if (view?.jpeg) {
    picture.src = `data:image/jpeg;base64,${view.jpeg}`;
    await picture.decode().catch(() => {});
  }
  byId("live-input").hidden = !picture.hasAttribute("src");
}

function forwardNavigation() {
  byId("live-address").addEventListener("submit", (event) => {
    event.preventDefault();
    sendInput({ type: "go", url: inputById("live-url").value });
    byId("live-input").focus({ preventScroll: true });
  });
  byId("live-back").addEventListener("click", () => sendInput({ type: "back" }));
  byId("live-reload").addEventListener("click", () => sendInput({ type: "reload" }));
}

function startLiveView() {
  forwardMouse(byId("live-input"));
  forwardKeys(inputById("live-input"));
  forwardDialogs();
  forwardNavigation();
}

async function followTakeovers() {
  startLiveView();
  for (;;) {
    await showLive(await fetchJson(`live/${liveView?.number ?? 0}`).catch(() => null));
    if (!liveView) await pause(TAKEOVER_PAUSE_MS);
  }
}
