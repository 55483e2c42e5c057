//! `c2c report`, on recordings that are built from a known program.

use ferf_testkit::accesses::{AMD, ARM, Accesses, HEAP, HITM, INTEL, PEER, REMOTE, Vendor, load};
use ferf_testkit::output::words;
use ferf_testkit::{Scratch, needs};

use crate::scratch;

pub fn with_sharing() -> Scratch {
    let scratch = scratch();
    scratch.compile("sharing.c", "-g -no-pie");
    scratch
}

pub fn record(scratch: &Scratch, vendor: &Vendor, call_chains: bool, fill: impl FnOnce(&mut Accesses)) {
    let mut accesses = Accesses::new(scratch, &scratch.path("perf.data"), vendor, call_chains);
    fill(&mut accesses);
    accesses.finish();
}

/// perf gives each line's rows widths of their own, and prints 0 of 0 as `-nan%`.
#[track_caller]
pub fn same_words(scratch: &Scratch, line: &str) {
    let [ferf, perf] = ["ferf", "perf"].map(|tool| {
        let mut lines = words(&scratch.out(&format!("{tool} {line}")).replace("-nan%", "0.0%"));
        lines.retain(|line| !line.starts_with("# ..") && !line.starts_with("# (Tip"));
        lines
    });
    let first = ferf.iter().zip(&perf).take_while(|(ferf, perf)| ferf == perf).count();
    let [ferfs, perfs] = [&ferf, &perf].map(|lines| lines[first..lines.len().min(first + 6)].join("\n"));
    assert!(ferf.len() > 1 && ferf == perf, "`{line}`, from line {first}:\n{ferfs}\nperf:\n{perfs}");
}

/// Returns the totals that are not 0, as `label : count`.
fn totals(scratch: &Scratch) -> Vec<String> {
    let mut lines = words(&scratch.out("ferf c2c report --stats | sed '/Global/q'"));
    lines.retain(|line| line.contains(':') && !line.ends_with(" 0") && !line.ends_with('%'));
    lines
}

/// Returns each line's address, and its number of contended loads.
fn lines(scratch: &Scratch, flags: &str) -> Vec<String> {
    words(&scratch.out(&format!("ferf c2c report {flags} | awk '$5 ~ /%/ && $2 ~ /^0x/ {{ print $2, $6 }}'")))
}

#[test]
fn each_vendors_recording_reads_as_in_perf() {
    needs!(Perf);
    let scratch = with_sharing();
    let more =
        ["--stats", "-d lcl -N", "-d rmt -NN --full-symbols", "-c pid,dso", "-c iaddr,tid --no-source"];
    // perf leaves a store that hit L2 out of its line's records.
    let amd = Vendor { stores: [AMD.stores[0]; 2], ..AMD };
    for (vendor, flags) in [(INTEL, &more[..]), (amd, &["-N"]), (ARM, &["-N"])] {
        record(&scratch, &vendor, false, |accesses| accesses.rounds(&vendor, 1));
        for flags in [""].iter().chain(flags) {
            same_words(&scratch, &format!("c2c report --stdio {flags}"));
        }
    }
}

#[test]
fn call_graphs_are_shares_of_their_line_as_in_perf() {
    needs!(Perf);
    let scratch = with_sharing();
    record(&scratch, &INTEL, true, |accesses| accesses.rounds(&INTEL, 1));
    for flags in ["", "-g folded,caller", "-g none"] {
        same_words(&scratch, &format!("c2c report --stdio {flags}"));
    }
}

#[test]
fn workers_and_pipes_give_the_counts_that_were_built() {
    let (scratch, mut counters) = (with_sharing(), 0);
    record(&scratch, &INTEL, true, |accesses| {
        accesses.rounds(&INTEL, 1000);
        // One in 11,001 is under the limit.
        accesses.access(10, "work", HEAP + (1 << 27), INTEL.contended[0], 1);
        counters = accesses.address("counters");
    });
    let expected = [format!("{counters:#x} 8000"), format!("{:#x} 3000", counters + 64)];
    assert_eq!(lines(&scratch, ""), expected);
    assert_eq!(lines(&scratch, "--show-all")[2], "0x18000000 1");
    let text = scratch.out("RAYON_NUM_THREADS=4 ferf c2c report -g folded,count");
    for row in ["0x0 0 1 ", " 306 112 35 10000 3 [.] reader sharing sharing.c:9 0 1", "5000 reader;work;main"]
    {
        assert!(words(&text).iter().any(|line| line.contains(row)), "{row}:\n{text}");
    }
    assert_eq!(scratch.out("RAYON_NUM_THREADS=1 ferf c2c report -g folded,count"), text);
    assert_eq!(scratch.out("ferf inject -i perf.data -o - | ferf c2c report -g folded,count -i -"), text);
}

#[test]
fn a_line_is_one_piece_of_memory_whatever_its_addresses() {
    let scratch = with_sharing();
    record(&scratch, &INTEL, false, |accesses| {
        accesses.map(10, 0x2000_0000, "/dev/zero (deleted)", 7, true);
        accesses.map(20, 0x3000_0000, "/dev/zero (deleted)", 7, true);
        accesses.map(20, 0x2000_0000, "/dev/zero (deleted)", 8, true);
        let (shared, private, kernel) =
            ([(10, 0x2000_0040), (20, 0x3000_0048)], 0x40_4000, 0xffff_8000_0000_0000);
        let others =
            [(20, 0x2000_0040), (10, private), (20, private), (10, kernel), (20, kernel), (11, kernel + 64)];
        for (tid, address) in shared.into_iter().chain(others) {
            accesses.access(tid, "reader", address, INTEL.contended[0], 1);
        }
    });
    let kernel = ["0xffff800000000000 2", "0xffff800000000040 1"];
    assert_eq!(
        lines(&scratch, ""),
        ["0x20000040 2", kernel[0], "0x404000 1", "0x404000 1", "0x20000040 1", kernel[1]]
    );
    assert_eq!(lines(&scratch, "--double-cl")[0], "0xffff800000000000 3");
}

#[test]
fn a_load_counts_at_one_level_in_the_encodings_that_perf_miscounts() {
    let scratch = with_sharing();
    let hops = |hops: u64| REMOTE | hops << 43;
    let [local, remote] = [["Load LLC hit", "Load Local HITM"], ["Load Remote HITM", "Load LLC Misses"]];
    for (source, labels) in [
        // Skylake's other socket.
        (load(0, 11, HITM) | REMOTE, &remote[..]),
        (load(0, 11, 0) | REMOTE | 1 << 38, &["Load Remote HIT", "Load LLC Misses"]),
        (load(0, 13, 4) | REMOTE, &["Load Remote DRAM", "Load MESI State Shared", "Load LLC Misses"]),
        // Zen 3's and Zen 4's own node, and the other.
        (load(0x440, 0, HITM), &local),
        (load(0x40, 11, HITM) | hops(1), &local),
        (load(0, 11, HITM) | hops(2), &remote),
        // A neighbour's L2, and a level that has only a number.
        (load(0x20, 2, HITM), &local),
        (load(0, 2, 0) | PEER, &["Load L2D hit", "Load HIT Local Peer"]),
        (load(0, 9, 2), &["Load Local DRAM", "Load MESI State Exclusive", "Load LLC Misses"]),
    ] {
        record(&scratch, &INTEL, false, |accesses| accesses.access(10, "reader", HEAP, source, 1));
        let expected =
            ["Total records", "Load Operations"].iter().chain(labels).map(|label| format!("{label} : 1"));
        assert_eq!(totals(&scratch), expected.collect::<Vec<_>>(), "{source:#x}");
    }
}

#[test]
fn a_real_recording_has_perfs_totals_and_rows() {
    needs!(Perf, Recordings);
    let (scratch, file) = (scratch(), ferf_testkit::needs::recordings().join("perf.data.weight_struct"));
    // perf stretches the recorded kernel to the symbols of the running one, and so finds a map for one more address.
    same_words(&scratch, &format!("c2c report --stdio -f -i {} | grep -v 'No Page Map'", file.display()));
}

#[test]
fn what_cannot_be_shown_is_explained() {
    let scratch = with_sharing();
    scratch.ok("ferf record -q -e cpu-clock -o plain true");
    scratch.fails("ferf c2c report -i plain", 255, "fix: record with `ferf c2c record`");
    scratch.fails("ferf c2c report -c pid,line", 129, "'line' is not one of pid, tid, iaddr, dso");
    scratch.fails("ferf c2c report -d far", 129, "expected tot or lcl or rmt or peer");

    record(&scratch, &ARM, false, |accesses| accesses.rounds(&ARM, 1));
    assert!(scratch.ok("ferf c2c report -d tot").err.contains("`-d peer`"));
    scratch.fails("ferf c2c report -g", 255, "no call chains");
}
