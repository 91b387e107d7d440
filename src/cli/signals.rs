//! Turns Ctrl-C and its kin into an orderly stop.

use crate::lab::Interrupt;

#[cfg(unix)]
pub fn listen(interrupt: &Interrupt) {
    use tokio::signal::unix::{SignalKind, signal};
    for kind in [
        SignalKind::interrupt(),
        SignalKind::terminate(),
        SignalKind::hangup(),
    ] {
        if let (Ok(mut signal), interrupt) = (signal(kind), interrupt.clone()) {
            tokio::spawn(async move { signal.recv().await.map(|()| interrupt.raise()) });
        }
    }
    // With a listener, a limit on file size is a write error that can be reported.
    drop(signal(SignalKind::from_raw(libc::SIGXFSZ)));
}

#[cfg(not(unix))]
pub fn listen(interrupt: &Interrupt) {
    let interrupt = interrupt.clone();
    tokio::spawn(async move { tokio::signal::ctrl_c().await.map(|()| interrupt.raise()) });
}
