//! A dataset of Parquet files that many hosts add to. `docs/reference/format.md` describes it.

mod dataset;
mod table;

use std::io;
use std::path::{Path, PathBuf};

use dataset::{Home, RECORDINGS, TABLES};
use ferf_diagnostic::Diagnostic;
use ferf_profile::{FrameId, Naming, StackResolver, grown};
use ferf_recording::feature::id;
use ferf_samples::{Filter, Resolver, Session, ThreadSample, Walk};
use table::Cell::{Int, Long, Text};
use table::{Schema, Table, Type};

use super::driver::{Writer, command, describe, drive, event_name};
use super::stacks::Written;
use super::{Converted, Disclosure, Error};

const RECORDING: (&str, Type) = ("recording", Type::Text);
const SYMBOL: (&str, Type) = ("symbol", Type::Int);
const STACK: (&str, Type) = ("stack", Type::Long);

#[rustfmt::skip]
const SYMBOLS: Schema = &[
    RECORDING, SYMBOL, ("name", Type::Text), ("kind", Type::Text), ("mode", Type::Text), ("object", Type::Text),
    ("path", Type::Text), ("build_id", Type::Text),
];
const STACKS: Schema = &[RECORDING, STACK, ("depth", Type::Int), SYMBOL];
#[rustfmt::skip]
const SAMPLES: Schema = &[
    RECORDING, ("time_ns", Type::Long), ("event", Type::Text), ("period", Type::Long), ("cpu", Type::Int),
    ("pid", Type::Int), ("tid", Type::Int), ("comm", Type::Text), SYMBOL, STACK,
];
#[rustfmt::skip]
const SUMMARY: Schema = &[
    RECORDING, ("first_time_ns", Type::Long), ("last_time_ns", Type::Long), ("samples", Type::Long),
    ("lost_samples", Type::Long), ("kernel", Type::Text), ("arch", Type::Text), ("command_line", Type::Text),
];

pub struct Destination<'a> {
    pub dataset: &'a Path,
    /// It is a directory on the same file system, for the files until they are whole.
    pub staging: &'a Path,
    /// It says whether to write a recording anew that is there already.
    pub replace: bool,
    /// It is true if a recording's files must be on the disk before it counts as added.
    pub durable: bool,
    pub disclosure: Disclosure,
}

pub enum Outcome {
    Added {
        converted: Converted,
        bytes: u64,
    },
    /// The dataset has the recording, or a longer version of it, with this many samples.
    Present(u64),
    Empty,
}

impl Destination<'_> {
    fn staged(&self, table: &str, hour: u64) -> PathBuf {
        self.staging.join(format!("{table}-{hour}"))
    }

    fn keeps(&self, present: u64, samples: u64) -> bool {
        present > samples || (present == samples && !self.replace)
    }
}

/// A `Part` is one hour of one recording. It has all stacks and symbols that its samples refer to.
struct Part {
    /// The next hour starts at this time.
    end: u64,
    /// They are in the order of [`TABLES`].
    tables: [Table; 3],
    written: Written,
}

struct Adder<'a> {
    destination: &'a Destination<'a>,
    stack_resolver: StackResolver,
    /// It is the number of samples, if the first pass has told it.
    expected: Option<u64>,
    home: Option<Home>,
    /// It is true if the first sample has shown that there is nothing to do.
    needless: bool,
    hours: Vec<u64>,
    part: Option<Part>,
    /// It holds the times of the first and the last sample.
    span: (u64, u64),
    /// It holds the names of the events that have had a sample.
    events: Vec<Option<String>>,
}

/// Returns the hour as `YYYYMMDDHH` in UTC, and when that hour ends.
fn hour_of(time: u64) -> (u64, u64) {
    const HOUR: u64 = 3_600_000_000_000;
    let stamp = jiff::Timestamp::from_nanosecond(time.into()).unwrap_or_default();
    let civil = jiff::tz::Offset::UTC.to_datetime(stamp);
    let parts = [civil.month(), civil.day(), civil.hour()];
    (
        parts.into_iter().fold(civil.year() as u64, |all, part| 100 * all + part as u64),
        (time - time % HOUR).saturating_add(HOUR),
    )
}

impl Part {
    fn add_symbol(
        &mut self,
        recording: &[u8],
        resolver: &Resolver,
        stack_resolver: &StackResolver,
        frame: FrameId,
    ) -> io::Result<()> {
        if !self.written.is_new_frame(frame) {
            return Ok(());
        }
        let function = stack_resolver.function(resolver, frame);
        let kind = match function.naming {
            Naming::Symbol => "function",
            Naming::Inlined => "inlined",
            Naming::Unnamed => "unnamed",
            Naming::Cut => "cut",
        };
        let (mode, [object, path, build_id]) =
            (if function.is_of_kernel { "kernel" } else { "user" }, describe(resolver, function.object));
        let texts = [&function.name, kind, mode, &object, &path, &build_id].map(|text| Text(text.as_bytes()));
        self.tables[0].row(&[&[Text(recording), Int(frame as i32)][..], &texts].concat())
    }
}

impl Adder<'_> {
    fn end_part(&mut self) -> io::Result<()> {
        self.part.take().into_iter().flat_map(|part| part.tables).try_for_each(Table::finish)
    }

    fn start_part(&mut self, resolver: &Resolver, sample: &ThreadSample, time: u64) -> io::Result<()> {
        let (hour, end) = resolver.metadata.wall_offset().map_or((0, u64::MAX), |_| hour_of(time));
        if self.home.is_none() {
            let home = self.home.insert(Home::new(self.destination.dataset, resolver, sample, hour));
            self.needless =
                self.expected.is_some_and(|samples| self.destination.keeps(home.samples(), samples));
            self.span.0 = time;
        }
        if self.needless {
            return Err(io::ErrorKind::AlreadyExists.into());
        }
        self.end_part()?;
        let table =
            |index: usize, schema| Table::create(&self.destination.staged(TABLES[index], hour), schema);
        let tables = [table(0, SYMBOLS)?, table(1, STACKS)?, table(2, SAMPLES)?];
        self.hours.push(hour);
        self.part = Some(Part { end, tables, written: Written::default() });
        Ok(())
    }
}

impl Writer for Adder<'_> {
    fn sample(&mut self, resolver: &Resolver, sample: &ThreadSample) -> io::Result<()> {
        let who = &sample.fields.who;
        let time =
            who.time.saturating_add_signed(resolver.metadata.wall_offset().unwrap_or(0)).min(i64::MAX as u64);
        if self.part.as_ref().is_none_or(|part| time >= part.end) {
            self.start_part(resolver, sample, time)?;
        }
        let Adder { stack_resolver, home: Some(home), part: Some(part), span, events, .. } = self else {
            return Ok(());
        };
        let event = grown(events, sample.event)
            .get_or_insert_with(|| event_name(&resolver.metadata.events[sample.event]).into());
        let (recording, (own, frames)) = (home.id.as_bytes(), stack_resolver.resolve(resolver, sample));
        let (stack, is_new) = part.written.stack(frames);
        for (&frame, depth) in if is_new { stack_resolver.stack() } else { &[] }.iter().zip(0..) {
            part.add_symbol(recording, resolver, stack_resolver, frame)?;
            part.tables[1].row(&[Text(recording), Long(stack), Int(depth), Int(frame as i32)])?;
        }
        part.add_symbol(recording, resolver, stack_resolver, own)?;
        span.1 = span.1.max(time);
        part.tables[2].row(&[
            Text(recording),
            Long(time),
            Text(event.as_bytes()),
            Long(sample.fields.period),
            Int(who.cpu),
            Int(who.pid),
            Int(who.tid),
            Text(&command(resolver, sample)),
            Int(own as i32),
            Long(stack),
        ])
    }
}

/// Adds all of a recording's samples.
pub fn add(session: &mut Session, walk: Walk, destination: &Destination) -> Result<Outcome, Error> {
    // With counter values, one record can be a sample of several events, or of none.
    let expected = (session.has_ended() && !session.reads_counters())
        .then(|| session.tally().samples() - session.tally().orphans);
    let (stack_resolver, (home, needless, hours, part, span, events)) =
        (StackResolver::new(walk, false), Default::default());
    let mut adder =
        Adder { destination, stack_resolver, expected, home, needless, hours, part, span, events };
    let samples = match drive(session, &Filter::default(), &mut adder) {
        Err(_) if adder.needless => 0,
        driven => driven?,
    };
    adder.end_part()?;
    let Some(home) = adder.home else { return Ok(Outcome::Empty) };
    let present = home.samples();
    if adder.needless || destination.keeps(present, samples) {
        return Ok(Outcome::Present(present));
    }
    let (metadata, (first, last)) = (&session.recording().metadata, adder.span);
    let text = |id| Text(metadata.text(id).unwrap_or_default().as_bytes());
    let mut summary = Table::create(&destination.staged(RECORDINGS, adder.hours[0]), SUMMARY)?;
    summary.row(&[
        Text(home.id.as_bytes()),
        Long(first),
        Long(last),
        Long(samples),
        Long(session.tally().lost()),
        text(id::OSRELEASE),
        text(id::ARCH),
        Text(destination.disclosure.command_of(metadata).as_bytes()),
    ])?;
    summary.finish()?;
    let bytes = home.publish(&adder.hours, samples, |table, hour| destination.staged(table, hour))?;
    if destination.durable {
        home.sync(&adder.hours, samples)?;
    }
    let no_clock = Diagnostic::new(
        "there is no wall-clock reference, so the samples are under hour=0, with times on the recording's own clock",
        "record with -k CLOCK_MONOTONIC",
    );
    let warnings = Vec::from_iter(metadata.wall_offset().is_none().then_some(no_clock));
    Ok(Outcome::Added {
        converted: Converted { samples, others: 0, unresolved: adder.stack_resolver.unresolved, warnings },
        bytes,
    })
}
