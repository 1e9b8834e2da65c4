//! Masking a command's arguments and its result.

use sakshi_journal::{
    ActionId, Code, Command,
    command::{Argument, Declared, SetVariable, TextUse},
    model::{ActionResult, Detail, RequestHead, TabSummary},
};
use serde_json::Value;

use super::{
    MASK, Shown, ShownContent,
    masker::{Masker, Speaker, apply},
    payloads::{Redact, redact_field_value, redact_request},
};
use crate::{
    Action, Result,
    credentials::{is_csrf_name, slots::Carrier},
    fields::Syntax,
};

impl Shown {
    /// A page's source and a previewed body are left out: see [`Shown::page_source`] and
    /// [`Shown::previewed_request`].
    pub fn action(&self, id: ActionId) -> Result<Action> {
        let mut action = self.record.action(id)?;
        let hidden = hidden_uses(&action);
        redact_arguments(&mut action.command, &hidden, &self.masker);
        action.result.redact(&self.masker);
        Ok(action)
    }

    /// The HTML that an action read.
    pub fn page_source(&self, id: ActionId) -> Result<Option<ShownContent>> {
        let detail = self
            .record
            .action(id)?
            .result
            .and_then(|result| result.detail);
        let Some(Detail::Source { html }) = detail else {
            return Ok(None);
        };
        let content = self.record.loose_content(html.into_bytes());
        Ok(Some(ShownContent::new(
            content,
            Speaker::Target,
            &self.masker,
        )))
    }

    /// The request that an action previewed.
    pub fn previewed_request(&self, id: ActionId) -> Result<(RequestHead, ShownContent)> {
        let Action {
            command, result, ..
        } = self.record.action(id)?;
        match (command, result.and_then(|result| result.detail)) {
            (Command::PreviewReplay(asked), Some(Detail::Preview { head, body, .. })) => self
                .unsent_request(
                    head,
                    body,
                    self.record.resend_session(asked.session_id)?.from,
                ),
            _ => Err(Code::NotFound.because(format!("{id} previewed no request."))),
        }
    }
}

/// Which of a command's texts are masked whole. Typed text shows only once it is known not to have
/// gone into a password field.
fn hidden_uses(action: &Action) -> Vec<TextUse> {
    let mut hidden = vec![TextUse::Confirmation];
    let field = action
        .result
        .as_ref()
        .and_then(|result| result.elements.first());
    if field.is_none_or(|field| field.password) {
        hidden.extend([TextUse::Typed, TextUse::Key]);
    }
    if let Command::SetVariable(SetVariable {
        secret: Some(true), ..
    }) = action.command
    {
        hidden.push(TextUse::Variable);
    }
    hidden
}

pub(super) fn redact_arguments(arguments: &mut impl Declared, hidden: &[TextUse], masker: &Masker) {
    if !masker.masks_secrets() {
        return;
    }
    arguments.visit(&mut |argument| match argument {
        // A named key, such as Enter, is no part of a password.
        Argument::Text(TextUse::Key, key) if key.chars().count() > 1 => {}
        Argument::Text(text_use, text) if hidden.contains(&text_use) => *text = MASK.into(),
        Argument::Text(TextUse::Url, url) => masker.url(url, Speaker::Client),
        Argument::Text(TextUse::Body, body) => {
            let mut spans = masker.by_value(body.as_bytes());
            if let Some(syntax) = Syntax::of("", body.as_bytes()) {
                spans.extend(masker.by_place_in_body(&syntax, body.as_bytes(), Speaker::Client));
            }
            apply(body, spans);
        }
        Argument::Text(_, text) => text.redact(masker),
        Argument::Header { name, value } => {
            masker.header(Carrier::RequestHeader, name, value);
            name.redact(masker);
        }
        Argument::Field { name, value } => {
            masker.field(Carrier::Pair, name, value, Speaker::Client);
            name.redact(masker);
        }
        Argument::Id(..)
        | Argument::Tab(_)
        | Argument::Context(_)
        | Argument::Target(_)
        | Argument::Timeout(_) => {}
    });
}

impl Redact for ActionResult {
    fn redact(&mut self, masker: &Masker) {
        let Self {
            failure,
            page,
            elements,
            dialog,
            popup: _,
            download: _,
            pending,
            detail,
        } = self;
        failure.redact(masker);
        if let Some(page) = page {
            masker.url(&mut page.url, Speaker::Client);
        }
        for element in elements {
            element.locator.redact(masker);
        }
        dialog.redact(masker);
        pending.redact(masker);
        detail.redact(masker);
    }
}

impl Redact for Detail {
    fn redact(&mut self, masker: &Masker) {
        match self {
            Self::Tabs { tabs } => {
                for TabSummary {
                    url,
                    title,
                    tab_id: _,
                    context_id: _,
                    active: _,
                } in tabs
                {
                    masker.url(url, Speaker::Client);
                    title.redact(masker);
                }
            }
            Self::Filled { value } => redact_field_value(value, masker),
            Self::Selected { selected: texts } | Self::Uploaded { files: texts } => {
                texts.redact(masker)
            }
            Self::DialogStatus { dialog } => dialog.redact(masker),
            Self::DialogHandled { handled } => handled.redact(masker),
            Self::Forms { forms } => redact_forms(forms, masker),
            Self::Source { html } => html.clear(),
            Self::Evaluated { result } => result.redact(masker),
            Self::Preview {
                head,
                body,
                confirmation_token: _,
            } => {
                redact_request(head, Speaker::Operator, masker);
                body.clear();
            }
            Self::Matrix {
                rows,
                original_status: _,
            } => rows.redact(masker),
            Self::Review { expected, .. } => redact_arguments(expected, &[], masker),
            Self::Retested { checks, .. } => checks.redact(masker),
            Self::Ensured { warning, .. } => warning.redact(masker),
            Self::StateCaptured { cookies, .. } | Self::ProfileCaptured { cookies, .. } => {
                for cookie in cookies {
                    cookie.name.redact(masker);
                }
            }
            Self::Launched { .. }
            | Self::Navigated { .. }
            | Self::Snapshot { .. }
            | Self::Screenshot { .. }
            | Self::Checked { .. }
            | Self::Scrolled { .. }
            | Self::Waited { .. }
            | Self::Armed { .. }
            | Self::Recovered { .. }
            | Self::Download { .. }
            | Self::Session { .. }
            | Self::Sent { .. }
            | Self::Variable { .. }
            | Self::Journey { .. }
            | Self::SocketReplayed { .. }
            | Self::Finding { .. }
            | Self::Takeover { .. }
            | Self::CodeTyped { .. }
            | Self::Trace { .. }
            | Self::Exported { .. } => {}
        }
    }
}

/// A form's CSRF token shows even if a cookie holds the same value: the agent needs it to build the
/// form's request, and it logs nobody in.
fn redact_forms(forms: &mut Value, masker: &Masker) {
    match forms {
        Value::Array(items) => {
            for item in items {
                redact_forms(item, masker);
            }
        }
        Value::Object(members) => {
            let name = members
                .get("name")
                .and_then(Value::as_str)
                .unwrap_or_default()
                .to_owned();
            for (key, member) in members {
                match member {
                    Value::String(value) if key == "value" && is_csrf_name(&name) => {
                        masker.csrf_token(value)
                    }
                    Value::String(value)
                        if key == "value" && masker.is_secret_field_value(value) =>
                    {
                        *value = MASK.into()
                    }
                    Value::String(value) if key == "value" => {
                        masker.field(Carrier::Page, &name, value, Speaker::Target)
                    }
                    other => redact_forms(other, masker),
                }
            }
        }
        other => other.redact(masker),
    }
}
