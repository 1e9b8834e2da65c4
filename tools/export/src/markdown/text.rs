//! Markdown in which recorded text stays text: it makes no link, picture, markup or table cell.

use std::sync::LazyLock;

use regex::{Captures, Regex};

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// Controls, and the marks that reorder text, as `\u` and their number.
fn visible(text: &str) -> String {
    static HIDDEN: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"[\p{Cc}\u202a-\u202e\u2066-\u2069&&[^\n\t]]"));
    let escape = |mark: &Captures| {
        let escapes = mark[0]
            .chars()
            .map(|mark| format!("\\u{:04x}", mark as u32));
        escapes.collect::<String>()
    };
    HIDDEN
        .replace_all(&text.replace("\r\n", "\n"), escape)
        .into()
}

fn fence(text: &str, least: usize) -> String {
    let longest = text.split(|character| character != '`').map(str::len).max();
    "`".repeat(least.max(longest.unwrap_or_default() + 1))
}

/// On one line, and literal.
pub fn code(text: &str) -> String {
    let text = visible(text).replace('\n', " ");
    let fence = fence(&text, 1);
    let padding = if text.contains('`') { " " } else { "" };
    format!("{fence}{padding}{text}{padding}{fence}")
}

/// Words on one line. An address is set as code, since a reader would make a link of it.
pub fn inline(text: &str) -> String {
    static SPECIAL: LazyLock<Regex> = LazyLock::new(|| {
        let address = r"(?P<address>(?:[\w+.-]+://|\bwww\.|[\w.+-]+@)\S*[^\s.,)]|[\w+.-]+://)";
        pattern(&format!(r"{address}|[\\`*\[\]<>&~#$]|\b_+|_+\b"))
    });
    let escape = |found: &Captures| match found.name("address") {
        Some(address) => code(address.as_str()),
        None => found[0].chars().flat_map(|mark| ['\\', mark]).collect(),
    };
    let text = visible(text).replace(['\n', '\t'], " ");
    SPECIAL.replace_all(text.trim(), escape).into()
}

/// Its lines are kept, and none of them can begin a block.
pub fn paragraphs(text: &str) -> String {
    static BLOCK_START: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[=|:]|^-[^ ]|^-$"));
    let line = |line| BLOCK_START.replace(&inline(line), r"\$0").into_owned();
    text.trim().lines().map(line).collect::<Vec<_>>().join("\n")
}

pub fn code_block(language: &str, text: &str) -> String {
    let fence = fence(text, 3);
    format!("{fence}{language}\n{}\n{fence}", visible(text))
}

/// The cells are Markdown already.
pub fn table(head: &[String], rows: impl Iterator<Item = Vec<String>>) -> String {
    let line = |cells: &[String]| {
        let cells: Vec<_> = cells.iter().map(|cell| cell.replace('|', r"\|")).collect();
        format!("| {} |", cells.join(" | "))
    };
    let mut lines = vec![line(head), format!("|{}", "---|".repeat(head.len()))];
    lines.extend(rows.map(|row| line(&row)));
    lines.join("\n")
}

/// The items are Markdown already.
pub fn list(items: impl IntoIterator<Item = String>) -> String {
    let lines: Vec<_> = items.into_iter().map(|item| format!("- {item}")).collect();
    lines.join("\n")
}

pub fn numbered(steps: &[String]) -> String {
    let line = |(number, step): (usize, &String)| format!("{number}. {}", inline(step));
    (1..).zip(steps).map(line).collect::<Vec<_>>().join("\n")
}

/// As in `2027-01-31 14:05:00`.
pub fn moment(time: &str) -> String {
    time.get(..19).unwrap_or(time).replace('T', " ")
}
