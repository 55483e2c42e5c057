//! `-p` by name, and `--descendants`. These tests watch only processes of their own, whose names are unique.

use std::process::Child;

use ferf_abi::Endian;
use ferf_testkit::{Fabricator, Scratch, needs};

use crate::{json_rows, samples_of, scratch, until};

const AS_NOBODY: &str = "setpriv --reuid 65534 --regid 65534 --clear-groups";

/// This command ends once the worker has run for a tenth of a second, however loaded the machine is.
const TIMER: &str = "-- sh timer";

/// A `Server` is an idle parent with an idle child and a busy grandchild.
struct Server {
    scratch: Scratch,
    parent: Child,
    /// The parent and the child have this name, which is longer than the kernel keeps.
    name: String,
    worker: String,
}

impl Server {
    /// `letter` makes the names differ between tests, and `prefix` is a command that runs the worker.
    fn start(letter: char, prefix: &str) -> Server {
        let (scratch, id) = (scratch(), std::process::id());
        let (name, worker) =
            (format!("{letter}{id}-server-with-a-long-name"), format!("{letter}{id}-worker"));
        let ticks = "$(awk '{ print $14 + $15 }' /proc/$(cat pid)/stat)";
        let timer = format!("end=$(({ticks} + 10))\nwhile [ {ticks} -lt $end ]; do sleep 0.05; done\n");
        std::fs::write(scratch.path("timer"), timer).unwrap();
        scratch.ok(&format!(
            "chmod 777 .; cp /bin/sh {name}; cp /bin/sh {worker}; touch alive
             echo 'echo $$ > pid; while [ -e alive ]; do :; done' > work"
        ));
        let line = format!("exec ./{name} -c '({prefix} ./{worker} work; :); :'");
        let parent = scratch.command(&line).spawn().unwrap();
        scratch.ok(&until("test -s pid"));
        Server { scratch, parent, name, worker }
    }

    fn worker_samples(&self) -> u64 {
        samples_of(&json_rows(&self.scratch, ""), "comm", &self.worker)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(self.scratch.path("alive"));
        let _ = self.parent.wait();
    }
}

#[test]
fn descendants_are_watched_on_request_and_are_named_if_they_did_the_work_unwatched() {
    needs!(Events);
    let server = Server::start('a', "");
    let (scratch, pid) = (&server.scratch, server.parent.id());
    for tool in ["record -N -o perf.data", "stat", "top --stdio", "flame -N --no-descendants"] {
        let said = scratch.ok(&format!("ferf {tool} -e cpu-clock -p {pid} {TIMER}")).err;
        assert!(said.contains(&server.worker) && said.contains("add --descendants"), "{tool}: {said}");
        assert!(!said.contains("for longer"), "{said}");
    }
    assert_eq!(server.worker_samples(), 0);
    for tool in ["record --descendants -o", "flame --keep"] {
        let said = scratch.ok(&format!("ferf {tool} perf.data -N -e cpu-clock -p {pid} {TIMER}")).err;
        assert!(server.worker_samples() > 0 && !said.contains("--descendants"), "{tool}: {said}");
    }
    let counted = scratch.ok(&format!("ferf stat -x, -e task-clock --descendants -p {pid} {TIMER}")).err;
    assert!(counted.split(',').next().unwrap().parse::<f64>().unwrap() > 20.0, "{counted}");
    scratch.fails("ferf stat --descendants true", 129, "needs -p");
}

#[test]
fn ferf_and_its_timer_are_not_among_the_descendants_of_its_shell() {
    needs!(Events);
    let said = scratch().ok("ferf stat --per-thread -e task-clock --descendants -p $$ -- sleep 0.01; :").err;
    assert!(!said.contains("ferf-") && !said.contains("sleep-"), "{said}");
}

#[test]
fn a_name_means_every_process_that_has_it_except_ferfs_own_shell() {
    needs!(Events);
    let server = Server::start('b', "");
    let Server { scratch, name, worker, .. } = &server;
    scratch.ok(&format!("ferf record -N -e cpu-clock -o perf.data -p {worker} {TIMER}"));
    assert!(server.worker_samples() > 0);
    for spelling in [name.clone(), name[..15].to_owned(), format!("./{name}")] {
        let said = scratch.ok(&format!("ferf stat -e task-clock -p {spelling} true")).err;
        assert!(
            said.contains("2 processes are named") && said.contains(&server.parent.id().to_string()),
            "{said}"
        );
    }
    scratch.fails(&format!("ferf stat -p {name}-not true"), 255, "no process is named");
    scratch.fails(&format!("ferf stat -p {worker}s true"), 255, &format!("did you mean '{worker}'"));
    let shell = format!("{worker}2");
    scratch.fails(
        &format!("cp /bin/sh {shell}; ./{shell} -c 'ferf stat -p {shell} true; exit $?'"),
        255,
        "started ferf",
    );
}

#[test]
fn processes_that_the_user_may_not_watch_are_named_and_left_out() {
    needs!(Events, Root);
    let server = Server::start('c', AS_NOBODY);
    let (scratch, pid) = (&server.scratch, server.parent.id());
    scratch.ok("cp $(readlink bin/ferf) own");
    let line =
        format!("{AS_NOBODY} ./own record -N -e cpu-clock:u -o perf.data --descendants -p {pid} {TIMER}");
    let said = scratch.ok(&line).err;
    assert!(said.contains("may not watch 2 of the 3 processes"), "{said}");
    scratch.ok("chown root perf.data");
    assert!(server.worker_samples() > 0);
}

#[test]
fn a_name_chooses_among_the_processes_of_a_recording() {
    let scratch = scratch();
    let mut file = Fabricator::new(&scratch.path("perf.data"), Endian::Native, false, None);
    for (pid, name) in [(7, "a-name-that-is-"), (8, "other"), (9, "third")] {
        file.comm(1, pid, name);
        file.sample(2, pid, 0, 1000, &[0x1000]);
    }
    file.finish();
    let folded = scratch.out("ferf flame -i perf.data --folded -o - -p a-name-that-is-cut,9");
    assert!(folded.contains("a-name") && folded.contains("third") && !folded.contains("other"), "{folded}");
    assert!(scratch.ok("ferf flame -i perf.data -p nothing").err.contains("report -s pid"));
}
