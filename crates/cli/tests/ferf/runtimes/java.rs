//! HotSpot's interpreted, compiled and inlined methods, and its stubs.

use ferf_testkit::{Scratch, needs, until};

use super::{AS_USER, Frame, Stacks, open_to_all};
use crate::scratch;

const RECORD: &str = "record -N -o perf.data -e cpu-clock:u -F 999 --call-graph unwind";

const HEAVY: &str = "shop.Split.main Split.java:45;shop.Split.work Split.java:39;shop.Split.round Split.java:29;\
    shop.Split.heavy Split.java:21;shop.Split.spin Split.java:16";
const LIGHT: &str = "shop.Split.main Split.java:45;shop.Split.work Split.java:39;shop.Split.round Split.java:30;\
    shop.Split$$Lambda.applyAsLong ??:0;shop.Split.lambda$work$0 Split.java:36;shop.Split.light Split.java:25;\
    shop.Split.spin Split.java:16";

fn with_class(source: &str) -> Scratch {
    let scratch = scratch();
    scratch.ok(&format!("javac --release 17 -d . {}", needs::program(source)));
    scratch
}

/// Returns the command for each version, from where any user can run it.
fn versions(scratch: &Scratch) -> [&'static str; 2] {
    let prefix = needs::runtime("openjdk-21").with_file_name("");
    scratch.ok(&format!("cp -al {0} jdk21 || cp -a {0}/. jdk21", prefix.display()));
    ["java", "jdk21/bin/java"]
}

fn record(scratch: &Scratch, command: &str) -> Stacks {
    scratch.ok(&format!("ferf {RECORD} {command}"));
    Stacks::read(scratch, "")
}

fn is_java(frame: &Frame) -> bool {
    frame.object == "[java]"
}

#[track_caller]
fn has_the_tree_of_split(stacks: &Stacks) {
    let paths = stacks.with("shop.Split.spin").paths(|frame| frame.name.starts_with("shop."));
    for expected in [HEAVY, LIGHT] {
        assert!(paths.iter().any(|path| path == expected), "{expected} is not in {paths:#?}");
    }
    assert!(stacks.with("shop.Split.heavy").with("shop.Split.light").0.is_empty());
}

#[test]
fn interpreted_and_compiled_methods_have_their_callers_and_lines() {
    needs!(Events, Java);
    let scratch = with_class("Split.java");
    // With `-Xbatch`, a method is compiled after so many calls, however busy the machine is.
    for flags in ["-Xint", "-Xbatch -XX:TieredStopAtLevel=1", "-Xbatch"] {
        let stacks = record(&scratch, &format!("java {flags} shop.Split 500"));
        has_the_tree_of_split(&stacks);
        let spinning = stacks.with("shop.Split.spin");
        assert!(spinning.share_whole() > 80.0 && spinning.share_with("call_stub") > 80.0, "{flags}");
        assert!(spinning.0.iter().flatten().any(|frame| frame.object.ends_with("libjli.so")));
    }
}

#[test]
#[ignore = "slow"]
fn shares_hold_in_each_version_for_any_user_started_or_attached() {
    needs!(Events, Root, Java, Runtime("openjdk-21"));
    let scratch = with_class("Split.java");
    open_to_all(&scratch);
    for java in versions(&scratch) {
        for user in ["", AS_USER] {
            // With 16,000 samples, 2 points are six standard deviations.
            let record = format!("{user} ./own {RECORD} -F 3999");
            let java = format!("{java} -XX:-UsePerfData shop.Split 4000");
            let ready = until("grep ready out");
            let attached = format!("{user} {java} > out & {ready}; {record} -p $!; wait");
            for line in [format!("{record} {java}"), attached] {
                scratch.ok(&format!("rm -f perf.data* out; {line}"));
                let stacks = Stacks::read(&scratch, "");
                has_the_tree_of_split(&stacks);
                let heavy = stacks.with("shop.Split.spin").share_with("shop.Split.heavy");
                let whole = stacks.share_whole();
                println!("{heavy:.1}% heavy and {whole:.2}% whole: {line}");
                assert!((73.0..77.0).contains(&heavy) && whole > 99.0);
            }
        }
    }
}

#[test]
#[ignore = "slow"]
fn stubs_exceptions_and_native_calls_have_their_callers() {
    needs!(Events, Java, Runtime("openjdk-21"));
    let scratch = with_class("Restless.java");
    for java in versions(&scratch) {
        for flag in ["-XX:+UseG1GC", "-XX:+UseZGC", "-XX:TieredStopAtLevel=1"] {
            let stacks = record(&scratch, &format!("{java} {flag} Restless stubs 3000"));
            assert!(stacks.share_whole() > 98.0, "{java} {flag}: {}", stacks.share_whole());
            for (callee, caller) in [
                ("vtable chunks", "Restless.dispatch"),
                ("Restless.fail", "Restless.exceptions"),
                ("java.util.zip.Deflater.deflateBytesBytes", "Restless.compress"),
            ] {
                let share =
                    stacks.with(callee).with(caller).0.len() as f64 / stacks.with(callee).0.len() as f64;
                assert!(share > 0.9, "{java} {flag}: {caller} has {share} of {callee}");
            }
        }
    }
}

/// Records classes that replace each other. `meanwhile` runs again and again, with the recorder's id in `$ferf`.
#[track_caller]
fn record_unloading(scratch: &Scratch, java: &str, mode: &str, meanwhile: &str) -> Stacks {
    scratch.ok(&format!(
        "ferf {RECORD} {java} -Xmx16m Restless {mode} 1500 & ferf=$!
         while kill -0 $ferf 2> /dev/null; do {meanwhile}; sleep 0.01; done; wait $ferf"
    ));
    let stacks = Stacks::read(scratch, "");
    for (method, other) in [("workOfEven", "Restless.odd"), ("workOfOdds", "Restless.even")] {
        let misnamed = stacks.with(&format!("Restless$Plugin.{method}")).with(other);
        assert_eq!(misnamed.0.len(), 0, "{java}: {method} under {other}");
    }
    stacks
}

/// This keeps the recorder behind by more than a class's life.
const STARVE: &str = "{ kill -STOP $ferf; sleep 0.07; kill -CONT $ferf; } 2> /dev/null || true";

#[test]
fn a_recorder_that_is_behind_never_names_a_class_after_its_successor() {
    needs!(Events, Java);
    let scratch = with_class("Restless.java");
    let stacks = record_unloading(&scratch, "java -XX:+UseSerialGC", "unloading", STARVE);
    assert!(!stacks.with("Restless.main").0.is_empty());
    let warnings = scratch.ok("ferf report --stdio").err;
    assert!(warnings.contains("code that the JVM may have freed"), "{warnings}");
}

#[test]
#[ignore = "slow"]
fn a_class_in_the_place_of_an_unloaded_one_has_its_own_names() {
    needs!(Events, Java, Runtime("openjdk-21"));
    let scratch = with_class("Restless.java");
    for java in versions(&scratch) {
        for flags in ["-XX:+UseSerialGC", "-XX:+UseG1GC -XX:-UsePerfData", "-XX:+UseZGC"] {
            let java = format!("{java} {flags}");
            record_unloading(&scratch, &java, "unloading", STARVE);
            let stacks = record_unloading(&scratch, &java, "unloading-busily", "true").with("Restless.even");
            let [named, unknown] =
                ["Restless$Plugin.workOfEven", "[unknown]"].map(|name| stacks.share_with(name));
            println!("{java}: {named:.1}% named and {unknown:.1}% unknown");
            assert!(named > 2.0 * unknown, "{java}");
        }
    }
}

#[test]
#[ignore = "slow"]
fn a_deoptimized_frame_keeps_its_inlined_methods() {
    needs!(Events, Java, Runtime("openjdk-21"));
    let scratch = with_class("Restless.java");
    for java in versions(&scratch) {
        let flags = "-Xbatch -XX:CompileCommand=dontinline,Restless::disprove";
        let stacks =
            record(&scratch, &format!("{java} {flags} Restless deoptimizing 0")).with("Restless.disprove");
        assert!(
            stacks.share_whole() > 98.0
                && stacks.with("Restless.assume").share_with("Restless.inlined") > 98.0
        );
    }
}

#[test]
#[ignore = "slow"]
fn a_virtual_thread_is_shown_on_top_of_its_carrier() {
    needs!(Events, Java, Runtime("openjdk-21"));
    let scratch = with_class("Restless.java");
    let java = needs::runtime("openjdk-21").join("java");
    let stacks =
        record(&scratch, &format!("{} Restless virtual 2000", java.display())).with("Restless.yielding");
    assert!(
        stacks.share_whole() > 98.0
            && stacks.share_with("java.util.concurrent.ForkJoinWorkerThread.run") > 98.0
    );
    // A thread that has yielded gets its frames back a few at a time.
    assert!(stacks.paths(is_java).iter().any(|path| path.contains("return barrier")));
}
