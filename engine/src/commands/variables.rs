//! Setting a project variable for the agent.

use sakshi_journal::{
    command::SetVariable,
    model::{Detail, Variable},
};

use super::{Call, HandlerResult};
use crate::identity::variables::{SetBy, store_variable};

pub(super) async fn set(
    call: &Call,
    SetVariable {
        name,
        value,
        secret,
    }: SetVariable,
) -> HandlerResult {
    let variable = Variable {
        name,
        value: value.clone(),
        origins: Vec::new(),
        any_field: false,
    };
    let secret = secret == Some(true);
    let (id, warning) = store_variable(call.journal(), variable, secret, SetBy::Agent).await?;
    Ok(Some(Detail::Variable { id, warning }))
}
