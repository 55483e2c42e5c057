//! Which samples a command looks at.

use std::ops::RangeInclusive;

use ferf_abi::sample::MADE_UP_TIMES;
use ferf_abi::{CpuMode, SampleId};
use ferf_symbols::SymbolId;

use crate::{ObjectId, Resolver, Sides, Switching, ThreadSample};

pub type TimeRanges = Vec<RangeInclusive<u64>>;

/// An empty list lets everything through.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub cpus: Vec<u32>,
    /// It has the names of events, as the recording has them.
    pub events: Vec<String>,
    pub times: TimeRanges,
    pub pids: Vec<i32>,
    /// A process with one of these names passes as if it were among `pids`.
    pub process_names: Vec<Vec<u8>>,
    pub tids: Vec<i32>,
    pub commands: Vec<Vec<u8>>,
    pub objects: Vec<Vec<u8>>,
    pub symbols: Vec<Vec<u8>>,
    /// A symbol's name must hold this.
    pub symbol_part: Option<Vec<u8>>,
    /// It says whether the samples of guests pass, or those of their host.
    pub sides: Option<Sides>,
    pub sockets: Vec<u32>,
    /// It lists numbers of threads that were running together.
    pub parallelism: Vec<u32>,
    /// The session must have been started with the same.
    pub switching: Option<Switching>,
}

#[inline]
fn allows<T>(list: &[T], matches: impl FnMut(&T) -> bool) -> bool {
    list.is_empty() || list.iter().any(matches)
}

impl Filter {
    #[inline]
    pub fn allows_cpu(&self, who: &SampleId) -> bool {
        allows(&self.cpus, |&cpu| cpu as i32 == who.cpu)
    }

    /// Returns whether the sample is in the part of the recording that is asked for. Shares are of that part.
    #[inline]
    pub fn covers(&self, who: &SampleId) -> bool {
        // A range that is open at its end must not get all the sums of waits, whose times are made up.
        let is_in = |range: &RangeInclusive<u64>| {
            range.contains(&who.time) && (who.time < MADE_UP_TIMES || *range.start() == 0)
        };
        self.allows_cpu(who) && allows(&self.times, is_in)
    }

    /// Does what [`Self::covers`] does, and also obeys `switching` and `events`.
    #[inline]
    pub fn covers_sample(&self, resolver: &Resolver, sample: &ThreadSample) -> bool {
        self.covers(&sample.fields.who)
            && (self.switching.is_none() || resolver.is_switched_on(sample))
            && allows(&self.events, |name| *name == resolver.metadata.events[sample.event].name)
    }

    /// Returns whether it can tell two samples of one thread and event apart by more than their code.
    pub fn looks_at_each_sample(&self) -> bool {
        let lists_are_empty = self.cpus.is_empty()
            && self.events.is_empty()
            && self.times.is_empty()
            && self.sockets.is_empty()
            && self.parallelism.is_empty();
        !lists_are_empty || self.switching.is_some() || self.sides.is_some_and(|sides| sides != Sides::Both)
    }

    #[inline]
    fn allows_process(&self, resolver: &Resolver, pid: i32) -> bool {
        if self.process_names.is_empty() {
            return allows(&self.pids, |&wanted| wanted == pid);
        }
        let name = resolver.processes.last_name(pid).map(|name| resolver.processes.name(name));
        self.pids.contains(&pid) || self.process_names.iter().any(|wanted| Some(&**wanted) == name)
    }

    #[inline]
    pub fn allows_thread(&self, resolver: &Resolver, sample: &ThreadSample) -> bool {
        let who = &sample.fields.who;
        self.allows_process(resolver, who.pid)
            && self.sides.is_none_or(|sides| sides.include(CpuMode::from_misc(sample.fields.misc)))
            && allows(&self.tids, |&tid| tid == who.tid)
            && allows(&self.commands, |name| **name == *resolver.command(sample.thread.name, who.tid))
            && allows(&self.sockets, |&socket| Some(socket) == resolver.socket(who.cpu))
            && allows(&self.parallelism, |&threads| threads == resolver.parallelism(who))
    }

    pub fn restricts_code(&self) -> bool {
        !self.objects.is_empty() || self.restricts_symbols()
    }

    pub fn restricts_symbols(&self) -> bool {
        !self.symbols.is_empty() || self.symbol_part.is_some()
    }

    fn allows_symbol(&self, name: &[u8]) -> bool {
        allows(&self.symbols, |wanted| wanted == name)
            && self.symbol_part.as_ref().is_none_or(|part| memchr::memmem::find(name, part).is_some())
    }

    /// An object matches by its name or its path.
    pub fn allows_object(&self, resolver: &Resolver, object: Option<ObjectId>) -> bool {
        let names = object
            .map(|object| resolver.object(object))
            .map_or([&b"[unknown]"[..]; 2], |object| [&object.name, &object.path]);
        allows(&self.objects, |wanted| names.contains(&wanted.as_slice()))
    }

    /// This is for a function that is not in the symbol table.
    pub fn allows_name(&self, resolver: &Resolver, object: Option<ObjectId>, name: &[u8]) -> bool {
        self.allows_object(resolver, object) && self.allows_symbol(name)
    }

    /// Code without a symbol matches by its address.
    pub fn allows_code(
        &self,
        resolver: &Resolver,
        object: Option<ObjectId>,
        symbol: Result<SymbolId, u64>,
    ) -> bool {
        if !self.allows_object(resolver, object) {
            return false;
        }
        match (object, symbol) {
            _ if !self.restricts_symbols() => true,
            (Some(object), Ok(symbol)) => self.allows_symbol(&resolver.symbol_name(object, symbol)),
            _ if self.symbol_part.is_some() => false,
            _ => self.symbols.iter().any(|wanted| {
                let digits = wanted.strip_prefix(b"0x").and_then(|digits| str::from_utf8(digits).ok());
                digits
                    .and_then(|digits| u64::from_str_radix(digits, 16).ok())
                    .is_some_and(|address| Err(address) == symbol)
            }),
        }
    }
}
