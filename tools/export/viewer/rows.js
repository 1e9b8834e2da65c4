// The rows that the viewer holds, and how they belong together.

/** Each further identity gets a hue far from those before it. */
const GOLDEN_ANGLE = 137.5;
const LIGHTNESSES = [0.58, 0.7, 0.48];

class RowStore {
  /** In journal order. @type {Row[]} */
  rows = [];
  /** @type {Cover | undefined} */
  cover;
  /** @type {Verdict | undefined} */
  verdict;
  /** @type {Overview | undefined} */
  overview;
  /** The rows that the overview lists as changes. @type {Set<number>} */
  changes = new Set();
  /** Each with its number. @type {Map<string, number>} */
  identities = new Map();
  /** The only origin contacted, if there is just one. @type {string | undefined} */
  soleOrigin;
  /** @type {Map<number, number>} */
  #places = new Map();
  /** @type {Set<string>} */
  #origins = new Set();

  /** Adds a row, or replaces what was known of it. @param {Row} row */
  put(row) {
    const place = this.#places.get(row.seq) ?? this.rows.length;
    this.#places.set(row.seq, place);
    this.rows[place] = row;
    if (row.identity) this.#numberOf(row.identity);
    if (row.kind === "request" && !row.is_withheld) {
      this.soleOrigin = this.#origins.add(row.origin).size === 1 ? row.origin : undefined;
    }
  }

  /** @param {Overview} overview */
  setOverview(overview) {
    this.overview = overview;
    this.changes = new Set(overview.results?.changes.map((change) => seqOf(change.change_id)));
  }

  /** @param {number | undefined} seq */
  get(seq) {
    return /** @type {Row | undefined} */ (this.rows[this.#places.get(seq ?? 0) ?? -1]);
  }

  /** @param {string} id */
  withId(id) {
    const row = this.get(seqOf(id));
    return row && [idOf(row), `event_${row.seq}`].includes(id) ? row : undefined;
  }

  /** @param {string} identity */
  #numberOf(identity) {
    const number = this.identities.get(identity) ?? this.identities.size;
    this.identities.set(identity, number);
    return number;
  }

  /** @param {string} identity */
  colourOf(identity) {
    const number = this.#numberOf(identity);
    const hue = (265 + number * GOLDEN_ANGLE) % 360;
    return `oklch(${LIGHTNESSES[Math.floor(number / 3) % LIGHTNESSES.length]} 0.15 ${hue})`;
  }

  /** @param {ActionRow} action */
  rowsOfAction(action) {
    return this.rows.filter((row) => row.action === action.seq);
  }

  /**
   * The notes that were made after the action, before the agent did anything else.
   * @param {ActionRow} action
   */
  notesAfter(action) {
    const later = this.rows.slice((this.#places.get(action.seq) ?? 0) + 1);
    const next = later.findIndex(
      (row) => row.kind === "action" && row.action !== action.seq && !isBookkeeping(row),
    );
    return later.slice(0, next < 0 ? undefined : next).filter((row) => row.kind === "note");
  }

  /** Whether it is that action, or one of its steps. @param {Row | undefined} row @param {Row} action */
  #isPartOf(row, action) {
    while (row && row.seq !== action.seq) row = this.get(row.action);
    return row !== undefined;
  }

  /**
   * Whether anything but this action may have changed its tab between two events.
   * @param {ActionRow} action
   * @param {number} after
   * @param {number} before
   */
  othersActed(action, after, before) {
    return this.rows.some((row) => {
      if (row.seq <= after || row.seq >= before) return false;
      if (row.kind === "takeover") return true;
      if (row.kind !== "action" || !row.acts) return false;
      // An action that failed or never ended may not say which tab it was in.
      const mayBeInTab = row.tab ? row.tab === action.tab : row.code || row.ms === undefined;
      return mayBeInTab && !this.#isPartOf(row, action) && !this.#isPartOf(action, row);
    });
  }

  /**
   * The picture of the tab as the action found it, if there is one.
   * @param {ActionRow} action
   */
  pictureBefore(action) {
    const picture = this.rows.findLast(
      (row) => row.kind === "picture" && row.tab === action.tab && row.seq < action.seq,
    );
    return picture && !this.othersActed(action, picture.action ?? 0, action.seq)
      ? picture
      : undefined;
  }

  /**
   * The reply to an action does not wait for its picture, so the next action can begin first.
   * That picture may then show both.
   * @param {ActionRow} action
   */
  pictureAfter(action) {
    const picture = this.rows.find((row) => row.kind === "picture" && row.action === action.seq);
    return picture && !this.othersActed(action, action.seq, picture.seq) ? picture : undefined;
  }

  /**
   * The first snapshot of the action's tab that was taken after it began.
   * @param {ActionRow} action
   */
  snapshotAfter(action) {
    return this.rows.find(
      (row) => row.kind === "snapshot" && row.tab === action.tab && row.seq > action.seq,
    );
  }
}

const rowStore = new RowStore();
