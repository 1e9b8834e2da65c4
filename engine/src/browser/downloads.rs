//! Downloads. The browser saves each under a name of its own making, and it is then streamed into
//! an artifact, so the server's file name is only ever a label.

use std::sync::Arc;

use sakshi_journal::{
    ArtifactId, DownloadId, Kind, kind,
    model::{DownloadSource, FileLabel, Purpose},
};
use serde::Deserialize;
use serde_json::json;

use super::{
    Browser,
    state::{Download, Progress, State},
};

/// A download that grows past this is stopped, and recorded as cut.
const MAX_DOWNLOAD_BYTES: f64 = 4.0 * (1u64 << 30) as f64;
const REMEMBERED: usize = 1000;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct DownloadEvent {
    guid: String,
    frame_id: String,
    url: String,
    suggested_filename: String,
    state: DownloadState,
    received_bytes: f64,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
enum DownloadState {
    Completed,
    Canceled,
    #[default]
    #[serde(other)]
    InProgress,
}

impl Browser {
    pub(super) fn on_download_begun(&self, state: &mut State, event: DownloadEvent) {
        // A download opened in a new tab closes that tab again, so it is attributed to the opener.
        let source = state
            .tabs
            .values()
            .find(|tab| tab.frames.contains_key(&event.frame_id));
        let source = source
            .map(|tab| {
                tab.opener
                    .filter(|_| tab.page_version == 0)
                    .unwrap_or(tab.place.tab)
            })
            .or_else(|| {
                // With several clients, nothing says whose it is.
                let mut active = state
                    .selections
                    .values()
                    .filter_map(|selection| selection.tab);
                active.next().filter(|_| active.next().is_none())
            });
        let mut tab = source.and_then(|id| state.tabs.get_mut(&id));
        let place = tab.as_ref().map(|tab| tab.place);
        let action = tab.as_ref().and_then(|tab| tab.causes.action());
        let url = if event.url.starts_with("data:") {
            "data:".into()
        } else {
            event.url
        };
        let origin = DownloadSource {
            url,
            name: event.suggested_filename,
        };
        let id = DownloadId(self.record(kind::DownloadStarted { place, action }.sealing(&origin)));
        if let Some(activity) = tab.as_mut().and_then(|tab| tab.causes.acting()) {
            activity.download = Some(id);
        }
        if state.downloads.len() >= REMEMBERED {
            state
                .downloads
                .retain(|download| download.progress != Progress::Ended);
        }
        state.downloads.push(Download {
            id,
            guid: event.guid,
            place,
            name: origin.name,
            progress: Progress::Receiving,
            claimed: false,
        });
    }

    pub(super) fn on_download_progress(self: &Arc<Self>, state: &mut State, event: DownloadEvent) {
        let Some(download) = state.downloads.iter_mut().find(|download| {
            download.guid == event.guid && download.progress == Progress::Receiving
        }) else {
            return;
        };
        match event.state {
            DownloadState::Completed => {
                download.progress = Progress::Storing;
                tokio::spawn(self.clone().store_download(
                    download.id,
                    event.guid,
                    download.name.clone(),
                ));
            }
            DownloadState::Canceled => self.end_download(download, None),
            DownloadState::InProgress if event.received_bytes > MAX_DOWNLOAD_BYTES => {
                let context = download
                    .place
                    .and_then(|place| state.contexts.get(&place.context));
                self.root.send_and_forget(
                    "Browser.cancelDownload",
                    json!({
                        "guid": event.guid,
                        "browserContextId": context.map(|context| &context.cdp_id),
                    }),
                );
                self.record(Kind::Cut {
                    place: download.place,
                    what: "download".into(),
                    count: 1,
                });
                self.end_download(download, None);
            }
            DownloadState::InProgress => {}
        }
    }

    async fn store_download(self: Arc<Self>, id: DownloadId, guid: String, name: String) {
        let path = self.profile.path("downloads").join(guid);
        let label = FileLabel {
            layout: None,
            media_type: mime_guess::from_path(&name)
                .first_or_octet_stream()
                .to_string(),
            name,
        };
        let artifact = match std::fs::File::open(&path) {
            Ok(file) => self
                .recorder
                .journal
                .store_file(Purpose::Download, &label, file)
                .await
                .ok()
                .map(|(artifact, _)| artifact),
            Err(_) => None,
        };
        tokio::fs::remove_file(path).await.ok();
        self.update(|state| {
            if let Some(download) = state
                .downloads
                .iter_mut()
                .find(|download| download.id == id)
            {
                self.end_download(download, artifact);
            }
        });
    }

    fn end_download(&self, download: &mut Download, artifact: Option<ArtifactId>) {
        if std::mem::replace(&mut download.progress, Progress::Ended) != Progress::Ended {
            self.record(Kind::DownloadEnded {
                download: download.id,
                artifact,
            });
        }
    }

    pub(super) fn abandon_downloads(&self, state: &mut State) {
        for download in &mut state.downloads {
            if download.progress == Progress::Receiving {
                self.end_download(download, None);
            }
        }
    }
}
