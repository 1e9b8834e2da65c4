// The timeline's list. Only the rows in sight exist as elements.

/** The heights that `timeline.css` gives a row of one line, and a row of two. */
const ROW_PIXELS = { single: 32, stacked: 48 };
/** About what a row of one line needs for all but the identity's name. */
const SINGLE_ROW_WIDTH = 520;
const NAME_CHARACTER_PIXELS = 7;
const SPARE_ROWS = 8;
const PRINTED_ROWS = 20_000;

/** @type {Row[]} */
let listed = [];
/** @type {number | undefined} */
let selectedSeq;
/** @type {keyof typeof ROW_PIXELS} */
let rowShape = "single";
/** The console keeps the newest row in sight, until the operator scrolls away from it. */
let isFollowing = IS_CONSOLE;

/** @param {Row} row @param {boolean} isStacked The host then stands beside the time. */
function rowParts(row, isStacked) {
  const nested = row.relation === "caused" || (row.kind === "action" && row.action !== undefined);
  const origin = isStacked ? originOf(row) : undefined;
  return [
    make("time", "", formatMoment(row.time)),
    identityTag(row.identity),
    origin !== rowStore.soleOrigin && origin && make("span", "host", origin),
    make("span", nested ? "said nested" : "said", ...lineParts(row, origin)),
  ];
}

/**
 * The elements in sight, by their rows' events. A row keeps its element, so that a click survives
 * an update.
 * @type {Map<number, HTMLElement>}
 */
let visibleElements = new Map();

function drawRows() {
  const list = byId("list");
  const holder = byId("rows");
  const height = ROW_PIXELS[rowShape];
  holder.style.height = `${listed.length * height}px`;
  const first = Math.max(0, Math.floor(list.scrollTop / height) - SPARE_ROWS);
  const rows = listed.slice(first, first + Math.ceil(list.clientHeight / height) + 2 * SPARE_ROWS);
  const before = visibleElements;
  visibleElements = new Map();
  list.removeAttribute("aria-activedescendant");
  rows.forEach((row, at) => {
    const element = before.get(row.seq) ?? make("div", `row ${row.kind}`);
    visibleElements.set(row.seq, element);
    updateChildren(element, ...rowParts(row, rowShape === "stacked"));
    Object.assign(element, {
      id: `row_${row.seq}`,
      role: "option",
      ariaPosInSet: String(first + at + 1),
      ariaSetSize: String(listed.length),
      ariaSelected: String(row.seq === selectedSeq),
    });
    element.style.top = `${(first + at) * height}px`;
    if (row.seq === selectedSeq) list.setAttribute("aria-activedescendant", element.id);
  });
  before.forEach((element, seq) => visibleElements.has(seq) || element.remove());
  [...visibleElements.values()].forEach((element, at) => {
    if (holder.children[at] !== element) holder.insertBefore(element, holder.children[at] ?? null);
  });
}

/** A row gets a second line where one would cut a name, or leave no room for a path. */
function shapeRows() {
  const longest = Math.max(0, ...[...rowStore.identities.keys()].map((name) => name.length));
  const nameWidth = longest * NAME_CHARACTER_PIXELS + 20;
  rowShape = byId("list").clientWidth < SINGLE_ROW_WIDTH + nameWidth ? "stacked" : "single";
  byId("rows").className = rowShape;
  byId("rows").style.setProperty("--name-width", `${nameWidth}px`);
}

function showTimeline() {
  const list = byId("list");
  try {
    listed = filteredRows();
    showMessage("count", listed.length ? formatCount(listed.length, "row") : "Nothing matches");
    showMessage("search-help", listed.length ? "" : whyNothing(inputById("search").value));
  } catch (mistake) {
    listed = [];
    showMessage("count", "Not searched");
    showMessage("search-help", causeOf(mistake));
  }
  showFilter();
  showAxis(listed);
  showCursor(rowStore.get(selectedSeq));
  shapeRows();
  drawRows();
  const isInUse = list.matches(":hover") || visibleElements.has(selectedSeq ?? 0);
  if (isFollowing && !isInUse) list.scrollTop = list.scrollHeight;
}

/** Selects a row, and leaves the search as it is. @param {Row} row */
function showRow(row) {
  selectedSeq = row.seq;
  if (!listed.includes(row) && !inputById("search").value.trim()) {
    activeFilter.groups.add(groupOf(row));
    showTimeline();
  }
  const list = byId("list");
  const height = ROW_PIXELS[rowShape];
  const top = listed.indexOf(row) * height;
  if (top >= 0) {
    list.scrollTop = Math.min(top, Math.max(list.scrollTop, top + height - list.clientHeight));
  }
  drawRows();
  showCursor(row);
  showDetail(row);
}

/** @param {string} trouble Why there is none, if one was asked for. */
function showNoRow(trouble) {
  selectedSeq = undefined;
  drawRows();
  showCursor(undefined);
  showInsteadOfDetail(trouble);
  byId("pane").classList.toggle("open", trouble !== "");
}

/** @param {number} index */
function selectAt(index) {
  const row = listed[Math.max(0, Math.min(listed.length - 1, index))];
  if (row) showRow(row);
  writeAddress("replace");
}

/** @param {number} time */
function selectNearest(time) {
  const distance = (/** @type {number} */ at) => Math.abs(listed[at].time - time);
  selectAt(listed.reduce((best, _, at) => (distance(at) < distance(best) ? at : best), 0));
}

/** On a narrow screen the details cover the list. */
function enterPane() {
  byId("pane").classList.add("open");
  byId("pane").focus({ preventScroll: true });
}

function leavePane() {
  byId("pane").classList.remove("open");
  byId("list").focus({ preventScroll: true });
}

/** @param {KeyboardEvent} event */
function moveByKey(event) {
  const page = Math.floor(byId("list").clientHeight / ROW_PIXELS[rowShape]);
  /** @type {Record<string, number | undefined>} */
  const steps = {
    ArrowDown: 1,
    j: 1,
    ArrowUp: -1,
    k: -1,
    PageDown: page,
    PageUp: -page,
    End: Infinity,
    Home: -Infinity,
  };
  const step = steps[event.key];
  if (event.ctrlKey || event.metaKey || event.altKey || (!step && event.key !== "Enter")) return;
  event.preventDefault();
  if (step) selectAt(listed.findIndex((row) => row.seq === selectedSeq) + step);
  else enterPane();
}

/** A printed page cannot scroll, so it gets all the filtered rows. */
function layOutForPrint() {
  const left = listed.length - PRINTED_ROWS;
  const rest =
    left > 0 &&
    make(
      "p",
      "",
      `The last ${formatCount(left, "row")} are left out. Choose a period to print them.`,
    );
  const rows = listed.slice(0, PRINTED_ROWS).map((row) => {
    return make("div", `row ${row.kind}`, make("code", "", idOf(row)), ...rowParts(row, false));
  });
  setChildren(byId("paper"), make("p", "quiet", describeFilter()), rest, ...rows);
}

function startList() {
  const list = byId("list");
  list.addEventListener("scroll", () => {
    const below = list.scrollHeight - list.scrollTop - list.clientHeight;
    isFollowing = IS_CONSOLE && below < ROW_PIXELS[rowShape];
    drawRows();
  });
  list.addEventListener("keydown", moveByKey);
  list.addEventListener("click", ({ target }) => {
    const row = rowStore.get(seqOf(/** @type {Element} */ (target).closest(".row")?.id ?? ""));
    if (!row) return;
    showRow(row);
    byId("pane").classList.add("open");
    writeAddress("push");
  });
  byId("back").addEventListener("click", leavePane);
  byId("search").addEventListener("keydown", (event) => {
    if (event.key !== "Enter" && event.key !== "ArrowDown") return;
    event.preventDefault();
    list.focus();
    selectAt(0);
  });
}
