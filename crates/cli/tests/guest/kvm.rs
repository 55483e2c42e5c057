//! `kvm` on a real kernel, whose emulated CPU runs the virtual machines of the program `exits`.

use ferf_testkit::{WITH_KVM, needs};

use crate::guest;

/// Returns the sum of the counts in the rows of this name.
fn count(tables: &str, name: &str) -> u64 {
    let rows = tables.lines().filter_map(|line| line.trim_start().strip_prefix(name)?.strip_prefix(' '));
    rows.map(|row| row.split_whitespace().next().unwrap().parse::<u64>().unwrap()).sum()
}

#[test]
fn known_exits_are_counted_and_each_tool_reads_the_others_recording() {
    needs!(Guest, Perf);
    let guest = guest(&["exits.c"]);
    guest.fails("ferf kvm stat record true", 255, "modprobe kvm_intel");
    guest.ok(&format!(
        "{WITH_KVM} ferf kvm stat record ./exits 20 2 && perf kvm stat record -o perf.data ./exits 20 2 && \
         ferf kvm stat live --event ioport -d 0.2 ./exits 100 2> live"
    ));
    ["perf.data.guest", "perf.data", "live"].iter().for_each(|name| guest.fetch(name));
    let host = guest.host();
    // The two CPUs do 20 and 40 rounds, and never return from their last halts.
    let known: [(_, &[_]); 5] = [
        ("vmexit", &[("io", 300), ("cpuid", 60), ("msr", 60), ("hlt", 58)]),
        ("vmexit --vcpu 1", &[("io", 200), ("hlt", 39)]),
        ("ioport", &[("0x10:POUT", 180), ("0x20:PIN", 120)]),
        ("mmio", &[("0x8000:W", 120), ("0x8010:R", 60)]),
        ("msr", &[("0x1b:R", 60)]),
    ];
    for (file, (event, rows)) in
        ["", "-i perf.data"].into_iter().flat_map(|file| known.map(|known| (file, known)))
    {
        let [ours, theirs] = ["ferf", "perf"]
            .map(|tool| host.ok(&format!("{tool} kvm {file} stat report --stdio --event {event}")).err);
        for &(name, expected) in rows {
            assert_eq!([count(&ours, name), count(&theirs, name)], [expected; 2], "{name}: {ours}{theirs}");
        }
    }
    let live = host.out("cat live");
    assert_eq!([count(&live, "0x10:POUT"), count(&live, "0x20:PIN")], [300, 200], "{live}");
}

#[test]
fn samples_in_a_guest_get_its_symbols() {
    needs!(Guest, Perf);
    let guest = guest(&["exits.c"]);
    guest.ok("printf '%016x T %s\\n' 0x1000 _text 0x1000 spin 0x1006 round 0x1100 _etext > symbols");
    let top = guest.out(&format!(
        "{WITH_KVM} ferf kvm --guestkallsyms symbols record ./exits 1 1 100000000 && \
         ferf kvm --guestkallsyms symbols top --stdio ./exits 1 1 100000000"
    ));
    assert!(top.contains("guest kernel:") && top.contains("[g] spin") && !top.contains("[k]"), "{top}");
    ["perf.data.guest", "symbols"].iter().for_each(|name| guest.fetch(name));
    let [ours, theirs] = ["ferf", "perf"].map(|tool| {
        let report =
            guest.host().out(&format!("{tool} kvm --guestkallsyms symbols report --stdio -n -s dso,sym"));
        Vec::from_iter(
            ferf_testkit::output::line_with(&report, "[g] spin").split_whitespace().map(str::to_owned),
        )
    });
    assert_eq!(ours, theirs);
}
