// The details of a request, its response and its messages.

/** @param {Header[]} headers */
function headerBlock(headers) {
  const lines = headers.map(({ name, value }) =>
    make("div", "", make("b", "", `${name}: `), value),
  );
  return make("div", "headers", ...lines);
}

/** @param {ShownBody} body @param {string} id */
function cutNotice({ bytes, cut_at }, id) {
  const place = `${NUMBERS.format(cut_at ?? 0)} of ${formatCount(bytes, "byte")}`;
  const rest = `The rest of ${id} is in a bundle, and in \`sakshi export har\`.`;
  return cut_at !== undefined && make("p", "cut warn", `Cut after ${place}. ${rest}`);
}

/** @param {ShownBody} body @param {string} id @param {string[]} marked @returns {Child[]} */
function bodyParts(body, id, marked) {
  const size = formatCount(body.bytes, "byte");
  const caption = body.text === undefined ? `binary, ${size}, not shown` : size;
  return [
    body.bytes > 0 && make("p", "quiet", `Body: ${caption}`),
    body.text && markedText(body.text, marked),
    cutNotice(body, id),
    body.flaw && make("p", "warn", `Not whole: ${body.flaw}.`),
  ];
}

/** @param {Upload} upload @returns {Child[]} */
function uploadParts({ fields, is_cut }) {
  const rows = fields.map(({ name, file_name, bytes, value }) => [
    make("code", "", name),
    file_name === undefined ? make("bdi", "", value) : ["the file ", make("bdi", "", file_name)],
    formatCount(bytes, "byte"),
  ]);
  return [
    table(["Field", "Value", "Size"], rows),
    is_cut && make("p", "cut warn", "Cut: the upload is too long to list all of its fields."),
  ];
}

/** @param {SocketDetail} socket @param {string} id @param {string[]} marked */
function socketSection({ messages, count }, id, marked) {
  const lines = messages.map(({ direction, opcode, body }) =>
    make(
      "div",
      "",
      make("p", "quiet", `${direction}, ${opcode}, ${formatCount(body.bytes, "byte")}`),
      body.text && markedText(body.text, marked),
      cutNotice(body, id),
    ),
  );
  const section = titledSection(formatCount(count, "WebSocket message"));
  lines.forEach((line) => section.append(line));
  if (count > messages.length) {
    section.append(
      make("p", "cut warn", `Cut after the first ${messages.length}. A bundle has all.`),
    );
  }
  return section;
}

/** @param {string[]} values */
function decidingValues(values) {
  const marks = [...new Set(values)].flatMap((value) => [" ", make("mark", "", value)]);
  return values.length > 0 && make("p", "values", "Deciding values:", ...marks);
}

/** @param {RequestDetail} detail */
function verdictSection({ verdict, marked }) {
  if (!verdict) return decidingValues(marked);
  return titledSection(
    "Access",
    make(
      "p",
      "",
      standingBadge(verdict.access ?? "unclear"),
      " ",
      ...withCitations(verdict.reason),
    ),
    make("p", "quiet", "It repeats ", cited(verdict.entry_id), "."),
    decidingValues(marked),
  );
}

/** @param {RequestDetail} detail @param {string} id @returns {Child[]} */
function exchangeSections({ request, response, socket, marked }, id) {
  return [
    titledSection(
      `Request · ${request.protocol}`,
      headerBlock(request.headers),
      ...(request.upload ? uploadParts(request.upload) : []),
      ...bodyParts(request.body, id, []),
    ),
    response &&
      titledSection(
        `Response · ${response.status} ${response.reason}`,
        headerBlock(response.headers),
        ...bodyParts(response.body, id, marked),
      ),
    socket && socketSection(socket, id, marked),
  ];
}

/** @param {RequestRow} row */
function leftOutNote(row) {
  const text =
    "Cut: this long report leaves out its headers and bodies. " +
    `A bundle has them, and \`sakshi show ${idOf(row)}\` prints their start.`;
  return Boolean(rowStore.cover?.left_out?.requests) && make("p", "warn", text);
}

/** @param {RequestRow} row @returns {Promise<Child[]>} */
async function requestParts(row) {
  /** @type {RequestDetail | undefined} */
  const detail = await detailOf(row);
  return [
    detail?.error && make("p", "banner bad", detail.error),
    definitionList([
      ["Sent by", row.source],
      ["Credentials of", row.sent_as ?? row.mixed_credentials?.join(" and ") ?? "no known user"],
      ["Scope", underscoresToSpaces(row.decision)],
      ["Type", row.resource],
      ["Server", detail?.peer],
      ["TLS", detail?.tls],
      ["As sent", readableUrl(row.url) !== row.url && make("code", "", row.url)],
    ]),
    detail && verdictSection(detail),
    relatedActionSection(row, detail?.basis),
    ...(detail ? exchangeSections(detail, idOf(row)) : [leftOutNote(row)]),
  ];
}

/** @param {MessageRow} row @returns {Promise<Child[]>} */
async function sentMessageParts(row) {
  /** @type {{body: ShownBody} | undefined} */
  const detail = await detailOf(row);
  return [
    definitionList([["Over", make("span", "", cited(row.socket), " ", make("code", "", row.url))]]),
    ...(detail ? bodyParts(detail.body, idOf(row), []) : []),
  ];
}
