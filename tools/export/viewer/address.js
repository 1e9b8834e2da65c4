// The page's address holds the selected row, the search and the period, as in `#http_12?q=is:write`.

/** Each parameter, and the field that holds it. */
const ADDRESS_FIELDS = Object.entries({ q: "search", from: "from", to: "to" });

/** @param {"push" | "replace"} how Back returns to where the reader was before a push. */
function writeAddress(how) {
  const filled = ADDRESS_FIELDS.map(([name, id]) => [name, inputById(id).value]);
  const query = String(new URLSearchParams(filled.filter(([, value]) => value)));
  const row = rowStore.get(selectedSeq);
  const address = `#${row ? idOf(row) : ""}${query && `?${query}`}`;
  if (address !== location.hash) history[`${how}State`](null, "", address);
}

/** Shows what the address names. Says whether that is anything. */
function readAddress() {
  const [id, query] = location.hash.slice(1).split(/\?(.*)/s);
  const parameters = new URLSearchParams(query);
  for (const [name, field] of ADDRESS_FIELDS) inputById(field).value = parameters.get(name) ?? "";
  const row = rowStore.withId(id);
  showTimeline();
  if (row) showRow(row);
  else showNoRow(id && unknownId(percentDecoded(id)));
  return Boolean(id || query);
}

/** @param {string} id */
function goToRow(id) {
  const row = rowStore.withId(id);
  if (!row) return;
  // The new entry comes first, so that Back returns to where the page was scrolled.
  history.pushState(null, "", location.hash || "#");
  showRow(row);
  writeAddress("replace");
  byId("timeline").scrollIntoView();
  enterPane();
}

/** @param {string} query */
function goToSearch(query) {
  inputById("search").value = query;
  setPeriod();
  showTimeline();
  showNoRow("");
  writeAddress("push");
  byId("timeline").scrollIntoView();
  byId("list").focus({ preventScroll: true });
}

/** @param {string} id */
function goToSection(id) {
  byId(id).scrollIntoView();
  byId(id).focus({ preventScroll: true });
}

function startAddress() {
  onClickOf("row", goToRow);
  onClickOf("search", goToSearch);
  onClickOf("section", goToSection);
  addEventListener("popstate", readAddress);
}
