//! Giving files from the project's file store to a page's file input.

use std::{fs, io, path::PathBuf};

use sakshi_journal::{ArtifactId, Code, Failure, command::FileUpload, model::Detail};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::json;
use tokio::time::{Duration, Instant, timeout_at};

use super::{Call, HandlerResult};
use crate::{
    browser::state::Chooser,
    page::{ClickOptions, ELEMENT_WAIT_MS, ElementQuery, Located, Page},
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
                let chooser = open_chooser(&page, &control).await?;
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

async fn open_chooser<T>(page: &Page<'_>, button: &Located<T>) -> Result<Chooser, Failure> {
    let intercept = |enabled: bool| {
        button.document.session.send_and_forget(
            "Page.setInterceptFileChooserDialog",
            json!({"enabled": enabled}),
        )
    };
    page.with_tab(|tab| tab.chooser = None)?;
    intercept(true);
    page.click(&button.as_query(), ClickOptions::default(), false)
        .await?;
    let chooser = timeout_at(
        page.deadline.max(Instant::now() + Duration::from_secs(1)),
        page.wait_until(|tab| tab.chooser.take()),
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
