//! Checking and storing a journey's definition.

use sakshi_journal::{
    Code, Failure, JourneyId,
    command::{Argument, Declared, JourneyRecord, JourneyStep, OriginPair, StepKind, Verification},
    kind,
    model::Detail,
};
use sakshi_projections::{List, Record};
use serde_json::json;
use url::Url;

use crate::{
    commands::{Call, HandlerResult},
    identity::totp::Seed,
    resend::swap::mapped_url,
};

pub(crate) async fn record(call: &Call, journey: JourneyRecord) -> HandlerResult {
    let record = call.server.read().await?;
    for user in [
        journey.username_env_var_id,
        journey.http_username_env_var_id,
    ]
    .into_iter()
    .flatten()
    {
        record.variable(user)?;
    }
    for (name, id) in [
        ("password_env_var_id", Some(journey.password_env_var_id)),
        ("totp_env_var_id", journey.totp_env_var_id),
        ("http_password_env_var_id", journey.http_password_env_var_id),
    ] {
        if let Some(id) = id
            && !record.variable(id)?.secret
        {
            return Err(
                Code::InvalidArgument.because(format!("`{name}` must name a secret variable."))
            );
        }
    }
    if let Some(seed) = journey.totp_env_var_id {
        Seed::of(&record.variable(seed)?.variable)?;
    }
    if let Some(mistake) = find_mistake(&journey) {
        return Err(Code::InvalidArgument.because(mistake));
    }
    let seq = call
        .journal()
        .append(kind::JourneyDefined {}.sealing(&journey));
    Ok(Some(Detail::Journey {
        journey_id: JourneyId(seq),
    }))
}

/// A journey at its new origin.
pub(crate) enum MappedJourney {
    /// It is used again, so that its wrong passwords stay counted.
    Known(JourneyId),
    New(Box<JourneyRecord>),
}

pub(crate) fn mapped_journey(
    record: &Record,
    id: JourneyId,
    map: &[OriginPair],
) -> Result<MappedJourney, Failure> {
    let mut mapped = record.journey(id)?;
    mapped.visit(&mut |argument| {
        if let Argument::Text(_, text) = argument {
            *text = mapped_url(map, text);
        }
    });
    let is_same = |id| Ok::<_, Failure>(json!(record.journey(id)?) == json!(mapped));
    if is_same(id)? {
        return Ok(MappedJourney::Known(id));
    }
    for event in record.list(List::Journeys, id.0..=record.position())? {
        let later = JourneyId(event?.seq);
        if is_same(later)? {
            return Ok(MappedJourney::Known(later));
        }
    }
    Ok(MappedJourney::New(Box::new(mapped)))
}

fn find_mistake(journey: &JourneyRecord) -> Option<&'static str> {
    if !has_a_check(&journey.verification) {
        return Some("`verification` needs at least one check.");
    }
    let steps = journey.steps.as_deref().unwrap_or_default();
    let waits_for_nothing = |step: &JourneyStep| {
        step.kind == StepKind::Wait && step.condition.is_none() && step.selector.is_none()
    };
    if steps.iter().any(waits_for_nothing) {
        return Some("A `wait` step needs a `condition` or a `selector`.");
    }
    if journey.username_env_var_id.is_none()
        && steps.iter().any(|step| step.kind == StepKind::FillUsername)
    {
        return Some("A `fill_username` step needs `username_env_var_id`.");
    }
    if journey.totp_env_var_id.is_none() && steps.iter().any(|step| step.kind == StepKind::FillTotp)
    {
        return Some("A `fill_totp` step needs `totp_env_var_id`.");
    }
    if journey.http_username_env_var_id.is_some() && journey.http_password_env_var_id.is_none() {
        return Some("`http_username_env_var_id` needs `http_password_env_var_id`.");
    }
    let password_steps = steps
        .iter()
        .filter(|step| step.kind == StepKind::FillPassword);
    if password_steps.count() > 1 {
        return Some("A journey fills the password once.");
    }
    if !has_valid_urls(journey) {
        return Some(
            "`login_url` must be a whole http or https URL, and the other URLs \
             whole or relative to it.",
        );
    }
    None
}

fn has_a_check(verification: &Verification) -> bool {
    let Verification {
        url_contains,
        url_not_contains,
        selector,
        cookie_names,
        request,
    } = verification;
    let has_text = [url_contains, url_not_contains, selector]
        .into_iter()
        .flatten()
        .any(|text| !text.is_empty());
    let has_cookie = cookie_names.as_ref().is_some_and(|names| !names.is_empty());
    has_text || has_cookie || request.is_some()
}

fn has_valid_urls(journey: &JourneyRecord) -> bool {
    let Ok(base) = Url::parse(&journey.login_url) else {
        return false;
    };
    let step_urls = journey.steps.iter().flatten().flat_map(|step| &step.url);
    let probe_url = journey.verification.request.iter().map(|probe| &probe.url);
    base.scheme().starts_with("http")
        && step_urls.chain(probe_url).all(|url| base.join(url).is_ok())
}
