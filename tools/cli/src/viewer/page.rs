//! The viewer's page, put together from the files in `tools/viewer`.

use aws_lc_rs::digest::{SHA256, digest};
use base64::prelude::*;

macro_rules! joined {
    ($($file:literal),*) => { concat!($(include_str!(concat!("../../../viewer/", $file))),*) };
}

const BODY: &str = joined!("body.html");
const STYLE: &str = joined!(
    "base.css",
    "summary.css",
    "timeline.css",
    "detail.css",
    "live.css",
    "print.css"
);
const SCRIPT: &str = concat!(
    "\"use strict\";\n",
    joined!(
        "dom.js",
        "words.js",
        "ledger.js",
        "source.js",
        "verdict.js",
        "summary.js",
        "filter.js",
        "axis.js",
        "list.js",
        "exchange.js",
        "detail.js",
        "live.js",
        "main.js"
    )
);

/// Where the page's data comes from.
#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Report,
    Console,
}

/// Only the viewer's own script and style run, no string can become markup, and a report loads
/// nothing.
pub fn policy(mode: Mode) -> String {
    let hash = |text: &str| BASE64_STANDARD.encode(digest(&SHA256, text.as_bytes()));
    format!(
        "default-src 'none'; script-src 'sha256-{}'; style-src 'sha256-{}'; img-src data:; connect-src {}; \
         base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'",
        hash(SCRIPT),
        hash(STYLE),
        if mode == Mode::Console {
            "'self'"
        } else {
            "'none'"
        }
    )
}

/// All that comes before a report's data.
pub fn opening(mode: Mode) -> String {
    format!(
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"{}\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <link rel=\"icon\" href=\"data:,\">\n<title>Sakshi</title>\n<style>{STYLE}</style>\n{BODY}",
        policy(mode)
    )
}

/// All that comes after it.
pub fn closing() -> String {
    format!("<script>{SCRIPT}</script>\n</html>\n")
}
