// Lists the notes.
for (const block of document.querySelectorAll("script.rows")) {
  for (const row of JSON.parse(block.textContent)) {
    if (row.kind === "note") document.querySelector("main")?.append(row.text);
  }
}
