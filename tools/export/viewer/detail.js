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
  const [shown, more] = folding(`${selectedSeq} ${title}`, rows, MAX_RELATED_ROWS);
  return rows.length > 0 && titledSection(title, ...shown.map(linkTo), more);
}

/** @param {"before" | "after"} when @param {Row | undefined} picture */
async function screenshot(when, picture) {
  const jpeg = picture && (await detailOf(picture))?.jpeg;
  if (!picture || !jpeg) return null;
  const image = Object.assign(make("img", ""), {
    src: `data:image/jpeg;base64,${jpeg}`,
    alt: `The page ${when}`,
  });
  return make(
    "figure",
    "",
    withData(make("button", "shot", image), { enlarge: "" }),
    make("figcaption", "quiet", `${when}, at ${formatTime(picture.time, true)}`),
  );
}

/** @param {HTMLElement} shot */
function enlarge(shot) {
  const dialog = /** @type {HTMLDialogElement} */ (byId("enlarged"));
  const copy = makeButton("shot", () => dialog.close(), shot.firstChild?.cloneNode());
  setChildren(dialog, copy).showModal();
}

/**
 * The change between the snapshots on either side of an action, unless another may have made it.
 * An action that only took a snapshot shows that one.
 * @param {ActionRow} action
 */
async function pageChange(action) {
  const snapshot = rowStore.snapshotAfter(action);
  /** @type {PageChange | undefined} */
  const change = snapshot && (await detailOf(snapshot));
  if (!snapshot || !change) return null;
  const { before, lines, omitted } = change;
  const isOwn = action.acts
    ? !rowStore.othersActed(action, before ?? action.seq, snapshot.seq)
    : snapshot.action === action.seq;
  if (!isOwn) return null;
  const title = !before
    ? "The page afterwards"
    : action.acts
      ? "What changed on the page"
      : "What differs from the snapshot before";
  const span = before ? `From snap_${before} to ${idOf(snapshot)}` : idOf(snapshot);
  const shown = lines.map((line) => make(line.startsWith("+") ? "ins" : "del", "", line));
  return titledSection(
    title,
    make("p", "quiet", `${span}, “`, make("bdi", "", change.title), "”"),
    shown.length ? make("div", "diff", ...shown) : make("p", "", "Nothing."),
    omitted > 0 && make("p", "warn", `Cut: ${formatCount(omitted, "more line")}.`),
  );
}

/** @param {ActionRow} row @returns {Promise<Child[]>} */
async function actionParts(row) {
  const related = rowStore.rowsOfAction(row);
  const [detail, before, after, change] = await Promise.all([
    /** @type {Promise<ActionDetail | undefined>} */ (detailOf(row)),
    screenshot("before", row.acts ? rowStore.pictureBefore(row) : undefined),
    screenshot("after", rowStore.pictureAfter(row)),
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
  if (row.kind === "message") return sentMessageParts(row);
  if (row.kind === "start") return [definitionList(row.facts)];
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
  const words = row.kind === "request" ? make("span", "", text) : prose("span", "", text);
  const heading = make("h3", "", label, " ", words, " ", badge(...resultOf(row)));
  const [doubt] = doubtAbout(row);
  const detail = byId("detail");
  const isAnother = detail.dataset.seq !== String(row.seq);
  (isAnother ? setChildren : updateChildren)(
    detail,
    heading,
    make("p", "quiet when", row.identity && identityTag(row.identity), when),
    doubt && make("p", "banner warn", `This event is ${doubt}: no signature vouches for it.`),
    !listed.includes(row) && make("p", "quiet", "This row is outside the search or the period."),
    ...parts,
  );
  detail.dataset.seq = String(row.seq);
  if (!isAnother) return;
  byId("pane").scrollTop = 0;
  for (const body of detail.querySelectorAll("pre")) {
    body.scrollTop = (body.querySelector("mark")?.offsetTop ?? 0) - body.clientHeight / 3;
  }
}

/** @param {string} trouble */
function showInsteadOfDetail(trouble) {
  latestDetailRequest++;
  delete byId("detail").dataset.seq;
  const hint = make("p", "quiet", "Select a row to see its details.");
  setChildren(byId("detail"), trouble ? make("p", "banner bad", trouble) : hint);
}
