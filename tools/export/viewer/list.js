// The timeline's list. Only the rows in sight exist as elements.

/** The height that `timeline.css` gives a row. */
const ROW_PIXELS = 32;
const SPARE_ROWS = 8;
const PRINTED_ROWS = 3000;

/** @type {Row[]} */
let listed = [];
/** @type {number | undefined} */
let selectedSeq;

/** @param {Row} row */
function rowElement(row) {
  const nested = row.relation === "caused" || (row.kind === "action" && row.action !== undefined);
  const line = make("span", nested ? "said nested" : "said", ...lineParts(row));
  return make(
    "div",
    `row ${row.kind}`,
    make("time", "", formatTime(row.time)),
    identityTag(row),
    line,
  );
}

/**
 * The elements in sight. A row keeps its element, so that a click survives an update.
 * @type {Map<Row, HTMLElement>}
 */
let visibleElements = new Map();

function drawRows() {
  const [list, holder] = [byId("list"), byId("rows")];
  holder.style.height = `${listed.length * ROW_PIXELS}px`;
  const first = Math.max(0, Math.floor(list.scrollTop / ROW_PIXELS) - SPARE_ROWS);
  const rows = listed.slice(
    first,
    first + Math.ceil(list.clientHeight / ROW_PIXELS) + 2 * SPARE_ROWS,
  );
  const before = visibleElements;
  visibleElements = new Map(rows.map((row) => [row, before.get(row) ?? rowElement(row)]));
  before.forEach((element, row) => visibleElements.has(row) || element.remove());
  list.removeAttribute("aria-activedescendant");
  [...visibleElements].forEach(([row, element], at) => {
    const [ariaPosInSet, ariaSetSize, ariaSelected] = [
      first + at + 1,
      listed.length,
      row.seq === selectedSeq,
    ].map(String);
    Object.assign(element, {
      id: `row_${row.seq}`,
      role: "option",
      ariaPosInSet,
      ariaSetSize,
      ariaSelected,
    });
    element.style.top = `${(first + at) * ROW_PIXELS}px`;
    if (holder.children[at] !== element) holder.insertBefore(element, holder.children[at] ?? null);
    if (row.seq === selectedSeq) list.setAttribute("aria-activedescendant", element.id);
  });
}

/** The origin that was left out of the rows now drawn. @type {string | undefined} */
let drawnSoleOrigin;

function showTimeline() {
  const list = byId("list");
  const following =
    IS_CONSOLE && list.scrollTop + list.clientHeight >= list.scrollHeight - ROW_PIXELS;
  if (drawnSoleOrigin !== rowStore.soleOrigin) {
    drawnSoleOrigin = rowStore.soleOrigin;
    visibleElements.clear();
    setChildren(byId("rows"));
  }
  listed = filteredRows();
  showFilter();
  showAxis(listed);
  showCursor(rowStore.get(selectedSeq));
  setChildren(byId("count"), listed.length ? formatCount(listed.length, "row") : "Nothing matches");
  drawRows();
  if (following) list.scrollTop = list.scrollHeight;
}

/** @param {number} index */
function selectAt(index) {
  const at = Math.max(0, Math.min(listed.length - 1, index));
  const [row, list] = [listed[at], byId("list")];
  if (!row) return;
  selectedSeq = row.seq;
  list.scrollTop = Math.min(
    at * ROW_PIXELS,
    Math.max(list.scrollTop, (at + 1) * ROW_PIXELS - list.clientHeight),
  );
  drawRows();
  showCursor(row);
  showDetail(row);
}

/** @param {number} time */
function selectNearest(time) {
  const distance = (/** @type {number} */ at) => Math.abs(listed[at].time - time);
  selectAt(listed.reduce((best, _, at) => (distance(at) < distance(best) ? at : best), 0));
}

/** Shows a row and its details, whatever the filter was. @param {number} seq */
function revealRow(seq) {
  const row = rowStore.get(seq);
  if (!row) return;
  if (!listed.includes(row)) widenFilterFor(row);
  selectAt(listed.indexOf(row));
  if (!byId("pane").contains(document.activeElement)) byId("timeline").scrollIntoView();
  history.replaceState(null, "", `#${idOf(row)}`);
  enterPane();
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
  const page = Math.floor(byId("list").clientHeight / ROW_PIXELS);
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
    make("p", "", `${formatCount(left, "more row")} left out. Narrow the timeline to print them.`);
  setChildren(byId("paper"), ...listed.slice(0, PRINTED_ROWS).map(rowElement), rest);
}

function startList() {
  const list = byId("list");
  list.addEventListener("scroll", drawRows);
  list.addEventListener("keydown", moveByKey);
  list.addEventListener("click", ({ target }) => {
    const row = rowStore.get(seqOf(/** @type {Element} */ (target).closest(".row")?.id ?? ""));
    if (!row) return;
    selectAt(listed.indexOf(row));
    byId("pane").classList.add("open");
    history.replaceState(null, "", `#${idOf(row)}`);
  });
  byId("back").addEventListener("click", leavePane);
  byId("search").addEventListener("keydown", (event) => {
    if (event.key !== "Enter" && event.key !== "ArrowDown") return;
    event.preventDefault();
    list.focus();
    selectAt(0);
  });
}
