//! The idle states and the frequencies of the CPUs.

use ferf_profile::grown;
use ferf_profile::traced::{Losses, Traced};
use ferf_samples::MAX_CPUS;

use super::Timeline;

/// This state of `cpu_idle` means that the CPU is awake again.
const AWAKE: u32 = u32::MAX;

/// A `Level` is a stretch of time in one idle state, or at one frequency.
pub struct Level {
    pub start: u64,
    pub end: u64,
    pub value: u32,
}

/// Each field holds the present value and its start. A frequency is unknown until it first changes.
#[derive(Default)]
pub struct State {
    idle: Option<(u32, u64)>,
    frequency: Option<(u32, u64)>,
}

/// Returns the CPU that an event is about, which need not be the one that it happened on, and the new value.
fn change(sample: &Traced) -> Option<(usize, u32)> {
    Some((sample.number(1) as usize, sample.number(0) as u32)).filter(|&(cpu, _)| cpu < MAX_CPUS)
}

impl Timeline {
    #[inline]
    fn set_idle_state(&mut self, cpu: usize, state: u32, losses: &mut Losses) {
        let (end, present) = (self.chart.end, &mut grown(&mut self.power, cpu).idle);
        let Some((value, start)) = std::mem::replace(present, (state != AWAKE).then_some((state, end)))
        else {
            return;
        };
        if losses.none_on_cpu_since(cpu, start) {
            grown(&mut self.chart.cpus, cpu).idle.push(Level { start, end, value });
        } else {
            losses.unpaired += 1;
        }
    }

    fn set_frequency(&mut self, cpu: usize, khz: u32, losses: &mut Losses) {
        let end = self.chart.end;
        if let Some((value, start)) = grown(&mut self.power, cpu).frequency.replace((khz, end))
            && losses.pairs(start)
        {
            let levels = &mut grown(&mut self.chart.cpus, cpu).frequencies;
            match levels.last_mut().filter(|last| (last.end, last.value) == (start, value)) {
                Some(last) => last.end = end,
                None => levels.push(Level { start, end, value }),
            }
        }
    }

    #[inline]
    pub(super) fn change_idle_state(&mut self, sample: &mut Traced) {
        if let Some((cpu, state)) = change(sample) {
            self.set_idle_state(cpu, state, sample.losses);
        }
    }

    pub(super) fn change_frequency(&mut self, sample: &mut Traced) {
        if let Some((cpu, khz)) = change(sample) {
            self.set_frequency(cpu, khz, sample.losses);
        }
    }

    pub(super) fn finish_power(&mut self, losses: &mut Losses) {
        for cpu in 0..self.power.len() {
            self.set_idle_state(cpu, AWAKE, losses);
            self.set_frequency(cpu, 0, losses);
        }
    }
}
