// An origin's local storage, session storage and IndexedDB, saved and put back.

/**
 * @typedef {{
 *   name: string,
 *   keyPath: string | string[],
 *   unique: boolean,
 *   multiEntry: boolean,
 * }} SavedIndex
 * @typedef {{
 *   name: string,
 *   keyPath: string | string[] | null,
 *   autoIncrement: boolean,
 *   indexes: SavedIndex[],
 * }} StoreShape
 * @typedef {StoreShape & {records: [key: unknown, value: unknown][]}} SavedStore
 * @typedef {{name: string, version: number, stores: SavedStore[]}} SavedDatabase
 * @typedef {{
 *   local: Record<string, string>,
 *   session: Record<string, string>,
 *   databases: SavedDatabase[],
 *   escaped?: {local: string[], session: string[]},
 *   lost?: string[],
 * }} SavedStorage
 *   `escaped` has the items with half a surrogate pair, which is not valid in the JSON that the
 *   host reads. Each is a key and its value, as JSON of its own.
 */

/**
 * @template T
 * @param {IDBRequest<T>} request
 * @returns {Promise<T>}
 */
function outcomeOf(request) {
  return new Promise((done, fail) => {
    request.onsuccess = () => done(request.result);
    request.onerror = () => fail(request.error);
  });
}

/** Sandboxed frames, error pages and about:blank have no storage, and throw when asked for it. */
function hasStorage() {
  try {
    return Boolean(localStorage);
  } catch {
    return false;
  }
}

/** @param {Storage} area */
function readArea(area) {
  const keys = Array.from(
    { length: inherited(area, "length") },
    (_, index) => Storage.prototype.key.call(area, index) ?? "",
  );
  const read = (/** @type {string} */ key) => Storage.prototype.getItem.call(area, key) ?? "";
  const items = keys.sort().map((key) => [key, read(key)]);
  const isWhole = (/** @type {string[]} */ item) => item.every((text) => text.isWellFormed());
  return {
    whole: Object.fromEntries(items.filter(isWhole)),
    escaped: items.filter((item) => !isWhole(item)).map((item) => JSON.stringify(item)),
  };
}

/**
 * @param {Storage} area
 * @param {Record<string, string>} items
 * @param {string[]} escaped
 */
function writeArea(area, items, escaped = []) {
  Storage.prototype.clear.call(area);
  for (const [key, value] of [...Object.entries(items), ...escaped.map((item) => JSON.parse(item))])
    Storage.prototype.setItem.call(area, key, value);
}

/**
 * For the empty page that stands in for an origin. It resolves once the frame has loaded.
 * @param {string} origin
 * @returns {Promise<{}>}
 */
function addFrame(origin) {
  const frame = Object.assign(document.createElement("iframe"), { src: origin });
  document.body.append(frame);
  return new Promise((done) => (frame.onload = () => done({})));
}

function clearSession() {
  if (hasStorage()) Storage.prototype.clear.call(sessionStorage);
  return {};
}

/**
 * @param {IDBObjectStore} store
 * @returns {StoreShape}
 */
function shapeOf(store) {
  const indexes = [...store.indexNames].map((name) => {
    const { keyPath, unique, multiEntry } = store.index(name);
    return { name, keyPath, unique, multiEntry };
  });
  return { name: store.name, keyPath: store.keyPath, autoIncrement: store.autoIncrement, indexes };
}

/**
 * @param {IDBDatabase} database
 * @param {IDBTransactionMode} mode
 */
function storesOf(database, mode) {
  const names = [...database.objectStoreNames];
  if (!names.length) return [];
  const transaction = database.transaction(names, mode);
  return names.map((name) => transaction.objectStore(name));
}

/**
 * @param {IDBObjectStore} store
 * @param {Set<string>} lost Gets the sort of each value whose record is left out.
 * @returns {Promise<SavedStore>}
 */
async function saveStore(store, lost) {
  const shape = shapeOf(store);
  const [keys, values] = await Promise.all([
    outcomeOf(store.getAllKeys()),
    outcomeOf(store.getAll()),
  ]);
  /** @type {SavedStore["records"]} */
  const records = [];
  for (const [index, key] of keys.entries()) {
    try {
      records.push([await encodeClone(key), await encodeClone(values[index])]);
    } catch (error) {
      if (!(error instanceof CannotBeSaved)) throw error;
      lost.add(`A record that holds ${error.message}`);
    }
  }
  return { ...shape, records };
}

/**
 * @param {string} name
 * @param {Set<string>} lost
 * @returns {Promise<SavedDatabase>}
 */
async function saveDatabase(name, lost) {
  const database = await outcomeOf(indexedDB.open(name));
  try {
    return {
      name,
      version: database.version,
      stores: await Promise.all(
        storesOf(database, "readonly").map((store) => saveStore(store, lost)),
      ),
    };
  } finally {
    database.close();
  }
}

async function databaseNames() {
  return (await indexedDB.databases()).flatMap(({ name }) => name ?? []).sort();
}

async function exportStorage() {
  if (!hasStorage()) return JSON.stringify({ local: {}, session: {}, databases: [] });
  /** @type {Set<string>} */
  const lost = new Set();
  const names = await databaseNames();
  const databases = await Promise.all(names.map((name) => saveDatabase(name, lost)));
  const [local, session] = [readArea(localStorage), readArea(sessionStorage)];
  /** @type {SavedStorage} */
  const saved = { local: local.whole, session: session.whole, databases };
  if (local.escaped.length || session.escaped.length)
    saved.escaped = { local: local.escaped, session: session.escaped };
  if (lost.size) saved.lost = [...lost];
  return JSON.stringify(saved);
}

/**
 * False if a page holds the database open. The deletion then happens when that page lets go.
 * @param {string} name
 * @returns {Promise<boolean>}
 */
function deleteDatabase(name) {
  const request = indexedDB.deleteDatabase(name);
  const blocked = new Promise((done) => (request.onblocked = () => done(false)));
  return Promise.race([outcomeOf(request).then(() => true), blocked]);
}

/** @param {SavedDatabase} saved */
function createDatabase({ name, version, stores }) {
  const request = indexedDB.open(name, version);
  request.onupgradeneeded = () => {
    for (const { name, keyPath, autoIncrement, indexes } of stores) {
      const store = request.result.createObjectStore(name, { keyPath, autoIncrement });
      for (const { name, keyPath, unique, multiEntry } of indexes)
        store.createIndex(name, keyPath, { unique, multiEntry });
    }
  };
  return outcomeOf(request);
}

/**
 * Opens the database with the saved shape. One that has it already is kept, since a page may be
 * holding it open.
 * @param {SavedDatabase} saved
 * @param {boolean} exists
 */
async function openAsSaved(saved, exists) {
  if (exists) {
    const database = await outcomeOf(indexedDB.open(saved.name));
    const names = (/** @type {{name: string}[]} */ stores) =>
      JSON.stringify(stores.map(({ name }) => name));
    if (
      database.version === saved.version &&
      names(storesOf(database, "readonly")) === names(saved.stores)
    )
      return database;
    database.close();
    if (!(await deleteDatabase(saved.name))) return null;
  }
  return createDatabase(saved);
}

/**
 * @param {IDBDatabase} database
 * @param {SavedStore[]} saved In the order of the database's own stores.
 */
async function refill(database, saved) {
  // A transaction ends when it is left idle, so everything is decoded before it begins.
  const decoded = await Promise.all(
    saved.map(({ records }) =>
      Promise.all(records.map((record) => Promise.all(record.map((part) => decodeClone(part))))),
    ),
  );
  const stores = storesOf(database, "readwrite");
  for (const [index, store] of stores.entries()) {
    store.clear();
    for (const [key, value] of decoded[index])
      store.put(value, store.keyPath === null ? key : undefined);
  }
  if (!stores.length) return;
  const { transaction } = stores[0];
  await new Promise((done, fail) => {
    transaction.oncomplete = done;
    transaction.onabort = () => fail(transaction.error);
  });
}

/**
 * @param {string} json From `exportStorage`.
 * @param {{local: boolean, session: boolean}} parts `local` covers IndexedDB too.
 * @returns {Promise<{} | Obstacle>}
 */
async function importStorage(json, parts) {
  if (!hasStorage()) return obstacle("invalid_argument", "This document has no storage.");
  const { local, session, databases, escaped } = /** @type {SavedStorage} */ (JSON.parse(json));
  if (parts.session) writeArea(sessionStorage, session, escaped?.session);
  if (!parts.local) return {};
  writeArea(localStorage, local, escaped?.local);
  const existing = await databaseNames();
  for (const name of existing)
    if (!databases.some((saved) => saved.name === name)) await deleteDatabase(name);
  for (const saved of databases) {
    const database = await openAsSaved(saved, existing.includes(saved.name));
    if (!database)
      return obstacle(
        "value_rejected",
        `A page holds another version of the database ${quote(saved.name)} open.`,
      );
    await refill(database, saved.stores).finally(() => database.close());
  }
  return {};
}
