// The details of the selected row.

const TIED_LINES = 40;

/** @param {Row} row @param {string} [basis] */
function tiedAction(row, basis) {
  const action = rowStore.get(row.action);
  const title =
    row.kind === "action"
      ? "A step of"
      : row.relation === "caused"
        ? "Caused by"
        : "Happened during";
  return (
    action && titled(title, linkTo(action), basis && make("p", "quiet", `Evidence: ${basis}.`))
  );
}

/** @param {string} title @param {Row[]} rows */
function tiedLines(title, rows) {
  const rest =
    rows.length > TIED_LINES &&
    make("p", "quiet", `${counted(rows.length - TIED_LINES, "more row")}.`);
  return (
    rows.length > 0 && titled(title, ...rows.slice(0, TIED_LINES).map((row) => linkTo(row)), rest)
  );
}

/** @param {string} caption @param {Row | undefined} picture @param {Child} [proviso] */
async function screenshot(caption, picture, proviso) {
  const jpeg = picture && (await detailOf(picture))?.jpeg;
  if (!jpeg) return null;
  const image = Object.assign(make("img", ""), {
    src: `data:image/jpeg;base64,${jpeg}`,
    alt: `The page ${caption}`,
  });
  const enlarge = () => {
    const dialog = /** @type {HTMLDialogElement} */ (part("enlarged"));
    fill(
      dialog,
      pressable("shot", () => dialog.close(), image.cloneNode()),
    ).showModal();
  };
  return make(
    "figure",
    "",
    pressable("shot", enlarge, image),
    make("figcaption", "quiet", caption, proviso),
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
  const tally = `${counted(added, "line")} added, ${lines.length - added} removed`;
  const caption = before
    ? `From snap_${before} to ${idOf(snapshot)}, “${change.title}”: ${tally}.${span}`
    : `${idOf(snapshot)}, “${change.title}”, is the first snapshot of this tab.`;
  const shown = lines.map((line) => make(line.startsWith("+") ? "ins" : "del", "", line));
  return titled(
    "What changed on the page",
    make("p", "quiet", caption),
    shown.length ? make("div", "diff", ...shown) : make("p", "", "Nothing."),
    omitted > 0 && make("p", "quiet", `${counted(omitted, "more line")}.`),
  );
}

/** @param {ActionRow} row @returns {Promise<Child[]>} */
async function actionParts(row) {
  const tied = rowStore.tiedTo(row);
  const own = tied.find((other) => other.kind === "picture");
  const [detail, before, after, change] = await Promise.all([
    /** @type {Promise<ActionDetail | undefined>} */ (detailOf(row)),
    screenshot(own ? "before" : "as last pictured", rowStore.pictureBefore(row)),
    screenshot(
      "after",
      own,
      own && rowStore.isOvertaken(row, own) && ", but the next action had begun",
    ),
    pageChange(row),
  ]);
  const notes = rowStore.notesAfter(row);
  const requests = tied.filter((other) => other.kind === "request");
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
    row.access && titled("Access by identity", ...accessLines(row)),
    tiedAction(row),
    tiedLines(
      "Steps",
      tied.filter((other) => other.kind === "action"),
    ),
    tiedLines(
      "Requests it caused",
      caused.filter((other) => !isAsset(other)),
    ),
    tiedLines(
      "Console",
      tied.filter((other) => other.kind === "console"),
    ),
    notes.length > 0 && titled("Noted afterwards", ...notes.map(quoted)),
    change,
    tiedLines("Assets it loaded", caused.filter(isAsset)),
    tiedLines(
      "Requests that only coincided",
      requests.filter((other) => other.relation !== "caused"),
    ),
    titled(
      "The call",
      facts([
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
    facts([["From", where]]),
    tiedAction(row),
  ];
}

/** Counts the requests for details, so that a slow answer cannot replace a later one. */
let detailTurn = 0;

/** @param {Row} row */
async function showDetail(row) {
  const turn = ++detailTurn;
  const parts = await partsOf(row).catch((error) => [make("p", "banner bad", causeOf(error))]);
  if (turn !== detailTurn) return;
  const [label, text] = wordsOf(row);
  const took = "ms" in row && row.ms !== undefined && lasting(row.ms).replaceAll(" ", "\u00a0");
  const when = [idOf(row), `${dayOf(row.time)} ${clockOf(row.time, true)}`, took]
    .filter(Boolean)
    .join(" · ");
  const heading = make("h3", "", label, " ", make("span", "", text), " ", badge(...resultOf(row)));
  fill(
    part("detail"),
    heading,
    make("p", "quiet when", identityOf(row) && identityTag(row), when),
    ...parts,
  );
  if (part("detail").dataset.seq !== String(row.seq)) part("pane").scrollTop = 0;
  part("detail").dataset.seq = String(row.seq);
}
