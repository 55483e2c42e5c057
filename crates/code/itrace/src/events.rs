//! The events that a trace is decoded to.

use ferf_abi::Attr;
use ferf_abi::attr::{field, flag, pmu};
use ferf_abi::auxtrace::{SYNTHETIC, Synthetic};

use crate::{Options, Period};

/// These are places in [`Events::places`]. Those of [`Synthetic`] follow.
pub(crate) const BRANCHES: usize = 0;
pub(crate) const INSTRUCTIONS: usize = 1;
pub(crate) const TRANSACTIONS: usize = 2;
pub(crate) const SYNTHETICS: usize = 3;
pub(crate) const KINDS: usize = SYNTHETICS + Synthetic::ALL.len();

pub(crate) struct Events {
    /// It holds each one's name and attr, in the order of perf's tables.
    pub all: Vec<(&'static str, Attr)>,
    /// For each kind of event, this has its place in `all`.
    pub places: [Option<usize>; KINDS],
}

impl Events {
    /// `traced` is the tracing event's attr. `fields` has whichever of the time and the CPU are known.
    pub fn new(options: &Options, traced: &Attr, fields: u64) -> Events {
        const HW_INSTRUCTIONS: u64 = 1;
        const HW_BRANCHES: u64 = 4;
        const POWER_EVENTS: u64 = 1 << 4;
        let mut events = Events { all: Vec::new(), places: [None; KINDS] };
        let levels = flag::EXCLUDE_USER | flag::EXCLUDE_KERNEL | flag::EXCLUDE_HV | flag::EXCLUDE_HOST;
        let flags = traced.flags & (levels | flag::EXCLUDE_GUEST | flag::SAMPLE_ID_ALL);
        let usual = field::IDENTIFIER | field::IP | field::TID | field::PERIOD | fields;
        let mut add = |wanted: bool, kind: usize, name, (pmu, config), sample_period, fields: u64| {
            let attr = Attr { flags, sample_period, sample_type: usual | fields, ..Attr::new(pmu, config) };
            if wanted {
                events.places[kind] = Some(events.all.len());
                events.all.push((name, attr));
            }
        };
        let when = |wanted: bool, field: u64| if wanted { field } else { 0 };
        let motion = when(!options.stored, field::RAW);
        let history = motion
            | when(options.call_chain > 0, field::CALLCHAIN)
            | when(options.last_branches > 0, field::BRANCH_STACK);
        let period = match options.instructions {
            Some(Period::Instructions(count) | Period::Ticks(count) | Period::Nanoseconds(count)) => count,
            None => 0,
        };
        let instructions = (pmu::HARDWARE, HW_INSTRUCTIONS);
        add(
            options.branches != 0,
            BRANCHES,
            "branches",
            (pmu::HARDWARE, HW_BRANCHES),
            1,
            field::ADDR | motion,
        );
        add(period > 0, INSTRUCTIONS, "instructions", instructions, period, field::ADDR | history);
        add(options.transactions, TRANSACTIONS, "transactions", instructions, 1, history);
        for index in [0, 5, 6, 1, 2, 3, 4] {
            let (kind, name) = Synthetic::ALL[index];
            let wanted = match kind {
                Synthetic::PtWrite => options.ptwrites,
                Synthetic::Frequency | Synthetic::Sync => options.power,
                _ => options.power && traced.config & POWER_EVENTS != 0,
            };
            add(wanted, SYNTHETICS + index, name, (SYNTHETIC, index as u64), 1, field::RAW);
        }
        events
    }
}
