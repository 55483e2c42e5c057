//! `doctor` on saved facts, for the causes that no guest can produce. Each case changes a machine where all works.

use ferf_testkit::Scratch;
use ferf_testkit::output::diagnoses;
use serde_json::{Value, json};

use crate::{scratch, with_machines};

/// It is never changed: later releases must read it.
const HEALTHY: &str = include_str!("saved/doctor-1.json");

fn merge(into: &mut Value, changes: &Value) {
    match changes.as_object().filter(|_| into.is_object()) {
        Some(changes) => changes.iter().for_each(|(key, change)| merge(&mut into[key], change)),
        None => *into = changes.clone(),
    }
}

/// Writes the file `facts`. The changes have the facts' own keys, and `trials`.
fn save(scratch: &Scratch, changes: &[&Value]) {
    let mut report: Value = serde_json::from_str(HEALTHY).unwrap();
    for change in changes {
        merge(&mut report["facts"], change);
        merge(&mut report["trials"], change.get("trials").unwrap_or(&json!({})));
    }
    std::fs::write(scratch.path("facts"), report.to_string()).unwrap();
}

/// The first diagnosis must be `expected`, and the text must have `words`. Returns the others.
#[track_caller]
fn finds(scratch: &Scratch, changes: &[&Value], expected: &str, words: &str) -> Vec<String> {
    save(scratch, changes);
    let (mut found, text) =
        (diagnoses(&scratch.out("ferf doctor --json --from facts")), scratch.out("ferf doctor --from facts"));
    assert!(
        found.first().map_or("", String::as_str) == expected && text.contains(words),
        "{found:?} for {changes:?}\n{text}"
    );
    found.split_off(found.len().min(1))
}

fn without_pmu() -> Value {
    json!({"core_pmus": [], "kernel": {"log": []}, "trials": {"counting": 2, "sampling": 2, "precise": 2, "branch_stacks": 2}})
}

#[test]
fn the_first_saved_form_is_read_whole() {
    let scratch = scratch();
    std::fs::write(scratch.path("facts"), HEALTHY).unwrap();
    assert_eq!(diagnoses(&scratch.out("ferf doctor -j --from facts")), [""; 0]);
    let again: Value = serde_json::from_str(&scratch.out("ferf doctor --from - --save - < facts")).unwrap();
    let mut covered = again.clone();
    merge(&mut covered, &serde_json::from_str(HEALTHY).unwrap());
    assert_eq!(covered, again);
    let pasted = "{ printf '\\357\\273\\277\\r\\n'; sed 's/$/\\r/' facts; } | ferf doctor --from -";
    assert_eq!(scratch.out(pasted), scratch.out("ferf doctor --from facts"));
}

#[test]
fn a_file_that_holds_no_facts_is_refused() {
    let scratch = scratch();
    for (source, words) in [
        ("echo '{}'", "not what `doctor --save` writes"),
        ("echo '{\"ferf_doctor\": 2}'", "newer ferf"),
        ("cat /dev/zero", "larger than"),
    ] {
        scratch.fails(&format!("ferf doctor --from <({source})"), 255, words);
    }
    save(
        &scratch,
        &[&json!({"cpu": {"name": "a\u{1b}[2J\nb", "online": u64::MAX}, "trials": {"software": -7}})],
    );
    assert!(scratch.out("ferf doctor --from facts").contains("a\\x1b[2J\\x0ab"));
}

#[test]
fn each_hypervisor_is_named_with_its_own_setting() {
    let scratch = scratch();
    for (signature, others, setting) in [
        ("KVMKVMKVM", json!({}), "-cpu host,pmu=on"),
        ("VMwareVMware", json!({}), "vpmc.enable"),
        ("XenVMMXenVMM", json!({}), "vpmu=on"),
        ("Microsoft Hv", json!({}), "Set-VMProcessor"),
        ("Microsoft Hv", json!({"kernel": {"release": "5.15.1-microsoft-standard-WSL2"}}), ".wslconfig"),
        ("Microsoft Hv", json!({"platform": {"vendor": "QEMU"}}), "-cpu host"),
        (
            "KVMKVMKVM",
            json!({"platform": {"vendor": "innotek GmbH", "product": "VirtualBox"}}),
            "VirtualBox passes none",
        ),
        ("KVMKVMKVM", json!({"platform": {"vendor": "Amazon EC2", "product": "t3.micro"}}), "`.metal`"),
        (
            "KVMKVMKVM",
            json!({"platform": {"vendor": "Google", "product": "Google Compute Engine"}}),
            "--performance-monitoring-unit",
        ),
        ("KVMKVMKVM", json!({"platform": {"acpi": {"maker": "FIRECK"}}}), "Firecracker"),
        ("KVMKVMKVM", json!({"platform": {"acpi": {"virtual_devices": ["FCVMGID"]}}}), "Firecracker passes"),
        (
            "KVMKVMKVM",
            json!({"platform": {"vendor": "", "acpi": {"virtual_devices": ["VMGENCTR"]}}}),
            "Firecracker passes",
        ),
        ("KVMKVMKVM", json!({"platform": {"acpi": {"virtual_devices": ["QEMU0002"]}}}), "start QEMU with"),
        (
            "KVMKVMKVM",
            json!({"platform": {"vendor": "Cloud Hypervisor", "acpi": {"virtual_devices": ["VMGENCTR"]}}}),
            "the program that runs this machine",
        ),
        ("prl hyperv", json!({}), "--pmu-virt"),
        ("bhyve bhyve", json!({}), "signature is `bhyve bhyve`"),
    ] {
        finds(
            &scratch,
            &[&without_pmu(), &json!({"platform": {"hypervisor": signature}}), &others],
            "counting: vm-no-pmu",
            setting,
        );
    }
}

#[test]
fn a_bare_x86_machine_blames_its_kernel_or_its_firmware() {
    let scratch = scratch();
    for (log, expected) in [
        (
            json!(["Performance Events: unsupported p6 CPU model 207 no PMU driver, software events only."]),
            "no-pmu-driver",
        ),
        (
            json!(["Performance Events: Broken PMU hardware detected, using software events only."]),
            "firmware-holds-pmu",
        ),
        (Value::Null, "no-pmu-driver firmware-holds-pmu"),
    ] {
        finds(
            &scratch,
            &[&without_pmu(), &json!({"kernel": {"log": log}})],
            &format!("counting: {expected}"),
            "kernel",
        );
    }
}

#[test]
fn the_ways_for_an_arm_system_to_lack_its_pmu_are_told_apart() {
    let scratch = scratch();
    let arm =
        json!({"kernel": {"architecture": "aarch64"}, "cpu": {"vendor": ""}, "platform": {"acpi": null}});
    let tree = |interrupts: bool, disabled: bool| {
        let node = json!({"path": "/pmu", "compatible": "arm,armv8-pmuv3", "interrupts": interrupts, "disabled": disabled});
        json!({"platform": {"pmu_driver": true, "device_tree": {"model": "A board", "compatible": ["a,board"], "pmus": [node]}}})
    };
    let acpi = |interrupt: Option<bool>| json!({"platform": {"acpi": {"pmu_interrupt": interrupt}}});
    let (none, log) = (json!({}), |line: &str| json!({"kernel": {"log": [line]}}));
    // The driver registers a PMU and says so, and then has no device to use.
    let mut hollow = log("hw perfevents: unable to reserve pmu");
    merge(&mut hollow, &json!({"core_pmus": ["cpu"], "trials": {"counting": 19}}));
    for (machine, more, expected, words) in [
        (tree(true, true), &none, "dt-pmu-disabled", "okay"),
        (tree(false, false), &none, "dt-pmu-no-interrupt", "`interrupts`"),
        (tree(true, false), &json!({"platform": {"pmu_driver": false}}), "no-pmu-driver", "CONFIG_ARM_PMU"),
        (tree(true, false), &log("hw perfevents: failed to probe PMU!"), "pmu-probe-failed", "affinity"),
        (
            tree(true, false),
            &json!({"kernel": {"log": null}}),
            "no-pmu-driver pmu-probe-failed",
            "only for root",
        ),
        (acpi(Some(false)), &none, "acpi-no-pmu", "firmware"),
        (acpi(Some(true)), &log("Booting Linux on physical CPU 0x0"), "no-pmu-driver", "MADT gives"),
        (acpi(None), &none, "acpi-no-pmu no-pmu-driver", "only root"),
        (
            acpi(None),
            &json!({"platform": {"vendor": "QEMU", "product": "KVM Virtual Machine"}}),
            "vm-no-pmu",
            "pmu=on",
        ),
        (
            acpi(Some(false)),
            &json!({"platform": {"vendor": "Amazon EC2", "product": "c7g.metal"}}),
            "acpi-no-pmu",
            "is 0",
        ),
        (none.clone(), &hollow, "board-no-pmu", "unable to reserve pmu"),
        (
            json!({"platform": {"device_tree": {"compatible": ["ti,omap3"]}}}),
            &hollow,
            "dt-no-pmu",
            "unable to reserve pmu",
        ),
    ] {
        finds(&scratch, &[&without_pmu(), &arm, &machine, more], &format!("counting: {expected}"), words);
    }
}

#[test]
fn what_a_kernel_or_a_cpu_lacks_is_named_and_nothing_else() {
    let scratch = scratch();
    let without = |pmu: &str| json!({"pmus": (["cpu", "kprobe", "power", "uprobe"].into_iter().filter(|name| *name != pmu).collect::<Vec<_>>())});
    let guest =
        json!({"platform": {"hypervisor": "KVMKVMKVM"}, "cpu": {"flags": []}, "trials": {"precise": 95}});
    for (changes, expected, words) in [
        (json!({"kernel": {"tracefs": "absent"}}), "tracepoints: not-built", "CONFIG_EVENT_TRACING"),
        (without("kprobe"), "probes: not-built", "CONFIG_KPROBE_EVENTS"),
        (json!({"kernel": {"bpf": false}}), "bpf: not-built", "CONFIG_BPF_SYSCALL"),
        (
            json!({"kernel": {"config": {"BPF_EVENTS": "n"}}}),
            "bpf: not-built",
            "CONFIG_BPF_EVENTS is not set",
        ),
        (json!({"kernel": {"symbols": "absent"}}), "kernel_symbols: not-built", "CONFIG_KALLSYMS"),
        (without("power"), "energy: rapl-not-loaded no-rapl", "modprobe rapl"),
        (json!({"has_empty_power_pmu": true}), "energy: no-rapl", "no RAPL domain"),
        (json!({"trials": {"precise": 95}}), "precise_sampling: no-precise", "`:P`"),
        (
            json!({"pmus": ["ibs_op", "kprobe", "power", "uprobe"], "trials": {"precise": 22}}),
            "precise_sampling: ibs-unfiltered",
            "partly  by IBS",
        ),
        (guest, "precise_sampling: vm-no-precise", "PEBS"),
        (json!({"trials": {"branch_stacks": 95}}), "branch_stacks: no-branch-stacks", "LBR"),
        (json!({"kernel": {"nmi_watchdog": true}}), "free_counters: nmi-watchdog", "nmi_watchdog=0"),
        (
            json!({"limits": {"max_sample_rate": 750}, "kernel": {"log": ["perf: interrupt took too long"]}}),
            "sample_rate: sample-rate",
            "lowered that itself",
        ),
    ] {
        assert_eq!(finds(&scratch, &[&changes], expected, words), [""; 0]);
    }
    finds(
        &scratch,
        &[&json!({"limits": {"paranoid": null}, "trials": {"software": 38}})],
        "counting: not-built",
        "CONFIG_PERF_EVENTS",
    );
    finds(&scratch, &[&json!({"trials": {"software": 13}})], "counting: security-module", "audit log");
    finds(&scratch, &[&json!({"trials": {"counting": 16}})], "counting: counters-held", "EBUSY");
}

#[test]
fn a_known_fault_matches_only_its_cpus_and_kernels() {
    let scratch = scratch();
    let on = |model: u32, release: &str| json!({"cpu": {"model": model}, "kernel": {"release": release}});
    for (model, release, expected, words) in [
        (
            23,
            "4.4.0-21-generic",
            "precise_sampling: core2-pebs-lockup",
            "unless your kernel has commit e72daf3f4d76",
        ),
        (23, "4.5.1", "", ""),
        (23, "4.1.9", "", ""),
        (26, "4.4.0", "", ""),
        (58, "3.16.0-4-amd64", "fault_free: hyperthread-corruption", "BV98"),
        (58, "4.1.0", "", ""),
        (44, "4.0.1", "fault_free: precise-cycles", "use Linux 4.0.2 or later"),
        (44, "4.0.2", "", ""),
        (63, "3.19.0", "fault_free: hyperthread-corruption energy-units", "energy-ram"),
    ] {
        finds(&scratch, &[&on(model, release)], expected, words);
    }
    for spared in [
        json!({"cpu": {"smt": false}}),
        json!({"kernel": {"log": ["PMU erratum BJ122, BV98, HSD29 worked around, HT is on"]}}),
    ] {
        finds(&scratch, &[&on(58, "3.10.0-1160.el7"), &spared], "", "");
    }
    let fault =
        json!({"kernel": {"log": ["fault: general protection fault / RIP: intel_pmu_enable_all+0x1f"]}});
    finds(&scratch, &[&fault], "counting: pmu-driver-fault", "intel_pmu_enable_all");
}

#[test]
fn no_hardware_counter_is_started_without_verify() {
    let scratch = with_machines();
    assert!(scratch.out("PMU_FRAGILE=1 on intel ferf doctor").contains("the counters of `cpu` open"));
    assert!(
        !scratch
            .run("ulimit -c 0; PMU_FRAGILE=1 on intel ferf doctor --verify; exit")
            .out
            .contains("counting")
    );
}

#[test]
fn verify_finds_a_pmu_that_does_not_count() {
    // The simulated one gives the same count whatever runs.
    let ran = with_machines()
        .run("on intel ferf doctor --verify --save facts > /dev/null; ferf doctor --from facts");
    assert!(
        ran.status.code() == Some(1) && ran.out.contains("instructions         4000000         0  stuck"),
        "{ran:?}"
    );
}
