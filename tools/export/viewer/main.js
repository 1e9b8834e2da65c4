// Starts the viewer.

/** Selects the first action that caused a write, and leaves the address as it is. */
function selectFirst() {
  const write = listed.find((row) => isWrite(row) && row.relation === "caused");
  const first = rowStore.get(write?.action) ?? listed[0];
  if (first) showRow(first);
}

function showAll() {
  showFrontPage();
  showTimeline();
  const selected = rowStore.get(selectedSeq);
  if (selected) showDetail(selected);
}

function startReading() {
  startFilter();
  startAxis();
  startList();
  startAddress();
  onClickOf("enlarge", (_, shot) => enlarge(shot));
  onClickOf("unfold", (name) => {
    unfolded.add(name);
    showAll();
  });
  addEventListener("keydown", (event) => {
    if (event.key === "Escape" && byId("pane").contains(document.activeElement)) leavePane();
    if (event.key !== "/" || event.target instanceof HTMLInputElement) return;
    event.preventDefault();
    byId("search").focus();
  });
  addEventListener("resize", showTimeline);
  addEventListener("beforeprint", () => {
    layOutForPrint();
    showFrontPage();
  });
  addEventListener("afterprint", () => {
    setChildren(byId("paper"));
    showFrontPage();
  });
}

/** Goes to what the address names, if it names anything. */
function openAddress() {
  if (!readAddress()) return false;
  byId("timeline").scrollIntoView();
  if (selectedSeq) enterPane();
  return true;
}

function startReport() {
  startReading();
  readReport();
  showFrontPage();
  if (!openAddress()) selectFirst();
}

function startConsole() {
  startReading();
  followServer();
  followTab();
  let isCaughtUp = false;
  followJournal((hasAll) => {
    showAll();
    if (hasAll && !isCaughtUp) openAddress();
    isCaughtUp ||= hasAll;
  });
  followAnswer("overview", (overview) => {
    rowStore.setOverview(overview);
    showAll();
  });
  followAnswer("recent", (/** @type {Row[]} */ rows) => {
    rows.filter((row) => rowStore.get(row.seq)).forEach((row) => rowStore.put(row));
    showAll();
  });
  followAnswer("verdict", (verdict) => {
    rowStore.verdict = verdict;
    showAll();
  });
}

if (MODE === "report") {
  startReport();
} else {
  takeToken();
  addEventListener("popstate", takeToken);
  showMessage("edition", MODE ?? "");
  if (IS_CONSOLE) startConsole();
  else followPlayback();
}
