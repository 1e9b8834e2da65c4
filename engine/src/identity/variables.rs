//! Project variables, and where a secret one may go.

use sakshi_journal::{
    Code, Failure, Journal, VariableId, kind,
    model::{Decision, Variable},
};
use sakshi_projections::{Record, credentials::is_distinctive_secret};
use url::Url;

use crate::{browser::document::FoundElement, origin::origin_of, proxy::Proxy, scope::Rule};

const MAX_NAME_BYTES: usize = 64;
const MAX_VALUE_BYTES: usize = 16_384;

/// Who sets a variable. The agent can never change what the operator keeps secret.
#[derive(Clone, Copy, PartialEq)]
pub enum SetBy {
    Operator,
    Agent,
}

/// Finds the mistakes that do not depend on the project.
pub fn check_variable(variable: &Variable, secret: bool) -> Result<(), Failure> {
    let name = &variable.name;
    if name.is_empty()
        || name.len() > MAX_NAME_BYTES
        || !name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte))
    {
        return Err(Code::InvalidArgument
            .because(format!(
                "A variable's name is 1 to {MAX_NAME_BYTES} letters, digits, `_`, `-` or `.`."
            ))
            .then("Choose a name such as ADMIN_PASSWORD."));
    }
    if variable.value.len() > MAX_VALUE_BYTES {
        return Err(Code::TooLarge
            .because(format!("A variable holds at most {MAX_VALUE_BYTES} bytes."))
            .then("Keep larger content in the file store."));
    }
    if secret && variable.value.trim().is_empty() {
        return Err(Code::InvalidArgument
            .because("The secret is empty.")
            .then("Give its value."));
    }
    for origin in &variable.origins {
        origin.parse::<Rule>()?;
    }
    Ok(())
}

/// Sets a variable, keeping its id if it has one. Returns the id, and a warning if the value is
/// hard to mask.
pub async fn store_variable(
    journal: &Journal,
    variable: Variable,
    secret: bool,
    by: SetBy,
) -> Result<(VariableId, Option<String>), Failure> {
    /// Two calls with one new name must not make two variables.
    static NAMING: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());
    check_variable(&variable, secret)?;
    let name = &variable.name;
    let _naming = NAMING.lock().await;
    journal.flush().await?;
    let known = Record::of(journal.store())?
        .variables()?
        .into_iter()
        .find(|known| known.variable.name == *name);
    if by == SetBy::Agent
        && known
            .as_ref()
            .is_some_and(|known| known.secret && known.by_operator)
    {
        return Err(Code::PermissionDenied
            .because(format!("{name} is the operator's secret."))
            .then("Use another name, or ask the operator to run `sakshi env set`."));
    }
    if !secret && known.as_ref().is_some_and(|known| known.secret) {
        return Err(Code::InvalidArgument
            .because(format!(
                "{name} is a secret, and its new value would be shown to everyone."
            ))
            .then("Set it as a secret again (--secret), or use another name."));
    }
    let replaces = known.map(|known| known.id);
    let seq = journal.append(
        kind::VariableSet {
            replaces,
            secret,
            by_operator: by == SetBy::Operator,
        }
        .sealing(&variable),
    );
    journal.durable(seq).await?;
    let is_word_like = secret && !is_distinctive_secret(&variable.value);
    let warning = format!(
        "{name} is too short or too like a word to be told from ordinary text, so it is masked \
         only in the fields that it is sent in."
    );
    Ok((
        replaces.unwrap_or(VariableId(seq)),
        is_word_like.then_some(warning),
    ))
}

/// A secret goes only to its own origins or, if it names none, to what is in scope.
pub(crate) fn check_origin(proxy: &Proxy, secret: &Variable, address: &str) -> Result<(), Failure> {
    let allowed = Url::parse(address).is_ok_and(|url| match &secret.origins[..] {
        [] => url.has_host() && proxy.decide(&url) == Decision::InScope,
        origins => origins
            .iter()
            .any(|origin| origin.parse::<Rule>().is_ok_and(|rule| rule.matches(&url))),
    });
    let name = &secret.name;
    let origin = origin_of(address);
    let refused =
        Code::SecretNotAllowed.because(format!("The secret {name} may not go to {origin}."));
    if allowed {
        Ok(())
    } else {
        Err(refused.then(format!(
            "The operator can allow it: sakshi env set {name} --secret --origin {origin}"
        )))
    }
}

pub(crate) fn check_field(secret: &Variable, field: &FoundElement) -> Result<(), Failure> {
    let name = &secret.name;
    let refused = Code::SecretNotAllowed.because(format!(
        "The secret {name} goes only into password fields, and this {} is not one.",
        field.role
    ));
    if field.password || secret.any_field {
        Ok(())
    } else {
        Err(refused.then(format!(
            "The operator can allow it: sakshi env set {name} --secret --any-field"
        )))
    }
}
