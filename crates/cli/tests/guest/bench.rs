//! The parts of `bench` and `test` that change the kernel, or need it to be set up for them.

use ferf_testkit::needs;

use crate::guest;

#[test]
fn the_tasks_of_sched_pipe_enter_their_cgroups_and_memory_comes_in_huge_pages() {
    needs!(Guest);
    let guest = guest(&[]);
    let used = guest.out(
        "cd /sys/fs/cgroup; mkdir ping pong; ferf bench sched pipe -l 100 -G ping,pong > /dev/null
         grep -h usage_usec ping/cpu.stat pong/cpu.stat; rmdir ping pong",
    );
    assert!(used.lines().count() == 2 && !used.contains(" 0\n"), "{used}");
    guest.fails("ferf bench sched pipe -G absent,absent", 255, "cgroup");
    guest.fails("ferf bench mem mmap -p 2MB", 255, "hugepages-2048kB/nr_hugepages");
    guest.ok(
        "pages=/proc/sys/vm/nr_hugepages; echo 2 > $pages; ferf bench mem mmap -p 2MB -l 3 && ferf bench mem memcpy -p 2MB
         status=$?; echo 0 > $pages; exit $status",
    );
}

#[test]
fn every_test_passes_or_lacks_only_a_pmu() {
    needs!(Guest);
    // Being preempted adds to the context switches, so that test needs a quiet machine.
    let said = guest(&[]).ok("ferf test -s switches").err;
    assert!(said.contains("Passed main tests : 5\n"), "{said}");
}
