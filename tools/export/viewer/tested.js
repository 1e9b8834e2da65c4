// What was tested, as whom and under which terms, and what was not.

const HOST_LINES = 25;
const UNCOVERED_LINES = 8;

/** @param {Host[]} hosts */
function hostTable(hosts) {
  const rows = hosts.map(
    ({ origin, path, decision, is_blocked, requests, undelivered, messages }) => {
      const terms = [filterTerm("host", origin), is_blocked ? "is:blocked" : "-is:blocked"];
      const traffic = [
        formatCount(requests, "request"),
        undelivered > 0 && `${NUMBERS.format(undelivered)} of them held or unreachable`,
        messages > 0 && formatCount(messages, "socket message"),
      ];
      const scope = underscoresToSpaces(decision);
      return [
        searchLink(terms.join(" "), "", make("code", "", origin + (path ?? ""))),
        is_blocked ? badge(`blocked: ${scope}`, "bad") : scope,
        traffic.filter(Boolean).join(", "),
      ];
    },
  );
  return table(["Host", "Scope", "Traffic"], rows) || make("p", "quiet", "No host was contacted.");
}

/** @param {Overview} overview */
function testedCard({ hosts, identities, terms }) {
  const contacted = hosts.filter((host) => !host.is_blocked);
  const blocked = hosts.filter((host) => host.is_blocked);
  const [shown, more] = folding("hosts", [...contacted, ...blocked], contacted.length + HOST_LINES);
  const work = identities.map(({ name, actions, requests }) => [
    searchLink(filterTerm("as", name), "", identityTag(name)),
    NUMBERS.format(actions),
    NUMBERS.format(requests),
  ]);
  const inForce = terms.map(({ since, facts }) =>
    titledSection(`Terms from ${formatMoment(since)}`, definitionList(facts)),
  );
  return card(
    "tested",
    "What was tested",
    make(
      "div",
      "columns",
      make("div", "", hostTable(shown), more, ...inForce),
      make("div", "", table(["Identity", "Actions", "Requests"], work)),
    ),
  );
}

/** @param {string} title @param {Child[]} addresses */
function addressSection(title, addresses) {
  const [shown, more] = folding(title, addresses, UNCOVERED_LINES);
  return addresses.length > 0 && titledSection(title, itemList("ul", shown), more);
}

/** @param {Results} results */
function coverageCard({ headlines, untried, never_followed }) {
  const called = untried.map(({ method, origin, path, ogma_history_id }) =>
    rowLink(ogma_history_id, "", requestText(method, origin + path)),
  );
  const seen = never_followed.map((line) => {
    const [method, url] = line.split(/ (.*)/s);
    return requestText(method, url);
  });
  return card(
    "coverage",
    "What was not covered",
    make("p", "", headlines.coverage),
    make(
      "div",
      "columns",
      addressSection("Called, and never tried as another identity", called),
      addressSection("Seen, and never followed", seen),
    ),
  );
}
