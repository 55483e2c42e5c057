//! The fields that start the line of a sample or of another record.

use std::sync::atomic::Ordering;

use ferf_abi::record::misc;
use ferf_abi::{CpuMode, Kind};

use super::fields::Fields;
use super::layout::Origin;
use super::line::Header;
use crate::shared::clock::local_time;
use crate::shared::text::{Text, printable, put};

#[inline]
pub(super) fn command(out: &mut Vec<u8>, of: &Header) {
    match of.script.options.is_terse {
        true => out.right(printable(&of.command[..of.command.len().min(8)]), 8),
        false => out.right(printable(of.command), if of.layout.call_chain { 0 } else { 16 }),
    }
    .text(" ");
}

/// Prints the process, and after a slash the thread if that is asked for too.
#[inline]
pub(super) fn process(out: &mut Vec<u8>, of: &Header) {
    out.decimal(of.who.pid, 7);
    if of.layout.fields.has(Fields::TID) {
        out.text("/").left(itoa::Buffer::new().format(of.who.tid), 7);
    }
    out.text(" ");
}

#[inline]
pub(super) fn cpu(out: &mut Vec<u8>, of: &Header) {
    match u64::try_from(of.who.cpu) {
        _ if of.script.options.is_terse => put!(out, "{:3} ", of.who.cpu),
        Ok(cpu) => _ = out.text("[").zero_padded(cpu, 3).text("] "),
        Err(_) => put!(out, "[{:03}] ", of.who.cpu),
    }
}

pub(super) fn misc_letters(out: &mut Vec<u8>, of: &Header) {
    let mode = ["", "K", "U", "H", "G", "g"][CpuMode::from_misc(of.misc) as usize];
    let marks: &[(u16, &str)] = match of.kind {
        Kind::MMAP | Kind::MMAP2 => &[(misc::MMAP_DATA, "M")],
        Kind::COMM => &[(misc::COMM_EXEC, "E")],
        Kind::SWITCH | Kind::SWITCH_CPU_WIDE => &[(misc::SWITCH_OUT, "S"), (misc::SWITCH_OUT_PREEMPT, "p")],
        _ => &[],
    };
    let marks = marks.iter().filter(|(bit, _)| of.misc & bit != 0).map(|(_, letter)| *letter);
    out.left([mode].into_iter().chain(marks).collect::<String>(), 6);
}

pub(super) fn exactness(out: &mut Vec<u8>, of: &Header) {
    let word = if of.misc & misc::EXACT_IP != 0 { "exact" } else { "skid" };
    out.left(if of.kind == Kind::SAMPLE { word } else { "" }, 6);
}

pub(super) fn time_of_day(out: &mut Vec<u8>, of: &Header) {
    let format = if of.script.options.nanoseconds { "%F %T%.9f " } else { "%F %T%.6f " };
    out.text(local_time(i128::from(of.who.time) + of.script.wall_offset, format));
}

#[inline]
pub(super) fn time(out: &mut Vec<u8>, of: &Header) {
    let (time, options) = (of.who.time, &of.script.options);
    let origin = match options.origin {
        _ if time == 0 => 0,
        Origin::Clock => 0,
        Origin::FirstLine => *options.times.first.get_or_init(|| time),
        Origin::PreviousLine => match options.times.previous.swap(time, Ordering::Relaxed) {
            0 => time,
            previous => previous,
        },
    };
    out.seconds(time.saturating_sub(origin), 5, options.nanoseconds).text(": ");
}
