//! The ways of showing a value that several keys share, or that are too long for the table.

use ferf_samples::Resolver;
use ferf_symbols::{Access, TextId};

use super::sampled::{Cell, Extracted, Sampled};
use crate::labels::Labels;
use crate::profile::FrameId;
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

const UNKNOWN: u64 = u64::MAX;

pub(super) fn known(number: Option<impl Into<u64>>) -> Extracted {
    Extracted::Number(number.map_or(UNKNOWN, Into::into))
}

/// Undoes [`known`].
pub(super) fn if_known(cell: Cell) -> Option<u64> {
    Some(cell.number).filter(|&number| number != UNKNOWN)
}

/// Shows a number at the right of a column that is `width` wide.
pub(super) fn size(number: Option<u64>, width: usize) -> Value<'static> {
    number.map_or_else(|| text("unknown"), |number| Value::Number(number, format!("{number:width$}").into()))
}

pub(super) fn socket<'a>(_: &'a Labels<'a>, cell: Cell) -> Value<'a> {
    if_known(cell)
        .map_or_else(|| text("N/A"), |socket| Value::Number(socket, format!("   {socket:03}").into()))
}

/// Shows the text whose id a cell has. Unlike the ids of names and cgroups, those of texts hold for several recordings.
pub(super) fn interned<'a>(labels: &'a Labels<'a>, cell: Cell) -> Value<'a> {
    if_known(cell).map_or_else(|| text("unknown"), |id| text(&*labels.resolver.text(TextId(id as u32))))
}

pub(super) fn cgroup_namespace(of: &Sampled) -> Extracted {
    let link = of.resolver.cgroup_namespace(&of.sample.who);
    known(link.map(|(device, inode)| of.resolver.intern_text(format!("{device}/{inode:#x}").as_bytes()).0))
}

pub(super) fn command_without_digits(of: &Sampled) -> Extracted {
    let command = of.resolver.command(of.thread.name, of.sample.who.tid);
    let runs = command.chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    let name = Vec::from_iter(runs.map(|run| if run[0].is_ascii_digit() { b"<N>" } else { run })).concat();
    Extracted::Number(of.resolver.intern_text(&name).0.into())
}

fn text_or_dash(of: &Sampled, text: Option<Vec<u8>>) -> Extracted {
    Extracted::Number(of.resolver.intern_text(text.as_deref().unwrap_or(b"-")).0.into())
}

pub(super) fn syscall(of: &Sampled) -> Extracted {
    text_or_dash(of, of.resolver.syscall(&of.whole()))
}

pub(super) fn waker(of: &Sampled) -> Extracted {
    text_or_dash(
        of,
        of.resolver.span(&of.whole()).and_then(|payload| crate::spans::waker_label(of.resolver, &payload)),
    )
}

pub(super) fn symbol_size(labels: &Labels, frame: FrameId) -> Value<'static> {
    let symbol = labels.frame(frame).symbol();
    size(symbol.and_then(|(object, symbol)| labels.resolver.symbol_size(object, symbol)).map(u64::from), 11)
}

pub(super) fn symbol_offset(labels: &Labels, frame: FrameId) -> Value<'static> {
    let resolved = labels.frame(frame);
    let place = match resolved.symbol() {
        Some((object, symbol)) => {
            [&*labels.resolver.symbol_name(object, symbol), format!("+{:#x}", resolved.distance).as_bytes()]
                .concat()
        }
        None => format!("{:#018x}", labels.name(frame).err().unwrap_or(0)).into_bytes(),
    };
    text([&[b'[', resolved.mode.letter(), b']', b' '], &*place].concat())
}

pub(super) fn access(labels: &Labels, frame: FrameId) -> Access {
    let frame = labels.frame(frame);
    let typed = frame.symbol().and_then(|(object, symbol)| {
        labels.resolver.typed_instruction(object, symbol, frame.distance.into())
    });
    typed.map_or(Access::NoDebugInformation, |instruction| instruction.access)
}

pub(super) fn cache_line_of_type(labels: &Labels, frame: FrameId) -> Value<'static> {
    let access = access(labels, frame);
    let offset = if let Access::Typed(_, offset) = access { offset } else { 0 };
    text(format!("{}: cache-line {}", access.type_name(), offset / super::table::CACHE_LINE))
}
