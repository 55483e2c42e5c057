//! From one frame in the code cache to its caller. The three kinds of frame each have a file of their own.

use std::sync::Arc;

use ferf_abi::{Cut, RuntimeFrame};
use ferf_unwind::Registers;

use super::code_cache::{Blob, CodeCache, Header, Kind};
use super::epoch::{CounterSymbols, Epoch};
use super::interpreter::Codelets;
use super::layout::Layout;
use super::lookahead::Lookahead;
use super::method_cache::Methods;
use super::register::{RBP, RIP, RSP};
use super::stubs::{self, StubNames};
use crate::{Memory, NativeFrame, Sample};

/// A `Step` has the caller's registers.
pub(super) type Step = Result<Registers, Cut>;

/// A `Frame` is one in the code cache.
pub(super) struct Frame<'a> {
    pub sample: &'a Sample<'a>,
    pub registers: Registers,
    pub pc: u64,
    pub sp: u64,
    /// It is false if `pc` is a return address.
    pub exact: bool,
    pub header: &'a Header,
}

impl<'a> Frame<'a> {
    pub fn look_ahead(&self, instructions: usize) -> Lookahead<'a> {
        Lookahead::new(self.sample, &self.header.code, &self.registers, instructions)
    }

    /// Returns the caller of a frame that ends at `end`, with the saved `rbp` and the return address. Java's code saves no
    /// other register.
    pub fn caller_above(&self, end: u64) -> Step {
        let read = |distance| self.sample.snapshot.read(end.wrapping_sub(distance));
        let mut caller = self.registers;
        (0..RIP).for_each(|number| caller.set(number, None));
        caller.set(RIP, Some(read(8)?));
        caller.set(RBP, Some(read(16)?));
        caller.set(RSP, Some(end));
        Ok(caller)
    }

    /// Returns the caller if the frame has its blob's fixed size.
    pub fn caller_by_size(&self) -> Step {
        match self.header.frame_bytes {
            ..16 => Err(Cut::NoTable),
            bytes => self.caller_above(self.sp.wrapping_add(bytes)),
        }
    }
}

/// A `Walker` has all that is known of a running JVM.
pub(super) struct Walker {
    pub layout: Layout,
    pub code: CodeCache,
    pub methods: Methods,
    pub codelets: Codelets,
    pub stub_names: StubNames,
    /// Java's code returns here when native code has called it.
    pub call_stub_return: u64,
}

impl Walker {
    pub fn new(
        layout: Layout,
        stub_list: Option<u64>,
        counters: CounterSymbols,
        memory: &dyn Memory,
    ) -> Option<Walker> {
        Some(Walker {
            code: CodeCache::new(&layout, memory)?,
            methods: Methods::new(Epoch::new(&layout, counters, memory)?),
            codelets: Codelets::default(),
            stub_names: StubNames::new(stub_list),
            call_stub_return: memory.u64(layout.call_stub_return)?,
            layout,
        })
    }

    /// Returns `None` for a frame outside the code cache.
    pub fn step(
        &mut self,
        sample: &Sample,
        native: &NativeFrame,
        out: &mut Vec<RuntimeFrame>,
    ) -> Option<Step> {
        let pc = native.registers.get(RIP).filter(|&pc| self.code.contains(pc))?;
        let (Some(sp), Some(blob)) = (native.registers.get(RSP), self.blob_at(sample, pc)) else {
            return Some(Err(self.cut_at(sample, pc)));
        };
        let frame =
            Frame { sample, registers: native.registers, pc, sp, exact: native.exact, header: &blob.header };
        Some(match &blob.kind {
            Kind::Interpreter => self.step_interpreted(&frame, out),
            Kind::Compiled(compiled) => self.step_compiled(&frame, compiled, out),
            Kind::Stub(name) => self.step_stub(&frame, name, out),
        })
    }

    pub fn blob_at(&mut self, sample: &Sample, address: u64) -> Option<Arc<Blob>> {
        self.code.find(&self.layout, sample, &mut self.methods.epoch, address)
    }

    /// Returns whether the registers can be those of a caller in the code cache.
    pub fn is_java_caller(&mut self, frame: &Frame, caller: &Registers) -> bool {
        let (sample, Some(pc), Some(sp)) = (frame.sample, caller.get(RIP), caller.get(RSP)) else {
            return false;
        };
        // An adapter moves the return address up and down the stack.
        let is_further_out = sp > frame.sp || frame.exact;
        let Some(blob) = self.blob_at(sample, pc).filter(|_| is_further_out) else { return false };
        let is_known = match &blob.kind {
            Kind::Interpreter => self.codelets.is_return_point(&self.layout, sample.memory, pc),
            Kind::Compiled(compiled) => {
                compiled.deopt_handlers.contains(&pc) || compiled.describes(pc - blob.header.code.start)
            }
            Kind::Stub(name) => pc == self.call_stub_return || name == stubs::CONTINUATION_STUBS,
        };
        is_known || follows_call(sample.memory, pc)
    }

    /// Cuts the stack unless the step has led to a caller in the code cache.
    pub fn checked(&mut self, frame: &Frame, step: Step) -> Step {
        let caller = step?;
        if self.is_java_caller(frame, &caller) {
            return Ok(caller);
        }
        Err(caller.get(RIP).map_or(Cut::NoTable, |pc| self.cut_at(frame.sample, pc)))
    }

    /// Returns why a stack cannot go on at an address.
    fn cut_at(&mut self, sample: &Sample, pc: u64) -> Cut {
        let is_missing = self.code.contains(pc) && self.blob_at(sample, pc).is_none();
        if is_missing && !self.methods.epoch.covers(sample) { Cut::FreedCode } else { Cut::NoTable }
    }
}

/// Returns whether the instruction before an address can be a call.
pub(super) fn follows_call(memory: &dyn Memory, address: u64) -> bool {
    let Some(code) = memory.array::<7>(address.wrapping_sub(7)) else { return false };
    // An indirect call is `ff /2`, and its second byte says how long it is.
    matches!(
        code,
        [.., 0xe8, _, _, _, _]
            | [.., 0xff, 0x10..=0x13 | 0x16 | 0x17 | 0xd0..=0xd7]
            | [.., 0xff, 0x14 | 0x50..=0x57, _]
            | [.., 0xff, 0x54, _, _]
            | [.., 0xff, 0x15 | 0x90..=0x97, _, _, _, _]
            | [0xff, 0x14 | 0x94, ..]
    )
}
