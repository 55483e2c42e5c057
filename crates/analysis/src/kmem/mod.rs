//! What the kernel's slab and page allocators were asked for.

pub mod page;
pub mod slab;

use std::cmp::Ordering;

use ferf_samples::TimeRanges;

use crate::traced::{Analysis, Callers, Traced, Tracepoint};

/// What a table can be sorted by. Each allocator has some of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Key {
    /// A pointer, or a page's number.
    Address,
    Callsite,
    Bytes,
    Hits,
    PingPong,
    Fragmentation,
    Order,
    MigrationType,
    Flags,
}

/// How a table is to be cut.
#[derive(Clone, Debug)]
pub struct Listing {
    pub keys: Vec<Key>,
    pub most: usize,
}

pub struct Table<R> {
    pub rows: Vec<R>,
    /// Whether rows were left out.
    pub cut: bool,
}

impl Listing {
    /// The largest come first. Equal rows are in the order of `identity`.
    fn table<R, I: Ord>(
        &self,
        mut rows: Vec<R>,
        value: impl Fn(&R, Key) -> u64,
        identity: impl Fn(&R) -> I,
    ) -> Table<R> {
        let order = |a: &R, b: &R| -> Ordering {
            let mut orders = self.keys.iter().map(|&key| value(b, key).cmp(&value(a, key)));
            orders.find(|order| order.is_ne()).unwrap_or_else(|| identity(a).cmp(&identity(b)))
        };
        let cut = rows.len() > self.most;
        if cut {
            rows.select_nth_unstable_by(self.most, order);
            rows.truncate(self.most);
        }
        rows.sort_unstable_by(order);
        Table { rows, cut }
    }
}

pub struct Memory {
    pub slab: Option<slab::Slab>,
    pub pages: Option<page::Pages>,
    /// `None` if no call site will be named.
    pub callers: Option<Callers>,
    /// Empty for the whole recording.
    pub times: TimeRanges,
}

#[derive(Clone, Copy)]
pub enum Kind {
    Object,
    ObjectFreed,
    Page,
    PageFreed,
}

/// Before Linux 6.1, only the `_node` tracepoints say which node was asked for.
const OBJECT: &[&str] = &["ptr", "call_site", "bytes_req", "bytes_alloc", "node?"];

impl Analysis for Memory {
    type Kind = Kind;
    const TRACEPOINTS: &'static [Tracepoint<Kind>] = &[
        Tracepoint { name: "kmalloc", kind: Kind::Object, fields: OBJECT },
        Tracepoint { name: "kmalloc_node", kind: Kind::Object, fields: OBJECT },
        Tracepoint { name: "kmem_cache_alloc", kind: Kind::Object, fields: OBJECT },
        Tracepoint { name: "kmem_cache_alloc_node", kind: Kind::Object, fields: OBJECT },
        Tracepoint { name: "kfree", kind: Kind::ObjectFreed, fields: &["ptr"] },
        Tracepoint { name: "kmem_cache_free", kind: Kind::ObjectFreed, fields: &["ptr"] },
        // Before Linux 4.1, a page went by the address of its `struct page`.
        Tracepoint {
            name: "mm_page_alloc",
            kind: Kind::Page,
            fields: &["pfn|page", "order", "gfp_flags", "migratetype"],
        },
        Tracepoint { name: "mm_page_free", kind: Kind::PageFreed, fields: &["pfn|page", "order"] },
    ];

    fn wants(&self, kind: Kind) -> bool {
        if matches!(kind, Kind::Page | Kind::PageFreed) { self.pages.is_some() } else { self.slab.is_some() }
    }

    #[inline]
    fn sample(&mut self, kind: Kind, sample: &mut Traced, _: &mut Vec<u8>) {
        if !self.times.is_empty() && !self.times.iter().any(|range| range.contains(&sample.time)) {
            return;
        }
        match (kind, &mut self.slab, &mut self.pages) {
            (Kind::Object, Some(slab), _) => slab.allocate(sample, self.callers.as_mut()),
            (Kind::ObjectFreed, Some(slab), _) => slab.free(sample),
            (Kind::Page, _, Some(pages)) => pages.allocate(sample, self.callers.as_mut()),
            (Kind::PageFreed, _, Some(pages)) => pages.free(sample),
            _ => {}
        }
    }
}
