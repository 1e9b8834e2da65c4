// Which rows the timeline shows.

const ASSET_TYPES = new Set(["Stylesheet", "Script", "Image", "Font", "Media", "Manifest"]);
const TELLING_MARKS = new Set(["Dialog", "Download", "Login", "Retest"]);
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
  /** @type {[number, number]} */
  period: [-Infinity, Infinity],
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
    case "message":
      return "Requests";
    case "console":
      return "Console";
    case "note":
      return "Notes";
    case "takeover":
    case "intervention":
      return "Actions";
    case "mark":
      return row.alarming || TELLING_MARKS.has(row.label) ? "Actions" : "Housekeeping";
    default:
      return "Housekeeping";
  }
}

/**
 * A search ignores the selected groups, because the user cannot know which group has a match.
 * Throws if the search or the period is mistaken.
 */
function filteredRows() {
  const query = inputById("search").value.trim();
  activeFilter.period = typedPeriod();
  const [from, to] = activeFilter.period;
  const isWanted = query
    ? parseSearch(query)
    : (/** @type {Row} */ row) => activeFilter.groups.has(groupOf(row));
  return rowStore.rows.filter((row) => {
    const isListed = row.kind !== "picture" && row.kind !== "snapshot";
    return isListed && row.time >= from && row.time <= to && isWanted(row);
  });
}

/** The filter in words, for a printed page. */
function describeFilter() {
  const [query, from, to] = ["search", "from", "to"].map((id) => inputById(id).value.trim());
  const which = query ? `the search “${query}”` : [...activeFilter.groups].join(", ");
  return `Shown: ${which}${from && `, from ${from}`}${to && `, to ${to}`}.`;
}

function showFilter() {
  [...byId("groups").children].forEach(
    (button, at) => (button.ariaPressed = String(activeFilter.groups.has(GROUPS[at]))),
  );
  byId("groups").inert = inputById("search").value.trim() !== "";
  byId("whole").hidden = !inputById("from").value && !inputById("to").value;
}

function startFilter() {
  const toggle = (/** @type {string} */ group) => {
    if (!activeFilter.groups.delete(group)) activeFilter.groups.add(group);
    showTimeline();
  };
  setChildren(byId("groups"), ...GROUPS.map((group) => makeButton("", () => toggle(group), group)));
  for (const id of ["search", "from", "to"]) {
    byId(id).addEventListener("input", () => {
      showTimeline();
      writeAddress("replace");
    });
  }
  byId("whole").addEventListener("click", () => {
    setPeriod();
    showTimeline();
    writeAddress("push");
    byId("list").focus();
  });
}
