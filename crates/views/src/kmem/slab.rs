//! The slab allocator's tables and summary.

use ferf_analysis::kmem::Table;
use ferf_analysis::kmem::slab::{Row, Slab, Usage};
use ferf_analysis::traced::Callers;

use super::{left, right};
use crate::stat::Numbers;
use crate::text::{Text, put, shown};

/// `title` says what the rows are. Without `callers`, call sites go by their addresses.
pub fn table(out: &mut Vec<u8>, title: &'static str, table: &Table<Row>, callers: Option<&Callers>) {
    let digits = |number: u64| number.checked_ilog10().unwrap_or(0) as usize + 1;
    let widest = |number: fn(&Usage) -> u64, least| {
        table.rows.iter().map(|row| digits(number(&row.usage))).fold(least, usize::max)
    };
    let (total_width, each_width) =
        (widest(|usage| usage.allocated, 9), widest(|usage| usage.allocated / usage.hits, 5));
    let cells = |row: &Row| {
        let (usage, function) =
            (&row.usage, row.caller.zip(callers).and_then(|(id, all)| all[id].function.as_ref()));
        let bytes = |total: u64| format!("{total:total_width$}/{:<each_width$}", total / usage.hits);
        [
            function.map_or_else(
                || format!("{:#x}", row.address),
                |(name, offset)| format!("{}+{offset:x}", shown(name)),
            ),
            bytes(usage.allocated),
            bytes(usage.requested),
            usage.hits.to_string(),
            usage.ping_pongs.to_string(),
            format!("{:6.3}%", usage.fragmentation()),
        ]
    };
    let columns = [
        left(title, 34),
        left("Total_alloc/Per", 15),
        left("Total_req/Per", 15),
        right("Hit", 8),
        right("Ping-pong", 9),
        left("Frag", 0),
    ];
    super::table(
        out,
        &columns,
        &table.rows.iter().map(cells).collect::<Vec<_>>(),
        table.cut.then_some("...   "),
    );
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
