//! `trace` on a real kernel.

mod options;

use std::collections::BTreeMap;

use ferf_testkit::syscalls::{LIST, calls, listed};
use ferf_testkit::{needs, until};
use serde_json::{Value, json};

use crate::{AS_USER, guest, paranoid};

fn objects(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).expect(line)).collect()
}

#[test]
fn a_known_list_of_syscalls_is_shown_with_its_arguments_and_nothing_from_before_the_exec() {
    needs!(Guest);
    let trace =
        guest(&["syscalls.c"]).ok("ferf trace --string-limit 12 -S --errno-summary ./syscalls list").err;
    assert_eq!(listed(&trace), LIST);
    assert_eq!(calls(&trace)[0], "... [continued]: execve()) = 0");
    let row = trace.lines().find_map(|line| line.strip_prefix("   nanosleep ")).unwrap();
    let row: Vec<&str> = row.split_whitespace().collect();
    assert!(row[..2] == ["1", "0"] && row[2].parse::<f64>().unwrap() >= 300.0, "{row:?}");
    assert!(trace.contains("\t\t\t\tEBADF: 1\n"), "{trace}");
}

#[test]
fn chosen_syscalls_mix_with_a_probe_and_follow_children_with_their_descriptors() {
    needs!(Guest);
    let probes = "/sys/kernel/tracing/kprobe_events";
    let all = objects(&guest(&["syscalls.c"]).out(&format!(
        "trap 'echo -:tracing/sync >> {probes}' EXIT; echo 'p:tracing/sync __x64_sys_fsync data=\\5:s32' >> {probes}
         ferf trace --json -o - -e 'F*SYNC, tracing:sync' -e 'lseek,!fdatasync' --call-graph fp -- \
         sh -c './syscalls list; exec 5</dev/zero; perl -e \"open F, q(<&=5); sysseek F, 9, 0\"; exit 3'"
    )));
    let named = |name: &str| all.iter().filter(|object| object["name"] == name).collect::<Vec<_>>();
    let ([probe], [fsync]) = (&named("tracing:sync")[..], &named("fsync")[..]) else { panic!("{all:?}") };
    assert_eq!(
        (&probe["args"]["data"], &probe["stack"][0]["symbol"]),
        (&json!(5), &json!("__x64_sys_fsync"))
    );
    assert_eq!(fsync["args"]["fd"], json!({ "fd": 7, "path": "made \"1\"\n\x1b[2J" }));
    assert_eq!((&fsync["comm"], &fsync["stack"][0]["symbol"]), (&json!("syscalls"), &json!("syscall")));
    assert!(named("lseek").iter().any(|call| call["args"]
        == json!({ "fd": { "fd": 5, "path": "/dev/zero" }, "offset": 9, "whence": "SET" })));
    assert_eq!(all.len(), 2 + named("lseek").len());
}

/// Returns the words of a summary's rows, with their errors, by thread and syscall. Rows with equal totals have no order, so
/// this only checks that totals never rise. perf's shares and numbers of events are left out, as they count strings too.
#[track_caller]
fn summary_rows(summary: &str) -> BTreeMap<(&str, &str), Vec<&str>> {
    let (mut rows, mut key, mut last_total) = (BTreeMap::<_, Vec<&str>>::new(), ("", ""), f64::MAX);
    for line in summary.lines() {
        let words = Vec::from_iter(line.split_whitespace());
        if let Some((thread, _)) = line.split_once("), ") {
            (key.0, last_total) = (thread, f64::MAX);
        } else if line.starts_with('\t') {
            rows.entry(key).or_default().extend(words);
        } else if let Some(Ok(total)) = words.get(3).map(|total| total.parse::<f64>()) {
            assert!(total <= last_total + 0.0015, "{summary}");
            (key.1, last_total) = (words[0], total);
            rows.insert(key, words);
        }
    }
    rows
}

#[test]
fn a_recording_gives_perfs_times_results_and_tables() {
    needs!(Guest);
    let guest = guest(&["syscalls.c"]);
    // perf needs the kernel's tracefs to read even a recording, so it does that in the guest.
    let perf = guest.out(
        "ferf trace record -q -N -m 256 sh -c './syscalls flood 20 > /dev/null; cat /missing; sleep 0.01' 2> /dev/null
         perf trace -i perf.data -T -S --errno-summary -o lines && cat lines",
    );
    guest.fetch("perf.data");
    let ferf = guest.host().out("ferf trace -i perf.data -T -S --errno-summary -o -");
    assert_eq!(ferf.matches(r#"openat(dfd: CWD, filename: "/dev/zero", flags: RDWR)"#).count(), 20);
    assert!(ferf.contains("= -1 ENOENT (No such file or directory)"));
    let [ferf, perf] = [&ferf, &perf].map(|text| text.split_once("Summary of events").unwrap());
    let (ours, theirs) = (summary_rows(ferf.1), summary_rows(perf.1));
    assert!(ours.len() > 40 && ours.keys().eq(theirs.keys()), "{:?}\n{:?}", ours.keys(), theirs.keys());
    for ((row, ours), theirs) in ours.iter().zip(theirs.values()) {
        // perf's figures are products of floats, so an exact half can round the other way.
        let near = |(a, b): (&&str, &&str)| {
            let unit = if a.ends_with('%') { 0.01 } else { 0.001 };
            let [first, second] = [a, b].map(|word| word.trim_end_matches('%').parse::<f64>().ok());
            a == b || first.zip(second).is_some_and(|(first, second)| (first - second).abs() < 1.5 * unit)
        };
        assert!(
            ours.len() == theirs.len() && ours.iter().zip(theirs).all(near),
            "{row:?}: {ours:?}, {theirs:?}"
        );
    }
    // Up to the arguments, and the result. In a recording, perf has no names for errors.
    let essence = |text: &str| {
        let line = |line: &str| {
            let (head, call) = line.split_once("): ")?;
            // For an unfinished `execve`, perf can give the name that the thread has after it.
            let call = if call.contains(" execve(f") { call.split_once('/')?.1 } else { call };
            let result = call.rsplit_once(" = ").map_or("", |(_, result)| result);
            Some(format!(
                "{head} {} {}",
                call.split_once('(')?.0,
                result.split(' ').next()?.trim_matches('?')
            ))
        };
        text.lines().filter_map(line).collect::<Vec<_>>()
    };
    assert_eq!(essence(ferf.0), essence(perf.0));
    assert!(essence(ferf.0).len() > 8 * 20);
}

#[test]
fn losses_are_reported_and_never_pair_an_entry_with_another_calls_exit() {
    needs!(Guest);
    // How many calls fit a ring of one page depends on the load, so a few at a time are made until enough have been shown. Then
    // ferf is stopped, and the ring is sure to overflow.
    let guest = guest(&["syscalls.c"]);
    let ran = guest.ok(&format!(
        ": > shown; {{ {}; touch enough; }} &
         ferf trace --no-strings --json -o - -m 1 -e lseek -- sh -c '
             until test -e enough; do ./syscalls seek 3; echo >> turns; sleep 0.1; done
             kill -STOP $PPID; ./syscalls seek 500; kill -CONT $PPID; ./syscalls seek 3000' | tee shown",
        until("test $(grep -c 'duration_ns.:[0-9]' shown) -gt 10")
    ));
    let calls = 3500 + 3 * guest.out("cat turns").len();
    let all = objects(&ran.out);
    let paired: Vec<_> = all.iter().filter(|call| call["duration_ns"].is_u64()).collect();
    assert!(paired.len() > 10);
    assert_eq!(paired.iter().find(|call| call["args"]["offset"] != call["result"]), None);
    assert!(all.iter().any(|object| object["type"] == "lost"));
    let lost: usize = ran.err.strip_prefix("warning: ").unwrap().split(' ').next().unwrap().parse().unwrap();
    let halves = |call: &Value| usize::from(call["args"].is_object()) + usize::from(call["result"].is_u64());
    assert!(lost > 800 && lost + all.iter().map(halves).sum::<usize>() >= 2 * calls, "{}", ran.err);
}

#[test]
fn a_running_process_is_shown_as_it_goes_and_left_running() {
    needs!(Guest);
    let ticking = "exec 5> ticks; while :; do echo >&5; read -t 0.05 <> fifo; done";
    let trace = guest(&[]).out(&format!(
        "mkfifo fifo; bash -c '{ticking}' & {}
         ferf trace -p $! -e write --max-events 2 -o - && kill $!",
        until("test -s ticks")
    ));
    let lines: Vec<_> = trace.lines().map(|line| line.split_once("ms): ").unwrap().1).collect();
    assert!(
        lines.len() == 2 && lines[1].starts_with("write(fd: 1</") && lines[1].contains("/ticks>, "),
        "{trace}"
    );
}

#[test]
fn without_a_target_it_leaves_out_itself_and_its_terminal_and_ends_with_its_summary() {
    needs!(Guest);
    let trace = guest(&[]).out(&format!(
        "mkdir -p /dev/pts; mount -t devpts devpts /dev/pts; trap 'umount /dev/pts' EXIT
         sleep 100 | script -qfec 'echo $$ > pid; exec ferf trace --no-strings -S -e write' shown > /dev/null &
         {}; kill -INT $(cat pid); {}; kill $(jobs -p); cat shown",
        until("echo x > mark; grep -q 'bash/.* write' shown"),
        until("grep -q 'Script done.*CODE=\"0\"' shown"),
    ));
    assert!(trace.contains("Summary of events") && trace.contains(" bash ("), "{trace}");
    assert!(!trace.contains(" script/") && !trace.contains(" ferf/"), "{trace}");
}

#[test]
fn page_faults_alone_have_no_duration_column() {
    needs!(Guest);
    let trace = guest(&["syscalls.c"]).out("ferf trace -F min -o - ./syscalls flood 1 | grep -v '^0'");
    let plain = |line: &str| line.split_whitespace().nth(2) == Some("minfault");
    assert!(trace.lines().all(plain) && trace.contains("minfault [_start+0x0] => /"), "{trace}");
}

#[test]
#[ignore = "it starts a tracer for each case"]
fn a_user_a_thread_and_a_cpu_are_traced_alone() {
    needs!(Guest);
    let guest = guest(&["syscalls.c"]);
    let waits = format!("taskset 1 {AS_USER} sh -c 'while :; do sleep 0.1; kill -0 1; done' 2> /dev/null &");
    for target in ["-u 1234", "-t $user", "-C 0"] {
        let trace = guest.out(&format!(
            "{waits} user=$!; taskset 2 sh -c 'while :; do sleep 0.1; kill -0 2; done' & other=$!
             sleep 1; ferf trace {target} -e kill --max-events 5 -o -; kill $user $other"
        ));
        assert!(trace.matches("kill(pid: 1").count() == 5 && trace.contains("EPERM"), "{target}: {trace}");
    }
    let all = objects(&guest.out("ferf trace -C 0 --json -o - -e lseek ./syscalls seek 2000"));
    let paired: Vec<_> =
        all.iter().filter(|call| call["comm"] == "syscalls" && call["duration_ns"].is_u64()).collect();
    assert!(
        paired.len() > 900
            && paired.len() < 1200
            && paired.iter().all(|call| call["args"]["offset"] == call["result"])
    );
}

#[test]
#[ignore = "it starts a tracer for each case"]
fn what_the_kernel_refuses_is_named_and_a_container_gets_its_strings() {
    needs!(Guest);
    let guest = guest(&["syscalls.c"]);
    guest.fails(&format!("{} {AS_USER} ./own trace true", paranoid(-1)), 255, "fix: ");
    let without = "setpriv --bounding-set -bpf,-sys_admin ferf trace -e chdir ./syscalls list";
    let trace = guest.ok(&format!("{} {without}", paranoid(-1))).err;
    assert!(
        trace.contains("strings are shown as pointers") && trace.contains("chdir(filename: 0x10) "),
        "{trace}"
    );
    let trace = guest.ok("unshare -pf --mount-proc ferf trace --string-limit 12 ./syscalls list").err;
    assert_eq!(listed(&trace), LIST);
}

/// Returns the path that each `lseek` of the program `descriptors` is shown with. None may be of another device than
/// its offset says.
#[track_caller]
fn devices(trace: &str) -> String {
    let device = |call: &Value| {
        let path = call["args"]["fd"]["path"].as_str();
        let right =
            ["", "/dev/zero", "/dev/null", "/dev/full"][call["args"]["offset"].as_u64().unwrap() as usize];
        assert!(path.is_none_or(|path| path == right), "{trace}");
        path.map_or("?", |path| &path[5..]).to_owned()
    };
    objects(trace).iter().filter(|call| call["name"] == "lseek").map(device).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_descriptor_has_its_own_path_or_none_however_it_has_changed() {
    needs!(Guest);
    let guest = guest(&["descriptors.c"]);
    let ways = [
        ("clone", "zero null null"),
        ("clone3", "zero null null"),
        ("spawn", "zero null zero"),
        ("thread", "zero null null"),
        ("unshare", "zero null zero"),
        ("range", "zero null zero"),
        ("ring", "zero ?"),
        ("poll", "zero ?"),
        ("exec", "zero ?"),
    ];
    let all = format!("sh -c '{}'", ways.map(|(way, _)| format!("./descriptors {way}")).join(" && "));
    let expected = ways.map(|(_, devices)| devices).join(" ");
    assert_eq!(devices(&guest.out(&format!("ferf trace --json -o - -e lseek {all}"))), expected);
    let replayed =
        guest.out(&format!("ferf trace record -q -N -o x {all} && ferf trace --json -o - -e lseek -i x"));
    assert_eq!(devices(&replayed), expected);
    // Without copies, the flags of `clone3` are not known, and the only paths are those from `/proc`.
    let inherited = "ferf trace --no-strings --json -o - -e lseek ./descriptors clone3 3< /dev/full";
    assert_eq!(devices(&guest.out(inherited)), "? ? ?");
}

#[test]
fn a_table_that_was_shared_before_the_trace_began_gives_no_paths() {
    needs!(Guest);
    let trace = guest(&["descriptors.c"]).out(&format!(
        "./descriptors sharers & first=$!; {}
         ferf trace --json -o lines -e lseek,fsync -p $first & {}; touch go; wait; cat lines",
        until("test -e ready"),
        until("grep fsync lines")
    ));
    assert_eq!(devices(&trace), "?");
}

#[test]
fn a_recording_of_one_cpu_joins_no_entry_to_the_exit_of_another_call() {
    needs!(Guest);
    let guest = guest(&["syscalls.c"]);
    for (recorder, joins) in [
        ("ferf trace record", true),
        ("ferf record -e 'raw_syscalls:*'", false),
        ("perf record --no-bpf-event -e 'raw_syscalls:*'", false),
    ] {
        let ran = guest.ok(&format!(
            "{recorder} -q -N -m 256 -C 0 -o x taskset 1 ./syscalls seek 600 && ferf trace -i x --json -o -"
        ));
        let all = objects(&ran.out);
        let joined = |name| {
            let is_joined = |call: &&Value| {
                call["comm"] == "syscalls" && call["name"] == name && call["duration_ns"].is_u64()
            };
            all.iter().filter(is_joined).count()
        };
        // Each of these calls moves the program to the other CPU, so only one of its ends is recorded.
        assert_eq!(joined("sched_setaffinity"), 0, "{recorder}");
        assert!(ran.err.contains("CPUs that were not recorded"), "{}", ran.err);
        assert!(!joins || joined("lseek") == 3 * 97 + 18, "{}", joined("lseek"));
    }
}

#[test]
fn perfetto_gets_no_arguments_of_an_exec_unless_asked() {
    needs!(Guest);
    let guest = guest(&[]);
    guest.ok("ferf trace record -q -N sh -c '/bin/true --password=HUNTER2; :'");
    guest.fetch("perf.data");
    let found = |flags| {
        guest.host().out(&format!(
            "ferf data convert --to-perfetto - {flags} | grep -aoE '\\[\"/bin/true[^]]*]' | sort -u"
        ))
    };
    assert_eq!(
        [found(""), found("--show-arguments")],
        ["[\"/bin/true\"]\n", "[\"/bin/true\", \"--password=HUNTER2\"]\n"]
    );
}

#[test]
fn no_call_is_joined_to_the_exit_of_another_across_a_pause() {
    needs!(Guest);
    let guest = guest(&[]);
    // The first sleep ends, and the second begins, while the events are off.
    guest.ok(&format!(
        r#"mkfifo control ack one two
           ferf trace record -q -N -o x --control fifo:control,ack perl -e 'for ("one", "two") {{ open F, $_; sysread F, $byte, 1 }}' &
           recorder=$!; exec 3> control 4< ack 5> one
           say() {{ echo $1 >&3; read -r <&4; }}
           reading() {{ {}; }}
           reading; say disable; echo >&5; exec 6> two; reading; say enable; echo >&6; wait $recorder"#,
        until("grep pipe_read /proc/$(pgrep -P $recorder)/wchan")
    ));
    let calls = guest.out("ferf trace -i x -e read --json -o -");
    let last = objects(&calls).into_iter().rfind(|call| call["name"] == "read").unwrap();
    assert!(last["result"] == 1 && last["duration_ns"].is_null(), "{calls}");
    guest.ok("perf script -i x > /dev/null");
}

#[test]
fn nothing_is_paired_where_one_ring_has_been_overwritten_and_another_has_not() {
    needs!(Guest);
    let guest = guest(&["syscalls.c"]);
    // The sleep's entry stays in a quiet CPU's ring, while the other's is overwritten many times.
    guest.ok("ferf trace record -q -N -m 16 --overwrite -o x sh -c 'taskset 1 sleep 4 & sleep 1; taskset 2 ./syscalls seek 4000; wait'");
    let calls = guest.out("ferf trace -i x -e clock_nanosleep --json -o -");
    let sleeps = objects(&calls);
    assert!(!sleeps.is_empty() && sleeps.iter().all(|call| call["duration_ns"].is_null()), "{calls}");
    guest.ok("perf script -i x > /dev/null");
}

#[test]
#[ignore = "slow"]
fn a_syscall_of_python_has_the_function_that_made_it() {
    needs!(Guest);
    // The stack is taken as the call returns, so only the kernel's copy can still have the function.
    let program = "import time\ndef nap(): time.sleep(1)\nnap(); time.sleep(1)";
    let calls = objects(&guest(&[]).out(&format!(
        "ferf trace --json -o - -e clock_nanosleep --call-graph unwind /usr/bin/python3 -S -c '{program}'"
    )));
    let symbols = Vec::from_iter(calls[0]["stack"].as_array().unwrap().iter().map(|frame| &frame["symbol"]));
    assert!(symbols.windows(2).any(|pair| pair[0] == "nap" && pair[1] == "<module>"), "{symbols:?}");
}
