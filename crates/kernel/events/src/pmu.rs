//! `PMU/TERMS/`: formats from sysfs, and names from there or from the vendor's tables.

use ferf_abi::Attr;
use ferf_abi::attr::pmu as fixed;
use ferf_diagnostic::{Diagnostic, diagnostic};
use ferf_machine::{Alias, Machine, Pmu, Reach, Tracer};

use crate::error::{Mistake, mistake, unknown};
use crate::syntax::{self, Term};
use crate::term_format::field;
use crate::{Event, EventCache, Purpose, Unit, arm_tracers, names, pt, terms};

/// Returns whether events of the PMU of this name can have to take turns.
pub fn shares_counters(pmu: &str) -> bool {
    !["software", "tracepoint", "breakpoint", "kprobe", "uprobe", "msr"].contains(&pmu)
}

/// Returns the type and config of a PMU's own event of this name.
fn native(machine: &Machine, pmu: &Pmu, name: &str) -> Option<(u32, u64)> {
    machine.pmu_detail(&pmu.name, &format!("events/{name}"))?;
    let native =
        event(&EventCache::new(machine), pmu, &[Term { name, value: None }], Purpose::Counting).ok()?;
    Some((native.attr.pmu, native.attr.config))
}

/// Makes a generic or raw event one of a core PMU. As with perf, the PMU's own event of that `name` comes first.
pub(crate) fn on_core(machine: &Machine, pmu: &Pmu, name: &str, event: &mut Event) {
    let (attr, is_one_type) = (&mut event.attr, matches!(pmu.reach, Reach::CoreType(_)));
    let (name, code) = (name.to_ascii_lowercase(), (attr.pmu, attr.config));
    let is_hardware = attr.pmu == fixed::HARDWARE && names::find(&name) == Some(code);
    if let Some(own) = is_hardware.then(|| native(machine, pmu, &name)).flatten() {
        ((attr.pmu, attr.config), event.twin) = (own, Some(code));
    } else if is_one_type && attr.pmu == fixed::RAW {
        attr.pmu = pmu.id;
    } else if is_one_type {
        let mut names = names::native_names(attr.config).filter(|_| is_hardware);
        event.twin = names.find_map(|name| native(machine, pmu, name));
        attr.config |= u64::from(pmu.id) << 32;
    }
    event.reach = pmu.reach.clone();
}

/// Its name is empty unless a term gives it.
pub(crate) fn event<'a>(
    event_cache: &EventCache,
    pmu: &Pmu,
    typed: &[Term<'a>],
    purpose: Purpose,
) -> Result<Event, Mistake<'a>> {
    let machine = event_cache.machine;
    let mut event = Event {
        attr: Attr::new(pmu.id, 0),
        reach: pmu.reach.clone(),
        shares_counters: shares_counters(&pmu.name),
        tracer: Tracer::named(&pmu.name),
        ..Event::default()
    };
    let is_pt = event.tracer == Some(Tracer::ProcessorTrace);
    if is_pt {
        typed.iter().try_for_each(|term| pt::check(machine, term))?;
        for (name, value) in pt::defaults(machine) {
            // An older kernel lacks some of them.
            let _ = apply(machine, pmu, &Term { name, value: Some(&value.to_string()) }, purpose, &mut event);
        }
    }
    let mut plain = Vec::new();
    let mut named = false;
    for term in typed.iter().filter(|term| !arm_tracers::is_sink(&event, term)).collect::<Vec<_>>() {
        let name = match term.value {
            _ if term.is_general() => None,
            None => {
                Some(term.name).filter(|name| machine.term_format(pmu, &name.to_ascii_lowercase()).is_none())
            }
            Some(value) => Some(value)
                .filter(|_| term.name == "event" && !value.starts_with(|sign: char| sign.is_ascii_digit())),
        };
        match name {
            Some(name) if std::mem::replace(&mut named, true) => {
                return mistake(name, "not a term of this PMU, and the event has been named already");
            }
            Some(name) => by_name(event_cache, pmu, name, typed, &mut event)?,
            None => plain.push(term),
        }
    }
    // What was typed replaces what the alias says.
    plain.into_iter().try_for_each(|term| apply(machine, pmu, term, purpose, &mut event))?;
    let filter = machine.term_format(pmu, "swfilt").filter(|format| format.starts_with("config2:"));
    event.software_filter =
        filter.and_then(|format| Some(field(&format, &mut Attr::default())?.1)).unwrap_or(0);
    if event.attr.is_clock() {
        event.unit = Unit::of_clocks();
    }
    // Without `pt`, the kernel refuses `branch`. As in perf, it cannot be turned off.
    event.attr.config |= u64::from(is_pt && machine.term_format(pmu, "pt").is_some());
    arm_tracers::complete(machine, pmu, typed, &mut event)?;
    Ok(event)
}

fn by_name<'a>(
    event_cache: &EventCache,
    pmu: &Pmu,
    name: &'a str,
    typed: &[Term],
    event: &mut Event,
) -> Result<(), Mistake<'a>> {
    let machine = event_cache.machine;
    let belongs =
        |kind| if kind == fixed::SOFTWARE { pmu.id == kind } else { machine.is_core_pmu(&pmu.name) };
    let (alias, generic) =
        (machine.alias(&pmu.name, name), names::find(name).filter(|(kind, _)| belongs(*kind)));
    if let (None, Some((kind, config))) = (&alias, generic) {
        event.attr = Attr::new(kind, config);
        on_core(machine, pmu, name, event);
        return Ok(());
    }
    event.twin = generic.filter(|(kind, _)| *kind == fixed::HARDWARE);
    if let Some(alias) = alias {
        return expand(machine, pmu, &alias, "sysfs", typed, event).or_else(|what| mistake(name, what));
    }
    if let Some(config) = names::raw(name) {
        event.attr.config = config;
        return Ok(());
    }
    let Some(entry) = event_cache.entry(&pmu.name, name) else {
        let known = [machine.alias_names(&pmu.name), machine.term_names(pmu)].concat();
        let advice = event_cache.advice(name, &format!("see `ferf list {}`", pmu.name));
        return unknown(
            name,
            "event or term",
            known.into_iter().chain(event_cache.names(Some(&pmu.name))),
            advice,
        );
    };
    (event.counters, event.usual_period) = (entry.counters, entry.period);
    let alias =
        entry.alias().or_else(|why| mistake(name, why.context("its entry in the table is of no use")))?;
    expand(machine, pmu, &alias, "the table", typed, event).or_else(|what| mistake(name, what))
}

fn expand(
    machine: &Machine,
    pmu: &Pmu,
    alias: &Alias,
    source: &str,
    typed: &[Term],
    event: &mut Event,
) -> Result<(), Diagnostic> {
    let broken = |why: Diagnostic| why.context(format_args!("{source} defines it as `{}`", alias.terms));
    for term in syntax::terms(&alias.terms).ok_or_else(|| broken("that cannot be read".into()))? {
        if term.value != Some("?") {
            apply(machine, pmu, &term, Purpose::Sampling, event).map_err(|mistake| broken(mistake.cause))?;
        } else if !typed.iter().any(|given| given.name.eq_ignore_ascii_case(term.name)) {
            return Err(diagnostic!(
                "it needs a value for `{0}`, as in {1}/{2},{0}=1/",
                term.name,
                pmu.name,
                alias.name
            ));
        }
    }
    event.unit = Unit { name: alias.unit.clone().unwrap_or_default(), scale: alias.scale.unwrap_or(1.0) };
    (event.per_package, event.snapshot) = (alias.per_package, alias.snapshot);
    Ok(())
}

fn apply<'a>(
    machine: &Machine,
    pmu: &Pmu,
    term: &Term<'a>,
    purpose: Purpose,
    event: &mut Event,
) -> Result<(), Mistake<'a>> {
    let format = machine
        .term_format(pmu, term.name)
        .or_else(|| machine.term_format(pmu, &term.name.to_ascii_lowercase()));
    let Some(format) = format else {
        let known: Vec<String> = machine.term_names(pmu).into_iter().chain(terms::names(purpose)).collect();
        return match term.is_general() {
            true => terms::apply(machine, event, term, purpose),
            false => {
                unknown(term.name, "term", known.clone(), format!("{} takes {}", pmu.name, known.join(", ")))
            }
        };
    };
    let Some((word, mask)) = field(&format, &mut event.attr) else {
        return mistake(term.name, format!("sysfs gives it a format that cannot be read: {format}"));
    };
    let mut value = term.number(0, u64::MAX >> mask.count_zeros())?;
    // The value's bits fill the field's from the lowest up, wherever those are.
    for bit in (0..64).filter(|bit| mask >> bit & 1 != 0) {
        *word = *word & !(1 << bit) | (value & 1) << bit;
        value >>= 1;
    }
    Ok(())
}
