//! The ways of showing a value that several keys share, or that are too long for the table.

use ferf_samples::Resolver;

use super::sampled::Cell;
use crate::labels::Labels;
use crate::value::Value;

pub(super) fn text(text: impl Into<Vec<u8>>) -> Value<'static> {
    Value::Text(text.into().into())
}

pub(super) fn task<'a>(resolver: &Resolver<'a>, host: u32, id: i32) -> Value<'a> {
    Value::Task(id, resolver.task_name(host, id))
}

pub(super) fn decimal<'a>(_: &'a Labels<'a>, cell: Cell) -> Value<'a> {
    Value::decimal(cell.number)
}

pub(super) fn page_size<'a>(_: &'a Labels<'a>, cell: Cell) -> Value<'a> {
    Value::Number(cell.number, ferf_abi::page_size(Some(cell.number)).into())
}

pub(super) fn object<'a>(labels: &'a Labels<'a>, cell: Cell) -> Value<'a> {
    Value::Text(labels.object_name(cell.frame).into())
}

pub(super) fn function<'a>(labels: &'a Labels<'a>, cell: Cell) -> Value<'a> {
    Value::Function { name: labels.name(cell.frame), mode: labels.frame(cell.frame).mode, inlined: false }
}

pub(super) fn line<'a>(labels: &'a Labels<'a>, cell: Cell) -> Value<'a> {
    text(labels.line(cell.frame, true))
}

pub(super) fn place<'a>(labels: &'a Labels<'a>, Cell { frame, number }: Cell) -> Value<'a> {
    Value::Place { name: labels.name(frame).ok(), number, mode: Some(labels.frame(frame).mode) }
}

/// An end of a branch that has no symbol keeps its address in its frame.
pub(super) fn branch_place<'a>(labels: &'a Labels<'a>, cell: Cell) -> Value<'a> {
    place(labels, Cell { number: labels.name(cell.frame).err().unwrap_or(cell.number), ..cell })
}

pub(super) fn cache_line<'a>(labels: &'a Labels<'a>, Cell { frame, number }: Cell) -> Value<'a> {
    let known = labels.frame(frame);
    Value::Place { name: labels.name(frame).ok(), number, mode: known.object.map(|_| known.mode) }
}

/// Spells the `PERF_TXN_*` bits, and the code that the program aborted with.
pub(super) fn transaction<'a>(_: &'a Labels<'a>, Cell { number: bits, .. }: Cell) -> Value<'a> {
    const CAUSED: u64 = 0b1100;
    let names = ["EL ", "TX ", "SYNC ", "ASYNC ", "RETRY ", "CON ", "CAP-WRITE ", "CAP-READ "];
    let mut words: String = (0..8).filter(|bit| bits >> bit & 1 != 0).map(|bit| names[bit]).collect();
    words += if bits != 0 && bits & CAUSED == 0 { "NEITHER " } else { "" };
    text(if bits >> 32 == 0 { words } else { format!("{words}:{:x}", bits >> 32) })
}
