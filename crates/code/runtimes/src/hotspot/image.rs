//! Running the reader on a made-up JVM, for tests and fuzzers.

use std::sync::Arc;

use ferf_abi::{Cut, RuntimeFrame};
use ferf_unwind::{Arch, Registers, Snapshot, Trail, Unwinder, Unwound, Visitor};

use super::tables::EXPORTS;
use super::{HotSpot, register};
use crate::{Functions, Memory, MemoryImage, NativeFrame, Reader, Runtime, Sample};

/// An image for [`read_hotspot_image`] is loaded here.
pub(super) const IMAGE_START: u64 = 0x10000;

/// Unwinds a thread in a made-up JVM, for tests and fuzzers, and returns its frames as `name file:line`.
///
/// The image starts with the values of the exported variables. Then come the head of the list of stubs, and the registers
/// by their numbers. The stack is the rest of the image from the stack pointer on.
#[doc(hidden)]
pub fn read_hotspot_image(image: &[u8]) -> Vec<String> {
    struct Walk<'a>(Box<dyn Reader>, Sample<'a>, Vec<RuntimeFrame>);

    impl Visitor for Walk<'_> {
        const SEES_REGISTERS: bool = true;

        fn visit(&mut self, _: Unwound) -> bool {
            self.2.len() < 100
        }

        fn take_over(&mut self, registers: &mut Registers, exact: bool) -> Option<Result<(), Cut>> {
            let mut frame = NativeFrame { registers: *registers, exact };
            let stepped = self.0.unwind(&self.1, &mut frame, &mut self.2);
            *registers = frame.registers;
            stepped
        }
    }

    let Some(arch) = Arch::named("x86_64") else { return Vec::new() };
    let memory: &dyn Memory = &MemoryImage { start: IMAGE_START, bytes: image.to_vec() };
    let word = |index: usize| 8 * index as u64;
    let value =
        |number: u8| memory.u64(IMAGE_START + word(EXPORTS.len() + 1 + usize::from(number))).unwrap_or(0);
    let registers = Vec::from_iter((0..=register::RIP).map(|number| (number, value(number))));
    let stack = image.get(value(register::RSP).wrapping_sub(IMAGE_START) as usize..).unwrap_or_default();
    let snapshot = Snapshot::of_registers(arch, &registers, stack);
    let (functions, origin) = (Functions::default(), Arc::default());
    let runtime = HotSpot {
        exports: std::array::from_fn(word),
        stub_list: Some(word(EXPORTS.len())),
        counters: Default::default(),
    };
    let mut reader = Arc::new(runtime).reader(IMAGE_START);
    reader.watch(memory);
    let sample = Sample::new(&snapshot, (1, 1), memory, &functions, &origin);
    let mut walk = Walk(reader, sample, Vec::new());
    _ = Unwinder::default().unwind_with(
        &snapshot,
        &mut Trail::default(),
        |_, _, _| Unwinder::UNMAPPED,
        &mut walk,
    );
    let functions = functions.since(0);
    let text = |frame: &RuntimeFrame| {
        let function = &functions[frame.function as usize];
        format!("{} {}:{}", function.name, function.file, frame.line)
    };
    walk.2.iter().map(text).chain(walk.0.failure().map(|cause| cause.what.to_string())).collect()
}
