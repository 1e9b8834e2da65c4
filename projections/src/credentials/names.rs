//! What the name of a field, header or cookie says of its value. This is the one list of them.

use super::{
    Role,
    shapes::{is_generated, is_identifier},
};
use crate::patterns::patterns;

// All but the first are matched against a name's words, in lower case with one space between them.
patterns! {
    /// Most names hold none of these, and need not be split into words.
    WORTH_A_LOOK = "(?i-u)pass|pw|otp|token|key|secret|sess|sid|jwt|auth|bearer|credential|[cx]srf|\
        forgery|nonce|ticket|sig|code|verifier|assertion|saml";
    CSRF = "[cx]srf|authenticity ?token|request ?verification ?token|anti ?forgery|^wpnonce$";
    PASSWORD = "pass ?(word|wd|phrase|code|wort)|\\b(pwd|pw|t?otp)\\b|\
        ^((user|new|old|current|login|admin|confirm) ?)?pass( ?[0-9])?$";
    TOKEN = "(tokens?|secret|jwt|bearer|authorization|credentials?|sess(ion)? ?id|\
        (api|access|auth|secret|private|session|subscription) ?key)$";
    /// These say something about a credential, or page through a list.
    NOT_THE_VALUE = "\\b(hint|policy|length|strength|url|uri|link|type|at|count|label|error|\
        message|mode|expires|expiry|name|field|algorithm|enabled|required|changed|updated|\
        modified|date|time|age|placeholder|title|description|prompt)$|\
        password id$|^(has|is|show|use|allow|access control)\\b|\
        \\b(page|next|prev|previous|continuation|cursor|sync|idempotency)\\b.*(token|key)$";
    /// These also name ordinary things, so the value must look generated.
    MAYBE_TOKEN = "\\b(session|sess|sid|auth)$";
    /// The same, in a query or a form, where they are how logins and signed links travel.
    MAYBE_TOKEN_IN_URL =
        "\\b(ticket|sig|signature|verifier|assertion|saml ?response)$|^(key|code)$";
    TOKEN_HEADER = "\\b(auth|authentication|session|key)$|^x auth\\b";
    /// Headers that carry generated values which are no credentials.
    TRACING_HEADER = "^(sec (ch|fetch|web ?socket (key|accept|extensions))|if|accept|content)\\b|\
        (id|etag|trace.*|baggage|version|revision|commit|build|hash|md ?5|sha ?[0-9]*|digest|\
        checksum|nonce|action|origin|host|agent|(cache|surrogate|idempotency) key)$";
    SESSION_COOKIE = "sess|sid$|auth|token|jwt|login|remember|secret|ticket";
    ID = "(^| |user|account|tenant|org|u)id$|^(tenant|org|organi[sz]ation|workspace)$|\
        ^(last|current|selected|recent|active)\\b";
    PREFERENCE_COOKIE =
        "(^| )(theme|lang|language|locale|tz|time ?zone|currency|colou?r (scheme|mode))$";
    LOGIN_NAME = "(^| )(user ?(name|id)?|log ?in( ?(name|id))?|e ?mail( address)?|\
        account|identifier|identity|log|u|uid)$";
    CALLERS_TOKEN = "^((access|auth|session) ?token|api ?key|session ?id|jwt)$";
    PARTY_HEADER = "\\b(user|account|tenant|org|organi[sz]ation|customer|workspace)( id| name)?$";
    USER_NAME = "user|login|mail|account|name|^(u|id|uid|identifier|identity)$";
}

/// `X-Api-Key`, `apiKey` and `api_key` all have the words `api key`.
pub(crate) fn words(name: &str) -> String {
    let mut words = String::with_capacity(name.len() + 4);
    let mut previous = ' ';
    for character in name.chars() {
        let character = if character.is_alphanumeric() {
            character
        } else {
            ' '
        };
        if previous.is_lowercase() && character.is_uppercase() {
            words.push(' ');
        }
        if character != ' ' || previous != ' ' {
            words.extend(character.to_lowercase());
        }
        previous = character;
    }
    words.truncate(words.trim_end().len());
    words
}

pub fn is_csrf_name(name: &str) -> bool {
    name == "_token" || WORTH_A_LOOK.is_match(name) && CSRF.is_match(&words(name))
}

/// The role of a field with this name, whatever it holds.
pub fn role_of_name(name: &str) -> Option<Role> {
    if !WORTH_A_LOOK.is_match(name) {
        return None;
    }
    let words = words(name);
    if NOT_THE_VALUE.is_match(&words) {
        None
    } else if is_csrf_name(name) {
        Some(Role::Csrf)
    } else if TOKEN.is_match(&words) {
        Some(Role::Authenticates)
    } else {
        PASSWORD.is_match(&words).then_some(Role::Password)
    }
}

pub(crate) fn field_role(name: &str, value: &str, in_url: bool) -> Option<Role> {
    if !WORTH_A_LOOK.is_match(name) || is_count_of_tokens(name, value) {
        return None;
    }
    role_of_name(name).or_else(|| {
        let words = words(name);
        let in_link = in_url && MAYBE_TOKEN_IN_URL.is_match(&words) && !is_identifier(value);
        let is_token = (in_link || MAYBE_TOKEN.is_match(&words)) && is_generated(value);
        is_token.then_some(Role::Authenticates)
    })
}

/// As in `"max_tokens": 1000`.
fn is_count_of_tokens(name: &str, value: &str) -> bool {
    value.parse::<u32>().is_ok() && words(name).ends_with("tokens")
}

/// The role of a request header other than `Cookie`. One that an application made up counts as a
/// token if its value looks like one, unless its name says what else it is.
pub fn header_role(name: &str, value: &str) -> Option<Role> {
    named_header_role(name).or_else(|| {
        let is_token = !name.eq_ignore_ascii_case("cookie")
            && is_generated(value)
            && !is_identifier(value)
            && !TRACING_HEADER.is_match(&words(name));
        is_token.then_some(Role::Authenticates)
    })
}

pub(crate) fn named_header_role(name: &str) -> Option<Role> {
    if !WORTH_A_LOOK.is_match(name) {
        return None;
    }
    role_of_name(name).or_else(|| {
        let words = words(name);
        let is_token = TOKEN_HEADER.is_match(&words) && !TRACING_HEADER.is_match(&words);
        is_token.then_some(Role::Authenticates)
    })
}

/// A cookie is taken to authenticate, unless its name and its value both say otherwise.
pub(super) fn cookie_role(name: &str, value: &str) -> Role {
    if is_csrf_name(name) {
        Role::Csrf
    } else if is_session_cookie(name) {
        Role::Authenticates
    } else if is_preference_cookie(name, value) || is_id_name(name) && is_identifier(value) {
        Role::Identifies
    } else {
        Role::Authenticates
    }
}

pub(crate) fn is_session_cookie(name: &str) -> bool {
    SESSION_COOKIE.is_match(&words(name))
}

pub(super) fn is_preference_cookie(name: &str, value: &str) -> bool {
    PREFERENCE_COOKIE.is_match(&words(name)) && !is_generated(value)
}

pub(crate) fn is_id_name(name: &str) -> bool {
    ID.is_match(&words(name))
}

pub(super) fn is_user_name(name: &str) -> bool {
    USER_NAME.is_match(words(name).rsplit(' ').next().unwrap_or_default())
}

/// Whether it is the field of a login's form that says who logs in.
pub(super) fn is_login_name(name: &str) -> bool {
    LOGIN_NAME.is_match(&words(name))
}

/// In a body, a token is as likely to be what the request is about, as when it makes a webhook with
/// a secret. Only these are how APIs take the caller's own.
pub(super) fn is_callers_token(name: &str) -> bool {
    CALLERS_TOKEN.is_match(&words(name))
}

/// Whether a header says which user or tenant a request is for.
pub(super) fn is_party_header(name: &str) -> bool {
    let words = words(name);
    !words.starts_with("sec ") && PARTY_HEADER.is_match(&words)
}
