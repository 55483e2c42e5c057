//! Which tables `kmem stat` shows. `-s` and `-l` apply to the allocator and the table that were named last.

use super::analysis::{Key, Listing};
use crate::shared::failure::{Result, usage};
use crate::shared::flags::Unparsed;
use crate::shared::values;

#[derive(Clone, Copy)]
pub struct Allocators {
    pub slab: bool,
    pub page: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Allocator {
    Slab,
    Page,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rows {
    ByCaller,
    ByAddress,
}

/// A `Selector` is one of the flags whose order matters.
#[derive(Clone)]
pub enum Selector {
    Allocator(Allocator),
    Rows(Rows),
    Sort(Unparsed),
    Lines(usize),
}

impl Allocators {
    /// If neither is named, the setting `kmem.default` decides.
    pub fn new(selectors: &[Selector], default: Option<Allocator>) -> Allocators {
        let is_named = |wanted| {
            selectors.iter().any(|flag| matches!(flag, Selector::Allocator(named) if *named == wanted))
        };
        let (slab, page) = (is_named(Allocator::Slab), is_named(Allocator::Page));
        let page = page || (!slab && default == Some(Allocator::Page));
        Allocators { slab: slab || !page, page }
    }
}

const SLAB_KEYS: &[(&str, Key)] = &[
    ("ptr", Key::Address),
    ("callsite", Key::Callsite),
    ("bytes", Key::Bytes),
    ("hit", Key::Hits),
    ("pingpong", Key::PingPong),
    ("frag", Key::Fragmentation),
];

const PAGE_KEYS: &[(&str, Key)] = &[
    ("page", Key::Address),
    ("callsite", Key::Callsite),
    ("bytes", Key::Bytes),
    ("hit", Key::Hits),
    ("order", Key::Order),
    ("migtype", Key::MigrationType),
    ("gfp", Key::Flags),
];

/// `Tables` holds the tables of one allocator.
pub struct Tables {
    pub by_caller: Option<Listing>,
    pub by_address: Option<Listing>,
}

impl Tables {
    /// Returns those that are shown and have these `rows`. `None` stands for either.
    fn having(&mut self, rows: Option<Rows>) -> impl Iterator<Item = &mut Listing> {
        let both = [(Rows::ByCaller, &mut self.by_caller), (Rows::ByAddress, &mut self.by_address)];
        both.into_iter()
            .filter(move |(own, _)| rows.is_none_or(|rows| rows == *own))
            .filter_map(|(_, listing)| listing.as_mut())
    }
}

pub struct Listings {
    pub slab: Tables,
    pub page: Tables,
}

impl Listings {
    pub fn new(selectors: &[Selector], allocators: Allocators) -> Result<Listings> {
        let is_named =
            |wanted| selectors.iter().any(|flag| matches!(flag, Selector::Rows(named) if *named == wanted));
        let tables = |wanted: bool, keys: &[Key]| {
            let listing =
                |rows| (wanted && is_named(rows)).then(|| Listing { keys: keys.to_vec(), max: usize::MAX });
            Tables { by_caller: listing(Rows::ByCaller), by_address: listing(Rows::ByAddress) }
        };
        let mut slab = tables(allocators.slab, &[Key::Fragmentation, Key::Hits, Key::Bytes]);
        let mut page = tables(allocators.page, &[Key::Bytes, Key::Hits]);
        let needs_table = |flag| usage!("--{flag} needs a table").fix("add --caller or --alloc");
        let has_tables = is_named(Rows::ByCaller) || is_named(Rows::ByAddress);
        // Before any is named, a flag is for all of them.
        let (mut allocator, mut rows) = (None, None);
        for selector in selectors {
            match selector {
                Selector::Allocator(named) => allocator = Some(*named),
                Selector::Rows(named) => rows = Some(*named),
                Selector::Sort(_) if !has_tables => return Err(needs_table("sort")),
                Selector::Lines(_) if !has_tables => return Err(needs_table("line")),
                Selector::Lines(lines) => {
                    slab.having(rows).chain(page.having(rows)).for_each(|listing| listing.max = *lines)
                }
                Selector::Sort(text) => {
                    for (own, keys, tables) in
                        [(Allocator::Slab, SLAB_KEYS, &mut slab), (Allocator::Page, PAGE_KEYS, &mut page)]
                    {
                        for listing in
                            tables.having(rows).filter(|_| allocator.is_none_or(|named| named == own))
                        {
                            listing.keys = text.parse(|text| values::words(text, keys))?;
                        }
                    }
                }
            }
        }
        Ok(Listings { slab, page })
    }
}
