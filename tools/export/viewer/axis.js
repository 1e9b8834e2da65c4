// The time axis: a lane for each identity. Rows fall into slots, so its cost to draw does not grow
// with them.

/** More lanes than this are drawn lower. */
const TALL_LANES = 4;
const SLOT_PIXELS = 5;
const MIN_DRAG_PIXELS = 6;

/** @returns {[number, number]} */
function axisPeriod() {
  const began = rowStore.cover?.began ?? 0;
  const [from, to] = activeFilter.period;
  const start = Math.max(from, began);
  return [start, Math.max(Math.min(to, rowStore.cover?.ended ?? 0), start + 1)];
}

/** How far along the axis a time lies, from 0 to 1. @param {number} time */
function axisFraction(time) {
  const [from, to] = axisPeriod();
  return Math.min(1, Math.max(0, (time - from) / (to - from)));
}

/** @param {string} classes @param {number} share */
function markAt(classes, share) {
  const mark = make("i", classes);
  mark.style.left = `${share * 100}%`;
  return mark;
}

/** @param {Row[]} rows @param {number} slots */
function laneMarks(rows, slots) {
  const bySlot = Map.groupBy(rows, (row) =>
    Math.min(slots - 1, Math.floor(axisFraction(row.time) * slots)),
  );
  return [...bySlot].flatMap(([slot, here]) => {
    const requests = here.filter((row) => originOf(row)).length;
    const tone = here.some((row) => resultOf(row)[1] === "bad")
      ? "problem"
      : here.some(isWrite)
        ? "write"
        : "request";
    const bar = markAt(tone, slot / slots);
    const height = (tone === "request" ? 4 : 12) + 4 * Math.log2(requests + 1);
    bar.style.height = `min(${Math.round(height)}px, 100% - 12px)`;
    const acted = here.some((row) => row.kind === "action");
    return [(requests > 0 || tone === "problem") && bar, acted && markAt("action", slot / slots)];
  });
}

/** @param {Row[]} rows */
function showAxis(rows) {
  const [from, to] = axisPeriod();
  const width = byId("axis").clientWidth;
  const drawn = rows.filter(
    (row) => ["action", "request", "message"].includes(row.kind) || resultOf(row)[1] === "bad",
  );
  const lanes = Map.groupBy(drawn, (row) => row.identity ?? "");
  const slots = Math.max(1, Math.floor(width / SLOT_PIXELS / 1.2));
  const tracks = [...rowStore.identities.keys(), ""].flatMap((identity) => {
    const here = lanes.get(identity);
    if (!here) return [];
    const label = identity ? identityTag(identity) : make("span", "who", "no identity");
    return [label, make("div", "track", ...laneMarks(here, slots))];
  });
  byId("axis").classList.toggle("crowded", lanes.size > TALL_LANES);
  const steps = width < 700 ? 1 : 5;
  const ticks = Array.from({ length: steps + 1 }, (_, step) => {
    const time = from + ((to - from) * step) / steps;
    const clock = formatTime(time, to - from < 10_000);
    return make(
      "span",
      "",
      formatDate(from) === formatDate(to)
        ? clock.slice(0, 10)
        : `${formatDate(time).slice(5)} ${clock.slice(0, 5)}`,
    );
  });
  const glass = make("div", "glass", make("i", "cursor"), make("i", "sweep"));
  setChildren(byId("axis"), ...tracks, make("span", ""), make("div", "ticks", ...ticks), glass);
}

/** @param {Row | undefined} row */
function showCursor(row) {
  const cursor = /** @type {HTMLElement} */ (byId("axis").querySelector(".cursor"));
  cursor.hidden = !row;
  if (row) cursor.style.left = `${axisFraction(row.time) * 100}%`;
}

/** A click goes to the nearest row, and a drag zooms in. */
function startAxis() {
  const axis = byId("axis");
  /** @type {number | undefined} */
  let grabbed;
  const timeAt = (/** @type {number} */ x) => {
    const [from, to] = axisPeriod();
    const { left, width } = (axis.querySelector(".glass") ?? axis).getBoundingClientRect();
    return from + (to - from) * Math.min(1, Math.max(0, (x - left) / width));
  };
  const swept = (/** @type {number} */ a, /** @type {number} */ b) => [
    timeAt(Math.min(a, b)),
    timeAt(Math.max(a, b)),
  ];
  axis.addEventListener("pointerdown", (event) => {
    grabbed = event.clientX;
    axis.setPointerCapture(event.pointerId);
  });
  axis.addEventListener("pointermove", (event) => {
    const sweep = /** @type {HTMLElement | null} */ (axis.querySelector(".sweep"));
    if (grabbed === undefined || !sweep) return;
    const [from, to] = swept(grabbed, event.clientX).map(axisFraction);
    Object.assign(sweep.style, { left: `${from * 100}%`, width: `${(to - from) * 100}%` });
  });
  axis.addEventListener("pointercancel", () => (grabbed = undefined));
  axis.addEventListener("pointerup", (event) => {
    if (grabbed === undefined) return;
    const [from, to] = swept(grabbed, event.clientX);
    const dragged = Math.abs(grabbed - event.clientX) >= MIN_DRAG_PIXELS && to - from >= 1;
    grabbed = undefined;
    if (dragged) setPeriod(from, to);
    showTimeline();
    if (dragged) writeAddress("push");
    else selectNearest(from);
  });
}
