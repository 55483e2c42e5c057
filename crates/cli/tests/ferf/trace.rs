//! `trace -i` on recordings made to order. Live tracing is tested in the guest.

mod layout;

use std::fs::{self, File};

use ferf_abi::attr::{field, flag, pmu};
use ferf_abi::sideband::{FileIdentity, Mmap, SidebandWriter, protection};
use ferf_abi::{Attr, CpuMode, Encoder, Endian, Kind, SampleId};
use ferf_recording::feature::{EventDescription, TracingData, id};
use ferf_recording::{Description, Feature, Sink, Writer};
use ferf_testkit::Scratch;
use ferf_testkit::syscalls::calls;

use crate::scratch;

/// `Calls` is a recording of syscalls. Times are in milliseconds.
struct Calls {
    writer: Writer,
    attr: Attr,
    records: Encoder,
}

impl Calls {
    fn new(scratch: &Scratch, arch: &str, system: &str, endian: Endian) -> Calls {
        Calls::with_period(scratch, (arch, system, endian), 1)
    }

    fn with_period(
        scratch: &Scratch,
        (arch, system, endian): (&str, &str, Endian),
        sample_period: u64,
    ) -> Calls {
        let sample_type = field::TID | field::TIME | field::ID | field::CPU | field::RAW;
        let attr = |id| Attr {
            sample_type,
            flags: flag::SAMPLE_ID_ALL,
            sample_period,
            ..Attr::new(pmu::TRACEPOINT, id)
        };
        let both = [
            (1, "sys_enter", "unsigned long args[6]; offset:16; size:48; signed:0"),
            (2, "sys_exit", "long ret; offset:16; size:8; signed:1"),
        ];
        let format = |(id, name, last)| {
            let fields = format!("\tfield:long id; offset:8; size:8; signed:1;\n\tfield:{last};");
            (system.to_owned(), format!("name: {name}\nID: {id}\nformat:\n{fields}\n\nprint fmt: \"\"\n"))
        };
        let tracing =
            TracingData { page_size: 4096, formats: both.map(format).into(), ..TracingData::default() };
        let description = Description {
            endian,
            events: both
                .map(|(id, name, _)| EventDescription {
                    name: format!("{system}:{name}"),
                    attr: attr(id),
                    ids: vec![id],
                })
                .into(),
            features: vec![Feature::Text(id::ARCH, arch.into()), Feature::Tracing(tracing)],
            compression: None,
        };
        let writer =
            Writer::start(Sink::File(File::create(scratch.path("perf.data")).unwrap()), description).unwrap();
        let mut calls = Calls { writer, attr: attr(1), records: Encoder::new(endian) };
        calls.sideband(0, 0).comm(7, 7, b"a\x1bb", true);
        calls
    }

    fn sideband(&mut self, time: u64, cpu: i32) -> SidebandWriter<'_> {
        let who = SampleId { pid: 7, tid: 7, time: 1_000_000 * time, id: 1, cpu, ..SampleId::ZERO };
        SidebandWriter { encoder: &mut self.records, attr: &self.attr, who }
    }

    fn sample(&mut self, (time, cpu): (u64, i32), event: u64, number: u64, words: &[u64]) -> &mut Self {
        self.records.record(Kind::SAMPLE, CpuMode::Kernel as u16, |e| {
            e.i32(7).i32(7).u64(1_000_000 * time).u64(event).i32(cpu).u32(0);
            e.u32(20 + 8 * words.len() as u32).u64(0).u64(number).words(words.iter().copied()).u32(0);
        });
        self
    }

    fn enter(&mut self, when: (u64, i32), number: u64, [a, b, c]: [u64; 3]) -> &mut Self {
        self.sample(when, 1, number, &[a, b, c, 0, 0, 0])
    }

    fn exit(&mut self, when: (u64, i32), number: u64, result: i64) -> &mut Self {
        self.sample(when, 2, number, &[result as u64])
    }

    fn end_round(&mut self) -> &mut Self {
        self.writer.write(&std::mem::take(&mut self.records.out)).unwrap();
        self.writer.end_round().unwrap();
        self
    }

    fn finish(&mut self) {
        self.end_round().writer.finish(Vec::new()).unwrap();
    }
}

fn trace(scratch: &Scratch, flags: &str) -> Vec<String> {
    calls(&scratch.out(&format!("ferf trace -i perf.data -o - {flags}")))
}

const LSEEK: u64 = 8;

/// Records an `lseek` of 1 ms, a `close` of 2 that fails, and an `lseek` of 3.
pub fn three_calls() -> Scratch {
    let scratch = scratch();
    let mut file = Calls::new(&scratch, "x86_64", "raw_syscalls", Endian::Native);
    file.enter((10, 0), LSEEK, [0, 5, 0]).exit((11, 0), LSEEK, 5).enter((20, 0), 3, [9, 0, 0]).exit(
        (22, 0),
        3,
        -9,
    );
    file.enter((30, 0), LSEEK, [0, 0, 2]).exit((33, 0), LSEEK, 0).finish();
    scratch
}

#[test]
fn numbers_and_flags_are_those_of_the_recordings_architecture_under_either_name_of_the_tracepoints() {
    let scratch = scratch();
    for (arch, system, endian, number, flags) in [
        ("x86_64", "syscalls", Endian::Native, 257, 0o200002),
        ("aarch64", "raw_syscalls", Endian::Native, 56, 0o40002),
        ("aarch64_be", "raw_syscalls", Endian::Swapped, 56, 0o40002),
        ("riscv64", "raw_syscalls", Endian::Native, 56, 0o200002),
    ] {
        Calls::new(&scratch, arch, system, endian)
            .enter((1, 0), number, [-100i64 as u64, 0x40, flags])
            .exit((2, 0), number, -13)
            .finish();
        let expected =
            "openat(dfd: CWD, filename: 0x40, flags: RDWR|DIRECTORY) = -1 EACCES (Permission denied)";
        assert_eq!(trace(&scratch, "-e openat"), [expected], "{arch}");
    }
    Calls::new(&scratch, "sparc64", "raw_syscalls", Endian::Native)
        .enter((1, 0), 3, [1, 0, 0])
        .exit((2, 0), 3, 0)
        .finish();
    scratch.fails("ferf trace -i perf.data", 0, "no table for sparc64");
    assert_eq!(trace(&scratch, ""), ["syscall_3(arg0: 0x1) = 0"]);
}

#[test]
fn a_32_bit_program_has_its_own_table() {
    let scratch = scratch();
    let mut file = Calls::new(&scratch, "x86_64", "raw_syscalls", Endian::Native);
    let (mode, identity, prot) = (CpuMode::User, FileIdentity::PathOnly, protection::EXEC);
    let (start, len, path) = (0xf7f0_0000, 8192, b"[vdso]");
    file.sideband(1, 0).mmap(&Mmap {
        mode,
        pid: 7,
        tid: 7,
        start,
        len,
        pgoff: 0,
        identity,
        prot,
        flags: 0,
        path,
    });
    file.enter((2, 0), 6, [4, 0, 0]).exit((3, 0), 6, 0).finish();
    assert_eq!(trace(&scratch, ""), ["close(fd: 4) = 0"]);
}

#[test]
fn an_exit_on_another_cpu_is_not_paired_across_a_loss_that_is_reported_later_or_only_at_the_end() {
    let scratch = scratch();
    for at_the_end in [false, true] {
        let mut file = Calls::new(&scratch, "x86_64", "raw_syscalls", Endian::Native);
        // CPU 0 loses the exit of the second call and the entry of the third.
        file.enter((1, 0), LSEEK, [0, 1, 0])
            .exit((2, 0), LSEEK, 1)
            .enter((3, 0), LSEEK, [0, 2, 0])
            .end_round();
        file.exit((6, 1), LSEEK, 3)
            .end_round()
            .enter((7, 1), LSEEK, [0, 4, 0])
            .exit((8, 1), LSEEK, 4)
            .end_round();
        if at_the_end {
            file.sideband(0, 0).lost_samples(2)
        } else {
            file.sideband(9, 0).lost(2)
        }
        file.finish();
        let seek = |offset, end| format!("lseek(fd: 0, offset: {offset}, whence: SET) {end}");
        assert_eq!(
            trace(&scratch, ""),
            [seek(1, "= 1"), seek(2, "..."), "... [continued]: lseek()) = 3".into(), seek(4, "= 4")]
        );
        scratch.fails("ferf trace -i perf.data -s", 0, "warning: 2 events were lost");
    }
}

#[test]
fn nothing_is_joined_where_only_every_so_many_syscalls_were_recorded() {
    let scratch = scratch();
    let mut file = Calls::with_period(&scratch, ("x86_64", "raw_syscalls", Endian::Native), 100);
    file.enter((1, 0), LSEEK, [0, 1, 0]).exit((9, 0), LSEEK, 7).finish();
    assert_eq!(
        trace(&scratch, ""),
        ["lseek(fd: 0, offset: 1, whence: SET) ...", "... [continued]: lseek()) = 7"]
    );
    scratch.fails("ferf trace -i perf.data", 0, "only some syscalls were recorded");
}

#[test]
fn flags_choose_among_the_calls_however_they_are_typed() {
    let scratch = three_calls();
    let all = [
        "lseek(fd: 0, offset: 5, whence: SET) = 5",
        "close(fd: 9) = -1 EBADF (Bad file descriptor)",
        "lseek(fd: 0, whence: END) = 0",
    ];
    for (flags, chosen) in [
        ("", &[0, 1, 2][..]),
        ("-e ' LSEEK, '", &[0, 2]),
        ("-e '!close,read'", &[0, 2]),
        ("--expr 'l*,cl?se' -e '! lseek'", &[1]),
        ("--failure", &[1]),
        ("--duration 2", &[2]),
        ("--duration 1500us", &[1, 2]),
        ("--max-events 2", &[0, 1]),
        ("-p 8", &[]),
        ("--filter-pids 7", &[]),
    ] {
        assert_eq!(
            trace(&scratch, flags),
            chosen.iter().map(|&index| all[index]).collect::<Vec<_>>(),
            "{flags}"
        );
    }
    let second = |flags| scratch.out(&format!("ferf trace -i - -o - {flags} < perf.data | sed -n 2p"));
    assert!(second("").starts_with("    10.000 ( 2.000 ms): a\\x1bb/7 close("));
    assert!(second("-T --no-comm").starts_with("    20.000 ( 2.000 ms): 7 close("));
    let table = scratch.ok("ferf trace -i perf.data -s").err;
    assert!(
        table.contains(
            "\n   lseek                  2      0     4.000     1.000     2.000     3.000     50.00%\n"
        ),
        "{table}"
    );
}

#[test]
fn mistakes_are_named() {
    let scratch = three_calls();
    for (flags, words) in [
        ("-e lseak", "did you mean `lseek`?"),
        ("-e sched:sched_switch", "or an event of the recording"),
        ("-e ,", "-e needs"),
        ("--duration soon", "expected a time"),
        ("--max-events 0", "1 or more"),
        ("-F ls", "expected all, maj or min"),
        ("--call-graph fp", "is for a live trace"),
        ("--switch-on a:b", "is not traced"),
        ("--summary-mode process", "expected thread or total or cgroup"),
        ("-o ./perf.data", "is a recording"),
        ("ls", "cannot be run"),
    ] {
        scratch.fails(&format!("ferf trace -i perf.data {flags}"), 129, words);
    }
    scratch.fails("ferf trace -i perf.data --no-syscalls", 255, "ferf trace record");
    scratch.fails("ferf trace -i perf.data -o /dev/full", 255, "No space left");
}

#[test]
fn damage_anywhere_gives_lines_or_an_error() {
    let scratch = three_calls();
    let whole = fs::read(scratch.path("perf.data")).unwrap();
    let start = crate::data_range(&whole).start;
    for at in (start..whole.len()).step_by(7) {
        let mut bytes = whole.clone();
        bytes[at] ^= 0xff;
        fs::write(scratch.path(&format!("{at}.bad")), bytes).unwrap();
    }
    let statuses = scratch
        .out("for file in *.bad; do timeout 20 ferf trace -S -i $file 2> /dev/null; echo $?; done | sort -u");
    assert_eq!(statuses, "0\n255\n");
}
