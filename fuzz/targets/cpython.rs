//! The memory of a Python process, whose first byte chooses the version.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let Some((version, memory)) = input.split_first() {
        // The reader takes whole pages.
        let mut memory = memory.to_vec();
        memory.resize(memory.len().next_multiple_of(4096), 0);
        std::hint::black_box(ferf_runtimes::exercise_cpython(9 + version % 4, &memory));
    }
});
