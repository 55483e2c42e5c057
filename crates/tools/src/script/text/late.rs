//! The fields that come from a sample's [`Details`](ferf_abi::sample::Details).

use ferf_abi::DataSource;
use ferf_abi::sample::Registers;

use super::line::Line;
use crate::shared::sample_fields;
use crate::shared::text::{Text, put};

/// `widest` is the longest data source so far: perf widens that column as it goes.
pub(super) fn data_source(out: &mut Vec<u8>, of: &Line, widest: &mut usize) {
    let Some(source) = of.details().data_src else { return };
    let text = DataSource(source).to_string();
    *widest = text.len().max(*widest);
    out.wide_hex(source).text(" ").left(text, *widest);
}

pub(super) fn registers(out: &mut Vec<u8>, of: &Line, values: Option<Registers>, mask: u64) {
    let Some(values) = values else { return };
    put!(out, " ABI:{} ", values.abi);
    for (name, value) in sample_fields::registers(&values, mask, of.resolver.metadata) {
        put!(out, "{name:>5}:{value:#x} ");
    }
}
