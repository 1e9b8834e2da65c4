//! An action: a command with its outcome.

use sakshi_journal::{model::*, *};
use serde_json::Value;

use crate::{Answer, MASK, Projection};

/// The true command and report, unmasked.
#[derive(Clone, Debug)]
pub struct Action {
    pub id: ActionId,
    pub time: Time,
    pub parent: Option<ActionId>,
    pub command: Command,
    /// Absent while it runs.
    pub outcome: Option<(Time, Report)>,
}

impl Action {
    pub fn report(&self) -> Option<&Report> {
        self.outcome.as_ref().map(|(_, report)| report)
    }
}

impl Projection {
    pub fn action(&self, id: ActionId) -> Answer<Action> {
        let event = self.introduced(id.0, id, |kind| matches!(kind, Kind::Command { .. }))?;
        let parent = if let Kind::Command { parent, .. } = event.kind {
            parent
        } else {
            None
        };
        let outcome = self.last_about(id.0, |kind| matches!(kind, Kind::Outcome { .. }))?;
        let outcome = outcome
            .map(|event| self.payload(&event).map(|report| (event.time, report)))
            .transpose()?;
        Ok(Action {
            id,
            time: event.time,
            parent,
            command: self.payload(&event)?,
            outcome,
        })
    }

    /// The arguments that were given. Typed text shows only once it is known not to have been a
    /// password.
    pub fn shown_arguments(&self, action: &Action) -> Value {
        let mut arguments = without_nulls(
            serde_json::to_value(&action.command).unwrap_or_default()["arguments"].take(),
        );
        let harmless = action
            .report()
            .and_then(|report| report.elements.first())
            .is_some_and(|element| !element.password);
        let hidden = match &action.command {
            Command::Fill(_) if !harmless => "value",
            Command::TypeText(_) if !harmless => "text",
            Command::PressKey(press) if !harmless && press.key.chars().count() == 1 => "key",
            Command::SetVariable(set) if set.secret == Some(true) => "value",
            Command::SendReplay(_) => "confirmation_token",
            _ => "",
        };
        if let Some(value) = arguments.get_mut(hidden) {
            *value = MASK.into();
        }
        if let Some(Value::Object(headers)) = arguments.get_mut("headers") {
            for (name, value) in headers {
                let shown =
                    self.shown_headers(&[Header::new(name, value.as_str().unwrap_or_default())]);
                *value = shown
                    .into_iter()
                    .map(|header| header.value)
                    .collect::<String>()
                    .into();
            }
        }
        if let Some(Value::String(body)) = arguments.get_mut("body") {
            *body = self.masker.with_password_fields().text(body).into_owned();
        }
        if let Some(Value::Object(fields)) = arguments.get_mut("fields") {
            let masker = self.masker.with_password_fields();
            let is_password = |name: &str| masker.text(&format!("{name}=value")).contains(MASK);
            fields
                .iter_mut()
                .filter(|(name, _)| is_password(name))
                .for_each(|(_, value)| *value = MASK.into());
        }
        self.masker.json(&mut arguments);
        arguments
    }

    pub fn shown_failure(&self, failure: &Failure) -> Failure {
        Failure {
            code: failure.code,
            message: self.mask(&failure.message),
            next: failure.next.clone(),
        }
    }

    pub fn shown_locator(&self, locator: &Locator) -> Locator {
        let frames = locator
            .frames
            .iter()
            .map(|frame| self.mask(frame))
            .collect();
        Locator {
            frames,
            role: locator.role.clone(),
            name: self.mask(&locator.name),
            css: self.mask(&locator.css),
        }
    }
}

pub(crate) fn without_nulls(mut value: Value) -> Value {
    match &mut value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields
                .values_mut()
                .for_each(|field| *field = without_nulls(field.take()));
        }
        Value::Array(items) => items
            .iter_mut()
            .for_each(|item| *item = without_nulls(item.take())),
        _ => {}
    }
    value
}
