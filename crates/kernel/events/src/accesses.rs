//! The events that sample loads and stores on a machine.

use ferf_diagnostic::Diagnostic;
use ferf_machine::{Machine, MemorySampler, Pmu};

/// Loads that take fewer cycles hit the first level, and would crowd out the rest.
const USUAL_LATENCY: u16 = 30;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operation {
    Load,
    Store,
    /// One event has both.
    Both,
}

/// A `Choice` is what `-e` names.
pub struct Choice {
    pub name: &'static str,
    pub operation: Operation,
    /// These are for `record -e`, one for each PMU that has it.
    pub events: Vec<String>,
}

pub struct AccessRequest {
    /// It is in cycles.
    pub min_latency: Option<u16>,
    /// It is true if user space or the kernel will be left out.
    pub one_side: bool,
    /// It holds the CPUs to sample, unless that is all.
    pub cpus: Option<Vec<u32>>,
}

fn of_cores(machine: &Machine, pmus: &[Pmu], request: &AccessRequest) -> Vec<Choice> {
    let loads = |pmu: &Pmu| {
        let (name, latency) = (&pmu.name, request.min_latency.unwrap_or(USUAL_LATENCY));
        let term = machine.term_format(pmu, "ldlat").map(|_| format!(",ldlat={latency}")).unwrap_or_default();
        // From Sapphire Rapids on, a load's source is right only in a group that this event leads.
        match machine.alias(name, "mem-loads-aux") {
            Some(_) => format!("{{{name}/mem-loads-aux/,{name}/mem-loads{term}/}}:P"),
            None => format!("{name}/mem-loads{term}/P"),
        }
    };
    let with = |alias: &'static str| pmus.iter().filter(move |pmu| machine.alias(&pmu.name, alias).is_some());
    let stores = with("mem-stores").map(|pmu| format!("{}/mem-stores/P", pmu.name)).collect();
    vec![
        Choice {
            name: "ldlat-loads",
            operation: Operation::Load,
            events: with("mem-loads").map(loads).collect(),
        },
        Choice { name: "ldlat-stores", operation: Operation::Store, events: stores },
    ]
}

fn of_ibs(machine: &Machine, pmu: &Pmu, request: &AccessRequest) -> Result<Vec<Choice>, Diagnostic> {
    let mut terms = Vec::new();
    if let Some(latency) = request.min_latency {
        if !(128..=2048).contains(&latency) || latency % 128 != 0 {
            let what = format!("IBS cannot take a latency of {latency} cycles");
            return Err(Diagnostic::new(what, "give --ldlat a multiple of 128, up to 2048"));
        }
        terms.push(format!("ldlat={latency}"));
    }
    // IBS cannot leave out a side itself, and later kernels do that for it.
    terms.extend(
        machine.term_format(pmu, "swfilt").filter(|_| request.one_side).map(|_| "swfilt=1".to_owned()),
    );
    let events = vec![format!("{}/{}/", pmu.name, terms.join(","))];
    Ok(vec![Choice { name: "mem-ldst", operation: Operation::Both, events }])
}

fn of_spe(machine: &Machine, pmus: &[Pmu], request: &AccessRequest) -> Result<Vec<Choice>, Diagnostic> {
    let latency = request.min_latency.unwrap_or(USUAL_LATENCY);
    if latency >= 1 << 12 {
        return Err(Diagnostic::new(
            format!("SPE cannot take a latency of {latency} cycles"),
            "give --ldlat at most 4095",
        ));
    }
    // Physical addresses are for those who may watch the kernel.
    let physical = if machine.facts().explain_paranoia(1).is_none() { "pa_enable=1," } else { "" };
    let choice = |name, operation, filters: String| {
        let events =
            pmus.iter().map(|pmu| format!("{}/ts_enable=1,{physical}{filters}/", pmu.name)).collect();
        Choice { name, operation, events }
    };
    Ok(vec![
        choice("spe-load", Operation::Load, format!("load_filter=1,min_latency={latency}")),
        choice("spe-store", Operation::Store, "store_filter=1".to_owned()),
        choice("spe-ldst", Operation::Both, format!("load_filter=1,store_filter=1,min_latency={latency}")),
    ])
}

/// A choice that the machine lacks has no events.
pub fn choices(machine: &Machine, request: &AccessRequest) -> Result<Vec<Choice>, Diagnostic> {
    let check_latency = |pmus: &[Pmu]| {
        if request.min_latency.is_some() && pmus.iter().all(|pmu| machine.term_format(pmu, "ldlat").is_none())
        {
            return Err(Diagnostic::new(
                "this CPU cannot choose loads by their latency",
                "leave out --ldlat",
            ));
        }
        Ok(())
    };
    match machine.memory_sampler() {
        Some(MemorySampler::Cores(mut pmus)) => {
            pmus.retain(|pmu| pmu.has_cpus_among(request.cpus.as_deref()));
            check_latency(&pmus).map(|()| of_cores(machine, &pmus, request))
        }
        Some(MemorySampler::Ibs(pmu)) => {
            check_latency(std::slice::from_ref(&pmu)).and_then(|()| of_ibs(machine, &pmu, request))
        }
        Some(MemorySampler::Spe(pmus)) => of_spe(machine, &pmus, request),
        None => Err(machine.facts().explain_no_memory_sampling().context("cannot sample loads and stores")),
    }
}
