//! Basic, Digest and NTLM logins.
//!
//! Chromium holds a challenged request until somebody answers its prompt. So it gets a challenge
//! only if it has credentials for it. Otherwise the proxy disguises the scheme, the page gets its
//! 401, and the tab remembers what was asked.

use std::collections::HashMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use sakshi_journal::model::{AuthScheme, Challenge};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{
    cdp::Session,
    state::{Context, State, Tab},
};
use crate::origin::origin_of;

/// The credentials that a context's browser keeps, by origin and realm. It cannot be made to forget
/// them.
pub(crate) type HttpLogins = HashMap<(String, String), HttpUser>;

#[derive(Clone, Default, PartialEq)]
pub(crate) struct HttpUser {
    pub name: String,
    /// The login only lets people through to the application, which has users of its own.
    pub is_shared: bool,
}

/// A challenge that got no credentials, or refused them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Unanswered {
    pub origin: String,
    #[serde(flatten)]
    pub challenge: Challenge,
    /// It is the tab's own page that asks.
    pub is_for_page: bool,
}

/// Credentials for the challenges of one origin in one tab.
pub(crate) struct Offer {
    origin: String,
    user: HttpUser,
    password: String,
    pub stage: OfferStage,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum OfferStage {
    Made,
    Given,
    Refused,
}

/// The request that a challenge is for.
pub(super) struct Challenged<'a> {
    pub origin: String,
    pub challenge: &'a Challenge,
    pub had_credentials: bool,
    /// The user that its URL names, unless the browser has tried that one.
    pub user_in_url: Option<String>,
    pub is_for_page: bool,
}

impl Tab {
    /// It holds until it is withdrawn. The next load makes use of it.
    pub fn offer(&mut self, origin: String, user: HttpUser, password: String) {
        self.offer = Some(Offer {
            origin,
            user,
            password,
            stage: OfferStage::Made,
        });
        self.session
            .send_and_forget("Fetch.enable", json!({"handleAuthRequests": true}));
    }

    pub fn withdraw_offer(&mut self) -> Option<OfferStage> {
        let offer = self.offer.take()?;
        self.session.send_and_forget("Fetch.disable", json!({}));
        Some(offer.stage)
    }
}

/// Whether the browser will answer the challenge. If it will not, the tab notes that.
pub(super) fn will_answer(
    context: &mut Context,
    mut tab: Option<&mut Tab>,
    request: Challenged,
) -> bool {
    let Challenged {
        origin,
        challenge,
        had_credentials,
        user_in_url,
        is_for_page,
    } = request;
    let logins = &mut context.http_logins;
    let key = (origin.clone(), challenge.realm.clone());
    let is_refusal = had_credentials && !challenge.goes_on;
    if !is_refusal && logins.contains_key(&key) {
        return true;
    }
    if is_refusal {
        logins.retain(|(at, _), _| *at != origin);
    }
    let offer = tab.as_mut().and_then(|tab| tab.offer.as_mut());
    match offer.filter(|offer| offer.origin == origin) {
        Some(offer)
            if offer.stage == OfferStage::Made
                || offer.stage == OfferStage::Given && !is_refusal =>
        {
            logins.insert(key, offer.user.clone());
            return true;
        }
        Some(offer) => offer.stage = OfferStage::Refused,
        None => {}
    }
    if let Some(name) = user_in_url {
        logins.insert(
            key,
            HttpUser {
                name,
                is_shared: false,
            },
        );
        return true;
    }
    if let Some(tab) = tab.filter(|tab| is_for_page || tab.challenge.is_none()) {
        tab.challenge = Some(Unanswered {
            origin,
            challenge: challenge.clone(),
            is_for_page,
        });
    }
    false
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct AuthRequired {
    request_id: String,
    auth_challenge: Prompt,
}

#[derive(Deserialize)]
struct Prompt {
    origin: String,
    scheme: String,
}

/// Answers the browser's prompt from the tab's offer, or else cancels it.
pub(super) fn answer_prompt(
    state: &mut State,
    session_id: &str,
    session: &Session,
    asked: AuthRequired,
) {
    let origin = origin_of(&asked.auth_challenge.origin);
    let offered = state.tab_of(session_id).and_then(|tab| {
        let offer = tab
            .offer
            .as_mut()
            .filter(|offer| offer.origin == origin && offer.stage != OfferStage::Refused)?;
        offer.stage = OfferStage::Given;
        Some((
            tab.place.context,
            offer.user.name.clone(),
            offer.password.clone(),
        ))
    });
    let answer = match offered {
        None => json!({"response": "CancelAuth"}),
        Some((context, user, password)) => {
            // The browser adds this header unseen. A profile needs it, to send requests as the user.
            if AuthScheme::of(asked.auth_challenge.scheme.as_bytes()) == Some(AuthScheme::Basic)
                && let Some(context) = state.contexts.get_mut(&context)
            {
                let value = format!(
                    "Basic {}",
                    BASE64_STANDARD.encode(format!("{user}:{password}"))
                );
                context.remember_tokens(&origin, HashMap::from([("Authorization".into(), value)]));
            }
            json!({"response": "ProvideCredentials", "username": user, "password": password})
        }
    };
    let params = json!({"requestId": asked.request_id, "authChallengeResponse": answer});
    session.send_and_forget("Fetch.continueWithAuth", params);
}
