//! Without stored names, a file gives names only if it is the one that was mapped.

use ferf_abi::Endian;
use ferf_testkit::{Fabricator, Scratch, needs};

use crate::stored_names::with_elusive;
use crate::{DROP_NAMES, PERF_RECORD, json_rows, samples_of, scratch};

/// perf's recordings, those of a pipe and those that opt out hold no names.
fn recorders() -> [String; 3] {
    [
        format!("{PERF_RECORD} -N -o perf.data"),
        "ferf record -q -o - > perf.data".into(),
        "ferf record -q -B -o perf.data".into(),
    ]
}

fn compile_without_id(scratch: &Scratch, function: &str, name: &str) {
    scratch.compile("calls.c", &format!("-Dleaf={function} -Wl,--build-id=none"));
    scratch.ok(&format!("mv calls {name}"));
}

#[test]
fn a_program_without_a_build_id_that_has_changed_gives_no_names_and_the_fix_works() {
    needs!(Perf);
    let scratch = scratch();
    compile_without_id(&scratch, "really_ran", "first");
    compile_without_id(&scratch, "never_ran", "second");
    // The last two put a file there that is older than the recording, and the very last may get the same inode number.
    let changes = ["sleep 0.05; cp second app", "cp -p second new; mv new app", "rm app; cp -p second app"];
    for (record, change) in recorders().iter().flat_map(|record| changes.map(|change| (record, change))) {
        scratch.ok(&format!("rm -f app; cp first app; {record} -e cpu-clock:u ./app tree 30"));
        let unchanged = scratch.ok("ferf report");
        assert!(
            unchanged.out.contains("really_ran") && !unchanged.err.contains("/app"),
            "{record}: {unchanged:?}"
        );
        let ran = scratch.ok(&format!("{change}; ferf report"));
        assert!(
            !ran.out.contains("_ran") && ran.err.contains("app has been changed or replaced"),
            "{record}, {change}: {ran:?}"
        );
        assert!(
            scratch
                .out("mkdir -p root$PWD; cp first root$PWD/app; ferf report --symfs root")
                .contains("really_ran")
        );
        assert!(scratch.out("cp first new; mv new app; ferf report --symfs /").contains("really_ran"));
    }
}

#[test]
fn diff_shows_no_false_regression_for_a_rebuilt_program_without_a_build_id() {
    needs!(Events);
    let scratch = scratch();
    for (function, file) in [("before", "old"), ("after", "new")] {
        compile_without_id(&scratch, function, "app");
        scratch.ok(&format!("ferf record -q -e cpu-clock:u -o {file} ./app tree 50"));
    }
    let diff = scratch.out("ferf diff old new");
    assert!(diff.contains("before") && diff.contains("after"), "{diff}");
    let bare = scratch.ok(&format!("{DROP_NAMES} old; ferf diff old new"));
    assert!(bare.err.contains("changed or replaced") && !bare.out.contains("before"), "{bare:?}");
    assert_eq!(samples_of(&json_rows(&scratch, "-i old"), "symbol", "after"), 0);
}

#[test]
fn a_map_from_before_its_process_began_is_not_used() {
    needs!(Perf);
    let scratch = with_elusive();
    for record in recorders().into_iter().chain(["ferf record -q -N -o perf.data".into()]) {
        let ran = |age: &str| {
            scratch.ok(&format!(
                "{record} -e cpu-clock:u ./elusive library replace
                 read -r pid address < <(ferf script -F pid,ip,dso 2> /dev/null | grep /tmp/perf- | tail -1 | awk '{{ print $1, $2 }}')
                 map=/tmp/perf-$pid.map; echo $address 1 listed > $map; touch -d '{age}' $map
                 ferf report; ferf report --symfs / > vouched; rm $map"
            ))
        };
        assert!(ran("now").out.contains("[.] listed"), "{record}");
        let stale = ran("1 minute ago");
        assert!(
            !stale.out.contains("listed") && stale.err.contains("another process that had the same pid"),
            "{record}: {stale:?}"
        );
        assert!(scratch.out("cat vouched").contains("[.] listed"));
    }
}

#[test]
fn a_program_that_copies_its_code_keeps_its_names_in_perfs_recording() {
    needs!(Perf);
    let scratch = with_elusive();
    for flags in ["", "-d"] {
        scratch.ok(&format!("{PERF_RECORD} -N -o perf.data -e cpu-clock:u {flags} ./elusive copy"));
        let rows = json_rows(&scratch, "");
        assert!(rows[0]["dso"] == "elusive" && rows[0]["symbol"] == "spin", "{flags}: {rows:?}");
    }
}

#[test]
fn precompiled_dotnet_code_gets_the_advice_that_names_it() {
    let scratch = scratch();
    scratch.ok("printf 'MZ\\x90\\0' > System.Private.CoreLib.dll");
    let mut file = Fabricator::new(&scratch.path("perf.data"), Endian::Native, false, None);
    file.mmap(1, 7, 0x10000, scratch.path("System.Private.CoreLib.dll").to_str().unwrap());
    file.sample(2, 7, 0, 1, &[0x10004]);
    file.finish();
    let said = scratch.ok("ferf report").err;
    assert!(said.contains("DOTNET_ReadyToRun=0") && !said.contains("--symfs"), "{said}");
}

#[test]
fn the_share_of_samples_without_names_is_of_their_own_event() {
    let scratch = scratch();
    let mut file = Fabricator::new(&scratch.path("perf.data"), Endian::Native, false, None);
    file.mmap(1, 7, 0x10000, "/gone");
    (0..3).for_each(|_| file.sample(2, 7, 0, 1, &[0x10004]));
    file.sample(2, 7, 0, 1, &[0x90000]);
    (0..46).for_each(|_| file.sample(2, 7, 1, 1, &[0x90000]));
    file.finish();
    for command in ["report", "script", "data convert -f --to-json out", "data convert -f --to-firefox out"] {
        let said = scratch.ok(&format!("ferf {command}")).err;
        assert!(said.contains("(75.00% of the samples of first)"), "{command}: {said}");
    }
}
