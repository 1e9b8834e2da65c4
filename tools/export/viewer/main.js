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
    if (event.key === "Escape" && part("pane").contains(document.activeElement)) leavePane();
    if (event.key !== "/" || event.target instanceof HTMLInputElement) return;
    event.preventDefault();
    part("search").focus();
  });
  addEventListener("resize", showTimeline);
  addEventListener("hashchange", () => revealRow(seqOf(location.hash)));
  addEventListener("beforeprint", () => {
    listAtLength();
    layOutForPaper();
  });
  addEventListener("afterprint", () => {
    summaryMedium = "screen";
    showSummary();
    fill(part("paper"));
  });
  if (IS_CONSOLE) {
    takeToken();
    addEventListener("hashchange", takeToken);
    fill(part("edition"), "console");
    fill(part("detail"), make("p", "quiet", "Select a row to see its details."));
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
