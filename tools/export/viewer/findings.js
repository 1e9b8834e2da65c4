// The findings, each with its proof, its steps and its retests.

/** @type {Record<string, Tone | undefined>} */
const FINDING_TONES = {
  critical: "bad",
  high: "bad",
  medium: "warn",
  open: "bad",
  inconclusive: "warn",
  fixed: "good",
};

/** @param {string} word @param {string} [prefix] */
function findingBadge(word, prefix = "") {
  return badge(prefix + underscoresToSpaces(word), FINDING_TONES[word] ?? "");
}

/** @param {Proof} proof */
function proofSection(proof) {
  const { ogma_history_id, identity, time, access, reason, values, excerpts, steps, curl } = proof;
  return titledSection(
    "Proof",
    make("p", "quiet", cited(ogma_history_id), ` · ${formatMoment(time)} `, identityTag(identity)),
    itemList("ol", steps.map(withCitations)),
    reason && make("p", "", access && standingBadge(access), " ", ...withCitations(reason)),
    decidingValues(values),
    excerpts.length > 0 &&
      make("p", "quiet", "From the answer. ", rowLink(ogma_history_id, "whole", "Show all of it")),
    ...excerpts.map((excerpt) => markedText(excerpt, values)),
    curl &&
      make("p", "quiet", "To repeat it, put live credentials in place of the masks in brackets:"),
    curl && make("pre", "curl", curl),
  );
}

/** @param {Finding} finding */
function findingArticle(finding) {
  const { finding_id, title, severity, status, cwe, remedy, retests, other_evidence } = finding;
  const retest = retests.at(-1);
  const course = finding.course.map(({ time, text }) => [
    make("time", "quiet", `${formatMoment(time)} `),
    ...withCitations(text),
  ]);
  return make(
    "article",
    `finding ${severity} ${status}`,
    prose("h3", "", title),
    make(
      "p",
      "standing",
      findingBadge(severity),
      findingBadge(status, "status: "),
      retest ? findingBadge(retest.result, "last retest: ") : badge("not retested", ""),
      make("span", "quiet", [finding_id, cwe && `CWE-${cwe}`].filter(Boolean).join(" · ")),
    ),
    prose("p", "", ...withCitations(finding.description)),
    finding.steps.length > 0 &&
      titledSection("Steps", itemList("ol", finding.steps.map(withCitations))),
    ...finding.proofs.map(proofSection),
    other_evidence.length > 0 &&
      titledSection("Other evidence", make("p", "", ...withCitations(other_evidence.join(", ")))),
    remedy && titledSection("Remedy", prose("p", "", remedy)),
    titledSection("History", itemList("ul", course)),
  );
}

/** @param {Results} results */
function findingsCard({ headlines, findings }) {
  return card(
    "findings",
    "Findings",
    make("p", "", headlines.findings),
    ...findings.map(findingArticle),
  );
}
