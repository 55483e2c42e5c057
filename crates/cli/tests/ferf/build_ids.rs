//! `buildid-list` and `kallsyms`.

use std::collections::BTreeSet;

use ferf_abi::Endian;
use ferf_testkit::{Fabricator, Scratch, needs};

use crate::{PERF_RECORD, same_output, scratch, with_calls};

/// perf names the vDSO after its own temporary copy.
const NAME_VDSO: &str = "sed 's|/tmp/perf-vdso.so-.*|[vdso]|'";

/// Returns what binutils says.
pub fn id_of(scratch: &Scratch, file: &str) -> String {
    scratch.out(&format!("readelf -n '{file}' | awk '/Build ID/ {{ printf $3 }}'"))
}

#[test]
fn perfs_recordings_list_as_in_perf() {
    needs!(Perf);
    let scratch = scratch();
    scratch.compile("calls.c", "-Wl,--build-id=none");
    scratch.ok("mv calls none");
    scratch.compile("calls.c", "-Wl,--build-id=md5");
    scratch.ok(&format!(
        "cat > both <<< './calls tree 30; ./none tree 30'; record='{PERF_RECORD} -N -e cpu-clock:u'
         $record --no-buildid-mmap -o plain sh both && $record --no-buildid-mmap -B -o bare sh both && $record -o - sh both > pipe &&
         $record --buildid-mmap -o mapped sh both && perf inject -b -i - < pipe > injected"
    ));
    for flags in
        ["-i plain", "-H -i plain", "-i bare", "-i pipe", "-i - < pipe", "-i mapped", "-i /bin/sh", "-k"]
    {
        // perf's order is by path too, but for the vDSO and for the files that it met last.
        same_output(&scratch, &format!("buildid-list {flags} | {NAME_VDSO} | sort"));
    }
    let line = format!("{:40} {}\n", id_of(&scratch, "calls"), scratch.path("calls").display());
    assert!(scratch.out("cat injected | ferf buildid-list").contains(&line));
    assert!(scratch.ok("ferf buildid-list -v -i plain").err.contains("[16]"));
    assert_eq!(scratch.out("ferf buildid-list -i calls").trim(), id_of(&scratch, "calls"));
    scratch.fails("ferf buildid-list -i none", 255, "-Wl,--build-id");
    scratch.fails("ferf buildid-list -i both", 255, "not a perf.data");
}

#[test]
fn recordings_from_other_machines_list_as_in_perf() {
    needs!(Perf, Recordings);
    let scratch = scratch();
    let mut compared = 0;
    for file in needs::recordings().read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        let name = file.display().to_string();
        // perf leaves call chains and branches out of its hits.
        for flags in
            if name.contains("callgraph") || name.contains("branch") { &[""][..] } else { &["", "-H"] }
        {
            let list = |tool: &str| {
                scratch.run(&format!("{tool} buildid-list {flags} -f -i '{name}' | {NAME_VDSO} | sort"))
            };
            let perf = list("perf");
            if perf.status.success() && !perf.out.is_empty() {
                assert_eq!(list("ferf").out, perf.out, "{flags} {name}");
                compared += 1;
            }
        }
    }
    assert!(compared >= 40);
}

#[test]
fn a_program_that_is_rebuilt_during_a_recording_is_listed_twice() {
    needs!(Events);
    let scratch = with_calls();
    scratch.ok("mv calls next");
    scratch.compile("calls.c", "-O1");
    let ids = ["calls", "next"].map(|file| id_of(&scratch, file));
    scratch.ok("ferf record -N -o perf.data sh -c './calls tree 20; mv next calls; ./calls tree 20'");
    let [all, hit] = ["", "-H"].map(|flags| scratch.out(&format!("ferf buildid-list {flags}")));
    assert!(ids.iter().all(|id| all.contains(id) && hit.contains(id)), "{all}{hit}");
    assert!(hit.lines().collect::<BTreeSet<_>>().is_subset(&all.lines().collect()));
    let piped = scratch.out("ferf record -o - ./calls tree 20 | ferf buildid-list");
    assert!(piped.contains(&ids[1]));
}

#[test]
fn a_recorded_name_stays_text() {
    let scratch = scratch();
    let mut file = Fabricator::new(&scratch.path("perf.data"), Endian::Swapped, false, None);
    file.mmap(1, 10, 0x10000, "/a\n\x1b[2J");
    file.mmap(2, 10, 0x20000, "/never/hit");
    file.sample(3, 10, 0, 1, &[0x10010]);
    file.finish();
    assert_eq!(scratch.out("ferf buildid-list"), format!("{:41}/a\\x0a\\x1b[2J\n", ""));
}

#[test]
fn the_running_kernel_is_described_as_in_perf() {
    needs!(Perf, Root);
    let scratch = scratch();
    same_output(&scratch, "kallsyms schedule no_such_symbol do_exit");
    let [ferf, perf] =
        ["ferf", "perf"].map(|tool| scratch.out(&format!("{tool} buildid-list -m | sed -n 1p")));
    assert_eq!(ferf, perf);
    assert_eq!(scratch.out("ferf kallsyms schedule,do_exit"), scratch.out("ferf kallsyms schedule do_exit"));
    let start = scratch.out("awk '$3 == \"_stext\" { printf $1 }' /proc/kallsyms");
    assert!(scratch.out("ferf kallsyms _stext").contains(&format!(" 0x{start}-")));
    scratch.fails("ferf kallsyms", 129, "name one");
}
