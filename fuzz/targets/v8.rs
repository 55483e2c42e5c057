//! Damage to the heap and the stack of a Node.js process.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| ferf_runtimes::read_damaged_v8(input));
