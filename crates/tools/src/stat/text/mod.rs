//! `stat`: counts as a table, as separated values or as JSON.

pub mod columns;
pub mod comparison;
mod json;
pub mod ports;
pub mod readings;
mod separated;
mod table;

use std::time::Duration;

use ferf_count::{Count, Derived, Place, Row, Table};
pub use table::{interval_header, notes};

use crate::shared::colour;
pub use crate::shared::numbers::Numbers;
use crate::shared::text::{Text, shown};

pub enum Format {
    Table(Numbers),
    Separated(String),
    Json,
}

/// A `Span` says which part of a run a table covers.
#[derive(Clone, Copy)]
pub enum Span<'a> {
    /// It covers the interval that ended at this time.
    Interval(Duration),
    Whole(Frame<'a>),
}

/// A `Frame` is what goes around a whole run's rows.
#[derive(Clone, Copy)]
pub struct Frame<'a> {
    /// It says what was counted, with perf's quotes.
    pub subject: &'a str,
    /// It holds a command's user and system time.
    pub times: Option<ferf_count::CpuTimes>,
    /// The time of each run is listed.
    pub each_run: bool,
    /// Separated values start with `summary`, in the column where intervals have their time.
    pub labelled: bool,
}

pub fn write(out: &mut Vec<u8>, table: &Table, format: &Format, span: Span, coloured: bool) {
    match format {
        Format::Table(numbers) => table::write(out, table, numbers, span, coloured),
        Format::Separated(separator) => separated::write(out, table, separator, span),
        Format::Json => json::write(out, table, span),
    }
}

/// Returns what a file of counts starts with.
pub fn started_on() -> String {
    format!(
        "# started on {}\n\n",
        crate::shared::clock::local_time(jiff::Timestamp::now().as_nanosecond(), "%a %b %e %T %Y")
    )
}

fn stamp(time: Duration) -> String {
    format!("{:6}.{:09}", time.as_secs(), time.subsec_nanos())
}

/// Returns perf's words for a row without a count.
fn missing(row: &Row) -> &'static str {
    if row.count == Count::Unsupported { "<not supported>" } else { "<not counted>" }
}

/// Returns the row's amount, with decimals if its unit calls for them. A plain count never passes through a float.
fn amount(row: &Row) -> String {
    match (row.count.value(), row.event.unit.scale) {
        (None, _) => missing(row).to_owned(),
        (Some(value), 1.0) => value.to_string(),
        (Some(_), scale) => format!("{:.*}", if scale.fract() == 0.0 { 0 } else { 2 }, row.amount.mean),
    }
}

/// Formats the value with perf's decimals, unless those would show a value as 0 that is not. Then it gets two digits.
fn digits(derived: &Derived) -> String {
    let (value, usual) = (derived.value, derived.decimals);
    if !value.is_finite() {
        return "nan".to_owned();
    }
    let text = format!("{value:.usual$}");
    if value == 0.0 || text.contains(|sign| ('1'..='9').contains(&sign)) {
        return text;
    }
    format!("{value:.0$}", ((1.0 - value.abs().log10().floor()) as usize).min(9))
}

/// Writes a metric's `value` in red if it is beyond its threshold, and in green if it is within.
fn judged(out: &mut Vec<u8>, derived: &Derived, value: &str, coloured: bool) {
    let colour = derived.is_bad.map(|is_bad| if is_bad { colour::RED } else { colour::GREEN });
    colour::paint(out, colour.filter(|_| coloured), |out| _ = out.text(value));
}

fn thread_name(table: &Table, tid: i32) -> String {
    table.setup.thread_position(tid).map_or(String::new(), |position| shown(&table.setup.threads[position].1))
}

/// The name is empty for [`Place::Everywhere`].
fn place_name(table: &Table, place: Place) -> String {
    match place {
        Place::Everywhere => String::new(),
        Place::Cpu(cpu) => format!("CPU{cpu}"),
        Place::Socket(socket) => format!("S{socket}"),
        Place::Die { socket, die } => format!("S{socket}-D{die}"),
        Place::Cluster { socket, die, cluster } => format!("S{socket}-D{die}-CLS{cluster}"),
        Place::Cache { socket, die, level, id } => format!("S{socket}-D{die}-L{level}-ID{id}"),
        Place::Core { socket, die, core } => format!("S{socket}-D{die}-C{core}"),
        Place::Node(node) => format!("N{node}"),
        Place::Thread(tid) => format!("{}-{tid}", thread_name(table, tid)),
    }
}
