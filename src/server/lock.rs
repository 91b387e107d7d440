//! Locks between runs of hostsim. The system frees them when a process dies.

use std::fs::{File, TryLockError};
use std::io;
use std::path::Path;
use std::time::Duration;

/// Waits for the lock on `path`, which lasts as long as the returned file.
pub async fn lock(path: &Path, on_waiting: impl FnOnce()) -> io::Result<File> {
    // Reading is enough for a lock, so another user's file serves as well.
    let file = File::create_new(path).or_else(|why| File::open(path).map_err(|_| why))?;
    let mut on_waiting = Some(on_waiting);
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::Error(error)) => return Err(error),
            Err(TryLockError::WouldBlock) => on_waiting.take().into_iter().for_each(|tell| tell()),
        }
        // A blocking wait could not be interrupted.
        tokio::time::sleep(Duration::from_millis(25)).await;
    }
}
