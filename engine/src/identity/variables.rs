//! Project variables, and where a secret one may go.

use sakshi_journal::{command::SetVariable, model::*, *};
use sakshi_projections::{Projector, SAFE_SECRET_CHARS};
use url::Url;

use crate::{
    page::Found,
    run::{Done, Run},
    scope::Rule,
};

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
    variable
        .origins
        .iter()
        .try_for_each(|origin| origin.parse::<Rule>().map(drop))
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
    let known = Projector::new(journal.store().clone(), false)
        .now()?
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
        Kind::VariableSet {
            replaces,
            secret,
            by_operator: by == SetBy::Operator,
        }
        .sealing(&variable),
    );
    journal.durable(seq).await?;
    let short = secret && variable.value.trim().chars().count() < SAFE_SECRET_CHARS;
    let warning = format!(
        "{name} is shorter than {SAFE_SECRET_CHARS} characters, too short to mask safely: it is hidden only where it stands alone."
    );
    Ok((
        replaces.unwrap_or(VariableId(seq)),
        short.then_some(warning),
    ))
}

pub(crate) async fn set(
    run: &Run,
    SetVariable {
        name,
        value,
        secret,
    }: SetVariable,
) -> Done {
    let (variable, secret) = (
        Variable {
            name,
            value: value.clone(),
            origins: Vec::new(),
            any_field: false,
        },
        secret == Some(true),
    );
    let (id, warning) = store_variable(run.journal(), variable, secret, SetBy::Agent).await?;
    if secret {
        run.engine.learn_secret(&value);
    }
    Ok(Some(Detail::Variable { id, warning }))
}

/// A secret goes only to its own origins or, if it names none, to what is in scope.
pub(crate) fn check_origin(run: &Run, secret: &Variable, address: &str) -> Result<(), Failure> {
    let allowed = Url::parse(address).is_ok_and(|url| match &secret.origins[..] {
        [] => url.has_host() && run.engine.services.proxy.decide(&url) == Decision::InScope,
        origins => origins
            .iter()
            .any(|origin| origin.parse::<Rule>().is_ok_and(|rule| rule.matches(&url))),
    });
    let (name, origin) = (&secret.name, super::origin_of(address));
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

pub(crate) fn check_field(secret: &Variable, field: &Found) -> Result<(), Failure> {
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
