//! Masks in a URL. A URL cannot hold their brackets, and a fingerprint's `#` would end its query.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use sakshi_projections::{ShownHeader, fields};

/// A shown URL with its masks percent-encoded. A host allows no encoded brackets either, so a mask
/// there becomes the word `masked`.
pub fn valid_url(shown: &str) -> String {
    static MASK: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\[(secret|#[0-9a-f]{8})\]").expect("the pattern is valid"));
    static HOST: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^(?:[a-zA-Z]+:)?//(?:[^/?]*@)?([^/?]*)").expect("the pattern is valid")
    });
    let host = HOST.captures(shown).and_then(|found| found.get(1));
    let host = host.map(|host| host.range()).unwrap_or_default();
    let replace = |found: &Captures| {
        let mask = found.get_match();
        if host.contains(&mask.start()) {
            "masked".to_owned()
        } else {
            form_urlencoded::byte_serialize(mask.as_str().as_bytes()).collect()
        }
    };
    MASK.replace_all(shown, replace).into_owned()
}

/// The decoded fields of the query of a valid URL.
pub fn query_fields(url: &str) -> Vec<ShownHeader> {
    fields::query_fields(url)
        .into_iter()
        .map(|field| ShownHeader {
            value: field.value().into(),
            name: field.name.into(),
        })
        .collect()
}
