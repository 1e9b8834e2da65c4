//! Which earlier exports may be made again.

use sakshi_journal::{Event, Failure, Kind, Seq, TraceId, model::ExportFormat};
use sakshi_projections::Projection;

/// Whether this export may be written as of `position`.
///
/// Fewer secrets were known at an earlier position, so an export from there masks less. It is
/// therefore allowed only if the journal records that the very same export was made before.
pub fn can_rebuild(
    now: &Projection,
    position: Seq,
    trace: Option<TraceId>,
    format: ExportFormat,
) -> Result<bool, Failure> {
    if position == now.view().position() {
        return Ok(true);
    }
    let wanted = (trace, format, position, now.reveals_credentials());
    let records_it = |event: Event| {
        matches!(event.kind, Kind::Exported { trace, format, position, revealed }
            if (trace, format, position, revealed) == wanted)
    };
    let mut later_events = now.view().events(position..=Seq::MAX)?.flatten();
    Ok(later_events.any(records_it))
}
