//! The signals that ask a long-running command to stop.

use std::task::Poll;

use rustix::process::Signal;
use tokio::signal::unix::{SignalKind, signal};

/// Resolves on SIGTERM, SIGINT or SIGHUP. The signals are caught from this call on.
pub fn stop_signal() -> impl Future<Output = ()> + use<> {
    let kinds = [
        SignalKind::terminate(),
        SignalKind::interrupt(),
        SignalKind::hangup(),
    ];
    let mut signals: Vec<_> = kinds.into_iter().flat_map(signal).collect();
    // Past a file size limit, a write should fail like any other, not kill the process.
    drop(signal(SignalKind::from_raw(Signal::XFSZ.as_raw())));
    std::future::poll_fn(move |context| {
        let received = signals
            .iter_mut()
            .any(|signal| signal.poll_recv(context).is_ready());
        if received {
            Poll::Ready(())
        } else {
            Poll::Pending
        }
    })
}
