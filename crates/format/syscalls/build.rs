//! Packs the `syscalls` crate's tables into text. Its own are arrays of pointers, which every run of the binary
//! would have to relocate.

use std::path::PathBuf;

/// It lists what Linux 7.3 has and the crate lacks. Every architecture gives a new call the same number.
const LATER_CALLS: [(usize, &str); 3] = [(470, "listns"), (471, "rseq_slice_yield"), (472, "fchroot")];
const LATER_ERRORS: [(usize, &str); 2] = [(134, "EFTYPE"), (531, "ENOGRACE")];

/// Returns the kernel's name for a number on the line with this title, given the crate's.
fn corrected(title: &str, number: usize, name: Option<&'static str>) -> Option<&'static str> {
    let later = if title == "errno" { &LATER_ERRORS[..] } else { &LATER_CALLS };
    match (title, number) {
        // The calls for a 64-bit time exist only where a `long` has 32 bits.
        ("aarch64" | "loongarch64", 403..=423) => None,
        // LoongArch came after `renameat2` and `prlimit64` had replaced these.
        ("loongarch64", 38 | 163 | 164) => None,
        // The crate has the C library's name for this one.
        _ if name == Some("fstatat") => Some("newfstatat"),
        _ => name.or_else(|| later.iter().find(|entry| entry.0 == number).map(|entry| entry.1)),
    }
}

fn main() -> std::io::Result<()> {
    // Arm's private calls have numbers far above the others.
    const NUMBERS: usize = 1024;
    let line = |title: &str, name: fn(usize) -> Option<&'static str>| {
        let names: Vec<&str> =
            (0..NUMBERS).map(|number| corrected(title, number, name(number)).unwrap_or("")).collect();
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
