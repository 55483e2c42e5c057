//! CPython, with its frames copied by the kernel and read afterwards.

use ferf_testkit::needs::{program, runtime};
use ferf_testkit::{Scratch, needs, until};

use super::{AS_USER, Frame, Stacks, line_ending_with, open_to_all};
use crate::scratch;

/// Debian's Python is stripped, and is linked at a fixed address.
const DEBIAN: &str = "/usr/bin/python3";
const RECORD: &str = "./own record -o perf.data -F 999 --call-graph unwind";

fn with_program() -> Scratch {
    let scratch = scratch();
    scratch.ok(&format!("cp {} app.py", program("interpreted.py")));
    open_to_all(&scratch);
    scratch
}

/// Returns the line of the program that ends with a comment.
fn line_of(comment: &str) -> String {
    format!("app.py:{}", line_ending_with("interpreted.py", &format!("# {comment}")))
}

/// Returns the frames of a path such as `split@first;heavy`, in which a function's line has its name unless another is given.
fn path(calls: &str) -> String {
    let frame = |call: &str| {
        let (function, comment) = call.split_once('@').unwrap_or((call, call));
        format!("{function} {}", line_of(comment))
    };
    Vec::from_iter(calls.split(';').map(frame)).join(";")
}

/// The program's own frames are compared without their classes and outer functions, which only later versions name.
fn own_paths(stacks: &Stacks) -> Vec<String> {
    let paths = stacks.paths(|frame| frame.line.starts_with("app.py:") || frame.name.contains("qsort_r"));
    let plain = |frame: &str| match frame.rsplit_once(">.") {
        _ if frame.contains("qsort_r") => "qsort".to_owned(),
        parts => parts.map_or(frame, |(_, inner)| inner).to_owned(),
    };
    paths.iter().map(|path| Vec::from_iter(path.split(';').map(plain)).join(";")).collect()
}

#[track_caller]
fn has_every_call_tree(stacks: &Stacks, case: &str) {
    let (paths, start) = (own_paths(stacks), path("<module>@main;everything"));
    let through_c = format!("{start};{};qsort;{}", path("callback"), path("größer@compare;spin"));
    let trees = ["split@first;heavy", "split@second;light", "generator;produce", "forked"];
    let expected = trees.map(|calls| format!("{start};{};{}", path(calls), path("spin")));
    for expected in expected.into_iter().chain([through_c, path("in_thread;spin")]) {
        assert!(paths.contains(&expected), "{case}: no {expected} among {paths:#?}");
    }
    assert!(paths.iter().any(|found| found.ends_with(&path("handle;serve;spin"))), "{case}: {paths:#?}");
    let depth = |frames: &Vec<Frame>| frames.iter().filter(|frame| frame.name == "recursive").count();
    let depths = Vec::from_iter(stacks.with("spin").0.iter().map(depth).filter(|&depth| depth > 0));
    assert!(depths.contains(&301), "{case}: {depths:?}");
}

#[test]
fn threads_generators_coroutines_forks_and_callbacks_have_their_frames_among_the_native_ones() {
    needs!(Root, Program(DEBIAN));
    let scratch = with_program();
    for user in ["", AS_USER] {
        scratch.ok(&format!("rm -f perf.data; {user} {RECORD} {DEBIAN} app.py everything 0.6"));
        has_every_call_tree(&Stacks::read(&scratch, ""), user);
    }
}

#[test]
fn native_code_is_never_under_the_function_that_came_after_it() {
    needs!(Root, Program(DEBIAN));
    let scratch = with_program();
    for user in ["", AS_USER] {
        let ran = scratch.ok(&format!("rm -f perf.data; {user} {RECORD} {DEBIAN} app.py alternate 1"));
        let stacks = Stacks::read(&scratch, "");
        for (function, own, other) in [("squeeze", "libz.", "libcrypto."), ("digest", "libcrypto.", "libz.")]
        {
            let stacks = stacks.with(function).0;
            let count = |library| {
                stacks
                    .iter()
                    .filter(|frames| frames.iter().any(|frame| frame.object.contains(library)))
                    .count()
            };
            assert!(
                count(own) > 0 && count(other) == 0,
                "{user}: {function}: {} and {}",
                count(own),
                count(other)
            );
        }
        // The other function is running about as often as the sampled one, when an ordinary user's recorder looks.
        assert!(
            user.is_empty() || (ran.err.contains("[unconfirmed]") && ran.err.contains("run as root")),
            "{}",
            ran.err
        );
    }
}

#[test]
fn callers_that_take_turns_at_one_function_are_not_swapped() {
    needs!(Root, Program(DEBIAN));
    let scratch = with_program();
    scratch.ok(&format!("{AS_USER} {RECORD} {DEBIAN} app.py take_turns 1"));
    let stacks = Stacks::read(&scratch, "");
    assert!(!stacks.with("relay").0.is_empty());
    let under = |caller, library| {
        let has_library = |frames: &&Vec<Frame>| frames.iter().any(|frame| frame.object.contains(library));
        stacks.with(caller).0.iter().filter(has_library).count()
    };
    // A dozen reads in a row can agree by chance, and then confirm a sample or two. Unchecked, hundreds are swapped.
    let swapped = under("relay_squeeze", "libcrypto.") + under("relay_digest", "libz.");
    assert!(swapped <= 10, "{swapped}");
}

#[test]
#[ignore = "slow"]
#[cfg(target_arch = "x86_64")]
fn samples_that_the_kernel_drops_within_bpf_code_are_counted() {
    needs!(Root, Program(DEBIAN));
    let scratch = with_program();
    let ran = scratch.ok(&format!("{RECORD} -e cpu-clock {DEBIAN} app.py fill_map 2"));
    let stated = ran.err.split_once("about ").and_then(|(_, rest)| rest.split(' ').next()?.parse().ok());
    let (missing, kept): (usize, _) = (stated.expect(&ran.err), Stacks::read(&scratch, "").0.len());
    // Two seconds are worth 2,000 samples, and Python's start adds some.
    assert!(missing > 100 && (1900..2600).contains(&(missing + kept)), "{missing} and {kept}");
}

#[test]
fn every_tool_has_the_names_when_the_process_and_its_source_are_gone() {
    needs!(Perf, Program(DEBIAN));
    let scratch = with_program();
    scratch.ok(&format!("{RECORD} {DEBIAN} app.py split 1 && rm app.py"));
    let lines = scratch.out("ferf report --stdio --no-children -g none -s dso,sym,srcline");
    let is_hot =
        |row: &str| row.contains("[python]") && row.contains(" spin ") && row.contains(&line_of("spin"));
    assert!(lines.lines().any(is_hot), "{lines}");
    for line in [
        "ferf report --stdio",
        "ferf report --json",
        "ferf diff perf.data perf.data",
        "ferf flame -i perf.data -o page.html && cat page.html",
        "ferf data convert --to-json out.json && cat out.json",
        "ferf data convert --to-pprof out.gz && zcat out.gz | strings",
        "ferf inject -B -i perf.data -o copy.data && ferf script -i copy.data | grep -F '([python])'",
        "ferf inject --aslr -i perf.data -o moved.data && ferf script -i moved.data | grep -F '([python])'",
    ] {
        assert!(scratch.out(line).contains(if line.contains("diff") { "] spin" } else { "heavy" }), "{line}");
    }
    assert!(!scratch.ok("ferf report").err.contains("no map file"));
    assert_eq!(crate::count(&scratch, "perf", "perf.data"), crate::count(&scratch, "ferf", "perf.data"));
}

#[test]
fn each_form_of_recording_defines_its_own_functions() {
    needs!(Events, Program(DEBIAN));
    let (scratch, workload) = (with_program(), format!("{DEBIAN} app.py heavy 1"));
    for line in [
        format!("{RECORD} -z {workload} && ferf script"),
        format!("rm perf.data; {RECORD} --threads -z {workload} && ferf script && rm -r perf.data"),
        format!("{RECORD} -o - {workload} | ferf script -i -"),
        format!(
            "{RECORD} --switch-output=60K {workload} && ferf script -i $(ls perf.data.2* | tail -3 | head -1)"
        ),
    ] {
        let text = scratch.out(&line);
        assert!(text.contains(" spin+0x0 ([python])"), "{line}");
        let is_nameless =
            |frame: &str| frame.trim_start().starts_with("c1") && frame.ends_with("([unknown])");
        assert!(!text.lines().any(is_nameless), "{line}");
    }
}

#[test]
fn a_wait_has_the_line_that_waits() {
    needs!(Root, Program(DEBIAN));
    let scratch = with_program();
    scratch.ok(&format!(
        "{{ {}; sleep 0.5; echo; }} | {RECORD} --off-cpu {DEBIAN} app.py waiting 0.01 > ready",
        until("test -s ready")
    ));
    let paths = own_paths(&Stacks::read(&scratch, ""));
    assert!(paths.contains(&path("<module>@main;waiting")), "{paths:#?}");
}

#[test]
fn top_shows_the_functions_as_they_run() {
    needs!(Program(DEBIAN));
    with_program().ok(&format!(
        "ferf top --stdio -d 1 --call-graph unwind -- {DEBIAN} app.py heavy 60 > shown & {}; kill $!; wait",
        until("grep -q 'python].* heavy' shown")
    ));
}

#[test]
fn a_version_that_is_not_known_is_named_and_keeps_its_native_frames() {
    needs!(Events);
    let scratch = scratch();
    let source = "const unsigned long Py_Version = 0x036300f0; char _PyRuntime[8], PyCode_Type[8];
        void _PyEval_EvalFrameDefault(void) { for (volatile long i = 0; i < 200000000; i++); }
        int main(void) { _PyEval_EvalFrameDefault(); }";
    std::fs::write(scratch.path("future.c"), source).unwrap();
    let ran = scratch
        .ok("gcc -rdynamic future.c -o future && ferf record -o perf.data --call-graph unwind ./future");
    assert_eq!(
        ran.err.matches("future has only native frames: ferf cannot read Python 3.99").count(),
        1,
        "{}",
        ran.err
    );
    assert!(Stacks::read(&scratch, "").share_with("_PyEval_EvalFrameDefault") > 0.0);
}

#[test]
#[ignore = "slow"]
fn each_version_has_its_call_trees_and_its_shares_started_or_attached_as_any_user() {
    needs!(Root, Program(DEBIAN), Runtime("python-3.9"), Runtime("python-3.14"));
    let scratch = with_program();
    let first_of_13 = needs::installed("python-3.13.0/bin");
    let mut pythons = vec![DEBIAN.to_owned()];
    for (programs, number) in
        (9..=14).map(|minor| runtime(&format!("python-3.{minor}"))).chain([first_of_13]).zip(0..)
    {
        // An ordinary user may not be able to reach the original.
        scratch
            .ok(&format!("cp -al {0}/.. python{number} || cp -a {0}/.. python{number}", programs.display()));
        pythons.push(format!("python{number}/bin/python3"));
    }
    for (python, user) in pythons.iter().flat_map(|python| [(python, ""), (python, AS_USER)]) {
        let case = format!("{python} {user}");
        scratch.ok(&format!("rm -f perf.data; {user} {RECORD} {python} app.py everything 0.3"));
        has_every_call_tree(&Stacks::read(&scratch, ""), &case);
        scratch.ok(&format!(
            "rm -f perf.data ready go; mkfifo go; {user} {python} app.py waiting 2 <> go > ready & python=$!; {}
             {user} {RECORD} -p $python & {}; echo > go; wait",
            until("test -s ready"),
            until("test -s perf.data"),
        ));
        let stacks = Stacks::read(&scratch, "");
        let [heavy, light] = ["heavy", "light"].map(|function| stacks.share_with(function));
        // Without BPF, the first samples of each phase have `[unconfirmed]` in place of their caller. As root, only those
        // before the BPF program is attached do, which are all in the first half.
        let named = heavy + light;
        assert!((100.0 * heavy / named - 75.0).abs() <= 2.0 && named >= 95.0, "{case}: {heavy} and {light}");
        let mut later = stacks.0[stacks.0.len() / 2..].iter().flatten();
        assert!(!user.is_empty() || later.all(|frame| frame.name != "[unconfirmed]"), "{case}");
        assert!(stacks.share_whole() >= 99.0, "{case}: {:?}", stacks.with("[cut]").0.first());
    }
}

#[test]
#[ignore = "slow"]
fn code_that_takes_the_memory_of_freed_code_has_its_own_name() {
    needs!(Root, Program(DEBIAN));
    let scratch = with_program();
    scratch.ok(&format!("{RECORD} {DEBIAN} app.py generated 2"));
    let stacks = Stacks::read(&scratch, "");
    for (own, other) in [("heavy", "light"), ("light", "heavy")] {
        let callers = stacks.with(&format!("calls_{own}"));
        assert!(callers.share_with(own) > 90.0 && callers.share_with(other) == 0.0, "{own}");
    }
}

#[test]
#[ignore = "slow"]
fn a_child_and_a_container_have_their_frames_copied() {
    needs!(Root, Program(DEBIAN));
    let (scratch, contained) = (with_program(), "unshare -pf --mount-proc");
    for line in [
        format!("{RECORD} timeout 100 {DEBIAN} app.py alternate 3"),
        format!("{contained} {RECORD} {DEBIAN} app.py alternate 3"),
        format!(
            "{contained} {DEBIAN} app.py alternate 3 & {}; {RECORD} -p $(pgrep -P $!)",
            until("grep -q libcrypto /proc/$(pgrep -P $!)/maps")
        ),
    ] {
        scratch.ok(&line);
        let stacks = Stacks::read(&scratch, "").with("alternate");
        assert!(stacks.0.len() > 2000 && stacks.share_with("[unconfirmed]") < 5.0, "{line}");
    }
}
