//! The project's file store, and the downloads that feed it.

use sakshi_journal::{
    ArtifactId, DownloadId, Id, Kind, TabId, kind,
    model::{DownloadSource, Purpose},
};
use serde::Serialize;

use crate::{Envelopes, List, Result, Shown, record::ALL};

#[derive(Clone, Debug, Serialize)]
pub struct Artifact {
    pub artifact_id: ArtifactId,
    pub name: String,
    pub media_type: String,
    pub size: u64,
    pub purpose: Purpose,
    pub created_at: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum DownloadState {
    InProgress,
    Completed,
    Failed,
}

#[derive(Clone, Debug, Serialize)]
pub struct DownloadEntry {
    pub download_id: DownloadId,
    pub tab_id: Option<TabId>,
    pub name: String,
    pub url: String,
    pub state: DownloadState,
    pub size: Option<u64>,
    pub artifact_id: Option<ArtifactId>,
}

impl Envelopes {
    /// How far a download has come, and the artifact that it became.
    pub fn download_state(&self, id: DownloadId) -> Result<(DownloadState, Option<ArtifactId>)> {
        self.introduced(id, |kind| matches!(kind, Kind::DownloadStarted { .. }))?;
        Ok(
            match self
                .about(id.0)?
                .next_back()
                .transpose()?
                .map(|event| event.kind)
            {
                Some(Kind::DownloadEnded {
                    artifact: Some(artifact),
                    ..
                }) => (DownloadState::Completed, Some(artifact)),
                Some(_) => (DownloadState::Failed, None),
                None => (DownloadState::InProgress, None),
            },
        )
    }
}

impl Shown {
    pub fn artifacts(&self) -> Result<impl DoubleEndedIterator<Item = Result<Artifact>>> {
        let opened = self.list(List::Artifacts, ALL)?;
        Ok(opened.filter_map(|event| {
            event
                .and_then(|event| self.closed_artifact(&event))
                .transpose()
        }))
    }

    pub fn download(&self, id: DownloadId) -> Result<DownloadEntry> {
        let started = self.introduced(id, |_| true)?;
        let Kind::DownloadStarted { place, .. } = started.kind else {
            return Err(id.not_found());
        };
        let DownloadSource { url, name } = self.payload::<kind::DownloadStarted>(&started)?;
        let (state, artifact_id) = self.download_state(id)?;
        let artifact = artifact_id.map(|id| self.artifact(id)).transpose()?;
        Ok(DownloadEntry {
            download_id: id,
            tab_id: place.map(|place| place.tab),
            name,
            url,
            state,
            size: artifact.map(|artifact| artifact.size),
            artifact_id,
        })
    }

    pub fn downloads(&self) -> Result<impl DoubleEndedIterator<Item = Result<DownloadEntry>>> {
        Ok(self
            .list(List::Downloads, ALL)?
            .map(|event| self.download(DownloadId(event?.seq))))
    }
}
