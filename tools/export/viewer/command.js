// The operator in command: how the server stands, the brakes, held writes, and takeovers.

const STATUS_PAUSE_MS = 400;
/** A button that has just moved under the pointer takes no click for this long. */
const SHIFTED_MS = 500;
const TAKEOVER_ENDS = new Map([
  ["tab_closed", "The takeover has ended, because its last tab closed. The agent may go on."],
  [
    "browser_ended",
    "The takeover has ended, because the browser has died. The agent can start another.",
  ],
]);

/** @type {ServerStatus | null} */
let serverStatus = null;
let heldShiftedAt = -SHIFTED_MS;

/** Whether work that has no end in the record may still be under way. */
function mayBeRunning() {
  return IS_CONSOLE && serverStatus?.server !== "absent";
}

/** @param {{type: string} & Record<string, unknown>} order */
async function sendOrder(order) {
  showMessage("order-trouble", await fetchJson("order", order).then(() => "", causeOf));
}

/** @param {ServerStatus | null} status @returns {[string, Tone]} */
function standingOf(status) {
  if (!status) return ["The console cannot tell how the server stands", "bad"];
  const { server, pause, closed } = status;
  const paused =
    pause && `Paused since ${formatMoment(pause.since)} UTC${pause.reason && `: ${pause.reason}`}`;
  if (server === "silent")
    return ["The server does not answer. It may be suspended or hung: end its process.", "bad"];
  if (server === "running")
    return paused || closed ? [paused || closed || "", "warn"] : ["Server running", "good"];
  const wasKilled = rowStore.overview?.has_open_end;
  const absent = wasKilled ? "The server was killed or has crashed" : "No server is running";
  return [paused ? `${absent}. ${paused}` : absent, wasKilled ? "bad" : ""];
}

/** What needs the operator now, in a few words. */
function attention() {
  const waiting = serverStatus?.waiting?.length;
  if (waiting) return `${formatCount(waiting, "write")} to approve`;
  if (serverStatus?.takeover?.active) return "You have the browser";
  return serverStatus?.server === "silent" ? "No answer" : "";
}

/** @param {WaitingWrite} write */
function heldWrite({ id, method, url, identity, cause, since, body, body_bytes, body_is_cut }) {
  const buttons = [
    withData(make("button", "good", "Approve"), { approve: id }),
    withData(make("button", "bad", "Deny"), { deny: id }),
  ];
  return make(
    "article",
    "held",
    make(
      "div",
      "heading",
      make("h3", "", make("code", "", `${method} ${readableUrl(url)}`)),
      ...buttons,
    ),
    definitionList([
      ["As", identity ? identityTag(identity) : "No known user"],
      ["Cause", make("span", "", ...withCitations(cause))],
      ["Waits since", `${formatMoment(since)} UTC, as ${id}`],
    ]),
    body === null
      ? make("p", "", `Its body is binary: ${formatCount(body_bytes, "byte")}.`)
      : body && make("pre", "", body),
    body_is_cut && make("p", "warn", "Cut: it sends more than is shown here."),
  );
}

/** @param {WaitingWrite[]} writes @param {WaitingWrite[]} before */
function showHeldWrites(writes, before) {
  if (before.some((write, at) => writes[at] && writes[at].id !== write.id))
    heldShiftedAt = performance.now();
  byId("held").hidden = writes.length === 0;
  showMessage("held-title", `Not sent until you approve: ${formatCount(writes.length, "write")}`);
  updateChildren(byId("held-writes"), ...writes.map(heldWrite));
}

/** @param {Takeover | null | undefined} takeover @param {Takeover | null | undefined} before */
function showTakeover(takeover, before) {
  const held = takeover?.active ? takeover : null;
  const whose = held?.identity ? ` of ${held.identity}` : "";
  showMessage("live-title", held ? `You have the browser${whose}` : "The agent’s tab, live");
  showMessage("live-reason", held && !held.by_operator ? `The agent asks: ${held.reason}` : "");
  showMessage("take", held ? "Hand back" : "Take over");
  if (held) showMessage("takeover-end", "");
  else if (before?.active)
    showMessage("takeover-end", TAKEOVER_ENDS.get(takeover?.ended ?? "browser_ended") ?? "");
}

/** @param {ServerStatus | null} status */
function showStatus(status) {
  const before = serverStatus;
  serverStatus = status;
  const [text, tone] = standingOf(status);
  showMessage("server", text);
  byId("server").className = tone;
  showMessage("pause", status?.pause ? "Resume" : "Pause");
  byId("pause-reason").hidden = Boolean(status?.pause);
  inputById("stop").disabled = status?.server === "absent";
  showMessage("calls", attention());
  byId("calls").dataset.section = status?.waiting?.length ? "held" : "live";
  showHeldWrites(status?.waiting ?? [], before?.waiting ?? []);
  if (status?.server !== "silent") showTakeover(status?.takeover, before?.takeover);
  showTitle();
  if (status?.server !== before?.server) showAll();
}

async function followServer() {
  byId("command").hidden = false;
  byId("pause").addEventListener("click", () =>
    sendOrder(
      serverStatus?.pause
        ? { type: "resume" }
        : { type: "pause", reason: takeValue("pause-reason") },
    ),
  );
  byId("stop").addEventListener("click", () => sendOrder({ type: "stop" }));
  byId("take").addEventListener("click", () =>
    sendOrder({ type: serverStatus?.takeover?.active ? "hand_back" : "take_over" }),
  );
  onClickOf("approve", (id) => {
    if (performance.now() - heldShiftedAt > SHIFTED_MS)
      sendOrder({ type: "answer", id, approves: true });
  });
  onClickOf("deny", (id) => sendOrder({ type: "answer", id, approves: false }));
  for (;;) {
    showStatus(await fetchJson("status").catch(() => null));
    await pause(STATUS_PAUSE_MS);
  }
}
