//! `daemon`, with sessions that watch only their own commands.

use ferf_testkit::{Scratch, needs, until};

const QUIET: &str = "-e cpu-clock -m 1 sleep 600";
const SWITCHING: &str = "-e task-clock -m 1 --switch-output sleep 600";

/// A `Daemon` has the sessions `one` and `two` in the base `b`. It is stopped however its test ends.
struct Daemon(Scratch);

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.0.command("ferf daemon stop --base b").output();
    }
}

fn configure(scratch: &Scratch, sessions: &[(&str, &str)]) {
    let sessions = sessions.iter().map(|(name, run)| format!("[session-{name}]\nrun = {run}\n"));
    let text = format!("[daemon]\nbase = {}\n{}", scratch.path("b").display(), String::from_iter(sessions));
    std::fs::write(scratch.path(".perfconfig"), text).unwrap();
}

fn all_answer(scratch: &Scratch, count: usize) {
    scratch.ok(&until(&format!("[ $(ferf daemon ping | grep -c ^OK) = {count} ]")));
}

fn started() -> Daemon {
    let daemon = Daemon(crate::scratch());
    configure(&daemon.0, &[("one", QUIET), ("Two", SWITCHING)]);
    daemon.0.ok("mkdir -m 755 b && ferf daemon start");
    all_answer(&daemon.0, 2);
    daemon
}

/// Returns the ids of the daemon and of its running sessions.
fn pids(scratch: &Scratch) -> Vec<String> {
    scratch.out("ferf daemon -x | cut -d, -f1").lines().map(str::to_owned).collect()
}

fn await_end(scratch: &Scratch, pid: &str) {
    scratch.ok(&until(&format!("! grep -q '^State:.[^Z]' /proc/{pid}/status")));
}

#[test]
fn sessions_are_listed_signalled_and_finished_by_the_time_that_stop_returns() {
    let daemon = started();
    let (scratch, ids) = (&daemon.0, pids(&daemon.0));
    let base = scratch.path("b").display().to_string();
    let expected = format!(
        "[{}:daemon] base: {base}\n[{}:one] perf record {QUIET}\n[{}:two] perf record {SWITCHING}\n",
        ids[0], ids[1], ids[2]
    );
    assert_eq!(scratch.out("ferf daemon"), expected);
    assert_eq!(scratch.out("cat b/lock"), ids[0]);
    assert_eq!(scratch.out("ferf daemon ping --session three"), "FAIL three (not found)\n");
    scratch.fails("ferf daemon signal --session three", 255, "no session 'three'");
    scratch.fails("ferf daemon start", 255, &format!("failed: another perf daemon (pid {})", ids[0]));

    let sent = scratch.out("ferf daemon signal --session TWO");
    assert_eq!(sent, format!("signal 12 sent to session 'two [{}]'\n", ids[2]));
    scratch.ok(&until("ls b/session-two/perf.data.2*"));
    scratch.ok(&format!("ferf daemon stop && ! test -e /proc/{} && ! test -e /proc/{}", ids[1], ids[2]));
    assert_eq!(scratch.out("ls b/session-two/perf.data.2* | wc -l"), "2\n");
    assert_eq!(scratch.ok("ferf evlist -i b/session-one/perf.data").err, "");
    scratch.fails("ferf daemon", 255, "no daemon runs");
}

#[test]
fn the_listing_is_perfs_and_neither_daemon_starts_beside_the_other() {
    needs!(Perf);
    let daemon = started();
    let listing = |tool: &str| {
        let hide = r"s/^\[?[0-9]+/PID/; s/[0-9]+( minutes)?$/UP\1/";
        daemon
            .0
            .out(&format!("for flags in '' -v -vv -x -x:; do {tool} daemon $flags; done | sed -E '{hide}'"))
    };
    let ours = listing("ferf");
    assert!(daemon.0.run("perf daemon start").err.starts_with("failed: another perf daemon"));
    daemon.0.ok("ferf daemon stop");

    let mut perf = daemon.0.command("exec perf daemon start --foreground > log 2>&1").spawn().unwrap();
    let compared = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
        daemon.0.ok(&until("[ $(perf daemon | wc -l) = 3 ]"));
        assert_eq!(ours, listing("perf"));
        daemon.0.fails("ferf daemon start", 255, "another perf daemon");
        daemon.0.fails("ferf daemon stop", 255, "is perf's");
    }));
    daemon.0.run(&format!("kill {}", perf.id()));
    perf.wait().unwrap();
    compared.unwrap();
}

#[test]
fn a_saved_config_restarts_only_what_changed_and_a_broken_one_changes_nothing() {
    let daemon = started();
    let (scratch, before) = (&daemon.0, pids(&daemon.0));
    scratch.ok("echo '[session-one' > new; mv new .perfconfig");
    let listed = scratch.ok("ferf daemon --base b -x");
    assert!(listed.out.lines().count() == 3 && listed.err.contains("bad config file line 1"), "{listed:?}");

    configure(scratch, &[("one", QUIET), ("two", QUIET), ("wrong", "-e no-such-event true")]);
    await_end(scratch, &before[2]);
    scratch.ok(&until("ferf daemon 2>&1 | grep \"'wrong' no longer records: exited, status=129\""));
    all_answer(scratch, 2);
    let after = pids(scratch);
    assert!(after.len() == 3 && after[..2] == before[..2] && after[2] != before[2], "{before:?} {after:?}");
    assert_eq!(scratch.out("ferf daemon ping --session wrong"), "FAIL wrong\n");

    configure(scratch, &[]);
    assert_eq!(pids(scratch), after[..1]);
    await_end(scratch, &after[1]);
}

#[test]
fn the_recorders_of_a_killed_daemon_finish_their_files_and_it_starts_again() {
    let daemon = started();
    let (scratch, ids) = (&daemon.0, pids(&daemon.0));
    scratch.ok(&format!("kill -KILL {}", ids[0]));
    ids.iter().for_each(|pid| await_end(scratch, pid));
    scratch.ok("grep 'Captured and wrote' b/session-one/output");
    scratch.fails("ferf daemon ping", 255, "no daemon runs");
    scratch.ok("ferf daemon start");
    all_answer(scratch, 2);
}

#[test]
fn a_recorder_that_has_outlived_its_daemon_is_named_and_stopped() {
    let daemon = Daemon(crate::scratch());
    let scratch = &daemon.0;
    scratch.ok("mkdir -p b/session-old; mkfifo b/session-old/{control,ack}");
    let line =
        format!("cd b/session-old; exec ferf record -q -o perf.data --control=fifo:control,ack {QUIET}");
    let mut recorder = scratch.command(&line).spawn().unwrap();
    scratch.ok(&until("ferf daemon --base b 2> said; grep 'still record: old' said"));
    assert!(scratch.ok("ferf daemon stop --base b").err.contains("killed: old"));
    recorder.wait().unwrap();
}

#[test]
fn in_the_foreground_it_logs_to_standard_output_and_its_base_may_have_a_long_path() {
    let scratch = crate::scratch();
    configure(&scratch, &[("one", QUIET)]);
    let base = "d".repeat(200);
    let answers = until(&format!("ferf daemon ping --base {base} | grep OK"));
    let line = format!("mkdir {base}; ferf daemon start -f --base {base} & {answers}; kill $!; wait $!");
    let log = scratch.out(&line);
    assert!(log.contains("] reconfig: running session [one:") && log.ends_with("] daemon exited\n"), "{log}");
}

#[test]
fn a_daemon_that_others_could_command_or_that_lacks_something_does_not_start() {
    let daemon = Daemon(crate::scratch());
    for (setup, words) in [
        ("rm .perfconfig", "no config file"),
        ("echo > .perfconfig", "does not set daemon.base"),
        ("rmdir b", "make that directory"),
        ("chmod o+w b", "other users can write"),
        ("chmod o+w .perfconfig", "other users can write"),
        ("printf '[session-a]\\nrum = x' >> .perfconfig", "line 4"),
        ("printf \"[session-a]\\nrun = sh -c 'x\" >> .perfconfig", "never closed"),
    ] {
        daemon.0.ok("rm -rf b .perfconfig; mkdir -m 755 b");
        configure(&daemon.0, &[]);
        daemon.0.fails(&format!("{setup}; ferf daemon start"), 255, words);
    }
}

#[test]
fn another_user_cannot_command_it() {
    needs!(Root);
    let daemon = started();
    daemon.0.ok("cp -L bin/ferf own; chmod 644 b/lock");
    let as_other = "setpriv --reuid 1234 --regid 1234 --clear-groups";
    daemon.0.fails(&format!("{as_other} ./own daemon stop --base b"), 255, "run as the user who started it");
    assert_eq!(pids(&daemon.0).len(), 3);
}
