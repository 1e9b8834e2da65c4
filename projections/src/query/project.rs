//! What a project holds besides traffic: its terms, variables, journeys and identities.

use sakshi_journal::{
    ContextId, Event, JourneyId, Kind, ProfileId, StateId, TabId, TakeoverId, VariableId,
    command::JourneyRecord,
    kind,
    model::{KeptAs, Permissions, ScopeRules},
};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use super::without_nulls;
use crate::{Action, List, NamedVariable, Result, Shown, record::ALL};

const LISTED_IDENTITIES: usize = 100;

/// What the operator allowed at a start of the server, or by a reload.
#[derive(Default, Serialize, JsonSchema)]
pub struct Terms {
    pub version: String,
    pub scope: ScopeRules,
    pub permissions: Permissions,
}

#[derive(Serialize)]
pub struct Takeover {
    pub takeover_id: TakeoverId,
    pub active: bool,
    pub identity: Option<String>,
    /// The operator began it, and only they can end it.
    pub by_operator: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ended: Option<sakshi_journal::model::TakeoverEnd>,
    pub tab_id: TabId,
    pub since: String,
    pub reason: String,
}

impl Action {
    /// The arguments that were given, as the tool names them.
    pub fn arguments(&self) -> Value {
        without_nulls(json!(self.command)["arguments"].take())
    }
}

impl Shown {
    /// The terms that are in force.
    pub fn terms(&self) -> Result<Terms> {
        let start = self.list(List::Terms, ALL)?.next_back().transpose()?;
        Ok(start
            .map(|start| self.terms_of(&start))
            .transpose()?
            .flatten()
            .unwrap_or_default())
    }

    pub(crate) fn terms_of(&self, start: &Event) -> Result<Option<Terms>> {
        let (Kind::Started {
            version,
            permissions,
            ..
        }
        | Kind::Reloaded {
            version,
            permissions,
            ..
        }) = start.kind.clone()
        else {
            return Ok(None);
        };
        Ok(Some(Terms {
            version,
            scope: self.scope(start)?,
            permissions,
        }))
    }

    pub fn context_name(&self, context: ContextId) -> Result<String> {
        self.payload::<kind::ContextOpened>(&self.known(context.0)?)
    }

    /// The newest takeover, whether or not it has ended.
    pub fn last_takeover(&self) -> Result<Option<Takeover>> {
        let Some(started) = self
            .list(List::Takeovers, 0..=self.position())?
            .next_back()
            .transpose()?
        else {
            return Ok(None);
        };
        let Kind::TakeoverStarted { place, by_operator } = started.kind else {
            return Ok(None);
        };
        let ended = self.about(started.seq)?.next_back().transpose()?;
        Ok(Some(Takeover {
            takeover_id: TakeoverId(started.seq),
            active: ended.is_none(),
            tab_id: place.tab,
            identity: self.report(None)?.identity_of(&started)?,
            by_operator,
            since: started.time.to_string(),
            reason: self.payload::<kind::TakeoverStarted>(&started)?,
            ended: ended.and_then(|ended| match ended.kind {
                Kind::TakeoverEnded { how, .. } => how,
                _ => None,
            }),
        }))
    }

    /// The variables as they now stand. A secret has its restrictions in place of its value.
    pub fn variables(&self) -> Result<Vec<Value>> {
        let mut variables = Vec::new();
        for first in self.list(List::Variables, ALL)? {
            let open = |event: &Event| self.payload::<kind::VariableSet>(event);
            let NamedVariable {
                id,
                secret,
                by_operator,
                variable,
            } = self.latest_variable(VariableId(first?.seq), open)?;
            let set_by = if by_operator { "operator" } else { "agent" };
            let mut shown =
                json!({"id": id, "name": variable.name, "secret": secret, "set_by": set_by});
            if secret {
                shown["origins"] = variable.origins.into();
                shown["any_field"] = variable.any_field.into();
            } else {
                shown["value"] = variable.value.into();
            }
            variables.push(shown);
        }
        Ok(variables)
    }

    pub fn journeys(&self) -> Result<Vec<(JourneyId, JourneyRecord)>> {
        let journey = |event: Event| {
            Ok((
                JourneyId(event.seq),
                self.payload::<kind::JourneyDefined>(&event)?,
            ))
        };
        self.list(List::Journeys, ALL)?
            .map(|event| journey(event?))
            .collect()
    }

    /// The auth states and profiles, newest first, by id and name.
    pub fn saved_identities(&self) -> Result<Vec<Value>> {
        let show = |event: Event| {
            let name = self.payload::<kind::IdentityCaptured>(&event)?.name;
            Ok(match event.kind {
                Kind::IdentityCaptured {
                    kept_as: KeptAs::Profile,
                    ..
                } => json!({"profile_id": ProfileId(event.seq), "name": name}),
                _ => json!({"auth_state_id": StateId(event.seq), "name": name}),
            })
        };
        let newest = self
            .list(List::Identities, ALL)?
            .rev()
            .take(LISTED_IDENTITIES);
        newest.map(|event| show(event?)).collect()
    }
}
