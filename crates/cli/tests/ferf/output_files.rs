//! No output destroys a recording, widens a mode or gives away what was private.

use ferf_testkit::{Scratch, needs, until};

use crate::formats::with_recording;
use crate::{count, scratch, with_calls};

const RECORD: &str = "ferf record -q -N -e cpu-clock:u";

/// It lists each subcommand that writes something other than a recording, up to the name of its output.
const WRITERS: [&str; 12] = [
    "stat -e task-clock -o {} true",
    "stat -e task-clock --append -o {} true",
    "stat report -i counts -o {}",
    "trace -i calls -o {}",
    "lock contention -i locks --output {}",
    "doctor --save {}",
    "flame -o {}",
    "flame --svg -o {}",
    "data convert -f --to-json {}",
    "data convert -f --to-pprof {}",
    "data convert -f --to-firefox {}",
    "data convert -f --to-perfetto {}",
];

/// Makes a directory with the private recordings that [`WRITERS`] read.
fn with_inputs() -> Scratch {
    let scratch = with_recording();
    for (name, other) in [("calls", crate::trace::three_calls()), ("locks", crate::lock::every_kind())] {
        std::fs::copy(other.path("perf.data"), scratch.path(name)).unwrap();
    }
    scratch.ok("ferf stat record -e task-clock -o counts true; chmod 600 perf.data calls locks counts");
    scratch
}

fn writing(writer: &str, name: &str) -> String {
    format!("ferf {}", writer.replace("{}", name))
}

#[track_caller]
fn is_refused(scratch: &Scratch, line: &str, words: &str) {
    let ran = scratch.run(line);
    assert!(
        !ran.status.success() && ran.err.contains(words) && ran.err.contains("fix:"),
        "{line}: {}",
        ran.err
    );
}

/// Returns a line that leaves a recorder running until the file `stop` appears, once `ready` holds.
fn start_recorder(flags: &str, ready: &str) -> String {
    format!("{RECORD} {flags} bash -c '{}' >> log 2>&1 & {}", until("test -e stop"), until(ready))
}

#[test]
fn no_result_replaces_a_recording_or_a_program_under_any_of_its_names() {
    needs!(Events);
    let scratch = with_inputs();
    scratch.ok("cp counts other; ln other hard; ln -s other soft; cp /bin/true program
         mkdir threads; cp counts threads/data; echo records > threads/data.0");
    let contents = || scratch.out("cksum perf.data calls locks counts other program threads/*; ls -A");
    let before = contents();
    for writer in WRITERS {
        for name in
            ["perf.data", "counts", "hard", "soft", "/dev/fd/3 3< other", "threads/data.0", "threads/data.1"]
        {
            is_refused(&scratch, &writing(writer, name), "recording");
        }
        is_refused(&scratch, &writing(writer, "program"), "is a program");
    }
    is_refused(&scratch, "PERF_CONFIG=other ferf config a.b=1", "other");
    is_refused(&scratch, &format!("{RECORD} -o program ./program"), "is a program");
    is_refused(&scratch, &format!("{RECORD} -o threads/data true"), "is a recording");
    assert_eq!(contents(), before);
}

#[test]
fn no_result_replaces_an_input_that_is_not_a_recording() {
    needs!(Events);
    let scratch = with_inputs();
    scratch.ok("echo 'ffffffff81000000 T _text' > symbols; echo true > script; chmod +x script; ferf doctor --save facts");
    let before = scratch.out("cksum symbols script facts perf.data");
    for line in [
        "flame --kallsyms symbols -o symbols",
        "data convert -f --kallsyms symbols --to-pprof ./symbols",
        "doctor --from facts --save facts",
        "stat -o script ./script",
        "stat -o symbols cat < symbols",
        "flame -o - >> perf.data",
        "data convert --to-json - >> perf.data",
    ] {
        is_refused(&scratch, &format!("ferf {line}"), "would destroy the input");
    }
    assert_eq!(scratch.out("cksum symbols script facts perf.data"), before);
}

#[test]
fn a_backup_replaces_only_an_earlier_backup() {
    needs!(Events);
    let scratch = with_inputs();
    scratch.ok("echo text > lines; cp calls lines.old");
    is_refused(&scratch, "ferf trace -i calls -o lines", "lines.old is a recording");
    scratch.ok("cmp calls lines.old && grep text lines");
    scratch.ok("cp counts base; cp perf.data base.old");
    is_refused(&scratch, "ferf flame --keep base --diff base.old true", "would destroy the input base.old");
    // The link is all that leads to the recording, and renaming it over that would leave a loop.
    scratch.ok(&format!(
        "cp calls x.old; ln -s x.old x; {RECORD} -o x true && cmp calls x.old && ! cmp calls x"
    ));
    scratch.ok(&format!("cp calls y; ln y y.old; {RECORD} -o y true && cmp calls y.old && ! cmp calls y"));
    scratch.ok(&format!(
        "cp calls kept; ln -s kept z; {RECORD} -o z true && {RECORD} -o z true && cmp calls kept"
    ));
    scratch.ok("cp calls w; mkdir w.old; cp calls w.old/data; cp calls w.old/data.0");
    is_refused(&scratch, &format!("{RECORD} -o w touch ran"), "w.old is a directory");
    scratch.ok("cmp calls w && cmp calls w.old/data.0 && test ! -e ran");
}

#[test]
fn a_file_that_a_recorder_is_writing_stays_where_it_is() {
    needs!(Events);
    let scratch = with_inputs();
    scratch.ok(&format!("{}; cp calls y; ln -s y.old link", start_recorder("-o y.old", "test -s y.old")));
    for line in [
        format!("{RECORD} -o y.old touch ran"),
        format!("{RECORD} -o y touch ran"),
        "ferf stat record -o y.old touch ran".to_owned(),
        "ferf flame --keep y.old touch ran".to_owned(),
        "ferf inject -i calls -o link".to_owned(),
    ] {
        is_refused(&scratch, &line, "another recorder is writing");
    }
    scratch.ok(&format!(
        "touch stop; {}",
        until("ferf report -i y.old --header-only 2>&1 | grep 'time of last'")
    ));
    assert_eq!(scratch.out("test ! -e ran && cmp calls y && ls -d y*"), "y\ny.old\n");
}

#[test]
fn of_recorders_that_start_together_each_keeps_its_recording_or_fails() {
    needs!(Events);
    let scratch = scratch();
    scratch.ok(&format!(
        "for i in 1 2 3 4 5 6; do {{ {RECORD} -o x bash -c '{}' run$i 2> log$i && echo run$i >> succeeded; }} & done
         {}; touch stop; wait",
        until("test -e stop"),
        until("test $(grep -l 'another recorder' log* | wc -l) = 5")
    ));
    let survivor = scratch.out("ferf report -i x --header-only | grep -o 'run[0-9]'");
    assert_eq!(
        (scratch.out("cat succeeded"), &*scratch.out("ls -A | grep -v log")),
        (survivor, "bin\nstop\nsucceeded\nx\n")
    );
}

#[test]
fn overlapping_dated_recordings_lose_nothing() {
    needs!(Events);
    let scratch = with_calls();
    scratch.ok(&format!(
        "for _ in 1 2; do {RECORD} -o x true; done; cksum x x.old | cut -d' ' -f1 | sort > earlier"
    ));
    let flags =
        ["--timestamp-filename", "--timestamp-filename", "--switch-output=20ms", "--switch-output=20ms"];
    let run = |flags| format!("ferf record -e cpu-clock:u {flags} -o x ./calls tree 200 2>> log &");
    scratch.ok(&format!("{} wait", flags.map(run).join(" ")));
    let (log, mut announced) = (scratch.out("cat log"), 0);
    for line in log.lines().filter(|line| line.contains("Captured")) {
        announced += line.rsplit_once('(').unwrap().1.split(' ').next().unwrap().parse::<usize>().unwrap();
    }
    let mut dumps: Vec<&str> =
        log.lines().filter_map(|line| line.split_once("Dump ")?.1.split(' ').next()).collect();
    let kept: usize = dumps.iter().map(|name| count(&scratch, "ferf", name)).sum();
    assert!(log.matches("Captured").count() == 4 && kept == announced && kept > 100, "{kept}: {log}");
    dumps.sort_unstable();
    assert!(dumps.windows(2).all(|pair| pair[0] != pair[1]), "{log}");
    assert_eq!(
        scratch.out(
            "cksum x* | cut -d' ' -f1 | sort | comm -13 - earlier; ls -A | grep -c -e unfinished -e ferf || :"
        ),
        "0\n"
    );
}

#[test]
fn killed_recorders_leave_readable_files_that_later_ones_keep() {
    needs!(Events);
    let scratch = scratch();
    let start =
        |name| start_recorder("--switch-output -o x", &format!("ferf script -i {name} | grep cpu-clock"));
    scratch.ok(&format!(
        "{}; first=$!; {}; kill -9 $first $!; wait; touch stop",
        start("x"),
        start("x-unfinished-1")
    ));
    let samples = ["x", "x-unfinished-1"].map(|name| count(&scratch, "ferf", name));
    scratch.ok(&format!("{RECORD} --timestamp-filename -o x true"));
    let names = scratch.out("ls x*");
    let names: Vec<&str> = names.lines().collect();
    assert!(names.len() == 3 && samples[0] > 0 && samples[1] > 0, "{names:?} {samples:?}");
    assert_eq!([names[1], names[0]].map(|name| count(&scratch, "ferf", name)), samples);
}

#[test]
fn a_dated_recording_is_kept_if_another_program_takes_its_name() {
    needs!(Events);
    let scratch = scratch();
    let start = start_recorder("--timestamp-filename -o x", "test -s x");
    scratch.ok(&format!("{start}; rm x; echo theirs > x; touch stop; wait $!"));
    assert_eq!(scratch.out("cat x; ferf evlist -i x.*"), "theirs\ncpu-clock:u\n");
}

#[test]
fn replacing_a_file_never_widens_its_mode() {
    needs!(Events);
    let scratch = with_inputs();
    scratch.ok("chmod 644 perf.data calls locks counts");
    let others =
        ["inject -i calls -o {}", "record -q -N -e cpu-clock:u -o {} true", "stat record -o {} true"];
    for (writer, mode) in
        WRITERS.map(|writer| (writer, "640")).into_iter().chain(others.map(|writer| (writer, "400")))
    {
        let line = format!(
            "umask 0; rm -f out*; echo earlier > out; chmod {mode} out; {} >&2",
            writing(writer, "out")
        );
        assert_eq!(scratch.out(&format!("{line} && stat -c %a out")), format!("{mode}\n"), "{writer}");
    }
    let modes = |format: &str| {
        let convert = format!("ferf data convert -f --to-{format} {format}");
        scratch.out(&format!(
            "umask 0; {convert}; chmod -R go-rwx {format}; {convert} && find {format} -printf '%m\\n' | sort -u"
        ))
    };
    assert_eq!(["ctf", "parquet"].map(modes), ["600\n700\n"; 2]);
}

#[test]
fn a_group_that_cannot_be_kept_loses_its_rights() {
    needs!(Root, Program("setpriv"));
    let scratch = with_recording();
    scratch.ok("cp $(readlink bin/ferf) copy; echo earlier > out; chown 12345:54321 out; chmod 640 out; cp -p out again");
    scratch.ok("setpriv --reuid 12345 --regid 12345 --clear-groups ./copy flame -o out; ferf flame -o again");
    assert_eq!(scratch.out("stat -c '%u:%g %a' out again"), "12345:12345 600\n12345:54321 640\n");
}

#[test]
fn a_file_in_perfs_layout_is_as_private_as_its_recording() {
    needs!(Events);
    let scratch = with_inputs();
    let modes = || {
        scratch.out(
            "umask 022; rm -rf out; mkdir out; ferf data convert --to-json out/json; ferf data convert --to-ctf out/ctf
             ferf stat report -i counts -o out/stat; ferf trace -i calls -o out/trace
             ferf lock contention -i locks --output out/lock; cat perf.data | ferf data convert --to-json piped -f
             find out -mindepth 1 -printf '%m\\n' | sort | uniq -c | xargs; stat -c %a piped",
        )
    };
    assert_eq!(modes(), "7 600 1 700\n600\n");
    scratch.ok("chmod 644 perf.data calls locks counts");
    assert_eq!(modes(), "7 644 1 755\n600\n");
    assert_eq!(scratch.out("umask 022; chmod 600 perf.data; ferf flame; stat -c %a flame.html"), "644\n");
}

#[test]
fn a_descriptor_is_written_through_and_never_replaced() {
    let scratch = with_recording();
    let line = "exec 3> out; ferf flame --folded -o /dev/fd/3; cmp /dev/fd/3 out && ferf flame --folded -o - | cmp - out";
    scratch.ok(line);
}
