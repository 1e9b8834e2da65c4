// Formats rows, times and numbers for display.

const NUMBERS = new Intl.NumberFormat("en");
const SAFE_METHODS = new Set(["GET", "HEAD", "OPTIONS"]);
const ID_PREFIXES = new Map([
  ["action", "act_"],
  ["request", "http_"],
  ["message", "msg_"],
  ["snapshot", "snap_"],
  ["takeover", "takeover_"],
]);

/** @param {number} count @param {string} noun */
function formatCount(count, noun) {
  return `${NUMBERS.format(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {number} time */
function formatDate(time) {
  return new Date(time).toISOString().slice(0, 10);
}

/** @param {number} time */
function formatTime(time, precise = false) {
  return new Date(time).toISOString().slice(11, precise ? 23 : 19);
}

/** @param {number | string} time */
function formatMoment(time) {
  return new Date(time).toISOString().slice(0, 19).replace("T", " ");
}

/** @param {string} escapes */
function percentDecoded(escapes) {
  try {
    return decodeURIComponent(escapes);
  } catch {
    return escapes;
  }
}

/** Letters of other scripts are shown as such. The escapes of ASCII stay. @param {string} url */
function readableUrl(url) {
  return url.replace(/(%[89a-f][0-9a-f])+/gi, percentDecoded);
}

/** @param {number} ms */
function formatDuration(ms) {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(1)} s`;
  const minutes = Math.floor(ms / 60_000);
  if (minutes < 60) return `${minutes} min ${Math.floor(ms / 1000) % 60} s`;
  return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/** @param {string} word */
function underscoresToSpaces(word) {
  return word.replaceAll("_", " ");
}

/** @param {string} tool */
function toolName(tool) {
  const name = underscoresToSpaces(tool.replace(/^ogma_(browser_)?/, ""));
  return name.charAt(0).toUpperCase() + name.slice(1);
}

/** @param {Row} row */
function idOf(row) {
  return (ID_PREFIXES.get(row.kind) ?? "event_") + row.seq;
}

/** @param {Row} row */
function awaitsApproval(row) {
  return (
    row.kind === "request" &&
    row.approval === "unanswered" &&
    row.ms === undefined &&
    mayBeRunning()
  );
}

/** @param {Row} row */
function isBlocked(row) {
  return row.kind === "request" && row.is_withheld && !awaitsApproval(row);
}

/** A change, or a request that asked for one by its method. @param {Row} row */
function isWrite(row) {
  if (rowStore.changes.has(row.seq)) return true;
  return row.kind === "request" && !SAFE_METHODS.has(row.method) && !row.is_withheld;
}

/**
 * An action that only looked at the page or labelled the record, and succeeded.
 * @param {ActionRow} action
 */
function isBookkeeping({ tool, code }) {
  return !code && /_(trace_|snapshot)/.test(tool);
}

/** @param {number} status @returns {Tone} */
function statusTone(status) {
  if (status >= 400) return status >= 500 ? "bad" : "warn";
  return status >= 200 && status < 300 ? "good" : "";
}

/** The request that an access check sent again as others. @param {ActionRow} action */
function accessCheckOriginal(action) {
  const isOfOne = action.tool === "ogma_authz_matrix_test" && action.access;
  const original = isOfOne ? rowStore.get(seqOf(action.text)) : undefined;
  return original?.kind === "request" ? original : undefined;
}

/** @param {Row} row @returns {[label: string, text: string]} */
function labelAndText(row) {
  switch (row.kind) {
    case "action": {
      const checked = accessCheckOriginal(row);
      return [toolName(row.tool), checked ? `${checked.method} ${checked.url}` : row.text];
    }
    case "request":
      return [row.method, readableUrl(row.url)];
    case "message":
      return ["Sent", row.text];
    case "console":
      return ["Console", row.text];
    case "note":
      return ["Note", row.text];
    case "start":
      return [row.is_reload ? "Terms reloaded" : "Server started", `Sakshi ${row.version}`];
    case "takeover":
      return ["Takeover", row.text];
    case "read":
      return ["Read", toolName(row.tool)];
    case "intervention":
    case "mark":
      return [row.label, row.text];
    default:
      return ["Page", row.tab];
  }
}

/** Of an action that has no outcome. @returns {[string, Tone]} */
function openResult() {
  if (!mayBeRunning()) return ["unfinished", "bad"];
  return serverStatus?.server === "running" ? ["running", ""] : ["no word", "warn"];
}

/** The text and tone of the row's result badge. @param {Row} row @returns {[string, Tone]} */
function resultOf(row) {
  switch (row.kind) {
    case "action":
      if (row.ms === undefined) return openResult();
      return row.code ? [underscoresToSpaces(row.code), "bad"] : ["", ""];
    case "request":
      if (awaitsApproval(row)) return ["waits for approval", "warn"];
      if (row.approval === "denied") return ["denied", "bad"];
      if (isBlocked(row)) return [row.fault === "held" ? "held" : "blocked", "bad"];
      if (row.fault)
        return [
          `${row.status ?? ""} ${underscoresToSpaces(row.fault)}`.trim(),
          row.status ? "warn" : "bad",
        ];
      return row.status ? [String(row.status), statusTone(row.status)] : ["no answer", ""];
    case "console":
      return [row.level, row.level === "error" ? "bad" : row.level === "warn" ? "warn" : ""];
    case "takeover":
      return [
        row.ms === undefined ? (mayBeRunning() ? "active" : "never ended") : formatDuration(row.ms),
        "warn",
      ];
    case "mark":
      return row.alarming ? ["!", "bad"] : ["", ""];
    default:
      return ["", ""];
  }
}

/** The event that an id such as `http_12` names. @param {string} id */
function seqOf(id) {
  return Number(/_(\d+)$/.exec(id)?.[1]);
}
