//! Rewriting a captured request so that it carries another identity's credentials, and none of the
//! original user's.

use memchr::memmem;
use sakshi_journal::model::{Cookie, Header, RequestHead, is_write};

use super::{
    Role, header_role, is_csrf_name, names,
    shapes::{is_distinctive, is_generated, is_identifier},
    slots::{self, Carrier},
    wallet::{Spot, Wallet, path_segments, request_fields, site_of, without_scheme},
};
use crate::fields::{self, Edit, Field, Place, Syntax};

/// Who sends the request now.
#[derive(Clone, Copy)]
pub enum Party<'a> {
    /// Its own user, with today's values where there are newer ones.
    Original(&'a Wallet),
    /// What only identifies stays the original's, so that the same thing is asked for.
    Other(&'a Wallet),
    /// With its own user and tenant ids too, in case the target wants them to fit its token.
    OtherWithOwnIds(&'a Wallet),
    Nobody,
}

/// A request as another identity would send it.
pub struct Swapped {
    pub head: RequestHead,
    pub body: Vec<u8>,
    pub doubts: Doubts,
}

/// Why a refusal of the swapped request might say nothing of access.
#[derive(Clone, Debug, Default)]
pub struct Doubts {
    /// The original carried nothing that is known as a credential.
    pub had_no_credentials: bool,
    /// A kind of credential that the original used, and the identity does not have.
    pub lacks: Option<String>,
    pub lacks_csrf_token: bool,
    /// The request kept an id of which the identity has another.
    pub kept_an_id: bool,
    /// A value that was swapped, though it may say what is asked for rather than who asks.
    pub unsure: Option<String>,
}

struct Swap<'a> {
    site: String,
    original: &'a Wallet,
    party: Party<'a>,
    /// The identity's cookies for this URL.
    cookies: &'a [&'a Cookie],
    /// Whether the original had a token besides its cookies.
    had_token: bool,
    doubts: Doubts,
}

/// `original` is the wallet of the request's user. `cookies` are the party's for the request's URL.
pub fn swap(
    head: &RequestHead,
    body: &[u8],
    original: &Wallet,
    party: Party,
    cookies: &[&Cookie],
) -> Swapped {
    let mut original = original.clone();
    original.take_request(head, body, false);
    let mut swap = Swap {
        site: site_of(&head.url),
        original: &original,
        party,
        cookies,
        had_token: false,
        doubts: Doubts::default(),
    };
    let [in_query, in_body] = request_fields(head, body);
    let mut url_edits = swap.fields(&in_query, true);
    url_edits.extend(swap.path(&head.url));
    let body_edits = swap.fields(&in_body, false);
    let url = swap.sweep(head.url.as_bytes(), url_edits);
    let body = swap.sweep(body, body_edits);
    let mut headers = swap.headers(head);
    headers.extend(swap.cookie_header(head));
    Swapped {
        head: RequestHead {
            url: String::from_utf8_lossy(&url).into(),
            headers,
            ..head.clone()
        },
        body,
        doubts: swap.doubts,
    }
}

impl<'a> Party<'a> {
    pub fn wallet(self) -> Option<&'a Wallet> {
        match self {
            Self::Original(wallet) | Self::Other(wallet) | Self::OtherWithOwnIds(wallet) => {
                Some(wallet)
            }
            Self::Nobody => None,
        }
    }
}

impl<'a> Swap<'a> {
    fn wallet(&self) -> Option<&'a Wallet> {
        self.party.wallet()
    }

    /// Whether an id stays the original's, where the party has `own`.
    fn keeps_id(&mut self, value: &str, own: Option<&str>) -> bool {
        let differs = own.is_some_and(|own| own != value);
        self.doubts.kept_an_id |= differs && matches!(self.party, Party::Other(_));
        !matches!(self.party, Party::OtherWithOwnIds(_)) || !differs
    }

    /// What the party has at a spot where the original user has this value.
    fn counterpart(&self, value: &str) -> Option<String> {
        let wallet = self.wallet()?;
        let spots = self.original.spots_of(value);
        let found = spots.iter().find_map(|spot| wallet.get(&self.site, spot))?;
        Some(without_scheme(&found).into())
    }

    /// The party's token in place of the original's, or nothing.
    fn token(&mut self, spot: Spot, value: &str, what: impl FnOnce() -> String) -> String {
        self.had_token = true;
        let bare = without_scheme(value);
        let own = self
            .wallet()
            .and_then(|wallet| wallet.get(&self.site, &spot));
        let found = own.or_else(|| Some(value.replace(bare, &self.counterpart(bare)?)));
        match (found, self.party) {
            (Some(found), _) => found,
            (None, Party::Original(_)) => value.into(),
            (None, Party::Other(_) | Party::OtherWithOwnIds(_)) => {
                self.doubts.lacks.get_or_insert_with(what);
                String::new()
            }
            (None, Party::Nobody) => String::new(),
        }
    }

    fn csrf_token(&mut self, spot: Spot, value: &str) -> String {
        let has_cookie = self
            .original
            .jar
            .iter()
            .any(|cookie| is_csrf_name(&cookie.name));
        let Some(wallet) = self.wallet() else {
            // A CSRF cookie and its token are no login. Without them, an anonymous request would be
            // stopped before the access check.
            return if has_cookie {
                value.into()
            } else {
                String::new()
            };
        };
        let cookie = |is_wanted: &dyn Fn(&str) -> bool| {
            let cookie = self.cookies.iter().find(|cookie| is_wanted(&cookie.name))?;
            Some(slots::cookie_value(&cookie.value).into_owned())
        };
        let mirrored = self.original.spots_of(value);
        let found = cookie(&|name| mirrored.contains(&Spot::Cookie(name.into())))
            .or_else(|| wallet.get(&self.site, &spot))
            .or_else(|| wallet.any_csrf_token(&self.site))
            .or_else(|| cookie(&is_csrf_name));
        if matches!(self.party, Party::Original(_)) {
            return found.unwrap_or_else(|| value.into());
        }
        self.doubts.lacks_csrf_token |= found.is_none();
        found.unwrap_or_default()
    }

    fn fields(&mut self, fields: &[Field], in_query: bool) -> Vec<Edit> {
        let holds_text = |field: &&Field| {
            matches!(
                field.place,
                Place::Pair | Place::JsonString | Place::Markup | Place::Verbatim
            )
        };
        let mut edits = Vec::new();
        for field in fields.iter().filter(holds_text) {
            let value = field.value();
            let new = self.field(&field.name, &value, in_query);
            edits.extend(new.filter(|new| *new != value).map(|new| field.set(&new)));
        }
        edits
    }

    /// The field's new value, if it holds a credential.
    fn field(&mut self, name: &str, value: &str, in_query: bool) -> Option<String> {
        let spot = Spot::Field(name.into());
        let role = names::field_role(name, value, true);
        // The other user's requests may show that a name which says nothing carries their token.
        let carries_own = self.wallet().is_some_and(|wallet| {
            wallet
                .get(&self.site, &spot)
                .is_some_and(|own| wallet.tokens.contains(&own))
        });
        let is_token = self.original.tokens.contains(value)
            || carries_own && is_generated(value)
            || role == Some(Role::Authenticates) && (in_query || names::is_callers_token(name));
        if value.is_empty() {
            None
        } else if role == Some(Role::Csrf) {
            Some(self.csrf_token(spot, value))
        } else if is_token {
            Some(self.token(spot, value, || format!("token for the field `{name}`")))
        } else if role == Some(Role::Password) && self.original.passwords.contains(value) {
            Some(self.token(spot, value, || format!("password for the field `{name}`")))
        } else {
            None
        }
    }

    fn path(&mut self, url: &str) -> Vec<Edit> {
        let mut edits = Vec::new();
        for (before, segment) in path_segments(url) {
            let spot = Spot::Path(before.into());
            let carries_own = self
                .wallet()
                .is_some_and(|wallet| wallet.get(&self.site, &spot).is_some());
            if self.original.tokens.contains(segment) || carries_own && is_generated(segment) {
                let new = self.token(spot, segment, || "token for the path".into());
                edits.push((before.len()..before.len() + segment.len(), new.into_bytes()));
            }
        }
        edits
    }

    /// Makes the edits, and replaces the original user's tokens wherever else they stand, such as
    /// in a `Referer` or in JSON within a form.
    fn sweep(&mut self, bytes: &[u8], edits: Vec<Edit>) -> Vec<u8> {
        let edited = fields::splice(bytes, edits);
        if matches!(self.party, Party::Original(_)) {
            return edited;
        }
        let mut edits = Vec::new();
        let is_shared =
            |token: &String| self.wallet().is_some_and(|own| own.tokens.contains(token));
        for token in self
            .original
            .tokens
            .iter()
            .filter(|token| !is_shared(token))
        {
            for syntax in [Syntax::Json, Syntax::Form] {
                let written = syntax.escape(token);
                for at in memmem::find_iter(&edited, &written) {
                    let new = syntax.escape(&self.counterpart(token).unwrap_or_default());
                    edits.push((at..at + written.len(), new.into_bytes()));
                }
            }
        }
        fields::splice(&edited, edits)
    }

    fn headers(&mut self, head: &RequestHead) -> Vec<Header> {
        // On a read, the original's validator would turn the answer into an empty 304. On a write
        // it is a condition, such as "only if this does not exist yet", and must stay.
        let is_validator = |header: &Header| {
            !is_write(&head.method)
                && (header.is("if-none-match") || header.is("if-modified-since"))
        };
        let mut headers = Vec::new();
        for header in &head.headers {
            if header.is("cookie") || is_validator(header) {
                continue;
            }
            let name = &header.name;
            let text = header.text();
            let spot = Spot::Header(name.to_lowercase());
            let role = header_role(name, &text).filter(|_| !slots::holds_url(name));
            let value = match role {
                None if names::is_party_header(name) => {
                    let own = self
                        .wallet()
                        .and_then(|wallet| wallet.get(&self.site, &spot));
                    match self.keeps_id(&text, own.as_deref()) {
                        true => text.into_owned(),
                        false => own.unwrap_or_default(),
                    }
                }
                None | Some(Role::Identifies) => {
                    let swept = self.sweep(&header.value, Vec::new());
                    self.had_token |= swept != header.value && !slots::holds_url(name);
                    headers.push(Header::new(name, swept));
                    continue;
                }
                Some(Role::Csrf) => self.csrf_token(spot, &text),
                Some(Role::Authenticates | Role::Password) => {
                    self.token(spot, &text, || format!("`{name}` header"))
                }
            };
            if !value.is_empty() {
                headers.push(Header::new(name, value));
            }
        }
        headers
    }

    /// Call it last: what the cookies mean depends on whether there was a token too.
    fn cookie_header(&mut self, head: &RequestHead) -> Option<Header> {
        let sent = SentCookie::of(head);
        let has_session = sent
            .iter()
            .any(|cookie| cookie.role == Some(Role::Authenticates));
        let has_sure_credential = self.had_token
            || sent.iter().any(|cookie| {
                names::is_session_cookie(&cookie.name)
                    || is_generated(&cookie.value)
                        && !is_identifier(&cookie.value)
                        && cookie.role == Some(Role::Authenticates)
            });
        self.doubts.had_no_credentials =
            !self.had_token && sent.iter().all(|cookie| is_csrf_name(&cookie.name));

        let mut pairs: Vec<(String, String)> = self
            .cookies
            .iter()
            .map(|cookie| (cookie.name.clone(), cookie.value.clone()))
            .collect();
        for SentCookie {
            name,
            value,
            role,
            is_preference,
        } in sent
        {
            let own = pairs
                .iter()
                .find(|(own, _)| *own == name)
                .map(|(_, own)| own.clone());
            let is_spare = role == Some(Role::Authenticates)
                && has_sure_credential
                && !names::is_session_cookie(&name);
            let stays = match (self.party, role) {
                (Party::Original(_), _) => own.is_none(),
                (Party::Nobody, Some(Role::Csrf)) => true,
                _ if is_preference => true,
                // With nothing else to go by, an id is how the application knows its user.
                (_, Some(Role::Identifies)) => {
                    (has_session || self.had_token) && self.keeps_id(&value, own.as_deref())
                }
                (Party::Other(_) | Party::OtherWithOwnIds(_), _)
                    if is_spare && !is_distinctive(&value) =>
                {
                    own.is_some() && self.keeps_id(&value, own.as_deref())
                }
                _ => false,
            };
            if stays {
                pairs.retain(|(own, _)| *own != name);
                pairs.push((name, value));
            } else if is_spare
                && (is_identifier(&value) || !is_generated(&value))
                && is_distinctive(&value)
                && own.is_some_and(|own| own != value)
            {
                self.doubts
                    .unsure
                    .get_or_insert(format!("the cookie `{name}`"));
            }
        }
        if let Party::Other(wallet) = self.party {
            let has_own = self
                .cookies
                .iter()
                .any(|cookie| !is_csrf_name(&cookie.name));
            if has_session && !self.had_token && !has_own {
                self.doubts
                    .lacks
                    .get_or_insert("cookie for this address".into());
                // Applications that take a session often take a token too.
                if let Some(token) = wallet.get(&self.site, &Spot::Header("authorization".into())) {
                    return Some(Header::new("Authorization", token));
                }
            }
        }
        let pair = |(name, value): (String, String)| {
            if name.is_empty() {
                value
            } else {
                format!("{name}={value}")
            }
        };
        let line = pairs.into_iter().map(pair).collect::<Vec<_>>().join("; ");
        (!line.is_empty()).then(|| Header::new("Cookie", line))
    }
}

/// A cookie of the original request, as it was written.
struct SentCookie {
    name: String,
    value: String,
    role: Option<Role>,
    is_preference: bool,
}

impl SentCookie {
    fn of(head: &RequestHead) -> Vec<Self> {
        let mut sent = Vec::new();
        for header in head.headers.iter().filter(|header| header.is("cookie")) {
            let line = header.text();
            slots::of_header(Carrier::RequestHeader, "cookie", &line, &mut |slot| {
                sent.push(Self {
                    name: slot.name.into(),
                    value: line[slot.range.clone()].into(),
                    role: slot.role(),
                    is_preference: slot.is_preference(),
                });
            });
        }
        sent
    }
}
