//! Traces, and names for snapshots.

use std::{collections::BTreeSet, io::Seek};

use parking_lot::Mutex;
use sakshi_journal::{
    Code, ContextId, Failure, Kind, TraceId,
    command::{SnapshotSave, TraceExport, TraceNote, TraceStart, TraceStop},
    kind,
    model::{Detail, ExportFormat, FileLabel, KeptAs, Purpose},
};
use tokio_util::task::TaskTracker;

use super::{Call, HandlerResult};
use crate::identity::storage::{self, CaptureExtent};

/// The traces that have started and not stopped.
pub(super) struct RunningTraces {
    ids: Mutex<BTreeSet<TraceId>>,
    /// Their screenshots that are still being taken.
    pub pictures: TaskTracker,
    /// Held while a trace is given a note or stopped, so that a note cannot follow the stop.
    changing: tokio::sync::Mutex<()>,
}

impl RunningTraces {
    pub fn new(ids: BTreeSet<TraceId>) -> Self {
        Self {
            ids: Mutex::new(ids),
            pictures: TaskTracker::new(),
            changing: Default::default(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.ids.lock().is_empty()
    }
}

pub(super) async fn start(
    call: &Call,
    TraceStart {
        name,
        from_action_id,
    }: TraceStart,
) -> HandlerResult {
    let from = match from_action_id {
        Some(action) => call.server.read().await?.action(action)?.id,
        None => call.id,
    };
    let trace_id = TraceId(
        call.journal()
            .append(kind::TraceStarted { from: from.0 }.sealing(&name.unwrap_or_default())),
    );
    call.server.traces.ids.lock().insert(trace_id);
    // A rerun needs each context's identity at the start of the trace. For a trace that starts in
    // the past it is too late to capture that, and a rerun uses the recorded cookies.
    if let Some(browser) = call.server.browser().filter(|_| from_action_id.is_none()) {
        let contexts: Vec<ContextId> = browser.state().contexts.keys().copied().collect();
        for context in contexts {
            if let Ok((identity, _)) =
                storage::capture(&browser, context, None, CaptureExtent::OpenTabs).await
            {
                call.journal().append(
                    kind::IdentityCaptured {
                        context: Some(context),
                        kept_as: KeptAs::Trace(trace_id),
                    }
                    .sealing(&identity),
                );
            }
        }
    }
    Ok(Some(Detail::Trace { trace_id }))
}

pub(super) async fn note(call: &Call, TraceNote { trace_id, note }: TraceNote) -> HandlerResult {
    let _changing = call.server.traces.changing.lock().await;
    if !call.server.traces.ids.lock().contains(&trace_id) {
        call.server.read().await?.trace_range(trace_id)?;
        return Err(Code::InvalidArgument
            .because(format!(
                "{trace_id} has stopped, so it takes no more notes."
            ))
            .then("Start another trace; from_action_id can reach back."));
    }
    call.journal()
        .append(kind::TraceNote { trace: trace_id }.sealing(&note));
    Ok(Some(Detail::Trace { trace_id }))
}

pub(super) async fn stop(call: &Call, TraceStop { trace_id }: TraceStop) -> HandlerResult {
    let _changing = call.server.traces.changing.lock().await;
    call.server.read().await?.trace_range(trace_id)?;
    if call.server.traces.ids.lock().contains(&trace_id) {
        call.server.traces.pictures.close();
        tokio::time::timeout(
            std::time::Duration::from_secs(3),
            call.server.traces.pictures.wait(),
        )
        .await
        .ok();
        call.server.traces.ids.lock().remove(&trace_id);
        call.journal()
            .append(Kind::TraceStopped { trace: trace_id });
        call.journal().checkpoint().await?;
    }
    Ok(Some(Detail::Trace { trace_id }))
}

pub(super) async fn export(call: &Call, TraceExport { trace_id }: TraceExport) -> HandlerResult {
    let shown = call.server.shown().await?;
    let position = shown.position();
    let revealed = call.server.settings().permissions.reveal_credentials;
    let unwritable = |cause: std::io::Error| {
        Code::Internal
            .because(format!("The export could not be built: {cause}."))
            .then("Check that the temporary folder has room.")
    };
    // The file has no name, so nothing is left of it whatever happens.
    let built = tokio::task::spawn_blocking(move || {
        let mut file = tempfile::tempfile().map_err(unwritable)?;
        shown.write_trace(trace_id, std::io::BufWriter::new(&mut file))?;
        file.rewind().map_err(unwritable)?;
        let hash = sakshi_journal::sha256(&file).map_err(unwritable)?;
        file.rewind().map_err(unwritable)?;
        Ok::<_, Failure>((file, hash))
    });
    let (file, hash) = built.await.map_err(|cause| unwritable(cause.into()))??;
    let label = FileLabel {
        name: format!("{trace_id}.json"),
        media_type: "application/json".into(),
        layout: None,
    };
    let (artifact_id, size) = call
        .journal()
        .store_file(Purpose::Export, &label, file)
        .await?;
    call.journal().append(Kind::Exported {
        trace: Some(trace_id),
        finding: None,
        format: ExportFormat::Trace,
        position,
        revealed,
        unmasked: false,
        sha256: Some(hash),
    });
    call.journal().checkpoint().await?;
    Ok(Some(Detail::Exported {
        trace_id,
        artifact_id,
        size,
    }))
}

pub(super) async fn name_snapshot(
    call: &Call,
    SnapshotSave { snapshot_id, name }: SnapshotSave,
) -> HandlerResult {
    call.server
        .read()
        .await?
        .introduced(snapshot_id, |kind| matches!(kind, Kind::Snapshot { .. }))?;
    call.journal().append(
        kind::SnapshotNamed {
            snapshot: snapshot_id,
        }
        .sealing(&name),
    );
    Ok(Some(Detail::Snapshot { snapshot_id }))
}
