//! The workloads' functions, under the plain names that scripts look for in a profile.
//!
//! Each passes a number of its own to `black_box`, so that no two have the same code and are folded into one. After a
//! call, that also keeps the caller's frame on the stack.

use std::hint::black_box;
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering::Relaxed};

/// `crates/cli/build.rs` has these too, to keep them in a stripped binary.
pub const SYMBOLS: [&str; 12] = [
    "noploop",
    "test_loop",
    "thfunc",
    "leaf",
    "parent",
    "leafloop",
    "sqrtloop",
    "brstack",
    "brstack_bench",
    "brstack_foo",
    "brstack_bar",
    "workload_datasym_buf1",
];

pub static IS_OVER: AtomicBool = AtomicBool::new(false);

/// Declares functions whose symbols are their bare names.
macro_rules! named {
    ($($visibility:vis fn $name:ident($($parameter:ident: $type:ty)?) $body:block)*) => {$(
        // SAFETY: nothing else that ferf links has a symbol of this name.
        #[unsafe(no_mangle)]
        #[inline(never)]
        $visibility extern "C" fn $name($($parameter: $type)?) $body
    )*};
}

named! {
    pub fn noploop() {
        while !IS_OVER.load(Relaxed) {
            black_box(1);
        }
    }

    pub fn test_loop() {
        while !IS_OVER.load(Relaxed) {
            black_box(2);
        }
    }

    pub fn thfunc() {
        test_loop();
        black_box(3);
    }

    fn leaf() {
        while !IS_OVER.load(Relaxed) {
            black_box(4);
        }
    }

    fn parent() {
        leaf();
        black_box(5);
    }

    pub fn leafloop() {
        parent();
        black_box(6);
    }

    pub fn sqrtloop() {
        while !IS_OVER.load(Relaxed) {
            black_box(black_box(7f64).sqrt());
        }
    }

    fn brstack_bar() {
        black_box(8);
    }

    fn brstack_foo() {
        brstack_bar();
        black_box(9);
    }

    fn brstack_bench(round: u64) {
        if round.is_multiple_of(3) {
            brstack_foo();
        }
        brstack_bar();
        black_box(brstack_foo as extern "C" fn())();
        black_box(10);
    }

    pub fn brstack(rounds: u64) {
        for round in 0..rounds {
            brstack_bench(round);
        }
    }
}

#[repr(C, align(64))]
struct CacheLine([AtomicU8; 64]);

// SAFETY: nothing else that ferf links has a symbol of this name.
#[unsafe(export_name = "workload_datasym_buf1")]
/// It is not zero, so that it lies in the file's mapping, where a data address can be given its name.
static BUFFER: CacheLine = CacheLine([const { AtomicU8::new(1) }; 64]);

/// Reads and writes two bytes of one cache line, at the offsets 0 and 0x38.
#[inline(never)]
pub fn datasym() {
    let [first, second] = black_box([&BUFFER.0[0], &BUFFER.0[0x38]]);
    while !IS_OVER.load(Relaxed) {
        first.store(first.load(Relaxed).wrapping_add(1), Relaxed);
        second.store(second.load(Relaxed).wrapping_add(first.load(Relaxed)), Relaxed);
    }
}
