//! The time stamp counter, from the packets that tell of it.

use super::Setup;
use super::packet::Packet;

#[derive(Default)]
pub(super) struct Clock {
    /// It is the latest value that is known, or 0.
    pub now: u64,
    /// It counts the instructions since then.
    pub since: u64,
    /// It is a later value, which supplies the byte that packets lack.
    reference: u64,
    /// It is what the last TSC packet said.
    stamp: u64,
    crystal: Option<Crystal>,
    /// It holds the last value that did not come from cycles, and the cycles since.
    anchor: u64,
    cycles: u64,
    /// It is the core's clock over the bus's, or 0.
    ratio: u64,
}

struct Crystal {
    /// It holds the counter at the last MTC before the TMA, and the crystal's ticks since.
    origin: u64,
    ticks: u64,
    last: u8,
    /// It holds the bits of `last` that are known: a TMA has only sixteen of the crystal's.
    known: u8,
}

/// Converts ticks of the crystal to ticks of the counter.
fn scaled(setup: &Setup, crystal: u64) -> u64 {
    let [over, under] = setup.tsc_to_ctc.map(u128::from);
    (u128::from(crystal) * over).checked_div(under).unwrap_or(0) as u64
}

impl Clock {
    pub fn new(reference: u64) -> Clock {
        Clock { reference, ..Clock::default() }
    }

    fn set(&mut self, now: u64) {
        (self.now, self.since) = (self.now.max(now), 0);
        (self.anchor, self.cycles) = (self.now, 0);
    }

    /// Returns how many ticks some cycles take.
    fn duration(&self, setup: &Setup, cycles: u64) -> Option<u64> {
        cycles.saturating_mul(setup.base_ratio).checked_div(self.ratio).filter(|_| setup.base_ratio > 0)
    }

    /// Returns a guess at the counter after `instructions` more than at `ticks`: two cycles for each.
    pub fn estimate(&self, setup: &Setup, ticks: u64, instructions: u64) -> u64 {
        ticks.saturating_add(self.duration(setup, 2 * instructions).unwrap_or(2 * instructions))
    }

    pub fn update(&mut self, setup: &Setup, packet: Packet) {
        match packet {
            Packet::Tsc(low) => {
                let distance = (low.wrapping_sub(self.reference) << 8) as i64 >> 8;
                self.stamp = self.reference.checked_add_signed(distance).unwrap_or(low);
                self.crystal = None;
                self.set(self.stamp);
            }
            Packet::Tma { ctc, fast } if setup.tsc_to_ctc[1] != 0 && self.stamp != 0 => {
                let past =
                    u64::from(fast).saturating_add(scaled(setup, u64::from(ctc) % (1 << setup.mtc_period)));
                let [last, known] = [ctc, u16::MAX].map(|bits| (bits >> setup.mtc_period) as u8);
                self.crystal =
                    Some(Crystal { origin: self.stamp.saturating_sub(past), ticks: 0, last, known });
            }
            Packet::Mtc(count) => {
                let Some(crystal) = &mut self.crystal else { return };
                let periods = u64::from(count.wrapping_sub(crystal.last).wrapping_sub(1) & crystal.known) + 1;
                crystal.ticks += periods << setup.mtc_period;
                (crystal.last, crystal.known) = (count, u8::MAX);
                let now = crystal.origin.saturating_add(scaled(setup, crystal.ticks));
                self.set(now);
            }
            Packet::Cyc(cycles) if self.anchor != 0 => {
                self.cycles = self.cycles.saturating_add(cycles);
                if let Some(ticks) = self.duration(setup, self.cycles) {
                    (self.now, self.since) = (self.now.max(self.anchor.saturating_add(ticks)), 0);
                }
            }
            Packet::Cbr(ratio) => (self.ratio, self.anchor, self.cycles) = (ratio.into(), self.now, 0),
            _ => {}
        }
    }
}
