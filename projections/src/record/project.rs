//! What a project holds besides traffic: actions, variables, journeys, identities and files.

use sakshi_journal::{
    ActionId, ArtifactId, Command, ContextId, Event, ExchangeId, Id, JourneyId, Kind, SessionId,
    Time, VariableId,
    command::JourneyRecord,
    kind,
    model::{
        ActionResult, Authority, Detail, FileLabel, Header, Identity, KeptAs, Purpose, RequestHead,
        Variable,
    },
};

use super::{ALL, BodyFormat, Content, Envelopes, Record};
use crate::{List, Result};

/// A command with its outcome.
#[derive(Clone, Debug)]
pub struct Action {
    pub id: ActionId,
    pub time: Time,
    pub parent: Option<ActionId>,
    pub command: Command,
    /// Absent while it runs, as is `result`.
    pub ended: Option<Time>,
    pub result: Option<ActionResult>,
}

impl Action {
    /// The command's own result. It has one if it succeeded, unless a dialog or a closing tab cut
    /// it short.
    pub fn detail(&self) -> Option<&Detail> {
        self.result.as_ref()?.detail.as_ref()
    }
}

/// A variable as it now stands.
#[derive(Clone, Debug)]
pub struct NamedVariable {
    pub id: VariableId,
    pub secret: bool,
    pub by_operator: bool,
    pub variable: Variable,
}

/// A request that is kept to be changed and sent again.
pub struct ResendSession {
    pub from: Option<ExchangeId>,
    pub context: Option<ContextId>,
    pub head: RequestHead,
    pub body: Vec<u8>,
}

/// An artifact, with its bytes.
pub struct StoredFile {
    pub id: ArtifactId,
    pub label: FileLabel,
    pub purpose: Purpose,
    pub created: Time,
    pub content: Content,
}

impl Envelopes {
    /// `open` reads the payload of its last setting, true or masked.
    pub(crate) fn latest_variable(
        &self,
        id: VariableId,
        open: impl FnOnce(&Event) -> Result<Variable>,
    ) -> Result<NamedVariable> {
        let first = self.introduced(id, |kind| {
            matches!(kind, Kind::VariableSet { replaces: None, .. })
        })?;
        let latest = self.about(id.0)?.next_back().transpose()?.unwrap_or(first);
        let Kind::VariableSet {
            secret,
            by_operator,
            ..
        } = latest.kind
        else {
            return Err(id.not_found());
        };
        Ok(NamedVariable {
            id,
            secret,
            by_operator,
            variable: open(&latest)?,
        })
    }
}

impl Record {
    pub fn action(&self, id: ActionId) -> Result<Action> {
        let event = self.introduced(id, |_| true)?;
        let Kind::Command { parent, .. } = event.kind else {
            return Err(id.not_found());
        };
        let outcome = self.outcome_of(id)?;
        Ok(Action {
            id,
            time: event.time,
            parent,
            command: self.payload::<kind::Command>(&event)?,
            ended: outcome.as_ref().map(|outcome| outcome.time),
            result: outcome
                .map(|outcome| self.payload::<kind::Outcome>(&outcome))
                .transpose()?,
        })
    }

    /// The operator's reason, if the project is paused.
    pub fn pause_reason(&self) -> Result<Option<String>> {
        let reason = |seq| self.payload::<kind::Paused>(&self.known(seq)?);
        self.state()?.pause.map(reason).transpose()
    }

    pub fn authority(&self) -> Result<Option<Authority>> {
        let created = self.list(List::Authorities, ALL)?.next();
        created
            .map(|event| self.payload::<kind::AuthorityCreated>(&event?))
            .transpose()
    }

    pub fn variable(&self, id: VariableId) -> Result<NamedVariable> {
        self.latest_variable(id, |event| self.payload::<kind::VariableSet>(event))
    }

    pub fn variables(&self) -> Result<Vec<NamedVariable>> {
        self.list(List::Variables, ALL)?
            .map(|event| self.variable(VariableId(event?.seq)))
            .collect()
    }

    pub fn journey(&self, id: JourneyId) -> Result<JourneyRecord> {
        let event = self.introduced(id, |kind| matches!(kind, Kind::JourneyDefined {}))?;
        self.payload::<kind::JourneyDefined>(&event)
    }

    pub fn identity(&self, id: impl Id, wanted: KeptAs) -> Result<Identity> {
        let is_wanted = |kind: &Kind| match kind {
            Kind::IdentityCaptured { kept_as, .. } => *kept_as == wanted,
            _ => false,
        };
        self.payload::<kind::IdentityCaptured>(&self.introduced(id, is_wanted)?)
    }

    pub fn resend_session(&self, id: SessionId) -> Result<ResendSession> {
        let event = self.introduced(id, |_| true)?;
        let Kind::ReplaySession { from, context } = event.kind else {
            return Err(id.not_found());
        };
        Ok(ResendSession {
            from,
            context,
            head: self.payload::<kind::ReplaySession>(&event)?.head,
            body: self.whole_content(&event)?,
        })
    }

    pub fn file(&self, id: ArtifactId) -> Result<StoredFile> {
        self.closed_file(&self.introduced(id, |_| true)?)?
            .ok_or_else(|| id.not_found())
    }

    /// An artifact exists once it is closed: one that a crash cut short never shows.
    pub(crate) fn closed_file(&self, opened: &Event) -> Result<Option<StoredFile>> {
        let Kind::ArtifactOpened { purpose } = opened.kind else {
            return Ok(None);
        };
        let parts = self.about(opened.seq)?.collect::<Result<Vec<_>>>()?;
        if !matches!(
            parts.last(),
            Some(Event {
                kind: Kind::ArtifactClosed { .. },
                ..
            })
        ) {
            return Ok(None);
        }
        let label = self.payload::<kind::ArtifactOpened>(opened)?;
        let format = BodyFormat::of(&[Header::new("content-type", &*label.media_type)]);
        Ok(Some(StoredFile {
            id: ArtifactId(opened.seq),
            label,
            purpose,
            created: opened.time,
            content: self.content_of(
                parts.iter().map(|part| (part.seq, part.size)).collect(),
                format,
            ),
        }))
    }
}
