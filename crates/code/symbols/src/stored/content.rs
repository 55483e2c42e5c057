//! One object's stored names, ready for lookups.

use std::collections::BTreeMap;
use std::ops::Range;

use ferf_elf::{Claim, FileOffset, LinkAddress, Names, Segment, Symbol, Table};
use ferf_unwind::StoredRules;
use foldhash::{HashMap, HashSet};
use prost::Message;

use super::schema;

pub(crate) struct Content {
    /// Its addresses are the object's offsets.
    pub functions: Table,
    /// It holds the offsets that follow a call which is its function's last instruction.
    after_last_calls: HashSet<u64>,
    /// It holds the starts of the kernel's functions for taking locks and for scheduling.
    waiting_code: HashSet<u64>,
    /// For each offset, this has places in `inlined_names`, or `None` where the debug information has a gap.
    inlined: HashMap<u64, Option<Vec<u32>>>,
    inlined_names: Vec<Vec<u8>>,
    /// For the start of each function that has no symbol, this has its end.
    unnamed: BTreeMap<u64, u64>,
    pub rules: StoredRules,
    /// It is false if `rules` are wrong for 32-bit code.
    pub knows_32_bit: bool,
}

impl Content {
    /// Joins what several recordings hold of one build.
    pub(super) fn decode(parts: &[Vec<u8>]) -> Content {
        let (mut symbols, mut names, mut starts) = (Vec::new(), Names::default(), HashSet::default());
        let mut content = Content {
            functions: Table::new(Vec::new(), Vec::new(), Vec::new()),
            after_last_calls: HashSet::default(),
            waiting_code: HashSet::default(),
            inlined: HashMap::default(),
            inlined_names: Vec::new(),
            unnamed: BTreeMap::new(),
            rules: StoredRules::default(),
            knows_32_bit: true,
        };
        for part in parts.iter().filter_map(|part| schema::Content::decode(part.as_slice()).ok()) {
            for function in part.functions.iter().filter(|function| starts.insert(function.start)) {
                let schema::Function { start, size, .. } = *function;
                let claim = if function.is_plt_stub { Claim::Stub } else { Claim::Global };
                symbols.extend(function.names.iter().map(|name| Symbol {
                    start: LinkAddress(start),
                    size,
                    name: names.add(&[name]),
                    source: 0,
                    claim,
                    open_ended: false,
                }));
                content
                    .after_last_calls
                    .extend(function.ends_with_call.then(|| start.wrapping_add(size.into())));
                content.waiting_code.extend(function.is_waiting_code.then_some(start));
            }
            let earlier = content.inlined_names.len() as u32;
            content.inlined.extend(part.inlined.into_iter().map(
                |schema::Inlined { offset, mut names, uncovered }| {
                    names.iter_mut().for_each(|place| *place = place.saturating_add(earlier));
                    (offset, (!uncovered).then_some(names))
                },
            ));
            content.inlined_names.extend(part.inlined_names);
            content.unnamed.extend(
                part.unnamed.iter().map(|extent| (extent.start, extent.start.saturating_add(extent.size))),
            );
            content.rules.add(&part.rules);
            content.knows_32_bit &= part.knows_32_bit;
        }
        Content {
            functions: Table::new(symbols, vec![names.into_bytes()], vec![Segment::shifted(0, 0)]),
            ..content
        }
    }

    /// It is `None` if the byte before `offset` is in no stored function.
    pub fn follows_last_call(&self, offset: FileOffset) -> Option<bool> {
        self.functions.find(FileOffset(offset.0.checked_sub(1)?))?;
        Some(self.after_last_calls.contains(&offset.0))
    }

    /// It is `None` if `offset` is in no stored function.
    pub fn is_waiting_code(&self, offset: FileOffset) -> Option<bool> {
        let (_, distance) = self.functions.find(offset)?;
        Some(self.waiting_code.contains(&(offset.0 - distance)))
    }

    pub fn unnamed_function(&self, FileOffset(offset): FileOffset) -> Option<Range<u64>> {
        let (&start, &end) = self.unnamed.range(..=offset).next_back()?;
        (offset < end).then_some(start..end)
    }

    pub fn has_inlined(&self) -> bool {
        !self.inlined.is_empty()
    }

    /// Returns the mangled names of the functions that were inlined at `offset`, if that is stored. The inner `None` is
    /// for a gap in the debug information.
    pub fn inlined(&self, offset: FileOffset) -> Option<Option<impl Iterator<Item = &[u8]>>> {
        let name = |&place: &u32| self.inlined_names.get(place as usize).map(Vec::as_slice);
        Some(self.inlined.get(&offset.0)?.as_ref().map(|places| places.iter().filter_map(name)))
    }
}
