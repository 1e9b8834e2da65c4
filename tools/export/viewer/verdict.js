// What verification proved of the events shown, and what it cannot.

/** @param {number} from @param {number} to */
function eventSpan(from, to) {
  return `Events ${NUMBERS.format(from)} to ${NUMBERS.format(to)}`;
}

/** @param {Cover} cover @returns {[Tone, string, string]} */
function verificationSummary(cover) {
  const { verdict } = rowStore;
  if (!verdict) return ["", "Verifying…", "Checking the chain and its signatures"];
  if (verdict.breach) return ["bad", "Verification failed", "The record was changed or damaged"];
  const span = eventSpan(cover.from, Math.min(cover.to, verdict.events));
  if (cover.to > verdict.events) {
    const since = formatCount(cover.to - verdict.events, "later event");
    return ["", `${since} not yet checked`, `${span} are intact`];
  }
  if (verdict.ranges.some((range) => !range.signer)) {
    return ["warn", "Intact, not all signed", span];
  }
  return ["good", "Intact and signed", span];
}

/** Why no signature vouches for a row, if none does. @param {Row} row @returns {[string, Tone]} */
function doubtAbout({ seq }) {
  const { ranges = [], breach } = rowStore.verdict ?? {};
  if (breach && seq > breach.intact) return ["not verified", "bad"];
  const range = ranges.find(({ from, to }) => from <= seq && seq <= to);
  // A running server signs its newest events a moment later.
  const isNewest = mayBeRunning() && range?.proof === "unsigned" && !breach;
  return range && !range.signer && !isNewest ? [range.proof, "warn"] : ["", ""];
}

/** @param {Breach} breach */
function breachText({ event, cause, intact }) {
  return (
    `Verification failed${event ? ` at event ${event}` : ""}: ${cause}. ` +
    `This page tells only of the first ${formatCount(intact, "event")}. ` +
    "What happened after them is unknown, so no count here is complete."
  );
}

/** @param {Cover} cover */
function showVerificationSummary(cover) {
  const [tone, headline, small] = verificationSummary(cover);
  const sign = make("span", "sign", { good: "✓", warn: "✓", bad: "✕", "": "…" }[tone]);
  sign.ariaHidden = "true";
  updateChildren(
    byId("seal"),
    sign,
    make("div", "", make("b", "", headline), make("small", "", small)),
  );
  byId("seal").className = `seal ${tone}`;
  const breach = rowStore.verdict?.breach;
  document.body.classList.toggle("breached", Boolean(breach));
  for (const id of ["breach", "breach-row"]) showMessage(id, breach ? breachText(breach) : "");
}

/** @param {Cover} cover @returns {Child[]} */
function verification(cover) {
  const { verdict } = rowStore;
  if (!verdict) return [];
  const ranges = verdict.ranges.map(({ from, to, proof, signer }) => {
    const span = eventSpan(from, to);
    if (signer) return make("p", "", `${span} are signed by `, make("code", "", signer));
    const why =
      proof === "unproven"
        ? "a crash left them so, and no later signature vouches for them"
        : "no checkpoint follows them";
    return make("p", "", `${span} are chained but unsigned: ${why}.`);
  });
  const limits =
    "Not proven: whose key that is, that the end was not cut off or the whole rewritten by its " +
    "holder, and what a server really sent. This page is not signed; to check for " +
    "yourself, run sakshi verify on the project or a bundle.";
  return [
    verdict.breach && make("p", "bad", "The record fails after these."),
    ...ranges,
    cover.head &&
      make(
        "p",
        "",
        `Chain head at event ${NUMBERS.format(cover.to)} `,
        make("code", "", cover.head),
      ),
    ...interruptions(),
    make("p", "quiet", limits),
  ];
}

/** @param {Row} row */
function isUnfinished(row) {
  if (row.kind !== "action") return false;
  return row.code === "interrupted" || (row.ms === undefined && !mayBeRunning());
}

/** Where the record was cut short. @returns {Child[]} */
function interruptions() {
  const { killed_at = [], has_open_end } = rowStore.overview ?? {};
  const isOpen = has_open_end && !mayBeRunning() && !rowStore.verdict?.breach;
  const unfinished = rowStore.rows.filter(isUnfinished);
  return [
    ...killed_at.map((time) =>
      make("p", "warn", `A server was killed or crashed after ${formatMoment(time)}.`),
    ),
    isOpen &&
      make(
        "p",
        "warn",
        "The record has no orderly end: the server was killed, or was still running.",
      ),
    unfinished.length > 0 && make("p", "warn", "These never finished, and may have had effects:"),
    ...unfinished.map(linkTo),
  ];
}
