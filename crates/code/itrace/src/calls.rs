//! What a thread has called, and where it has branched lately.

use std::collections::VecDeque;

use ferf_abi::auxtrace::taken;
use ferf_abi::{CpuMode, Encoder};

use crate::is_kernel;
use crate::step::Step;

/// Beyond this, the outermost calls are forgotten.
const DEEPEST: usize = 4096;

#[derive(Default)]
pub(crate) struct Calls {
    pub born: u64,
    /// It holds each return address, and whether tracing stopped at the call.
    frames: Vec<(u64, bool)>,
    /// Each has the source, the target and the flags of a `perf_branch_entry`. The newest is first.
    branches: VecDeque<[u64; 3]>,
}

impl Calls {
    pub fn depth(&self) -> usize {
        self.frames.len()
    }

    pub fn clear(&mut self) {
        self.frames.clear();
        self.branches.clear();
    }

    /// `kept` is how many of the last branches to remember.
    #[inline]
    pub fn follow(&mut self, branch: &Step, kept: usize) {
        let has = |bits| branch.flags & bits != 0;
        if kept > 0 {
            let flags = u64::from(has(taken::IN_TRANSACTION)) << 2 | u64::from(has(taken::ABORT)) << 3;
            self.branches.truncate(kept - 1);
            self.branches.push_front([branch.from(), branch.to, flags]);
        }
        if has(taken::CALL) {
            if branch.to != 0 && branch.to != branch.end() {
                if self.frames.len() == DEEPEST {
                    self.frames.drain(..DEEPEST / 4);
                }
                self.frames.push((branch.end(), has(taken::END)));
            }
        } else if has(taken::RETURN | taken::BEGIN) {
            // It can pass over frames, as `longjmp` does, or lead to one from before the trace.
            if let Some(frame) = self.frames.iter().rposition(|&(address, _)| address == branch.to) {
                self.frames.truncate(frame);
            }
            while has(taken::BEGIN) && self.frames.pop_if(|(_, untraced)| *untraced).is_some() {}
        }
    }

    /// Writes the call chain as a sample has it, with at most `max` addresses.
    pub fn write_chain(&self, e: &mut Encoder, ip: u64, max: usize, chain: &mut Vec<u64>) {
        const KERNEL_MARKER: u64 = -128i64 as u64;
        let mut kernel = None;
        chain.clear();
        for address in [ip].into_iter().chain(self.frames.iter().rev().map(|frame| frame.0)).take(max) {
            if kernel.replace(is_kernel(address)) != Some(is_kernel(address)) {
                chain.push(if is_kernel(address) { KERNEL_MARKER } else { CpuMode::USER_MARKER });
            }
            chain.push(address);
        }
        e.u64(chain.len() as u64).words(chain.iter().copied());
    }

    pub fn write_branches(&self, e: &mut Encoder) {
        e.u64(self.branches.len() as u64).words(self.branches.iter().flatten().copied());
    }
}
