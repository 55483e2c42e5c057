//! What only a live trace can show: the kernel's types, written data, 32-bit programs, cgroups and added events.

use ferf_testkit::needs;
use ferf_testkit::output::line_with;
use ferf_testkit::syscalls::calls;

use crate::{INSIDE, guest};

#[test]
fn a_32_bit_program_has_its_calls_chosen_and_its_strings_copied() {
    needs!(Guest);
    let guest = guest(&[]);
    guest.compile("narrow_calls.c", "-m32 -nostdlib -static -fno-stack-protector");
    let trace = guest.ok("ferf trace -e open,write,nanosleep,execve sh -c './narrow_calls 3<&-; true'").err;
    let expected = [
        r#"open(filename: "/dev/null", flags: WRONLY) = 3"#,
        r#"write(fd: 3</dev/null>, buf: "one", count: 3) = 3"#,
        "nanosleep(rqtp: { .tv_sec: 0, .tv_nsec: 1000 }) = 0",
        r#"execve(filename: "/nowhere", argv: ["one", "/nowhere"]) = -1 ENOENT (No such file or directory)"#,
    ];
    assert!(calls(&trace).ends_with(&expected.map(str::to_owned)), "{trace}");
    let said = guest.ok("ferf trace -e '!futex' ./narrow_calls").err;
    assert!(said.contains("a 32-bit program's calls are missing"), "{said}");
}

#[test]
fn enums_and_structs_have_the_names_of_the_kernels_types() {
    needs!(Guest);
    let line = "ferf trace --force-btf -e clock_nanosleep,timer:hrtimer_setup sleep 0.001";
    let trace = guest(&[]).ok(line).err;
    assert!(trace.contains("mode: HRTIMER_MODE_REL)"), "{trace}");
    assert!(
        trace.contains("rqtp: (struct __kernel_timespec){.tv_nsec = (long long int)1000000,}"),
        "{trace}"
    );
}

#[test]
fn written_data_is_shown_unless_the_limit_is_zero_and_settings_choose_events_and_tasks() {
    needs!(Guest);
    let guest = guest(&[]);
    let echo = "-e write sh -c 'echo 0123456789012345678901234567890123456789 > /dev/null; \
        /bin/echo child > /dev/null; :'";
    let trace = guest.ok(&format!("ferf trace --tool_stats {echo}")).err;
    assert!(trace.contains(r#"buf: "01234567890123456789012345678901"..., count: 41)"#), "{trace}");
    assert!(trace.contains(r#"buf: "child\n""#), "{trace}");
    for source in [" vfs_getname :", " proc_getname:"] {
        assert!(
            line_with(&trace, source).rsplit(' ').next().unwrap().parse::<u32>().unwrap() >= 2,
            "{trace}"
        );
    }
    let settings = "printf '[trace]\\nno_inherit=yes\\nadd_events=sched:sched_process_fork\\n' > config";
    let trace = guest.ok(&format!("{settings}; PERF_CONFIG=config ferf trace --string-limit 0 {echo}")).err;
    assert!(trace.matches("write(").count() == 1 && trace.contains("buf: 0x"), "{trace}");
    assert!(trace.contains("sched:sched_process_fork("), "{trace}");
}

#[test]
fn a_summary_names_the_cgroups_that_exist_and_those_that_are_made() {
    needs!(Guest);
    let line = "ferf trace -s --bpf-summary --summary-mode cgroup -e sync,getppid -- inside summed sh -c :";
    let summary = guest(&[]).ok(&format!("{INSIDE} {line}")).err;
    assert!(summary.contains(" cgroup /, ") && summary.contains(" cgroup /summed, "), "{summary}");
}
