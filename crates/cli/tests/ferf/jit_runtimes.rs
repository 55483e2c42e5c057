//! Real runtimes, with and without their flags.

use ferf_testkit::{Scratch, needs};

use crate::{PERF_RECORD, scratch};

/// A `Tidy` removes the files that the recorded processes left in `/tmp`.
struct Tidy(Scratch);

impl Tidy {
    fn record(&self, line: &str) {
        self.0.ok(&format!("{line}; ferf script -G -F pid | sort -u >> pids"));
    }

    /// Returns the frames in generated code that `script` prints.
    fn frames(&self, script: &str) -> Vec<String> {
        let text = self.0.out(&format!("{script} -F ip,sym,dso"));
        let generated = text.lines().filter(|line| line.contains("(/tmp/perf-") || line.contains("/jitted-"));
        generated
            .map(|line| line.trim().split_once(' ').unwrap().1.rsplit_once(" (").unwrap().0.to_owned())
            .collect()
    }

    #[track_caller]
    fn names_the_code(&self, function: &str) {
        let frames = self.frames("ferf script");
        let nameless = frames.iter().filter(|name| *name == "[unknown]").count();
        assert!(20 * nameless < frames.len(), "{nameless} of {}", frames.len());
        assert!(frames.iter().any(|name| name.contains(function)));
        assert!(!self.0.ok("ferf report").err.contains("no map file"));
    }

    #[track_caller]
    fn advises(&self, flag: &str) {
        assert_eq!(self.0.ok("ferf report").err.matches(flag).count(), 1);
    }
}

impl Drop for Tidy {
    fn drop(&mut self) {
        self.0.run("for pid in $(cat pids); do rm -f /tmp/perf-$pid.map /tmp/jit-$pid.dump /tmp/jitted-$pid-*.so; done");
    }
}

fn with_program(name: &str, text: &str) -> Tidy {
    let scratch = scratch();
    std::fs::write(scratch.path(name), text).unwrap();
    Tidy(scratch)
}

#[test]
#[ignore = "slow"]
fn node_code_has_names_from_a_map_or_a_dump() {
    needs!(Perf, Node);
    let program = "function fib(n) { return n < 2 ? n : fib(n - 1) + fib(n - 2) }
        for (let i = 0; i < 300; i++) {
            fib(24), new Function('n', `let s = 0; while (n--) s += n % ${i + 2}; return s`)(300000)
            if (i % 20 == 0) gc()
        }";
    let tidy = with_program("work.js", program);
    tidy.record("ferf record -N -o perf.data node --expose-gc work.js");
    tidy.advises("node --perf-basic-prof");
    for flag in ["--perf-basic-prof", "--perf-prof"] {
        tidy.record(&format!("ferf record -N -o perf.data node --expose-gc {flag} work.js"));
        tidy.names_the_code("fib");
        tidy.record(&format!(
            "ferf record -N -o perf.data --call-graph unwind node --expose-gc {flag} work.js"
        ));
        tidy.names_the_code("fib");
    }
    // Without a flag, a recorder that unwinds reads the names from the process.
    tidy.record("ferf record -N -o perf.data --call-graph unwind node --expose-gc work.js");
    assert!(tidy.0.out("ferf script -F ip,sym,dso").contains(" fib ([javascript])"));
    tidy.record(&format!("{PERF_RECORD} -N -o perf.data -k 1 node --expose-gc --perf-prof work.js"));
    let perfs = tidy.frames("perf inject -j -i perf.data -o perfs; perf script -i perfs");
    assert_eq!(tidy.frames("ferf script"), perfs);
    assert_eq!(tidy.frames("ferf inject -j -i perf.data -o ferfs; perf script -i ferfs"), perfs);
    let lines = tidy.0.out("readelf -wL $(grep -l 'JS:\\*fib' jitted-*.so | tail -1) | awk '$3 ~ /^0x/ && $2 != \"-\" { print $1, $2 }'");
    assert!(lines.lines().count() > 1 && lines.lines().all(|line| line.ends_with("work.js 1")), "{lines}");
}

#[test]
#[ignore = "slow"]
fn java_code_has_names_from_a_map() {
    needs!(Events, Java);
    let program = "class Work {
        static int fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }
        public static void main(String[] words) { System.out.println(fib(42)); }
    }";
    let tidy = with_program("Work.java", program);
    tidy.record("javac Work.java; ferf record -N -o perf.data -g java Work");
    tidy.advises("-XX:+DumpPerfMapAtExit");
    let flags = "-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit -XX:+PreserveFramePointer";
    tidy.record(&format!("ferf record -N -o perf.data -g java {flags} Work"));
    tidy.names_the_code("Work.fib");
    // Where ferf unwinds, it reads the names from the JVM.
    tidy.record("ferf record -N -o perf.data -e cpu-clock:u --call-graph unwind java Work");
    assert!(tidy.0.out("ferf script -F ip,sym,dso").contains("Work.fib ([java])"));
}

#[test]
#[ignore = "slow"]
fn python_functions_have_names_from_a_map_or_a_dump() {
    needs!(Perf, Python);
    let tidy =
        with_program("work.py", "def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)\nfib(31)\n");
    let python = ferf_testkit::needs::python();
    let python = python.display();
    tidy.record(&format!("ferf record -N -o perf.data {python} work.py"));
    assert!(!tidy.0.ok("ferf report").err.contains("-X perf"));
    tidy.record(&format!("ferf record -N -o perf.data -g {python} work.py"));
    tidy.advises("run `python -X perf`");
    for option in ["perf", "perf_jit"] {
        tidy.record(&format!("ferf record -N -o perf.data -g -F 9999 {python} -X {option} work.py"));
        tidy.names_the_code("py::fib");
    }
    tidy.record(&format!(
        "ferf record -N -o perf.data -F 200 --call-graph dwarf {python} -X perf_jit work.py"
    ));
    let stacks = tidy.0.out("ferf inject -j -i perf.data -o injected; perf script -i injected --no-inline");
    assert!(stacks.split("\n\n").any(|stack| stack.matches("py::fib").count() > 5), "{stacks}");
    for (method, option) in [("dwarf,32768", "perf_jit"), ("unwind", "perf_jit"), ("unwind", "perf")] {
        tidy.record(&format!("ferf record -N -o perf.data -e cpu-clock:u -F 999 --call-graph {method} {python} -X {option} work.py"));
        let stacks = tidy.0.out("ferf script --no-inline");
        let in_fib = || stacks.split("\n\n").filter(|stack| stack.contains("py::fib"));
        let whole =
            in_fib().filter(|stack| stack.contains("py::<module>") && stack.contains(" _start+")).count();
        let all = in_fib().count();
        assert!(all > 50 && whole * 100 >= all * 99, "{method} {option}: {whole} of {all}");
    }
}
