//! `ferf mem` and `ferf c2c`, which sample loads and stores.

use anyhow::{Result, bail};
use ferf_abi::Kind;
use ferf_abi::attr::field;
use ferf_samples::Session;

/// `tool` is the one that would make a recording with accesses.
pub fn need_accesses(session: &Session, tool: &str) -> Result<()> {
    let (tally, events) = (session.tally(), &session.recording().metadata.events);
    let is_decoded = !session.recording().metadata.decoded.is_empty();
    if tally.samples() == 0 && tally.count(Kind::AUXTRACE) > 0 && !is_decoded {
        bail!(
            "the recording's hardware trace has no accesses: only Arm's SPE does\n   fix: record with `ferf {tool} record`"
        );
    }
    if !events.iter().any(|event| event.attr.samples(field::DATA_SRC) && event.attr.samples(field::ADDR)) {
        bail!("the samples do not say which data they touched\n   fix: record with `ferf {tool} record`");
    }
    Ok(())
}
