//! Giving files from the project's file store to a page: by its input, its picker, or a drop.

use std::{fs, io, path::PathBuf};

use sakshi_journal::{ArtifactId, Code, Failure, command::FileUpload, model::Detail};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::json;
use tokio::time::{Duration, Instant, timeout_at};

use super::{Call, HandlerResult, drag::dispatch_drag_event};
use crate::{
    browser::state::Chooser,
    page::{AimOptions, ClickOptions, ELEMENT_WAIT_MS, ElementQuery, Located, Page},
};

pub(super) async fn upload(
    call: &Call,
    FileUpload {
        target,
        artifact_ids,
        timeout_ms,
        tab_id,
    }: FileUpload,
) -> HandlerResult {
    #[derive(Deserialize)]
    struct Input {
        input: Option<u64>,
        multiple: bool,
    }
    let query = ElementQuery::required(&target)?;
    let (names, paths) = write_upload_files(call, &artifact_ids).await?;
    let page = call
        .turn(tab_id, timeout_ms.unwrap_or(ELEMENT_WAIT_MS))
        .await?;
    page.interruptible(async {
        let control: Located<Input> = page.on_element(&query, "fileInput", json!([])).await?;
        let (session, mut params, multiple) = match control.result.input {
            Some(input) => (
                control.document.session.clone(),
                json!({"objectId": control.document.handle(input).await?}),
                control.result.multiple,
            ),
            None => {
                let zone: Located<Zone> = page
                    .on_element(&control.as_query(), "takesFiles", json!([]))
                    .await?;
                let patience = if zone.result.takes_files {
                    Instant::now()
                } else {
                    page.deadline
                };
                let chooser = match open_chooser(&page, &control, patience).await {
                    Err(failure) if zone.result.takes_files && failure.code != Code::TabClosed => {
                        drop_files(&page, &control.as_query(), &paths).await?;
                        return Ok(Some(Detail::Uploaded {
                            files: names.clone(),
                        }));
                    }
                    chooser => chooser?,
                };
                let params = json!({"backendNodeId": chooser.node});
                (chooser.session, params, chooser.multiple)
            }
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
        page.settle().await?;
        Ok(Some(Detail::Uploaded {
            files: names.clone(),
        }))
    })
    .await
}

#[derive(Deserialize)]
struct Zone {
    takes_files: bool,
}

async fn drop_files(
    page: &Page<'_>,
    zone: &ElementQuery,
    paths: &[PathBuf],
) -> Result<(), Failure> {
    const COPY: u8 = 1;
    let point = page
        .aim(
            zone,
            AimOptions {
                force: true,
                ..AimOptions::default()
            },
        )
        .await?
        .result;
    let data = json!({"items": [], "files": paths, "dragOperationsMask": COPY});
    let watched = page.watch_reaction().await?;
    page.dispatch(async {
        for kind in ["dragEnter", "dragOver", "dragOver", "drop"] {
            dispatch_drag_event(page, kind, point, &data).await?;
            page.main_document()
                .await?
                .call_script::<()>("settle", json!([2]))
                .await
                .ok();
        }
        Ok::<_, Failure>(())
    })
    .await?;
    page.settle().await?;
    let has_sent = page.has_sent_something().await;
    let seen = page.reaction(watched).await;
    match seen.has_drop && (has_sent || seen.is_changed || seen.has_canvas) {
        true => Ok(()),
        false => Err(Code::ValueRejected
            .because("The element opened no file chooser, and the page showed no reaction when the files were dropped on it.")
            .then("Give a file input, the button that opens one, or the drop zone.")),
    }
}

/// Clicks the button, and waits for its chooser until `patience` ends, or at least a second.
async fn open_chooser<T>(
    page: &Page<'_>,
    button: &Located<T>,
    patience: Instant,
) -> Result<Chooser, Failure> {
    let intercept = |enabled: bool| {
        button.document.session.send_and_forget(
            "Page.setInterceptFileChooserDialog",
            json!({"enabled": enabled}),
        )
    };
    page.with_tab(|tab| tab.chooser = None)?;
    intercept(true);
    let stand_in = button
        .document
        .call_in_page(
            include_str!("../../page/file-picker.js"),
            "standInForFilePicker",
        )
        .await?;
    let clicked = page
        .click(&button.as_query(), ClickOptions::default(), false)
        .await;
    let until = patience.max(Instant::now() + Duration::from_secs(1));
    let chooser = match clicked {
        Ok(()) => Ok(timeout_at(until, page.wait_until(|tab| tab.chooser.take())).await),
        Err(failure) => Err(failure),
    };
    let undo = json!({"objectId": stand_in, "functionDeclaration": "function () { this() }"});
    button
        .document
        .session
        .send_and_forget("Runtime.callFunctionOn", undo);
    intercept(!page.browser.headed);
    chooser?.map_err(|_| {
        Code::NotEditable
            .because("The element was clicked, and opened no file chooser.")
            .then("Give a file input, the button that opens one, or a drop zone.")
    })?
}

/// Writes the artifacts into the browser's temporary folder, each in a folder of its own under a
/// harmless name. Returns the files' names and paths.
async fn write_upload_files(
    call: &Call,
    ids: &[ArtifactId],
) -> Result<(Vec<String>, Vec<PathBuf>), Failure> {
    let record = call.server.read().await?;
    let uploads = call.server.running_browser()?.profile.path("uploads");
    let mut names = Vec::new();
    let mut paths = Vec::new();
    for id in ids {
        let file = record.file(*id)?;
        let mut name = file.label.name.replace(['/', '\\', '\0'], "_");
        name.truncate(name.floor_char_boundary(250));
        let folder = uploads.join(call.id.to_string()).join(id.to_string());
        let path = folder.join(if name.trim_matches('.').is_empty() {
            "file"
        } else {
            &name
        });
        let mut content = file.content.stored();
        let destination = path.clone();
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
        names.push(name);
        paths.push(path);
    }
    Ok((names, paths))
}
