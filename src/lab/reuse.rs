//! Whether a stored trial may stand, beyond its identity: was it played against the same server
//! and model, and graded by the same judge? A trace from before these were recorded may.

use std::collections::BTreeMap;

use crate::json::fingerprint;
use crate::project::secrets::Secrets;
use crate::project::{Config, ModelSpec, expand};
use crate::trial::judge;
use crate::trial::trace::{End, Judged, Trace};

/// Stands for the servers and the model as they are reached today. A new key changes nothing.
pub fn connections(config: &Config, model: &ModelSpec) -> String {
    let secrets = Secrets::default();
    let fill = |(name, text): (&str, &str)| (name.to_owned(), expand(name, text, &secrets).ok());
    let servers = config.servers.values().flat_map(|server| {
        let _ = server.note_secrets(&secrets);
        server.texts()
    });
    let headers = model.headers.iter().map(|(name, text)| (&**name, &**text));
    let address = model.base_url.clone().or(crate::model::address_from_environment(model));
    let texts = servers.chain(headers).chain(address.as_deref().map(|url| ("", url)));
    let mut texts = serde_json::json!(texts.map(fill).collect::<Vec<_>>());
    secrets.scrub_json(&mut texts);
    let eras: BTreeMap<_, _> = config.servers.iter().map(|(name, spec)| (name, spec.era)).collect();
    fingerprint(&(texts, eras))
}

/// `blank` is the trace that a new trial would start from.
pub fn can_resume(stored: &Trace, blank: &Trace) -> bool {
    !matches!(stored.end, End::Error(_))
        && stored.endpoint == blank.endpoint
        && (stored.connections.is_empty() || stored.connections == blank.connections)
}

/// A replay may be made on any machine, so it does not mind where the judge was.
pub fn is_by(judged: &Judged, judge: &ModelSpec, anywhere: bool) -> bool {
    judged.judge.is_empty()
        || judged.judge == judge::identity(judge)
            && (anywhere || judged.endpoint == fingerprint(&judge.base_url))
}
