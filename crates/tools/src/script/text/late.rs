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

pub(super) fn cgroup(out: &mut Vec<u8>, of: &Line) {
    let path =
        of.details().cgroup.and_then(|id| of.resolver.cgroup_path(id)).map(|path| of.resolver.text(path));
    out.text(" ").name(path.as_deref().unwrap_or(b"unknown"));
}

/// Prints what a BPF program has written as bytes, and as a string if it is one.
pub(super) fn bpf_output(out: &mut Vec<u8>, of: &Line) {
    let (raw, is_text) = (of.details().raw, |byte: &u8| byte.is_ascii_graphic() || *byte == b' ');
    out.text("\n");
    for (index, bytes) in raw.chunks(8).enumerate() {
        put!(out, "{:>17} {:04x}:", if index == 0 { "BPF output:" } else { "" }, 8 * index);
        bytes.iter().for_each(|byte| put!(out, " {byte:02x}"));
        out.spaces(3 * (8 - bytes.len()) + 2)
            .extend(bytes.iter().map(|byte| if is_text(byte) { *byte } else { b'.' }));
        out.text("\n");
    }
    let (text, rest) = raw.split_at(raw.iter().take_while(|byte| is_text(byte)).count());
    if !text.is_empty() && !rest.is_empty() && rest.iter().all(|&byte| byte == 0) {
        out.right("BPF string:", 17).text(" \"").text(text).text("\"\n");
    }
}
