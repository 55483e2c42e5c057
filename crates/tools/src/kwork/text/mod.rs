//! `kwork`: its tables and its lines.

pub mod tables;
pub mod timehist;
pub mod top;

use crate::shared::text::{Text, put};

/// Writes milliseconds with three decimals, right-aligned in `width`.
#[inline]
fn milliseconds(out: &mut Vec<u8>, ns: u64, width: usize) -> &mut Vec<u8> {
    // perf prints a float, so a value halfway between two goes to whichever side its binary form is on.
    if ns % 1000 == 500 {
        put!(out, "{:width$.3}", ns as f64 / 1e6);
        return out;
    }
    let micros = ns / 1000 + u64::from(ns % 1000 > 500);
    out.decimal(micros / 1000, width - 4).text(".").zero_padded(micros % 1000, 3)
}

/// Returns `part` as a percentage of `whole`, or 0 if that is nothing.
fn percent(part: u64, whole: u64) -> f64 {
    if whole == 0 { 0.0 } else { 100.0 * part as f64 / whole as f64 }
}
