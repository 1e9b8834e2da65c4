// The live view of a tab, with what a picture cannot show: tabs, dialogs, prompts and pickers.

const NO_TAB_PAUSE_MS = 500;

/** @type {LiveView | null} */
let liveView = null;

/** @param {string} id @param {() => void} act */
function onSubmitOf(id, act) {
  byId(id).addEventListener("submit", (event) => {
    event.preventDefault();
    act();
    byId("live-input").focus({ preventScroll: true });
  });
}

/** Reads a field, and empties it. @param {string} id */
function takeValue(id) {
  const { value } = inputById(id);
  inputById(id).value = "";
  return value;
}

function forwardControls() {
  const answer = (/** @type {boolean} */ accept) =>
    sendInput({ type: "dialog", accept, text: takeValue("live-answer") });
  onSubmitOf("live-dialog", () => answer(true));
  byId("live-dismiss").addEventListener("click", () => answer(false));
  onSubmitOf("live-login", () =>
    sendInput({
      type: "http_login",
      user: takeValue("live-user"),
      password: takeValue("live-password"),
    }),
  );
  onSubmitOf("live-address", () => sendInput({ type: "go", url: inputById("live-url").value }));
  byId("live-back").addEventListener("click", () => sendInput({ type: "back" }));
  byId("live-reload").addEventListener("click", () => sendInput({ type: "reload" }));
  byId("live-close").addEventListener("click", () => sendInput({ type: "close_tab" }));
  onClickOf("tab", (tab_id) => sendInput({ type: "select_tab", tab_id }));
  byId("live-picker").addEventListener("change", (event) => {
    sendInput({ type: "choose", value: /** @type {HTMLInputElement} */ (event.target).value });
  });
}

/** @param {LiveView["dialog"]} dialog */
function showDialog(dialog) {
  const isNew = JSON.stringify(dialog) !== byId("live-dialog").dataset.shown;
  withData(byId("live-dialog"), { shown: JSON.stringify(dialog) }).hidden = !dialog;
  if (!dialog || !isNew) return;
  showMessage("live-question", `The page says: ${dialog.message}`);
  const answer = inputById("live-answer");
  answer.hidden = dialog.type !== "prompt";
  answer.value = dialog.default_prompt ?? "";
  answer.select();
  (answer.hidden ? byId("live-accept") : answer).focus();
}

/** @param {LiveView["challenge"]} challenge */
function showChallenge(challenge) {
  const isNew = challenge?.is_for_page && byId("live-login").hidden;
  byId("live-login").hidden = !challenge;
  if (!challenge) return;
  const realm = challenge.realm && ` for “${challenge.realm}”`;
  showMessage(
    "live-challenge",
    `${challenge.origin} asks for a login${realm} (${challenge.scheme}).`,
  );
  if (isNew) byId("live-user").focus();
}

/** The console's own list or picker stands in for the page's. @param {LiveView["picker"]} picker */
function showPicker(picker) {
  const holder = byId("live-picker");
  const shape = JSON.stringify(picker && { ...picker, value: "" });
  const isNew = shape !== holder.dataset.shape;
  withData(holder, { shape }).hidden = !picker;
  if (!picker) return;
  if (isNew) {
    const options = picker.options.map(({ label, value, disabled }) =>
      Object.assign(make("option", "", label), { value, disabled }),
    );
    const control =
      picker.type === "select"
        ? make("select", "")
        : Object.assign(make("input", ""), { type: picker.type });
    for (const option of options) control.append(option);
    setChildren(holder, picker.label || "Choose", " ", control);
  }
  const control = /** @type {HTMLInputElement} */ (holder.lastElementChild);
  if (document.activeElement !== control) control.value = picker.value;
}

/** @param {LiveView} view */
function showTabs({ tabs, tab_id }) {
  const buttons = tabs.map((tab) => {
    const button = withData(make("button", "", make("bdi", "", tab.title || "Untitled")), {
      tab: tab.tab_id,
    });
    return Object.assign(button, { ariaPressed: String(tab.tab_id === tab_id) });
  });
  updateChildren(byId("live-tabs"), ...(tabs.length > 1 ? buttons : []));
  byId("live-close").hidden = tabs.length < 2;
}

/** @param {LiveView | null} view */
async function showLive(view) {
  const picture = /** @type {HTMLImageElement} */ (byId("live-picture"));
  const held = view?.tabs.length ? view : null;
  if (!view) picture.removeAttribute("src");
  // Another tab has no size until its first picture.
  if (view && liveView && !view.width)
    Object.assign(view, { width: liveView.width, height: liveView.height });
  liveView = view;
  byId("live").hidden = !view;
  byId("live").classList.toggle("urgent", Boolean(held));
  inputById("live-url").readOnly = !held;
  showDialog(held?.dialog ?? null);
  showChallenge(held?.challenge ?? null);
  showPicker(held?.picker ?? null);
  if (!view) return;
  showTabs(view);
  if (document.activeElement !== byId("live-url") || !held) {
    inputById("live-url").value = escapeControls(view.url);
  }
  if (view.jpeg) {
    picture.src = `data:image/jpeg;base64,${view.jpeg}`;
    await picture.decode().catch(() => {});
  }
  byId("live-input").hidden = !held || !picture.hasAttribute("src");
}

function startLiveView() {
  forwardMouse(byId("live-input"));
  forwardKeys(inputById("live-input"));
  forwardControls();
}

async function followTab() {
  startLiveView();
  for (;;) {
    await showLive(await fetchJson(`live/${liveView?.number ?? 0}`).catch(() => null));
    // Only a hand on the mouse needs every picture. The rest would slow the agent's browser.
    if (!liveView?.tabs.length) await pause(liveView ? NEWS_PAUSE_MS : NO_TAB_PAUSE_MS);
  }
}
