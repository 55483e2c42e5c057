//! Names that only a whole kernel has: of modules, BPF programs and other namespaces.

use ferf_testkit::stacks::{OPTIMIZED, WAYS, assert_callers, stacks};
use ferf_testkit::{Board, DROP_NAMES, needs, until};

use crate::{AS_USER, guest, paranoid};

#[test]
fn a_module_has_the_same_names_from_its_file_on_another_machine() {
    needs!(Guest);
    let (guest, script) = (guest(&[]), "ferf script -F ip,sym,symoff,dso");
    guest.ok(&format!(
        "ferf record -N -o perf.data -g -F 999 {}; {DROP_NAMES} perf.data; xz -dc /lib/modules/*/brd.ko.xz > brd.ko",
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

#[test]
fn a_rebuilt_module_never_gets_the_names_of_the_build_before() {
    needs!(Guest, Module);
    let guest = guest(&[]);
    // The second build has another id, and its function another name of the same length.
    guest.host().ok(&format!(
        r"xz -dc {}/ferf_sample.ko.xz > first.ko; id=$(readelf -n first.ko | sed -n 's/.*Build ID: //p' | cut -c-16 | sed 's/../\\x&/g')
          perl -0777 -pe 's/ferf_step/ferf_walk/g; s/'$id'/12345678/' first.ko > second.ko",
        ferf_testkit::needs::sample_module().display()
    ));
    for build in ["first", "second"] {
        guest.ok(&format!(
            "insmod {build}.ko; trap 'rmmod ferf_sample' EXIT
             ferf record -q -F 999 -o {build} sh -c 'echo 10000000 > /sys/module/ferf_sample/parameters/rounds'"
        ));
    }
    let read = |line: &str| guest.ok(&format!("{line} -F ip,sym"));
    assert!(read("ferf script -i first").out.contains("ferf_step"));
    assert!(read("ferf script -i second").out.contains("ferf_walk"));
    // Without their own names, they depend on the copy of kallsyms that the first has left in the cache.
    guest.ok(&format!("{DROP_NAMES} first second"));
    assert!(read("ferf script -i first").out.contains("ferf_step"));
    let bare = read("ferf script -i second");
    assert!(
        !bare.out.contains("ferf_step") && bare.err.contains("another build of this module"),
        "{}",
        bare.err
    );
    assert!(read("ferf buildid-cache -a second.ko; ferf script -i second").out.contains("ferf_walk"));
}

#[test]
fn stacks_stay_whole_after_overlayfs_has_copied_a_library_up() {
    needs!(Guest);
    copy_a_library_up(Board::Pc);
}

#[test]
#[ignore = "boots Linux 6.1"]
fn stacks_stay_whole_on_a_kernel_that_shows_the_inode_of_the_copy() {
    needs!(OldGuest);
    assert!(copy_a_library_up(Board::OldPc));
}

/// Returns whether `/proc` then shows another inode for the library.
fn copy_a_library_up(board: Board) -> bool {
    let guest = guest(&[]).guest_on(board);
    guest.compile("stacks.c", OPTIMIZED);
    // Its own copy of the library, which the guest's overlay has in its lower layer until something links to it.
    guest.host().ok("mkdir lib; cp $(ldd stacks | awk '/libc.so/ { print $3 }') lib");
    let record =
        "LD_LIBRARY_PATH=$PWD/lib ferf record -q -F 200 -e cpu-clock:u --call-graph unwind -o perf.data";
    let mapped = "LD_LIBRARY_PATH=$PWD/lib grep -m1 libc.so /proc/self/maps | cut -d' ' -f4,5";
    let before = guest.out(mapped);
    guest.ok(&format!("{record} --buildid-all ./stacks tree 300"));
    assert_eq!(guest.out(mapped), before);
    // perf's cache does make a link, and a recording without build ids then goes by the inode.
    guest.ok(&format!("ln lib/libc.so.6 link; {record} -B --no-buildid-mmap ./stacks tree 1000"));
    assert_callers(&stacks(&guest, "ferf script --no-inline"), "spin", WAYS[0].2, 5);
    guest.out(mapped) != before
}

#[test]
fn the_recorder_of_a_whole_machine_reads_kallsyms_only_while_its_events_are_off() {
    needs!(Guest);
    let guest = guest(&[]);
    guest.ok("ferf record -q -a -g -F 999 --switch-output=1s -o perf.data sleep 2");
    let script = guest.out("for file in perf.data.*; do ferf script -i $file -F comm,ip,sym; done");
    assert!(script.contains(" do_idle\n"), "{script}");
    // The first lines of kallsyms are read for each file, which takes a few samples at most.
    assert!(script.matches(" s_show\n").count() < 100, "{script}");
}

#[test]
fn the_cache_keeps_the_kernels_code_once_and_perf_knows_the_copy() {
    needs!(Guest);
    let guest = guest(&[]);
    guest.fails("ferf buildid-cache -v -k /proc/kcore", 0, "kcore added to build-id cache directory");
    for tool in ["ferf", "perf"] {
        guest.fails(&format!("{tool} buildid-cache -v -k /proc/kcore"), 0, "same kcore found");
    }
    // One function is in the kernel's image, and the other in a module.
    let same = guest.out(
        r#"set -e; for start in $(grep -E ' (schedule|ovl_lookup)\b' /proc/kallsyms | cut -c1-16); do
             for core in /proc/kcore .debug/*kcore*/*/*/kcore; do
               objdump -s --start-address=0x$start --stop-address=$(printf %#x $((0x$start + 16))) $core | grep "^ $start"
             done | uniq -c; done | awk '{ print $1 }'; stat -c %a .debug/*kcore*/*/*/*"#,
    );
    assert_eq!(same, "2\n2\n400\n400\n400\n");
    assert_eq!(
        guest.out("ferf buildid-cache -f -k /proc/kcore; ls .debug/*kcore*/* | wc -l; rm -r .debug"),
        "2\n"
    );
    guest.fails("ferf buildid-cache -k /proc/kallsyms", 255, "not the core");
}
