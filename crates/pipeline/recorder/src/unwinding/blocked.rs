//! Unwinding a blocked thread, of which the kernel shows only the stack pointer and the program counter.
//!
//! That is enough until the first function whose table finds its frame by the frame pointer. No callee has saved that
//! register, but the function's prologue says how far above the stack pointer it points.

use std::fs::File;
use std::os::unix::fs::FileExt;

use ferf_abi::{Attr, Cut, SampleId};
use ferf_process::Moment;
use ferf_symbols::FileOffset;
use ferf_unwind::{Lookup, Registers, Snapshot, Trail, Unwinder, Unwound, Visitor};

use super::shard::{Known, Shard, rule_at};

pub(crate) struct BlockedThread {
    pub who: SampleId,
    pub sp: u64,
    pub pc: u64,
    /// It is the thread's address space.
    pub memory: File,
}

impl BlockedThread {
    /// Returns as much of `len` bytes as is mapped.
    fn read(&self, address: u64, len: usize) -> Vec<u8> {
        let mut bytes = vec![0; len];
        let read = self.memory.read_at(&mut bytes, address).unwrap_or(0);
        bytes.truncate(read);
        bytes
    }
}

/// `LastFrame` keeps the registers of the frame at which a walk ends.
struct LastFrame(Option<Registers>);

impl Visitor for LastFrame {
    const SEES_REGISTERS: bool = true;

    fn visit(&mut self, _: Unwound) -> bool {
        true
    }

    fn take_over(&mut self, registers: &mut Registers, _: bool) -> Option<Result<(), Cut>> {
        self.0 = Some(*registers);
        None
    }
}

impl Shard {
    /// Leaves the thread's chain in `frames`.
    pub fn unwind_blocked(&mut self, known: &Known, blocked: &BlockedThread, attr: &Attr) {
        /// Most stacks are shorter than the first of these, and reading takes time for each page.
        const COPIES: [usize; 2] = [16 << 10, 1 << 20];
        let mut outcome = Ok(());
        for size in COPIES {
            let stack = blocked.read(blocked.sp, size);
            outcome = self.unwind_copy(known, blocked, &stack, attr);
            if outcome.is_ok() || stack.len() < size {
                break;
            }
        }
        self.count(outcome);
    }

    fn unwind_copy(
        &mut self,
        known: &Known,
        blocked: &BlockedThread,
        stack: &[u8],
        attr: &Attr,
    ) -> Result<(), Cut> {
        let snapshot = |fp| Snapshot::of_blocked(known.arch, blocked.pc, blocked.sp, fp, stack);
        let pointers = self.frame_pointers(known, blocked, &snapshot(None));
        let mut unwind = |fp| {
            self.frames.clear();
            self.unwind(known, &snapshot(fp), &blocked.who, attr)
        };
        // A wrong frame pointer does not lead to the thread's entry point.
        match pointers {
            Some(pointers) if pointers.iter().any(|&fp| unwind(Some(fp)).is_ok()) => Ok(()),
            Some(_) => unwind(None).map_err(|cut| if cut == Cut::NoFile { cut } else { Cut::NoRegisters }),
            None => unwind(None),
        }
    }

    /// Returns the values that the frame pointer may have, or `None` if the walk does not end for want of it.
    fn frame_pointers(
        &mut self,
        known: &Known,
        blocked: &BlockedThread,
        snapshot: &Snapshot,
    ) -> Option<Vec<u64>> {
        /// A function's prologue is not looked for further back than this.
        const LONGEST_FUNCTION: u64 = 256 << 10;
        let (arch, who, mut last) = (known.arch, &blocked.who, LastFrame(None));
        let thread = known.processes.thread(who.pid, who.tid, Moment::LAST);
        let Shard { unwinder, rules, .. } = self;
        let mut rule = |unwinder: &mut Unwinder, address, lookup| {
            rule_at((unwinder, rules), (known, arch), (who, &thread), address, lookup)
        };
        unwinder.unwind_with(snapshot, &mut Trail::default(), &mut rule, &mut last).err()?;
        let registers = last.0.filter(|registers| registers.get(arch.fp).is_none())?;
        let (sp, pc) = (registers.get(arch.sp)?, registers.get(arch.pc)?);
        let code = || {
            let mapping = known.processes.find(thread.maps, pc.checked_sub(1)?)?;
            let offset = (pc - mapping.start).wrapping_add(mapping.offset);
            let object = &known.objects[mapping.object as usize];
            let start = known.symbolizer.function_range(object, FileOffset(offset.checked_sub(1)?))?.start;
            let len = offset.checked_sub(start).filter(|&len| len <= LONGEST_FUNCTION)?;
            cfg!(target_arch = "x86_64").then(|| blocked.read(pc.wrapping_sub(len), len as usize))
        };
        let mut pointers = ferf_disassembly::frame_sizes(&code().unwrap_or_default());
        pointers.iter_mut().for_each(|size| *size = sp.wrapping_add(*size));
        pointers.retain(|&fp| {
            let returns_to = snapshot.read(fp.wrapping_add(8)).unwrap_or(0);
            returns_to > 0 && rule(unwinder, returns_to - 1, Lookup::Candidate) != Unwinder::UNMAPPED
        });
        Some(pointers)
    }
}
