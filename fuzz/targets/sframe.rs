//! An `.sframe` section, with lookups at the start, in the middle and at the end of its functions.

#![no_main]

use ferf_unwind::SFrame;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let index = SFrame::new(input, 0x2000);
    for function in index.functions().take(64) {
        let middle = function.start.midpoint(function.end);
        for address in function.clone().take(32).chain([middle, function.end - 1, function.end]) {
            std::hint::black_box(index.framing(input, address));
        }
    }
});
