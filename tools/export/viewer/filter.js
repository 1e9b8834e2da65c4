// Which rows the timeline shows.

const ASSET_TYPES = new Set(["Stylesheet", "Script", "Image", "Font", "Media", "Manifest"]);
const GROUPS = /** @type {const} */ ([
  "Actions",
  "Requests",
  "Assets",
  "Console",
  "Notes",
  "Housekeeping",
]);

const chosen = {
  /** @type {Set<string>} */
  groups: new Set(["Actions", "Requests", "Console", "Notes"]),
  /** @type {[number, number] | undefined} */
  period: undefined,
};

/** What went wrong is never tucked away with the assets or the housekeeping. @param {Row} row */
function groupOf(row) {
  switch (row.kind) {
    case "action":
      return isBookkeeping(row) ? "Housekeeping" : "Actions";
    case "request":
      return ASSET_TYPES.has(row.resource ?? "") && resultOf(row)[1] !== "bad"
        ? "Assets"
        : "Requests";
    case "console":
      return "Console";
    case "note":
      return "Notes";
    case "takeover":
      return "Actions";
    case "mark":
      return row.alarming || ["Dialog", "Download", "Login"].includes(row.label)
        ? "Actions"
        : "Housekeeping";
    default:
      return "Housekeeping";
  }
}

/** Tags stand between line breaks, so that `in:ctx_1` does not find `in:ctx_12`. @param {Row} row */
function haystackOf(row) {
  const [result, tone] = resultOf(row);
  const request = row.kind === "request" ? row : undefined;
  const tags = [
    `is:${row.kind}`,
    `in:${row.context ?? ""}`,
    request && `is:${isBlocked(row) ? "blocked" : "sent"}\nis:${request.source}`,
    isWrite(row) && "is:write",
    tone === "bad" && "is:failed",
  ];
  const words = [
    ...wordsOf(row),
    result,
    idOf(row),
    identityOf(row),
    request?.origin,
    request?.resource,
  ];
  return `\n${tags.filter(Boolean).join("\n")}\n${words.join(" ").replaceAll("\n", " ")}`.toLowerCase();
}

/** A search looks in every group, since nobody can know which one holds what they seek. */
function chosenRows() {
  const words = field("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const terms = words.map((word) => (/^i[sn]:/.test(word) ? `\n${word}\n` : word));
  const [from, to] = chosen.period ?? [-Infinity, Infinity];
  part("groups").inert = terms.length > 0;
  return rowStore.rows.filter((row) => {
    if (row.kind === "picture" || row.kind === "snapshot" || row.time < from || row.time > to)
      return false;
    if (terms.length === 0) return chosen.groups.has(groupOf(row));
    const haystack = (row.haystack ??= haystackOf(row));
    return terms.every((term) => haystack.includes(term));
  });
}

/** @param {string} query */
function searchFor(query) {
  field("search").value = query;
  chosen.period = undefined;
  showTimeline();
  part("timeline").scrollIntoView();
  part("list").focus({ preventScroll: true });
}

/** Widens the filter as far as it takes to show this row. @param {Row} row */
function admit(row) {
  field("search").value = "";
  chosen.period = undefined;
  chosen.groups.add(groupOf(row));
  showTimeline();
}

function showFilter() {
  [...part("groups").children].forEach(
    (button, at) => (button.ariaPressed = String(chosen.groups.has(GROUPS[at]))),
  );
  part("whole").hidden = !chosen.period;
}

function startFilter() {
  const toggle = (/** @type {string} */ group) => {
    if (!chosen.groups.delete(group)) chosen.groups.add(group);
    showTimeline();
  };
  fill(part("groups"), ...GROUPS.map((group) => pressable("", () => toggle(group), group)));
  part("search").addEventListener("input", showTimeline);
  part("whole").addEventListener("click", () => {
    chosen.period = undefined;
    showTimeline();
    part("list").focus();
  });
}
