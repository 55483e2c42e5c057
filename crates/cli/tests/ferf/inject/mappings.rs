//! Build ids in mmap records, and those that the user gives.

use std::collections::BTreeSet;

use ferf_abi::Endian;
use ferf_testkit::{Fabricator, Scratch, needs};

use crate::jit::{FAST, names, with_jit};
use crate::{PERF_RECORD, scratch, with_calls};

/// Returns the files that are mapped in user space, each with its id if the record has one.
fn mapped(scratch: &Scratch, script: &str) -> BTreeSet<(String, Option<String>)> {
    let text = scratch.out(&format!("{script} --show-mmap-events -G -F tid"));
    let maps = text.lines().filter(|line| line.contains("PERF_RECORD_MMAP") && !line.contains(" -1/"));
    let file = |line: &str| {
        let id = line.split(['<', '>']).nth(1).map(str::to_owned);
        Some((line.rsplit_once(" /")?.1.rsplit('/').next()?.to_owned(), id))
    };
    maps.filter_map(file).collect()
}

fn id_of(scratch: &Scratch, file: &str) -> Option<String> {
    Some(scratch.out(&format!("readelf -n {file} | sed -n 's/.*Build ID: //p'")).trim().to_owned())
}

/// Makes a recording of four copies of `calls`, of which only `unused` has no sample in it.
fn with_four_programs() -> Scratch {
    let scratch = with_calls();
    let mut file = Fabricator::new(&scratch.path("perf.data"), Endian::Swapped, false, None);
    for (name, start) in
        [("sampled", 0x10000), ("caller", 0x20000), ("unused", 0x30000), ("inherited", 0x40000)]
    {
        scratch.ok(&format!("cp calls {name}"));
        file.mmap(1, 7, start, scratch.path(name).to_str().unwrap());
    }
    file.fork(2, 7, 8);
    file.sample(3, 7, 0, 1, &[0x11000, 0x21000]);
    file.sample(4, 8, 0, 1, &[0x41000]);
    file.finish();
    scratch
}

#[test]
fn only_the_mappings_that_samples_need_are_kept() {
    let scratch = with_four_programs();
    let with_ids =
        |names: &str| names.split(' ').map(|name| (name.to_owned(), id_of(&scratch, "calls"))).collect();
    for (flag, kept) in
        [("-B", "sampled caller inherited"), ("--mmap2-buildid-all", "sampled caller inherited unused")]
    {
        scratch.ok(&format!(
            "ferf inject {flag} -i perf.data -o copy; cat perf.data | ferf inject {flag} | cat > piped"
        ));
        for script in ["ferf script -i copy", "ferf script -i piped"] {
            assert_eq!(mapped(&scratch, script), with_ids(kept), "{flag}");
            assert_eq!(scratch.out(script), scratch.out("ferf script"), "{flag}");
        }
    }
}

#[test]
fn the_ids_in_mappings_are_those_that_perf_puts_there() {
    needs!(Perf);
    let scratch = with_calls();
    scratch.ok(&format!("{PERF_RECORD} -B --no-buildid-mmap -e cpu-clock:u -g -o perf.data ./calls tree 60"));
    assert!(mapped(&scratch, "perf script").contains(&("calls".to_owned(), None)));
    scratch.ok("for tool in perf ferf; do $tool inject --mmap2-buildid-all -i perf.data -o by-$tool; done");
    assert_eq!(mapped(&scratch, "perf script -i by-ferf"), mapped(&scratch, "perf script -i by-perf"));
    scratch.ok("ferf inject -B -i perf.data -o copy");
    assert!(
        mapped(&scratch, "perf script -i copy").contains(&("calls".to_owned(), id_of(&scratch, "calls")))
    );
    assert_eq!(scratch.out("perf script --dsos calls -i copy"), scratch.out("perf script --dsos calls"));
}

#[test]
fn dropping_mappings_loses_no_generated_code() {
    needs!(Events);
    let scratch = with_jit();
    scratch.ok(&format!("ferf record -N -o perf.data {FAST} ./jit dump fork"));
    let direct = names(&scratch, "ferf script");
    assert!(direct.len() > 15);
    for flags in ["-B", "-B -b -j"] {
        scratch.ok(&format!("ferf inject {flags} -i perf.data -o copy"));
        assert_eq!(names(&scratch, "ferf script -i copy"), direct, "{flags}");
    }
}

#[test]
fn a_known_id_takes_the_place_of_the_files() {
    let scratch = with_four_programs();
    let listed = |flags: &str| {
        scratch.out(&format!("ferf inject {flags} -i perf.data -o copy; ferf buildid-list -i copy"))
    };
    let ids = listed("-b --known-build-ids \"0123abcd $PWD/sampled, 4567 $PWD/caller\"");
    let id_in = |list: &str, name: &str| {
        list.lines()
            .find(|line| line.ends_with(name))
            .and_then(|line| line.split(' ').next())
            .map(str::to_owned)
    };
    assert_eq!(
        [id_in(&ids, "/sampled"), id_in(&ids, "/caller")],
        ["0123abcd", "4567"].map(|id| Some(id.to_owned()))
    );
    assert_eq!(id_in(&ids, "/inherited"), id_of(&scratch, "calls"));
    std::fs::write(scratch.path("list"), ids.clone() + "       [vdso]\n").unwrap();
    scratch.ok("rm sampled caller inherited");
    assert_eq!(listed("-b --known-build-ids file://list"), ids);
    scratch.ok("ferf inject -B --known-build-ids file://list -i perf.data -o copy");
    assert!(
        mapped(&scratch, "ferf script -i copy").contains(&("caller".to_owned(), Some("4567".to_owned())))
    );

    for pair in ["123 /a", "12xy /a", "1234", "/a"] {
        scratch.fails(
            &format!("ferf inject -b --known-build-ids '{pair}' -i perf.data -o copy"),
            129,
            "is not a build id",
        );
    }
    scratch.fails("ferf inject --known-build-ids '12 /a' -i perf.data -o copy", 129, "add -b");
    assert!(
        scratch
            .ok("ferf inject -b --known-build-ids '12 /a' -i perf.data -o copy")
            .err
            .contains("no path in")
    );
}

#[test]
fn a_missing_file_keeps_its_mapping_as_it_is() {
    let scratch = scratch();
    let mut file = Fabricator::new(&scratch.path("perf.data"), Endian::Native, false, None);
    file.mmap(1, 7, 0x10000, "/gone/program");
    file.sample(2, 7, 0, 1, &[0x11000]);
    file.finish();
    assert_eq!(
        mapped(&scratch, "ferf inject -B -i perf.data | ferf script"),
        [("program".to_owned(), None)].into()
    );
}
