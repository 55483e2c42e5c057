//! The names of guests' samples. The host and each guest have other functions at the same addresses.

use ferf_abi::{CpuMode, Endian, Kind};
use ferf_testkit::{Fabricator, Scratch, needs};

use crate::scratch;

const TEXT: u64 = 0xffff_ffff_8100_0000;
const MODULE: u64 = 0xffff_ffff_c000_0000;

/// Writes `OWNER/proc/kallsyms` and `OWNER/proc/modules`, for a kernel at `text` whose functions start with `name`.
fn describe(scratch: &Scratch, owner: &str, name: &str, text: u64, size: u64) {
    let (second, end) = (text + 0x100, text + size);
    let symbols = format!(
        "{text:x} T _text\n{text:x} T {name}_first\n{second:x} T {name}_second\n{end:x} T _etext\n\
         {MODULE:x} t {name}_driver\t[disk]\n"
    );
    std::fs::create_dir_all(scratch.path(&format!("{owner}/proc"))).unwrap();
    std::fs::write(scratch.path(&format!("{owner}/proc/kallsyms")), symbols).unwrap();
    std::fs::write(
        scratch.path(&format!("{owner}/proc/modules")),
        format!("disk 4096 0 - Live {MODULE:#x}\n"),
    )
    .unwrap();
}

fn map(file: &mut Fabricator, mode: CpuMode, pid: i32, start: u64, path: &str) {
    let anchor = if start == MODULE { 0 } else { start };
    file.records.record(Kind::MMAP, mode as u16, |e| {
        e.i32(pid).i32(0).words([start, 0x1000, anchor]).padded(path.as_bytes(), 8).words([0, 0, 1, 0]);
    });
}

/// The processes 10 and 20 each run a guest. `mapped` is the pid for which the recording says where a guest's kernel was.
fn recording(mapped: Option<i32>) -> Scratch {
    let scratch = scratch();
    let mut file = Fabricator::new(&scratch.path("perf.data.guest"), Endian::Native, false, None);
    map(&mut file, CpuMode::Kernel, -1, TEXT, "[kernel.kallsyms]_text");
    map(&mut file, CpuMode::Kernel, -1, MODULE, "[disk]");
    if let Some(pid) = mapped {
        map(&mut file, CpuMode::GuestKernel, pid, MODULE, "[disk]");
        map(&mut file, CpuMode::GuestKernel, pid, TEXT, "[guest.kernel.kallsyms]_text");
    }
    let samples = [
        (CpuMode::GuestKernel, 10, TEXT + 0x104, 40),
        (CpuMode::Kernel, 10, TEXT + 0x104, 25),
        (CpuMode::GuestKernel, 20, TEXT + 0x104, 20),
        (CpuMode::GuestKernel, 10, MODULE + 4, 10),
        (CpuMode::GuestUser, 10, 0x40_0000, 5),
    ];
    for (mode, pid, address, period) in samples {
        file.records.record(Kind::SAMPLE, mode as u16, |e| {
            _ = e.u64(address).i32(pid).i32(pid).words([1000, 1, 0, period, 0])
        });
    }
    file.finish();
    for (owner, name) in [("host", "host"), ("guests/10", "ten"), ("guests/20", "twenty")] {
        describe(&scratch, owner, name, TEXT, 0x1000);
    }
    scratch
}

fn rows(scratch: &Scratch, start: &str) -> Vec<String> {
    let text = scratch.out(&format!("{start} -i perf.data.guest report --stdio --no-children -g none -s dso,sym --kallsyms host/proc/kallsyms"));
    let rows = text.lines().filter(|line| line.contains('%') && !line.starts_with('#'));
    rows.map(|line| Vec::from_iter(line.split_whitespace()).join(" ")).collect()
}

const FILES: &str = "--guestkallsyms guests/10/proc/kallsyms --guestmodules guests/10/proc/modules";
const KERNEL_ROW: &str = "60.00% [guest.kernel.kallsyms] [g] ten_second";
const HOST_ROW: &str = "25.00% [kernel.kallsyms] [k] host_second";
const MODULE_ROW: &str = "10.00% [disk] [g] ten_driver";
const USER_ROW: &str = "5.00% [unknown] [u] 0x0000000000400000";

#[test]
fn a_guest_has_its_own_symbols_whether_or_not_the_recording_says_where_they_were() {
    for scratch in [None, Some(0)].map(recording) {
        assert_eq!(rows(&scratch, &format!("ferf kvm {FILES}")), [KERNEL_ROW, MODULE_ROW, USER_ROW]);
        assert_eq!(
            rows(&scratch, &format!("ferf kvm --host {FILES}")),
            [KERNEL_ROW, HOST_ROW, MODULE_ROW, USER_ROW]
        );
        assert_eq!(rows(&scratch, &format!("ferf kvm --host --no-guest {FILES}")), [HOST_ROW]);
        let script = scratch.out(&format!("ferf script -i perf.data.guest {FILES} -F ip,sym,dso -G"));
        assert_eq!(script.matches(" ten_second ([guest.kernel.kallsyms])").count(), 2, "{script}");
        assert!(
            scratch
                .out(&format!("ferf kvm {FILES} diff perf.data.guest perf.data.guest"))
                .contains("[g] ten_driver")
        );
    }
}

#[test]
fn perf_gives_the_same_rows() {
    needs!(Perf);
    let scratch = recording(Some(0));
    assert_eq!(rows(&scratch, &format!("perf kvm {FILES}")), [KERNEL_ROW, MODULE_ROW, USER_ROW]);
}

#[test]
fn each_mounted_guest_has_the_symbols_under_its_pid() {
    let expected = [
        "40.00% [guest.kernel.kallsyms] [g] ten_second",
        "20.00% [guest.kernel.kallsyms] [g] twenty_second",
        MODULE_ROW,
        USER_ROW,
    ];
    for scratch in [None, Some(10)].map(recording) {
        assert_eq!(rows(&scratch, "ferf kvm --guestmount=~/guests"), expected);
        scratch.ok("rm -r guests/20");
        assert_eq!(
            rows(&scratch, "ferf kvm --guestmount guests")[1],
            "20.00% [unknown] [g] 0xffffffff81000104"
        );
    }
}

#[test]
fn a_guest_never_gets_the_symbols_of_its_host_or_of_another_build() {
    for scratch in [None, Some(0)].map(recording) {
        let ran = scratch.ok("ferf kvm report --stdio --kallsyms host/proc/kallsyms");
        assert!(!ran.out.contains("host_") && ran.err.contains("--guestkallsyms"), "{}{}", ran.out, ran.err);
    }
    let scratch = recording(Some(0));
    describe(&scratch, "guests/10", "ten", TEXT, 0x2000);
    let ran = scratch.ok(&format!("ferf kvm {FILES} report --stdio"));
    assert!(!ran.out.contains("ten_") && ran.err.contains("of another kernel"), "{}{}", ran.out, ran.err);
}

#[test]
fn the_hosts_symbols_are_missed_only_if_a_sample_that_is_shown_needs_them() {
    let scratch = recording(Some(0));
    scratch.ok("sed 's/^[0-9a-f]*/0000000000000000/' host/proc/kallsyms > hidden");
    // They are loaded ahead in both cases, but the process 20 has no sample in the host's kernel.
    let is_missed = |pid: i32| {
        let ran =
            scratch.ok(&format!("ferf script -i perf.data.guest {FILES} --kallsyms hidden --pid {pid}"));
        ran.err.contains("[kernel.kallsyms]: no symbols")
    };
    assert_eq!([10, 20].map(is_missed), [true, false]);
}

#[test]
fn symbols_from_a_later_boot_are_moved_to_where_the_kernel_was() {
    let scratch = recording(Some(0));
    describe(&scratch, "guests/10", "ten", TEXT + (32 << 20), 0x1000);
    let piped = "ferf kvm --guestkallsyms <(cat guests/10/proc/kallsyms)";
    assert_eq!(rows(&scratch, piped), [KERNEL_ROW, MODULE_ROW, USER_ROW]);
    scratch.fails("ferf kvm diff", 255, "--host --no-guest record");
    assert!(
        scratch.out(&format!("cp perf.data.guest perf.data.host; {piped} diff")).contains("[g] ten_second")
    );
}

/// Links `guest.elf` for `text`. Its one function is `name`.
fn link_kernel(scratch: &Scratch, name: &str, text: u64) {
    let source = format!(
        ".globl _text, _etext\n_text: .skip 0x100\n.type {name}, %function\n{name}: .skip 0xf00\n.size {name}, 0xf00\n_etext:\n"
    );
    std::fs::write(scratch.path("kernel.s"), source).unwrap();
    let script = format!("SECTIONS {{ . = {text:#x}; .text : {{ *(.text) }} }}");
    std::fs::write(scratch.path("kernel.ld"), script).unwrap();
    scratch.ok("cc -Wl,--build-id=none -nostdlib -static -T kernel.ld kernel.s -o guest.elf");
}

#[test]
fn a_vmlinux_gives_names_only_if_it_is_known_where_the_kernel_ran() {
    let first_row = |scratch: &Scratch, flags: &str| {
        rows(scratch, &format!("ferf kvm --guestvmlinux guest.elf {flags}")).swap_remove(0)
    };
    for (mapped, name, linked) in [(None, "fixed", TEXT), (Some(0), "kaslr_init", TEXT - (16 << 20))] {
        let scratch = recording(mapped);
        link_kernel(&scratch, name, linked);
        assert_eq!(first_row(&scratch, ""), format!("60.00% [guest.kernel.kallsyms] [g] {name}"));
    }

    let scratch = recording(None);
    link_kernel(&scratch, "kaslr_init", TEXT);
    let ran = scratch.ok("ferf kvm --guestvmlinux guest.elf report --stdio; nm -n guest.elf > System.map");
    assert!(!ran.out.contains("kaslr_init") && ran.err.contains("its System.map if"), "{ran:?}");
    assert_eq!(
        first_row(&scratch, "--guestkallsyms System.map"),
        "60.00% [guest.kernel.kallsyms] [g] kaslr_init"
    );
}

#[test]
fn a_recording_lists_the_build_of_the_guests_kernel() {
    needs!(Events);
    let scratch = scratch();
    std::fs::write(scratch.path("kernel.s"), ".globl _text, _etext\n_text: .skip 0x100\n_etext:\n").unwrap();
    scratch.ok("cc -Wl,--build-id=0x0123456789abcdef -nostdlib -static kernel.s -o guest.elf");
    scratch.ok("ferf kvm --guestvmlinux guest.elf record -e cpu-clock true");
    assert!(scratch.out("ferf kvm buildid-list").contains("0123456789abcdef"));
}

#[test]
fn guest_code_is_looked_for_in_the_hypervisor_only_on_request() {
    let scratch = scratch();
    let mut file = Fabricator::new(&scratch.path("perf.data.guest"), Endian::Native, false, None);
    file.mmap(1, 10, 0x40_0000, "/gone/selftest");
    file.records.record(Kind::SAMPLE, CpuMode::GuestKernel as u16, |e| {
        _ = e.u64(0x40_0010).i32(10).i32(10).words([9000, 1, 0, 1, 0])
    });
    file.finish();
    assert!(!scratch.out("ferf kvm report -s dso").contains("selftest"));
    assert!(scratch.out("ferf kvm --guest-code report -s dso").contains("selftest"));
}

#[test]
fn files_that_cannot_give_names_are_refused_with_the_cause() {
    let scratch = recording(None);
    scratch.ok("sed 's/^[0-9a-f]*/0000000000000000/' host/proc/kallsyms > hidden; mkdir -p empty/30");
    for (flags, code, words) in [
        ("--guestkallsyms gone", 255, "--guestkallsyms gone"),
        ("--guestkallsyms hidden", 255, "as the guest's root"),
        ("--guestkallsyms host/proc/modules", 255, "lists no symbols"),
        ("--guestmodules host/proc/modules", 129, "--guestkallsyms"),
        ("--guestkallsyms host/proc/kallsyms --guestmodules <(echo disk 1 0 - Live 0x0)", 255, "are zero"),
        ("--guestvmlinux hidden", 255, "not an ELF file"),
        ("--guestmount host", 255, "named by a pid"),
        ("--guestmount empty", 255, "empty/30/proc/kallsyms"),
    ] {
        scratch.fails(&format!("ferf kvm {flags} report"), code, words);
    }
}
