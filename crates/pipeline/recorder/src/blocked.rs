//! Reading the syscall and the stack of a thread while it is blocked, which does not disturb it.

use std::fs::File;
use std::io;

use ferf_abi::{Attr, Cut, SampleId};
use ferf_diagnostic::{Diagnostic, diagnostic};
use ferf_machine::{Activity, Blocked, Machine};
use ferf_syscalls::Table;
use foldhash::HashSet;

use crate::unwinding::{BlockedThread, Unwinding};

pub(crate) struct BlockedReader {
    machine: Machine,
    /// It is the attr of the event that the stacks are for.
    attr: Attr,
    syscalls: Option<Table>,
    /// It holds the processes that this user may not read.
    refused: HashSet<i32>,
}

/// `Found` is what the kernel shows of a thread.
pub(crate) enum Found {
    Blocked(Call),
    Exited,
    /// The thread has gone on, or has nothing to show.
    Nothing,
}

/// A `Call` is where a thread has left user space.
pub(crate) struct Call {
    /// It is empty outside of a syscall, and in a 32-bit program.
    pub syscall: &'static str,
    pub registers: Blocked,
}

/// A 32-bit program has other numbers for its syscalls, and other registers.
fn is_32_bit(registers: &Blocked) -> bool {
    registers.sp.max(registers.pc) >> 32 == 0
}

impl BlockedReader {
    pub fn new(machine: Machine, attr: &Attr) -> BlockedReader {
        BlockedReader { machine, attr: attr.clone(), syscalls: None, refused: HashSet::default() }
    }

    pub fn read(&mut self, pid: i32, tid: i32) -> Found {
        if self.refused.contains(&pid) {
            return Found::Nothing;
        }
        match self.machine.blocked(tid) {
            // A thread of the kernel's own has no registers of user space.
            Ok(Some(registers)) if registers.pc != 0 => {
                let number = registers.syscall.filter(|_| !is_32_bit(&registers));
                let syscall = number
                    .and_then(|number| self.syscalls.get_or_insert_with(Table::native).get(number.into()));
                Found::Blocked(Call { syscall: syscall.map_or("", |syscall| syscall.name), registers })
            }
            Ok(_) => Found::Nothing,
            Err(_) if self.machine.activity(tid) == Activity::Exited => Found::Exited,
            Err(cause) => {
                self.refused.extend((cause.kind() == io::ErrorKind::PermissionDenied).then_some(pid));
                Found::Nothing
            }
        }
    }

    /// Returns the frames of user space, which are right only if the thread is still in the call afterwards.
    pub fn unwind(&self, who: SampleId, call: &Call, unwinding: &mut Unwinding) -> Vec<u64> {
        let Blocked { sp, pc, .. } = call.registers;
        if is_32_bit(&call.registers) {
            return vec![pc, Cut::NoRegisters.address()];
        }
        match File::open(format!("/proc/{}/mem", who.tid)) {
            Ok(memory) => {
                unwinding.unwind_blocked(&BlockedThread { who, sp, pc, memory }, &self.attr).to_vec()
            }
            Err(_) => vec![pc, Cut::Uncopied.address()],
        }
    }

    /// Says which processes could not be read, if any. Some of their waits then suffer the `outcome`.
    pub fn refusal(&self, outcome: &str) -> Option<Diagnostic> {
        let (pid, others) = (self.refused.iter().min()?, self.refused.len() - 1);
        let others = if others > 0 { format!(" and {others} more") } else { String::new() };
        let what = diagnostic!(
            "some waits of process {pid}{others} {outcome}: reading a blocked thread takes the right to debug it"
        );
        Some(what.fix("run as root, start the program with ferf, or set kernel.yama.ptrace_scope to 0"))
    }
}
