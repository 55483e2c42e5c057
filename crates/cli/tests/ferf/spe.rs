//! Decoding Arm's SPE, on recordings that are built from chosen operations.

use ferf_testkit::output::words;
use ferf_testkit::spe::{HEAP, LOAD, NEOVERSE_V1, Operation, PID, Recording, STORE, trace};
use ferf_testkit::{Scratch, needs};

use crate::c2c::{same_words, with_sharing};
use crate::traces::survive_damage;

/// These are bits of the events packet: a miss in the first level, and an access to the last.
const TO_LAST_LEVEL: u32 = 0x10c;

struct Built {
    scratch: Scratch,
    recording: Recording,
    work: u64,
}

impl Built {
    fn new() -> Built {
        let scratch = with_sharing();
        let address = |name| {
            u64::from_str_radix(&scratch.out(&format!("nm sharing | grep ' {name}$'"))[..16], 16).unwrap()
        };
        let program = scratch.path("sharing").display().to_string();
        let recording =
            Recording { midr: NEOVERSE_V1, program, piece: 100 * Operation::SIZE, ..Recording::default() };
        Built { work: address("work"), recording, scratch }
    }

    /// Returns a load that hits the first level.
    fn load(&self) -> Operation {
        Operation {
            ip: self.work,
            kind: LOAD,
            events: 0x16,
            latency: 4,
            address: HEAP,
            source: Some(0),
            ..Operation::default()
        }
    }

    /// The operations take turns on the two CPUs, each of which has its thread, a microsecond apart.
    fn fill(&mut self, operations: impl IntoIterator<Item = Operation>) {
        self.recording.traces = Default::default();
        for (number, operation) in operations.into_iter().enumerate() {
            let (tid, ticks) = (Some(PID + number as i32 % 2), Some(2000 * (number as u64 + 10)));
            self.recording.traces[number % 2].extend(Operation { tid, ticks, ..operation }.bytes());
        }
        self.write();
    }

    fn write(&self) {
        self.recording.write(&self.scratch.path("perf.data"));
    }

    /// Loads from everywhere, stores, branches, and an instruction that is none of these.
    fn mixture(&self) -> Vec<Operation> {
        let (load, plain) = (self.load(), Operation { source: None, events: 2, ..self.load() });
        let from = |source, events, latency, offset| Operation {
            source: Some(source),
            events,
            latency,
            address: load.address + offset,
            ip: load.ip + 4,
            ..load
        };
        let branch =
            |subclass, events| Operation { kind: (2, subclass), events, address: load.ip + 16, ..plain };
        let round = [
            load,
            from(8, 0x1e, 11, 8),
            from(9, TO_LAST_LEVEL, 90, 0),
            from(10, TO_LAST_LEVEL, 130, 8),
            from(13, 0x73e, 700, 64),
            from(14, 0x33e, 300, 4096),
            Operation { kind: STORE, events: 0x16, ip: load.ip + 8, ..plain },
            branch(0, 2),
            branch(1, 0xc2),
            branch(1, 2),
            branch(0, 0x82),
            Operation { kind: (0, 0), ..plain },
            Operation { address: 0xffff_0000_1234_5678, ..load },
        ];
        round.repeat(20)
    }
}

#[test]
fn every_kind_of_sample_is_perfs() {
    needs!(Perf);
    let mut built = Built::new();
    built.fill(built.mixture());
    for line in [
        "script",
        "script -F comm,pid,tid,cpu,time,event,ip,sym,weight --ns",
        "script --itrace=i1iMfmta -F event,ip,addr,phys_addr,data_src,weight",
        "script --itrace=i1ib -F event,ip,addr,flags",
        "script --itrace=i7i -F tid,time,period,ip",
        "script --itrace=i1il -F ip,brstack",
        // perf shows a column of children here, though no sample has a call chain.
        "report --stdio -n --no-children",
        "report --stdio -n --itrace=i1iM --sort comm,cpu",
        // Rows of equal weight can be in any order, and perf gives a branch's target no offset.
        "mem report --stdio | sed 's/work+0x10/work/' | tr -s ' .' | sort",
        "mem report -D -x,",
        // perf's `PA cnt` is how often the physical address changed, and not how many there were.
        "c2c report --stdio | awk '$2 ~ /^0x/ && $5 ~ /%/ { $4 = 0 } 1'",
        "c2c report --stdio --stats",
    ] {
        same_words(&built.scratch, line);
    }
}

#[test]
fn samples_are_those_that_were_built() {
    let mut built = Built::new();
    built.fill(built.mixture());
    let scratch = &built.scratch;
    let counts = words(&scratch.out("ferf script -F event | tr -d ' ' | sort | uniq -c"));
    let expected =
        [(4, "branch"), (13, "instructions"), (8, "l1d-access"), (5, "l1d-miss"), (4, "llc-access")];
    let more = [(2, "llc-miss"), (8, "memory"), (1, "remote-access"), (6, "tlb-access"), (2, "tlb-miss")];
    assert_eq!(
        counts,
        Vec::from_iter(expected.iter().chain(&more).map(|(each, name)| format!("{} {name}:", 20 * each)))
    );
    let first = words(
        &scratch.out("ferf script --itrace=M -F comm,tid,cpu,time,period,addr,weight,phys_addr | sed -n 2p"),
    );
    let address = HEAP + 8;
    assert_eq!(
        first,
        [format!("second 11 [001] 0.000011: 1 {address:x} 11 {:x}", address | Operation::PHYSICAL)]
    );
    // Two of each round's loads came from a peer's copy of this line.
    let line =
        scratch.out(&format!("ferf c2c report | awk '$5 ~ /%/ && $2 == \"{:#x}\" {{ print $6 }}'", HEAP));
    assert_eq!(line, "40\n");

    let decoded = scratch.out("ferf script --itrace=Mb -F event,tid,time,ip,data_src");
    scratch.ok("ferf inject --itrace=Mb -i perf.data -o samples.data");
    assert_eq!(scratch.out("ferf script -i samples.data -F event,tid,time,ip,data_src"), decoded);
    assert!(
        scratch.ok("ferf script --itrace=i5usg").err.contains("nothing for a period of time, g in --itrace")
    );
}

#[test]
fn each_cores_sources_and_events_mean_what_they_do_in_perf() {
    needs!(Perf);
    let mut built = Built::new();
    let load = built.load();
    let arm = [
        0xd0c, 0xd40, 0xd44, 0xd49, 0xd4b, 0xd4c, 0xd4d, 0xd4e, 0xd4f, 0xd81, 0xd82, 0xd84, 0xd85, 0xd87,
        0xd89,
    ];
    let others = [0x4e0f_0100, 0xc00f_ac40, 0x480f_d060];
    for midr in arm.map(|part| 0x410f_0000 | part << 4).into_iter().chain(others) {
        built.recording.midr = midr;
        let events = |source| if source % 2 == 0 { TO_LAST_LEVEL } else { 0xa0_0004 };
        let sources =
            (0..20).map(|source| Operation { source: Some(source), events: events(source), ..load });
        built.fill(sources.chain([Operation { kind: STORE, source: None, ..load }]));
        same_words(&built.scratch, "script --itrace=M -F ip,data_src");
    }
    (built.recording.midr, built.recording.is_old) = (NEOVERSE_V1, true);
    built.fill([8, 9, 14].map(|source| Operation { source: Some(source), ..load }));
    same_words(&built.scratch, "script --itrace=M -F ip,data_src");
    built.recording.is_old = false;

    // A core that nobody knows has only its events. Each combination of these bits is tried.
    let bits = [2, 3, 8, 9, 10, 19, 20, 21, 22, 23];
    let events = (0..1 << bits.len()).map(|set| (0..bits.len()).map(|at| (set >> at & 1) << bits[at]).sum());
    (built.recording.midr, built.recording.events) = (0x410f_fff0, 1 << 23);
    built.fill(events.flat_map(|events| [LOAD, STORE].map(|kind| Operation { kind, events, ..load })));
    same_words(&built.scratch, "script --itrace=M -F ip,data_src");
}

#[test]
fn what_a_record_does_not_say_is_not_made_up() {
    let mut built = Built::new();
    let unsourced = Operation { source: None, events: TO_LAST_LEVEL, ..built.load() };
    built.fill([
        unsourced,
        Operation { kind: (0, 0x08), events: 2, ..unsourced },
        Operation { kind: (2, 2), ..unsourced },
    ]);
    let levels = built.scratch.out("ferf script --itrace=M -F data_src | cut -d '|' -f 2,3");
    assert_eq!(levels, "OP LOAD|LVL L3 hit\nOP N/A|LVL N/A\n");
    assert_eq!(built.scratch.out("ferf script --itrace=b -F flags").trim(), "jmp");

    // A call, a return and an indirect jump, on a core that tells them apart. None is an access.
    built.fill([0x08, 0x12, 0x1a].map(|subclass| Operation { kind: (2, subclass), ..unsourced }));
    for (letters, expected) in [("bM", &["call", "return", "jmp"][..]), ("c", &["call"]), ("r", &["return"])]
    {
        assert_eq!(words(&built.scratch.out(&format!("ferf script --itrace={letters} -F flags"))), expected);
    }
}

#[test]
fn without_a_thread_that_the_recording_knows_context_switches_say_whose_a_record_is() {
    needs!(Perf);
    let mut built = Built::new();
    built.recording.switches = vec![(0, 2000, PID), (0, 12_500, PID + 1), (0, 13_500, PID)];
    let load = built.load();
    // In a container, the CPU has the numbers from outside.
    for (tid, tools) in [(None, &["ferf", "perf"][..]), (Some(77_777), &["ferf"])] {
        let operations = [11, 12, 13, 14].map(|us| Operation { tid, ticks: Some(2000 * us), ..load });
        built.recording.traces[0] = trace(&operations);
        built.write();
        for tool in tools {
            let names = words(&built.scratch.out(&format!("{tool} script --itrace=M -F comm")));
            assert_eq!(names, ["first", "first", "second", "first"], "{tool}");
        }
    }
}

#[test]
fn packets_are_listed_as_perf_lists_them() {
    needs!(Perf);
    let mut built = Built::new();
    built.fill(built.mixture().into_iter().take(13));
    let rest = &mut built.recording.traces[1];
    rest.extend(
        (0..3)
            .flat_map(|class| (0..=u8::MAX).map(move |subclass| [0x48 | class, subclass]))
            .filter(|&[header, subclass]| {
                // perf leaves a reserved subclass of the first class without a text.
                header != 0x48 || subclass & 9 == 8 || subclass < 8
            })
            .flatten(),
    );
    rest.extend(
        [
            &[0x72][..],
            &[0xff; 8],
            &[0xb4],
            &[0x41; 8],
            &[0x21, 0xb1],
            &[7; 8],
            &[0x9a, 1, 0, 0x9b, 1, 0, 0xff, 1],
        ]
        .concat(),
    );
    built.write();
    let [ferf, perf] = ["ferf", "perf"].map(|tool| {
        built.scratch.out(&format!("{tool} report -D | sed -n '/ARM SPE data/,/^$/p; /^  .*  :/p'"))
    });
    assert!(ferf.lines().count() > 700);
    assert_eq!(
        Vec::from_iter(ferf.lines().zip(perf.lines()).filter(|(ferf, perf)| ferf != perf).take(5)),
        []
    );
    assert_eq!(ferf.lines().count(), perf.lines().count());
}

#[test]
fn a_record_that_is_split_is_read_and_damage_costs_only_the_records_that_it_touches() {
    let mut built = Built::new();
    let load = built.load();
    built.recording.piece = 1001;
    built.fill((0..3000).map(|latency| Operation { latency, ..load }));
    let weights = |built: &Built| {
        let ran = built.scratch.ok("ferf script --itrace=M -F weight");
        (Vec::from_iter(ran.out.lines().map(|line| line.trim().parse::<u16>().unwrap())), ran.err)
    };
    assert_eq!(weights(&built).0, Vec::from_iter(0..3000));

    let damaged = &mut built.recording.traces[0];
    damaged[10 * Operation::SIZE + 9..][..70].fill(0xff);
    damaged.truncate(damaged.len() - 5);
    built.recording.traces[1].drain(..3);
    built.write();
    let (found, said) = weights(&built);
    assert_eq!(found, Vec::from_iter((0..3000).filter(|number| ![1, 20, 22, 2998].contains(number))));
    assert!(said.contains("1 instruction trace errors: the trace is damaged"), "{said}");

    built.fill(built.mixture().into_iter().take(26));
    survive_damage(&built.scratch, &["script --itrace=i1ibMl -F +flags", "report -D", "c2c report"]);
}
