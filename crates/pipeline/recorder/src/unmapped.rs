//! Noticing samples in kernel code that no mapping covers, such as a BPF program from before the recording.
//!
//! Their names are in kallsyms, which takes too long to read at every start.

use std::collections::BTreeMap;
use std::ops::Range;

use ferf_abi::sideband::SidebandWriter;
use ferf_abi::{CpuMode, Sample};
use ferf_symbols::LiveKallsyms;

#[derive(Default)]
pub(crate) struct UnmappedAddresses {
    /// It holds what the current file has described, the kernel's own code first.
    covered: Vec<Range<u64>>,
    seen: bool,
    named: bool,
    /// It holds the end and the name of each piece of code that the kernel has generated, by its start, once kallsyms
    /// is read.
    generated: Option<BTreeMap<u64, (u64, Vec<u8>)>>,
}

impl UnmappedAddresses {
    pub fn start_file(&mut self) {
        *self = UnmappedAddresses { generated: self.generated.take(), ..UnmappedAddresses::default() };
    }

    /// Reads kallsyms, unless that has been done. The kernel's records keep the list current from then on.
    pub fn learn(&mut self, kallsyms: &LiveKallsyms) -> &BTreeMap<u64, (u64, Vec<u8>)> {
        self.generated.get_or_insert_with(|| {
            let code = ferf_kallsyms::running_generated_code(kallsyms).into_iter();
            code.map(|(name, range)| (range.start, (range.end, name))).collect()
        })
    }

    pub fn cover(&mut self, start: u64, len: u64) {
        self.covered.extend((!self.named).then_some(start..start.saturating_add(len)));
    }

    pub fn generate(&mut self, start: u64, len: u64, name: &[u8]) {
        self.cover(start, len);
        if let Some(generated) = &mut self.generated {
            generated.insert(start, (start.saturating_add(len), name.to_vec()));
        }
    }

    pub fn remove(&mut self, start: u64) {
        if let Some(generated) = &mut self.generated {
            generated.remove(&start);
        }
    }

    #[inline]
    pub fn sample(&mut self, sample: &Sample) {
        if self.seen || self.covered.is_empty() || CpuMode::from_misc(sample.misc) != CpuMode::Kernel {
            return;
        }
        let is_kernels = |entry: &u64| !matches!(*entry, CpuMode::USER_MARKER | CpuMode::DEFERRED_MARKER);
        let chain = sample.callchain.iter().take_while(is_kernels);
        let mut addresses = chain.filter(|&entry| entry < CpuMode::FIRST_MARKER).chain([sample.ip]);
        self.seen = addresses.any(|address| !self.covers(address));
    }

    fn covers(&self, address: u64) -> bool {
        self.covered.iter().any(|range| range.contains(&address))
    }

    /// Takes the turn to name them, if one has been seen. What is generated later comes with records of its own.
    pub fn take_turn(&mut self, kallsyms: &LiveKallsyms) -> Option<impl FnOnce(&mut SidebandWriter) + use<>> {
        (self.seen && !std::mem::replace(&mut self.named, true)).then(|| {
            let mut code = self.learn(kallsyms).clone();
            code.retain(|&start, _| !self.covers(start));
            move |out: &mut SidebandWriter| {
                code.iter().for_each(|(&start, (end, name))| out.ksymbol(&(start..*end), name))
            }
        })
    }
}
