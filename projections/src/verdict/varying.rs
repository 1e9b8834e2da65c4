//! What merely varies between any two runs, and is blanked before they are compared:
//! generated ids, tokens and times.

use std::sync::LazyLock;

use regex::{Captures, Regex};

const ID: &str = "{id}";

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// A UUID, a hash or a token, as opposed to a word, or a name with a number such as `oauth2`.
pub fn is_generated_word(word: &str) -> bool {
    let digits = word.bytes().filter(u8::is_ascii_digit).count();
    let digit_runs = word
        .split(|character: char| !character.is_ascii_digit())
        .filter(|run| !run.is_empty())
        .count();
    let capitals_within = word
        .as_bytes()
        .windows(2)
        .filter(|pair| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase());
    match word.len() {
        8.. if digits > 0
            && word
                .bytes()
                .all(|byte| byte.is_ascii_hexdigit() || byte == b'-') =>
        {
            true
        }
        12.. => digit_runs >= 3 || digit_runs + capitals_within.count() >= 5,
        _ => false,
    }
}

fn blank_words(text: &str, is_id: impl Fn(&str) -> bool) -> String {
    static WORD: LazyLock<Regex> = LazyLock::new(|| pattern(r"[A-Za-z0-9_-]+|\[#[0-9a-f]{8}\]"));
    WORD.replace_all(text, |word: &Captures| {
        if word[0].starts_with("[#") || is_id(&word[0]) {
            ID.into()
        } else {
            word[0].to_owned()
        }
    })
    .into()
}

/// In an address, any number is taken for an id.
pub fn steady_address(address: &str) -> String {
    blank_words(address, |word| {
        is_generated_word(word) || word.bytes().all(|byte| byte.is_ascii_digit())
    })
}

static TIME: LazyLock<Regex> = LazyLock::new(|| {
    let clock =
        r"[0-9]{1,2}:[0-9]{2}(:[0-9]{2}(\.[0-9]+)?)?(Z|[+-][0-9]{2}:[0-9]{2}| ?([ap]\.m\.|[AP]M))?";
    let units = "second|sec|minute|min|hour|day|week|month|year";
    let age = format!(r"\b([0-9][0-9/ ]*|an? )({units})s? ago\b|\bjust now\b");
    pattern(&format!(
        "[0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}}([T ]{clock})?|{clock}|{age}"
    ))
});

pub fn without_times(text: &str) -> std::borrow::Cow<'_, str> {
    TIME.replace_all(text, " ")
}

/// In text, a short number is content: a price, or a count.
pub fn steady_text(text: &str) -> String {
    blank_words(&TIME.replace_all(text, "{time}"), is_generated_word)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_tokens_and_times_are_blanked_and_names_are_kept() {
        assert_eq!(
            steady_address("/v2/oauth2/orders/17/edit?page=3"),
            "/v2/oauth2/orders/{id}/edit?page={id}"
        );
        assert_eq!(
            steady_address("/d/3f2a9c1e-77b0-4c55-9d1e-0a6b5c4d3e2f.pdf"),
            "/d/{id}.pdf"
        );
        assert_eq!(
            steady_address("/reset/Zk3pQw8LmN2xYt/getUserByName"),
            "/reset/{id}/getUserByName"
        );
        assert_eq!(
            steady_text("Paid 25 on 2027-01-31T14:05:00Z, ref 9f86d081884c"),
            "Paid 25 on {time}, ref {id}"
        );
        assert_eq!(steady_text("1 1/4 hours ago, a day ago"), "{time}, {time}");
        assert_eq!(
            steady_text("user042 defaced it at 9:41 a.m."),
            "user042 defaced it at {time}"
        );
    }
}
