// Who could reach what.

const PROTECTED_LINES = 8;

/** @type {Record<string, Tone | undefined>} */
const STANDING_TONES = { exposed: "bad", unclear: "warn", protected: "good" };

/** @param {string} standing */
function standingBadge(standing) {
  return badge(standing === "expected" ? "as intended" : standing, STANDING_TONES[standing] ?? "");
}

/** @param {Attempt | null | undefined} attempt @returns {Child[]} */
function attemptCell(attempt) {
  if (!attempt) return [make("span", "quiet", "not tried")];
  const { ogma_history_id, standing, reason, remark } = attempt;
  const link = rowLink(ogma_history_id, "attempt", standingBadge(standing), ` ${ogma_history_id}`);
  link.title = escapeControls(reason);
  return [link, remark && make("small", "remark", ...withCitations(remark))];
}

/** @param {TriedRequest} row */
function needsAttention({ attempts }) {
  return attempts.some(
    (one) => one?.remark || ["exposed", "unclear"].includes(one?.standing ?? ""),
  );
}

/** @param {Results} results */
function accessCard({ headlines, access }) {
  const urgent = access.rows.findLastIndex(needsAttention) + 1;
  const [shown, more] = folding("access", access.rows, urgent + PROTECTED_LINES);
  const rows = shown.map(({ entry_id, method, url, operation, owner, attempts }) => [
    [requestText(method, url), operation && ` ${operation}`],
    [identityTag(owner), " ", make("small", "", cited(entry_id))],
    ...access.identities.map((_, column) => attemptCell(attempts[column])),
  ]);
  const names = ["Request", "Made by", ...access.identities.map((name) => `As ${name}`)];
  return card(
    "access",
    "Who could reach what",
    make("p", "", headlines.access),
    table(names, rows),
    more,
  );
}

/** @param {AccessRow} attempt @param {boolean} withRequest */
function accessLine(attempt, withRequest) {
  const { name, status, access, verdict, reason, overruled } = attempt;
  const original = withRequest ? rowStore.get(seqOf(attempt.entry_id)) : undefined;
  const request =
    original?.kind === "request"
      ? `${original.method} ${readableUrl(original.url.slice(original.origin.length))} as `
      : "";
  const word = access ?? `${underscoresToSpaces(verdict)} (by likeness)`;
  const line = rowLink(
    attempt.ogma_history_id,
    "line",
    make("span", "text whole", request, make("bdi", "", name)),
    badge(overruled ? `${word} (overruled)` : word, STANDING_TONES[word] ?? ""),
    make("span", "quiet", String(status ?? "")),
  );
  const why = overruled ? `${overruled.reason} Sakshi said ${overruled.was}: ${reason}` : reason;
  line.title = escapeControls(why);
  return line;
}

/**
 * Each identity's attempts in an access check. Those of a review begin with what is exposed.
 * @param {ActionRow} check
 */
function accessLines(check) {
  const attempts = check.access ?? [];
  if (accessCheckOriginal(check)) return attempts.map((attempt) => accessLine(attempt, false));
  return ["exposed", "unclear", "protected"].flatMap((access) =>
    attempts.filter((one) => one.access === access).map((one) => accessLine(one, true)),
  );
}
