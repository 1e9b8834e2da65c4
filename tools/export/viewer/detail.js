// The details of the selected row.

const MAX_RELATED_ROWS = 40;

/** @param {Row} row @param {string} [basis] */
function relatedActionSection(row, basis) {
  const action = rowStore.get(row.action);
  const title =
    row.kind === "action"
      ? "A step of"
      : row.relation === "caused"
        ? "Caused by"
        : "Happened during";
  return (
    action &&
    titledSection(title, linkTo(action), basis && make("p", "quiet", `Evidence: ${basis}.`))
  );
}

/** @param {string} title @param {Row[]} rows */
function relatedRowsSection(title, rows) {
  const rest =
    rows.length > MAX_RELATED_ROWS &&
    make("p", "quiet", `${formatCount(rows.length - MAX_RELATED_ROWS, "more row")}.`);
  return (
    rows.length > 0 &&
    titledSection(title, ...rows.slice(0, MAX_RELATED_ROWS).map((row) => linkTo(row)), rest)
  );
}

/** @param {string} caption @param {Row | undefined} picture @param {Child} [caveat] */
async function screenshot(caption, picture, caveat) {
  const jpeg = picture && (await detailOf(picture))?.jpeg;
  if (!jpeg) return null;
  const image = Object.assign(make("img", ""), {
    src: `data:image/jpeg;base64,${jpeg}`,
    alt: `The page ${caption}`,
  });
  const enlarge = () => {
    const dialog = /** @type {HTMLDialogElement} */ (byId("enlarged"));
    setChildren(
      dialog,
      makeButton("shot", () => dialog.close(), image.cloneNode()),
    ).showModal();
  };
  return make(
    "figure",
    "",
    makeButton("shot", enlarge, image),
    make("figcaption", "quiet", caption, caveat),
  );
}

/** The change between the snapshots on either side of an action. @param {ActionRow} action */
async function pageChange(action) {
  const snapshot = rowStore.snapshotAfter(action);
  /** @type {PageChange | undefined} */
  const change = snapshot && (await detailOf(snapshot));
  if (!snapshot || !change) return null;
  const { before, lines, omitted } = change;
  const between = rowStore.rows.filter(
    (row) =>
      row.kind === "action" &&
      row.tab === action.tab &&
      row.seq > (before ?? 0) &&
      row.seq < (snapshot.action ?? 0),
  );
  const span = between.length > 1 ? ` The snapshots are ${between.length} actions apart.` : "";
  const added = lines.filter((line) => line.startsWith("+")).length;
  const counts = `${formatCount(added, "line")} added, ${lines.length - added} removed`;
  const caption = before
    ? `From snap_${before} to ${idOf(snapshot)}, “${change.title}”: ${counts}.${span}`
    : `${idOf(snapshot)}, “${change.title}”, is the first snapshot of this tab.`;
  const shown = lines.map((line) => make(line.startsWith("+") ? "ins" : "del", "", line));
  return titledSection(
    "What changed on the page",
    make("p", "quiet", caption),
    shown.length ? make("div", "diff", ...shown) : make("p", "", "Nothing."),
    omitted > 0 && make("p", "quiet", `${formatCount(omitted, "more line")}.`),
  );
}

/** @param {ActionRow} row @returns {Promise<Child[]>} */
async function actionParts(row) {
  const related = rowStore.rowsOfAction(row);
  const own = related.find((other) => other.kind === "picture");
  const [detail, before, after, change] = await Promise.all([
    /** @type {Promise<ActionDetail | undefined>} */ (detailOf(row)),
    screenshot(own ? "before" : "as last pictured", rowStore.pictureBefore(row)),
    screenshot(
      "after",
      own,
      own && rowStore.nextActionBeganBefore(row, own) && ", but the next action had begun",
    ),
    pageChange(row),
  ]);
  const notes = rowStore.notesAfter(row);
  const requests = related.filter((other) => other.kind === "request");
  const caused = requests.filter((other) => other.relation === "caused");
  const isAsset = (/** @type {Row} */ other) => groupOf(other) === "Assets";
  /** @type {[string, Child][]} */
  const given = Object.entries(detail?.arguments ?? {}).map(([name, value]) => [
    name,
    make("code", "", typeof value === "string" ? value : JSON.stringify(value)),
  ]);
  return [
    detail?.error && make("p", "banner bad", `${detail.error.message} ${detail.error.next}`),
    (before || after) && make("div", "shots", before, after),
    row.access && titledSection("Access by identity", ...accessLines(row)),
    relatedActionSection(row),
    relatedRowsSection(
      "Steps",
      related.filter((other) => other.kind === "action"),
    ),
    relatedRowsSection(
      "Requests it caused",
      caused.filter((other) => !isAsset(other)),
    ),
    relatedRowsSection(
      "Console",
      related.filter((other) => other.kind === "console"),
    ),
    notes.length > 0 && titledSection("Noted afterwards", ...notes.map(noteQuote)),
    change,
    relatedRowsSection("Assets it loaded", caused.filter(isAsset)),
    relatedRowsSection(
      "Requests that only coincided",
      requests.filter((other) => other.relation !== "caused"),
    ),
    titledSection(
      "The call",
      definitionList([
        ["Tool", make("code", "", row.tool)],
        ...given,
        ["Element", detail?.locator?.css],
        ["Ended at", detail?.url],
      ]),
    ),
  ];
}

/** @param {Row} row @returns {Promise<Child[]>} */
async function partsOf(row) {
  if (row.kind === "action") return actionParts(row);
  if (row.kind === "request") return requestParts(row);
  if (row.kind === "start") return [termsOf(row)];
  if (row.kind !== "console") return [];
  /** @type {{text: string, url: string, line?: number} | undefined} */
  const line = await detailOf(row);
  const where = line && [line.url, line.line].filter(Boolean).join(":");
  return [
    line && line.text !== row.text && make("pre", "", line.text),
    definitionList([["From", where]]),
    relatedActionSection(row),
  ];
}

/** Counts the requests for details, so that a slow answer cannot replace a later one. */
let latestDetailRequest = 0;

/** @param {Row} row */
async function showDetail(row) {
  const turn = ++latestDetailRequest;
  const parts = await partsOf(row).catch((error) => [make("p", "banner bad", causeOf(error))]);
  if (turn !== latestDetailRequest) return;
  const [label, text] = labelAndText(row);
  const took =
    "ms" in row && row.ms !== undefined && formatDuration(row.ms).replaceAll(" ", "\u00a0");
  const when = [idOf(row), `${formatDate(row.time)} ${formatTime(row.time, true)}`, took]
    .filter(Boolean)
    .join(" · ");
  const heading = make("h3", "", label, " ", make("span", "", text), " ", badge(...resultOf(row)));
  setChildren(
    byId("detail"),
    heading,
    make("p", "quiet when", identityOf(row) && identityTag(row), when),
    ...parts,
  );
  if (byId("detail").dataset.seq !== String(row.seq)) byId("pane").scrollTop = 0;
  byId("detail").dataset.seq = String(row.seq);
}
