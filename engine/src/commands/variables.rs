//! Setting a project variable for the agent: to its own text, or to a value that it never sees.

use sakshi_journal::{
    Code, ExchangeId, Failure, TabId, VariableId,
    command::{KeepValue, SetVariable},
    model::{Detail, Variable},
};
use serde_json::json;

use super::{Call, HandlerResult};
use crate::{
    identity::variables::{SetBy, store_variable},
    origin::origin_of,
    page::{ELEMENT_WAIT_MS, ElementQuery},
};

pub(super) async fn set(
    call: &Call,
    SetVariable {
        name,
        value,
        secret,
        selector,
        tab_id,
    }: SetVariable,
) -> HandlerResult {
    let (variable, secret) = match (value, selector) {
        (Some(value), None) => (
            Variable {
                name,
                value,
                origins: Vec::new(),
                any_field: false,
            },
            secret == Some(true),
        ),
        (None, Some(selector)) => (from_element(call, name, selector, tab_id).await?, true),
        _ => return Err(Code::InvalidArgument.because("Give either `value` or `selector`.")),
    };
    let (id, warning) = store_variable(call.journal(), variable, secret, SetBy::Agent).await?;
    Ok(Some(Detail::Variable { id, warning }))
}

/// A value that a target gave goes back only to that host.
fn issued_by(url: &str, name: String, value: String) -> Variable {
    let host = url::Url::parse(url)
        .ok()
        .and_then(|url| url.host_str().map(String::from));
    Variable {
        name,
        value,
        origins: vec![host.unwrap_or_else(|| origin_of(url))],
        any_field: false,
    }
}

async fn from_element(
    call: &Call,
    name: String,
    selector: String,
    tab: Option<TabId>,
) -> Result<Variable, Failure> {
    #[derive(serde::Deserialize)]
    struct ElementText {
        text: String,
    }
    let page = call.page(tab, ELEMENT_WAIT_MS)?;
    let query = ElementQuery::Selector(selector);
    let found = page
        .on_element::<ElementText>(&query, "elementText", json!([]))
        .await?;
    if found.element.password {
        return Err(Code::SecretNotAllowed
            .because("A password field's text cannot be kept.")
            .then("Use the variable that was typed into it."));
    }
    let url = found
        .document
        .call_script::<String>("address", json!([]))
        .await?;
    Ok(issued_by(&url, name, found.result.text.trim().into()))
}

pub(super) async fn keep_from_answer(
    call: &Call,
    sent: ExchangeId,
    KeepValue { field, name }: KeepValue,
) -> Result<VariableId, Failure> {
    let record = call.server.read().await?;
    let exchange = record.exchange(sent)?;
    let value = record.answer_field(&exchange, &field)?.ok_or_else(|| {
        Code::NotFound
            .because(format!(
                "The request was sent as {sent}, but its answer has no field or header {field:?}."
            ))
            .then("Read it with ogma_get_http_entry.")
    })?;
    let variable = issued_by(&exchange.origin, name, value);
    Ok(store_variable(call.journal(), variable, true, SetBy::Agent)
        .await?
        .0)
}
