//! What all formats share: flags, where the result goes, and damaged input.

use ferf_abi::Endian;
use ferf_testkit::{needs, until};

use super::CONVERT;
use crate::formats::{fabricate, with_recording};
use crate::sched::with_known_delays;
use crate::traces::survive_damage;
use crate::{count, scratch};

const FILES: [&str; 4] = ["json", "pprof", "firefox", "perfetto"];
const FORMATS: [&str; 6] = ["json", "pprof", "firefox", "perfetto", "ctf", "parquet"];

#[test]
fn mistakes_in_the_flags_are_named() {
    let scratch = with_recording();
    for (flags, code, words) in [
        ("", 255, "give one of --to-ctf"),
        ("--to-json a --to-ctf b", 255, "exclude each other"),
        ("--to-json a --tod", 255, "--tod is only for --to-ctf"),
        ("--to-json a --watch", 255, "--watch is only for --to-parquet"),
        ("--to-pprof ''", 129, "needs a name"),
        ("--to-ctf -", 129, "writes a directory"),
        ("--to-parquet a --pid 1", 129, "choose the samples in the query"),
        ("--to-json a -i absent", 255, "failed to open absent"),
        ("--to-json a -i perf.data ./perf.data", 129, "would count twice"),
        ("--to-firefox absent/a", 255, "cannot write absent/a"),
        ("--to-perfetto /dev/full", 255, "No space left"),
    ] {
        scratch.fails(&format!("{CONVERT} {flags}"), code, words);
    }
    scratch.fails("ferf data", 129, "give one of convert");
    assert_eq!(scratch.out("ls -A"), "bin\nperf.data\n");
    let err = scratch.ok("ferf data --to-json a convert").err;
    assert!(
        err.contains("Converted 'perf.data' into JSON data 'a' ]") && err.contains("(3 samples) ]"),
        "{err}"
    );
}

#[test]
fn only_force_replaces_a_result_and_nothing_replaces_other_data() {
    let scratch = with_recording();
    for format in FILES {
        scratch.ok("echo mine > out");
        scratch.fails(&format!("{CONVERT} --to-{format} out"), 255, "Output file exists");
        scratch.fails(&format!("{CONVERT} -f --to-{format} out -i out"), 255, "would destroy the input");
        scratch.fails(&format!("{CONVERT} -f --to-{format} perf.data"), 255, "is a recording");
        assert_eq!(scratch.out("cat out"), "mine\n");
        scratch.ok(&format!("{CONVERT} -f --to-{format} out && {CONVERT} --to-{format} - | cmp - out"));
    }
    scratch.ok(&format!("{CONVERT} --to-ctf ctf/ && touch ctf/perf_stream_9"));
    scratch.fails(&format!("{CONVERT} --to-ctf ctf"), 255, "Output file exists");
    assert_eq!(
        scratch.out(&format!("{CONVERT} -f --to-ctf ctf && ls ctf")),
        "metadata\nperf_stream_0\nperf_stream_1\n"
    );
    scratch.fails(&format!("touch ctf/notes; {CONVERT} -f --to-ctf ctf"), 255, "is not just a CTF trace");
    assert_eq!(scratch.out("ls -A"), "bin\nctf\nout\nperf.data\n");
}

#[test]
fn a_signal_leaves_nothing_behind() {
    let scratch = scratch();
    fabricate(&scratch, "piped", Endian::Native, true, None);
    let status = scratch.out(&format!(
        "mkfifo fifo; {CONVERT} --to-json out -i - < fifo & exec 3> fifo; cat piped >&3; {}; kill $!; wait $!; echo $?",
        until("test -e .ferf*/.ferf*")
    ));
    assert_eq!((&*status, &*scratch.out("ls -A")), ("143\n", "bin\nfifo\npiped\n"));
}

#[test]
fn damage_gives_a_result_or_an_error() {
    let lines = FORMATS.map(|format| format!("data convert -f --to-{format} {format}"));
    survive_damage(&with_known_delays(), &[&lines[3], &lines[4]]);
    survive_damage(&with_recording(), &[&lines[1], &lines[2], &lines[5]]);
}

#[test]
#[ignore = "it converts every shared recording six times"]
fn other_machines_recordings_keep_all_their_samples() {
    needs!(Recordings, Program("babeltrace2"));
    let scratch = scratch();
    for path in scratch.out(&format!("ls '{}'/perf.data.*", needs::recordings().display())).lines() {
        let input = format!("'{path}' -f");
        let samples = count(&scratch, "ferf", &format!("{input} --no-itrace"));
        for format in FORMATS {
            let err = scratch.ok(&format!("{CONVERT} --to-{format} {format} -i {input}")).err;
            assert!(
                err.contains(&format!("({samples} samples)")) || err.contains("no samples"),
                "{samples}: {err}"
            );
        }
        assert_eq!(scratch.out("babeltrace2 ctf").lines().count(), samples, "{path}");
    }
}
