//! The values of `record`'s flags.

use std::collections::BTreeSet;
use std::time::Duration;

use ferf_abi::{CLOCKS, registers};
use ferf_diagnostic::{Diagnostic, diagnostic};
use ferf_events::{CallGraph, Rate};
use ferf_recorder::{Affinity, CpuGroup, Snapshots, Switching, Threads};

use crate::shared::failure::Result;
use crate::shared::values;

#[derive(Clone, Copy)]
pub struct CallChains {
    pub method: CallGraph,
    /// It is true if the kernel walks the user stack only when the task returns to user space.
    pub deferred: bool,
}

impl From<CallGraph> for CallChains {
    fn from(method: CallGraph) -> CallChains {
        CallChains { method, deferred: false }
    }
}

pub fn call_graph(text: &str) -> Result<CallChains, Diagnostic> {
    let (defers, words): (Vec<&str>, Vec<&str>) =
        text.split(',').map(str::trim).partition(|word| word.eq_ignore_ascii_case("defer"));
    let method = match words[..] {
        [method] => CallGraph::new(method, None)?,
        [method, size] => CallGraph::new(method, Some(values::integer(size)?))?,
        _ => return Err("expected a method and at most one size, as in `dwarf,16384`".into()),
    };
    if !defers.is_empty() && !matches!(method, CallGraph::FramePointers { .. }) {
        return Err("`defer` works only with `fp`".into());
    }
    Ok(CallChains { method, deferred: !defers.is_empty() })
}

pub fn frequency(text: &str) -> Result<Rate, Diagnostic> {
    if text.eq_ignore_ascii_case("max") {
        Ok(Rate::Highest)
    } else {
        positive(text).map(|hz| Rate::Frequency(Some(hz)))
    }
}

/// Returns the mask of some of the `known` registers. An empty list stands for the general ones.
pub fn registers(text: &str, known: u64) -> Result<u64, Diagnostic> {
    let name = |bit| registers::name(std::env::consts::ARCH, bit);
    let one = |word: &str| {
        let named = registers::bits(known).filter(|&bit| name(bit).eq_ignore_ascii_case(word));
        named.map(|bit| 1 << bit).reduce(|all: u64, bit| all | bit).ok_or_else(|| {
            let mut names: Vec<_> = registers::bits(known).map(name).collect();
            names.dedup();
            diagnostic!("available registers: {}", names.join(" "))
        })
    };
    let mask = values::items(text).try_fold(0, |all, word| one(word).map(|bits| all | bits))?;
    Ok(if mask == 0 { registers::GENERAL } else { mask })
}

/// These are in bytes, and `None` leaves the choice to the recorder.
#[derive(Clone, Copy, Default)]
pub struct RingSizes {
    pub data: Option<usize>,
    pub aux: Option<usize>,
}

impl RingSizes {
    pub fn of_pages(pages: usize) -> RingSizes {
        RingSizes { data: Some(pages * rustix::param::page_size()), aux: None }
    }
}

/// Takes `DATA,AUX`, either of which can be left out.
pub fn ring_sizes(text: &str) -> Result<RingSizes, Diagnostic> {
    let Some((data, aux)) = text.split_once(',') else {
        return Ok(RingSizes { data: Some(ring_size(text)?), aux: None });
    };
    let size = |text: &str| (!text.is_empty()).then(|| ring_size(text)).transpose();
    Ok(RingSizes { data: size(data.trim())?, aux: size(aux.trim())? })
}

/// It has the times at which sampling is turned on and off in turn, and is `None` for no delay.
pub type Schedule = Option<Vec<Duration>>;

pub fn positive(text: &str) -> Result<u64, Diagnostic> {
    values::count(text).and_then(|count| {
        if (1..1 << 63).contains(&count) { Ok(count) } else { Err("it must be from 1 to 2^63 - 1".into()) }
    })
}

pub fn clock(text: &str) -> Result<i32, Diagnostic> {
    let name = text.to_ascii_lowercase();
    let name = name.trim_start_matches("clock_");
    let known = CLOCKS.iter().find(|(id, names)| names.contains(&name) || name.parse() == Ok(*id));
    known.map(|(id, _)| *id).ok_or_else(|| {
        diagnostic!(
            "expected one of {}",
            CLOCKS.iter().map(|(_, names)| names[0]).collect::<Vec<_>>().join(", ")
        )
    })
}

/// Parses a size in bytes. The kernel needs a power of two of pages, so anything else is rounded up, as perf does.
fn ring_size(text: &str) -> Result<usize, Diagnostic> {
    let page = rustix::param::page_size() as u64;
    match text.parse::<u64>().map(|pages| pages.saturating_mul(page)).or_else(|_| values::size(text))? {
        0 => Err("a ring of no pages cannot hold one sample".into()),
        bytes @ 1..=0x4000_0000 => Ok(bytes.max(page).next_power_of_two() as usize),
        _ => Err("a ring can take at most 1G".into()),
    }
}

pub fn schedule(text: &str) -> Result<Schedule, Diagnostic> {
    let time = |text: &str| values::duration(text.trim(), Some(1_000_000)).map(Duration::from_nanos);
    if text == "-1" {
        return Ok(Some(Vec::new()));
    }
    if !text.contains('-') {
        return time(text).map(|delay| (!delay.is_zero()).then(|| vec![delay]));
    }
    let spans = values::items(text)
        .map(|span| span.split_once('-').ok_or_else(|| diagnostic!("'{span}' is not a span such as 10-20")));
    let times: Vec<Duration> = spans
        .collect::<Result<Vec<_>, _>>()?
        .into_iter()
        .flat_map(|(on, off)| [time(on), time(off)])
        .collect::<Result<_, _>>()?;
    if times.is_sorted() {
        Ok(Some(times))
    } else {
        Err("the spans must be in order and must not overlap".into())
    }
}

/// Parses a number up to `max`, which is 1 if it is left out.
pub fn level(text: &str, max: u32) -> Result<u32, Diagnostic> {
    let level = if text.is_empty() { 1 } else { values::integer(text)? };
    if level <= max { Ok(level) } else { Err(diagnostic!("the most is {max}")) }
}

pub fn triggers(text: &str) -> Result<Switching, Diagnostic> {
    let mut switching = Switching { on_signal: text.is_empty(), ..Switching::default() };
    for item in values::items(text) {
        // As in perf, `m` is a minute and `M` a megabyte.
        match (values::duration(item, None), values::size(item)) {
            _ if item.eq_ignore_ascii_case("signal") => switching.on_signal = true,
            (Ok(ns @ 10_000_000..), _) => switching.interval = Some(Duration::from_nanos(ns)),
            (Err(_), Ok(bytes @ 1..)) => switching.size = Some(bytes),
            _ => {
                return Err(diagnostic!(
                    "'{item}' is not `signal`, a size such as 100M, or a time of 10ms or more"
                ));
            }
        }
    }
    Ok(switching)
}

pub fn snapshots(text: &str) -> Result<Snapshots, Diagnostic> {
    let size = text.strip_prefix(['e', 'E']).unwrap_or(text);
    let (at_end, size) = (size.len() < text.len(), size.trim());
    match (!size.is_empty()).then(|| size.parse().or_else(|_| values::size(size))).transpose()? {
        size @ (None | Some(1..=0x4000_0000)) => {
            Ok(Snapshots { size: size.map(|size| size as usize), at_end })
        }
        _ => Err("a snapshot can have from one byte to 1G".into()),
    }
}

pub fn threads(text: &str) -> Result<Threads, Diagnostic> {
    let group = |item: &str| match item.split_once('/') {
        Some((rings, runs_on)) => {
            Ok(CpuGroup { rings: values::cpus(rings)?, runs_on: values::cpus(runs_on)? })
        }
        None => {
            Err(Diagnostic::from("expected cpu, core, package, numa, or pairs of CPUs such as 0-3/0:4-7/4"))
        }
    };
    let groups: Vec<CpuGroup> = match text.trim().to_ascii_lowercase().as_str() {
        "" | "cpu" => return Ok(Threads::PerCpu),
        "core" => return Ok(Threads::PerCore),
        "package" => return Ok(Threads::PerPackage),
        "numa" => return Ok(Threads::PerNode),
        pairs => pairs.trim_end_matches(':').split(':').map(group).collect::<Result<_, _>>()?,
    };
    let mut taken = BTreeSet::new();
    match groups.iter().flat_map(|group| &group.rings).find(|&&cpu| !taken.insert(cpu)) {
        Some(cpu) => Err(diagnostic!("the ring of CPU {cpu} is given to two threads")),
        None => Ok(Threads::Given(groups)),
    }
}

pub fn affinity(text: &str) -> Result<Option<Affinity>, Diagnostic> {
    values::known_word(text, &[("node", Some(Affinity::Node)), ("cpu", Some(Affinity::Cpu)), ("sys", None)])
}

/// As in perf, 0 stands for no real-time priority.
pub fn priority(text: &str) -> Result<i32, Diagnostic> {
    let priority = values::integer(text)?;
    if (0..=99).contains(&priority) { Ok(priority) } else { Err("it must be from 1 to 99".into()) }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Synthesized {
    Nothing,
    Tasks,
    /// Mappings come with their tasks.
    Mappings,
    Cgroups,
    All,
}

pub fn synthesized(text: &str) -> Result<Vec<Synthesized>, Diagnostic> {
    use Synthesized::{All, Cgroups, Mappings, Nothing, Tasks};
    values::words(
        text,
        &[("no", Nothing), ("all", All), ("task", Tasks), ("mmap", Mappings), ("cgroup", Cgroups)],
    )
}

pub fn aux_sample_size(text: &str) -> Result<u32, Diagnostic> {
    // A record has room for 64 KiB, and the sample's other fields need some of that.
    match if text.is_empty() { 4096 } else { values::integer(text).or_else(|_| values::size(text))? } {
        size @ 1..=61_440 => Ok(size as u32),
        _ => Err("expected from 1 byte to 60K".into()),
    }
}
