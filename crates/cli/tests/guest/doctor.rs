//! Each cause that an x86-64 guest can produce is named, by `doctor` and by the subcommand that meets it.

use ferf_testkit::output::diagnoses;
use ferf_testkit::{Board, Scratch, needs};

use crate::{AS_USER, guest, paranoid};

/// Returns whether a diagnosis holds for this guest whatever is done to it.
fn is_of_the_emulator(diagnosis: &str) -> bool {
    diagnosis.ends_with(": vm-no-pmu")
        || diagnosis.starts_with("hardware_tracing: ")
        || ["energy: vm-no-energy", "cache_monitoring: vm-no-cache-monitoring"].contains(&diagnosis)
}

/// `start` is a script that ends with the name of a ferf.
fn found(guest: &Scratch, start: &str) -> Vec<String> {
    let mut all = diagnoses(&guest.out(&format!("{start} doctor --json")));
    all.retain(|diagnosis| !is_of_the_emulator(diagnosis));
    all
}

fn all_events(code: &str) -> Vec<String> {
    ["counting", "sampling", "precise_sampling", "branch_stacks", "kernel_space", "whole_cpus"]
        .map(|topic| format!("{topic}: {code}"))
        .into()
}

/// Sets a sysctl under `kernel` until the script ends.
fn with_setting(name: &str, value: u32) -> String {
    let path = format!("/proc/sys/kernel/{name}");
    format!(
        "trap \"echo $(cat {path}) > {path}; echo 3 > /proc/sys/kernel/perf_event_paranoid\" EXIT; echo {value} > {path};"
    )
}

#[test]
fn root_lacks_only_the_pmu_and_every_count_is_right() {
    needs!(Guest);
    let guest = guest(&[]);
    let settings = "cat /proc/mounts /proc/sys/kernel/{perf_*,kptr_restrict} /sys/kernel/tracing/{set_event,kprobe_events}";
    let before = guest.out(settings);
    let all = diagnoses(&guest.out("ferf doctor --json --save facts"));
    assert!(all.len() == 8 && all.iter().all(|diagnosis| is_of_the_emulator(diagnosis)), "{all:?}");
    assert_eq!(guest.out(settings), before);
    let text = guest.out("ferf doctor --verify --save facts");
    assert!(text.contains("-accel kvm -cpu host") && text.matches("  right").count() == 5, "{text}");
    assert!(text.contains("probe hits              1000      1000  right"), "{text}");
    guest.fetch("facts");
    assert_eq!(guest.host().out("ferf doctor --from facts"), text);
    guest.fails(
        "ferf record -o x -e instructions true",
        255,
        "no PMU in this virtual machine (QEMU's emulator)\n  seen: ",
    );
    guest.fails("ferf stat -e cpu/event=1/ true", 129, "no PMU in this virtual machine");
    guest.fails("ferf stat -e power/energy-pkg/ true", 129, "no energy counter in this virtual machine");
}

#[test]
fn each_paranoid_level_is_blamed_for_just_what_it_forbids() {
    needs!(Guest);
    let guest = guest(&[]);
    let paranoia =
        |topics: &[&str]| topics.iter().map(|topic| format!("{topic}: paranoid")).collect::<Vec<_>>();
    for (level, events, symbols) in [
        (4, all_events("paranoid"), true),
        (3, all_events("paranoid"), true),
        (2, paranoia(&["kernel_space", "whole_cpus"]), true),
        (1, paranoia(&["whole_cpus"]), false),
        (0, Vec::new(), false),
        (-1, Vec::new(), false),
    ] {
        let mut expected = events;
        expected.extend(
            ["tracepoints: tracefs-unreadable", "probes: no-capability", "bpf: no-capability"]
                .map(str::to_owned),
        );
        expected.extend(symbols.then(|| "kernel_symbols: paranoid".to_owned()));
        assert_eq!(found(&guest, &format!("{} {AS_USER} ./own", paranoid(level))), expected, "level {level}");
    }
    guest.fails(
        &format!("{} {AS_USER} ./own stat -p 1 true", paranoid(1)),
        255,
        "the task is another user's",
    );
}

#[test]
fn a_capability_helps_up_to_level_two_and_a_root_without_it_is_told_so() {
    needs!(Guest);
    let guest = guest(&[]);
    let capable =
        |level| format!("{} {AS_USER} --inh-caps +perfmon --ambient-caps +perfmon ./own", paranoid(level));
    assert_eq!(
        found(&guest, &capable(2)),
        ["tracepoints: tracefs-unreadable", "bpf: no-capability", "kernel_symbols: paranoid"]
    );
    guest.fails(
        &format!("{} stat true", capable(3)),
        255,
        "with CAP_SYS_ADMIN, or `sysctl kernel.perf_event_paranoid=2`",
    );
    let contained = format!("{} setpriv --bounding-set -all --inh-caps -all ./own", paranoid(2));
    assert_eq!(found(&guest, &contained)[..2], ["kernel_space: no-capability", "whole_cpus: no-capability"]);
    guest.fails(&format!("{contained} stat -a true"), 255, "--cap-add PERFMON");
}

#[test]
fn a_seccomp_filter_is_not_taken_for_paranoia() {
    needs!(Guest);
    let guest = guest(&["forbid.c"]);
    for errno in [libc::EPERM, libc::ENOSYS] {
        let start = format!("{} {AS_USER} ./forbid {errno} ./own", paranoid(3));
        assert_eq!(found(&guest, &start)[..6], all_events("seccomp"));
        guest.fails(&format!("{start} record -o x true"), 255, "a seccomp filter forbids perf_event_open");
    }
    // Neither leaves a trace of its own.
    assert_eq!(
        found(&guest, &format!("./forbid {} ferf", libc::EACCES))[0],
        "counting: seccomp security-module"
    );
}

#[test]
fn tracefs_is_unmounted_unreadable_or_without_payloads() {
    needs!(Guest);
    let guest = guest(&[]);
    let user = |step: &str| {
        format!(
            "{} unshare -m --propagation unchanged sh -c '{step}; exec {AS_USER} \"$@\"' - ./own",
            paranoid(0)
        )
    };
    let unmounted = user("umount /sys/kernel/tracing");
    assert_eq!(found(&guest, &unmounted)[0], "tracepoints: tracefs-unmounted");
    guest.fails(&format!("{unmounted} stat -e sched:sched_switch true"), 129, "mount -t tracefs");
    // The fix that ferf gives for an unreadable one.
    let opened = |line: &str| {
        let remount = |options| format!("mount -o remount,{options} /sys/kernel/tracing");
        guest.run(&format!(
            "{} {}; {AS_USER} ./own {line}; s=$?; {}; exit $s",
            paranoid(0),
            remount("mode=750,gid=1234"),
            remount("mode=700,gid=0")
        ))
    };
    assert!(diagnoses(&opened("doctor --json").out).contains(&"tracepoints: paranoid".to_owned()));
    assert!(opened("stat -e sched:sched_switch true").status.success());
    assert!(opened("record -o x -e sched:sched_switch true").err.contains("perf_event_paranoid=-1"));
}

#[test]
fn lockdown_is_named_where_it_can_be_seen() {
    needs!(Guest);
    let guest = guest(&[]).guest_on(Board::LockedDownPc);
    assert_eq!(found(&guest, "ferf"), ["tracepoints: not-built lockdown"]);
    let seen = "mount -t securityfs securityfs /sys/kernel/security; ferf";
    assert_eq!(found(&guest, seen), ["tracepoints: lockdown", "probes: lockdown", "bpf: lockdown"]);
    guest.fails("ferf record -o x -e sched:sched_switch true", 129, "the kernel is locked down");
}

#[test]
fn hidden_addresses_and_low_limits_are_each_named() {
    needs!(Guest);
    let guest = guest(&[]);
    let hidden = format!("{} ferf", with_setting("kptr_restrict", 2));
    assert_eq!(found(&guest, &hidden), ["kernel_symbols: kptr-restrict"]);
    assert!(guest.ok(&format!("{hidden} record -o x true")).err.contains("kernel.kptr_restrict is 2"));
    let slow = format!("{} ferf", with_setting("perf_event_max_sample_rate", 1000));
    assert_eq!(found(&guest, &slow), ["sample_rate: sample-rate"]);
    assert!(
        guest.ok(&format!("{slow} record -o x -F 2000 true")).err.contains("perf_event_max_sample_rate=2000")
    );
    assert_eq!(found(&guest, "ulimit -n 20; ferf"), ["open_files: open-files"]);
    guest.fails("ulimit -n 20; ferf stat -a -e 'sched:*' true", 255, "the hard limit of `ulimit -n` is 20");
    let cramped = format!(
        "{} {} ulimit -l 0; setpriv --bounding-set -ipc_lock --inh-caps -all ./own",
        paranoid(2),
        with_setting("perf_event_mlock_kb", 68)
    );
    assert_eq!(found(&guest, &cramped), ["locked_memory: locked-memory"]);
    guest.ok(&format!("{cramped} record -o x -m 64K true"));
    guest.fails(
        &format!("{cramped} record -o x -m 128K true"),
        255,
        "may lock a ring of 64 KiB for each CPU",
    );
}

#[test]
fn what_hangs_a_core_2_is_refused_and_the_default_avoids_it() {
    needs!(Guest);
    let guest = guest(&[]);
    let host = guest.host();
    host.model("intel");
    host.ok("echo 4.4.0-21-generic > release; printf 'vendor_id: GenuineIntel\\ncpu family: 6\\nmodel: 23\\n' > cpuinfo; echo 0-1 > intel/sys/devices/system/cpu/online");
    host.compile("pmu.c", "-shared -fPIC");
    let (at, binds) = (
        host.path(""),
        "mount --bind $0/cpuinfo /proc/cpuinfo; mount --bind $0/release /proc/sys/kernel/osrelease",
    );
    let core_2 = format!(
        "unshare -m --propagation unchanged sh -c '{binds}; SYSFS_PATH=$0/intel/sys LD_PRELOAD=$0/pmu exec \"$@\"' {}",
        at.display()
    );
    for command in ["stat", "record -o x", "top"] {
        guest.fails(
            &format!("{core_2} ferf {command} -e cycles:pp true"),
            255,
            "refused without --force: precise sampling locks up a Core 2",
        );
    }
    assert!(
        guest
            .ok(&format!("{core_2} ferf stat --force -e cycles:pp true"))
            .err
            .contains("1000003      cycles:pp")
    );
    // The simulated PMU takes any precision, so the default would be the highest.
    let attr = |start: &str| guest.ok(&format!("{start} ferf record -v -o x true")).err;
    assert!(
        attr(&core_2.replace(binds, "true")).contains("precise_ip") && !attr(&core_2).contains("precise_ip")
    );
}

#[test]
fn the_setting_that_a_fix_names_ends_the_complaint() {
    needs!(Guest);
    let guest = guest(&[]);
    let settings = "kernel.kptr_restrict kernel.perf_event_mlock_kb kernel.perf_event_max_sample_rate";
    for (setting, line, complaint) in [
        ("kernel.perf_event_paranoid=3", "stat -e faults:u true", "permission denied"),
        ("kernel.perf_event_paranoid=2", "stat -a -e faults true", "permission denied"),
        ("kernel.perf_event_paranoid=2", "stat -e cs true", "not counted"),
        ("kernel.perf_event_paranoid=2", "record -N -o x -e cs true", "no samples"),
        ("kernel.kptr_restrict=1", "doctor", "hides its addresses"),
        ("kernel.kptr_restrict=2", "doctor", "hides its addresses"),
        ("kernel.perf_event_mlock_kb=68", "record -N -o x -e faults:u -m 1M true", "may lock"),
        (
            "kernel.perf_event_max_sample_rate=1000",
            "record -N -o x -e cpu-clock:u -F 2000 true",
            "samples a second",
        ),
    ] {
        let run = format!("(ulimit -l 0; {AS_USER} ./own {line} 2>&1; true)");
        let said = guest.out(&format!(
            "{} sysctl {settings} > before; sysctl -q {setting}
             fix=$({run} | sed -n '/{complaint}/,$p' | grep -o '`sysctl [^`]*`' | sed -n 1p | tr -d '`')
             echo \"$fix\"; $fix > /dev/null; {run}; sysctl -q -p before",
            paranoid(2)
        ));
        assert!(said.starts_with("sysctl ") && !said.contains(complaint), "{setting}, {line}: {said}");
    }
}
