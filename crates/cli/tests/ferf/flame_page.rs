//! The page and the picture in Chromium. The cases are in `crates/tools/src/flame/page/tests`.

use ferf_abi::{Endian, RuntimeFrame};
use ferf_testkit::{Fabricator, Named, Scratch, needs};

use crate::flame::{ESCAPES, FLAME, MARKUP, with_stories};

/// Writes `tall.data`, which lasts 10 s. A fifth is in `buried`, 80 calls down. `scattered` has 3%, under 300 callers
/// that are too narrow to draw. The rest is in `wide`.
fn write_tall(scratch: &Scratch) {
    let mut file = Named::new(&scratch.path("tall.data"), &[(60, "tall"), (61, "tall")]);
    let tower: Vec<String> = (0..80).map(|depth| format!("floor{depth}")).chain(["buried".into()]).collect();
    for tick in 0..1000 {
        let (time, pid) = (1_000_000 + 10_000 * tick, 60 + (tick % 2) as i32);
        file.sample(time, pid, 0, 20, &tower);
        file.sample(time, pid, 0, 77, &["wide"]);
        if tick < 300 {
            file.sample(time, pid, 0, 10, &[&format!("caller{tick}"), "scattered"]);
        }
    }
    file.finish();
}

/// Writes `lines.data` and its `app.py`. `serve` has 10 samples on line 2. Then it calls `parse` from line 3 for 60,
/// which are on line 21. Then another thread has 30 on line 2, under `serve` on line 3.
fn write_lines(scratch: &Scratch) {
    let text: String = (1..=40).map(|number| format!("\tstep{number}() # {MARKUP}\n")).collect();
    std::fs::write(scratch.path("app.py"), text).unwrap();
    let mut file = Fabricator::new(&scratch.path("lines.data"), Endian::Native, false, None);
    for (pid, command) in [(7, "python"), (8, "other")] {
        file.comm(1, pid, command);
        file.mmap(1, pid, 0x1_0000, "/gone/interpreter");
    }
    file.runtime_function(0, "serve", "app.py");
    file.runtime_function(1, "parse", "app.py");
    let at = |function, line| RuntimeFrame { function, line }.address();
    for tick in 0..100 {
        let (pid, stack) = match tick {
            ..10 => (7, vec![0x1_0010, at(0, 2)]),
            10..70 => (7, vec![0x1_0010, at(1, 21), at(0, 3)]),
            _ => (8, vec![0x1_0010, at(0, 2), at(0, 3)]),
        };
        file.sample(1_000_000 + 10_000 * tick, pid, 0, 1, &stack);
    }
    file.finish();
}

/// Runs one file of cases on the pages that are in `scratch`.
pub fn run_cases(scratch: &Scratch, name: &str) {
    let cases = needs::page().join(format!("tests/{name}.test.js"));
    let ran = scratch.run(&format!("timeout 300 node '{}'", cases.display()));
    assert!(ran.status.success() && ran.out.contains("# fail 0"), "{}{}", ran.out, ran.err);
}

#[test]
fn source_text_is_in_the_page_only_on_request_and_only_near_samples() {
    let scratch = crate::scratch();
    write_lines(&scratch);
    let page = |flags: &str| scratch.ok(&format!("ferf flame -i lines.data -o - {flags}"));
    assert!(!page("").out.contains("step2()"));
    let has = |page: &str, lines: [u32; 4]| lines.map(|number| page.contains(&format!("step{number}()")));
    assert_eq!(has(&page("--source").out, [7, 8, 21, 26]), [true, false, true, false]);
    assert_eq!(has(&page("--source --comms other").out, [2, 7, 8, 21]), [true, true, false, false]);

    scratch.ok("mkdir moved; mv app.py moved");
    assert!(page("--source").err.contains("app.py: the source cannot be read"));
    assert!(page("--source --prefix moved").out.contains("step2()"));
    scratch.ok("echo short > app.py");
    assert!(page("--source").err.contains("app.py: the source was changed"));
    for (flags, cause) in [("--source --svg", "only the page"), ("--prefix moved", "requires --source")] {
        let ran = scratch.run(&format!("ferf flame -i lines.data {flags}"));
        assert!(!ran.status.success() && ran.err.contains(cause), "{flags}: {}", ran.err);
    }
}

#[test]
fn a_compiled_program_has_its_lines() {
    needs!(Events);
    let scratch = crate::with_stacks("");
    let page = scratch.out("ferf flame -e cpu-clock:u --no-buildid-cache --source -o - ./stacks tree 100");
    assert!(page.contains("handed on here"));
}

#[test]
fn clicks_and_keys_do_what_they_should_in_chromium() {
    needs!(Chromium);
    let scratch = with_stories();
    let mut deep = Named::new(&scratch.path("deep.data"), &[(50, "deep")]);
    deep.sample(10, 50, 0, 1000, &(0..5000).map(|depth| format!("level{depth}")).collect::<Vec<_>>());
    (0..1000).for_each(|number| deep.sample(10, 50, 0, 1, &[format!("small{number}")]));
    deep.finish();
    crate::folding::fabricate(&scratch);
    write_tall(&scratch);
    write_lines(&scratch);
    let odd = format!("-i odd.data --title '{MARKUP}{ESCAPES}'");
    for (file, flags) in [
        ("plain.html", ""),
        ("plain.svg", ""),
        ("diff.html", "--diff base.data"),
        ("same.html", "-i tall.data --diff tall.data"),
        ("part.html", "--diff base.data --time 1,1.5"),
        ("tall.html", "-i tall.data"),
        ("tall.svg", "-i tall.data"),
        ("lines.html", "-i lines.data --source"),
        ("empty.html", "--comms nobody"),
        ("deep.html", "-i deep.data"),
        ("python.html", "-i python.data"),
        ("odd.html", &odd),
        ("odd.svg", &odd),
    ] {
        scratch.ok(&format!("{FLAME} {flags} -o {file}"));
    }
    for cases in ["page", "navigation", "functions"] {
        run_cases(&scratch, cases);
    }
}
