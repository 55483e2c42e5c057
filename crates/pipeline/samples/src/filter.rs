//! Which samples a command looks at.

use std::ops::RangeInclusive;

use ferf_abi::SampleId;
use ferf_symbols::SymbolId;

use crate::{ObjectId, Resolver, ThreadSample};

pub type TimeRanges = Vec<RangeInclusive<u64>>;

/// An empty list lets everything through.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub cpus: Vec<u32>,
    pub times: TimeRanges,
    pub pids: Vec<i32>,
    pub tids: Vec<i32>,
    pub commands: Vec<Vec<u8>>,
    pub objects: Vec<Vec<u8>>,
    pub symbols: Vec<Vec<u8>>,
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
        self.allows_cpu(who) && allows(&self.times, |range| range.contains(&who.time))
    }

    #[inline]
    pub fn allows_thread(&self, resolver: &Resolver, sample: &ThreadSample) -> bool {
        let who = &sample.fields.who;
        allows(&self.pids, |&pid| pid == who.pid)
            && allows(&self.tids, |&tid| tid == who.tid)
            && allows(&self.commands, |name| **name == *resolver.command(sample.thread.name, who.tid))
    }

    pub fn restricts_code(&self) -> bool {
        !self.objects.is_empty() || !self.symbols.is_empty()
    }

    /// An object matches by its name or its path.
    fn allows_object(&self, resolver: &Resolver, object: Option<ObjectId>) -> bool {
        let names = object
            .map(|object| resolver.object(object))
            .map_or([&b"[unknown]"[..]; 2], |object| [&object.name, &object.path]);
        allows(&self.objects, |wanted| names.contains(&wanted.as_slice()))
    }

    /// This is for a function that is not in the symbol table.
    pub fn allows_name(&self, resolver: &Resolver, object: Option<ObjectId>, name: &[u8]) -> bool {
        self.allows_object(resolver, object) && allows(&self.symbols, |wanted| wanted == name)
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
            _ if self.symbols.is_empty() => true,
            (Some(object), Ok(symbol)) => {
                let name = resolver.symbol_name(object, symbol);
                self.symbols.iter().any(|wanted| **wanted == *name)
            }
            _ => self.symbols.iter().any(|wanted| {
                let digits = wanted.strip_prefix(b"0x").and_then(|digits| str::from_utf8(digits).ok());
                digits
                    .and_then(|digits| u64::from_str_radix(digits, 16).ok())
                    .is_some_and(|address| Err(address) == symbol)
            }),
        }
    }
}
