//! The viewer's page, assembled from the files in `viewer/`. A report embeds its data in the page;
//! the console serves the same page, which then fetches its data.

use aws_lc_rs::digest::{SHA256, digest};
use base64::prelude::{BASE64_STANDARD, Engine};

macro_rules! concat_files {
    ($($file:literal),*) => { concat!($(include_str!(concat!("../viewer/", $file))),*) };
}

const BODY: &str = concat_files!("body.html");
const STYLE: &str = concat_files!(
    "base.css",
    "front.css",
    "timeline.css",
    "detail.css",
    "live.css",
    "print.css"
);
const SCRIPT: &str = concat!(
    "\"use strict\";\n",
    concat_files!(
        "dom.js",
        "format.js",
        "rows.js",
        "lines.js",
        "folding.js",
        "source.js",
        "verdict.js",
        "masking.js",
        "front.js",
        "tested.js",
        "findings.js",
        "access.js",
        "changes.js",
        "search.js",
        "period.js",
        "filter.js",
        "address.js",
        "axis.js",
        "list.js",
        "exchange.js",
        "detail.js",
        "input.js",
        "live.js",
        "command.js",
        "playback.js",
        "main.js"
    )
);

/// Where the page's data comes from.
#[derive(Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Mode {
    Report,
    Console,
    Playback,
}

/// Only the viewer's own script and style run, no string can become markup, and a report loads
/// nothing.
fn content_security_policy(mode: Mode) -> String {
    let hash = |text: &str| BASE64_STANDARD.encode(digest(&SHA256, text.as_bytes()));
    format!(
        "default-src 'none'; script-src 'sha256-{}'; style-src 'sha256-{}'; \
         img-src data:; connect-src {}; base-uri 'none'; form-action 'none'; \
         require-trusted-types-for 'script'",
        hash(SCRIPT),
        hash(STYLE),
        if mode == Mode::Report {
            "'none'"
        } else {
            "'self'"
        }
    )
}

/// The HTML that comes before a report's data.
pub fn opening(mode: Mode) -> String {
    format!(
        "<!doctype html>\n<html lang=\"en\" data-mode=\"{mode}\">\n<meta charset=\"utf-8\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"{}\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <link rel=\"icon\" href=\"data:,\">\n<title>Sakshi</title>\n\
         <style>{STYLE}</style>\n{BODY}",
        content_security_policy(mode)
    )
}

/// The HTML that comes after a report's data.
pub fn closing() -> String {
    format!("<script>{SCRIPT}</script>\n</html>\n")
}

/// The whole page as the console serves it, without data.
pub fn console_page() -> String {
    opening(Mode::Console) + &closing()
}

pub fn playback_page() -> String {
    opening(Mode::Playback) + &closing()
}
