//! Conditions on a sample's fields, such as `period > 1000, cpu == 1`.

use std::os::unix::fs::MetadataExt;

use ferf_abi::DataSource;
use ferf_abi::attr::field;
use ferf_abi::sample::{Details, Sample};
use ferf_abi::source::{blocked, number, operation, snoop, tlb};
use ferf_diagnostic::{Diagnostic, diagnostic};
use ferf_machine::Machine;

/// `Needs` holds the bits of `sample_type` of which a term needs one, the first's name, and the flag that asks for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Needs(pub u64, pub &'static str, pub &'static str);

const WEIGHT: Needs = Needs(field::WEIGHT | field::WEIGHT_STRUCT, "WEIGHT", "-W");
const LATENCIES: Needs = Needs(field::WEIGHT_STRUCT, "WEIGHT_STRUCT", "-W");
const SOURCE: Needs = Needs(field::DATA_SRC, "DATA_SRC", "-d");
/// A sample that does not state its period has that of its event.
const NOTHING: Needs = Needs(u64::MAX, "", "");

/// A `Term` has a name, what it needs, how it is read, and the words that its values go by.
type Term = (&'static str, Needs, fn(&Sample, &Details) -> u64, &'static [(&'static str, u64)]);

fn source(details: &Details) -> DataSource {
    DataSource(details.data_src.unwrap_or(0))
}

#[rustfmt::skip]
const TERMS: &[Term] = &[
    ("ip", NOTHING, |sample, _| sample.ip, &[]),
    ("id", Needs(field::ID | field::IDENTIFIER, "ID", "--sample-identifier"), |sample, _| sample.who.id, &[]),
    ("tid", NOTHING, |sample, _| sample.who.tid as u64, &[]),
    ("pid", NOTHING, |sample, _| sample.who.pid as u64, &[]),
    ("cpu", Needs(field::CPU, "CPU", "--sample-cpu"), |sample, _| sample.who.cpu as u64, &[]),
    ("time", Needs(field::TIME, "TIME", "-T"), |sample, _| sample.who.time, &[]),
    ("addr", Needs(field::ADDR, "ADDR", "-d"), |sample, _| sample.addr, &[]),
    ("period", NOTHING, |sample, _| sample.period, &[]),
    ("txn", Needs(field::TRANSACTION, "TRANSACTION", "--transaction"), |_, late| late.transaction.unwrap_or(0), &[]),
    ("weight", WEIGHT, |_, late| late.weight, &[]),
    ("weight1", WEIGHT, |_, late| late.weight, &[]),
    ("weight2", LATENCIES, |_, late| late.latencies[0].into(), &[]),
    ("ins_lat", LATENCIES, |_, late| late.latencies[0].into(), &[]),
    ("weight3", LATENCIES, |_, late| late.latencies[1].into(), &[]),
    ("retire_lat", LATENCIES, |_, late| late.latencies[1].into(), &[]),
    ("p_stage_cyc", LATENCIES, |_, late| late.latencies[1].into(), &[]),
    ("phys_addr", Needs(field::PHYS_ADDR, "PHYS_ADDR", "--phys-data"), |_, late| late.phys_addr.unwrap_or(0), &[]),
    ("code_pgsz", Needs(field::CODE_PAGE_SIZE, "CODE_PAGE_SIZE", "--code-page-size"), |_, late| late.code_page_size.unwrap_or(0), &[]),
    ("data_pgsz", Needs(field::DATA_PAGE_SIZE, "DATA_PAGE_SIZE", "--data-page-size"), |_, late| late.data_page_size.unwrap_or(0), &[]),
    ("cgroup", Needs(field::CGROUP, "CGROUP", "--all-cgroups"), |_, late| late.cgroup.unwrap_or(0), &[]),
    ("mem_op", SOURCE, |_, late| source(late).operation(), &[
        ("na", operation::UNKNOWN), ("load", operation::LOAD), ("store", operation::STORE),
        ("pfetch", operation::PREFETCH), ("exec", operation::EXECUTE),
    ]),
    ("mem_lvl", SOURCE, |_, late| source(late).number(), &[
        ("l1", number::L1), ("l2", number::L2), ("l3", number::L3), ("l4", number::L4), ("cxl", number::CXL),
        ("io", number::IO), ("any_cache", number::ANY_CACHE), ("lfb", number::FILL_BUFFER), ("ram", number::RAM),
        ("pmem", number::PERSISTENT),
    ]),
    ("mem_snoop", SOURCE, |_, late| source(late).snoop(), &[
        ("na", snoop::UNKNOWN), ("none", snoop::NONE), ("hit", snoop::HIT), ("miss", snoop::MISS),
        ("hitm", snoop::MODIFIED), ("fwd", snoop::FORWARD), ("peer", snoop::PEER),
    ]),
    ("mem_remote", SOURCE, |_, late| source(late).is_remote().into(), &[("remote", 1)]),
    ("mem_lock", SOURCE, |_, late| source(late).lock(), &[("na", 1), ("locked", 2)]),
    ("mem_dtlb", SOURCE, |_, late| source(late).tlb(), &[
        ("na", 1), ("l1_hit", tlb::L1 | tlb::HIT), ("l1_miss", tlb::L1 | tlb::MISS), ("l2_hit", tlb::L2 | tlb::HIT),
        ("l2_miss", tlb::L2 | tlb::MISS), ("any_hit", tlb::HIT), ("any_miss", tlb::MISS), ("walk", tlb::WALKER),
        ("fault", 0x40),
    ]),
    ("mem_blk", SOURCE, |_, late| source(late).blocked(), &[("na", 1), ("by_data", blocked::DATA), ("by_addr", blocked::ADDRESS)]),
    ("mem_hops", SOURCE, |_, late| source(late).hops(), &[("hops0", 1), ("hops1", 2), ("hops2", 3), ("hops3", 4)]),
];

type Operator = (&'static str, fn(u64, u64) -> bool);

/// Each comes before those that it starts with.
const OPERATORS: [Operator; 7] = [
    ("==", |a, b| a == b),
    ("!=", |a, b| a != b),
    (">=", |a, b| a >= b),
    ("<=", |a, b| a <= b),
    (">", |a, b| a > b),
    ("<", |a, b| a < b),
    ("&", |a, b| a & b != 0),
];

/// A `Comparison` has an index into [`TERMS`], one into [`OPERATORS`], and a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Comparison(usize, usize, u64);

impl Comparison {
    fn parse(text: &str, machine: &Machine) -> Result<Comparison, Diagnostic> {
        let (name, rest) = text.split_at(text.find(['=', '!', '<', '>', '&']).unwrap_or(text.len()));
        let operator = OPERATORS.iter().position(|(sign, _)| rest.starts_with(sign));
        let operator = operator.ok_or_else(|| {
            diagnostic!("'{}' compares nothing", text.trim()).fix("write it as in 'period > 1000'")
        })?;
        let (name, value) = (name.trim().to_ascii_lowercase(), rest[OPERATORS[operator].0.len()..].trim());
        let term = TERMS.iter().position(|term| term.0 == name).ok_or_else(|| match &*name {
            "uid" | "gid" => diagnostic!("a sample does not hold its {name}").fix("choose a user with -u"),
            _ => diagnostic!("'{name}' is no field of a sample")
                .fix(format!("use {}", Vec::from_iter(TERMS.iter().map(|term| term.0)).join(", "))),
        })?;
        let (words, lower) = (TERMS[term].3, value.to_ascii_lowercase());
        let number = lower
            .strip_prefix("0x")
            .map_or_else(|| lower.parse(), |digits| u64::from_str_radix(digits, 16))
            .ok();
        let value = match number.or(words.iter().find(|(word, _)| *word == lower).map(|&(_, value)| value)) {
            Some(value) => value,
            // A cgroup's id is the inode of its directory.
            None if name == "cgroup" => {
                machine.open_cgroup(value)?.metadata().map_err(|cause| diagnostic!("{cause}"))?.ino()
            }
            None => {
                let words = String::from_iter(words.iter().map(|(word, _)| format!(", {word}")));
                return Err(
                    diagnostic!("'{value}' is no value of {name}").fix(format!("give a number{words}"))
                );
            }
        };
        Ok(Comparison(term, operator, value))
    }
}

/// A sample passes if each of the lists has a comparison that holds.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SampleFilter(Vec<Vec<Comparison>>);

impl SampleFilter {
    /// Adds conditions with commas between them, each of which can have alternatives with `||` between them.
    pub fn add(&mut self, text: &str, machine: &Machine) -> Result<(), Diagnostic> {
        for condition in text.replace("&&", ",").split(',') {
            self.0.push(
                condition
                    .split("||")
                    .map(|text| Comparison::parse(text, machine))
                    .collect::<Result<_, _>>()?,
            );
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn needs(&self) -> impl Iterator<Item = Needs> {
        self.0.iter().flatten().map(|comparison| TERMS[comparison.0].1)
    }

    pub fn passes(&self, sample: &Sample, details: &Details) -> bool {
        let holds = |&Comparison(term, operator, value): &Comparison| {
            OPERATORS[operator].1(TERMS[term].2(sample, details), value)
        };
        self.0.iter().all(|alternatives| alternatives.iter().any(holds))
    }
}
