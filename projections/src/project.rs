//! What a project holds besides traffic: its terms, variables, journeys and identities.

use sakshi_journal::{command::JourneyRecord, model::*, *};

use crate::{
    Action, Answer, List, Projection,
    projection::{ALL, not_found},
};

/// A variable as it now stands, with its true value.
#[derive(Clone, Debug)]
pub struct NamedVariable {
    pub id: VariableId,
    pub secret: bool,
    pub by_operator: bool,
    pub variable: Variable,
}

impl Projection {
    /// The scope and permissions of the latest start.
    pub fn terms(&self) -> Answer<(ScopeRules, Permissions)> {
        Ok(
            match self
                .list(List::Starts, ALL)?
                .next_back()
                .transpose()?
                .map(|event| event.kind)
            {
                Some(Kind::Started {
                    scope, permissions, ..
                }) => (scope, permissions),
                _ => Default::default(),
            },
        )
    }

    /// The actions that a crash left without an outcome, newest first.
    pub fn interrupted(&self) -> Answer<impl Iterator<Item = Answer<Action>>> {
        let action = |outcome: Event| {
            self.action(ActionId(
                crate::fold::subject(&outcome.kind).unwrap_or_default(),
            ))
        };
        Ok(self
            .list(List::Interrupted, ALL)?
            .rev()
            .map(move |outcome| action(outcome?)))
    }

    pub fn authority(&self) -> Answer<Option<Authority>> {
        self.list(List::Authorities, ALL)?
            .next()
            .map(|event| self.payload(&event?))
            .transpose()
    }

    pub fn variable(&self, id: VariableId) -> Answer<NamedVariable> {
        let first = self.introduced(id.0, id, |kind| {
            matches!(kind, Kind::VariableSet { replaces: None, .. })
        })?;
        let latest = self.about(id.0)?.next_back().transpose()?.unwrap_or(first);
        let Kind::VariableSet {
            secret,
            by_operator,
            ..
        } = latest.kind
        else {
            return Err(not_found(id));
        };
        Ok(NamedVariable {
            id,
            secret,
            by_operator,
            variable: self.payload(&latest)?,
        })
    }

    pub fn variables(&self) -> Answer<Vec<NamedVariable>> {
        self.list(List::Variables, ALL)?
            .map(|event| self.variable(VariableId(event?.seq)))
            .collect()
    }

    /// The variables as an agent or a terminal may see them.
    pub fn shown_variables(&self) -> Answer<Vec<serde_json::Value>> {
        let show = |NamedVariable {
                        id,
                        secret,
                        by_operator,
                        variable,
                    }| {
            let mut shown = serde_json::json!({"id": id, "name": variable.name, "secret": secret, "set_by": if by_operator { "operator" } else { "agent" }});
            if secret {
                (shown["origins"], shown["any_field"]) =
                    (variable.origins.into(), variable.any_field.into());
            } else {
                shown["value"] = self.mask(&variable.value).into();
            }
            shown
        };
        Ok(self.variables()?.into_iter().map(show).collect())
    }

    pub fn journey(&self, id: JourneyId) -> Answer<JourneyRecord> {
        self.payload(&self.introduced(id.0, id, |kind| matches!(kind, Kind::JourneyDefined {}))?)
    }

    pub fn journeys(&self) -> Answer<Vec<(JourneyId, JourneyRecord)>> {
        self.list(List::Journeys, ALL)?
            .map(|event| event.and_then(|event| Ok((JourneyId(event.seq), self.payload(&event)?))))
            .collect()
    }

    /// A captured identity with its true values. `id` is what the caller knows it by.
    pub fn identity(
        &self,
        seq: Seq,
        id: impl std::fmt::Display,
        wanted: KeptAs,
    ) -> Answer<Identity> {
        self.payload(&self.introduced(
            seq,
            id,
            |kind| matches!(kind, Kind::IdentityCaptured { kept_as, .. } if *kept_as == wanted),
        )?)
    }

    /// The auth states and profiles, newest first, by id and name.
    pub fn saved_identities(&self) -> Answer<Vec<serde_json::Value>> {
        let show = |event: Event| {
            let name = self.mask(&self.payload::<Identity>(&event)?.name);
            Ok(match event.kind {
                Kind::IdentityCaptured {
                    kept_as: KeptAs::Profile,
                    ..
                } => {
                    serde_json::json!({"profile_id": ProfileId(event.seq), "name": name})
                }
                _ => serde_json::json!({"auth_state_id": StateId(event.seq), "name": name}),
            })
        };
        self.list(List::Identities, ALL)?
            .rev()
            .take(100)
            .map(|event| show(event?))
            .collect()
    }

    /// A replay session's true request and body, and the exchange that it came from.
    pub fn replay_session(&self, id: SessionId) -> Answer<(Event, ReplayDraft, Vec<u8>)> {
        let event = self.introduced(id.0, id, |kind| matches!(kind, Kind::ReplaySession { .. }))?;
        let (draft, body) = (self.payload(&event)?, self.view.content(&event)?);
        Ok((event, draft, body))
    }
}
