//! The cap on what `record` keeps in the cache.

use ferf_testkit::{Scratch, needs};

use crate::scratch;

/// Programs `a` to `f` of 2 MiB each, which map no library, and a cache with room for three and the vDSO.
fn with_programs() -> Scratch {
    let scratch = scratch();
    scratch.compile("calls.c", "-static -Wl,--build-id=0x0123456789abcdef0123456789abcdef01234567");
    scratch.ok(r"for name in a b c d e f; do
            perl -0777 -pe 's/\x01\x23\x45\x67\x89\xab\xcd\xef/'$name'1234567/' calls > $name
            truncate -s 2M $name; chmod +x $name
          done; ferf config buildid.max-size=6.5M");
    scratch
}

const RECORD: &str = "ferf record -e cpu-clock:u";

/// Returns what `record` said.
fn record(scratch: &Scratch, programs: &str) -> String {
    scratch.ok(&format!("for name in {programs}; do {RECORD} -o perf.data ./$name tree 10 || exit; done")).err
}

fn cached(scratch: &Scratch) -> String {
    scratch.out("ferf buildid-cache -l | sed -n 's|.*/\\(.\\)$|\\1|p' | sort | tr -d '\\n'")
}

#[test]
fn the_least_recently_recorded_goes_first() {
    needs!(Events);
    let scratch = with_programs();
    record(&scratch, "a b c a d");
    assert_eq!(cached(&scratch), "acd");
    scratch.ok("test -x b && test ! -e .debug$PWD/b; ferf config buildid.max-size=2.5M");
    record(&scratch, "c");
    assert_eq!(cached(&scratch), "c");
    scratch.ok("ferf config buildid.max-size=unlimited");
    record(&scratch, "a b d e");
    assert_eq!(cached(&scratch), "abcde");
}

#[test]
fn what_perf_or_the_user_added_is_neither_counted_nor_evicted() {
    needs!(Perf);
    for adopt in [
        "ferf buildid-cache -a a",
        "ferf buildid-cache -u a",
        "perf buildid-cache -a a",
        "ferf archive && tar xf perf.data.tar.bz2 -C .debug",
    ] {
        let scratch = with_programs();
        scratch.ok("perf buildid-cache -a f; ferf config buildid.max-size=4.5M");
        record(&scratch, "f b a");
        scratch.ok(adopt);
        record(&scratch, "c");
        assert_eq!(cached(&scratch), "abcf", "{adopt}");
        record(&scratch, "d e");
        assert_eq!(cached(&scratch), "adef", "{adopt}");
    }
}

#[test]
fn what_has_no_room_is_named_and_evicts_nothing() {
    needs!(Events);
    let scratch = with_programs();
    scratch.ok("truncate -s 7M b");
    let said = record(&scratch, "a b");
    assert!(said.contains("/b (7.00 MiB) is not kept") && said.contains("buildid.max-size"), "{said}");
    assert_eq!(cached(&scratch), "a");
    assert_eq!(scratch.ok(&format!("{RECORD} -q -o perf.data ./b tree 10")).err, "");
}

#[test]
fn a_recording_never_evicts_its_own_files() {
    needs!(Events);
    let scratch = with_programs();
    record(&scratch, "a b c");
    // The shell is not the recording's to store.
    scratch.ok("ferf buildid-cache -a /bin/sh,$(ldd /bin/sh | grep -o '/[^ ]*' | paste -sd,)");
    let all = "for name in a d e f; do ./$name tree 10; done";
    // On one CPU, the mappings are stored in the order that they were made.
    let pinned = "taskset -c $(awk '/Cpus_allowed_list/ { print $2 + 0 }' /proc/self/status)";
    let said = scratch.ok(&format!("{pinned} {RECORD} -o perf.data /bin/sh -c '{all}'")).err;
    assert_eq!(cached(&scratch), "ade");
    assert!(said.contains("/f (2.00 MiB) is not kept") && said.contains("other files"), "{said}");
}

#[test]
fn recorders_at_once_keep_to_the_cap() {
    needs!(Events);
    let scratch = with_programs();
    let said = scratch
        .ok(&format!("for name in a b c d e f; do {RECORD} -o $name.data ./$name tree 30 & done; wait"));
    assert!(!said.err.contains("cannot"), "{}", said.err);
    assert_eq!(cached(&scratch).len(), 3);
    assert_eq!(scratch.out("find .debug -name elf | wc -l"), "3\n");
}

#[test]
fn the_ledger_is_read_as_documented_and_a_damaged_line_evicts_nothing() {
    needs!(Events);
    let scratch = with_programs();
    scratch.ok(
        r#"ferf buildid-cache -a a,b,c
           line() { id=$(ferf buildid-list -i $1); echo "$id 2097152 $(stat -c %.9Y .debug/.build-id/${id:0:2}/${id:2} | tr -d .)"; }
           { line c | cut -c-30; printf '\377 ../.. 1\n\n'; echo "$(line b) later"; line a; line b; } > .debug/.ferf-ledger"#,
    );
    record(&scratch, "d e");
    assert_eq!(cached(&scratch), "bcde");
}

#[test]
fn the_only_copy_of_a_file_stays_while_a_recording_needs_it() {
    needs!(Events);
    let scratch = with_programs();
    scratch.ok(&format!("{RECORD} -o kept ./a tree 30; rm a; mv kept renamed"));
    // One that was never recorded here is in use once it has been read.
    scratch.ok(&format!(
        "{RECORD} -o first ./b tree 30; rm b; mkdir far; cp first far/copy; rm first; ferf report -i far/copy"
    ));
    record(&scratch, "c d e");
    assert_eq!(cached(&scratch), "abe");
    assert!(scratch.out("ferf annotate --stdio -i renamed leaf").contains("ret"));

    let said = record(&scratch, "f");
    assert!(!said.contains("above its cap"), "{said}");
    scratch.ok("ferf config buildid.max-size=2.5M");
    let said = record(&scratch, "f");
    assert!(said.contains("stays above its cap") && said.contains("far/copy and 1 more"), "{said}");
    scratch.ok("rm renamed far/copy");
    assert!(!record(&scratch, "f").contains("above its cap"));
    assert_eq!(cached(&scratch), "f");
}

#[test]
fn an_evicted_file_is_called_that_and_its_fix_works() {
    needs!(Events);
    let scratch = with_programs();
    scratch.ok(&format!("{RECORD} -o old ./a tree 30; ferf config buildid.max-size=2.5M"));
    record(&scratch, "b");
    let ran = scratch.run("mv a saved; ferf annotate --stdio -i old leaf");
    assert!(
        ran.err.contains("the cache has evicted its copy") && ran.err.contains("buildid-cache -a"),
        "{ran:?}"
    );
    assert!(scratch.out("ferf report -i old").contains("[.] leaf"));
    assert!(scratch.out("ferf buildid-cache -a saved; ferf annotate --stdio -i old leaf").contains("ret"));
}
