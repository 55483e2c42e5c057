//! Processor Trace, as volume 3 of Intel's Software Developer's Manual describes it.

mod clock;
mod flow;
pub mod packet;
mod walk;

use ferf_abi::Attr;
use ferf_abi::auxtrace::{Pt, TimeConversion};
pub(crate) use flow::Flow;

/// A `Setup` says how the processor was set up.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Setup {
    /// It is `None` if samples get no times.
    pub clock: Option<TimeConversion>,
    pub compresses_returns: bool,
    /// It is true if there are packets for all branches.
    pub has_flow: bool,
    pub mtc_period: u32,
    pub tsc_to_ctc: [u64; 2],
    pub base_ratio: u64,
    /// It is true if instructions that are no taken branches matter.
    pub all_steps: bool,
}

impl Setup {
    pub fn new(pt: &Pt, attr: &Attr, clock: Option<TimeConversion>, all_steps: bool) -> Setup {
        // Bits of IA32_RTIT_CTL. The kernel traces branches unless the first says that the second decides.
        const AS_GIVEN: u64 = 1;
        const BRANCHES: u64 = 1 << 13;
        const NO_TNT: u64 = 1 << 55;
        let period = (attr.config & pt.mtc_period_bits).unbounded_shr(pt.mtc_period_bits.trailing_zeros());
        Setup {
            clock,
            compresses_returns: attr.config & pt.no_compression_bit == 0,
            has_flow: attr.config & (AS_GIVEN | BRANCHES) != AS_GIVEN && attr.config & NO_TNT == 0,
            mtc_period: period as u32 & 15,
            tsc_to_ctc: pt.tsc_to_ctc,
            base_ratio: pt.base_ratio,
            all_steps,
        }
    }
}
