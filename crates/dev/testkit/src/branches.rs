//! What a CPU's last branch record would have held during a single-stepped run.

use std::fs::File;
use std::path::Path;

use ferf_abi::attr::{branch, field, flag, pmu};
use ferf_abi::sideband::{Mmap, SidebandWriter, protection};
use ferf_abi::{Attr, CpuMode, Encoder, Kind, SampleId};
use ferf_recording::feature::{EventDescription, id};
use ferf_recording::{Description, Feature, Sink, Writer};

use crate::stepped::{Op, Stepped};

const TASK: i32 = 4242;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Taken {
    pub from: u64,
    pub to: u64,
    pub mispredicted: bool,
    pub cycles: u64,
}

pub struct Sampled {
    pub ip: u64,
    /// The newest comes first.
    pub recorded: Vec<Taken>,
    /// It is the register that holds the newest.
    pub index: u64,
    /// It holds each call that had not returned, newest first.
    pub calls: Vec<u64>,
}

/// A `Record` describes the CPU's registers.
#[derive(Clone, Copy)]
pub struct Record {
    pub depth: usize,
    /// It is true if they take only calls, and give one up at each return.
    pub calls_only: bool,
}

impl Record {
    /// Returns a sample for each `period` steps. A step is a cycle, and each seventh branch is mispredicted.
    pub fn sample(self, run: &Stepped, period: usize) -> Vec<Sampled> {
        let (mut taken, mut calls, mut samples) = (Vec::<Taken>::new(), Vec::new(), Vec::new());
        let (mut held, mut last) = (0, 0);
        for (step, &(ip, op)) in run.steps.iter().enumerate() {
            if step % period == period - 1 && held > 0 {
                let recorded = taken.iter().rev().take(held).copied().collect();
                let index = (taken.len() % self.depth) as u64;
                samples.push(Sampled { ip, recorded, index, calls: calls.iter().rev().copied().collect() });
            }
            let Some(to) = run.target(step).filter(|&to| to != 0) else { continue };
            let is_call = matches!(op, Op::Call | Op::IndirectCall);
            calls.extend(is_call.then_some(ip));
            calls.pop_if(|_| op == Op::Return);
            if self.calls_only && op == Op::Return {
                taken.pop();
                held = usize::saturating_sub(held, 1);
            } else if is_call || !self.calls_only {
                let cycles = (step - std::mem::replace(&mut last, step)) as u64;
                taken.push(Taken { from: ip, to, mispredicted: taken.len() % 7 == 3, cycles });
                held = self.depth.min(held + 1);
            }
        }
        samples
    }

    /// Writes the samples as `record -e cycles:u` with `-j any,u` or `--call-graph lbr` would.
    pub fn write(self, path: &Path, run: &Stepped, samples: &[Sampled]) {
        const USER: u64 = -512i64 as u64;
        let (chain, filter) = match self.calls_only {
            true => (
                field::CALLCHAIN,
                branch::CALL_STACK | branch::NO_CYCLES | branch::NO_FLAGS | branch::HW_INDEX,
            ),
            false => (0, branch::ANY),
        };
        let attr = Attr {
            sample_type: field::IP | field::TID | field::TIME | field::PERIOD | field::BRANCH_STACK | chain,
            flags: flag::SAMPLE_ID_ALL | flag::EXCLUDE_KERNEL | flag::EXCLUDE_HV | flag::MMAP2,
            sample_period: 1000,
            branch_sample_type: branch::USER | filter,
            ..Attr::new(pmu::HARDWARE, 0)
        };
        let mut features = vec![
            Feature::Text(id::ARCH, "x86_64".into()),
            Feature::Cpus { available: 1, online: 1 },
            Feature::CpuCapabilities(vec![("branches".into(), self.depth.to_string())]),
        ];
        features.extend((!self.calls_only).then(|| Feature::Opaque(id::BRANCH_STACK, Vec::new())));
        let events = vec![EventDescription { name: "cycles:u".into(), attr: attr.clone(), ids: vec![1] }];
        let description = Description { events, features, ..Description::default() };
        let mut writer = Writer::start(Sink::File(File::create(path).unwrap()), description).unwrap();

        let (mut e, who) = (Encoder::default(), SampleId { pid: TASK, tid: TASK, time: 1, ..SampleId::ZERO });
        let mut out = SidebandWriter { encoder: &mut e, attr: &attr, who };
        out.comm(TASK, TASK, b"flow", true);
        for &(start, end, pgoff, ref path) in &run.maps {
            let identity = crate::fabricate::identity_of(path);
            let (mode, prot, flags) =
                (CpuMode::User, protection::READ | protection::EXEC, protection::MAP_PRIVATE);
            let (len, path) = (end - start, path.as_bytes());
            out.mmap(&Mmap { mode, pid: TASK, tid: TASK, start, len, pgoff, identity, prot, flags, path });
        }
        for (sample, number) in samples.iter().zip(1..) {
            e.record(Kind::SAMPLE, CpuMode::User as u16, |e| {
                e.u64(sample.ip).i32(TASK).i32(TASK).u64(1000 * number).u64(attr.sample_period);
                if self.calls_only {
                    e.words([2, USER, sample.ip]);
                }
                e.u64(sample.recorded.len() as u64).words(self.calls_only.then_some(sample.index));
                for taken in &sample.recorded {
                    let flags = (2 - u64::from(taken.mispredicted)) | taken.cycles << 4;
                    e.words([taken.from, taken.to, if self.calls_only { 0 } else { flags }]);
                }
            });
        }
        writer.write(&e.out).unwrap();
        writer.finish(Vec::new()).unwrap();
    }
}
