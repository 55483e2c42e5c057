//! A real kernel's tracepoints, recorded by perf in the guest and read by both tools on the host.

use std::collections::BTreeSet;

use ferf_abi::Endian;
use ferf_testkit::output::compare_scripts;
use ferf_testkit::{Scratch, needs};
use ferf_tracepoints::{Format, Machine, Unsupported};

/// This script connects to itself over the guest's loopback, and is interrupted by a timer.
const TALK: &str = r#"use IO::Socket::INET; use Time::HiRes qw(alarm sleep);
    $server = IO::Socket::INET->new(Listen => 1, LocalAddr => "127.0.0.1") or die;
    $client = IO::Socket::INET->new("127.0.0.1:" . $server->sockport) or die;
    print $client "hello\n"; readline $server->accept; $SIG{ALRM} = sub {}; alarm 0.01; sleep 1"#;

/// Runs a line in the guest, and brings its `perf.data` and the kernel's symbols to the host.
fn recorded(line: &str) -> Scratch {
    let guest = crate::guest(&[]);
    // perf misses the first address that it looks up in each module, so their symbols stay out.
    guest.ok(&format!("{line} && grep -v ']$' /proc/kallsyms > kallsyms"));
    guest.fetch("perf.data");
    guest.fetch("kallsyms");
    guest.host()
}

/// Checks that both tools print the same, and returns it.
#[track_caller]
fn same(host: &Scratch, command: &str, rest: &str) -> String {
    // The guest has copies of the host's libraries, and perf records no build id of those that are only in stacks.
    let [ferf, perf] = [format!("ferf {command} --symfs /"), format!("perf {command}")]
        .map(|reader| host.out(&format!("{reader} --kallsyms kallsyms {rest}")));
    compare_scripts(ferf.as_bytes(), perf.as_bytes())
        .unwrap_or_else(|why| panic!("`{command} {rest}`: {why}"));
    ferf
}

#[test]
fn every_format_parses_and_only_the_kernels_own_names_keep_one_from_compiling() {
    needs!(Guest);
    let texts = crate::guest(&[]).out("cat /sys/kernel/tracing/events/*/*/format");
    let (mut all, mut compiled) = (0, 0);
    for text in format!("\n{texts}").split("\nname: ").skip(1) {
        let format = Format::parse(&format!("name: {text}"), Machine::of(Endian::Native, "")).unwrap();
        assert_eq!(format.fields.len(), text.matches("\tfield:").count(), "{text}");
        let why = format.unsupported();
        // Some formats declare a table of one of the kernel's structures.
        let is_kernels = matches!(why, Some(Unsupported::Function(_) | Unsupported::Name))
            || text.contains("({ static const struct");
        assert!(why.is_none() || is_kernels, "{why:?}: {text}");
        if let Some(why) = &why {
            println!("{}: {why:?}", format.name);
        }
        (all, compiled) = (all + 1, compiled + usize::from(why.is_none()));
    }
    println!("{compiled} of {all} print formats compile");
    assert!(all > 1000 && compiled * 100 >= all * 98);
}

#[test]
fn script_prints_perfs_lines_for_many_subsystems() {
    needs!(Guest, Perf);
    let systems = "block exceptions fib irq kmem net raw_syscalls sched signal skb sock task tcp timer workqueue writeback";
    let events = systems.replace(' ', ":*,");
    let host = recorded(&format!(
        "ip link set lo up && cat > talk.pl <<< '{TALK}' && perl talk.pl &&
         perf record -q --no-bpf-event -a -m 2048 -e '{events}:*,syscalls:sys_*_openat' -- \
         sh -c 'perl talk.pl; echo > new; dd if=/dev/ram0 of=block count=1 bs=4k iflag=direct; sync'"
    ));
    // perf gets the flags of `timer_start` wrong, and takes an inode's unresolved states for 0. It forgets
    // the names of threads that exit. Equal times on two CPUs may come in either order.
    let lines = same(
        &host,
        "script --ns",
        "| sed '/timer:timer_start:/s/flags=.*//; /writeback:/s/state=[^ ]*//' | cut -c17- | sort",
    );
    let events = lines.lines().filter_map(|line| line.split_once(": ")?.1.trim_start().split_once(':'));
    let seen: BTreeSet<&str> = events.map(|(system, _)| system).collect();
    assert_eq!(seen, systems.split(' ').chain(["syscalls"]).collect());
    for words in [
        "gfp_flags=GFP_KERNEL",
        "src=127.0.0.1:",
        "function=tick_",
        "[action=TIMER]",
        "filename=/usr/bin/perl",
    ] {
        assert!(lines.contains(words), "{words}");
    }
}

#[test]
fn report_groups_by_payloads_and_fields_as_perf_does() {
    needs!(Guest, Perf);
    let host = recorded(
        "perf record -q --no-bpf-event -g -e sched:sched_switch,kmem:kmalloc -- sh -c 'sleep 0.1; ls'",
    );
    for flags in ["", "-G", "-F trace", "-F event,trace,ip", "-G -F time,trace,ip,sym"] {
        same(
            &host,
            "script --no-inline",
            &format!("{flags} | sed 's/\\[unknown\\] (.*//' | grep -v '(/\\|(\\[[^k]'"),
        );
    }
    for flags in [
        "",
        "--raw-trace -s prev_state,gfp_flags,bytes_req",
        "-s prev_state,gfp_flags,call_site",
        "-s sched_switch.*",
        "-s +%2.bytes_req/raw",
        "--hierarchy --no-children -s next_pid,bytes_req",
    ] {
        same(&host, "report --stdio --no-inline -g none", &format!("{flags} | grep -v Tip: | sort"));
    }
    let states = host.out("ferf report -q -g none --no-children -F prev_comm,prev_state | xargs -L1");
    assert!(states.lines().any(|row| row == "sleep S"), "{states}");
}
