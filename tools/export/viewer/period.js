// The two times between which the timeline shows rows.

const TYPED_TIME =
  /^(?:(\d{4}-\d\d-\d\d)[ T]*)?(?:(\d\d?):(\d\d)(?::(\d\d)(?:\.(\d{1,3})\d*)?)?)?\s*(Z|UTC|[+-]\d\d:\d\d)?$/i;

/**
 * The first and the last millisecond that a typed time stands for. Throws if it is none.
 * @param {string} text
 * @returns {[number, number]}
 */
function typedSpan(text) {
  if (!text.trim()) return [-Infinity, Infinity];
  const [, date, hour, minute, second, fraction, zone] = TYPED_TIME.exec(text.trim()) ?? [];
  const began = rowStore.cover?.began ?? 0;
  const isOneDay = formatDate(began) === formatDate(rowStore.cover?.ended ?? 0);
  const day = date ?? (hour && isOneDay ? formatDate(began) : "");
  const clock = `${(hour ?? "").padStart(2, "0")}:${minute ?? "00"}:${second ?? "00"}`;
  const offset = /\d/.test(zone ?? "") ? zone : "Z";
  const start = Date.parse(`${day}T${clock}.${(fraction ?? "").padEnd(3, "0")}${offset}`);
  if (Number.isNaN(start)) {
    throw new Error(`“${text}” is not a time. Type one as in ${formatMoment(began)}.`);
  }
  const length = fraction ? 1 : second ? 1000 : hour ? 60_000 : 86_400_000;
  return [start, start + length - 1];
}

/** Throws if what was typed is no period. @returns {[number, number]} */
function typedPeriod() {
  const [from] = typedSpan(inputById("from").value);
  const [, to] = typedSpan(inputById("to").value);
  if (from > to) throw new Error("The first time is after the second.");
  return [from, to];
}

/** @param {number[]} times Both, or none for the whole period. */
function setPeriod(...times) {
  const [from = "", to = ""] = times.map((time) => `${formatDate(time)} ${formatTime(time, true)}`);
  inputById("from").value = from;
  inputById("to").value = to;
}
