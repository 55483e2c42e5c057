//! The page allocator's tables and summary.

use std::collections::BTreeMap;

use ferf_profile::traced::Callers;

use super::{frame, gfp, line, pad};
use crate::kmem::analysis::Table;
use crate::kmem::analysis::page::{Pages, Row};
use crate::shared::numbers::Numbers;
use crate::shared::text::{Text, put, shown};

/// The index is a [`crate::kmem::analysis::page::Migration`].
const MIGRATION_TYPES: [&str; 5] = ["UNMOVABL", "RECLAIM", "MOVABLE", "RESERVED", "CMA/ISLT"];

pub struct View<'a> {
    pages: &'a Pages,
    numbers: &'a Numbers,
    short_flags: BTreeMap<u64, String>,
    flags_width: usize,
}

impl<'a> View<'a> {
    pub fn new(pages: &'a Pages, numbers: &'a Numbers) -> View<'a> {
        let short_flags: BTreeMap<u64, String> =
            pages.flag_names.iter().map(|(&flags, spelled)| (flags, gfp::shorten(spelled))).collect();
        let flags_width = short_flags.values().map(String::len).max().unwrap_or(0);
        View { pages, numbers, short_flags, flags_width }
    }

    fn grouped(&self, number: u64) -> String {
        self.numbers.grouped(&number.to_string())
    }

    /// Writes what the tables' short forms of flags stand for.
    pub fn legend(&self, out: &mut Vec<u8>) {
        out.text("#\n# GFP flags\n# ---------\n");
        for ((flags, spelled), short) in self.pages.flag_names.iter().zip(self.short_flags.values()) {
            put!(out, "# {flags:08x}: ");
            out.right(short, self.flags_width).text(": ").name(spelled).text("\n");
        }
    }

    /// With `by_page`, the rows are pages and not call sites. With `raw`, call sites go by their addresses.
    pub fn table(&self, out: &mut Vec<u8>, table: &Table<Row>, by_page: bool, callers: &Callers, raw: bool) {
        let cells = |row: &Row| {
            [
                if self.pages.numbered { row.page.to_string() } else { format!("{:016x}", row.page) },
                self.grouped(row.amount.bytes / 1024),
                self.grouped(row.amount.requests),
                row.request.order.to_string(),
                MIGRATION_TYPES[row.request.migration as usize].to_owned(),
                self.short_flags[&row.request.flags].clone(),
                match row.caller.map(|caller| &callers[caller]) {
                    Some(caller) if caller.function.is_some() && !raw => shown(caller.name()),
                    Some(caller) => format!("{:x}", caller.address),
                    None => "[unknown]".to_owned(),
                },
            ]
        };
        let first = usize::from(!by_page);
        let page = if self.pages.numbered { "PFN" } else { "Page" };
        let bytes = if self.pages.live { " Live alloc (KB)" } else { "Total alloc (KB)" };
        let titles = [page, bytes, "Hits", "Order", "Mig.type", "GFP flags", "Callsite"];
        let (rows, mut widths) =
            (Vec::from_iter(table.rows.iter().map(cells)), [16, 16, 9, 5, 8, self.flags_width.max(9), 0]);
        for row in &rows {
            widths.iter_mut().zip(row).for_each(|(width, cell)| *width = cell.chars().count().max(*width));
        }
        frame(out.text("\n"), &titles[first..], &widths[first..], table.cut.then_some("..."), |out| {
            for row in &rows {
                // The flags and the call site are the two that are left-aligned.
                line(
                    out,
                    &widths[first..],
                    row.iter().zip(0..).map(|(cell, at)| (&**cell, at < 5)).skip(first),
                );
            }
        });
    }

    pub fn summary(&self, out: &mut Vec<u8>) {
        let Pages { allocated, failed, freed, freed_only, .. } = *self.pages;
        let both = freed.less(freed_only);
        out.text("\nSUMMARY (page allocator)\n========================\n");
        for (what, amount, after) in [
            ("allocation requests", allocated, ""),
            ("free requests", freed, "\n"),
            ("alloc+freed requests", both, ""),
            ("alloc-only requests", allocated.less(failed).less(both), ""),
            ("free-only requests", freed_only, "\n"),
            ("allocation failures", failed, "\n"),
        ] {
            put!(out, "Total {what:24}: ");
            pad(out, &self.grouped(amount.requests), 16, true);
            pad(out.text("   [ "), &self.grouped(amount.bytes / 1024), 16, true);
            out.text(" KB ]\n").text(after);
        }
        out.text("Order     Unmovable   Reclaimable       Movable      Reserved  CMA/Isolated\n-----");
        out.text("  ------------".repeat(MIGRATION_TYPES.len())).text("\n");
        for (order, counts) in self.pages.by_order().into_iter().enumerate() {
            out.decimal(order, 5);
            for count in counts {
                pad(out.spaces(2), &if count == 0 { ".".to_owned() } else { self.grouped(count) }, 12, true);
            }
            out.text("\n");
        }
    }
}
