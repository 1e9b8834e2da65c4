// The rows that the viewer holds, and how they belong together.

const HUES = 6;

class RowStore {
  /** In journal order. @type {Row[]} */
  rows = [];
  /** @type {Cover | undefined} */
  cover;
  /** @type {Verdict | undefined} */
  verdict;
  /** The only origin contacted, if there is just one. @type {string | undefined} */
  soleOrigin;
  /** @type {Map<number, number>} */
  #places = new Map();
  /** @type {Map<string, number>} */
  #hues = new Map();
  /** @type {Set<string>} */
  #origins = new Set();

  /** Adds a row, or replaces what was known of it. @param {Row} row */
  put(row) {
    const place = this.#places.get(row.seq) ?? this.rows.length;
    this.#places.set(row.seq, place);
    this.rows[place] = row;
    if (row.kind === "request" && !isBlocked(row)) {
      this.soleOrigin = this.#origins.add(row.origin).size === 1 ? row.origin : undefined;
    }
  }

  /** @param {number | undefined} seq */
  get(seq) {
    return /** @type {Row | undefined} */ (this.rows[this.#places.get(seq ?? 0) ?? -1]);
  }

  /** @param {string} identity */
  hueOf(identity) {
    if (!this.#hues.has(identity)) this.#hues.set(identity, this.#hues.size % HUES);
    return this.#hues.get(identity);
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

  /**
   * The newest picture of the action's tab that an earlier action left.
   * @param {ActionRow} action
   */
  pictureBefore(action) {
    return this.rows.findLast(
      (row) => row.kind === "picture" && row.tab === action.tab && row.action < action.seq,
    );
  }

  /**
   * The reply to an action does not wait for its picture, so the next action can begin first.
   * @param {ActionRow} action
   * @param {Row} picture
   */
  nextActionBeganBefore(action, picture) {
    const between = this.rows.slice(
      (this.#places.get(action.seq) ?? 0) + 1,
      this.#places.get(picture.seq),
    );
    const others = between
      .filter((row) => row.kind === "action")
      .filter((row) => row.action !== action.seq);
    return others.some((row) => row.tab === action.tab && !isBookkeeping(row));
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
