//! From the parts of an event's text to the events that they mean on a machine.

use std::cell::OnceCell;
use std::rc::Rc;

use ferf_abi::Attr;
use ferf_abi::attr::{pmu as fixed, software};
use ferf_diagnostic::Diagnostic;
use ferf_machine::{Machine, Pmu, Reach, Tracefs};

use crate::error::{Mistake, mistake, nearest, unknown};
use crate::event::TOOL_PMU;
use crate::syntax::{self, Item, Spec};
use crate::{
    Event, EventCache, EventSet, Group, Made, Maker, PmuFilter, Purpose, Recipe, SyntaxError, Unit,
    breakpoint, instances, modifiers, names, pmu, terms, tracepoint,
};

pub struct Parser<'m> {
    pub set: EventSet,
    pub event_cache: Rc<EventCache<'m>>,
    pub pmu_filter: PmuFilter,
    machine: &'m Machine,
    pub purpose: Purpose,
    maker: Option<&'m dyn Maker>,
    /// It holds the PMUs of the cores that are online, by name.
    cores: OnceCell<Vec<Pmu>>,
    tracefs: OnceCell<Result<Tracefs, Diagnostic>>,
}

/// A `Family` is an event as the user knows it: one for each PMU that has it, before any modifier.
struct Family<'a> {
    events: Vec<Event>,
    modifiers: &'a str,
}

impl<'m> Parser<'m> {
    pub fn new(machine: &'m Machine, purpose: Purpose) -> Parser<'m> {
        Parser {
            set: EventSet::default(),
            event_cache: Rc::new(EventCache::new(machine)),
            pmu_filter: PmuFilter::default(),
            machine,
            purpose,
            maker: None,
            cores: OnceCell::new(),
            tracefs: OnceCell::new(),
        }
    }

    /// Lets the text have probes and BPF objects.
    pub fn with_maker(self, maker: &'m dyn Maker) -> Parser<'m> {
        Parser { maker: Some(maker), ..self }
    }

    /// Appends the events of one `-e`.
    pub fn add(&mut self, text: &str) -> Result<(), SyntaxError> {
        let (events, groups) = (self.set.events.len(), self.set.groups.len());
        let mut outcome =
            syntax::items(text, false).and_then(|items| items.iter().try_for_each(|item| self.item(item)));
        // A system of tracepoints can be called `kprobe`, and then comes first.
        if let (Err(_), Ok(items)) = (&outcome, syntax::items(text, self.maker.is_some()))
            && items.iter().flat_map(|item| &item.events).any(|spec| spec.recipe.is_some())
        {
            self.set.events.truncate(events);
            self.set.groups.truncate(groups);
            outcome = items.iter().try_for_each(|item| self.item(item));
        }
        outcome.map_err(|mistake| mistake.within(text))
    }

    /// Returns the events of a text without groups, which are not appended.
    pub fn find(&mut self, text: &str) -> Result<Vec<Event>, SyntaxError> {
        let kept = std::mem::take(&mut self.set);
        let outcome = self.add(text);
        let found = std::mem::replace(&mut self.set, kept);
        outcome.map(|()| found.events)
    }

    fn item<'a>(&mut self, item: &Item<'a>) -> Result<(), Mistake<'a>> {
        let (name, shared) = item.group.unwrap_or_default();
        let mut families = Vec::new();
        for spec in &item.events {
            families.extend(self.families(spec)?);
        }
        modifiers::check(shared)?;
        // The kernel groups events of one PMU only, so a group of families becomes a group for each PMU.
        let stays = shared.contains('X') || families.iter().any(|family| family.modifiers.contains('X'));
        let split = item.group.is_some() && !stays && families.iter().any(|family| family.events.len() > 1);
        if families.iter().any(|family| family.events[0].cpus != families[0].events[0].cpus) {
            return mistake(
                item.events[0].words[0],
                "the events of a group are on the same CPUs: give each the same `cpu=`",
            );
        }
        let mut parts: Vec<(_, Vec<_>)> = Vec::new();
        for (family, number) in families.into_iter().zip(self.set.numbers()..) {
            for event in family.events {
                let home = home(&event).filter(|_| split);
                let part = parts.iter().position(|(known, _)| *known == home).unwrap_or(parts.len());
                parts.resize_with(parts.len().max(part + 1), || (home, Vec::new()));
                parts[part].1.push((Event { number, ..event }, family.modifiers));
            }
        }
        for (_, members) in parts {
            let start = self.set.events.len();
            if item.group.is_some() {
                let name = Some(name.to_owned()).filter(|name| !name.is_empty());
                self.set.groups.push(Group { name, events: start..start + members.len() });
            }
            for (mut event, own) in members {
                modifiers::apply(
                    &mut event,
                    own,
                    shared,
                    item.group.is_none() || self.set.events.len() == start,
                );
                event.attr.size = event.attr.needed_size();
                self.set.events.push(event);
            }
        }
        Ok(())
    }

    /// Returns one family, or one for each tracepoint that a glob matches.
    fn families<'a>(&self, spec: &Spec<'a>) -> Result<Vec<Family<'a>>, Mistake<'a>> {
        let first = spec.words[0];
        if let Some((recipe, maker)) = spec.recipe.zip(self.maker) {
            return self.made(spec, recipe, maker);
        }
        if let Some(event) = crate::resctrl::event(self.machine, spec, self.purpose)? {
            return Ok(vec![Family { events: vec![event], modifiers: "" }]);
        }
        if let (Some([name]), true) = (spec.terms.as_deref(), first == TOOL_PMU)
            && let Some(event) =
                plain(name.name).filter(|event| event.tool.is_some() && self.purpose == Purpose::Counting)
        {
            let event = Event { name: spec.text.clone(), modified: true, ..event };
            return Ok(vec![Family { events: vec![event], modifiers: trailing_modifiers(spec, 1)? }]);
        }
        let (event, taken) = match (plain(first), spec.words.get(1)) {
            (Some(event), _) if event.tool.is_some() && self.purpose == Purpose::Sampling => {
                return mistake(first, "this is a time that only `stat` measures");
            }
            (Some(event), _) => (event, 1),
            (None, Some(_)) if first.eq_ignore_ascii_case("mem") => {
                breakpoint::attr(spec).map(|(attr, taken)| (Event { attr, ..Event::default() }, taken))?
            }
            (None, Some(second)) if modifiers::check(second).is_err() && !first.contains('.') => {
                return self.tracepoints(spec);
            }
            (None, second) => {
                return match trailing_modifiers(spec, 1).and_then(|modifiers| {
                    Ok(Family {
                        events: instances::events(&self.event_cache, spec, self.purpose, &self.pmu_filter)?,
                        modifiers,
                    })
                }) {
                    // A probe can have a name such as `p`.
                    Err(error)
                        if second.is_some()
                            && nearest(first, instances::known_names(&self.event_cache)).is_none()
                            && !first.contains('.') =>
                    {
                        self.tracepoints(spec).map_err(|_| error)
                    }
                    family => Ok(vec![family?]),
                };
            }
        };
        let modifiers = trailing_modifiers(spec, taken)?;
        let event = self.with_terms(
            Event {
                name: spec.text.clone(),
                modified: spec.terms.is_some() || !modifiers.is_empty(),
                ..event
            },
            spec,
        )?;
        let cores = if event.shares_counters { self.cores().to_vec() } else { Vec::new() };
        let cores = self.pmu_filter.narrow(cores).or_else(|why| mistake(first, why))?;
        let with_pmu = |pmu: &str| (event.name == spec.text).then(|| instances::with_pmu(pmu, &event.name));
        let copy = |pmu: &Pmu| {
            let mut copy = event.clone();
            if matches!(pmu.reach, Reach::CoreType(_)) {
                (copy.name, copy.family) =
                    (instances::with_pmu(&pmu.name, &event.name), Some(event.name.clone()));
            } else if event.attr.pmu == fixed::RAW {
                copy.full_name = with_pmu(&pmu.name);
            }
            pmu::on_core(self.machine, pmu, first, &mut copy);
            copy
        };
        let events = match cores[..] {
            [] => vec![Event { full_name: event.tool.and_then(|_| with_pmu(TOOL_PMU)), ..event.clone() }],
            _ => cores.iter().map(copy).collect(),
        };
        Ok(vec![Family { events, modifiers }])
    }

    fn cores(&self) -> &[Pmu] {
        self.cores.get_or_init(|| {
            let all = self.machine.core_pmu_names().into_iter().filter_map(|name| self.machine.pmu(&name));
            let (whole, mut types): (Vec<Pmu>, Vec<Pmu>) = all.partition(|pmu| pmu.reach == Reach::Anywhere);
            types.retain(|pmu| matches!(&pmu.reach, Reach::CoreType(cpus) if !cpus.is_empty()));
            if types.is_empty() { whole.into_iter().take(1).collect() } else { types }
        })
    }

    fn with_terms<'a>(&self, mut event: Event, spec: &Spec<'a>) -> Result<Event, Mistake<'a>> {
        for term in spec.terms.iter().flatten() {
            if !term.is_general() {
                let known: Vec<String> = terms::names(self.purpose).collect();
                return unknown(term.name, "term", known.clone(), format!("use {}", known.join(", ")));
            }
            terms::apply(self.machine, &mut event, term, self.purpose)?;
        }
        Ok(event)
    }

    fn tracefs<'a>(&self, at: &'a str) -> Result<&Tracefs, Mistake<'a>> {
        self.tracefs.get_or_init(|| self.machine.tracefs()).as_ref().or_else(|cause| mistake(at, cause))
    }

    fn made<'a>(
        &self,
        spec: &Spec<'a>,
        recipe: Recipe,
        maker: &dyn Maker,
    ) -> Result<Vec<Family<'a>>, Mistake<'a>> {
        let (text, modifiers) = (spec.words[0], modifiers::check(spec.trailer)?);
        if recipe == Recipe::Object && text.ends_with(".c") {
            return mistake(
                text,
                "ferf does not compile BPF: use `clang -O2 -g -target bpf -c`, and name the object",
            );
        } else if let Some(at) = text.find("/map:").filter(|_| recipe == Recipe::Object) {
            return mistake(&text[at..], "`map:` is a term of perf's that ferf does not have yet");
        }
        let family = |Made { name, system, event }| {
            let found = tracepoint::event(self.tracefs(text)?, &system, &event)
                .or_else(|cause| mistake(text, cause))?;
            let event = found.map_or_else(
                || mistake(text, "its probe has been removed"),
                |event| Ok(Event { name, ..event }),
            )?;
            Ok(Family { events: vec![self.with_terms(event, spec)?], modifiers })
        };
        maker.make(recipe, text).or_else(|why| mistake(text, why))?.into_iter().map(family).collect()
    }

    fn tracepoints<'a>(&self, spec: &Spec<'a>) -> Result<Vec<Family<'a>>, Mistake<'a>> {
        let (system, modifiers) = (spec.words[0], trailing_modifiers(spec, 2)?);
        let tracefs = self.tracefs(system)?;
        let family = |event| Ok(Family { events: vec![self.with_terms(event, spec)?], modifiers });
        tracepoint::events(tracefs, system, spec.words[1])?.into_iter().map(family).collect()
    }
}

/// Returns a generic event, a raw one or a time.
fn plain(name: &str) -> Option<Event> {
    if let Some(&(_, tool)) = names::TOOLS.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)) {
        let (attr, unit) =
            (Attr::new(fixed::SOFTWARE, software::DUMMY), Unit { name: "ns".to_owned(), scale: 1.0 });
        return Some(Event { attr, unit, tool: Some(tool), ..Event::default() });
    }
    let (kind, config) = names::find(name).or_else(|| Some((fixed::RAW, names::raw(name)?)))?;
    let attr = Attr::new(kind, config);
    let unit = if attr.is_clock() { Unit::of_clocks() } else { Unit::default() };
    Some(Event { attr, unit, shares_counters: kind != fixed::SOFTWARE, ..Event::default() })
}

/// Returns the type of the PMU whose counters the event takes.
fn home(event: &Event) -> Option<u32> {
    let generic = matches!(event.attr.pmu, fixed::HARDWARE | fixed::HW_CACHE);
    // Without a core type, a generic event is on the same PMU as a raw one.
    let core_type = Some((event.attr.config >> 32) as u32).filter(|&id| id != 0).unwrap_or(fixed::RAW);
    event.shares_counters.then_some(if generic { core_type } else { event.attr.pmu })
}

/// Returns the modifiers after the first `taken` words, or after the terms.
fn trailing_modifiers<'a>(spec: &Spec<'a>, taken: usize) -> Result<&'a str, Mistake<'a>> {
    match (&spec.words[taken..], &spec.terms) {
        ([], _) => modifiers::check(spec.trailer),
        ([letters], None) => modifiers::check(letters),
        ([letters], Some(_)) => mistake(letters, "modifiers go after the `/` that ends the terms"),
        ([_, extra, ..], _) => mistake(extra, "modifiers go together after one colon"),
    }
}

#[cfg(test)]
mod tests {
    use ferf_abi::attr::flag;
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn parse(text: &str) -> Result<EventSet, SyntaxError> {
        let machine = Machine::at("/nonexistent");
        let mut parser = Parser::new(&machine, Purpose::Sampling);
        parser.add(text).map(|()| parser.set)
    }

    #[test]
    fn spaces_and_the_case_of_names_carry_no_meaning() {
        let attrs =
            |text| parse(text).unwrap().events.into_iter().map(|event| event.attr).collect::<Vec<_>>();
        assert_eq!(
            attrs(
                " { Cycles , INSTRUCTIONS : k } : u ,\r\n cs , MEM : 0X10 / 8 : w , r1 / Config1 = 2 / u\n"
            ),
            attrs("{cycles:u,instructions:ku},context-switches,mem:16/8:w,r1/config1=2/u")
        );
    }

    #[test]
    fn raw_and_cache_events_have_the_kernels_encoding() {
        let set = parse("r1a8:pp,LLC-store-misses,g{cs,faults}:D").unwrap();
        let codes: Vec<_> = set.events.iter().map(|event| (event.attr.pmu, event.attr.config)).collect();
        assert_eq!(
            codes,
            [(fixed::RAW, 0x1a8), (fixed::HW_CACHE, 0x1_0102), (fixed::SOFTWARE, 3), (fixed::SOFTWARE, 2)]
        );
        assert_eq!(set.events[0].attr.precise_ip(), 2);
        assert_eq!(
            (set.events[2].attr.has(flag::PINNED), set.events[3].attr.has(flag::PINNED)),
            (true, false)
        );
        assert_eq!(set.groups, [Group { name: Some("g".into()), events: 2..4 }]);
    }

    #[test]
    fn a_mistake_is_pointed_at() {
        for (text, column, word) in [
            ("cs,cylces", 3, "`cycles`"),
            ("cylces:u", 0, "`cycles`"),
            ("cycles:uz", 8, "modifier"),
            ("{cs", 3, "`}`"),
            ("cs,", 3, "expected"),
            ("cs/peroid=3/", 3, "`period`"),
            ("cs/period=x/", 10, "number"),
            ("cs/period=3", 11, "`/`"),
            ("mem:0x10:ww", 10, "once each"),
            ("mem:main", 4, "address"),
            ("sched:sched_switch", 0, "mount -t tracefs"),
            (&format!("{}nonesuch", "cs,".repeat(100)), 40, "unknown event"),
        ] {
            let error = parse(text).unwrap_err();
            assert_eq!(error.column, column, "{error}");
            assert!(error.cause.to_string().contains(word), "{error}");
        }
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 2000, ..Config::default() })]
        #[test]
        fn any_text_gives_events_or_a_caret_under_itself(text in "(cs|mem|r1|L1d|0x1|name|period|é|[-,:{}/=' uxp*\\[]){0,14}") {
            match parse(&text) {
                Ok(set) => prop_assert!(!set.events.is_empty()),
                Err(error) => prop_assert!(error.column <= error.text.chars().count()),
            }
        }
    }
}
