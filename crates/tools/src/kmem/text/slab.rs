//! The slab allocator's tables and summary.

use ferf_profile::traced::Callers;

use crate::kmem::analysis::Table;
use crate::kmem::analysis::slab::{Row, Slab, Usage};
use crate::shared::numbers::Numbers;
use crate::shared::text::{Text, put};

/// `title` says what the rows are. Without `callers`, call sites go by their addresses.
pub fn table(out: &mut Vec<u8>, title: &str, table: &Table<Row>, callers: Option<&Callers>) {
    let widest = |number: fn(&Usage) -> u64, least: usize| {
        let largest = table.rows.iter().map(|row| number(&row.usage)).max().unwrap_or(0);
        least.max(largest.to_string().len())
    };
    let total = widest(|usage| usage.allocated.max(usage.requested), 9);
    let each = widest(|usage| usage.allocated.max(usage.requested) / usage.hits, 5);
    let (hits, ping_pongs) = (widest(|usage| usage.hits, 8), widest(|usage| usage.ping_pongs, 9));
    let place = |out: &mut Vec<u8>, row: &Row| match row
        .caller
        .zip(callers)
        .and_then(|(id, all)| all[id].function.as_ref())
    {
        Some((name, offset)) => _ = out.name(name).text("+").hex(*offset),
        None => _ = out.prefixed_hex(row.address),
    };
    let length = |row: &Row| {
        let mut text = Vec::new();
        place(&mut text, row);
        text.len()
    };
    let names = table.rows.iter().filter(|row| row.caller.is_some()).map(length).fold(34, usize::max);
    let titles = [title, "Total_alloc/Per", "Total_req/Per", "Hit", "Ping-pong", "Frag"];
    let widths = [names, total + 1 + each, total + 1 + each, hits, ping_pongs, 0];
    super::frame(out, &titles, &widths, table.cut.then_some("...   "), |out| {
        // Rows are mostly sorted by this, and formatting a float is slow.
        let mut fragmentation = (f64::NAN, String::new());
        for row @ Row { usage, .. } in &table.rows {
            let end = out.len() + 1 + names;
            place(out.text(" "), row);
            out.resize(end, b' ');
            for bytes in [usage.allocated, usage.requested] {
                out.text(" | ")
                    .decimal(bytes, total)
                    .text("/")
                    .left(itoa::Buffer::new().format(bytes / usage.hits), each);
            }
            if fragmentation.0 != usage.fragmentation() {
                fragmentation = (usage.fragmentation(), format!(" | {:6.3}%\n", usage.fragmentation()));
            }
            out.text(" | ")
                .decimal(usage.hits, hits)
                .text(" | ")
                .decimal(usage.ping_pongs, ping_pongs)
                .text(&fragmentation.1);
        }
    });
}

pub fn summary(out: &mut Vec<u8>, slab: &Slab, numbers: &Numbers) {
    let (total, grouped) = (&slab.total, |number: u64| numbers.grouped(&number.to_string()));
    out.text("\nSUMMARY (SLAB allocator)\n========================\n");
    put!(out, "Total bytes requested: {}\n", grouped(total.requested));
    put!(out, "Total bytes allocated: {}\n", grouped(total.allocated));
    put!(out, "Total bytes freed:     {}\n", grouped(slab.freed_bytes));
    if total.allocated > slab.freed_bytes {
        put!(out, "Net total bytes allocated: {}\n", grouped(total.allocated - slab.freed_bytes));
    }
    put!(out, "Total bytes wasted on internal fragmentation: {}\n", grouped(total.wasted()));
    put!(out, "Internal fragmentation: {:.6}%\n", total.fragmentation());
    put!(out, "Cross CPU allocations: {}/{}\n", grouped(slab.cross_node), grouped(total.hits));
    put!(out, "Cross CPU frees: {}/{}\n", grouped(total.ping_pongs), grouped(slab.frees));
}
