//! Learning which user each cookie and token belongs to.
//!
//! A new value belongs to the login whose request got it or first carried it. Logging in or out
//! begins another login. A capture names one.

use std::collections::{HashMap, HashSet};

use sakshi_journal::{
    ContextId, ExchangeId, Kind, Seq, kind,
    model::{Header, Identity, KeptAs, RequestHead},
};
use serde::{Deserialize, Serialize};

use super::Step;
use crate::{
    Result,
    credentials::{
        Role, names,
        owners::{Carried, LoginId, NameSource, OwnerFact, Owners},
        slots::{self, Slot},
    },
    fields::Syntax,
    verdict::intent::{is_login_address, is_logout_address},
};

/// A login's form is no longer.
const FORM_BYTES: usize = 64 << 10;
/// The name of a context that nobody named.
const UNNAMED_CONTEXT: &str = "default";

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Logins {
    /// Each with the event that showed it.
    pub facts: Vec<(Seq, OwnerFact)>,
    owners: Owners,
    current: HashMap<ContextId, LoginId>,
    /// The origins from which a login has had cookies.
    sites: HashSet<(LoginId, String)>,
    /// The fingerprints of the values that some capture held.
    captured: HashSet<u64>,
    unanswered: HashMap<ExchangeId, Unanswered>,
}

/// What a request's answer is read by.
#[derive(Serialize, Deserialize)]
struct Unanswered {
    context: Option<ContextId>,
    origin: String,
    login: Option<LoginId>,
    attempt: Option<Attempt>,
    logs_out: bool,
    /// The names and fingerprints of its cookies, if it logs in or out.
    cookies: Vec<(String, u64)>,
}

/// A password that was sent to log in.
#[derive(Serialize, Deserialize)]
struct Attempt {
    user: Option<String>,
}

impl Step<'_> {
    fn state(&mut self, fact: OwnerFact) {
        let logins = &mut self.learner.logins;
        logins.owners.apply(&fact);
        logins.facts.push((self.event.seq, fact));
    }

    fn hold(&mut self, value: u64, login: Option<LoginId>, since: Seq) {
        self.state(OwnerFact::Holds {
            value,
            login,
            since,
        });
    }

    fn name(&mut self, login: LoginId, name: &str, source: NameSource) {
        let name = name.into();
        self.state(OwnerFact::Named {
            login,
            name,
            source,
        });
    }

    /// Gives the login those of the values that have no owner yet.
    fn adopt(&mut self, login: LoginId, values: &[Carried]) {
        for value in values {
            if value.is_distinctive && !self.learner.logins.owners.knows(value) {
                self.hold(value.fingerprint, Some(login), 0);
            }
        }
    }

    fn begin_login(&mut self, context: Option<ContextId>) -> LoginId {
        let login = LoginId(self.event.seq);
        if let Some(context) = context {
            self.learner.logins.current.insert(context, login);
        }
        login
    }

    /// Until it shows otherwise, a context is who its name says.
    pub(super) fn context_opened(&mut self) -> Result<()> {
        let name = self.record.payload::<kind::ContextOpened>(self.event)?;
        let login = self.begin_login(Some(ContextId(self.event.seq)));
        let name = if name == UNNAMED_CONTEXT { "" } else { &name };
        self.name(login, name, NameSource::Context);
        Ok(())
    }

    pub(super) fn identity_applied(&mut self, context: ContextId) {
        self.begin_login(Some(context));
    }

    pub(super) fn owned_request(&mut self, head: &RequestHead) {
        let Kind::Request {
            context,
            action,
            origin,
            decision,
            ..
        } = &self.event.kind
        else {
            return;
        };
        if !decision.passes() {
            return;
        }
        // What a tool sends does not pass through the context's jar.
        let context = context.filter(|_| action.is_none());
        let carried = Carried::by(self.record, head);
        let logins = &mut self.learner.logins;
        let known = logins.owners.logins(&carried, self.event.seq);
        let current = context.and_then(|context| logins.current.get(&context).copied());
        let login = match known.last() {
            Some(_) if current.is_some_and(|current| known.contains(&current)) => current,
            Some(newest) => Some(*newest),
            None => current.filter(|_| carried.iter().any(|value| value.is_distinctive)),
        };
        if let Some(login) = login.filter(|_| context.is_some()) {
            self.adopt(login, &carried);
        }
        let attempt = self.attempt(head, login);
        let logs_out = is_logout_address(&head.url);
        let changes_user = logs_out || attempt.is_some();
        let cookies = carried
            .into_iter()
            .filter(|value| changes_user && value.is_distinctive)
            .filter_map(|value| Some((value.cookie?, value.fingerprint)))
            .collect();
        let unanswered = Unanswered {
            context,
            origin: origin.clone(),
            login,
            attempt,
            logs_out,
            cookies,
        };
        let exchange = ExchangeId(self.event.seq);
        self.learner.logins.unanswered.insert(exchange, unanswered);
    }

    /// A user who is logged in also sends passwords, to change one or to make another user.
    fn attempt(&self, head: &RequestHead, login: Option<LoginId>) -> Option<Attempt> {
        if self.event.size == 0 {
            return None;
        }
        let owners = &self.learner.logins.owners;
        let is_logged_in =
            login.is_some_and(|login| owners.name_source(login) >= Some(NameSource::Form));
        if is_logged_in && !is_login_address(&head.url) {
            return None;
        }
        let content = self.record.content(self.event).read_as(&head.headers);
        let body = content.start(FORM_BYTES).bytes;
        let mut passwords = 0;
        let mut user = None;
        slots::of_body(&Syntax::of_request(head, &body)?, &body, &mut |slot| {
            if slot.role() == Some(Role::Password) {
                passwords += 1;
            } else if user.is_none() && !slot.value.is_empty() && names::is_login_name(slot.name) {
                user = Some(slot.value.to_owned());
            }
        });
        (passwords == 1).then_some(Attempt { user })
    }

    pub(super) fn owned_response(&mut self, exchange: ExchangeId, status: u16, headers: &[Header]) {
        let Some(request) = self.learner.logins.unanswered.remove(&exchange) else {
            return;
        };
        let issued = Carried::issued_by(self.record, headers);
        let login = match &request.attempt {
            Some(attempt) if status < 400 => {
                let is_api =
                    Header::find(headers, "content-type").is_some_and(|kind| kind.contains("json"));
                let is_accepted = status >= 300 || is_api || !issued.is_empty();
                Some(self.logged_in(&request, attempt, &issued, is_accepted))
            }
            _ if request.logs_out && status < 400 => {
                let visitor = self.begin_login(request.context);
                self.name(visitor, "", NameSource::Visitor);
                // The ended session stays its user's. What is left in the jar is no user's.
                let is_left = |name: &String| {
                    !headers.iter().any(|header| {
                        header.is("set-cookie") && header.text().starts_with(&format!("{name}="))
                    })
                };
                for (_, fingerprint) in request.cookies.iter().filter(|(name, _)| is_left(name)) {
                    self.hold(*fingerprint, None, self.event.seq);
                }
                Some(visitor)
            }
            _ if issued.is_empty() => None,
            _ => request.login.or_else(|| self.first_cookies(&request)),
        };
        if let Some(login) = login {
            self.learner.logins.sites.insert((login, request.origin));
            self.adopt(login, &issued);
        }
    }

    pub(super) fn owned_end(&mut self, exchange: ExchangeId) {
        self.learner.logins.unanswered.remove(&exchange);
    }

    /// The login that gets cookies for a request that carried none. If it had some from there
    /// before, they are gone, and so is its user.
    fn first_cookies(&mut self, request: &Unanswered) -> Option<LoginId> {
        let logins = &self.learner.logins;
        let current = *logins.current.get(&request.context?)?;
        match logins.sites.contains(&(current, request.origin.clone())) {
            true => Some(self.begin_login(request.context)),
            false => Some(current),
        }
    }

    fn logged_in(
        &mut self,
        request: &Unanswered,
        attempt: &Attempt,
        issued: &[Carried],
        is_accepted: bool,
    ) -> LoginId {
        let logins = &self.learner.logins;
        let before = request
            .context
            .and_then(|context| logins.current.get(&context).copied());
        let is_first =
            |before: &LoginId| logins.owners.name_source(*before) == Some(NameSource::Context);
        let visitor = before.filter(is_first);
        let label = request.context.and_then(|context| {
            self.record
                .payload::<kind::ContextOpened>(&self.record.known(context.0).ok()?)
                .ok()
        });
        let label = label.filter(|label| !label.is_empty() && label != UNNAMED_CONTEXT);
        if let Some(visitor) = visitor {
            self.name(visitor, "", NameSource::Visitor);
        }
        let login = self.begin_login(request.context);
        if is_accepted {
            let name = match (&attempt.user, label) {
                (Some(user), Some(label))
                    if user.to_lowercase().contains(&label.to_lowercase()) =>
                {
                    label
                }
                (Some(user), _) => user.clone(),
                (None, label) => label.filter(|_| visitor.is_some()).unwrap_or_default(),
            };
            self.name(login, &name, NameSource::Form);
            if let Some(user) = attempt.user.clone() {
                self.state(OwnerFact::LoggedInAs { login, user });
            }
        }
        // A cookie that outlasts a login is either its session, or else no user's.
        let holder = issued.is_empty().then_some(login);
        for (name, fingerprint) in &request.cookies {
            let replacement = issued.iter().find(|new| new.cookie.as_ref() == Some(name));
            match replacement {
                Some(new) if new.fingerprint != *fingerprint => {}
                Some(_) => self.hold(*fingerprint, Some(login), self.event.seq),
                None => self.hold(*fingerprint, holder, self.event.seq),
            }
        }
        login
    }

    pub(super) fn owned_capture(&mut self, identity: &Identity) {
        let Kind::IdentityCaptured { context, kept_as } = self.event.kind else {
            return;
        };
        let source = match kept_as {
            KeptAs::Profile => NameSource::Profile,
            KeptAs::State | KeptAs::Journey(_) => NameSource::Capture,
            KeptAs::Trace(_) => return,
        };
        let mut held = Vec::new();
        slots::of_identity(identity, &mut |slot: Slot| {
            held.extend(Carried::of(self.record, &slot))
        });
        if held.iter().any(|value| value.is_distinctive) {
            held.retain(|value| value.is_distinctive);
        }
        let at = self.event.seq;
        let login = self
            .captured_login(&held, &identity.name, context)
            .unwrap_or(LoginId(at));
        if let Some(context) = context {
            self.learner.logins.current.insert(context, login);
        }
        if !identity.name.is_empty() {
            self.name(login, &identity.name, source);
        }
        for value in &held {
            let logins = &mut self.learner.logins;
            let is_new = logins.captured.insert(value.fingerprint);
            match logins.owners.holder(value, at) {
                Some(holder) if logins.owners.is_same_user(holder, login) => {}
                None if logins.owners.knows(value) => {}
                _ if is_new => self.hold(value.fingerprint, Some(login), 0),
                _ => self.hold(value.fingerprint, None, 0),
            }
        }
    }

    /// The login that a capture is of, unless that was captured before as somebody else, with
    /// another session.
    fn captured_login(
        &self,
        held: &[Carried],
        name: &str,
        context: Option<ContextId>,
    ) -> Option<LoginId> {
        let logins = &self.learner.logins;
        let owners = &logins.owners;
        let current = context.and_then(|context| logins.current.get(&context).copied());
        let login = owners.logins(held, self.event.seq).pop().or(current)?;
        let was_captured = |value: &Carried| logins.captured.contains(&value.fingerprint);
        let is_same_session = held.iter().all(was_captured)
            || held
                .iter()
                .any(|value| value.is_session && was_captured(value));
        let is_renamed = owners.is_captured(login) && owners.name(login) != Some(name);
        (is_same_session || !is_renamed).then_some(login)
    }
}
