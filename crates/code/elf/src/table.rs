//! An object's symbols, sorted by address.

use std::borrow::Cow;
use std::cmp::Reverse;

use ferf_demangle::demangle;

use crate::files::Bytes;
use crate::{FileOffset, LinkAddress, Segment};

/// A `SymbolId` identifies a symbol of one object. Aliases share one id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SymbolId(pub u32);

impl SymbolId {
    /// This is the mark of a symbol that is among a recording's stored names, and not in the object's own table.
    const STORED: u32 = 1 << 31;

    pub fn as_stored(self) -> SymbolId {
        SymbolId(self.0 | SymbolId::STORED)
    }

    /// Returns the id that it has among the stored names, if it is one of those.
    pub fn stored(self) -> Option<SymbolId> {
        (self.0 & SymbolId::STORED != 0).then_some(SymbolId(self.0 & !SymbolId::STORED))
    }
}

/// A `Claim` says how good a claim a symbol has to an address that it shares. Greater is better.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Claim {
    Empty,
    Weak,
    Local,
    Global,
    /// It is a stub that was decoded, which outranks any label that happens to lie there.
    Stub,
}

#[derive(Clone, Copy, Debug)]
pub struct Symbol {
    pub start: LinkAddress,
    pub size: u32,
    /// It is a NUL-terminated string at this offset in `Table::strings[source]`.
    pub name: u32,
    pub source: u8,
    pub claim: Claim,
    /// The table gave no size: the symbol ends at the next one, if that comes before `size` runs out.
    pub open_ended: bool,
}

pub struct Table {
    buckets: Buckets,
    /// Aliases with equal claims lie side by side. Only their names can decide, so that waits for `name`.
    symbols: Vec<Symbol>,
    /// For each symbol, this has the nearest earlier one that reaches past its start.
    enclosing: Vec<u32>,
    strings: Vec<Bytes>,
    segments: Vec<Segment>,
}

/// A search for an address waits for memory at each of these steps.
#[derive(Clone, Copy)]
pub enum SearchStep {
    Bucket,
    Symbols,
}

const NONE: u32 = u32::MAX;

/// `Buckets` are equal stretches of addresses, with a few symbols in each. A search of all symbols would wait for
/// memory many times.
struct Buckets {
    base: u64,
    shift: u32,
    /// For each bucket and for the end, this says how many symbols start before it.
    before: Vec<u32>,
}

impl Buckets {
    fn new(symbols: &[Symbol]) -> Buckets {
        // The first and the last bucket take in the outliers.
        let start = |index: usize| symbols.get(index).map_or(0, |symbol| symbol.start.0);
        let (margin, count) = (symbols.len() / 256, symbols.len() / 2 + 1);
        let (base, end) = (start(margin), start(symbols.len().saturating_sub(margin + 1)));
        let shift = ((end - base) / count as u64).checked_ilog2().map_or(0, |bits| (bits + 1).min(63));
        let mut buckets = Buckets { base, shift, before: vec![0; count + 1] };
        for symbol in symbols {
            let bucket = buckets.of(symbol.start);
            buckets.before[bucket + 1] += 1;
        }
        (0..count).for_each(|bucket| buckets.before[bucket + 1] += buckets.before[bucket]);
        buckets
    }

    #[inline]
    fn of(&self, address: LinkAddress) -> usize {
        (address.0.saturating_sub(self.base) >> self.shift).min(self.before.len() as u64 - 2) as usize
    }

    /// Returns how many of `symbols` start at `address` or below.
    #[inline]
    fn count_up_to(&self, symbols: &[Symbol], address: LinkAddress) -> usize {
        let [first, end] = [0, 1].map(|next| self.before[self.of(address) + next] as usize);
        ferf_abi::prefetch(&symbols[first.saturating_sub(1)..end]);
        first + symbols[first..end].partition_point(|symbol| symbol.start <= address)
    }
}

impl Table {
    pub fn new(mut symbols: Vec<Symbol>, strings: Vec<Bytes>, segments: Vec<Segment>) -> Table {
        if !symbols.is_sorted_by_key(|symbol| symbol.start) {
            radsort::sort_by_key(&mut symbols, |symbol| symbol.start.0);
        }
        for aliases in symbols.chunk_by_mut(|a, b| a.start == b.start).filter(|aliases| aliases.len() > 1) {
            // Of the sizeless symbols at one address, perf gives the room to the one that is listed last.
            aliases
                .iter_mut()
                .rev()
                .skip(1)
                .filter(|alias| alias.open_ended)
                .for_each(|alias| alias.claim = Claim::Empty);
            aliases.sort_by_key(|alias| Reverse(alias.claim));
        }
        symbols.dedup_by(|later, best| later.start == best.start && later.claim < best.claim);
        // A label inside a function is part of that function.
        let mut covered = 0..0;
        symbols.retain(|symbol| {
            let inside = symbol.open_ended && covered.contains(&symbol.start.0);
            if !symbol.open_ended {
                covered = symbol.start.0.saturating_add(1)..symbol.start.0.saturating_add(symbol.size.into());
            }
            !inside
        });
        symbols.shrink_to_fit();
        let mut next_start = u64::MAX;
        for aliases in symbols.chunk_by_mut(|a, b| a.start == b.start).rev() {
            let room = u32::try_from(next_start - aliases[0].start.0).unwrap_or(u32::MAX);
            let sizes =
                aliases.iter().map(|alias| if alias.open_ended { alias.size.min(room) } else { alias.size });
            aliases[0].size = sizes.max().unwrap_or(0);
            aliases[1..].iter_mut().for_each(|alias| alias.size = 0);
            next_start = aliases[0].start.0;
        }
        let mut enclosing: Vec<u32> = Vec::with_capacity(symbols.len());
        for (index, symbol) in symbols.iter().enumerate() {
            let before = (index as u32).wrapping_sub(1);
            enclosing.push(holder(&symbols, &enclosing, before, symbol.start));
        }
        Table { buckets: Buckets::new(&symbols), symbols, enclosing, strings, segments }
    }

    pub fn is_empty(&self) -> bool {
        self.symbols.is_empty()
    }

    pub fn release(&self) {
        self.strings.iter().for_each(Bytes::release);
    }

    /// Returns `None` for a label, which the symbol table gives no size.
    pub fn stated_size(&self, id: SymbolId) -> Option<usize> {
        Some(&self.symbols[id.0 as usize])
            .filter(|symbol| !symbol.open_ended)
            .map(|symbol| symbol.size as usize)
    }

    pub fn link(&self, offset: FileOffset) -> Option<LinkAddress> {
        Segment::link(&self.segments, offset)
    }

    /// Returns a symbol's start and size.
    pub fn extent(&self, id: SymbolId) -> Option<(FileOffset, u32)> {
        let symbol = self.symbols.get(id.0 as usize)?;
        Some((Segment::unlink(&self.segments, symbol.start)?, symbol.size))
    }

    /// Returns the innermost symbol that holds `offset`, and the distance from its start.
    #[inline]
    pub fn find(&self, offset: FileOffset) -> Option<(SymbolId, u64)> {
        self.find_linked(Segment::link(&self.segments, offset)?)
    }

    /// Returns for how many offsets from this one on [`Self::find`] gives the same symbol, or none. It is at least 1.
    pub fn same_for(&self, offset: FileOffset) -> u64 {
        let Some(address) = self.link(offset) else { return 1 };
        let ends = self
            .segments
            .iter()
            .flat_map(|segment| [segment.offset, segment.offset.wrapping_add(segment.len)]);
        let in_segment = ends.filter(|&end| end > offset.0).min().unwrap_or(u64::MAX) - offset.0;
        let count = self.buckets.count_up_to(&self.symbols, address);
        let before_next = self.symbols.get(count).map_or(u64::MAX, |next| next.start.0) - address.0;
        let index = holder(&self.symbols, &self.enclosing, (count as u32).wrapping_sub(1), address);
        let in_symbol = self
            .symbols
            .get(index as usize)
            .map_or(u64::MAX, |symbol| u64::from(symbol.size) - (address.0 - symbol.start.0));
        in_segment.min(before_next).min(in_symbol).max(1)
    }

    /// Starts to bring what one step of [`Self::find`] reads into the CPU's cache.
    #[inline]
    pub fn prefetch(&self, offset: FileOffset, step: SearchStep) {
        let Some(address) = self.link(offset) else { return };
        let ends = &self.buckets.before[self.buckets.of(address)..][..2];
        match step {
            SearchStep::Bucket => ferf_abi::prefetch(&ends[0]),
            SearchStep::Symbols => {
                let near = &self.symbols[ends[0].saturating_sub(1) as usize..ends[1] as usize];
                if let Some(middle) = near.get(near.len() / 2) {
                    ferf_abi::prefetch(near);
                    ferf_abi::prefetch(&middle.start);
                }
            }
        }
    }

    #[inline]
    pub fn find_linked(&self, address: LinkAddress) -> Option<(SymbolId, u64)> {
        let last = self.buckets.count_up_to(&self.symbols, address).checked_sub(1)?;
        let index = holder(&self.symbols, &self.enclosing, last as u32, address);
        Some((SymbolId(index), address.0 - self.symbols.get(index as usize)?.start.0))
    }

    /// Returns a symbol with its aliases, and then the symbols that start inside it.
    pub fn symbols_within(&self, id: SymbolId) -> &[Symbol] {
        let from = &self.symbols[id.0 as usize..];
        let is_inside = |symbol: &&Symbol| symbol.start.0 - from[0].start.0 < from[0].size.into();
        &from[..from.iter().take_while(is_inside).count()]
    }

    pub fn raw_name(&self, symbol: &Symbol) -> &[u8] {
        let tail = self.strings[usize::from(symbol.source)].get(symbol.name as usize..).unwrap_or_default();
        &tail[..memchr::memchr(0, tail).unwrap_or(tail.len())]
    }

    /// Returns the name that perf picks among aliases: the one with the fewest leading underscores, then the longest.
    pub fn name(&self, id: SymbolId, demangled: bool) -> Cow<'_, [u8]> {
        let from = &self.symbols[id.0 as usize..];
        let names = from.iter().take_while(|alias| alias.start == from[0].start).map(|alias| {
            let name = self.raw_name(alias);
            let Some(mut text) = demangled.then(|| demangle(name)).flatten() else {
                return Cow::Borrowed(name);
            };
            if alias.claim == Claim::Stub {
                text.extend_from_slice(b"@plt");
            }
            Cow::Owned(text)
        });
        let rank =
            |name: &Cow<[u8]>| (name.iter().take_while(|&&byte| byte == b'_').count(), Reverse(name.len()));
        names.min_by_key(rank).unwrap_or_default()
    }
}

/// Returns the first symbol from `index` outwards that reaches past `address`.
#[inline]
fn holder(symbols: &[Symbol], enclosing: &[u32], mut index: u32, address: LinkAddress) -> u32 {
    while index != NONE && address.0 - symbols[index as usize].start.0 >= symbols[index as usize].size.into()
    {
        index = enclosing[index as usize];
    }
    index
}

/// `Names` collects names that are in no mapped file.
#[derive(Clone, Default)]
pub struct Names(Vec<u8>);

impl Names {
    pub fn add(&mut self, parts: &[&[u8]]) -> u32 {
        let offset = self.0.len() as u32;
        parts.iter().for_each(|part| self.0.extend_from_slice(part));
        self.0.push(0);
        offset
    }

    pub fn into_bytes(mut self) -> Bytes {
        self.0.shrink_to_fit();
        self.0.into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn buckets_count_as_a_search_does_however_the_symbols_are_spread() {
        let dense = (0..600).map(|number| 0x1000 + number * number);
        for starts in
            [vec![], vec![7], vec![0, u64::MAX], [0].into_iter().chain(dense).chain([u64::MAX]).collect()]
        {
            let symbol = |&start| Symbol {
                start: LinkAddress(start),
                size: 1,
                name: 0,
                source: 0,
                claim: Claim::Local,
                open_ended: false,
            };
            let symbols: Vec<Symbol> = starts.iter().map(symbol).collect();
            let buckets = Buckets::new(&symbols);
            for address in starts
                .iter()
                .chain(&[5])
                .flat_map(|&start| [start.wrapping_sub(1), start, start.wrapping_add(1)])
            {
                let expected = starts.partition_point(|&start| start <= address);
                assert_eq!(buckets.count_up_to(&symbols, LinkAddress(address)), expected);
            }
        }
    }

    #[test]
    fn the_innermost_symbol_wins_and_its_aliases_share_the_plainest_name() {
        let mut names = Names::default();
        let mut symbol = |name: &str, start, size, claim| {
            let name = names.add(&[name.as_bytes()]);
            Symbol { start: LinkAddress(start), size, name, source: 0, claim, open_ended: false }
        };
        let symbols = vec![
            symbol("weak_but_long", 100, 50, Claim::Weak),
            symbol("__outer", 100, 50, Claim::Global),
            symbol("outer", 100, 50, Claim::Global),
            symbol("inner", 110, 10, Claim::Local),
        ];
        let table = Table::new(symbols, vec![names.into_bytes()], vec![Segment::shifted(0, 0)]);
        let name =
            |at| table.find(FileOffset(at)).map(|(id, distance)| (table.name(id, true).to_vec(), distance));
        assert_eq!(name(105), Some((b"outer".to_vec(), 5)));
        assert_eq!(name(119), Some((b"inner".to_vec(), 9)));
        assert_eq!(name(120), Some((b"outer".to_vec(), 20)));
        assert_eq!((name(99), name(150)), (None, None));
        assert_eq!(
            [90, 100, 109, 110, 120, 149].map(|at| table.same_for(FileOffset(at))),
            [10, 10, 1, 10, 30, 1]
        );
    }
}
