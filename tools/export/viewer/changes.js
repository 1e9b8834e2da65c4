// What was changed, and must be undone.

const CHANGE_LINES = 50;

/** The console shows the newest first, so that a new one is in sight. @template T @param {T[]} items */
function foldedChanges(items) {
  return folding("changes", IS_CONSOLE ? items.toReversed() : items, CHANGE_LINES);
}

/** @param {Change} change @returns {(Child | Child[])[]} */
function changeCells(change) {
  const { operation, message, messages, created = [], undone, undone_how } = change;
  const remarks = [
    operation,
    message,
    messages && messages > 1 && `the first of ${messages} messages`,
    created.length > 0 && `created ${created.join(", ")}`,
  ];
  return [
    cited(change.change_id),
    make("time", "", formatMoment(change.time)),
    identityTag(change.identity),
    [
      requestText(change.method, change.url),
      ...remarks.map((text) => text && prose("small", "remark", text)),
    ],
    change.outcome === "succeeded" ? "accepted" : badge("unknown", "warn"),
    undone ? ["yes", undone_how && prose("small", "remark", ...withCitations(undone_how))] : "no",
  ];
}

/** @param {Results} results */
function changesCard({ headlines, changes, taken_as_reads }) {
  const [shown, more] = foldedChanges(changes);
  const reads = taken_as_reads.map((path) => make("code", "", path));
  return card(
    "changes",
    "What was changed",
    make("p", "", headlines.changes),
    table(["Id", "Time", "As", "Request", "Outcome", "Undone"], shown.map(changeCells)),
    more,
    addressSection("These POSTs were taken for reads, by their names", reads),
  );
}

/** Without the data key, only the method says that a request may have changed something. */
function writesCard() {
  const writes = rowStore.rows.filter((row) => isWrite(row) || row.kind === "message");
  const [shown, more] = foldedChanges(writes);
  const rows = shown.map((row) => [
    cited(idOf(row)),
    make("time", "", formatMoment(row.time)),
    identityTag(row.identity),
    "url" in row && requestText(labelAndText(row)[0], row.url),
    badge(...resultOf(row)),
  ]);
  return card(
    "changes",
    "What may have been changed",
    make(
      "p",
      "",
      "These are the socket messages that were sent, and all requests but GET, HEAD and OPTIONS.",
    ),
    table(["Id", "Time", "As", "Request", "Answer"], rows) ||
      make("p", "quiet", "There were none."),
    more,
  );
}
