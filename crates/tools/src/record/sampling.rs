//! The flags that say what to sample, and when.

use std::time::Duration;

use anyhow::Result;
use ferf_abi::CLOCKS;
use ferf_abi::attr::{field, flag};
use ferf_capture::Tasks;
use ferf_events::{CallGraph, EventSet, Purpose, Rate};
use ferf_machine::Machine;
use ferf_recorder::Sampling;

use super::hardware;
use crate::flags::Arguments;
use crate::shared::failure::usage;
use crate::shared::values;
use crate::shared::watching::{events, probes};

pub fn events(arguments: &Arguments) -> Result<EventSet> {
    let machine = Machine::this();
    let mut parser = probes::parser(&machine, Purpose::Sampling);
    events::add_typed(&mut parser, arguments)?;
    if !arguments.on("event") {
        events::add(&mut parser, "cycles")?;
        // A precise event reports an instruction from before its interrupt, and the stack is copied at the interrupt.
        let method = arguments.read("call-graph", call_graph)?;
        let copies_stacks = matches!(method, Some(CallGraph::Stack { .. } | CallGraph::Unwind { .. }));
        parser.set.events.iter_mut().for_each(|event| event.most_precise = !copies_stacks);
    }
    let warnings = events::avoid_faults(&mut parser.set, arguments.on("event"), arguments)?;
    warnings.iter().filter(|_| !arguments.on("quiet")).for_each(crate::shared::terminal::warn);
    if parser.set.events.is_empty() {
        events::add(&mut parser, "cpu-clock")?;
    }
    if arguments.on("off-cpu") {
        if arguments.on("overwrite") {
            return Err(usage!(
                "--off-cpu and --overwrite exclude each other: a wait is made of two records"
            ));
        }
        events::add(&mut parser, "context-switches/period=1,name=offcpu-time/")?;
        parser.set.events.last_mut().into_iter().for_each(|event| event.off_cpu = true);
    }
    Ok(parser.set)
}

fn positive(text: &str) -> Result<u64, String> {
    values::count(text).and_then(|count| {
        if (1..1 << 63).contains(&count) {
            Ok(count)
        } else {
            Err("it must be from 1 to 2^63 - 1".to_owned())
        }
    })
}

fn rate(arguments: &Arguments) -> Result<Rate> {
    let frequency = |text: &str| {
        if text.eq_ignore_ascii_case("max") {
            Ok(Rate::Highest)
        } else {
            positive(text).map(|hz| Rate::Frequency(Some(hz)))
        }
    };
    match (arguments.read("freq", frequency)?, arguments.read("count", positive)?) {
        (Some(_), Some(_)) => Err(usage!(
            "cannot set frequency and period at the same time\n   fix: give only one of -F and -c"
        )),
        (frequency, period) => Ok(frequency.or(period.map(Rate::Period)).unwrap_or(Rate::Frequency(None))),
    }
}

fn is_defer(word: &str) -> bool {
    word.trim().eq_ignore_ascii_case("defer")
}

fn call_graph(text: &str) -> Result<CallGraph, String> {
    let words: Vec<&str> = text.split(',').map(str::trim).filter(|word| !is_defer(word)).collect();
    let call_graph = match words[..] {
        [method] => CallGraph::new(method, None).map_err(|why| why.to_string())?,
        [method, size] => {
            CallGraph::new(method, Some(values::integer(size)?)).map_err(|why| why.to_string())?
        }
        _ => return Err("expected a method and at most one size, as in `dwarf,16384`".to_owned()),
    };
    if text.split(',').any(is_defer) && !matches!(call_graph, CallGraph::FramePointers { .. }) {
        return Err("`defer` works only with `fp`".to_owned());
    }
    Ok(call_graph)
}

fn clock(text: &str) -> Result<i32, String> {
    let name = text.to_ascii_lowercase();
    let name = name.trim_start_matches("clock_");
    let known = CLOCKS.iter().find(|(id, names)| names.contains(&name) || name.parse() == Ok(*id));
    known.map(|(id, _)| *id).ok_or_else(|| {
        format!("expected one of {}", CLOCKS.iter().map(|(_, names)| names[0]).collect::<Vec<_>>().join(", "))
    })
}

pub fn sampling(arguments: &Arguments, tasks: Option<&Tasks>) -> Result<Sampling> {
    let when = |choice: bool, bits: &[(&'static str, u64)]| {
        bits.iter()
            .filter(|(flag, _)| arguments.choice(flag) == Some(choice))
            .fold(0, |all, (_, bits)| all | bits)
    };
    let usual = [("timestamp", field::TIME), ("period", field::PERIOD)];
    let extra = [
        ("data", field::ADDR | field::DATA_SRC),
        ("sample-mem-info", field::DATA_SRC),
        ("raw-samples", field::RAW | field::CPU),
        // As in perf: on x86 a weight has up to three latencies.
        ("weight", if cfg!(target_arch = "x86_64") { field::WEIGHT_STRUCT } else { field::WEIGHT }),
        ("transaction", field::TRANSACTION),
        ("sample-cpu", field::CPU),
        ("sample-identifier", field::IDENTIFIER),
        ("phys-data", field::PHYS_ADDR),
        ("data-page-size", field::DATA_PAGE_SIZE),
        ("code-page-size", field::CODE_PAGE_SIZE),
    ];
    let flags = [
        ("stat", flag::INHERIT_STAT),
        ("user-callchains", flag::EXCLUDE_CALLCHAIN_KERNEL),
        ("kernel-callchains", flag::EXCLUDE_CALLCHAIN_USER),
    ];
    // `-g` only turns call chains on, and leaves the method as it is.
    let implied = (arguments.on("") && arguments.choice("call-graph").is_none())
        .then_some(CallGraph::FramePointers { depth: 0 });
    let call_graph = arguments.read("call-graph", call_graph)?.or(implied);
    let inherit = !arguments.choice("no-inherit").unwrap_or(matches!(tasks, Some(Tasks::Threads(_))));
    let bit = |on: bool, bit: u64| if on { bit } else { 0 };
    Ok(Sampling {
        rate: rate(arguments)?,
        strict_rate: arguments.on("strict-freq"),
        call_graph,
        defers_call_chains: arguments.read("call-graph", |text| Ok(text.split(',').any(is_defer)))?
            == Some(true),
        no_data_maps: arguments.choice("data-mmap") == Some(false),
        branches: hardware::branches(arguments)?,
        registers: hardware::registers(arguments, "intr-regs")?,
        user_registers: hardware::registers(arguments, "user-regs")?,
        added_fields: when(true, &usual) | when(true, &extra),
        removed_fields: when(false, &usual),
        flags: when(true, &flags) | bit(inherit, flag::INHERIT),
        sideband_flags: flag::KSYMBOL
            | bit(!arguments.on("no-bpf-event"), flag::BPF_EVENT)
            | bit(arguments.on("switch-events"), flag::CONTEXT_SWITCH)
            | bit(arguments.choice("buildid-mmap") != Some(false), flag::BUILD_ID)
            | bit(arguments.choice("data-mmap").unwrap_or(arguments.on("data")), flag::MMAP_DATA),
        read_times: arguments.on("stat") || arguments.on("running-time"),
        // A wait that has not ended is measured on a clock that the recorder can read.
        clock: arguments.read("clockid", clock)?.or(arguments.on("off-cpu").then_some(libc::CLOCK_MONOTONIC)),
        overwrite: arguments.on("overwrite"),
        unbuffered: arguments.on("no-buffering"),
    })
}

/// Bytes. The kernel needs a power of two of pages, so anything else is rounded up, as perf does.
pub fn ring_size(text: &str) -> Result<usize, String> {
    let page = rustix::param::page_size() as u64;
    match text.parse::<u64>().map(|pages| pages.saturating_mul(page)).or_else(|_| values::size(text))? {
        0 => Err("a ring of no pages cannot hold one sample".to_owned()),
        bytes @ 1..=0x4000_0000 => Ok(bytes.max(page).next_power_of_two() as usize),
        _ => Err("a ring can take at most 1G".to_owned()),
    }
}

/// `None` for no delay.
pub fn schedule(text: &str) -> Result<Option<Vec<Duration>>, String> {
    let time = |text: &str| values::duration(text.trim(), Some(1_000_000)).map(Duration::from_nanos);
    if text == "-1" {
        return Ok(Some(Vec::new()));
    }
    if !text.contains('-') {
        return time(text).map(|delay| (!delay.is_zero()).then(|| vec![delay]));
    }
    let spans = values::items(text)
        .map(|span| span.split_once('-').ok_or_else(|| format!("'{span}' is not a span such as 10-20")));
    let times: Vec<Duration> = spans
        .collect::<Result<Vec<_>, _>>()?
        .into_iter()
        .flat_map(|(on, off)| [time(on), time(off)])
        .collect::<Result<_, _>>()?;
    if times.is_sorted() {
        Ok(Some(times))
    } else {
        Err("the spans must be in order and must not overlap".to_owned())
    }
}
