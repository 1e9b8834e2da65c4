// What verification proved of the events shown, and what it cannot.

/** @param {number} from @param {number} to */
function eventSpan(from, to) {
  return `Events ${NUMBERS.format(from)} to ${NUMBERS.format(to)}`;
}

/** @param {Cover} cover @returns {[Tone, string, string]} */
function verificationSummary(cover) {
  const { verdict } = rowStore;
  if (!verdict) return ["", "Verifying…", "Checking the chain and its signatures"];
  if (verdict.breach) return ["bad", "Verification failed", "Do not rely on this record"];
  const since =
    cover.to > verdict.events
      ? `; ${NUMBERS.format(cover.to - verdict.events)} since, not yet checked`
      : "";
  const span = eventSpan(cover.from, verdict.events) + since;
  if (verdict.ranges.some((range) => !range.signer)) {
    return ["warn", "Intact, not all signed", span];
  }
  return ["good", "Intact and signed", span];
}

/** @param {Cover} cover */
function showVerificationSummary(cover) {
  const [tone, headline, small] = verificationSummary(cover);
  const sign = make("span", "sign", { good: "✓", warn: "✓", bad: "✕", "": "…" }[tone]);
  sign.ariaHidden = "true";
  setChildren(
    byId("seal"),
    sign,
    make("div", "", make("b", "", headline), make("small", "", small)),
  ).className = `seal ${tone}`;
}

async function verifyNow() {
  try {
    rowStore.verdict = await fetchJson("verdict");
    showSummary();
  } catch (error) {
    showMessage("trouble", causeOf(error));
  }
}

/** @param {Cover} cover @returns {Child[]} */
function verification(cover) {
  const { verdict } = rowStore;
  const again = IS_CONSOLE && makeButton("more", verifyNow, "Verify again");
  if (!verdict) return [again];
  const { breach } = verdict;
  const ranges = verdict.ranges.map(({ from, to, proof, signer }) => {
    const span = eventSpan(from, to);
    if (signer) return make("p", "", `${span} are signed by `, make("code", "", signer));
    const why =
      proof === "unproven"
        ? "a crash left them so, and no later signature vouches for them"
        : "a crash or damage follows them";
    return make("p", "", `${span} are chained but unsigned: ${why}.`);
  });
  const limits =
    "Not proven: whose key that is, that the end was not cut off or the whole rewritten by its " +
    "holder, and what a server really sent. This page is not signed; to check for " +
    "yourself, run sakshi verify on the project or a bundle.";
  return [
    breach &&
      make(
        "p",
        "bad",
        `Failed${breach.event ? ` at event ${breach.event}` : ""}: ${breach.cause}.`,
      ),
    ...ranges,
    cover.head &&
      make(
        "p",
        "",
        `Chain head at event ${NUMBERS.format(cover.to)} `,
        make("code", "", cover.head),
      ),
    make("p", "quiet", limits),
    again,
  ];
}
