//! Packs the `syscalls` crate's tables into text. Its own are arrays of pointers, which every run of the binary
//! would have to relocate.

use std::path::PathBuf;

fn main() -> std::io::Result<()> {
    // Arm's private calls have numbers far above the others.
    const NUMBERS: usize = 1024;
    let line = |title: &str, name: fn(usize) -> Option<&'static str>| {
        let names: Vec<&str> = (0..NUMBERS).map(|number| name(number).unwrap_or("")).collect();
        format!("{title}:{}\n", names.join(",").trim_end_matches(',').replace("r#", ""))
    };
    macro_rules! tables {
        ($($arch:ident)*) => {
            [$(line(stringify!($arch), |number| syscalls::$arch::Sysno::new(number).map(|call| call.name()))),*]
        };
    }
    let errors = line("errno", |number| syscalls::Errno::new(number as i32).name());
    let text = errors + &tables!(x86_64 x86 aarch64 arm riscv64 loongarch64 powerpc64 s390x).concat();
    println!("cargo::rerun-if-changed=build.rs");
    std::fs::write(PathBuf::from(std::env::var_os("OUT_DIR").unwrap_or_default()).join("numbers.txt"), text)
}
