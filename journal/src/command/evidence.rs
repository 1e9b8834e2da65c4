//! Commands that label the record.

use super::arguments;
use crate::{ActionId, SnapshotId, TraceId};

arguments! {
    TraceStart {
        name: Option<String>,
        /// Start in the past, at this action.
        from_action_id: Option<ActionId>,
    }
    TraceNote {
        trace_id: TraceId,
        #[schemars(length(max = 100_000))]
        note: String,
    }
    TraceStop {
        trace_id: TraceId,
    }
    TraceExport {
        trace_id: TraceId,
    }
    SnapshotSave {
        snapshot_id: SnapshotId,
        name: String,
    }
}
