//! `flame` with a command or a running process.

use std::collections::BTreeMap;
use std::os::unix::process::ExitStatusExt;

use ferf_testkit::needs;

use crate::{PERF_RECORD, scratch, with_calls, with_stacks};

const FOLDED: &str = "ferf flame -N -e cpu-clock:u --folded";

/// Returns the period of the stacks that hold `frames`.
fn period(folded: &str, frames: &str) -> u64 {
    let lines = folded.lines().map(|line| line.rsplit_once(' ').unwrap());
    lines.filter(|(stack, _)| stack.contains(frames)).map(|(_, period)| period.parse::<u64>().unwrap()).sum()
}

#[test]
fn a_command_without_frame_pointers_gets_whole_stacks_and_leaves_one_file() {
    needs!(Events);
    let scratch = with_stacks("");
    scratch.ok(&format!("mkdir tmp out; cd out; TMPDIR=../tmp {FOLDED} -- ../stacks tree 400"));
    assert_eq!(scratch.out("find tmp out -type f"), "out/flame.folded\n");
    let folded = scratch.out("cat out/flame.folded");
    let [heavy, light] = ["heavy;hand_on;spin", "light;spin"].map(|frames| period(&folded, frames) as f64);
    assert!((2.0..4.5).contains(&(heavy / light)), "{folded}");
    assert!(
        folded.lines().filter(|line| line.contains("heavy")).all(|line| line.starts_with("stacks;_start;"))
    );
}

#[test]
fn a_kept_recording_gives_the_same_graph_and_can_be_a_base() {
    needs!(Events);
    let scratch = with_calls();
    let ran = scratch.ok(&format!("{FOLDED} --keep kept -o - sh -c 'echo printed; ./calls tree 100'"));
    assert!(ran.err.contains("printed") && period(&ran.out, "heavy;leaf") > 0, "{ran:?}");
    assert_eq!(scratch.out("ferf flame -i kept --folded -o -"), ran.out);
    let compared = scratch.out(&format!("{FOLDED} --diff kept -o - ./calls outside 100"));
    assert!(
        compared.contains("outside")
            && period(&compared, "heavy;leaf") == 0
            && compared.contains("heavy;leaf")
    );
}

#[test]
fn a_running_process_is_recorded_with_its_later_threads() {
    needs!(Events);
    let scratch = with_calls();
    let mut child = scratch.start("./calls threads 100");
    let line = format!("{FOLDED} -q -p {} -- sh -c 'echo ready; exec sleep 60'", child.id());
    let mut ferf = scratch.start(&line);
    drop(child.stdin.take());
    assert!(child.wait().unwrap().success() && ferf.wait().unwrap().success());
    let folded = scratch.out("cat flame.folded");
    assert!(period(&folded, "early;") > 0 && period(&folded, "late;") > 0, "{folded}");
}

#[test]
fn the_graph_is_written_however_the_command_ends() {
    needs!(Events);
    let scratch = with_calls();
    assert_eq!(
        scratch.run(&format!("{FOLDED} -o a sh -c './calls tree 30; exit 42'")).status.code(),
        Some(42)
    );
    let ran =
        scratch.run(&format!("exec {FOLDED} -o b sh -c './calls tree 30; kill -INT $PPID; exec sleep 60'"));
    assert_eq!(ran.status.signal(), Some(libc::SIGINT));
    scratch.ok("grep -q 'tree;heavy;leaf' a && grep -q 'tree;heavy;leaf' b");
    scratch.fails(&format!("{FOLDED} -o a no-such-program"), 255, "cannot run `no-such-program`");
    scratch.ok("test -s a");
}

#[test]
fn a_recording_without_samples_or_callers_says_so() {
    needs!(Events);
    let scratch = scratch();
    let ran = scratch.ok("ferf flame -N -e cpu-clock:u -c 1000000000 true");
    assert!(ran.err.contains("the recording has no samples"), "{}", ran.err);
    let ran = scratch.ok("ferf record -qN -e page-faults:u -c 1 -o x true; ferf flame -i x --folded -o -");
    assert!(ran.err.contains("no call chains") && ran.out.lines().all(|line| line.matches(';').count() == 1));
}

#[test]
fn cut_stacks_are_marked_and_counted() {
    needs!(Events);
    let scratch = with_stacks("");
    let ran = scratch.ok(&format!("{FOLDED} --call-graph unwind,64 -o - ./stacks tree 100"));
    assert!(ran.out.contains("stacks;[cut];") && ran.err.matches("end in [cut]").count() == 1, "{ran:?}");
}

#[test]
fn folded_stacks_are_those_of_perf_script() {
    needs!(Perf);
    let scratch = with_calls();
    scratch.ok(&format!("{PERF_RECORD} -N -g -o perf.data -e cpu-clock:u -- ./calls tree 100"));
    let mut expected = BTreeMap::<String, u64>::new();
    for sample in scratch
        .out("perf script -F comm,period,ip,sym")
        .split("\n\n")
        .filter(|sample| sample.contains("leaf"))
    {
        let mut lines = sample.lines().map(|line| line.trim().split_once(' ').unwrap());
        let (_, period) = lines.next().unwrap();
        let mut frames: Vec<&str> = lines.map(|(_, name)| name).take_while(|&name| name != "main").collect();
        frames.reverse();
        *expected.entry(format!(";main;{}", frames.join(";"))).or_default() +=
            period.trim().parse::<u64>().unwrap();
    }
    let folded = scratch.out("ferf flame --folded -o -");
    assert!(expected.len() >= 2);
    expected
        .iter()
        .for_each(|(stack, wanted)| assert_eq!(period(&folded, stack), *wanted, "{stack}\n{folded}"));
}
