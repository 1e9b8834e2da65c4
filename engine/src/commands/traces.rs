//! Traces, and names for snapshots.

use std::io::Seek;

use sakshi_journal::{command::*, model::*, *};

use crate::{
    identity::storage::{self, Reach},
    run::{Done, Run},
};

pub(super) async fn start(
    run: &Run,
    TraceStart {
        name,
        from_action_id,
    }: TraceStart,
) -> Done {
    let from = match from_action_id {
        Some(action) => run.engine.read().await?.action(action)?.id,
        None => run.id,
    };
    let trace_id = TraceId(
        run.journal()
            .append(Kind::TraceStarted { from: from.0 }.sealing(&name.unwrap_or_default())),
    );
    run.engine.traces.lock().insert(trace_id);
    // A rerun starts from who each context was. For a trace that starts in the past, the recorded
    // cookies must do.
    if let Some(browser) = run.engine.browser().filter(|_| from_action_id.is_none()) {
        let contexts: Vec<ContextId> = browser.state().contexts.keys().copied().collect();
        for context in contexts {
            if let Ok(identity) = storage::capture(&browser, context, None, Reach::OpenTabs).await {
                run.journal().append(
                    Kind::IdentityCaptured {
                        context,
                        kept_as: KeptAs::Trace(trace_id),
                    }
                    .sealing(&identity),
                );
            }
        }
    }
    Ok(Some(Detail::Trace { trace_id }))
}

pub(super) async fn note(run: &Run, TraceNote { trace_id, note }: TraceNote) -> Done {
    let _labelling = run.engine.labelling.lock().await;
    if !run.engine.traces.lock().contains(&trace_id) {
        run.engine.read().await?.trace_range(trace_id)?;
        return Err(Code::InvalidArgument
            .because(format!(
                "{trace_id} has stopped, so it takes no more notes."
            ))
            .then("Start another trace; from_action_id can reach back."));
    }
    run.journal()
        .append(Kind::TraceNote { trace: trace_id }.sealing(&note));
    Ok(Some(Detail::Trace { trace_id }))
}

pub(super) async fn stop(run: &Run, TraceStop { trace_id }: TraceStop) -> Done {
    let _labelling = run.engine.labelling.lock().await;
    run.engine.read().await?.trace_range(trace_id)?;
    if run.engine.traces.lock().contains(&trace_id) {
        run.engine.pictures.close();
        tokio::time::timeout(
            std::time::Duration::from_secs(3),
            run.engine.pictures.wait(),
        )
        .await
        .ok();
        run.engine.traces.lock().remove(&trace_id);
        run.journal().append(Kind::TraceStopped { trace: trace_id });
        run.journal().checkpoint().await?;
    }
    Ok(Some(Detail::Trace { trace_id }))
}

pub(super) async fn export(run: &Run, TraceExport { trace_id }: TraceExport) -> Done {
    let now = run.engine.read().await?;
    let (position, revealed) = (
        now.view().position(),
        run.engine.settings.permissions.reveal_credentials,
    );
    let unwritable = |cause: std::io::Error| {
        Code::Internal
            .because(format!("The export could not be built: {cause}."))
            .then("Check that the temporary folder has room.")
    };
    // The file has no name, so nothing is left of it whatever happens.
    let built = tokio::task::spawn_blocking(move || {
        let mut file = tempfile::tempfile().map_err(unwritable)?;
        now.write_trace(trace_id, std::io::BufWriter::new(&mut file))?;
        file.rewind().map_err(unwritable).map(|()| file)
    });
    let file = built.await.map_err(|cause| unwritable(cause.into()))??;
    let label = FileLabel {
        name: format!("{trace_id}.json"),
        media_type: "application/json".into(),
    };
    let (artifact_id, size) = run
        .journal()
        .store_file(Purpose::Export, &label, file)
        .await?;
    run.journal().append(Kind::Exported {
        trace: Some(trace_id),
        format: ExportFormat::Trace,
        position,
        revealed,
    });
    run.journal().checkpoint().await?;
    Ok(Some(Detail::Exported {
        trace_id,
        artifact_id,
        size,
    }))
}

pub(super) async fn name_snapshot(
    run: &Run,
    SnapshotSave { snapshot_id, name }: SnapshotSave,
) -> Done {
    run.engine
        .read()
        .await?
        .introduced(snapshot_id.0, snapshot_id, |kind| {
            matches!(kind, Kind::Snapshot { .. })
        })?;
    run.journal().append(
        Kind::SnapshotNamed {
            snapshot: snapshot_id,
        }
        .sealing(&name),
    );
    Ok(Some(Detail::Snapshot { snapshot_id }))
}
