// What the page shows of credentials and sealed content, and what it cannot hide.

const CAVEATS = {
  masked: "",
  revealed: "This report shows cookie and token values. Handle it as you would a password.",
  unmasked:
    "UNMASKED: this report shows passwords, secret variables, cookies and tokens. " +
    "Anyone who reads it can use them.",
  sealed:
    "The data key was not at hand, so only the open envelopes are shown: " +
    "nothing that is sealed, such as paths, queries, headers, bodies and text.",
  shredded:
    "This project was shredded. Its trail remains; queries, headers, bodies and text are gone, " +
    "and so are sealed paths unless they were kept.",
};

const FORMAT_1_CAVEAT =
  "This record has events in journal format 1. Their paths stay readable without the data key, " +
  "also after shredding, and credentials in their pictures are not covered.";

/** @param {Cover["contents"]} contents */
function showCaveat(contents) {
  showMessage("caveat", CAVEATS[contents]);
  byId("caveat").className = contents === "unmasked" ? "banner bad alarm" : "banner warn";
}

/** @param {Cover} cover @returns {Child[]} */
function maskingLines({ masking, has_format_1 }) {
  const withoutKey = "Without the data key no content shows. Origins and methods are not masked.";
  return [make("p", "", masking ?? withoutKey), has_format_1 && make("p", "warn", FORMAT_1_CAVEAT)];
}
