//! What a symbolizer has learned of the recorded kernel.

use std::sync::{Mutex, OnceLock};

use ferf_abi::BuildId;
use ferf_elf::{Missing, Segment};
use ferf_kallsyms::{Kallsyms, KernelAnchor};

pub(crate) struct RecordedKernel {
    /// It is true if it is the one that runs now.
    pub running: bool,
    pub build_id: Option<BuildId>,
    pub release: String,
}

/// `Modules` holds the modules of one kallsyms file, which is read when the first of them is needed.
type Modules = OnceLock<Result<Mutex<Kallsyms>, Missing>>;

#[derive(Default)]
pub(crate) struct KernelSymbols {
    pub recorded: OnceLock<RecordedKernel>,
    /// These are of the file that the user named, or else of the running kernel.
    pub modules: Modules,
    pub cached_modules: Modules,
    /// It holds the link addresses of [`WAITING_CODE`].
    pub waiting_code: OnceLock<[Option<u64>; 4]>,
}

impl KernelSymbols {
    pub fn release(&self) -> &str {
        self.recorded.get().map_or("", |kernel| &kernel.release)
    }
}

/// Returns the kernel's addresses, from where the anchor was during the recording to where a file has it.
pub(crate) fn moved(anchor: Option<&KernelAnchor>, now: Option<u64>) -> Segment {
    anchor.zip(now).map_or(Segment::shifted(0, 0), |(then, now)| Segment::shifted(then.address, now))
}
