// Where the data comes from: the blocks inside a report, or the console's server.

const MODE = document.documentElement.dataset.mode;
const IS_CONSOLE = MODE === "console";
const NEWS_PAUSE_MS = 200;
const RETRY_PAUSE_MS = 1000;
const PAUSES_PER_READ = 5;

/**
 * Each block of a report's details, with the last row that it serves.
 * @type {[number, Element | null][]}
 */
const detailBlocks = [];

function readReport() {
  const { cover, verdict, overview } = JSON.parse(byId("cover").textContent);
  Object.assign(rowStore, { cover, verdict }).setOverview(overview);
  for (const block of document.querySelectorAll("script.rows")) {
    /** @type {Record<string, any>} */
    let row = {};
    // Each row has only the fields in which it differs from the one before.
    for (const difference of JSON.parse(block.textContent)) {
      row = { ...row };
      for (const name in difference) {
        if (difference[name] === null) delete row[name];
        else row[name] = difference[name];
      }
      rowStore.put(/** @type {Row} */ (row));
    }
    detailBlocks.push([row.seq ?? 0, block.nextElementSibling]);
  }
}

/** @param {Row} row @returns {Promise<any>} Nothing, if the row has no detail. */
async function detailOf(row) {
  if (IS_CONSOLE) return fetchJson(`detail/${row.seq}`);
  const block = detailBlocks.find(([last]) => last >= row.seq)?.[1];
  return JSON.parse(block?.textContent ?? "{}")[row.seq];
}

/** Moves the token out of the address bar, and keeps it for a reload of this tab. */
function takeToken() {
  const token = /^#token=(\w+)$/.exec(location.hash)?.[1];
  if (!token) return;
  sessionStorage.setItem("token", token);
  history.replaceState(null, "", "/");
}

/** @param {string} path @param {unknown} [body] */
async function fetchJson(path, body) {
  const headers = {
    authorization: `Bearer ${sessionStorage.getItem("token")}`,
    "content-type": "application/json",
  };
  const request = body ? { method: "POST", headers, body: JSON.stringify(body) } : { headers };
  const response = await fetch(`/${path}`, request).catch(() => {
    throw new Error(
      `The ${MODE} has stopped. Run \`sakshi ${MODE}\` again, and open the address that it prints.`,
    );
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

/** @param {unknown} error */
function causeOf(error) {
  return error instanceof Error ? error.message : String(error);
}

/** @param {number} ms */
function pause(ms) {
  return new Promise((resolve) => setTimeout(resolve, ms));
}

/**
 * Takes in the journal's new events for as long as the page is open.
 * @param {(hasAll: boolean) => void} changed
 */
async function followJournal(changed) {
  for (let after = 0; ;) {
    try {
      /** @type {{cover: Cover, rows: Row[], upto: number} | null} */
      const news = await fetchJson(`news/${after}`);
      if (!news) {
        showMessage("title", "Waiting for the project’s first server…");
        continue;
      }
      // The rows on the page then belong to another journal, or have been shredded.
      const known = rowStore.cover ?? news.cover;
      if (known.journal !== news.cover.journal || known.contents !== news.cover.contents)
        location.reload();
      showMessage("trouble", "");
      rowStore.cover = news.cover;
      news.rows.forEach((row) => rowStore.put(row));
      if (news.upto !== after || after === 0) changed(news.upto >= news.cover.to);
      after = news.upto;
      const progress = `${NUMBERS.format(after)} of ${formatCount(news.cover.to, "event")}`;
      showMessage(
        "backlog",
        after < news.cover.to ? `Still reading the journal: ${progress} are counted below.` : "",
      );
      if (after >= news.cover.to) await pause(NEWS_PAUSE_MS);
    } catch (error) {
      showMessage("trouble", causeOf(error));
      await pause(RETRY_PAUSE_MS);
    }
  }
}

/**
 * Asks again whenever the journal has grown. Such a question reads the whole journal, so a slow
 * answer is followed by a longer pause.
 * @param {string} path
 * @param {(answer: any) => void} take
 */
async function followAnswer(path, take) {
  for (let asked = -1; ;) {
    const began = performance.now();
    const position = rowStore.cover?.to ?? -1;
    if (position !== asked) {
      // `followJournal` tells the operator when the console cannot be reached.
      const answer = await fetchJson(path).catch(() => undefined);
      if (answer) take(answer);
      if (answer) asked = position;
    }
    await pause(Math.max(2 * NEWS_PAUSE_MS, PAUSES_PER_READ * (performance.now() - began)));
  }
}
