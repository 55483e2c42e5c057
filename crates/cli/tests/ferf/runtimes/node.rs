//! JavaScript's frames, in Node.js 20 from the path and Node.js 22 from conda-forge, which has V8 in a library.

use ferf_testkit::{Scratch, needs};

use super::{AS_USER, Frame, Stacks, open_to_all};
use crate::scratch;

const RECORD: &str = "record -N -o perf.data -e cpu-clock:u -F 999 --call-graph unwind";

const HEAVY: &str = "(anonymous split.js:1) split.js:43;main split.js:32;heavy split.js:15;spin split.js:9";
const LIGHT: &str = "(anonymous split.js:1) split.js:43;main split.js:33;light split.js:21;(anonymous split.js:21) split.js:21;spin split.js:9";

/// With these flags, the hot code is TurboFan's, Sparkplug's and the interpreter's.
const TIERS: [&str; 3] = ["--no-concurrent-recompilation", "--no-opt", "--no-opt --no-sparkplug"];

fn with_programs() -> Scratch {
    let scratch = scratch();
    scratch.ok(&format!("cp {} {} .", needs::program("split.js"), needs::program("calls.mjs")));
    scratch
}

fn is_in(file: &str, frame: &Frame) -> bool {
    frame.object == "[javascript]" && frame.line.starts_with(file)
}

#[track_caller]
fn has_the_tree_of_split(stacks: &Stacks, context: &str) {
    let paths = stacks.paths(|frame| is_in("split.js", frame));
    for expected in [HEAVY, LIGHT] {
        assert!(paths.iter().any(|path| path == expected), "{context}: no {expected} in {paths:?}");
    }
    let is_impossible =
        |path: &&String| path.contains("heavy") && (path.contains("light") || path.contains(":33"));
    assert_eq!(paths.iter().find(is_impossible), None, "{context}");
}

/// Returns how many stacks have functions of `calls.mjs`, and those of them in which a function is under another's caller.
fn wrong_calls(stacks: &Stacks) -> (usize, Vec<Vec<&str>>) {
    let is_wanted = |frame: &&Frame| {
        frame.object == "[javascript]" && frame.name == "[unknown]"
            || is_in("calls.mjs", frame) && frame.name.starts_with('_')
    };
    let names = stacks
        .0
        .iter()
        .map(|frames| Vec::from_iter(frames.iter().filter(is_wanted).map(|frame| frame.name.as_str())));
    let chains = Vec::from_iter(names.filter(|names| !names.is_empty() && !names.contains(&"[unknown]")));
    let is_right = |names: &[&str]| {
        names[0] == "_" && names.windows(2).all(|pair| pair[1][..pair[1].len() - 1] == *pair[0])
    };
    (chains.len(), chains.into_iter().filter(|names| !is_right(names)).collect())
}

#[test]
fn javascript_has_its_functions_and_lines_in_every_tier() {
    needs!(Events, Node);
    if cfg!(not(target_arch = "x86_64")) {
        return;
    }
    let scratch = with_programs();
    // The heap can be read only while the process lives, so it waits for a recorder that is behind.
    std::fs::write(scratch.path("linger.js"), "setImmediate(() => setTimeout(() => {}, 700))").unwrap();
    for flags in TIERS {
        scratch.ok(&format!("ferf {RECORD} node {flags} -r ./linger.js split.js 1"));
        let stacks = Stacks::read(&scratch, "");
        has_the_tree_of_split(&stacks, flags);
        assert!(stacks.with("spin").share_with("node::Start") > 50.0, "{flags}");
    }
}

/// Returns the two programs, where any user can run them.
fn both_versions(scratch: &Scratch) -> [&'static str; 2] {
    let tree = needs::runtime("nodejs-22").join("..");
    scratch.ok(&format!("mkdir 22 && cp -a {0}/bin {0}/lib 22", tree.display()));
    // conda-forge's build looks for OpenSSL's settings where it was installed.
    ["node", "env OPENSSL_CONF=/dev/null 22/bin/node"]
}

#[test]
#[ignore = "slow"]
fn a_known_split_holds_for_any_user_started_or_attached() {
    needs!(Root, Node, Runtime("nodejs-22"));
    let scratch = with_programs();
    let versions = both_versions(&scratch);
    open_to_all(&scratch);
    for node in versions {
        for (user, is_attached, workers) in
            [("", false, 0), ("", true, 2), (AS_USER, false, 2), (AS_USER, true, 0)]
        {
            let work = format!("{user} {node} split.js 7 {workers}");
            scratch.ok("rm -f perf.data log");
            scratch.ok(&match is_attached {
                true => format!(
                    "{work} > log & until test -s log; do sleep 0.1; done; {user} ./own {RECORD} -p $!; wait"
                ),
                false => format!("{user} ./own {RECORD} {node} split.js 7 {workers}"),
            });
            let (stacks, context) = (Stacks::read(&scratch, ""), format!("{work}, attached: {is_attached}"));
            has_the_tree_of_split(&stacks, &context);
            let (spinning, whole) = (stacks.with("spin"), stacks.share_whole());
            let (heavy, light) = (spinning.share_with("heavy"), spinning.share_with("light"));
            println!("{context}: {heavy:.1} and {light:.1} of {}, {whole:.2} whole", spinning.0.len());
            assert!(
                (heavy - 75.0).abs() < 2.0 && (light - 25.0).abs() < 2.0,
                "{context}: {heavy} and {light}"
            );
            assert!(whole > 99.0 && stacks.share_with("spin") > 80.0, "{context}: {whole}");
        }
    }
}

#[test]
#[ignore = "slow"]
fn no_caller_is_skipped_in_any_kind_of_call() {
    needs!(Events, Node, Runtime("nodejs-22"));
    let scratch = with_programs();
    for node in ["node".into(), needs::runtime("nodejs-22").join("node").display().to_string()] {
        for flags in TIERS.into_iter().chain(["--no-turbo-inlining"]) {
            scratch.ok(&format!("ferf {RECORD} {node} {flags} calls.mjs 2"));
            let stacks = Stacks::read(&scratch, "");
            let (all, wrong) = wrong_calls(&stacks);
            assert!(all > 1000 && wrong.len() * 200 < all, "{node} {flags}: {wrong:?} of {all}");
            for name in ["[wasm]", "[regexp]", "_wa", "_jaa"] {
                assert!(stacks.with(name).share_with("node::Start") > 95.0, "{node} {flags}: {name}");
            }
            assert!(
                stacks.with("_jaa").paths(|frame| frame.name == "_j").contains(&"_j calls.mjs:28".into())
            );
        }
    }
}

#[test]
#[ignore = "slow"]
fn code_that_takes_the_place_of_freed_code_has_its_own_name() {
    needs!(Events, Node);
    let scratch = scratch();
    let program = "for (let id = 1000; process.cpuUsage().user < 3e6; id++) {
        const inner = new Function(`return function inner${id}(n) { let s = 0; while (n--) s += n % 7; return s }`)()
        new Function('inner', `return function outer${id}() { return inner(400000) + 1 }`)(inner)()
        gc()
    }";
    std::fs::write(scratch.path("churn.js"), program).unwrap();
    scratch.ok(&format!("ferf {RECORD} node --expose-gc churn.js"));
    let stacks = Stacks::read(&scratch, "");
    let id = |frames: &[Frame], prefix| {
        frames.iter().find_map(|frame| frame.name.strip_prefix(prefix)?.parse::<u32>().ok())
    };
    let ids =
        Vec::from_iter(stacks.0.iter().filter_map(|frames| id(frames, "outer").zip(id(frames, "inner"))));
    assert!(ids.len() > 50 && ids.iter().all(|(outer, inner)| outer == inner) && ids.is_sorted(), "{ids:?}");
    assert!(ids[ids.len() - 1].0 > ids[0].0 + 20, "{ids:?}");
}

/// V8 copies its builtins to anonymous memory if it cannot map its file again, as in a container or after an upgrade.
#[test]
#[ignore = "slow"]
fn a_stripped_node_that_runs_a_copy_of_its_builtins_is_read() {
    needs!(Root, Node);
    let scratch = with_programs();
    scratch.ok("strip -o gone $(command -v node)");
    scratch.ok(&format!(
        "ferf {RECORD} sh -c 'exec 3< gone; rm gone; exec /proc/self/fd/3 --no-opt split.js 2'"
    ));
    let stacks = Stacks::read(&scratch, "");
    has_the_tree_of_split(&stacks, "");
    assert!(stacks.with("spin").share_whole() > 99.0);
}
