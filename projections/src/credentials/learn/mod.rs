//! Reading the journal in order, and learning which values are credentials.
//!
//! What is learned from an event depends only on the events before it. So the credentials of an
//! earlier position are simply the first ones of the list, and an export can be rebuilt.
//!
//! This file finds the values in each kind of event, and `values` judges them.

mod authorship;
mod bodies;
mod flow;
mod logins;
mod takeover;
mod values;

use std::collections::{HashMap, HashSet};

use base64::{Engine, prelude::BASE64_STANDARD};
use sakshi_journal::{
    ActionId, Command, ContextId, Event, ExchangeId, Kind,
    command::{Argument, Declared, Effect, TextUse},
    kind,
    model::{Cookie, Direction, Header, Identity, Opcode, Source, TokenSource},
};
use serde::{Deserialize, Serialize};

use self::{
    authorship::{AgentInput, Author},
    bodies::OpenExchange,
    flow::{Arrival, Flows},
    logins::Logins,
};
use super::{
    Credential, Extent, Role,
    shapes::{is_distinctive_secret, is_generated},
    slots::{self, Carrier, Slot},
};
use crate::{Record, Result};

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Learner {
    /// In the order in which they were learned.
    pub credentials: Vec<Credential>,
    pub logins: Logins,
    /// The fingerprints of the credentials.
    known: HashSet<u64>,
    agent: AgentInput,
    flows: Flows,
    open: HashMap<ExchangeId, OpenExchange>,
    /// The context that the operator has taken over.
    takeover: Option<ContextId>,
}

/// The learning from one event.
struct Step<'a> {
    learner: &'a mut Learner,
    record: &'a Record,
    event: &'a Event,
    /// The awaited secrets that it carried.
    arrivals: Vec<Arrival>,
    /// It holds a body that a client sent.
    is_submission: bool,
}

impl Learner {
    pub fn learn(&mut self, record: &Record, event: &Event) -> Result<()> {
        let mut step = Step {
            learner: self,
            record,
            event,
            arrivals: Vec::new(),
            is_submission: false,
        };
        step.event()?;
        step.learn_places();
        Ok(())
    }
}

impl Step<'_> {
    fn event(&mut self) -> Result<()> {
        let Self { record, event, .. } = *self;
        match event.kind {
            Kind::Command { .. } => self.command(record.payload::<kind::Command>(event)?),
            Kind::Outcome { action, .. } => _ = self.learner.agent.running_scripts.remove(&action),
            Kind::SecretTyped {} => {
                let secret = record.payload::<kind::SecretTyped>(event)?;
                self.secret(&secret, Author::Agent);
                if !is_distinctive_secret(&secret) {
                    self.await_secret(secret);
                }
            }
            Kind::VariableSet {
                secret: true,
                by_operator,
                ..
            } => {
                let variable = record.payload::<kind::VariableSet>(event)?;
                self.secret(
                    &variable.value,
                    if by_operator {
                        Author::Operator
                    } else {
                        Author::Agent
                    },
                );
                if variable.any_field && !is_distinctive_secret(&variable.value) {
                    self.add(&variable.value, Role::Password, Extent::AnyField, false);
                }
            }
            Kind::Request { source, .. } => self.request(source)?,
            Kind::Response { exchange, status } => self.response(exchange, status)?,
            Kind::Body { exchange, part } => self.piece(exchange, part),
            Kind::Finished {
                exchange, fault, ..
            } => {
                if event.size > 0
                    && fault.is_some()
                    && record.exchange(exchange)?.response.is_none()
                {
                    self.unreadable_answer()?;
                }
                self.end_exchange(exchange);
                self.owned_end(exchange);
            }
            Kind::ContextOpened {} => self.context_opened()?,
            Kind::IdentityApplied { context, .. } => self.identity_applied(context),
            Kind::Message {
                exchange,
                direction,
                opcode,
                ..
            } => {
                let author = if direction == Direction::Sent {
                    self.client()
                } else {
                    Author::Target
                };
                if matches!(opcode, Opcode::Text | Opcode::Binary) {
                    self.content(&record.content(event), author);
                    if direction == Direction::Sent {
                        self.sent_message(exchange)?;
                    }
                }
            }
            // These also see the fragment and the user-info, which no request carries.
            Kind::Navigated { .. } => {
                self.url(&record.payload::<kind::Navigated>(event)?.0, self.client())
            }
            Kind::Fetch { .. } => self.url(&record.payload::<kind::Fetch>(event)?.0, self.client()),
            Kind::ReplaySession { from, .. } => {
                let head = record.payload::<kind::ReplaySession>(event)?.head;
                self.url(&head.url, Author::Agent);
                self.headers(&head.headers, Author::Agent);
                let body = record.content(event).read_as(&head.headers);
                self.content(&body, Author::Agent);
                if let Some(original) = from {
                    self.copied_request(original, &body)?;
                }
            }
            Kind::ValueEntered {} => self.entered(record.payload::<kind::ValueEntered>(event)?),
            Kind::Console { place, .. } | Kind::DialogOpened { place, .. } => {
                self.said_in(Some(place.context))
            }
            Kind::TakeoverStarted { place, .. } => self.learner.takeover = Some(place.context),
            Kind::TakeoverEnded { .. } => self.learner.takeover = None,
            Kind::CookiesChanged { .. } => {
                self.cookies(&record.payload::<kind::CookiesChanged>(event)?.jar)
            }
            Kind::IdentityCaptured { .. } => {
                self.identity(&record.payload::<kind::IdentityCaptured>(event)?)
            }
            Kind::VariableSet { secret: false, .. }
            | Kind::Started { .. }
            | Kind::Stopped {}
            | Kind::Reloaded { .. }
            | Kind::ApprovalAsked { .. }
            | Kind::ApprovalAnswered { .. }
            | Kind::Paused {}
            | Kind::Resumed {}
            | Kind::StopAsked {}
            | Kind::WindowChanged { .. }
            | Kind::Shredded { .. }
            | Kind::Cancelled { .. }
            | Kind::Refused { .. }
            | Kind::Read { .. }
            | Kind::AuthorityCreated {}
            | Kind::Listening { .. }
            | Kind::BrowserLaunched { .. }
            | Kind::BrowserFrozen { .. }
            | Kind::LinkRefused { .. }
            | Kind::BrowserExited { .. }
            | Kind::ContextClosed { .. }
            | Kind::TabOpened { .. }
            | Kind::TabClosed { .. }
            | Kind::TabCrashed { .. }
            | Kind::Joined { .. }
            | Kind::FetchEnded { .. }
            | Kind::CodeUsed {}
            | Kind::DialogClosed { .. }
            | Kind::Snapshot { .. }
            | Kind::SnapshotNamed { .. }
            | Kind::Picture { .. }
            | Kind::DownloadStarted { .. }
            | Kind::DownloadEnded { .. }
            | Kind::Cut { .. }
            | Kind::Unparsed {}
            | Kind::ArtifactOpened { .. }
            | Kind::ArtifactData { .. }
            | Kind::ArtifactClosed { .. }
            | Kind::TraceStarted { .. }
            | Kind::TraceNote { .. }
            | Kind::TraceStopped { .. }
            | Kind::Exported { .. }
            | Kind::AccessJudged { .. }
            | Kind::EngagementDescribed {}
            | Kind::Redacted {}
            | Kind::Overruled { .. }
            | Kind::ChangeUndone { .. }
            | Kind::FindingRecorded { .. }
            | Kind::Retested { .. }
            | Kind::JourneyDefined {}
            | Kind::Login { .. } => {}
        }
        Ok(())
    }

    fn command(&mut self, mut command: Command) {
        if command.effect() == Effect::RunsScript {
            self.learner
                .agent
                .running_scripts
                .insert(ActionId(self.event.seq));
        }
        command.visit(&mut |argument| match argument {
            Argument::Text(TextUse::Kept | TextUse::Confirmation, _) => {}
            Argument::Text(text_use, text) => {
                self.note_written(text);
                if text_use == TextUse::Typed || text_use == TextUse::Key {
                    self.note_typed(text);
                } else if text_use == TextUse::Url {
                    self.url(text, Author::Agent);
                } else if text_use == TextUse::Body {
                    self.body("", text.as_bytes(), Author::Agent);
                }
            }
            Argument::Header { name, value } => {
                self.note_written(value);
                self.headers(&[Header::new(&*name, &**value)], Author::Agent);
            }
            Argument::Field { name, value } => {
                self.note_written(value);
                self.slot(
                    &Slot {
                        carrier: Carrier::Pair,
                        name,
                        value,
                        range: 0..0,
                    },
                    Author::Agent,
                );
            }
            Argument::Id(..)
            | Argument::Tab(_)
            | Argument::Context(_)
            | Argument::Target(_)
            | Argument::Timeout(_) => {}
        });
    }

    fn request(&mut self, source: Source) -> Result<()> {
        let head = self.record.payload::<kind::Request>(self.event)?;
        let author = if source == Source::Replay {
            Author::Agent
        } else {
            self.client()
        };
        self.url(&head.url, author);
        self.headers(&head.headers, author);
        if source == Source::Operator {
            self.operator_url(&head.url);
        }
        self.owned_request(&head);
        self.begin_request(author, &head.headers);
        Ok(())
    }

    fn response(&mut self, exchange: ExchangeId, status: u16) -> Result<()> {
        let head = self.record.payload::<kind::Response>(self.event)?;
        // The proxy may have added or replaced headers, as the operator has set.
        self.headers(&head.sent_headers, Author::Client);
        self.headers(&head.headers, Author::Target);
        self.owned_response(exchange, status, &head.headers);
        self.begin_response(exchange, &head.headers);
        Ok(())
    }

    /// It is kept as a body, though its lines may have been meant as headers.
    fn unreadable_answer(&mut self) -> Result<()> {
        let bytes = self.record.whole_content(self.event)?;
        let text = String::from_utf8_lossy(&bytes);
        let lines = text.lines().filter_map(|line| line.split_once(':'));
        let headers: Vec<_> = lines
            .map(|(name, value)| Header::new(name.trim(), value.trim()))
            .collect();
        self.headers(&headers, Author::Target);
        Ok(())
    }

    fn url(&mut self, url: &str, author: Author) {
        slots::of_url(url, &mut |slot| self.slot(&slot, author));
    }

    fn headers(&mut self, headers: &[Header], author: Author) {
        let carrier = if author == Author::Target {
            Carrier::ResponseHeader
        } else {
            Carrier::RequestHeader
        };
        for header in headers {
            let value = header.text();
            slots::of_header(carrier, &header.name, &value, &mut |slot| {
                self.slot(&slot, author)
            });
            if let Some(password) = basic_password(&value).filter(|_| header.is("authorization")) {
                self.slot(
                    &Slot {
                        carrier: Carrier::UserInfo,
                        name: "",
                        value: &password,
                        range: 0..0,
                    },
                    author,
                );
            }
        }
    }

    fn cookies(&mut self, cookies: &[Cookie]) {
        for Cookie { name, value, .. } in cookies {
            let value = &slots::cookie_value(value);
            self.slot(
                &Slot {
                    carrier: Carrier::Cookie,
                    name,
                    value,
                    range: 0..0,
                },
                self.client(),
            );
        }
    }

    fn identity(&mut self, identity: &Identity) {
        self.owned_capture(identity);
        self.cookies(&identity.cookies);
        for token in identity
            .tokens
            .iter()
            .filter(|token| token.source == TokenSource::Header)
        {
            self.headers(&[Header::new(&token.name, &*token.value)], Author::Client);
        }
        slots::of_storage(identity, &mut |slot| {
            self.slot(&slot, Author::Target);
            self.body("application/json", slot.value.as_bytes(), Author::Target);
            self.follow_flow(&slot, true);
        });
    }
}

/// The password of Basic credentials, or their user if that is a token.
fn basic_password(header: &str) -> Option<String> {
    let (_, encoded) = header
        .split_once(' ')
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("basic"))?;
    let pair = String::from_utf8(BASE64_STANDARD.decode(encoded.trim()).ok()?).ok()?;
    let (user, password) = pair.split_once(':')?;
    Some(
        if is_generated(user) && !is_generated(password) {
            user
        } else {
            password
        }
        .into(),
    )
}
