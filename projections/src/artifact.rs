//! The project's file store, and the downloads that feed it.

use sakshi_journal::{model::*, *};
use serde::Serialize;

use crate::{
    Answer, Content, List, Masker, Projection,
    projection::{ALL, not_found},
};

#[derive(Clone, Debug, Serialize)]
pub struct Artifact {
    pub artifact_id: ArtifactId,
    pub name: String,
    pub media_type: String,
    pub size: u64,
    pub purpose: Purpose,
    pub created_at: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct DownloadEntry {
    pub download_id: DownloadId,
    pub tab_id: Option<TabId>,
    pub name: String,
    pub url: String,
    /// `in_progress`, `completed` or `failed`.
    pub state: &'static str,
    pub size: Option<u64>,
    pub artifact_id: Option<ArtifactId>,
}

impl Projection {
    /// An artifact exists once it is closed: one that a crash cut short never shows.
    fn closed_artifact(&self, opened: &Event) -> Answer<Option<Artifact>> {
        let Kind::ArtifactOpened { purpose } = opened.kind else {
            return Ok(None);
        };
        let Some(Event {
            kind: Kind::ArtifactClosed { artifact, size },
            ..
        }) = self.about(opened.seq)?.next_back().transpose()?
        else {
            return Ok(None);
        };
        let FileLabel { name, media_type } = self.payload(opened)?;
        Ok(Some(Artifact {
            artifact_id: artifact,
            name: self.mask(&name),
            media_type,
            size,
            purpose,
            created_at: opened.time.to_string(),
        }))
    }

    pub fn artifact(&self, id: ArtifactId) -> Answer<Artifact> {
        self.closed_artifact(&self.introduced(id.0, id, |_| true)?)?
            .ok_or_else(|| not_found(id))
    }

    pub fn artifacts(&self) -> Answer<impl DoubleEndedIterator<Item = Answer<Artifact>>> {
        Ok(self.list(List::Artifacts, ALL)?.filter_map(|event| {
            event
                .and_then(|event| self.closed_artifact(&event))
                .transpose()
        }))
    }

    pub fn artifact_content(&self, artifact: &Artifact) -> Answer<Content> {
        let pieces = self
            .about(artifact.artifact_id.0)?
            .map(|event| event.map(|event| (event.seq, event.size)))
            .collect::<Answer<_>>()?;
        Ok(Content::new(
            &self.view,
            pieces,
            &[Header::new("content-type", &*artifact.media_type)],
            Masker::clone(&self.masker),
        ))
    }

    pub fn download(&self, id: DownloadId) -> Answer<DownloadEntry> {
        let started = self.introduced(id.0, id, |_| true)?;
        let Kind::DownloadStarted { place, .. } = started.kind else {
            return Err(not_found(id));
        };
        let DownloadSource { url, name } = self.payload(&started)?;
        let (state, artifact_id) = match self
            .about(id.0)?
            .next_back()
            .transpose()?
            .map(|event| event.kind)
        {
            Some(Kind::DownloadEnded {
                artifact: Some(artifact),
                ..
            }) => ("completed", Some(artifact)),
            Some(_) => ("failed", None),
            None => ("in_progress", None),
        };
        let size = artifact_id
            .map(|artifact| self.artifact(artifact))
            .transpose()?
            .map(|artifact| artifact.size);
        Ok(DownloadEntry {
            download_id: id,
            tab_id: place.map(|place| place.tab),
            name: self.mask(&name),
            url: self.shown_url(&url),
            state,
            size,
            artifact_id,
        })
    }

    pub fn downloads(&self) -> Answer<impl DoubleEndedIterator<Item = Answer<DownloadEntry>>> {
        Ok(self
            .list(List::Downloads, ALL)?
            .map(|event| self.download(DownloadId(event?.seq))))
    }
}
