//! What the kernel's slab and page allocators were asked for.

pub mod page;
pub mod slab;

use std::cmp::Ordering;

use ferf_profile::traced::{Analysis, Callers, Traced, Tracepoint};
use ferf_samples::TimeRanges;
use rayon::prelude::*;

/// A `Key` is what a table can be sorted by. Each allocator has some of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Key {
    /// It is a pointer, or a page's number.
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

/// A `Listing` says how a table is to be cut.
#[derive(Clone, Debug)]
pub struct Listing {
    pub keys: Vec<Key>,
    pub max: usize,
}

pub struct Table<R> {
    pub rows: Vec<R>,
    /// It is true if rows were left out.
    pub cut: bool,
}

impl Listing {
    /// The largest come first. Equal rows are in the order of `identity`.
    fn table<R: Copy + Sync, I: Ord + Send>(
        &self,
        rows: &[R],
        value: impl Fn(&R, Key) -> u64 + Sync,
        identity: impl Fn(&R) -> I,
    ) -> Table<R> {
        // The first keys are worked out once, and mostly there are no others.
        const EARLY: usize = 3;
        let early = |row: &R| {
            std::array::from_fn::<_, EARLY, _>(|at| self.keys.get(at).map_or(0, |&key| value(row, key)))
        };
        let mut sorted: Vec<_> = rows.iter().map(|row| (early(row), identity(row), row)).collect();
        let order = |a: &([u64; EARLY], I, &R), b: &([u64; EARLY], I, &R)| -> Ordering {
            let mut late = self.keys.iter().skip(EARLY).map(|&key| value(b.2, key).cmp(&value(a.2, key)));
            b.0.cmp(&a.0).then_with(|| late.find(|order| order.is_ne()).unwrap_or_else(|| a.1.cmp(&b.1)))
        };
        let cut = sorted.len() > self.max;
        if cut {
            sorted.select_nth_unstable_by(self.max, order);
            sorted.truncate(self.max);
        }
        sorted.par_sort_unstable_by(order);
        Table { rows: sorted.into_iter().map(|(.., row)| *row).collect(), cut }
    }
}

pub struct Memory {
    pub slab: Option<slab::Slab>,
    pub pages: Option<page::Pages>,
    /// It is `None` if no call site will be named.
    pub callers: Option<Callers>,
    /// It is empty for the whole recording.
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
