//! Whether it is the sheer number of tools that is in the way, and not one of them.

use crate::experiments::blame::ledger::Outcome;
use crate::experiments::blame::search::{Probed, Prober, boundary};
use crate::host::Change;
use crate::lab::Lab;
use crate::stats::Certainty;

/// Fewer tools than this are no crowd.
const FEW: usize = 4;

/// The cell passes with all of `hidings`, each of which hides one tool.
pub async fn count_tools(prober: &Prober<'_, impl Lab>, hidings: &[Change]) -> Probed<Outcome> {
    let host = &prober.planned.setup;
    let fails_showing = async |shown: &[Change]| {
        let setup = host.with(hidings.iter().filter(|hiding| !shown.contains(hiding)));
        Ok(!prober.is_healthy(&setup, Certainty::SCREENING).await?)
    };
    if hidings.len() < FEW {
        return Ok(Outcome::NoHelp);
    }
    let crowd = boundary(hidings.len(), async |count| {
        fails_showing(&hidings[..count]).await
    })
    .await?;
    if crowd < FEW || fails_showing(&hidings[crowd - 1..crowd]).await? {
        return Ok(Outcome::NoHelp);
    }
    // Some way below the edge, where it passes for sure.
    let hidden = &hidings[(crowd - 1) * 3 / 4..];
    let confirmed = prober.confirm_group(host, hidden).await?;
    Ok(confirmed.map_or(Outcome::Chance, |cause| super::caused_by(vec![cause])))
}
