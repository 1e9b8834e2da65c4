//! Requests that the agent has previewed, each waiting to be sent with its one-time token.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use sakshi_journal::{ContextId, ExchangeId, model::RequestHead, random_hex};

const TOKEN_LIFETIME: Duration = Duration::from_secs(300);
const MAX_PREVIEWS: usize = 100;

/// A request, exactly as it was previewed.
pub(crate) struct PendingResend {
    pub head: RequestHead,
    pub body: Vec<u8>,
    pub from: Option<ExchangeId>,
    pub context: Option<ContextId>,
}

/// The pending requests by token, with the time of their preview. A restart forgets them.
#[derive(Default)]
pub(crate) struct Previews(Mutex<HashMap<String, (Instant, PendingResend)>>);

impl Previews {
    /// Returns the request's token. If there are too many, the oldest is dropped.
    pub fn insert(&self, request: PendingResend) -> String {
        let token = format!("send_{}", random_hex());
        let mut previews = self.0.lock();
        previews.retain(|_, (made, _)| made.elapsed() < TOKEN_LIFETIME);
        if previews.len() >= MAX_PREVIEWS {
            let oldest = previews.values().map(|(made, _)| *made).min();
            previews.retain(|_, (made, _)| Some(*made) != oldest);
        }
        previews.insert(token.clone(), (Instant::now(), request));
        token
    }

    /// Uses the token up.
    pub fn take(&self, token: &str) -> Option<PendingResend> {
        let (made, request) = self.0.lock().remove(token)?;
        (made.elapsed() < TOKEN_LIFETIME).then_some(request)
    }
}
