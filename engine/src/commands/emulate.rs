//! Making a context pose as another device.

use futures_util::future::join_all;
use sakshi_journal::{Code, Failure, command::Emulate};
use serde::de::IgnoredAny;
use serde_json::json;

use super::{Call, HandlerResult};
use crate::browser::Browser;

pub(super) async fn emulate(call: &Call, given: Emulate) -> HandlerResult {
    check(&given)?;
    let (browser, context) = match given.context_id {
        Some(context) => (call.server.running_browser()?, context),
        None => call.active_context().await?,
    };
    call.check_not_taken_over(|tab| tab.context == context)?;
    let (cdp_id, earlier) = browser
        .state()
        .context(context)
        .map(|own| (own.cdp_id.clone(), own.device.clone()))?;
    let device = merged(given, earlier.clone().unwrap_or_default());
    if let Err(failure) = grant(&browser, &cdp_id, &device).await {
        grant(&browser, &cdp_id, &earlier.unwrap_or_default()).await?;
        return Err(failure);
    }
    let mut replies = Vec::new();
    {
        let mut state = browser.state();
        for attached in state
            .sessions
            .values()
            .filter(|attached| attached.context == context)
        {
            let is_page = state.tabs.values().any(|tab| tab.target == attached.target);
            for (method, params) in browser.emulation_calls(&device, is_page) {
                let reply = attached.session.call::<IgnoredAny>(method, &params);
                replies.extend(is_page.then_some(reply));
            }
        }
        state.context(context)?.device = Some(device);
    }
    if let Some(tab) = call.tab_in(context) {
        let page = call.turn(Some(tab), 3000).await?;
        // Tabs that share a process share its locale, and all but the first refuse to set it.
        let applied = async {
            join_all(replies).await;
            page.main_document()
                .await?
                .call_script::<()>("settle", json!([2]))
                .await
                .ok();
            Ok(None)
        };
        page.interruptible(applied).await?;
    }
    Ok(None)
}

fn check(given: &Emulate) -> Result<(), Failure> {
    let is_tag = |locale: &String| {
        let is_part = |part: &str| {
            (2..=8).contains(&part.len()) && part.bytes().all(|byte| byte.is_ascii_alphanumeric())
        };
        locale.split('-').all(is_part)
            && locale
                .split('-')
                .next()
                .is_some_and(|language| language.len() <= 3)
    };
    let is_zone = |zone: &String| {
        jiff::tz::TimeZone::get(zone).is_ok_and(|found| found.iana_name() == Some(zone))
    };
    let has_place = match (given.latitude, given.longitude) {
        (Some(latitude), Some(longitude)) => latitude.abs() <= 90.0 && longitude.abs() <= 180.0,
        (latitude, longitude) => latitude.is_none() && longitude.is_none(),
    };
    let faults = [
        (
            given.locale.iter().all(is_tag),
            "`locale` is not a language tag, like de-DE.",
        ),
        (
            given.timezone.iter().all(is_zone),
            "`timezone` is not the name of one, like Asia/Kolkata.",
        ),
        (
            has_place,
            "Give `latitude` (up to 90) and `longitude` (up to 180) together.",
        ),
        (
            given
                .user_agent
                .iter()
                .all(|agent| !agent.contains(char::is_control)),
            "`user_agent` holds a control character.",
        ),
    ];
    match faults.into_iter().find(|(holds, _)| !holds) {
        Some((_, fault)) => Err(Code::InvalidArgument.because(fault)),
        None => Ok(()),
    }
}

fn merged(given: Emulate, earlier: Emulate) -> Emulate {
    if given.reset == Some(true) {
        return given;
    }
    Emulate {
        width: given.width.or(earlier.width),
        height: given.height.or(earlier.height),
        touch: given.touch.or(earlier.touch),
        user_agent: given.user_agent.or(earlier.user_agent),
        locale: given.locale.or(earlier.locale),
        timezone: given.timezone.or(earlier.timezone),
        color_scheme: given.color_scheme.or(earlier.color_scheme),
        permissions: given.permissions.or(earlier.permissions),
        latitude: given.latitude.or(earlier.latitude),
        longitude: given.longitude.or(earlier.longitude),
        ..given
    }
}

async fn grant(browser: &Browser, context: &str, device: &Emulate) -> Result<(), Failure> {
    browser
        .root
        .call::<IgnoredAny>(
            "Browser.resetPermissions",
            &json!({"browserContextId": context}),
        )
        .await?;
    for name in device.permissions.iter().flatten() {
        let params = json!({"browserContextId": context, "permission": {"name": name}, "setting": "granted"});
        browser
            .root
            .call::<IgnoredAny>("Browser.setPermission", &params)
            .await
            .map_err(|_| {
                Code::InvalidArgument
                    .because(format!("The browser has no permission {name:?}."))
                    .then(
                        "Use the names of the Permissions API, like geolocation or clipboard-read.",
                    )
            })?;
    }
    Ok(())
}
