//! Who is visiting.

use std::collections::VecDeque;

use axum::http::{HeaderMap, header::COOKIE};
use cookie::Cookie;
use parking_lot::Mutex;

use crate::Login;

const COOKIE_NAME: &str = "shop_session";
const MOST_SESSIONS: usize = 1000;

#[derive(Clone)]
pub struct Session {
    id: String,
    pub csrf: String,
    /// Absent until the visitor signs in.
    pub login: Option<Login>,
    pub items: u64,
    pub cents: u64,
}

impl Session {
    pub fn cookie(&self) -> String {
        format!("{COOKIE_NAME}={}; Path=/; HttpOnly; SameSite=Lax", self.id)
    }
}

#[derive(Default)]
pub struct Sessions(Mutex<VecDeque<Session>>);

impl Sessions {
    /// A new session, unless the system has no randomness to give.
    pub fn begin(&self, login: Option<Login>) -> Option<Session> {
        let session = Session {
            id: token()?,
            csrf: token()?,
            login,
            items: 0,
            cents: 0,
        };
        let mut all = self.0.lock();
        all.push_front(session.clone());
        all.truncate(MOST_SESSIONS);
        Some(session)
    }

    pub fn find(&self, headers: &HeaderMap) -> Option<Session> {
        let lines = headers
            .get_all(COOKIE)
            .iter()
            .filter_map(|line| line.to_str().ok());
        let cookie = lines
            .flat_map(Cookie::split_parse)
            .flatten()
            .find(|cookie| cookie.name() == COOKIE_NAME)?;
        self.0
            .lock()
            .iter()
            .find(|session| session.id == cookie.value())
            .cloned()
    }

    /// Returns the session as changed.
    pub fn change(&self, session: Session, change: impl FnOnce(&mut Session)) -> Session {
        let mut all = self.0.lock();
        let Some(kept) = all.iter_mut().find(|kept| kept.id == session.id) else {
            return session;
        };
        change(kept);
        kept.clone()
    }

    pub fn end(&self, session: &Session) {
        self.0.lock().retain(|kept| kept.id != session.id);
    }
}

fn token() -> Option<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes)
        .ok()
        .map(|()| hex::encode(bytes))
}
