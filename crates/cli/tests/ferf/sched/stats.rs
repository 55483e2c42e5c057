//! `sched stats report` and `diff` on made-up snapshots.

use std::fs::File;

use ferf_abi::Encoder;
use ferf_abi::schedstat::{CPU_COUNTERS, Schedstat, domain_counters};
use ferf_recording::feature::{CpuDomains, Domain};
use ferf_recording::{Description, Feature, Sink, Writer};
use ferf_testkit::output::line_with;
use ferf_testkit::{Scratch, needs};

use crate::same_output;
use crate::traces::survive_damage;

const TWO_LEVELS: &[&[&str]] = &[&["SMT", "MC"], &["SMT", "MC"]];

/// A `Machine` has the names of each CPU's domains.
struct Machine {
    version: u16,
    cpus: &'static [&'static [&'static str]],
}

impl Machine {
    /// `value` gets the CPU and the counter's place in its line.
    fn snapshot(&self, jiffies: u64, value: impl Fn(u64, u64) -> u64) -> Vec<Schedstat> {
        let (version, mut lines) = (self.version, Vec::new());
        for (cpu, names) in (0..).zip(self.cpus) {
            for domain in [None].into_iter().chain((0..names.len() as u16).map(Some)) {
                let count = domain.and(domain_counters(version)).unwrap_or(CPU_COUNTERS) as u64;
                let counters = (0..count).map(|place| value(cpu.into(), place)).collect();
                lines.push(Schedstat { jiffies, cpu, version, domain, counters });
            }
        }
        lines
    }

    fn write(&self, scratch: &Scratch, name: &str, lines: &[Schedstat]) {
        let domain = |(number, name): (u32, &&str)| Domain {
            number,
            name: (self.version >= 17).then(|| (*name).to_owned()),
            mask: "3".into(),
            list: "0-1".into(),
        };
        let cpus = (0..).zip(self.cpus).map(|(cpu, names)| (cpu, (0..).zip(*names).map(domain).collect()));
        let count = self.cpus.len() as u32;
        let features = vec![
            Feature::Cpus { available: count, online: count },
            Feature::CpuDomains(CpuDomains { version: self.version.into(), cpus: cpus.collect() }),
        ];
        let sink = Sink::File(File::create(scratch.path(name)).unwrap());
        let mut writer = Writer::start(sink, Description { features, ..Description::default() }).unwrap();
        let mut encoder = Encoder::default();
        lines.iter().for_each(|line| line.encode(&mut encoder));
        writer.write(&encoder.out).unwrap();
        writer.finish(Vec::new()).unwrap();
    }

    /// Writes a run of 1000 jiffies. Counters start just below their limit of 32 bits, so they wrap.
    fn record(&self, scratch: &Scratch, name: &str, growth: impl Fn(u64, u64) -> u64) {
        const START: u64 = u32::MAX as u64 - 1;
        let after = self.snapshot(1500, |cpu, place| START + growth(cpu, place));
        self.write(scratch, name, &[self.snapshot(500, |_, _| START), after].concat());
    }
}

/// Returns what follows a counter's name, in the table with this title.
fn row(text: &str, title: &str, name: &str) -> String {
    let table = &text[text.find(&format!("{title}\n")).expect(title)..];
    line_with(table, &format!("\n{name} ")).split_once(" : ").unwrap().1.to_owned()
}

#[test]
fn each_version_has_its_own_order_of_counters() {
    let scratch = crate::scratch();
    for (version, busy, idle, last) in [(15, 9, 1, 36), (16, 1, 9, 36), (17, 1, 12, 45)] {
        Machine { version, cpus: TWO_LEVELS }.record(&scratch, "perf.data", |_, place| place + 1);
        let text = scratch.out("ferf sched stats report");
        assert_eq!(row(&text, "CPU: 1", "sched_goidle"), "4 ( 133.33% )");
        let title = format!("CPU: 1 | DOMAIN: {} | DOMAIN_CPUS: 0-1", if version == 17 { "MC" } else { "1" });
        for (name, count) in [("busy_lb_count", busy), ("idle_lb_count", idle)] {
            assert_eq!(row(&text, &title, name), format!("{count} $ {:.2} $", 1000.0 / f64::from(count)));
        }
        assert_eq!(row(&text, &title, "ttwu_move_balance"), last.to_string());
        assert_eq!(row(&text, &title, "*busy_lb_success_count"), "0");
    }
}

#[test]
fn the_tables_and_the_header_are_perfs() {
    needs!(Perf);
    let scratch = crate::scratch();
    for (version, state) in [(15, 8), (17, 11)] {
        // Each state's attempts come first, and are more than their parts.
        let attempts = |place: u64| if place.is_multiple_of(state) { 1000 } else { 0 };
        let machine = Machine { version, cpus: TWO_LEVELS };
        machine.record(&scratch, "perf.data.old", |cpu, place| attempts(place) + 7 * cpu + 3 * place + 1);
        machine.record(&scratch, "perf.data", |cpu, place| attempts(place) + 5 * cpu + 2 * place + 9);
        for line in ["report -C 0-1", "report -C 1", "diff"] {
            same_output(&scratch, &format!("sched stats {line}"));
        }
        same_output(&scratch, "report --header-only -I | grep -i -e domain -e schedstat");
    }
}

#[test]
fn the_summary_is_the_mean_over_the_cpus_that_have_a_level() {
    let scratch = crate::scratch();
    let hybrid = Machine { version: 17, cpus: &[&["MC"], &["SMT", "MC"], &["SMT", "MC"]] };
    hybrid.record(&scratch, "perf.data", |cpu, _| [10, 20, 60][cpu as usize]);
    let text = scratch.out("ferf sched stats report");
    assert_eq!(row(&text, "SUMMARY>", "yld_count"), "30");
    assert_eq!(row(&text, "SUMMARY> | DOMAIN: SMT", "alb_count"), "40");
    assert_eq!(row(&text, "SUMMARY> | DOMAIN: MC", "alb_count"), "30");
    assert_eq!(row(&scratch.out("ferf sched stats report -C 0,2"), "SUMMARY>", "yld_count"), "35");
    scratch.fails("ferf sched stats report -C 3", 255, "give -C some of 0-2");
}

#[test]
fn diff_pairs_counters_by_name_across_versions() {
    let scratch = crate::scratch();
    Machine { version: 15, cpus: TWO_LEVELS }.record(&scratch, "old", |_, place| place);
    Machine { version: 17, cpus: TWO_LEVELS }.record(&scratch, "new", |_, place| place + 2);
    let ran = scratch.ok("ferf sched stats diff old new");
    assert_eq!(row(&ran.out, "SUMMARY>", "yld_count"), "0, 2 | n/a |");
    assert!(row(&ran.out, "DOMAIN: 0", "busy_lb_count").starts_with("8, 2 | -75.00% |"), "{}", ran.out);
    assert!(!ran.out.contains("imbalance") && ran.err.contains("imbalance"), "{}", ran.err);
}

#[test]
fn snapshots_that_do_not_match_are_refused() {
    let (scratch, machine) = (crate::scratch(), Machine { version: 17, cpus: TWO_LEVELS });
    let [early, late] = [1, 2].map(|jiffies| machine.snapshot(jiffies, |_, _| jiffies));
    let without_second_cpu = [&early[..], &late[..3]].concat();
    for lines in [&early, &[&late[..], &early].concat(), &without_second_cpu] {
        machine.write(&scratch, "perf.data", lines);
        scratch.fails("ferf sched stats report", 255, "Incompatible or incomplete schedstat snapshots");
    }
    scratch.ok("ferf sched stats report -C 0");
    Machine { version: 18, cpus: &[&[]] }.record(&scratch, "later", |_, _| 1);
    scratch.fails("ferf sched stats report -i later", 255, "version 18");
    scratch.fails("ferf sched stats report -o text", 129, "-o is only for");
    scratch.fails("ferf sched stats diff a b c", 129, "two recordings");
    machine.write(&scratch, "perf.data", &[early, late].concat());
    assert!(scratch.ok("ferf report --stdio").err.contains("`ferf sched stats report`"));
    survive_damage(&scratch, &["sched stats report"]);
}
