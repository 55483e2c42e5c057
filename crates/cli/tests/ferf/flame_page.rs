//! The page and the picture in Chromium. The cases are in `crates/tools/src/flame/page/tests`.

use ferf_testkit::{Named, needs};

use crate::flame::{ESCAPES, FLAME, MARKUP, with_stories};

#[test]
fn clicks_and_keys_do_what_they_should_in_chromium() {
    needs!(Chromium);
    let scratch = with_stories();
    let mut deep = Named::new(&scratch.path("deep.data"), &[(50, "deep")]);
    deep.sample(10, 50, 0, 1000, &(0..5000).map(|depth| format!("level{depth}")).collect::<Vec<_>>());
    (0..1000).for_each(|number| deep.sample(10, 50, 0, 1, &[format!("small{number}")]));
    deep.finish();
    crate::folding::fabricate(&scratch);
    let odd = format!("-i odd.data --title '{MARKUP}{ESCAPES}'");
    for (file, flags) in [
        ("plain.html", ""),
        ("plain.svg", ""),
        ("diff.html", "--diff base.data"),
        ("empty.html", "--comms nobody"),
        ("deep.html", "-i deep.data"),
        ("python.html", "-i python.data"),
        ("odd.html", &odd),
        ("odd.svg", &odd),
    ] {
        scratch.ok(&format!("{FLAME} {flags} -o {file}"));
    }
    let ran =
        scratch.run(&format!("timeout 300 node '{}'", needs::page().join("tests/page.test.js").display()));
    assert!(ran.status.success() && ran.out.contains("# fail 0"), "{}{}", ran.out, ran.err);
}
