//! `mem report -D`: a line for each sampled access.

use ferf_abi::CpuMode;
use ferf_samples::{Filter, Print, Resolver, ThreadSample};

use crate::shared::sample_fields::page_size;
use crate::shared::text::{Text, put};

#[derive(Clone)]
pub struct Accesses<'a> {
    pub filter: &'a Filter,
    pub separator: &'a str,
    pub physical: bool,
    pub page_sizes: bool,
    pub only_resolved: bool,
}

impl Accesses<'_> {
    pub fn header(&self) -> String {
        let physical = if self.physical { "PHYS ADDR, " } else { "" };
        let sizes = if self.page_sizes { "DATA PAGE SIZE, " } else { "" };
        format!("# PID, TID, IP, ADDR, {physical}{sizes}LOCAL WEIGHT, DSRC, SYMBOL\n")
    }
}

impl Print for Accesses<'_> {
    fn sample(&mut self, resolver: &Resolver, sample: &ThreadSample, out: &mut Vec<u8>) {
        let (fields, gap) = (&sample.fields, self.separator);
        let place = resolver.place(sample.thread, CpuMode::from_misc(fields.misc), fields.ip);
        let symbol = place.object.zip(resolver.symbol(place));
        let Ok(details) = resolver.metadata.events[sample.event].layout.details(fields) else { return };
        if !self.filter.covers(&fields.who) || (self.only_resolved && symbol.is_none()) {
            return;
        }
        out.decimal(fields.who.pid, 0).text(gap).decimal(fields.who.tid, 0).text(gap);
        out.text("0x").hex(fields.ip).text(gap).text("0x").hex(fields.addr).text(gap);
        if self.physical {
            put!(out, "{:#018x}{gap}", details.phys_addr.unwrap_or(0));
        }
        if self.page_sizes {
            out.text(page_size(details.data_page_size)).text(gap);
        }
        out.decimal(details.weight, 0).text(gap).text("0x").hex(details.data_src.unwrap_or(0)).text(gap);
        let name = symbol.map(|(object, (symbol, _))| resolver.symbol_name(object, symbol));
        out.name(place.object.map_or(&b"???"[..], |object| &resolver.object(object).path)).text(":");
        out.name(name.as_deref().unwrap_or(b"???")).text("\n");
    }
}
