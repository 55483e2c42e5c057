//! `kvm stat report` on recordings whose exits and times are chosen.

use ferf_recording::Feature;
use ferf_recording::feature::id;
use ferf_testkit::{Scratch, needs};

use crate::traces::{Layout, Trace, survive_damage};

const X86: &[Layout] = &[
    ("kvm:kvm_entry", "unsigned int vcpu_id", r#""vcpu %u", REC->vcpu_id"#),
    (
        "kvm:kvm_exit",
        "unsigned int exit_reason; u32 isa",
        r#""reason %s%s%s rip 0x0", (REC->isa == 1) ? __print_symbolic(REC->exit_reason & 0xffff, { 12, "HLT" }, { 30, "IO_INSTRUCTION" }, { 33, "INVALID_STATE" }, { 48, "EPT_VIOLATION" }) : __print_symbolic(REC->exit_reason, { 0x040 + 14, "PF excp" }, { 0x030, "write_dr0" }, { 0x078, "hlt" }), (REC->isa == 1 && REC->exit_reason & ~0xffff) ? " " : "", (REC->isa == 1) ? __print_flags(REC->exit_reason & ~0xffff, " ", { 0x80000000, "FAILED_VMENTRY" }) : """#,
    ),
    ("kvm:kvm_mmio", "u32 type; u64 gpa", r#""mmio %u", REC->type"#),
    ("kvm:kvm_pio", "unsigned int rw; unsigned int port", r#""pio %u", REC->port"#),
    ("kvm:kvm_msr", "unsigned write; u32 ecx", r#""msr %u", REC->ecx"#),
];

const ARM64: &[Layout] = &[
    ("kvm:kvm_entry", "unsigned long vcpu_pc", r#""PC: 0x%016lx", REC->vcpu_pc"#),
    (
        "kvm:kvm_exit",
        "int ret; unsigned int esr_ec",
        r#""%s: HSR_EC: 0x%04x (%s), PC: 0x0", __print_symbolic(REC->ret, {0, "IRQ" }, {1, "SERROR" }, {2, "TRAP" }), REC->esr_ec, __print_symbolic(REC->esr_ec, { (0x00), "UNKNOWN" }, { (0x01), "WFx" }, { (0x24), "DABT_LOW" })"#,
    ),
];

fn trace(arch: &str, layouts: &[Layout]) -> Trace {
    let mut trace = Trace::new("7.3", 2, layouts, &[]);
    trace.features.extend([
        Feature::Text(id::ARCH, arch.into()),
        Feature::Text(id::CPUID, "GenuineIntel,6,85,4".into()),
    ]);
    trace
}

/// Adds the exits of the thread `tid`, which runs the CPU `vcpu`. Each has its fields and its microseconds, and they
/// start a millisecond apart.
fn exits(trace: &mut Trace, tid: i32, vcpu: u32, exits: &[(&str, u64)]) {
    let cpu = tid as usize % 2;
    trace.hit(1, cpu, tid, "kvm_entry", &vcpu.to_string());
    for (&(fields, time), number) in exits.iter().zip(1..) {
        trace.hit(1000 * number, cpu, tid, "kvm_exit", fields);
        trace.hit(1000 * number + time, cpu, tid, "kvm_entry", &vcpu.to_string());
    }
}

/// Returns each row's name, count, least, most and mean time.
fn rows(scratch: &Scratch, flags: &str) -> Vec<String> {
    let text = scratch.ok(&format!("ferf kvm -i perf.data stat report {flags}")).err;
    let row = |line: &str| {
        let cells = Vec::from_iter(line[40..].split_whitespace());
        format!("{} {} {}", line[..40].trim(), cells[0], cells[3..6].join(" ").replace(".00us", ""))
    };
    text.lines().filter(|line| line.contains("( +-")).map(row).collect()
}

/// The process 10 has the CPU 0, and the process 11 the CPU 1.
fn two_guests() -> Scratch {
    let mut trace = trace("x86_64", X86);
    exits(&mut trace, 10, 0, &[("30 1", 10), ("12 1", 900), ("30 1", 30), ("48 1", 100)]);
    exits(&mut trace, 11, 1, &[("30 1", 20), ("48 1", 60)]);
    trace.finish()
}

#[test]
fn an_exit_lasts_until_the_next_entry_of_its_thread() {
    let scratch = two_guests();
    let [io, fault, halt] = ["IO_INSTRUCTION 3 10 30 20", "EPT_VIOLATION 2 60 100 80", "HLT 1 900 900 900"];
    assert_eq!(rows(&scratch, ""), [io, fault, halt]);
    assert_eq!(rows(&scratch, "-k ' Time'"), [halt, fault, io]);
    assert_eq!(rows(&scratch, "--key ev_name"), [fault, halt, io]);
    for filter in ["--vcpu 1", "-p 11,12"] {
        assert_eq!(rows(&scratch, filter), ["EPT_VIOLATION 1 60 60 60", "IO_INSTRUCTION 1 20 20 20"]);
    }
    assert!(
        scratch
            .ok("ferf kvm stat report -i perf.data -p 10 --vcpu 1")
            .err
            .contains("passes --pid and --vcpu")
    );
    let slow = scratch.ok("ferf kvm stat report -i perf.data --duration 70").err;
    assert!(slow.ends_with("us.\n\n4100000 VM 10, vcpu 0: EPT_VIOLATION event took 100usec\n"), "{slow}");
    survive_damage(&scratch, &["kvm stat report"]);
}

#[test]
fn the_table_is_perfs() {
    needs!(Perf);
    let scratch = two_guests();
    for flags in ["", "-k time", "-k max_t", "-k mean_t", "-p 10", "--event ioport"] {
        let of = |tool: &str| scratch.ok(&format!("{tool} kvm -i perf.data stat report --stdio {flags}")).err;
        assert_eq!(of("ferf"), of("perf"), "{flags}");
    }
}

#[test]
fn reasons_have_the_names_of_the_recorded_kernel_and_cpu() {
    let mut x86 = trace("x86_64", X86);
    let codes = ["48 1", "0x4000030 1", "48 2", "78 2", "0x80000021 1", "999 2"];
    exits(&mut x86, 10, 0, &codes.map(|fields| (fields, 5)));
    let names = ["EPT_VIOLATION 2", "0x3e7 1", "INVALID_STATE FAILED_VMENTRY 1", "PF excp 1", "write_dr0 1"];
    assert_eq!(rows(&x86.finish(), ""), names.map(|name| format!("{name} 5 5 5")));

    let mut arm = trace("aarch64", ARM64);
    exits(&mut arm, 10, 0, &["2 0x24", "2 0x24", "0 0", "2 0", "2 1"].map(|fields| (fields, 5)));
    let arm = arm.finish();
    assert_eq!(
        rows(&arm, ""),
        ["DABT_LOW 2", "IRQ 1", "UNKNOWN 1", "WFx 1"].map(|name| format!("{name} 5 5 5"))
    );
    arm.fails("ferf kvm -i perf.data stat report --vcpu 0", 255, "do not say which virtual CPU");
    arm.fails("ferf kvm -i perf.data stat report --event ioport", 255, "from aarch64");
}

#[test]
fn a_read_from_a_device_lasts_from_the_exit_and_other_accesses_until_the_entry() {
    let mut trace = trace("x86_64", X86);
    let hits = "1 entry 0, 100 exit 48 1, 103 mmio 0 0xa0, 107 mmio 1 0xa0, 110 entry 0, \
                200 exit 48 1, 202 mmio 2 0xb0, 205 mmio 2 0xb0, 210 entry 0, \
                300 exit 30 1, 301 pio 1 0x3f8, 310 entry 0, 400 exit 31 1, 404 msr 0 0x1b, 410 entry 0";
    for hit in hits.split(", ") {
        let [time, name, fields] = hit.splitn(3, ' ').collect::<Vec<_>>()[..] else { unreachable!() };
        trace.hit(time.parse().unwrap(), 0, 10, &format!("kvm_{name}"), fields);
    }
    let scratch = trace.finish();
    assert_eq!(rows(&scratch, "--event mmio"), ["0xb0:W 2 3 5 4", "0xa0:R 1 7 7 7"]);
    assert_eq!(rows(&scratch, "--event ioport"), ["0x3f8:POUT 1 9 9 9"]);
    assert_eq!(rows(&scratch, "--event MSR"), ["0x1b:R 1 6 6 6"]);
}

#[test]
fn nothing_is_measured_across_a_loss() {
    let mut trace = trace("x86_64", X86);
    exits(&mut trace, 10, 0, &[("30 1", 10)]);
    trace.hit(2000, 0, 10, "kvm_exit", "30 1");
    trace.lost(8000, 0, 2);
    trace.hit(8001, 0, 10, "kvm_entry", "0");
    let scratch = trace.finish();
    assert_eq!(rows(&scratch, ""), ["IO_INSTRUCTION 1 10 10 10"]);
    assert!(
        scratch.ok("ferf kvm -i perf.data stat report").err.contains("1 exits or accesses are not counted")
    );
}

#[test]
fn the_usual_name_of_a_recording_follows_guest_and_host() {
    let scratch = two_guests();
    scratch.fails("ferf kvm stat report", 255, "ferf kvm stat record");
    for (flags, name) in
        [("", "guest"), ("--guest", "guest"), ("--host", "kvm"), ("--host --no-guest", "host")]
    {
        scratch.ok(&format!(
            "cp perf.data perf.data.{name} && ferf kvm {flags} stat report && rm perf.data.{name}"
        ));
    }
    scratch.fails("mv perf.data perf.data.kvm; ferf kvm report", 255, "with --host");
    scratch.fails("ferf kvm --no-guest report", 129, "add --host");
}
