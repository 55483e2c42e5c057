//! Records of the newest kernels and of perf's BPF programs, and what ferf does with still newer ones.

use ferf_abi::attr::{SimdRegisters, field, software};
use ferf_abi::record::misc;
use ferf_abi::sample::MADE_UP_TIMES;
use ferf_abi::{Attr, CpuMode, Endian, Kind};
use ferf_testkit::output::words;
use ferf_testkit::{OneEvent, Scratch, needs};

use crate::{json_rows, same_output, scratch};

fn start(scratch: &Scratch, name: &str, attr: Attr) -> OneEvent {
    OneEvent::new(&scratch.path("perf.data"), name, attr, Endian::Native, None)
}

#[test]
fn perfs_off_cpu_samples_are_of_the_thread_and_the_wait_in_their_payloads() {
    needs!(Perf);
    let scratch = scratch();
    let mut file =
        start(&scratch, "offcpu-time", Attr { config: software::BPF_OUTPUT, ..OneEvent::attr(field::RAW) });
    file.exec(1, 7, "sleeper");
    // The idle task writes a long wait's sample, and perf adds up the short ones at the end.
    for (time, wait) in [(3_000_000_000, 2_000_000_000), (MADE_UP_TIMES, 500_000_000)] {
        file.sample(time, 0, |e| {
            e.u32(60).i32(7).i32(7).words([wait, 3, CpuMode::USER_MARKER, 0xa1, 0xa2, 0]).u32(0)
        });
    }
    file.finish();
    let line = "script -F comm,tid,period,ip";
    let shown = words(&scratch.out(&format!("ferf {line}")));
    assert_eq!(shown, ["sleeper 7 2000000000", "a1", "a2", "sleeper 7 500000000", "a1", "a2"]);
    assert_eq!(shown, words(&scratch.out(&format!("perf {line}"))));
    let rows = json_rows(&scratch, "-s comm");
    assert_eq!((rows.len(), &rows[0]["counts"][0]["period"]), (1, &2_500_000_000u64.into()));
    assert!(
        scratch.out("ferf flame -i perf.data -o out.folded && cat out.folded").ends_with(" 2500000000\n")
    );
    scratch.ok("ferf flame -i perf.data -o out.html && ferf data convert --to-firefox out.json");
}

#[test]
fn samples_that_a_filter_dropped_are_not_lost() {
    needs!(Perf);
    let scratch = scratch();
    let mut file = start(&scratch, "clock", OneEvent::attr(0));
    file.sample(1, 1, |e| e);
    file.other(2, 1, Kind::LOST_SAMPLES, misc::LOST_SAMPLES_BPF, &[9999]);
    file.other(3, 1, Kind::LOST_SAMPLES, 0, &[3]);
    file.finish();
    let ran = scratch.ok("ferf report --stdio");
    assert!(
        ran.out.contains("Total Lost Samples: 3\n") && ran.err.contains("3 samples were lost"),
        "{ran:?}"
    );
    assert!(scratch.out("ferf report --stats").contains("LOST_SAMPLES (BPF) events:       9999"));
    same_output(&scratch, "report --stats");
}

#[test]
fn the_fields_after_vector_registers_are_found() {
    let scratch = scratch();
    let simd =
        SimdRegisters { enabled: 1, vector_words: 2, vectors_user: 3, vectors_intr: 3, ..Default::default() };
    let fields = field::REGS_USER | field::WEIGHT | field::REGS_INTR | field::PHYS_ADDR;
    let attr = Attr { size: 176, simd, sample_regs_user: 1, sample_regs_intr: 1, ..OneEvent::attr(fields) };
    let mut file = start(&scratch, "clock", attr);
    // The first block has two vectors of two words and three predicates of one. The second has nothing.
    let (user, interrupt) = ([6, 0xaa, 2, 2, 3, 1, 9, 9, 9, 9, 9, 9, 9], [6, 0xbb, 0, 0, 0, 0]);
    file.sample(1, 1, |e| e.words(user).u64(42).words(interrupt).u64(0xcc));
    file.finish();
    let shown =
        words(&scratch.out("ferf script -F weight,iregs,uregs,phys_addr | sed -E 's/[A-Za-z]+[0-9]*:0x//g'"));
    assert_eq!(shown, ["42 ABI:2 bb ABI:2 aa cc"]);
    assert!(scratch.out("ferf evlist -v").contains("sample_simd_vec_reg_user: 0x3"));
}

#[test]
fn an_event_from_a_later_kernel_is_refused_by_the_part_that_is_unknown() {
    let (scratch, plain) = (scratch(), OneEvent::attr(0));
    let later = [
        (OneEvent::attr(1 << 25), "bit 25 of sample_type"),
        (Attr { read_format: 1 << 5, ..plain.clone() }, "bit 5 of read_format"),
        (Attr { branch_sample_type: 1 << 20, ..plain.clone() }, "bit 20 of branch_sample_type"),
        (Attr { flags: plain.flags | 1 << 40, ..plain.clone() }, "bit 40 of the attr's flags"),
        (Attr { aux_action: 8, ..plain.clone() }, "bit 3 of aux_action"),
    ];
    for (attr, part) in later {
        let mut file = start(&scratch, "clock", attr);
        file.sample(1, 1, |e| e.u64(0));
        // Until it is finished, the file has the pipe form.
        file.end_round();
        scratch.fails("cat perf.data | ferf script", 255, part);
        file.finish();
        for line in ["script", "report --stdio", "inject -i perf.data -o copy"] {
            scratch.fails(&format!("ferf {line}"), 255, &format!("its event `clock` sets {part}"));
        }
        assert!(scratch.out("ferf evlist -v").starts_with("clock: type: 1"));
    }
    // A larger attr is read as long as its new fields are zero.
    let mut file = start(&scratch, "clock", Attr { size: 184, ..plain });
    file.sample(1, 5, |e| e);
    file.finish();
    assert_eq!(scratch.out("ferf script -F tid").trim(), "5");
    let mut bytes = std::fs::read(scratch.path("perf.data")).unwrap();
    let attrs = u64::from_ne_bytes(bytes[24..32].try_into().unwrap()) as usize;
    bytes[attrs + 180] = 1;
    std::fs::write(scratch.path("perf.data"), bytes).unwrap();
    scratch.fails("ferf script", 255, "a field at byte 180 of the attr");
}

#[test]
fn a_reused_thread_id_starts_its_counter_anew() {
    use ferf_abi::attr::{flag, read};
    let scratch = scratch();
    let mut attr = Attr { read_format: read::ID, ..OneEvent::attr(field::READ) };
    attr.flags |= flag::INHERIT;
    let mut file = start(&scratch, "clock", attr);
    for (time, (tid, value)) in (1..).zip([(1, 100), (2, 30), (1, 150), (2, 70), (2, 20)]) {
        file.sample(time, tid, |e| e.words([value, 1]));
    }
    file.finish();
    assert_eq!(words(&scratch.out("ferf script -F period")), ["100", "30", "50", "40", "20"]);
}
