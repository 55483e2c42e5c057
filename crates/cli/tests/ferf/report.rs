//! `report`.

use ferf_abi::Endian;
use ferf_testkit::{Fabricator, Scratch, needs};

use crate::{PERF_RECORD, json_rows, same_output, same_rows, samples_of, scratch, with_calls};

/// Stacks of two processes in which no two rows or branches tie, so that even the order must be perf's.
pub fn untied() -> Scratch {
    let scratch = scratch();
    let functions = ["main", "parse", "emit", "leaf", "rare"];
    let function =
        |name| format!(".globl {name}\n.type {name}, %function\n{name}: .skip 256\n.size {name}, 256\n");
    std::fs::write(scratch.path("app.s"), functions.map(function).concat()).unwrap();
    let main = scratch.out("mkdir root; gcc -nostdlib -shared app.s -o root/application-binary; nm root/application-binary | grep main");
    let main = 0x10000 + u64::from_str_radix(&main[..16], 16).unwrap();
    let mut file = Fabricator::new(&scratch.path("perf.data"), Endian::Native, false, None);
    for (pid, name) in [(10, "alpha"), (11, "a-longer-name")] {
        file.comm(1, pid, name);
        file.mmap(2, pid, 0x10000, "/application-binary");
    }
    let stacks: [(i32, u64, &[u64]); 9] = [
        (10, 4000, &[3, 1, 0]),
        (10, 2100, &[3, 2, 0]),
        (10, 1030, &[1, 0]),
        (10, 517, &[3, 1, 1, 0]),
        (10, 259, &[2, 0]),
        (10, 131, &[0]),
        (10, 17, &[4, 2, 0]),
        (11, 3001, &[3, 0]),
        (11, 67, &[0]),
    ];
    for (time, (pid, period, stack)) in (1..).zip(stacks) {
        let stack: Vec<u64> = stack.iter().map(|function| main + 256 * function + 16).collect();
        file.sample(60_000 * time, pid, 0, period, &stack);
    }
    file.finish();
    scratch
}

#[test]
fn layouts_are_perfs_byte_for_byte() {
    needs!(Perf);
    let scratch = untied();
    for flags in [
        "",
        "-n --show-total-period",
        "--no-children",
        "-G --no-children",
        "-g callee",
        "-g none",
        "-g folded",
        "-g folded,0,count",
        "-g flat,10",
        "-g fractal,0",
        "-g graph,20,period",
        "--percent-limit 25",
        "-t ,",
        "-q",
        "-w 9,9,6,20,12",
        "--hierarchy --no-children -g none",
        "--hierarchy --no-children -g none -n -s pid,sym",
        "--hierarchy --no-children -g none --percent-limit 30",
        "-s pid",
        "-s cpu,sym",
        "-s +pid",
        "-s time --no-children -g none",
        "-s sym --no-children",
        "-F period,sym",
        "-F +period",
        "-s sample,period,comm -g none",
        "-p ^p -x --no-children",
        "-s parent -p emit -g none",
        "--comms alpha",
        "--pid 11",
        "--tid 10,11",
        "-C 1",
        "--no-children --symbols leaf,emit",
        "--no-children --dsos application-binary",
        "--time 0.1,0.4",
        "--header",
        "--stats",
        "--no-inline --no-branch-stack",
    ] {
        same_output(&scratch, &format!("report --stdio --symfs root {flags}"));
    }
}

/// perf adds the children of a group's rows up, or shows none.
#[test]
fn a_sample_counts_once_for_each_group_of_a_hierarchy() {
    let report =
        untied().out("ferf report --stdio --symfs root --hierarchy -g none -s comm,sym --percent-limit 20");
    let share = |period: u32| format!("{:.2}%", 100.0 * f64::from(period) / 11122.0);
    let rows = ferf_testkit::output::words(&report);
    assert!(rows.contains(&"# Children Overhead Command / Symbol".to_owned()), "{report}");
    let expected =
        [(8054, 8054, "alpha"), (8054, 131, "[.] main"), (6617, 6617, "[.] leaf"), (5547, 1030, "[.] parse")];
    let expected = expected.map(|(children, own, name)| format!("{} {} {name}", share(children), share(own)));
    assert!(rows.windows(4).any(|rows| rows == expected), "{report}");
}

#[test]
fn a_real_programs_rows_and_stacks_equal_perfs() {
    needs!(Perf);
    let scratch = with_calls();
    scratch.ok(&format!(
        "{PERF_RECORD} -g -e cpu-clock,faults -o perf.data sh -c './calls outside 150; ./calls tree 100'"
    ));
    for flags in [
        "-g folded,0",
        "-g folded,0,callee --no-children",
        "-g none -s pid,dso",
        "-g none --group",
        "-g none -U",
    ] {
        // perf takes some of the C library's functions for inlined.
        assert!(same_rows(&scratch, &format!("--no-inline {flags}")).equal > 2);
    }
}

#[test]
fn values_that_look_like_markers_give_the_rows_that_perf_has() {
    needs!(Perf);
    let scratch = scratch();
    let mut file = Fabricator::new(&scratch.path("perf.data"), Endian::Native, false, None);
    for (time, stray) in (1..).zip([7, -32, -128, -512, -1]) {
        file.sample(time, 1, 0, 1 << time, &[0x1000, stray as u64, 7]);
    }
    file.finish();
    assert_eq!(same_rows(&scratch, "-g none").equal, 2);
}

#[test]
fn the_dump_is_perfs() {
    needs!(Perf);
    same_output(&untied(), "report -D");
}

#[test]
fn json_has_the_sums_that_the_recording_was_built_from() {
    let rows = json_rows(&untied(), "--symfs root --comms alpha");
    let parse = rows.iter().find(|row| row["symbol"] == "parse").unwrap();
    assert_eq!(
        (&parse["counts"][0]["period"], &parse["counts"][0]["children_period"]),
        (&1030.into(), &(4000 + 1030 + 517).into())
    );
    assert_eq!(parse["call_graph"][0]["frames"][0]["symbol"], "parse");
    assert_eq!(samples_of(&rows, "symbol", "leaf"), 3);
}

#[test]
fn a_symbol_filter_keeps_a_callers_children() {
    let rows = json_rows(&untied(), "--symfs root --symbols emit");
    assert_eq!(rows.len(), 1);
    assert_eq!(rows[0]["counts"][0]["children_period"], 2100 + 259 + 17);
}

#[test]
fn slices_of_time_share_out_every_sample_once() {
    let scratch = untied();
    let slice = |time: &str| {
        samples_of(&json_rows(&scratch, &format!("--no-children -s sym --time '{time}'")), "mode", ".")
    };
    assert_eq!(
        [slice("50%/1"), slice("50%-100%"), slice("25%/1, 25%/4"), slice("0.06,0.12 0.54,")],
        [4, 5, 5, 3]
    );
}

#[test]
fn a_hostile_name_stays_text() {
    needs!(Events);
    let scratch = with_calls();
    scratch.ok("ferf record -o perf.data ./calls named 50");
    for line in ["report", "report -t ,", "report -D", "script --show-task-events"] {
        let out = scratch.out(&format!("ferf {line}"));
        assert!(out.contains("\"b\\x0a\\x1b[2J") && !out.contains('\x1b'), "{line}");
    }
    assert!(
        scratch
            .out("ferf report -q -t ,")
            .lines()
            .filter(|line| !line.is_empty())
            .all(|line| line.matches(',').count() == 3)
    );
    assert!(samples_of(&json_rows(&scratch, ""), "comm", "a,\"b\n\x1b[2J") > 0);
}

#[test]
fn what_the_recording_lacks_is_refused_with_the_flag_to_record_with() {
    needs!(Events);
    let scratch = with_calls();
    scratch.ok("ferf record -o perf.data ./calls tree 20");
    scratch.fails("ferf report -g", 255, "record with -g");
    scratch.fails("ferf report -C 0", 255, "--sample-cpu");
}

#[test]
fn each_of_many_events_has_only_its_own_samples_in_its_table() {
    needs!(Perf);
    let scratch = scratch();
    let mut file = ferf_testkit::Fabricator::with_events(&scratch.path("perf.data"), 40);
    (1..=3).for_each(|pid| file.comm(1, pid, &format!("worker{pid}")));
    for number in 0..2000 {
        file.sample(10 + number, 1 + (number % 3) as i32, number % 40, 1 + number, &[0x1000 + number % 700]);
    }
    file.finish();
    for keys in ["comm,sym", "comm,dso"] {
        crate::same_rows(&scratch, &format!("--no-children -g none -s {keys}"));
    }
}
