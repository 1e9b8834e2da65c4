// The summary: what an auditor asks first.

/** How many lines a card lists on a screen, and on paper. */
const CARD_LINES = { screen: 6, paper: 500 };

/** @param {string} title @param {Child[]} children */
function card(title, ...children) {
  return make("section", "card", make("h2", "", title), ...children);
}

/**
 * A card's first lines, and a control that shows the rest.
 * @template T
 * @param {T[]} items
 * @param {(item: T) => Child} show
 * @param {string | (() => void)} rest A search that finds them all, or how to list them here.
 * @param {string} none
 */
function truncatedList(items, show, rest, none = "None.") {
  const limit = CARD_LINES[summaryMedium];
  const showRest = typeof rest === "string" ? () => searchFor(rest) : rest;
  return [
    ...items.slice(0, limit).map(show),
    items.length === 0 && make("p", "quiet", none),
    items.length > limit &&
      makeButton("more", showRest, `${NUMBERS.format(items.length - limit)} more`),
  ];
}

/** @type {keyof typeof CARD_LINES} */
let summaryMedium = "screen";

function showFullLists() {
  summaryMedium = "paper";
  showSummary();
}

/**
 * An excluded request can be on a host that is in scope, so its path is shown too.
 * @param {RequestRow} row
 */
function destinationOf(row) {
  return row.decision === "excluded" ? row.url.split("?")[0] : row.origin;
}

/** @param {RequestRow[]} requests @param {string} query */
function hostLines(requests, query) {
  const hosts = [...Map.groupBy(requests, destinationOf)].sort(
    ([, a], [, b]) => b.length - a.length,
  );
  return truncatedList(
    hosts,
    ([destination, rows]) =>
      makeButton(
        "line",
        () => searchFor(`${query} ${destination}`),
        make("span", "text whole", destination),
        rows[0].decision !== "in_scope" &&
          badge(underscoresToSpaces(rows[0].decision), isBlocked(rows[0]) ? "bad" : ""),
        make("span", "quiet", formatCount(rows.length, "request")),
      ),
    showFullLists,
  );
}

function identityLines() {
  const active = rowStore.rows.filter(
    (row) => identityOf(row) && (row.kind === "action" || row.kind === "request"),
  );
  return truncatedList(
    [...Map.groupBy(active, identityOf)],
    ([identity, rows]) => {
      const actions = rows.filter((row) => row.kind === "action").length;
      const requests = rows.length - actions;
      const work = `${formatCount(actions, "action")}, ${formatCount(requests, "request")}`;
      const name = make("span", "text", identityTag(rows[0]));
      return makeButton(
        "line",
        () => searchFor(identityWord(identity)),
        name,
        make("span", "quiet", work),
      );
    },
    showFullLists,
  );
}

/** @param {StartRow} start */
function termsOf({ scope, permissions }) {
  const allowed = [
    permissions.send_requests ? "drive the browser and send requests" : "read only",
    permissions.run_scripts && "run its own scripts",
    permissions.reveal_credentials && "see credentials",
  ];
  return definitionList([
    ["Scope", scope.include.join(", ") || "loopback only"],
    ["Excluded", scope.exclude.join(", ")],
    ["Third parties", scope.allow_hosts.join(", ")],
    ["The agent may", allowed.filter(Boolean).join("; ")],
  ]);
}

function termsLines() {
  const terms = (/** @type {StartRow | undefined} */ start) =>
    JSON.stringify([start?.scope, start?.permissions]);
  const starts = rowStore.rows.filter((row) => row.kind === "start");
  const changes = starts.filter((start, at) => terms(start) !== terms(starts[at - 1]));
  const since = (/** @type {Row} */ { time }) =>
    make("h4", "", `From ${formatDate(time)} ${formatTime(time)}`);
  return truncatedList(
    changes,
    (start) => make("div", "", changes.length > 1 && since(start), termsOf(start)),
    showFullLists,
  );
}

const SUMMARY_ACCESS_LINES = 6;

/** @param {AccessRow} attempt @param {boolean} withRequest */
function accessLine(attempt, withRequest) {
  const { name, status, access, verdict, reason, overruled } = attempt;
  const original = withRequest ? rowStore.get(seqOf(attempt.entry_id)) : undefined;
  const request =
    original?.kind === "request"
      ? `${original.method} ${original.url.slice(original.origin.length)} as `
      : "";
  const word = access ?? `${underscoresToSpaces(verdict)} (by likeness)`;
  const line = makeButton(
    "line",
    () => revealRow(seqOf(attempt.ogma_history_id)),
    make("span", "text", request + name),
    badge(overruled ? `${word} (overruled)` : word, verdict === "same_as_original" ? "warn" : ""),
    make("span", "quiet", String(status ?? "")),
  );
  line.title = overruled ? `${overruled.reason} Sakshi said ${overruled.was}: ${reason}` : reason;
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

/** @param {ActionRow} check */
function accessCheck(check) {
  const lines = accessLines(check);
  const hidden = lines.splice(SUMMARY_ACCESS_LINES).length;
  return make(
    "div",
    "check",
    linkTo(accessCheckOriginal(check) ?? check, true),
    ...lines,
    hidden > 0 && makeButton("line quiet", () => revealRow(check.seq), `${hidden} more rows`),
  );
}

/** @param {Cover} cover */
function showHeader({ name, trace, journal, began, ended, contents }) {
  const title = name || (trace ? `Trace ${trace}` : "The whole project");
  document.title = `${contents === "unmasked" ? "UNMASKED · " : ""}${title} · Sakshi`;
  setChildren(byId("title"), title);
  const until =
    began &&
    ended &&
    `${formatDate(began) === formatDate(ended) ? "" : `${formatDate(ended)} `}${formatTime(ended)}`;
  const period =
    began &&
    ended &&
    `${formatDate(began)} ${formatTime(began)} to ${until} UTC · ${formatDuration(ended - began)}`;
  setChildren(
    byId("period"),
    [period, trace, `journal ${journal.slice(0, 12)}`].filter(Boolean).join(" · "),
  );
  showCaveat(contents);
}

/**
 * @param {[string, number, string, Tone][]} figures Each with its label, count, search, and tone if
 * not zero.
 */
function showFigures(figures) {
  const buttons = figures.map(([label, count, query, tone]) => {
    const number = make("b", count ? tone : "quiet", NUMBERS.format(count));
    return makeButton("figure", () => searchFor(query), number, " ", label);
  });
  replaceChanged(byId("figures"), buttons);
}

/**
 * Replaces only what changed, so that a live summary keeps its focus.
 * @param {Element} parent
 * @param {Element[]} fresh
 */
function replaceChanged(parent, fresh) {
  if (parent.children.length !== fresh.length) setChildren(parent, ...fresh);
  else
    fresh.forEach(
      (child, at) =>
        child.isEqualNode(parent.children[at]) || parent.children[at].replaceWith(child),
    );
}

function showSummary() {
  const { cover, rows } = rowStore;
  if (!cover) return;
  const actions = rows.filter((row) => row.kind === "action");
  const requests = rows.filter((row) => row.kind === "request");
  const [writes, blocked] = [requests.filter(isWrite), requests.filter(isBlocked)];
  const notes = rows.filter((row) => row.kind === "note");
  const checks = actions.filter((row) => row.access);
  const takeovers = rows.filter((row) => row.kind === "takeover");
  const interrupted = actions.filter((row) => row.code === "interrupted");
  const errors = rows.filter((row) => row.kind === "console" && row.level === "error");
  const sent = requests.filter((row) => !isBlocked(row));
  showHeader(cover);
  showVerificationSummary(cover);
  showFigures([
    ["Actions", actions.length, "is:action", ""],
    ["Requests sent", sent.length, "is:sent", ""],
    ["Writes", writes.length, "is:write", "warn"],
    ["Blocked", blocked.length, "is:blocked", "bad"],
    ["Console errors", errors.length, "is:console is:failed", "bad"],
    ["Failed actions", actions.filter((row) => row.code).length, "is:action is:failed", "bad"],
    ["Takeovers", takeovers.length, "is:takeover", "warn"],
    ["Interrupted", interrupted.length, "is:action interrupted", "bad"],
  ]);
  const linked = (/** @type {Row} */ row) => linkTo(row, true);
  const cards = [
    notes.length > 0 && card("Notes", ...truncatedList(notes, noteQuote, "is:note")),
    card(
      "Writes: what may need undoing",
      ...truncatedList(writes, linked, "is:write", "Only GET, HEAD and OPTIONS were sent."),
    ),
    checks.length > 0 &&
      card("Access checks", ...truncatedList(checks, accessCheck, "is:action matrix")),
    card("Identities", ...identityLines()),
    card("Hosts contacted", ...hostLines(sent, "is:sent")),
    card("Hosts blocked", ...hostLines(blocked, "is:blocked")),
    takeovers.length > 0 && card("Takeovers", ...truncatedList(takeovers, linked, "is:takeover")),
    interrupted.length > 0 &&
      card("Interrupted actions", ...truncatedList(interrupted, linked, "is:action interrupted")),
    card("Scope and permissions", ...termsLines()),
    card("Masking", ...maskingLines(cover)),
    card("Verification", ...verification(cover)),
  ];
  replaceChanged(
    byId("cards"),
    cards.filter((shown) => shown !== false),
  );
}
