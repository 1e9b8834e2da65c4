// The details of a request and its response.

/** @param {HttpMessage} message */
function messageParts({ headers, body_preview, body_encoding, body_bytes, body_truncated }) {
  const size = formatCount(body_bytes, "byte");
  const caption =
    body_encoding !== "text" ? `binary, ${size}` : body_truncated ? `the start of ${size}` : size;
  return [
    make(
      "div",
      "headers",
      ...headers.map(({ name, value }) => make("div", "", make("b", "", `${name}: `), value)),
    ),
    body_bytes > 0 && make("p", "quiet", `Body: ${caption}`),
    body_preview && make("pre", "", body_preview),
  ];
}

/** @param {RequestDetail} detail */
function socketMessages({ messages, message_count }) {
  const lines = messages.map(({ direction, opcode, bytes, text }) =>
    make(
      "div",
      "",
      make("b", "", `${direction} `),
      text ?? `${opcode}, ${formatCount(bytes, "byte")}`,
    ),
  );
  const rest =
    message_count > messages.length &&
    make("p", "quiet", `The first ${messages.length} are shown.`);
  return titledSection(
    formatCount(message_count, "WebSocket message"),
    make("div", "headers", ...lines),
    rest,
  );
}

/** @param {RequestRow} row @returns {Promise<Child[]>} */
async function requestParts(row) {
  /** @type {RequestDetail | undefined} */
  const detail = await detailOf(row);
  const response = detail?.response;
  return [
    detail?.error && make("p", "banner bad", detail.error),
    definitionList([
      ["Sent by", row.source],
      ["Credentials of", row.sent_as ?? row.mixed_credentials?.join(" and ") ?? "no known user"],
      ["Scope", underscoresToSpaces(row.decision)],
      ["Type", row.resource],
      ["Server", detail?.peer],
      ["TLS", detail?.tls],
      ["Whole URL", detail?.request.url !== row.url && detail?.request.url],
    ]),
    relatedActionSection(row, detail?.basis),
    detail &&
      titledSection(`Request · ${detail.request.protocol}`, ...messageParts(detail.request)),
    response &&
      titledSection(`Response · ${response.status} ${response.reason}`, ...messageParts(response)),
    detail && detail.message_count > 0 && socketMessages(detail),
  ];
}
