//! HotSpot 17 and 21 on x86-64.
//!
//! The JVM exports tables with the offsets of its own structures, for debuggers. They lead from a program counter to its
//! blob in the code cache, and from there to methods and lines. Java's frames are on the thread's own stack, so all that
//! changes quickly comes from the sample's copy of that.

mod bytes;
mod code_cache;
mod compiled;
mod epoch;
mod image;
mod interpreter;
mod layout;
mod lookahead;
mod method_cache;
mod methods;
mod scopes;
mod stubs;
mod tables;
#[cfg(test)]
mod tests;
mod walker;

use std::sync::Arc;
use std::time::Duration;

use ferf_abi::{Cut, RuntimeFrame};
use ferf_diagnostic::{Diagnostic, diagnostic};
use ferf_elf::Elf;

use self::epoch::CounterSymbols;
pub use self::image::read_hotspot_image;
use self::layout::Layout;
use self::tables::{EXPORTS, Tables};
use self::walker::Walker;
use crate::{Memory, NativeFrame, Reader, Recognized, Runtime, Sample};

/// These are DWARF's numbers for the registers that have a role in HotSpot's code.
mod register {
    pub(super) use crate::x86::{RBP, RIP, RSP};

    /// It has the `Method` while the interpreter enters one.
    pub const RBX: u8 = 3;
    /// It has the return address while an exception leaves a frame.
    pub const RDX: u8 = 1;
    /// It has the caller's stack pointer while the interpreter enters a method, and then the current bytecode's address.
    pub const R13: u8 = 13;
}

const PATIENCE: Duration = Duration::from_millis(4);

/// Code that a thread was running is not freed, replaced and run again within this time.
const TRUSTED: Duration = Duration::from_millis(2);

const USE_A_MAP: &str =
    "start java with -XX:+PreserveFramePointer -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit";

/// A `HotSpot` is a `libjvm.so`. Its addresses are those at link time.
struct HotSpot {
    /// It has an address for each of [`EXPORTS`].
    exports: [u64; EXPORTS.len()],
    /// It is the address of `StubCodeDesc::_list`, which a stripped file does not tell.
    stub_list: Option<u64>,
    counters: CounterSymbols,
}

pub(crate) fn recognize(elf: &Elf) -> Option<Recognized> {
    const EM_X86_64: u16 = 62;
    let mut exports = [0; EXPORTS.len()];
    for (address, name) in exports.iter_mut().zip(EXPORTS) {
        *address = elf.export(&format!("gHotSpotVM{name}"))?.start;
    }
    if elf.machine64() != Some(EM_X86_64) {
        let machine = match elf.machine() {
            3 => "32-bit x86".into(),
            40 => "32-bit Arm".into(),
            183 => "arm64".into(),
            number => format!("ELF machine {number}"),
        };
        return Some(Err(
            diagnostic!("it is HotSpot for {machine}, and ferf reads only that for x86-64").fix(USE_A_MAP)
        ));
    }
    Some(Ok(Arc::new(HotSpot {
        exports,
        stub_list: elf.address_of(b"_ZN12StubCodeDesc5_listE"),
        counters: CounterSymbols::of(elf),
    })))
}

impl Runtime for HotSpot {
    fn object_name(&self) -> &'static str {
        "[java]"
    }

    fn patience(&self) -> Duration {
        PATIENCE
    }

    fn needs_watching(&self) -> bool {
        true
    }

    fn reader(self: Arc<Self>, bias: u64) -> Box<dyn Reader> {
        Box::new(Jvm {
            exports: self.exports.map(|address| address.wrapping_add(bias)),
            stub_list: self.stub_list.map(|address| address.wrapping_add(bias)),
            counters: self.counters.moved_by(bias),
            state: State::Loading,
        })
    }
}

enum State {
    /// The tables have not been relocated or filled in yet.
    Loading,
    /// The word at this address is zero until the JVM has its code cache.
    Starting(u64),
    Running(Box<Walker>),
    Refused(Diagnostic),
}

/// A `Jvm` is HotSpot in one process.
struct Jvm {
    exports: [u64; EXPORTS.len()],
    stub_list: Option<u64>,
    counters: CounterSymbols,
    state: State,
}

impl Jvm {
    /// Returns the state that follows the current one, if the JVM has got that far.
    fn next_state(&self, memory: &dyn Memory) -> Option<State> {
        match self.state {
            State::Loading => {
                let tables = Tables::read(memory, &self.exports)?;
                if let Err(cause) = layout::version(&tables, memory)? {
                    return Some(State::Refused(cause));
                }
                tables.address(layout::CALL_STUB_RETURN).ok().map(State::Starting)
            }
            State::Starting(sign) => {
                memory.u64(sign).filter(|&word| word != 0)?;
                // The library's constructors may still have been writing the tables when they were first read.
                let tables = Tables::read(memory, &self.exports)?;
                match layout::version(&tables, memory)?.and_then(|version| Layout::new(&tables, version)) {
                    Ok(layout) => Some(State::Running(Box::new(Walker::new(
                        layout,
                        self.stub_list,
                        self.counters,
                        memory,
                    )?))),
                    Err(cause) => Some(State::Refused(cause)),
                }
            }
            State::Running(_) | State::Refused(_) => None,
        }
    }

    fn advance(&mut self, memory: &dyn Memory) {
        while let Some(state) = self.next_state(memory) {
            self.state = state;
        }
    }
}

impl Reader for Jvm {
    fn watch(&mut self, memory: &dyn Memory) {
        self.advance(memory);
        if let State::Running(walker) = &mut self.state {
            walker.methods.epoch.observe(memory);
        }
    }

    fn unwind(
        &mut self,
        sample: &Sample,
        frame: &mut NativeFrame,
        out: &mut Vec<RuntimeFrame>,
    ) -> Option<Result<(), Cut>> {
        if frame.exact {
            self.advance(sample.memory);
        }
        let State::Running(walker) = &mut self.state else { return None };
        Some(walker.step(sample, frame, out)?.map(|caller| frame.registers = caller))
    }

    fn failure(&self) -> Option<Diagnostic> {
        if let State::Refused(cause) = &self.state { Some(cause.clone()) } else { None }
    }
}
