//! The memory, the registers and the stack of a JVM.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    std::hint::black_box(ferf_runtimes::read_hotspot_image(input));
});
