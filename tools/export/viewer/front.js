// The front page: what a client asks first.

/** @param {string} id @param {string} title @param {Child[]} children */
function card(id, title, ...children) {
  const section = make("section", "card", make("h2", "", title), ...children);
  return Object.assign(section, { id, tabIndex: -1 });
}

/** @param {string} id @param {string} text */
function sectionLink(id, text) {
  const link = Object.assign(make("a", "", text), { href: "#" });
  return withData(link, { section: id });
}

/** @param {number | string} from @param {number | string} to */
function formatPeriod(from, to) {
  const [start, end] = [from, to].map(formatMoment);
  return `${start} to ${end.slice(0, 10) === start.slice(0, 10) ? end.slice(11) : end} UTC`;
}

function pageTitle() {
  const { name, trace } = rowStore.cover ?? {};
  const subject = name || (trace && `Trace ${trace}`);
  return (
    [rowStore.overview?.engagement.client, subject].filter(Boolean).join(": ") ||
    "The whole project"
  );
}

function showTitle() {
  const warnings = [
    attention() && `● ${attention()}`,
    rowStore.verdict?.breach && "FAILED",
    rowStore.cover?.contents === "unmasked" && "UNMASKED",
  ];
  document.title = [...warnings, pageTitle(), "Sakshi"].filter(Boolean).join(" · ");
}

/** @param {Cover} cover */
function showHeader({ trace, journal, began, ended, contents }) {
  showTitle();
  showMessage("title", pageTitle());
  const period =
    began && ended && `${formatPeriod(began, ended)} · ${formatDuration(ended - began)}`;
  showMessage(
    "period",
    [period, trace, `journal ${journal.slice(0, 12)}`].filter(Boolean).join(" · "),
  );
  showCaveat(contents);
}

function showFigures() {
  const changes = rowStore.overview?.results ? ["Changes", "is:change"] : ["Writes", "is:write"];
  const figures = [
    ["Actions", "is:action", ""],
    ["Requests sent", "is:sent", ""],
    [...changes, "warn"],
    ["Blocked", "is:blocked", "bad"],
    ["Console errors", "is:console is:failed", "bad"],
    ["Failed actions", "is:action is:failed -is:unfinished", "bad"],
    ["Takeovers", "is:takeover", "warn"],
    ["Interrupted", "is:unfinished", "bad"],
  ];
  const links = figures.map(([label, query, tone]) => {
    const count = rowStore.rows.filter(parseSearch(query)).length;
    const number = make("b", count ? tone : "quiet", NUMBERS.format(count));
    return searchLink(query, "figure", number, " ", label);
  });
  updateChildren(byId("figures"), ...links);
}

/** @param {Overview} overview */
function summaryCard({ engagement, tested, identities, results }) {
  const headlines = results && [
    [sectionLink("findings", "Findings"), results.headlines.findings],
    [sectionLink("access", "Access"), results.headlines.access],
    [sectionLink("coverage", "Coverage"), results.headlines.coverage],
    [sectionLink("changes", "Changes"), results.headlines.changes],
  ];
  const pairs = headlines?.flatMap(([name, text]) => [make("dt", "", name), make("dd", "", text)]);
  const names = identities.flatMap(({ name }) => [identityTag(name), " "]);
  return card(
    "summary",
    "Summary",
    definitionList([
      ["Client", engagement.client],
      ["Tester", engagement.tester],
      ["Authorisation", engagement.authorisation],
      ["Tested", tested ? formatPeriod(...tested) : "No request was sent."],
      ["As", names.length > 0 && make("span", "names", ...names)],
    ]),
    engagement.summary && prose("p", "lead", engagement.summary),
    pairs && make("dl", "facts headlines", ...pairs),
  );
}

/** @param {string} id @param {string} title @param {Row[]} rows @param {(row: Row) => Child} show */
function rowsCard(id, title, rows, show) {
  return rows.length > 0 && card(id, title, ...rows.map(show));
}

/** @param {Cover} cover */
function leftOutCard({ left_out }) {
  const counts = Object.entries(left_out ?? {})
    .filter(([, count]) => count > 0)
    .map(([kind, count]) => formatCount(count, underscoresToSpaces(kind).slice(0, -1)));
  const text =
    `To stay small, this report leaves out the details of ${counts.join(", ")}. ` +
    "They are listed in the timeline, and every proof is whole. A bundle has the rest of the " +
    "traffic, and the report of a shorter trace has its pictures and page changes.";
  return counts.length > 0 && card("left-out", "What this report leaves out", make("p", "", text));
}

function showFrontPage() {
  const { cover, overview, rows } = rowStore;
  if (!cover || !overview) return;
  showHeader(cover);
  showVerificationSummary(cover);
  showFigures();
  const { results } = overview;
  const ofKind = (/** @type {Row["kind"]} */ kind) => rows.filter((row) => row.kind === kind);
  const opening = [
    summaryCard(overview),
    card("verification", "Verification", ...verification(cover)),
  ];
  updateChildren(
    byId("cards"),
    make("div", "opening", ...opening),
    testedCard(overview),
    results && findingsCard(results),
    results && accessCard(results),
    results && coverageCard(results),
    results ? changesCard(results) : writesCard(),
    rowsCard("notes", "Notes", ofKind("note"), noteQuote),
    rowsCard("interventions", "What the operator did", ofKind("intervention"), timedLinkTo),
    rowsCard("takeovers", "Takeovers", ofKind("takeover"), linkTo),
    leftOutCard(cover),
    card("masking", "Masking", ...maskingLines(cover)),
  );
}
