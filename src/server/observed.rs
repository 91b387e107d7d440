//! What a transport sees of a server's messages before rmcp reads them. rmcp mends or skips what
//! breaks the protocol, and that is what has to be reported.

use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

/// The limit of one message, and of all the pages of a tool list together.
pub const LARGEST_MIB: usize = 16;

#[derive(Default)]
pub struct Observed {
    /// The first line on stdout that was not a message.
    pub noise: OnceLock<String>,
    /// Why the connection was cut.
    pub fault: OnceLock<String>,
    /// The result with the highest id. Ids count up, and a connection asks one thing at a time.
    newest: Mutex<Option<(u64, Box<RawValue>)>>,
}

#[derive(Deserialize)]
struct Response<'a> {
    id: Value,
    #[serde(borrow)]
    result: &'a RawValue,
}

impl Observed {
    fn newest(&self) -> MutexGuard<'_, Option<(u64, Box<RawValue>)>> {
        self.newest.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn saw(&self, message: &[u8]) {
        let Ok(Response { id, result }) = serde_json::from_slice(message) else { return };
        let Some(id) = id.as_u64().or_else(|| id.as_str()?.parse().ok()) else { return };
        let mut newest = self.newest();
        if newest.as_ref().is_none_or(|(known, _)| *known < id) {
            *newest = Some((id, result.to_owned()));
        }
    }

    /// The answer to the last request, if one has come since the last time.
    pub fn take_result(&self) -> Option<Box<RawValue>> {
        self.newest().take().map(|(_, result)| result)
    }

    /// Records that a message is over the limit, and gives the error that ends its stream.
    pub fn too_large(&self) -> std::io::Error {
        self.cut(format!("sent a message over the limit of {LARGEST_MIB} MiB"))
    }

    pub fn cut(&self, fault: String) -> std::io::Error {
        std::io::Error::other(self.fault.get_or_init(|| fault).clone())
    }
}
