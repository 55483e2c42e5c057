//! One profile from those of several recordings.

use ferf_samples::{Fleet, ObjectId, Renumbering, Resolver};
use ferf_symbols::SymbolId;
use foldhash::HashMap;

use crate::columns::Part;
use crate::dense::add_at;
use crate::instructions::Counts;
use crate::profile::Command;
use crate::{Code, Collector, Profile, Query, ResolvedFrame};

type Function = (ObjectId, SymbolId);

/// Functions go by their object's name and their own, so those of two builds are one row.
#[derive(Default)]
struct Functions {
    first_of_name: HashMap<[Box<[u8]>; 2], Function>,
    known: HashMap<Function, Function>,
}

impl Functions {
    fn standing_for(&mut self, resolver: &Resolver, own @ (object, symbol): Function) -> Function {
        *self.known.entry(own).or_insert_with(|| {
            let names = [resolver.object(object).name.clone(), resolver.symbol_name(object, symbol).into()];
            let first = *self.first_of_name.entry(names).or_insert(own);
            // Two static functions of one name in one file stay apart, as they do in one recording.
            if first.0 == object { own } else { first }
        })
    }

    fn renumber(&mut self, resolver: &Resolver, numbers: &Renumbering, frame: &mut ResolvedFrame) {
        frame.object = frame.object.map(|object| numbers.objects[&object]);
        if let Some((object, symbol)) = frame.symbol().map(|own| self.standing_for(resolver, own)) {
            frame.object = Some(object);
            frame.code = match frame.code {
                Code::Inlined(_, name) => Code::Inlined(Some(symbol), name),
                _ => Code::Symbol(symbol),
            };
        }
    }
}

/// The caller folds each of a fleet's sessions, with [`Query::of_member`], and adds the results in turn.
pub struct Joiner<'q> {
    query: &'q Query,
    lone: Profile,
    all: Option<Collector<'q>>,
    counts: Counts,
    functions: Functions,
}

impl<'q> Joiner<'q> {
    pub fn new(query: &'q Query) -> Joiner<'q> {
        let (lone, all, counts, functions) = Default::default();
        Joiner { query, lone, all, counts, functions }
    }

    /// Returns the new number of each of the profile's stacks, or nothing if they keep theirs.
    pub fn add(
        &mut self,
        fleet: &mut Fleet,
        member: usize,
        (mut profile, counts): (Profile, Counts),
    ) -> Option<Vec<u32>> {
        if fleet.is_lone() {
            (self.lone, self.counts) = (profile, counts);
            return None;
        }
        let mut mentioned = profile.mentioned();
        mentioned.objects.extend(counts.objects());
        let numbers = fleet.admit(member, &mentioned);
        self.counts.add(counts.renumbered(&numbers));
        profile
            .frames
            .iter_mut()
            .for_each(|frame| self.functions.renumber(&fleet.resolver(), &numbers, frame));
        // An id means a task only on its host.
        let by_host =
            [Part::Host, Part::Thread, Part::Process].into_iter().any(|part| self.query.shows(part));
        for context in &mut profile.contexts {
            let Command { name, tid } = context.command;
            let processes = fleet.sessions[member].resolver().processes;
            let name = name.or_else(|| processes.name_in_hindsight(tid));
            if let Some(name) = name {
                context.command = Command { name: Some(fleet.name(member, name)), tid: 0 };
            }
            context.event = numbers.events[context.event as usize] as u32;
            context.host = if by_host { numbers.host } else { 0 };
        }
        for totals in [&mut profile.totals, &mut profile.latency_totals] {
            for (total, &event) in std::mem::take(totals).into_iter().zip(&numbers.events) {
                add_at(totals, event, total);
            }
        }
        let (all, mut stacks) = (self.all.get_or_insert_with(|| Collector::new(self.query)), Vec::new());
        all.absorb(&profile, |_, weight| Some(weight), |stack| stacks.push(stack));
        Some(stacks)
    }

    pub fn finish(self) -> (Profile, Counts) {
        (self.all.map_or(self.lone, Collector::into_profile), self.counts)
    }
}
