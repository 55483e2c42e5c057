//! Names that only a whole kernel has: of modules, BPF programs and other namespaces.

use ferf_testkit::stacks::{OPTIMIZED, WAYS, assert_callers, stacks};
use ferf_testkit::{needs, until};

use crate::{AS_USER, guest, paranoid};

#[test]
fn a_module_has_the_same_names_from_its_file_on_another_machine() {
    needs!(Guest);
    let (guest, script) = (guest(&[]), "ferf script -F ip,sym,symoff,dso");
    guest.ok(&format!(
        "ferf record -N -o perf.data -g -F 999 {}; cp /lib/modules/*/brd.ko .",
        crate::IN_MODULE
    ));
    let (live, release) = (guest.out(&format!("{script} | grep '\\[brd]'")), guest.out("printf $(uname -r)"));
    assert!(live.contains(" brd_submit_bio+0x"));

    let host = guest.host();
    ["perf.data", "brd.ko"].into_iter().for_each(|file| guest.fetch(file));
    for (ending, pack) in [("", "cat"), (".gz", "gzip"), (".xz", "xz"), (".zst", "zstd")] {
        let found = host.out(&format!(
            "rm -rf root; modules=root/lib/modules/{release}; mkdir -p $modules/kernel; {pack} < brd.ko > $modules/kernel/brd.ko{ending}
             echo 'kernel/brd.ko{ending}:' > $modules/modules.dep; {script} --symfs root | grep '\\[brd]'"
        ));
        assert_eq!(found, live, "{pack}");
    }
    let other =
        host.ok(&format!("cp /bin/true root/lib/modules/{release}/kernel/brd.ko.zst; {script} --symfs root"));
    assert!(
        !other.out.contains("brd_submit_bio") && other.err.contains("brd.ko.zst is another build"),
        "{}",
        other.err
    );
}

#[test]
fn a_bpf_program_has_its_name_whether_it_was_loaded_before_or_during_the_recording() {
    needs!(Guest);
    let guest = guest(&["bpf.c"]);
    let before = format!(
        "sleep 60 | ./bpf > ready & trap 'kill $(jobs -p) $!' EXIT; {}; ferf record -N -o perf.data -p $! sleep 1",
        until("test -s ready")
    );
    for record in [&before, "ferf record -N -o perf.data sh -c 'sleep 2 | ./bpf'"] {
        guest.ok(record);
        let names = guest.out("ferf script -F ip,sym");
        let named = names.lines().filter(|line| line.contains(" bpf_prog_") && line.ends_with("_busy"));
        assert!(named.count() > 20, "{record}: {names}");
    }
}

#[test]
fn a_container_has_its_own_names_after_it_is_gone() {
    needs!(Guest);
    let scratch = guest(&["calls.c"]);
    scratch.compile("stacks.c", OPTIMIZED);
    // In the container, `box/app` is another program than outside.
    let container = |length| {
        format!(
            "unshare -mpf --kill-child sh -c 'mount -t tmpfs none box; cp stacks box/app; exec box/app tree {length}'"
        )
    };
    scratch.ok("mkdir box; cp calls box/app");
    scratch.ok(&format!(
        "ferf record -e cpu-clock:u -F 500 --call-graph unwind -o perf.data {}",
        container(1000)
    ));
    assert_callers(&stacks(&scratch, "ferf script --no-inline"), "spin", WAYS[0].2, 5);

    // Both run before the recording starts. perf's own recording is read while the container lives.
    let found = scratch.out(&format!(
        "rm -rf .debug; box/app tree 60000 & outside=$!; {} & trap 'kill -KILL $! $outside' EXIT; {}
         ferf record -q -a -F 500 -e cpu-clock:u -o perf.data sleep 1
         perf record -q --no-bpf-event -B -N -F 500 -e cpu-clock:u -p $(pgrep -P $!) -o theirs sleep 1
         HOME=/nowhere ferf script -i theirs -F ip,sym",
        container(60000),
        until("grep -x app /proc/$(pgrep -P $!)/comm"),
    ));
    assert!(found.contains(" spin\n"), "{found}");
    let names = scratch.out("ferf script -c app -F ip,sym");
    assert!(names.contains(" spin\n") && names.contains(" leaf\n"), "{names}");
}

#[test]
fn a_user_unwinds_with_the_ring_that_may_be_locked_and_root_unwinds_every_cpu() {
    needs!(Guest);
    let guest = guest(&[]);
    guest.compile("stacks.c", OPTIMIZED);
    let record = "record -N -F 200 -e cpu-clock:u --call-graph unwind -o perf.data";
    for line in
        [format!("{} ulimit -l 4096; {AS_USER} ./own {record}", paranoid(2)), format!("ferf {record} -a")]
    {
        guest.ok(&format!("{line} ./stacks tree 1000"));
        assert_callers(&stacks(&guest, "ferf script -f --no-inline"), "spin", WAYS[0].2, 5);
    }
}
