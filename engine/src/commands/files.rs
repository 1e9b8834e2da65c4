//! Uploads from the project's file store, and waiting for downloads.

use std::{fs, io, path::PathBuf};

use sakshi_journal::{command::*, model::Detail, *};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::json;
use tokio::time::{Duration, Instant, timeout_at};

use crate::{
    browser::state::{Progress, State},
    page::{ELEMENT_WAIT_MS, Located, Page, Press, Wanted},
    run::{Done, Run},
};

pub(super) async fn upload(
    run: &Run,
    FileUpload {
        target,
        artifact_ids,
        timeout_ms,
        tab_id,
    }: FileUpload,
) -> Done {
    #[derive(Deserialize)]
    struct Input {
        input: Option<u64>,
        multiple: bool,
    }
    let wanted = Wanted::required(&target)?;
    let (names, paths) = lay_out(run, &artifact_ids).await?;
    let page = run
        .turn(tab_id, timeout_ms.unwrap_or(ELEMENT_WAIT_MS))
        .await?;
    page.guarded(async {
        let control: Located<Input> = page.on_element(&wanted, "fileInput", json!([])).await?;
        let (session, mut params, multiple) = match control.answer.input {
            Some(input) => (
                control.document.session.clone(),
                json!({"objectId": control.document.handle(input).await?}),
                control.answer.multiple,
            ),
            None => open_chooser(&page, &control).await.map(|chooser| {
                (
                    chooser.session,
                    json!({"backendNodeId": chooser.node}),
                    chooser.multiple,
                )
            })?,
        };
        if paths.len() > 1 && !multiple {
            return Err(Code::ValueRejected
                .because("This field takes one file.")
                .then("Give one artifact id."));
        }
        params["files"] = json!(paths);
        page.dispatch(async {
            session
                .call::<IgnoredAny>("DOM.setFileInputFiles", &params)
                .await
                .map(drop)
        })
        .await?;
        page.settle().await.map(|()| {
            Some(Detail::Uploaded {
                files: names.clone(),
            })
        })
    })
    .await
}

async fn open_chooser<T>(
    page: &Page<'_>,
    button: &Located<T>,
) -> Result<crate::browser::state::Chooser, Failure> {
    let intercept = |enabled: bool| {
        button.document.session.tell(
            "Page.setInterceptFileChooserDialog",
            json!({"enabled": enabled}),
        )
    };
    page.with(|tab| tab.chooser = None)?;
    intercept(true);
    page.click(&button.again(), Press::default(), false).await?;
    let chooser = timeout_at(
        page.deadline.max(Instant::now() + Duration::from_secs(1)),
        page.until(|tab| tab.chooser.take()),
    )
    .await;
    intercept(!page.browser.headed);
    chooser.map_err(|_| {
        Code::NotEditable
            .because("The element was clicked, and opened no file chooser.")
            .then("Give a file input, or the button that opens one.")
    })?
}

/// Writes the artifacts into the browser's temporary folder, each in a folder of its own under a
/// harmless name.
async fn lay_out(run: &Run, ids: &[ArtifactId]) -> Result<(Vec<String>, Vec<PathBuf>), Failure> {
    let (now, uploads) = (
        run.engine.read().await?,
        run.engine.running_browser()?.profile.path("uploads"),
    );
    let mut laid = (Vec::new(), Vec::new());
    for id in ids {
        let artifact = now.artifact(*id)?;
        let mut name = artifact.name.replace(['/', '\\', '\0'], "_");
        name.truncate(name.floor_char_boundary(250));
        let folder = uploads.join(run.id.to_string()).join(id.to_string());
        let path = folder.join(if name.trim_matches('.').is_empty() {
            "file"
        } else {
            &name
        });
        let (mut content, destination) = (now.artifact_content(&artifact)?.stored(), path.clone());
        let written = tokio::task::spawn_blocking(move || {
            fs::create_dir_all(folder)
                .and_then(|()| io::copy(&mut content, &mut fs::File::create(destination)?))
        });
        let failed = |cause| {
            Code::Internal
                .because(format!("{id} could not be handed to the browser: {cause}."))
                .then("Check that the temporary folder has room.")
        };
        written
            .await
            .map_err(io::Error::other)
            .flatten()
            .map_err(failed)?;
        laid.extend([(name, path)]);
    }
    Ok(laid)
}

pub(super) async fn download(
    run: &Run,
    DownloadWait {
        download_id,
        timeout_ms,
        tab_id,
    }: DownloadWait,
) -> Done {
    let timeout_ms = timeout_ms.unwrap_or(15_000);
    let deadline = Instant::now() + Duration::from_millis(timeout_ms);
    if let Some(download_id) = download_id
        && run.engine.read().await?.download(download_id)?.state != "in_progress"
    {
        return Ok(Some(Detail::Download { download_id }));
    }
    let browser = run.engine.running_browser()?;
    let in_tab = |download: &crate::browser::state::Download| {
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
    let download_id = match timeout_at(deadline, browser.until(claim)).await {
        Ok(id) => id,
        Err(_) => {
            // Asking again about one that is still running is no mistake.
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
    timeout_at(deadline, browser.until(ended)).await.ok();
    Ok(Some(Detail::Download { download_id }))
}
