// Formats rows, times and numbers for display.

const NUMBERS = new Intl.NumberFormat("en");
const SAFE_METHODS = new Set(["GET", "HEAD", "OPTIONS"]);
const ID_PREFIXES = new Map([
  ["action", "act_"],
  ["request", "http_"],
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

/**
 * A request is the user's whose credentials it carried, whatever its context is called.
 * @param {Row} row
 */
function identityOf(row) {
  if (row.kind !== "request") return row.identity || row.context || "";
  if (row.mixed_credentials) return row.mixed_credentials.join(" + ");
  const sender = rowStore.get(row.action);
  const attempt =
    sender?.kind === "action"
      ? sender.access?.find((one) => one.ogma_history_id === idOf(row))
      : undefined;
  return row.sent_as || attempt?.name || row.identity || row.context || "";
}

/** @param {Row} row */
function isBlocked(row) {
  return row.kind === "request" && row.decision !== "in_scope" && row.decision !== "allowed_host";
}

/** A request that may have changed something at the target. @param {Row} row */
function isWrite(row) {
  return row.kind === "request" && !SAFE_METHODS.has(row.method) && !isBlocked(row);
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
      return [row.method, row.url];
    case "console":
      return ["Console", row.text];
    case "note":
      return ["Note", row.text];
    case "start":
      return ["Server started", `Sakshi ${row.version}`];
    case "takeover":
      return ["Takeover", row.text];
    case "read":
      return ["Read", toolName(row.tool)];
    case "mark":
      return [row.label, row.text];
    default:
      return ["Page", row.tab];
  }
}

/** The text and tone of the row's result badge. @param {Row} row @returns {[string, Tone]} */
function resultOf(row) {
  switch (row.kind) {
    case "action":
      if (row.ms === undefined) return [IS_CONSOLE ? "running" : "unfinished", ""];
      return row.code ? [underscoresToSpaces(row.code), "bad"] : ["", ""];
    case "request":
      if (isBlocked(row)) return ["blocked", "bad"];
      if (row.fault)
        return [
          `${row.status ?? ""} ${underscoresToSpaces(row.fault)}`.trim(),
          row.status ? "warn" : "bad",
        ];
      return row.status ? [String(row.status), statusTone(row.status)] : ["open", ""];
    case "console":
      return [row.level, row.level === "error" ? "bad" : row.level === "warn" ? "warn" : ""];
    case "takeover":
      return [row.ms === undefined ? "active" : formatDuration(row.ms), "warn"];
    case "mark":
      return row.alarming ? ["!", "bad"] : ["", ""];
    default:
      return ["", ""];
  }
}

/** A row in one line. If only one origin was contacted, it is left out. @param {Row} row */
function lineParts(row, withIdentity = false) {
  const [label, text] = labelAndText(row);
  const hasSoleOrigin =
    row.kind === "request" &&
    row.origin === rowStore.soleOrigin &&
    text.startsWith(`${row.origin}/`);
  return [
    make("b", isWrite(row) ? "label write" : "label", label),
    make("span", "text", (hasSoleOrigin ? text.slice(row.origin.length) : text).slice(0, 500)),
    withIdentity && identityTag(row),
    row.kind === "request" && row.source !== "browser" && badge(row.source, ""),
    badge(...resultOf(row)),
  ];
}

/** @param {Row} row */
function rowLink(row) {
  const link = Object.assign(make("a", "cited", idOf(row)), { href: `#${idOf(row)}` });
  // The fragment may name this row already, and then no `hashchange` would fire.
  link.addEventListener("click", (event) => {
    event.preventDefault();
    revealRow(row.seq);
  });
  return link;
}

/** A note, in which the id of a request or an action leads to its row. @param {Row} note */
function noteQuote(note) {
  const pieces = (labelAndText(note)[1] || "(sealed)")
    .split(/\b((?:http|act)_\d+)\b/)
    .map((piece) => {
      const row = rowStore.get(seqOf(piece));
      return row && idOf(row) === piece ? rowLink(row) : piece;
    });
  return make("blockquote", "", ...pieces);
}

/** @param {Row} row */
function identityTag(row) {
  const identity = identityOf(row);
  return make("span", identity ? `who hue${rowStore.hueOf(identity)}` : "who", identity);
}

/** The search word for an identity's rows. A word cannot hold spaces. @param {string} identity */
function identityWord(identity) {
  return `as:${identity.replaceAll(/\s/g, "_")}`;
}

/** A line that leads to its row in the timeline. @param {Row} row */
function linkTo(row, withIdentity = false) {
  const line = makeButton(
    `line ${row.kind}`,
    () => revealRow(row.seq),
    ...lineParts(row, withIdentity),
  );
  line.title = escapeControls(labelAndText(row)[1]);
  return line;
}

/** The event that an id such as `http_12` names. @param {string} id */
function seqOf(id) {
  return Number(/_(\d+)$/.exec(id)?.[1]);
}
