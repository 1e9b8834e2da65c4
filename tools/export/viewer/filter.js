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

const activeFilter = {
  /** @type {Set<string>} */
  groups: new Set(["Actions", "Requests", "Console", "Notes"]),
  /** @type {[number, number] | undefined} */
  period: undefined,
};

/** A failure is never put in a group that is hidden by default. @param {Row} row */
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

/**
 * Tags stand between line breaks, so that `in:ctx_1` does not find `in:ctx_12`.
 * @param {Row} row
 */
function searchTextOf(row) {
  const [result, tone] = resultOf(row);
  const request = row.kind === "request" ? row : undefined;
  const tags = [
    `is:${row.kind}`,
    `in:${row.context ?? ""}`,
    identityWord(identityOf(row)),
    request && `is:${isBlocked(row) ? "blocked" : "sent"}\nis:${request.source}`,
    isWrite(row) && "is:write",
    tone === "bad" && "is:failed",
  ];
  const words = [
    ...labelAndText(row),
    result,
    idOf(row),
    identityOf(row),
    request?.origin,
    request?.resource,
  ];
  const tagLines = tags.filter(Boolean).join("\n");
  const text = words.join(" ").replaceAll("\n", " ");
  return `\n${tagLines}\n${text}`.toLowerCase();
}

/** A search ignores the selected groups, because the user cannot know which group has a match. */
function filteredRows() {
  const words = inputById("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const terms = words.map((word) => (/^(is|in|as):/.test(word) ? `\n${word}\n` : word));
  const [from, to] = activeFilter.period ?? [-Infinity, Infinity];
  byId("groups").inert = terms.length > 0;
  return rowStore.rows.filter((row) => {
    if (row.kind === "picture" || row.kind === "snapshot" || row.time < from || row.time > to)
      return false;
    if (terms.length === 0) return activeFilter.groups.has(groupOf(row));
    const searchText = (row.searchText ??= searchTextOf(row));
    return terms.every((term) => searchText.includes(term));
  });
}

/** @param {string} query */
function searchFor(query) {
  inputById("search").value = query;
  activeFilter.period = undefined;
  showTimeline();
  byId("timeline").scrollIntoView();
  byId("list").focus({ preventScroll: true });
}

/** Widens the filter as far as it takes to show this row. @param {Row} row */
function widenFilterFor(row) {
  inputById("search").value = "";
  activeFilter.period = undefined;
  activeFilter.groups.add(groupOf(row));
  showTimeline();
}

function showFilter() {
  [...byId("groups").children].forEach(
    (button, at) => (button.ariaPressed = String(activeFilter.groups.has(GROUPS[at]))),
  );
  byId("whole").hidden = !activeFilter.period;
}

function startFilter() {
  const toggle = (/** @type {string} */ group) => {
    if (!activeFilter.groups.delete(group)) activeFilter.groups.add(group);
    showTimeline();
  };
  setChildren(byId("groups"), ...GROUPS.map((group) => makeButton("", () => toggle(group), group)));
  byId("search").addEventListener("input", showTimeline);
  byId("whole").addEventListener("click", () => {
    activeFilter.period = undefined;
    showTimeline();
    byId("list").focus();
  });
}
