//! Typing a one-time code for a journey.

use std::time::Duration;

use sakshi_journal::{
    Code, Failure, TabId, Time, VariableId, kind,
    model::{Detail, UsedCode},
};
use sakshi_projections::List;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::json;
use tokio::time::{sleep, timeout};

use super::{Call, HandlerResult};
use crate::{
    browser::state::State,
    identity::{totp::Seed, variables::check_origin},
    page::{ElementQuery, Located},
};

/// A code that ends sooner than this might not arrive in time.
const LEAST_LIFE: Duration = Duration::from_secs(1);
/// Some pages send a code by themselves, a moment after its last digit.
const SENT_WITHIN: Duration = Duration::from_millis(600);

#[derive(Deserialize)]
struct CodeField {
    has_boxes: bool,
}

pub(super) async fn type_code(
    call: &Call,
    query: ElementQuery,
    seed: Option<VariableId>,
    timeout_ms: u64,
    tab: Option<TabId>,
) -> HandlerResult {
    let seed =
        seed.ok_or_else(|| Code::InvalidArgument.because("A one-time code needs its seed."))?;
    let variable = call.server.read().await?.variable(seed)?.variable;
    let seed = Seed::of(&variable)?;
    // A field that never comes must not use up a code.
    let tab = {
        let page = call.page(tab, timeout_ms)?;
        page.interruptible(async {
            page.on_element::<IgnoredAny>(&query, "resolve", json!([]))
                .await
                .map(|_| None)
        })
        .await?;
        page.place.tab
    };
    let code = seed.code(claim_period(call, &seed).await?);
    let page = call.turn(Some(tab), timeout_ms).await?;
    let typed = page.interruptible(async {
        let field: Located<CodeField> = page.act_on_element(&query, "beginCode", json!([])).await?;
        let address: String = field.document.call_script("address", json!([])).await?;
        check_origin(call.proxy(), &variable, &address)?;
        let digits = code
            .chars()
            .map(String::from)
            .filter(|_| field.result.has_boxes);
        for value in digits.chain([code.clone()]) {
            call.journal().append(kind::ValueEntered {}.sealing(&value));
        }
        let began = call.journal().append(kind::SecretTyped {}.sealing(&code));
        let version = page.with_tab(|tab| tab.page_version)?;
        page.dispatch(async {
            field
                .document
                .call_script::<bool>("beginKeys", json!([]))
                .await?;
            page.type_keys(&field.document, &code).await.map(drop)
        })
        .await?;
        let has_sent = |state: &mut State| {
            let has_left = |tab: &crate::browser::state::Tab| {
                tab.navigation.is_some() || tab.page_version > version
            };
            (state.tabs.get(&tab).is_none_or(has_left)
                || state.network.has_written_since(tab, began))
            .then_some(())
        };
        let was_sent = timeout(SENT_WITHIN, page.browser.wait_until(has_sent))
            .await
            .is_ok();
        page.settle().await?;
        Ok(Some(Detail::CodeTyped { was_sent }))
    });
    typed.await
}

fn now() -> Duration {
    Duration::from_micros(Time::now().0.unsigned_abs())
}

/// Waits for a period whose code has never been typed, and records that it now has.
async fn claim_period(call: &Call, seed: &Seed) -> Result<u64, Failure> {
    if let Some(playback) = call.proxy().playback() {
        let back = Duration::from_millis(playback.clock_offset_ms().unsigned_abs());
        return Ok(seed.period_at(now().saturating_sub(back)));
    }
    loop {
        let claiming = call.server.logins.claiming_code.lock().await;
        let record = call.server.read().await?;
        let wanted = UsedCode {
            seed: record.fingerprint(&hex::encode(&seed.key)),
            period: seed.period_at(now()),
        };
        let mut is_used = false;
        for event in record.list(List::UsedCodes, 0..=record.position())?.rev() {
            let used = record.payload::<kind::CodeUsed>(&event?)?;
            if used.seed == wanted.seed {
                is_used = used.period == wanted.period;
                break;
            }
        }
        drop(record);
        let left = seed.start_of(wanted.period + 1).saturating_sub(now());
        if !is_used && left >= LEAST_LIFE.min(seed.start_of(1) / 2) {
            let seq = call.journal().append(kind::CodeUsed {}.sealing(&wanted));
            call.journal().durable(seq).await?;
            return Ok(wanted.period);
        }
        drop(claiming);
        sleep(left).await;
    }
}
