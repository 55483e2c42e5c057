//! `record --off-cpu`, on sleeps whose lengths the program has measured.

use ferf_testkit::{Scratch, needs, until};

use crate::scratch;

/// Returns how many waits have `function` on their stack, and their nanoseconds together.
fn waits(scratch: &Scratch, function: &str) -> (usize, u64) {
    let text = scratch.out("ferf script -i x -F event,period,ip,sym");
    let own = text.split("\n\n").filter(|sample| {
        sample.contains("offcpu-time") && sample.lines().any(|line| line.ends_with(&format!(" {function}")))
    });
    own.map(|sample| sample.split_whitespace().next().unwrap().parse::<u64>().unwrap())
        .fold((0, 0), |(count, sum), period| (count + 1, sum + period))
}

#[test]
fn each_sleep_is_one_sample_of_its_length_and_a_preempted_spin_is_none() {
    needs!(Root, Perf);
    let scratch = scratch();
    scratch.compile("waits.c", "");
    // The loop on the same CPU preempts the spinning.
    let ran = scratch.ok("cpu=$(taskset -cp $$ | sed 's/.*[ ,-]//'); taskset -c $cpu sh -c 'while :; do :; done' & trap \"kill $!\" EXIT
                          ferf record --off-cpu -e dummy --call-graph unwind -o x taskset -c $cpu ./waits");
    let measured: Vec<u64> = ran.out.split_whitespace().map(|word| word.parse().unwrap()).collect();
    for (function, sleeps, asked, measured) in
        [("nap", 3, 300_000_000, measured[0]), ("doze", 1, 200_000_000, measured[1])]
    {
        let (count, sum) = waits(&scratch, function);
        // The timer starts just before the thread leaves its CPU.
        assert!(
            count == sleeps && (asked * 9 / 10..=measured).contains(&sum),
            "{function}: {count} waits of {sum} ns"
        );
    }
    assert_eq!(waits(&scratch, "spin"), (0, 0));
    assert!(waits(&scratch, "hang").1 >= 400_000_000);
    let samples = scratch.out("ferf script -i x -F event | wc -l");
    assert!(ran.err.contains(&format!("({} samples)", samples.trim())), "{}", ran.err);
    assert_eq!(scratch.out("perf script -i x -F period -G"), scratch.out("ferf script -i x -F period -G"));
    assert!(scratch.out("ferf report -i x --stdio -g none").lines().any(|line| line.ends_with("[.] doze")));
}

#[test]
fn a_wait_that_outlasts_the_recording_counts_as_far_as_it_came() {
    needs!(Root, Events);
    let scratch = scratch();
    let blocked = until("grep -q pipe /proc/$(cat pid)/wchan");
    scratch.ok(&format!(
        "mkfifo never; exec 3<> never; ferf record --off-cpu -e dummy -o x sh -c 'echo $$ > pid; read _ <&3' &
         {blocked}; sleep 0.3; kill $!; wait"
    ));
    let longest = scratch.out("ferf script -i x -F period -G | sort -n | tail -1");
    assert!(longest.trim().parse::<u64>().unwrap() >= 300_000_000, "{longest}");
    scratch.fails("ferf record --off-cpu --all-user -e dummy -o x true", 255, "needs events in the kernel");
    scratch.fails("ferf record --off-cpu --overwrite -o x true", 129, "exclude each other");
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_process_goes_on_waiting_after_another_thread_than_its_first_calls_exec() {
    needs!(Root, Events);
    let scratch = scratch();
    scratch.compile("starts.c", "");
    // The second has side-band records of another layout than the waits'.
    for events in ["-e cpu-clock", "-e cpu-clock --sample-cpu --no-timestamp"] {
        scratch.ok(&format!("ferf record -q -N --off-cpu {events} -o x ./starts exec"));
        let sum = "awk '$1 == \"sleep\" && /offcpu/ { sum += $2 } END { printf \"%.0f\", sum }'";
        let waited: u64 =
            scratch.out(&format!("ferf script -i x -G -F comm,period,event | {sum}")).parse().unwrap();
        assert!(waited >= 270_000_000, "{events}: {waited} ns");
    }
}

#[test]
fn waits_under_the_threshold_are_summed_by_stack() {
    needs!(Root, Events);
    let scratch = scratch();
    scratch.compile("waits.c", "");
    scratch.ok("ferf record --off-cpu --off-cpu-thresh 600000 -e dummy --call-graph unwind -o x ./waits");
    let (count, sum) = waits(&scratch, "nap");
    assert!(count == 1 && sum >= 270_000_000, "{count} waits of {sum} ns");
    assert!(!scratch.out("ferf report -i x --waits").contains(" was blocked"), "a sum is no single wait");
    assert!(scratch.out("ferf script -i x -G -F comm").lines().all(|name| name.trim() == "waits"));
    scratch.fails("ferf record --off-cpu-thresh 5 true", 129, "needs --off-cpu");
}

#[test]
fn a_sum_keeps_the_names_that_its_thread_had_before_an_exec() {
    needs!(Root, Perf);
    let scratch = scratch();
    scratch.compile("waits.c", "");
    scratch.ok("mkfifo silent
                ferf record --off-cpu --off-cpu-thresh 600000 -e dummy --call-graph unwind -o x \
                  bash -c 'for _ in 1 2; do read -t 0.2 <> silent; done; exec ./waits'");
    let sums = |script: &str| {
        scratch
            .out(&format!("{script} -i x -G -F comm,period | awk '$2 > 350000000 {{ print $1 }}' | sort -u"))
    };
    assert_eq!(sums("ferf script"), "bash\nwaits\n");
    assert!(sums("perf script").contains("bash\n"));
    assert!(waits(&scratch, "read_builtin").1 > 350_000_000);

    // It has no time of its own, like a sum at the file's end.
    assert!(!scratch.out("ferf report -i x --waits").contains(" was blocked"));
    assert_eq!(sums("ferf script --time 0.001,"), "");
}
