//! Names for generated code, from maps and dumps. The program `jit` names its thread after the function that runs.

use std::collections::BTreeSet;
use std::process::Child;

use ferf_abi::Endian;
use ferf_testkit::{Fabricator, Scratch, needs};

use crate::{DROP_NAMES, PERF_RECORD, json_rows, samples_of, scratch, until};

pub fn with_jit() -> Scratch {
    let scratch = scratch();
    scratch.compile("jit.c", "");
    scratch
}

pub const FAST: &str = "-e cpu-clock:u -c 200000";
/// This command runs `jit` with a map, and moves that under `root`.
pub const WITH_MAP: &str = "sh -c './jit map $0 & wait; mkdir -p root/tmp; mv /tmp/perf-$!.map root/tmp'";

/// Returns for each sample in generated code, the name that is right and the name that it got.
#[track_caller]
pub fn names(scratch: &Scratch, script: &str) -> Vec<(String, String)> {
    let text = scratch.out(&format!("{script} -G -F comm,ip,sym,dso"));
    let generated = text.lines().filter(|line| line.contains("(/tmp/perf-") || line.contains("/jitted-"));
    let words = generated.map(|line| line.split_whitespace().collect::<Vec<_>>());
    words.map(|words| (words[0].to_owned(), words[2].to_owned())).collect()
}

/// Checks that all samples have names, that at most `percent` have a neighbour's in time, and that `functions` ran.
#[track_caller]
pub fn are_right(names: &[(String, String)], functions: usize, percent: usize) {
    let wrong: Vec<_> = names.iter().filter(|(right, got)| right != got).collect();
    assert!(100 * wrong.len() <= percent * names.len(), "{} of {}: {wrong:?}", wrong.len(), names.len());
    assert!(wrong.iter().all(|(_, got)| got != "[unknown]"), "{wrong:?}");
    assert_eq!(names.iter().filter(|(right, got)| right == got).collect::<BTreeSet<_>>().len(), functions);
}

/// Writes a recording with a sample at each of `addresses`, in anonymous memory of process 77, which has `mapped` too.
fn fabricate(scratch: &Scratch, mapped: &str, addresses: &[u64]) {
    let mut file = Fabricator::new(&scratch.path("perf.data"), Endian::Native, false, None);
    file.mmap(1, 77, 0x50000, mapped);
    file.mmap(2, 77, 0x10000, "//anon");
    addresses.iter().for_each(|&address| file.sample(3, 77, 0, 1, &[address]));
    file.finish();
}

#[test]
fn where_a_map_without_times_overlaps_the_name_lists_the_candidates() {
    let scratch = scratch();
    let map = "10010 10 hidden\n10000 100 large\n10200 100 head\n10280 100 tail\n10480 100 older\n10400 100 newer\n\
               10600 100 outer\n10640 10 inner\nnot an entry\n10640 0 empty\n";
    scratch.ok(&format!("mkdir -p root/tmp; printf '{map}' > root/tmp/perf-77.map"));
    fabricate(&scratch, "/app", &[0x10015, 0x1027f, 0x10280, 0x104ff, 0x10500, 0x10645, 0x10650, 0x10700]);
    let ran = scratch.ok("ferf script --symfs root -G -F ip,sym");
    let found: Vec<_> = ran.out.lines().filter_map(|line| Some(line.trim().split_once(' ')?.1)).collect();
    let [first, second, third, fourth] =
        ["hidden or large", "head or tail", "newer or older", "inner or outer"]
            .map(|names| format!("[ambiguous] {names}"));
    assert_eq!(found, [&first, "head", &second, &third, "older", &fourth, "outer", "[unknown]"]);
    assert!(ran.err.contains("reused their addresses"), "{}", ran.err);
}

#[test]
fn a_map_names_the_code_in_dotnets_shared_memory() {
    let scratch = scratch();
    scratch.ok("mkdir -p root/tmp; echo '0x50000 10 Program::Main' > root/tmp/perf-77.map");
    fabricate(&scratch, "/memfd:doublemapper (deleted)", &[0x50004]);
    assert!(scratch.out("ferf script --symfs root").contains("Program::Main+0x4 (/tmp/perf-77.map)"));
}

#[test]
fn a_sample_gets_the_name_of_the_code_of_its_time_as_in_perf_after_inject() {
    needs!(Perf);
    let scratch = with_jit();
    // perf's own `inject` crashes on code that has moved.
    scratch.ok(&format!(
        "{PERF_RECORD} -N -o perf.data -k 1 {FAST} ./jit dump && ferf inject --jit -i perf.data -o injected"
    ));
    let perfs = names(&scratch, "perf script -i injected");
    are_right(&perfs, 15, 0);
    assert_eq!(names(&scratch, "ferf script"), perfs);
    assert_eq!(names(&scratch, "ferf script -i injected"), perfs);
    assert_eq!(scratch.ok("ferf report").err, "");
    // It ran at two addresses, and is one function.
    let (rows, betas) = (json_rows(&scratch, ""), perfs.iter().filter(|(name, _)| name == "beta").count());
    assert_eq!(rows.iter().filter(|row| row["symbol"] == "beta").count(), 1);
    assert_eq!(samples_of(&rows, "symbol", "beta"), betas as u64);
}

#[test]
fn a_dump_is_read_whichever_clocks_it_and_the_samples_are_on() {
    needs!(Perf);
    let scratch = with_jit();
    for (record, words) in [
        (PERF_RECORD, ""),
        (PERF_RECORD, "ticks"),
        ("ferf record", "slow"),
        ("ferf record -B --no-clockid", "slow"),
        ("ferf record -B", "ticks"),
        ("ferf record -z", "wall slow"),
        ("ferf record -k 1", "wall"),
        ("ferf record -B -k realtime", "slow"),
    ] {
        scratch.ok(&format!("{record} -N -o perf.data {FAST} ./jit dump {words}"));
        println!("{record}: {words}");
        are_right(&names(&scratch, "ferf script"), 15, 5);
    }
}

#[test]
fn a_dump_is_followed_through_a_pipe_and_into_a_child() {
    needs!(Events);
    let scratch = with_jit();
    are_right(
        &names(&scratch, &format!("ferf record -k 1 {FAST} -o - ./jit dump fork | ferf script")),
        15,
        0,
    );
}

#[test]
fn the_dump_of_a_process_that_was_running_already_is_read() {
    needs!(Events);
    let attach = |flags: &str| {
        let scratch = with_jit();
        scratch.ok(&format!(
            "mkfifo go; ./jit dump late < go > ready & pid=$!; exec 3> go; {}
             ferf record -N -o perf.data {flags} {FAST} -p $pid -- sh -c \"echo >&3; tail -s 0.02 --pid $pid -f /dev/null\"",
            until("test -s ready")
        ));
        names(&scratch, "ferf script")
    };
    are_right(&attach(""), 14, 0);
    // On the kernel's own clock, how many samples get a neighbour's name depends on the machine's drift since its boot.
    let drifting = attach("--no-clockid");
    assert!(drifting.iter().all(|(_, got)| got != "[unknown]"), "{drifting:?}");
    assert!(drifting.iter().any(|(right, got)| right == "beta" && got == "beta"), "{drifting:?}");
}

#[test]
fn a_process_with_a_dump_and_a_map_gets_names_from_both() {
    needs!(Events);
    let scratch = with_jit();
    scratch.ok(&format!(
        "ferf record -N -o perf.data -k 1 {FAST} {WITH_MAP} dump; mkdir -p root$PWD; mv jit-*.dump root$PWD"
    ));
    are_right(&names(&scratch, "ferf script --symfs root"), 16, 0);
}

#[test]
fn a_damaged_or_missing_dump_gives_what_it_has_and_says_so() {
    needs!(Events);
    let scratch = with_jit();
    scratch.ok(&format!(
        "ferf record -N -o perf.data -k 1 {FAST} ./jit dump; {DROP_NAMES} perf.data; echo jit-*.dump > name; cp $(cat name) whole"
    ));
    let after = |damage: &str, words: &str| {
        scratch.ok(&format!("dump=$(cat name); rm -f $dump; cp whole $dump; {damage}"));
        let said = scratch.ok("timeout 60 ferf report").err;
        assert!(said.contains(words) && said.matches("warning").count() == 1, "{damage}: {said}");
        names(&scratch, "ferf script").into_iter().map(|(_, got)| got).collect::<BTreeSet<_>>()
    };
    let torn = after("truncate -s -10 $dump", "damaged or cut short");
    assert!(torn.contains("round8") && !torn.contains("round9"));
    let holed = after("head -c 99 /dev/zero | dd of=$dump bs=1 seek=40 conv=notrunc", "at offset 0x28");
    assert!(holed.contains("alpha") && holed.contains("round9"));
    for (damage, words) in [
        ("rm $dump", "the file is missing"),
        (": > $dump", "written nothing"),
        ("seq 99 > $dump", "not a jitdump file"),
        ("rm $dump; mkfifo $dump", "not a jitdump file"),
    ] {
        assert_eq!(Vec::from_iter(after(damage, words)), ["[unknown]"]);
    }
}

#[test]
fn another_users_dump_is_read_only_with_force() {
    needs!(Events, Root);
    let scratch = with_jit();
    scratch.ok(&format!(
        "ferf record -N -o perf.data -k 1 {FAST} ./jit dump; {DROP_NAMES} perf.data; chown 12345 jit-*.dump"
    ));
    let ran = scratch.ok("ferf report");
    assert!(!ran.out.contains("[.] alpha") && ran.err.contains("belongs to another user"), "{ran:?}");
    are_right(&names(&scratch, "ferf script -f"), 15, 0);
}

/// Waits for a child that ends when its standard input is closed.
fn end(mut child: Child) {
    drop(child.stdin.take());
    assert!(child.wait().unwrap().success());
}

#[test]
fn the_files_of_a_process_in_a_container_are_found_while_it_is_the_recorded_one() {
    needs!(Events, Root);
    let scratch = with_jit();
    let contained = "unshare --pid --fork --mount sh -c 'exec 3< jit; mount -t tmpfs none /tmp; cd /tmp; \
                     exec /proc/self/fd/3 dump map stay'";
    let child = scratch.start(&format!("ferf record -q -N -o perf.data -k 1 {FAST} {contained}"));
    scratch.ok(&until("ferf script -F comm,ip,dso | grep 'round9.*/tmp/perf-'"));
    are_right(&names(&scratch, "cp perf.data copy; ferf script -i copy"), 16, 0);

    // The pid is the same, but this recording is of a process with other memory.
    let pid: i32 = scratch.out("ferf script -i copy -F pid | tail -1").trim().parse().unwrap();
    let mut file = Fabricator::new(&scratch.path("other"), Endian::Native, false, None);
    file.mmap(1, pid, 0x10000, "//anon");
    file.sample(2, pid, 0, 1, &[0x10000]);
    file.finish();
    assert!(scratch.ok("ferf script -i other").err.contains("wrote no map file"));
    // And this one ended before the process started.
    let older = names(&scratch, "cp copy older; touch -d '1 hour ago' older; ferf script -i older");
    assert!(older.iter().all(|(_, got)| got == "[unknown]"));

    scratch.ok("ferf inject --jit -i copy -o injected");
    end(child);
    let mut names = names(&scratch, "ferf script -i injected");
    names.retain(|(right, _)| right != "stub");
    are_right(&names, 15, 0);
}

#[test]
fn a_runtime_that_named_no_code_is_told_its_flag() {
    let scratch = scratch();
    scratch.ok("mkdir -p root/tmp");
    for (mapped, address, flag) in [
        ("/usr/lib/libnode.so.108", 0x10000, "node --perf-basic-prof"),
        ("/jdk/libjvm.so", 0x10000, "jcmd 77 Compiler.perfmap"),
        ("/usr/bin/python3.12", 0x50000, "python -X perf"),
    ] {
        fabricate(&scratch, mapped, &[address, address]);
        for command in ["report", "script"] {
            let said = scratch.ok(&format!("ferf {command} --symfs root")).err;
            assert!(said.matches(flag).count() == 1 && said.matches("no map file").count() == 1, "{said}");
        }
        assert_eq!(scratch.ok("ferf report -q --symfs root").err, "");
        let with_map = "echo 10000 10 f > root/tmp/perf-77.map; ferf report --symfs root; rm root/tmp/*";
        assert!(!scratch.ok(with_map).err.contains(flag));
    }
    fabricate(&scratch, "/usr/bin/python3.11", &[0x50000]);
    let said = scratch.ok("ferf report --symfs root").err;
    assert!(said.contains("fix: record with `--call-graph unwind`\n") && !said.contains("-X perf"), "{said}");
}
