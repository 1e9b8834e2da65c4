// Starts the viewer.

/** Opens on the row that the address names, or else on the first action that caused a write. */
function selectFirst() {
  const named = rowStore.get(seqOf(location.hash));
  const writer = rowStore.get(
    listed.find((row) => isWrite(row) && row.relation === "caused")?.action,
  );
  if (named) revealRow(named.seq);
  else selectAt(writer ? listed.indexOf(writer) : 0);
}

/** @param {Row[]} rows The rows that are new, or that changed. */
function showNews(rows) {
  showSummary();
  showTimeline();
  const selected = rowStore.get(selectedSeq);
  if (
    selected &&
    rows.some((row) => row === selected || row.action === selected.seq || row.kind === "snapshot")
  ) {
    showDetail(selected);
  }
}

function startViewer() {
  startFilter();
  startAxis();
  startList();
  addEventListener("keydown", (event) => {
    if (event.key === "Escape" && byId("pane").contains(document.activeElement)) leavePane();
    if (event.key !== "/" || event.target instanceof HTMLInputElement) return;
    event.preventDefault();
    byId("search").focus();
  });
  addEventListener("resize", showTimeline);
  addEventListener("hashchange", () => revealRow(seqOf(location.hash)));
  addEventListener("beforeprint", () => {
    showFullLists();
    layOutForPrint();
  });
  addEventListener("afterprint", () => {
    summaryMedium = "screen";
    showSummary();
    setChildren(byId("paper"));
  });
  if (IS_CONSOLE) {
    takeToken();
    addEventListener("hashchange", takeToken);
    setChildren(byId("edition"), "console");
    setChildren(byId("detail"), make("p", "quiet", "Select a row to see its details."));
    followTakeovers();
    followJournal(showNews);
    verifyNow();
  } else {
    readReport();
    showNews([]);
    selectFirst();
  }
}

startViewer();
