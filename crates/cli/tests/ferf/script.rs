//! `script`.

use ferf_abi::Endian;
use ferf_testkit::{Fabricator, needs};

use crate::{PERF_RECORD, same_output, scratch, with_calls};

#[test]
fn fields_filters_and_records_print_as_in_perf() {
    needs!(Perf);
    let scratch = with_calls();
    scratch.ok(&format!("{PERF_RECORD} -g -k mono --sample-cpu --switch-events -e cpu-clock,faults -o perf.data sh -c './calls outside 60; ./calls tree 40'"));
    for flags in [
        "",
        "-G",
        "-F +pid",
        "-F -period,-event",
        "-F +misc,+tod",
        "-F sw:comm,tid,ip,sym",
        "-F ip",
        "--ns",
        "--reltime",
        "--deltatime --ns",
        "--header",
        "--max-stack 2",
        "--stop-bt tree",
        "-c calls",
        "-S leaf,heavy",
        "--dsos calls",
        "-C 0-1",
        "--time 0%-40%",
        "--no-demangle",
        "--show-task-events --show-mmap-events --show-switch-events --show-lost-events",
    ] {
        // perf misses the functions that were inlined into the dynamic loader.
        same_output(&scratch, &format!("script --no-inline {flags}"));
    }
}

#[test]
fn a_corrupt_chain_is_left_out_and_counted() {
    let scratch = scratch();
    let mut file = Fabricator::new(&scratch.path("perf.data"), Endian::Native, false, None);
    file.sample(1, 1, 0, 1, &[0x10, u64::MAX]);
    file.sample(2, 1, 0, 1, &[0x20]);
    file.finish();
    let ran = scratch.ok("ferf script -F ip");
    assert_eq!(ran.out.split_whitespace().collect::<Vec<_>>(), ["20"]);
    assert!(ran.err.contains("1 call chains are corrupt"));
}

fn long_recording() -> ferf_testkit::Scratch {
    let scratch = scratch();
    let mut file = Fabricator::new(&scratch.path("perf.data"), Endian::Native, true, None);
    (1..100_000).for_each(|time| file.sample(time, 1, 0, 1, &[0x10]));
    file.finish();
    scratch
}

#[test]
fn a_closed_pipe_ends_it_quietly_and_a_full_disk_loudly() {
    let scratch = long_recording();
    let ran = scratch.run("ferf script | head -n 1");
    assert_eq!(
        (ran.status.code(), ran.out.lines().count(), ran.err.as_str()),
        (Some(128 + libc::SIGPIPE), 1, "")
    );
    scratch.fails("ferf script > /dev/full", 255, "No space left");
    scratch.fails("ferf report > /dev/full", 255, "No space left");
}

#[test]
fn long_work_shows_a_bar_on_a_terminal_only() {
    // A writer that stalls makes the work long on any machine.
    let (scratch, slow) = (long_recording(), "{ cat perf.data; sleep 1; } | ferf script > /dev/null");
    assert!(scratch.out(&format!("TERM=xterm script -qec '{slow}' /dev/null")).contains("Reading: "));
    assert_eq!(scratch.ok(slow).err, "");
}
