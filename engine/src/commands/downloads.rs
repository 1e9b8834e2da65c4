//! Waiting for a download to begin and end.

use sakshi_journal::{Code, command::DownloadWait, model::Detail};
use sakshi_projections::DownloadState;
use tokio::time::{Duration, Instant, timeout_at};

use super::{Call, HandlerResult};
use crate::browser::state::{Download, Progress, State};

pub(super) async fn wait(
    call: &Call,
    DownloadWait {
        download_id,
        timeout_ms,
        tab_id,
    }: DownloadWait,
) -> HandlerResult {
    let timeout_ms = timeout_ms.unwrap_or(15_000);
    let deadline = Instant::now() + Duration::from_millis(timeout_ms);
    if let Some(download_id) = download_id
        && call.server.read().await?.download_state(download_id)?.0 != DownloadState::InProgress
    {
        return Ok(Some(Detail::Download { download_id }));
    }
    let browser = call.server.running_browser()?;
    let in_tab = |download: &Download| {
        tab_id.is_none_or(|tab| download.place.is_some_and(|place| place.tab == tab))
    };
    let claim = |state: &mut State| {
        let wanted = state.downloads.iter_mut().rfind(|download| {
            download_id.map_or(!download.claimed && in_tab(download), |id| {
                id == download.id
            })
        })?;
        wanted.claimed = true;
        Some(wanted.id)
    };
    let download_id = match timeout_at(deadline, browser.wait_until(claim)).await {
        Ok(id) => id,
        Err(_) => {
            // No new download began. The agent may be asking again about one that is still running.
            let running = browser
                .state()
                .downloads
                .iter()
                .rfind(|download| in_tab(download) && download.progress != Progress::Ended)
                .map(|download| download.id);
            running.ok_or_else(|| {
                Code::Timeout
                    .because(format!("No new download began in {timeout_ms} ms."))
                    .then("List earlier ones with ogma_browser_download_status.")
            })?
        }
    };
    let ended = |state: &mut State| {
        state
            .downloads
            .iter()
            .all(|download| download.id != download_id || download.progress == Progress::Ended)
            .then_some(())
    };
    timeout_at(deadline, browser.wait_until(ended)).await.ok();
    Ok(Some(Detail::Download { download_id }))
}
