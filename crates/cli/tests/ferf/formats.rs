//! Every form of `perf.data`, in both directions.

use std::fs;

use ferf_abi::{Encoder, Endian, Kind, Record};
use ferf_testkit::{Fabricator, Scratch, needs};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::{PERF_RECORD, count, same_output, same_rows, scratch, with_calls};

/// Makes a directory with a fabricated `perf.data`.
pub fn with_recording() -> Scratch {
    let scratch = scratch();
    fabricate(&scratch, "perf.data", Endian::Native, false, None);
    scratch
}

#[test]
fn ferf_reads_each_form_that_perf_writes() {
    needs!(Perf);
    let scratch = with_calls();
    for (flags, redirect) in [
        ("-o x", ""),
        ("-z -o x", ""),
        ("-o -", "> x"),
        ("-z -o -", "> x"),
        ("--threads -o x", ""),
        ("--threads -z -o x", ""),
        ("--overwrite -o x", ""),
    ] {
        scratch.ok(&format!("rm -rf x; {PERF_RECORD} -g -F 10000 {flags} -- sh -c './calls tree 100 & ./calls tree 100; wait' {redirect}"));
        // Two CPUs can sample in the same nanosecond, and then either may come first.
        same_output(&scratch, "script -G -i x | sort");
        // perf has no Children column for the pipe form.
        same_rows(&scratch, "-i x -g folded,0,callee --no-children --no-inline");
    }
}

#[test]
fn perf_reads_each_form_that_ferf_writes() {
    needs!(Perf);
    let scratch = with_calls();
    for (flags, redirect) in [
        ("-o x", ""),
        ("-z -o x", ""),
        ("-z9 --aio -o x", ""),
        ("-o -", "> x"),
        ("-z -o -", "> x"),
        ("--overwrite -o x", ""),
    ] {
        let ran = scratch.ok(&format!("ferf record -g -e cpu-clock,faults {flags} -- sh -c './calls tree 300 & ./calls tree 100; wait' {redirect}"));
        assert!(
            ran.err.contains(&format!("({} samples)", count(&scratch, "perf", "x"))),
            "{flags}: {}",
            ran.err
        );
        same_output(&scratch, "script -G -i x | sort");
        same_rows(&scratch, "-i x -g folded,0,callee --no-children --no-inline");
    }
}

#[test]
fn a_live_pipe_works_in_both_directions() {
    needs!(Perf);
    let scratch = with_calls();
    for line in [
        format!("{PERF_RECORD} -o - ./calls | ferf report"),
        "ferf record ./calls | perf report --stdio -i -".into(),
        "ferf record -z ./calls | ferf report".into(),
    ] {
        assert!(
            scratch.out(&line).lines().find(|line| !line.starts_with('#')).unwrap().ends_with("[.] leaf"),
            "{line}"
        );
    }
}

#[test]
fn a_third_reader_opens_what_ferf_writes() {
    needs!(Events);
    let scratch = with_calls();
    scratch.ok("ferf record -g -k mono -e cpu-clock,faults -o x ./calls");
    let linux_perf_data::PerfFileReader { mut perf_file, mut record_iter } =
        linux_perf_data::PerfFileReader::parse_file(fs::File::open(scratch.path("x")).unwrap()).unwrap();
    let mut samples = 0;
    while let Some(record) = record_iter.next_record(&mut perf_file).unwrap() {
        if let linux_perf_data::PerfFileRecord::EventRecord { record, .. } = record {
            samples += usize::from(matches!(
                record.parse().unwrap(),
                linux_perf_data::linux_perf_event_reader::EventRecord::Sample(_)
            ));
        }
    }
    assert_eq!(samples, count(&scratch, "ferf", "x"));
    assert!(perf_file.build_ids().unwrap().values().any(|object| object.path.ends_with(b"/calls")));
}

#[test]
fn every_sample_field_is_read_where_perf_reads_it() {
    needs!(Perf, Root);
    let scratch = with_calls();
    let fields = "-d -W -R -I --user-regs --phys-data --data-page-size --code-page-size --transaction --all-cgroups --sample-cpu --sample-identifier";
    scratch.ok(&format!("{PERF_RECORD} -e '{{cpu-clock,faults}}:S' --running-time --call-graph dwarf,64 {fields} -o x ./calls tree 50"));
    same_output(
        &scratch,
        "script -i x -G -F tid,cpu,time,period,event,addr,weight,iregs,uregs,phys_addr,data_page_size,code_page_size,data_src,misc",
    );
    same_rows(&scratch, "-i x -g none --no-children --sort comm,dso");
}

#[test]
fn compressed_records_are_aligned_as_perfs_are() {
    needs!(Perf);
    let scratch = with_calls();
    for record in [PERF_RECORD, "ferf record"] {
        scratch.ok(&format!("{record} -z -g -m 8 -o x ./calls"));
        let bytes = fs::read(scratch.path("x")).unwrap();
        let packed: Vec<_> = Record::all(&bytes[crate::data_range(&bytes)], Endian::Native)
            .filter(|record| record.kind == Kind::COMPRESSED2)
            .collect();
        assert!(packed.len() > 1 && packed.iter().all(|record| record.size() % 8 == 0), "{record}");
        same_output(&scratch, "report --stats -i x");
    }
}

/// A child's records are stored before its fork, and an address is reused for another file.
pub fn fabricate(scratch: &Scratch, name: &str, endian: Endian, pipe_form: bool, compression: Option<u32>) {
    let mut file = Fabricator::new(&scratch.path(name), endian, pipe_form, compression);
    file.comm(60, 11, "child");
    file.mmap(70, 11, 0x10000, "/absent/second");
    file.sample(80, 11, 1, 7, &[0x10020, 0x30000]);
    file.sample(50, 11, 0, 5, &[0x10010, 0x10100]);
    file.comm(10, 10, "parent");
    file.mmap(20, 10, 0x10000, "/absent/first");
    file.fork(40, 10, 11);
    file.end_round();
    file.sample(75, 10, 0, 3, &[0x10030]);
    file.finish();
}

const FABRICATED: &str = "\
parent      11 [001]     0.000050:          5  first: \n\t           10010 (/absent/first)\n\t           10100 (/absent/first)\n\n\
parent      10 [000]     0.000075:          3  first: \n\t           10030 (/absent/first)\n\n\
child      11 [001]     0.000080:          7 second: \n\t           10020 (/absent/second)\n\t           30000 ([unknown])\n\n";

#[test]
fn records_apply_in_time_order_in_every_form_and_byte_order() {
    let scratch = scratch();
    for endian in [Endian::Native, Endian::Swapped] {
        for (pipe_form, compression) in [(false, None), (true, None), (false, Some(1)), (true, Some(1))] {
            fabricate(&scratch, "x", endian, pipe_form, compression);
            assert_eq!(scratch.out("ferf script -F -sym -i x"), FABRICATED);
            assert_eq!(scratch.out("cat x | ferf script -F -sym"), FABRICATED);
        }
    }
}

#[test]
fn perf_reads_the_swapped_file_as_ferf_does() {
    needs!(Perf);
    let scratch = scratch();
    fabricate(&scratch, "x", Endian::Swapped, false, None);
    assert_ne!(fs::read(scratch.path("x")).unwrap()[..8], u64::from_le_bytes(*b"PERFILE2").to_ne_bytes());
    // perf does not swap a mapping's rights, so its mmap lines are left out.
    for line in ["script --show-task-events -i x", "evlist -v -i x"] {
        same_output(&scratch, line);
    }
    same_rows(&scratch, "-i x -g folded,0");
}

#[test]
fn call_chains_that_look_like_samples_are_not_counted() {
    let scratch = scratch();
    let mut decoy = Encoder::new(Endian::Native);
    decoy.record(Kind::SAMPLE, 2, |e| _ = e.words([0x1000, 1 << 32 | 1, 5000, 1, 0, 1, 0]));
    let words = decoy.out.as_chunks().0.iter().map(|&word| u64::from_ne_bytes(word));
    let chain: Vec<u64> = words.cycle().take(8 * 40).collect();
    let mut file = Fabricator::new(&scratch.path("x"), Endian::Native, false, None);
    (1..=2000).for_each(|time| file.sample(time, 7, 0, 1, &chain));
    file.finish();
    let times = scratch.out("ferf script -i x -F tid,time");
    assert_eq!(
        (times.lines().count(), times.lines().filter(|line| line.starts_with("      7 ")).count()),
        (2000, 2000)
    );
    assert_eq!(scratch.out("ferf report --stats -i x | awk '/SAMPLE events/ { print $3; exit }'"), "2000\n");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 3, rng_seed: RngSeed::Fixed(3), max_shrink_iters: 0, failure_persistence: None, ..Default::default() })]

    /// The recording has enough samples for several workers, and for a stream to be read in several steps.
    #[test]
    fn workers_and_streams_agree_with_one_thread_on_a_mapped_file(steps in prop::collection::vec((0..4i32, 0..400u64, 1..40u64), 60_000)) {
        let scratch = scratch();
        for (name, compression) in [("plain", None), ("packed", Some(1))] {
            let mut file = Fabricator::new(&scratch.path(name), Endian::Native, true, compression);
            for (round, steps) in steps.chunks(500).enumerate() {
                // Each process stands for a CPU, whose records are stored together and overlap the next round.
                for pid in 0..4 {
                    for (index, &(_, dice, depth)) in steps.iter().enumerate().filter(|(_, step)| step.0 == pid) {
                        let time = (1 + 500 * round + index) as u64 + 100 * pid as u64;
                        match dice {
                            0 => file.comm(time, 1 + pid, &format!("name{depth}")),
                            1 => file.mmap(time, 1 + (pid + 1) % 4, 0x10000 * (depth % 3), &format!("/absent/{depth}")),
                            _ => file.sample(time, 1 + pid, dice % 2, dice, &(0..depth).map(|frame| 0x8000 * ((dice + frame) % 7)).collect::<Vec<_>>()),
                        }
                    }
                }
                file.end_round();
            }
            file.finish();
        }
        for line in ["script", "report --sort dso,sym,pid -g folded,0.1", "report -n --sort comm,dso -H", "report -n --no-children -g none"] {
            let digest = |before: &str, input: &str| scratch.out(&format!("{before} ferf {line} -i {input} 2>/dev/null | cksum"));
            let expected = digest("RAYON_NUM_THREADS=1", "plain");
            for (before, input) in [("RAYON_NUM_THREADS=5", "plain"), ("cat plain |", "-"), ("", "packed")] {
                prop_assert_eq!(&digest(before, input), &expected, "{} {} {}", before, line, input);
            }
        }
        for line in ["diff plain packed", "data convert -i plain --to-pprof -"] {
            let [one, five] = [1, 5].map(|threads| scratch.out(&format!("RAYON_NUM_THREADS={threads} ferf {line} | cksum")));
            prop_assert_eq!(one, five, "{}", line);
        }
    }
}
