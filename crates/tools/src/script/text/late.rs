//! The fields that come from a sample's [`Details`].

use ferf_abi::sample::Details;
use ferf_abi::{Attr, DataSource};
use ferf_recording::Metadata;

use super::Fields;
use crate::shared::sample_fields::{page_size, registers};
use crate::shared::text::{Text, put};

#[inline]
pub(super) fn is_needed(fields: Fields) -> bool {
    let pages = Fields::PHYS_ADDR | Fields::DATA_PAGE_SIZE | Fields::CODE_PAGE_SIZE;
    fields.has(
        Fields::DATA_SRC
            | Fields::WEIGHT
            | Fields::INS_LAT
            | Fields::RETIRE_LAT
            | Fields::IREGS
            | Fields::UREGS
            | Fields::BRANCHES
            | pages,
    )
}

/// `widest` is the longest data source so far: perf widens that column as it goes.
pub(super) fn before_location(out: &mut Vec<u8>, details: &Details, fields: Fields, widest: &mut usize) {
    if let (Some(source), true) = (details.data_src, fields.has(Fields::DATA_SRC)) {
        let text = DataSource(source).to_string();
        *widest = text.len().max(*widest);
        out.wide_hex(source).text(" ").left(text, *widest);
    }
    if fields.has(Fields::WEIGHT) {
        out.decimal(details.weight, 16);
    }
    if fields.has(Fields::INS_LAT) {
        out.decimal(details.latencies[0], 16);
    }
    if fields.has(Fields::RETIRE_LAT) {
        out.decimal(details.latencies[1], 16);
    }
}

pub(super) fn after_location(
    out: &mut Vec<u8>,
    details: &Details,
    fields: Fields,
    attr: &Attr,
    metadata: &Metadata,
) {
    let sets = [
        (Fields::IREGS, details.intr_regs, attr.sample_regs_intr),
        (Fields::UREGS, details.user_regs, attr.sample_regs_user),
    ];
    for (field, values, mask) in sets {
        if let (Some(values), true) = (values, fields.has(field)) {
            put!(out, " ABI:{} ", values.abi);
            registers(&values, mask, metadata)
                .iter()
                .for_each(|(name, value)| put!(out, "{name:>5}:{value:#x} "));
        }
    }
}

pub(super) fn after_branches(out: &mut Vec<u8>, details: &Details, fields: Fields) {
    if let (Some(address), true) = (details.phys_addr, fields.has(Fields::PHYS_ADDR)) {
        out.wide_hex(address);
    }
    for (field, size) in
        [(Fields::DATA_PAGE_SIZE, details.data_page_size), (Fields::CODE_PAGE_SIZE, details.code_page_size)]
    {
        if fields.has(field) {
            out.text(" ").text(page_size(size));
        }
    }
}
