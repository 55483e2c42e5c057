//! `--time`.

use ferf_diagnostic::{Diagnostic, diagnostic};
use ferf_samples::{Session, TimeRanges};

use crate::shared::failure::{Result, failure};
use crate::shared::values;

#[derive(Clone, Debug, PartialEq)]
pub enum Times {
    Absolute(TimeRanges),
    /// These are fractions of the time from the first sample to the last.
    Slices(Vec<(f64, f64)>),
}

pub fn parse(text: &str) -> Result<Times, Diagnostic> {
    if text.contains('%') {
        return values::items(text).map(slice).collect::<Result<_, _>>().map(Times::Slices);
    }
    let ns = |seconds: &str, open: u64| match seconds {
        "" => Ok(open),
        _ => values::scaled(seconds, 1_000_000_000)
            .ok_or_else(|| diagnostic!("'{seconds}' is not a time in seconds")),
    };
    let range = |range: &str| {
        let (start, stop) = range.split_once(',').unwrap_or((range, ""));
        // As in perf, a stop time of zero means the end.
        let (start, stop) = (ns(start, 0)?, Some(ns(stop, 0)?).filter(|&stop| stop > 0).unwrap_or(u64::MAX));
        if start <= stop { Ok(start..=stop) } else { Err(diagnostic!("'{range}' stops before it starts")) }
    };
    // Spaces separate ranges, but not when they are merely typed around the comma of the only one.
    let text = if text.matches(',').count() == 1 {
        text.split(',').map(str::trim).collect::<Vec<_>>().join(",")
    } else {
        text.to_owned()
    };
    if text.split_whitespace().nth(1).is_some() && text.split_whitespace().any(|range| !range.contains(',')) {
        return Err("write each range as start,stop, with spaces only between ranges".into());
    }
    text.split_whitespace().map(range).collect::<Result<_, _>>().map(Times::Absolute)
}

fn slice(text: &str) -> Result<(f64, f64), Diagnostic> {
    let fraction = |text| values::percentage(text).map(|percent| percent / 100.0);
    let (start, stop) = match (text.split_once('/'), text.split_once('-')) {
        (Some((width, number)), _) => {
            let (width, number) = (fraction(width)?, values::integer::<u32>(number)?);
            (width * (f64::from(number) - 1.0), width * f64::from(number))
        }
        (None, Some((start, stop))) => (fraction(start)?, fraction(stop)?),
        (None, None) => (0.0, fraction(text)?),
    };
    if 0.0 <= start && start < stop && stop <= 1.0 + 1e-9 {
        Ok((start, stop))
    } else {
        Err(diagnostic!("'{text}' is not a part of 0% to 100%"))
    }
}

pub fn resolve(times: &Times, sessions: &[Session]) -> Result<TimeRanges> {
    let slices = match times {
        Times::Absolute(ranges) => return Ok(ranges.clone()),
        Times::Slices(slices) => slices,
    };
    if sessions.iter().any(|session| !session.has_ended() && session.span().is_none()) {
        return Err(failure!(
            "a pipe or compressed recording does not say when it ends, so --time cannot slice it"
        )
        .fix("give the times in seconds"));
    }
    let spans = sessions.iter().filter_map(Session::span);
    let (first, last) = spans.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or_default();
    let at = |fraction: f64| first.saturating_add((fraction * (last - first) as f64).round() as u64);
    // Neighbouring slices must not share a sample.
    Ok(slices
        .iter()
        .map(|&(start, stop)| at(start)..=if at(stop) >= last { last } else { at(stop).saturating_sub(1) })
        .collect())
}
