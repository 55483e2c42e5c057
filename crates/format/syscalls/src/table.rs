//! One architecture's syscalls, by number.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::{Constants, Kind, Returns, Syscall};

const NUMBERS: &str = include_str!(concat!(env!("OUT_DIR"), "/numbers.txt"));
const SIGNATURES: &str = include_str!("signatures.txt");
/// From this number on, a 32-bit machine's calls take the `timespec` of a 64-bit one.
const FIRST_WITH_WIDE_TIMES: usize = 403;

/// Returns the names on the line with this title. A number that is not in use has an empty one.
fn names(title: &str) -> impl Iterator<Item = &'static str> {
    let line = NUMBERS.lines().find_map(|line| line.strip_prefix(title)?.strip_prefix(':'));
    line.into_iter().flat_map(|line| line.split(','))
}

/// Returns the name of an errno, such as `ENOENT` for 2.
pub fn error_name(errno: u32) -> Option<&'static str> {
    names("errno").nth(errno as usize).filter(|name| !name.is_empty())
}

pub struct Table {
    /// It is empty for an architecture that ferf has no table of.
    pub arch: &'static str,
    /// It is true if a `long` has 64 bits.
    pub wide: bool,
    calls: Vec<Option<Syscall>>,
    sets: Vec<Arc<Constants>>,
}

impl Table {
    pub fn of(machine: &str) -> Table {
        let arch = match machine {
            "x86_64" | "amd64" => "x86_64",
            "x86" | "i386" | "i486" | "i586" | "i686" => "x86",
            "arm64" | "aarch64" | "aarch64_be" => "aarch64",
            "riscv64" => "riscv64",
            "loongarch64" => "loongarch64",
            "powerpc64" | "ppc64" | "ppc64le" => "powerpc64",
            "s390x" => "s390x",
            other if other.starts_with("arm") => "arm",
            _ => "",
        };
        let family = if matches!(arch, "aarch64" | "arm") { "arm" } else { arch };
        let sets: Vec<_> = Constants::all(family).into_iter().map(Arc::new).collect();
        let wide = !matches!(arch, "x86" | "arm");
        let signatures: BTreeMap<&str, &str> =
            SIGNATURES.lines().map(|line| line.split_once(' ').unwrap_or((line, ""))).collect();
        let words = |name: &str| signatures.get(&*format!("{name}@{arch}")).or(signatures.get(name)).copied();
        let call = |name: &'static str| {
            // A call that was only given wider numbers has the arguments of the one that it follows.
            let earlier = || ["32", "_time64", "64"].iter().find_map(|end| words(name.strip_suffix(end)?));
            match words(name).or_else(earlier) {
                Some(words) => Syscall::parse(name, words, &sets),
                None => Syscall { name, arguments: None, returns: Returns::Number },
            }
        };
        let mut calls: Vec<_> = names(arch).map(|name| (!name.is_empty()).then(|| call(name))).collect();
        let older = calls.iter_mut().take(if wide { 0 } else { FIRST_WITH_WIDE_TIMES }).flatten();
        for argument in older.flat_map(|call| call.arguments.iter_mut().flatten()) {
            if argument.kind == Kind::Time {
                argument.kind = Kind::NarrowTime;
            }
        }
        Table { arch, wide, calls, sets }
    }

    pub fn native() -> Table {
        Table::of(std::env::consts::ARCH)
    }

    /// Returns the table of this architecture's 32-bit programs.
    pub fn narrow(&self) -> Option<Table> {
        match self.arch {
            "x86_64" => Some(Table::of("x86")),
            "aarch64" => Some(Table::of("arm")),
            _ => None,
        }
    }

    #[inline]
    pub fn get(&self, number: i64) -> Option<&Syscall> {
        self.calls.get(usize::try_from(number).ok()?)?.as_ref()
    }

    /// Returns the syscalls with their numbers, in that order.
    pub fn all(&self) -> impl Iterator<Item = (u32, &Syscall)> {
        self.calls.iter().zip(0..).filter_map(|(call, number)| Some((number, call.as_ref()?)))
    }

    pub fn constants(&self, name: &str) -> Option<&Constants> {
        self.sets.iter().find(|set| set.name == name).map(|set| &**set)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MACHINES: [&str; 8] =
        ["x86_64", "i686", "aarch64", "armv7l", "riscv64", "loongarch64", "ppc64le", "s390x"];

    #[test]
    fn every_call_of_linux_7_3_has_a_signature_unless_the_kernel_only_reserves_its_number() {
        let reserved = "_sysctl afs_syscall bdflush break create_module epoll_ctl_old epoll_wait_old ftime \
            get_kernel_syms getpmsg gtty idle lock lookup_dcookie mpx multiplexer nfsservctl prof profil putpmsg \
            query_module security stty sys_debug_setcontext timerfd tuxcall ulimit vserver";
        for machine in MACHINES {
            let table = Table::of(machine);
            let last: Vec<_> =
                table.all().map(|(number, call)| (number, call.name)).filter(|call| call.0 > 468).collect();
            assert_eq!(
                last,
                [(469, "file_setattr"), (470, "listns"), (471, "rseq_slice_yield"), (472, "fchroot")]
            );
            let unknown = table.all().filter(|(_, call)| call.arguments.is_none()).map(|(_, call)| call.name);
            let unknown: Vec<_> =
                unknown.filter(|name| !reserved.split(' ').any(|word| word == *name)).collect();
            assert!(unknown.is_empty(), "{machine}: {unknown:?}");
            assert_eq!(table.get(422).is_some(), !table.wide, "{machine}: futex_time64");
        }
    }

    #[test]
    fn a_64_bit_argument_takes_two_registers_on_a_32_bit_machine() {
        let names = |machine, number| {
            let table = Table::of(machine);
            Vec::from_iter(
                table.get(number).unwrap().arguments.iter().flatten().map(|argument| argument.name),
            )
        };
        assert_eq!(names("x86_64", 17), ["fd", "buf", "count", "pos"]);
        assert_eq!(names("i686", 180), ["fd", "buf", "count", "pos_low", "pos_high"]);
        // Arm starts the pair at an even register.
        assert_eq!(names("armv7l", 180), ["fd", "buf", "count", "padding", "pos_low", "pos_high"]);
        for table in ["i686", "armv7l"].map(Table::of) {
            assert!(table.all().all(|(_, call)| call.kinds().all(|kind| *kind != Kind::Offset)));
        }
    }

    #[test]
    fn a_constant_has_its_whole_name_from_the_headers() {
        let table = Table::of("x86_64");
        let whole = |(set, name)| table.constants(set).unwrap().in_full(name).concat();
        let names =
            [("open", "RDWR"), ("access", "R"), ("wait", "NOHANG"), ("wait", "ALL"), ("clone", "SIGCHLD")];
        assert_eq!(names.map(whole), ["O_RDWR", "R_OK", "WNOHANG", "__WALL", "SIGCHLD"]);
    }

    #[test]
    fn every_signature_names_kinds_that_exist() {
        let table = Table::of("x86_64");
        for line in SIGNATURES.lines().filter(|line| !line.starts_with('#')) {
            let (name, words) = line.split_once(' ').unwrap_or((line, ""));
            assert!(
                Syscall::parse(name, words, &table.sets).arguments.is_some_and(|all| all.len() <= 6),
                "{line}"
            );
        }
    }

    #[test]
    fn a_number_and_a_flag_mean_what_the_architectures_headers_say() {
        for (machine, openat, directory) in [
            ("x86_64", 257, 0o200000),
            ("i686", 295, 0o200000),
            ("aarch64", 56, 0o40000),
            ("armv7l", 322, 0o40000),
            ("ppc64le", 286, 0o40000),
            ("s390x", 288, 0o200000),
        ] {
            let (table, mut names) = (Table::of(machine), Vec::new());
            assert_eq!(table.get(openat).unwrap().name, "openat");
            let rest =
                table.constants("open").unwrap().spell(directory | 2 | 1 << 30, |name| names.push(name));
            assert_eq!((names, rest), (vec!["RDWR", "DIRECTORY"], 1 << 30));
        }
        assert!(Table::of("sparc64").get(1).is_none());
        assert_eq!(
            [2, 41, 134, 512].map(error_name),
            [Some("ENOENT"), None, Some("EFTYPE"), Some("ERESTARTSYS")]
        );
    }
}
