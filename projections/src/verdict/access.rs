//! What one identity's answer says of its access. Status codes mislead: a 403 may be only a CSRF
//! failure, and a 200 only the login page.

use std::{collections::HashMap, sync::LazyLock};

use regex::Regex;
use sakshi_journal::model::{
    AccessVerdict::{self, CsrfRejected, Denied, Differs, LoggedOut, SameAsOriginal},
    Header, Part,
};

use crate::{Exchange, Record, Result};

/// Longer bodies are never called the same.
const COMPARED_BYTES: usize = 32 << 20;

/// Answers whose words agree this far are taken as the same page, shown to another user.
const SAME_FROM: f64 = 0.9;

macro_rules! patterns {
    ($($name:ident $pattern:literal)*) => {$(
        static $name: LazyLock<Regex> =
            LazyLock::new(|| Regex::new($pattern).expect("the pattern is valid"));
    )*};
}

patterns! {
    LOGIN_ADDRESS r"(?ix) (^|[/._-])
        (log[_-]?[io]n|sign[_-]?in|sso|saml|oauth2?|auth|authorize|authenticate|sessions?/new)
        ($|[/._-])"
    REFUSAL_ADDRESS r"(?i)denied|forbidden|unauthori[sz]ed|/403"
    PASSWORD_FIELD r#"(?i)<input[^>]+type\s*=\s*["']?password"#
    MARKUP r"(?is)<script.*?</script>|<style.*?</style>|<[^>]*>"
    CSRF_WORDS "(?i)csrf|xsrf|authenticity.?token|anti.?forgery|request forgery|\
        verification.?token|page expired"
    FAILURE_WORDS "(?i)fail|invalid|missing|mismatch|not match|incorrect|expired|bad|wrong|\
        reject|error"
    LOGIN_WORDS "(?i)not (logged|signed) in|(log|sign) ?in (is )?required|please (log|sign) ?in|\
        not authenticated|unauthenticated|credentials were not provided|session (has )?expired"
    REFUSAL_WORDS "(?i)access denied|permission denied|forbidden|\
        not (allowed|authori[sz]ed|permitted)|(not|n.t) have (the )?permission|\
        insufficient (priv|perm)"
    VOLATILE r"[\w+/=-]{20,}|\d{4}-\d\d-\d\d[T ][\d:.]+Z?|\d\d:\d\d:\d\d"
}

/// A response, with its true and decoded body.
pub struct Response {
    pub status: u16,
    location: String,
    /// Empty if the body is not text.
    body: String,
    /// The body, if it is not text.
    opaque: Vec<u8>,
    is_whole: bool,
}

impl Response {
    /// Absent if the exchange got none.
    pub fn of(record: &Record, exchange: &Exchange) -> Result<Option<Self>> {
        let Some((status, head)) = exchange.status.zip(record.heads(exchange)?.response) else {
            return Ok(None);
        };
        let content = record.body(exchange, Part::Response)?;
        let start = content.start(COMPARED_BYTES);
        let is_text = !start.bytes.contains(&0)
            && (content.format.is_declared_text() || std::str::from_utf8(&start.bytes).is_ok());
        Ok(Some(Self {
            status,
            location: Header::find(&head.headers, "location")
                .unwrap_or_default()
                .into(),
            body: if is_text {
                String::from_utf8_lossy(&start.bytes).into()
            } else {
                String::new()
            },
            opaque: if is_text { Vec::new() } else { start.bytes },
            is_whole: start.is_whole || content.stored_bytes() == 0,
        }))
    }

    /// Markup is left out, since any page of a site may carry a CSRF field.
    fn words(&self) -> String {
        VOLATILE
            .replace_all(
                &MARKUP.replace_all(&self.body, " "),
                |found: &regex::Captures| {
                    if found[0].contains(|character: char| character.is_ascii_digit()) {
                        String::new()
                    } else {
                        found[0].to_owned()
                    }
                },
            )
            .into_owned()
    }

    fn destination(&self) -> &str {
        self.location.split(['?', '#']).next().unwrap_or_default()
    }
}

/// The verdict and its reason. `may_quote` says which of the original's words the reason may name.
pub fn judge(
    original: &Response,
    answer: &Response,
    may_quote: impl Fn(&str) -> bool,
) -> (AccessVerdict, String) {
    let status = answer.status;
    let words = answer.words();
    let original_words = original.words();
    let newly = |pattern: &Regex| pattern.is_match(&words) && !pattern.is_match(&original_words);
    let same_destination = answer.destination().replace(char::is_numeric, "")
        == original.destination().replace(char::is_numeric, "");
    // A revalidated original had the content that a 200 brings.
    let same_status = status == original.status || (original.status, status) == (304, 200);
    let redirected = (300..400).contains(&status) && !same_destination;
    if redirected && LOGIN_ADDRESS.is_match(answer.destination()) {
        (
            LoggedOut,
            format!("it was redirected to the login at {}", answer.destination()),
        )
    } else if status == 419
        || newly(&CSRF_WORDS) && (status >= 400 || FAILURE_WORDS.is_match(&words))
    {
        (
            CsrfRejected,
            format!("the {status} is about a CSRF token, so access was not tested"),
        )
    } else if PASSWORD_FIELD.is_match(&answer.body) && !PASSWORD_FIELD.is_match(&original.body) {
        (LoggedOut, format!("the {status} is a login form"))
    } else if status == 401 && !same_status || newly(&LOGIN_WORDS) {
        (LoggedOut, format!("the {status} asks for a login"))
    } else if [403, 404].contains(&status) && !same_status {
        (
            Denied,
            format!(
                "{status} where the original got {}, with no sign of a CSRF failure or a login",
                original.status
            ),
        )
    } else if redirected && REFUSAL_ADDRESS.is_match(&answer.location) || newly(&REFUSAL_WORDS) {
        (Denied, format!("the {status} says that access is refused"))
    } else if !same_status || redirected {
        (
            Differs,
            format!(
                "{status} {} where the original got {} {}",
                answer.destination(),
                original.status,
                original.destination()
            )
            .replace("  ", " ")
            .trim()
            .into(),
        )
    } else if original.status == 304 {
        (
            Differs,
            "it got content, and the original was a 304 with none to compare".into(),
        )
    } else if !original.is_whole || !answer.is_whole {
        (
            Differs,
            "the same status, but a body is too long or too damaged to compare".into(),
        )
    } else if original.opaque != answer.opaque {
        (Differs, "the same status, and other bytes".into())
    } else if !original.opaque.is_empty() {
        (SameAsOriginal, "the same status, and the same bytes".into())
    } else {
        let (alike, mut missing) = likeness(&original_words, &words);
        missing.retain(|word| may_quote(word));
        let mut reason = format!(
            "the same status, and {:.0}% of the words are the same",
            (alike * 100.0).floor()
        );
        if !missing.is_empty() {
            reason += &format!("; only the original has {missing:?}");
        }
        (
            if alike >= SAME_FROM {
                SameAsOriginal
            } else {
                Differs
            },
            reason,
        )
    }
}

/// The share of words that two texts have in common, in any order, and the first few that the other
/// lacks.
fn likeness<'a>(one: &'a str, other: &'a str) -> (f64, Vec<&'a str>) {
    let words = |text: &'a str| {
        text.split(|character: char| !character.is_alphanumeric())
            .filter(|word| !word.is_empty())
    };
    let mut balance = HashMap::<&str, i64>::new();
    let mut total = 0;
    for (text, weight) in [(one, 1), (other, -1)] {
        for word in words(text) {
            *balance.entry(word).or_default() += weight;
            total += 1;
        }
    }
    let alike = 1.0
        - balance.values().map(|count| count.abs()).sum::<i64>() as f64 / f64::from(total.max(1));
    let missing = words(one)
        .filter(|word| word.len() <= 40 && balance.remove(word).is_some_and(|count| count > 0));
    (alike, missing.take(8).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_verdict_looks_past_the_status_code() {
        let answer = |status, location: &str, body: &str| Response {
            status,
            location: location.into(),
            body: body.into(),
            opaque: Vec::new(),
            is_whole: true,
        };
        let judge = |original: &Response, answer: &Response| judge(original, answer, |_| true);
        let shell = |token: &str, text: &str| {
            format!("<meta name=csrf-token content={token}><h1>{text}</h1>")
        };
        let original = answer(
            200,
            "",
            &shell("a1", "Salaries of all staff at 2027-01-01T10:00:00Z"),
        );
        let cases = [
            (
                answer(
                    200,
                    "",
                    &shell("b2", "Salaries of all staff at 2027-01-01T10:00:07Z"),
                ),
                SameAsOriginal,
            ),
            (answer(200, "", &shell("b2", "Your own salary")), Differs),
            (
                answer(200, "", "<form><input type='password'></form>"),
                LoggedOut,
            ),
            (answer(200, "", &shell("b2", "Access denied")), Denied),
            (
                answer(200, "", r#"{"error":"invalid CSRF token"}"#),
                CsrfRejected,
            ),
            (answer(403, "", &shell("b2", "403")), Denied),
            (
                answer(403, "", "CSRF verification failed. Forbidden"),
                CsrfRejected,
            ),
            (
                answer(
                    403,
                    "",
                    r#"{"detail":"Authentication credentials were not provided."}"#,
                ),
                LoggedOut,
            ),
            (answer(401, "", ""), LoggedOut),
            (answer(302, "/accounts/login/?next=/pay", ""), LoggedOut),
            (answer(302, "/authors/?from=login", ""), Differs),
            (answer(500, "", "Oops"), Differs),
        ];
        for (answer, expected) in cases {
            assert_eq!(
                judge(&original, &answer).0,
                expected,
                "{} {} {}",
                answer.status,
                answer.location,
                answer.body
            );
        }
        let (_, reason) = judge(
            &original,
            &answer(200, "", &shell("b2", "Salaries of staff at")),
        );
        assert!(
            reason.ends_with(r#"only the original has ["all"]"#),
            "{reason}"
        );
        let created = answer(302, "/admin/auth/group/7/", "");
        assert_eq!(
            judge(&created, &answer(302, "/admin/auth/group/8/", "")).0,
            SameAsOriginal
        );
    }
}
