//! `record --wall` with wakers, which are traced on whole CPUs.

use ferf_testkit::needs;
use serde_json::Value;

use crate::guest;

#[test]
fn a_wait_names_the_thread_or_the_interrupt_that_ended_it_for_a_command_and_for_all_cpus() {
    needs!(Guest);
    let guest = guest(&["stalls.c"]);
    for target in ["", "-a"] {
        // Without a copy of the stack, the emulated recorder keeps up with its rings.
        guest.ok(&format!("ferf record -N -g --wall --wakers {target} ./stalls"));
        let all: Value =
            serde_json::from_str(&guest.out("ferf report --waits=1000 --json --comms holder,victim"))
                .unwrap();
        let (waits, places) = (&all["recordings"][0]["longest"], &all["recordings"][0]["waits"]);
        let mut ended = waits.as_array().unwrap().iter().filter(|wait| wait["state"] == "blocked");
        let is_by_holder = |wait: &Value| {
            let ran = wait["meanwhile"]
                .as_array()
                .unwrap()
                .iter()
                .any(|each| each["state"] == "running" && each["stack"][0] == "compact");
            wait["comm"] == "victim"
                && wait["waker"].as_str().is_some_and(|waker| waker.ends_with(":holder"))
                && ran
        };
        assert!(ended.clone().any(is_by_holder), "{target}: {waits}");
        assert!(
            ended.any(|wait| wait["syscall"] == "clock_nanosleep" && wait["waker"] == "[interrupt]"),
            "{target}: {waits}"
        );
        let is_after_wakeup = |row: &Value| row["state"] == "runnable" && row["syscall"] == "clock_nanosleep";
        assert!(places.as_array().unwrap().iter().any(is_after_wakeup), "{target}: {places}");
        assert!(guest.out("perf report --stdio -g none --no-children -s comm").contains("victim"));
    }
}
