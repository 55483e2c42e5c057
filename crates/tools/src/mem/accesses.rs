//! `ferf mem` and `ferf c2c`, which sample loads and stores.

use ferf_abi::Kind;
use ferf_abi::attr::field;
use ferf_samples::Session;

use crate::shared::failure::{Result, failure};

/// `tool` is the one that would make a recording with accesses.
pub fn need_accesses(session: &Session, tool: &str) -> Result<()> {
    let (tally, events) = (session.tally(), &session.recording().metadata.events);
    let is_decoded = !session.recording().metadata.decoded.is_empty();
    if tally.samples() == 0 && tally.count(Kind::AUXTRACE) > 0 && !is_decoded {
        return Err(failure!("the recording's hardware trace has no accesses: only Arm's SPE does")
            .fix(format!("record with `ferf {tool} record`")));
    }
    if !events.iter().any(|event| event.attr.samples(field::DATA_SRC) && event.attr.samples(field::ADDR)) {
        return Err(failure!("the samples do not say which data they touched")
            .fix(format!("record with `ferf {tool} record`")));
    }
    Ok(())
}
