//! An ELF file with Go's table, and lookups at the start, in the middle and at the end of its functions.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    std::hint::black_box(ferf_gopclntab::read_everything(input));
});
