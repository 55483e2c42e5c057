//! Exports the symbols of the workloads of `ferf test -w`, so that a stripped binary still has them.

const SYMBOLS: &str = "noploop test_loop thfunc leaf parent leafloop sqrtloop brstack brstack_bench brstack_foo \
                       brstack_bar workload_datasym_buf1";

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    for symbol in SYMBOLS.split(' ') {
        println!("cargo::rustc-link-arg-bins=-Wl,--export-dynamic-symbol={symbol}");
    }
}
