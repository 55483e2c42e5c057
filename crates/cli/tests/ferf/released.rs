//! What released versions wrote still opens, with the values that its README gives.

use ferf_testkit::converted::using;
use ferf_testkit::output::{counts, words};
use ferf_testkit::{Scratch, needs};

use crate::{count, scratch};

/// Makes a directory with a copy of the files of the first release.
fn with_first_release() -> Scratch {
    let scratch = scratch();
    scratch.ok(&format!("cp -r '{}'/4dc5d7b/* . && chmod -R u+w .", needs::released().display()));
    scratch
}

#[test]
fn no_released_file_is_without_a_test() {
    needs!(Released);
    let listed = scratch().out(&format!("cd '{}' && ls -d */* | xargs", needs::released().display()));
    let tested = "compressed.data dataset facts.json killed.data off-cpu.data stat-per-core.data stat.data trace.data unwind.data";
    assert_eq!(listed.replace("4dc5d7b/", "").trim(), tested);
}

#[test]
fn recordings_have_their_samples_and_frames() {
    needs!(Released);
    let scratch = with_first_release();
    for (file, samples, frames) in [("unwind.data", 44, 631), ("compressed.data", 42, 130)] {
        let stacks = scratch.out(&format!("ferf script --no-inline -F ip -i {file}"));
        assert_eq!((count(&scratch, "ferf", file), words(&stacks).len()), (samples, frames), "{file}");
        scratch.ok(&format!("ferf report -i {file} && ferf flame -i {file}"));
    }
    assert_eq!(count(&scratch, "ferf", "killed.data"), 366);
    assert!(scratch.ok("ferf report -i killed.data").err.contains("did not finish"));
}

#[test]
fn waits_keep_their_time() {
    needs!(Released);
    let samples = words(&with_first_release().out("ferf script -G -F period,event -i off-cpu.data"));
    let (waits, others): (Vec<_>, Vec<_>) = samples.iter().partition(|line| line.contains("offcpu-time"));
    let time: u64 = waits.iter().map(|line| line.split(' ').next().unwrap().parse::<u64>().unwrap()).sum();
    assert_eq!((others.len(), waits.len(), time), (40, 3, 201_281_639));
}

#[test]
fn counts_keep_their_values() {
    needs!(Released);
    let scratch = with_first_release();
    let report = |file| scratch.ok(&format!("ferf stat report -x';' -i {file}")).err;
    let total = report("stat.data");
    assert!(counts(&total).iter().any(|row| row[0] == "137" && row[2].contains("faults")), "{total}");
    let by_core = report("stat-per-core.data");
    assert!(by_core.starts_with("S0-D0-C0;1;"), "{by_core}");
    let times = counts(&by_core).into_iter().filter(|row| row[3] == "msec").map(|row| row[2]);
    assert_eq!(times.collect::<Vec<_>>(), ["140.83", "140.80"], "{by_core}");
}

#[test]
fn a_trace_has_its_strings_and_does_not_show_the_event_that_carries_them() {
    needs!(Released);
    let scratch = with_first_release();
    scratch.ok("ferf inject -i trace.data -o copy; ferf inject -i trace.data > piped");
    for file in ["trace.data", "copy", "piped"] {
        let trace = scratch.out(&format!("ferf trace -i {file} -o - -e openat,read"));
        assert!(trace.contains("cat/") && trace.contains(r#"filename: "/etc/hostname""#), "{trace}");
        assert!(trace.contains("read(fd: 3</etc/hostname>"), "{trace}");
        assert_eq!(
            scratch.out(&format!("ferf evlist -i {file} | grep -v '^# Tip'")),
            "raw_syscalls:sys_enter\nraw_syscalls:sys_exit\n"
        );
        let calls = scratch.out(&format!("ferf script -F event -i {file} | grep -c raw_syscalls"));
        assert_eq!(count(&scratch, "ferf", file).to_string(), calls.trim());
        for reader in [
            "report --header",
            "report --stats",
            "report --group",
            "script",
            "flame -o -",
            "data convert --to-json -",
        ] {
            let ran = scratch.ok(&format!("ferf {reader} -i {file}"));
            let all = ran.out + &ran.err;
            assert!(!all.contains("ferf-arguments") && !all.contains("were skipped"), "{reader} {file}");
        }
    }
}

#[test]
fn the_dataset_opens_knows_its_recording_and_takes_another() {
    needs!(Released, DuckDb);
    let scratch = with_first_release();
    let samples = || -> u64 {
        let query = needs::checked_out("examples/fleet/query");
        let rows = scratch.out(&format!(
            "{} '{}' dataset hottest --json --limit 1000",
            using(&needs::duckdb()),
            query.display()
        ));
        let row =
            |line| serde_json::from_str::<serde_json::Value>(line).unwrap()["samples"].as_u64().unwrap();
        rows.lines().map(row).sum()
    };
    assert_eq!(samples(), 42);
    let added = scratch.ok("ferf data convert --to-parquet dataset -i compressed.data unwind.data").err;
    assert!(added.contains("compressed.data is in dataset already, with 42 samples"), "{added}");
    assert_eq!(samples(), 42 + 44);
}

#[test]
fn the_doctors_facts_give_their_diagnosis() {
    needs!(Released);
    let diagnosis = with_first_release().out("ferf doctor --from facts.json");
    assert!(diagnosis.contains("Firecracker"), "{diagnosis}");
}
