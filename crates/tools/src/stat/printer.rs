//! Where the counts go, and in which form.

use std::fs::File;
use std::io::Write;

use anyhow::{Context, Result};
use ferf_count::{Aggregation, Round, Setup, Shape, Sums, Table};
use ferf_machine::Machine;
use ferf_output::{Earlier, Inputs, Output};
use ferf_recorder::Destination;

use super::text::{self as stat, Format, Frame, Span};
use crate::flags::Arguments;
use crate::shared::failure::usage;
use crate::shared::outputs;
use crate::shared::terminal::numbers;
use crate::shared::watching::control::descriptor;

pub struct Printer {
    pub format: Format,
    pub shape: Shape,
    /// `None` with `--quiet`.
    file: Option<File>,
    /// Whether people read it, so that it may hold more than perf's does.
    explains: bool,
    /// Whether standard error is free for remarks: no program reads the counts there.
    remarks: bool,
    verbose: bool,
    clear: bool,
    intervals: usize,
    previous: Round,
}

fn format(arguments: &Arguments) -> Result<Format> {
    let separator = arguments.raw("field-separator").map(|text| text.to_string_lossy().replace("\\t", "\t"));
    match (separator, arguments.on("json-output")) {
        (Some(_), true) => Err(usage!("-x and -j exclude each other")),
        (Some(_), _) if arguments.on("big-num") => Err(usage!("-B option not supported with -x")),
        (Some(separator), _) if separator.is_empty() => Err(usage!("the field separator cannot be empty")),
        (Some(separator), _) => Ok(Format::Separated(separator)),
        (None, true) => Ok(Format::Json),
        (None, false) => Ok(Format::Table(numbers(arguments.choice("big-num") != Some(false)))),
    }
}

/// The last of the flags that choose one.
pub fn aggregation(arguments: &Arguments) -> Option<Aggregation> {
    arguments
        .in_force()
        .rev()
        .find_map(|given| match given.flag.long {
            "no-aggr" | "no-merge" => Some(Aggregation::Cpu),
            "per-core" => Some(Aggregation::Core),
            "per-die" => Some(Aggregation::Die),
            "per-socket" => Some(Aggregation::Socket),
            "per-node" => Some(Aggregation::Node),
            "per-thread" => Some(Aggregation::Thread),
            _ => None,
        })
        .or_else(|| super::metrics::aggregation(arguments))
}

impl Printer {
    /// With a `recording`, that is what `-o` names.
    pub fn new(arguments: &Arguments, recording: Option<&Destination>) -> Result<Printer> {
        Printer::beside(arguments, recording, &outputs::inputs(arguments))
    }

    /// For the counts of the recording that `-i` names.
    pub fn of_replay(arguments: &Arguments) -> Result<Printer> {
        Printer::beside(arguments, None, &outputs::inputs_with_recordings(arguments))
    }

    fn beside(arguments: &Arguments, recording: Option<&Destination>, inputs: &Inputs) -> Result<Printer> {
        let format = format(arguments)?;
        let path = arguments.path("output").filter(|path| recording.is_none() && path.as_os_str() != "-");
        let log = arguments.read("log-fd", |text| Ok((descriptor(text)?, text.parse() == Ok(2))))?;
        let explains = matches!(format, Format::Table(_)) && log.is_none();
        let (file, on_stderr) = match (&path, log) {
            (Some(_), Some(_)) => return Err(usage!("cannot use both --output and --log-fd")),
            (None, Some(log)) => log,
            (None, None) => (descriptor("2").map_err(anyhow::Error::msg)?, true),
            (Some(path), None) => {
                let earlier = if arguments.on("append") { Earlier::Append } else { Earlier::Truncate };
                let file = Output::new(path, inputs.access(), inputs).and_then(|output| output.open(earlier));
                (file.map_err(|cause| outputs::not_created(path, "-o", cause))?, false)
            }
        };
        let quiet = arguments.on("quiet") || recording == Some(&Destination::Stdout);
        let shape = Shape {
            aggregation: aggregation(arguments).unwrap_or_default(),
            scale: arguments.choice("scale") != Some(false),
            unsupported_defaults: arguments.on("verbose"),
            core_types: !arguments.on("hybrid-merge"),
            // A script that adds up perf's rows would count twice.
            core_type_sums: explains,
            only_metrics: arguments.choice("metric-only").unwrap_or(super::metrics::wants_topdown(arguments)),
            ..Shape::MERGED
        };
        let mut printer = Printer {
            file: (!quiet).then_some(file),
            remarks: !arguments.on("quiet") && (explains || !on_stderr),
            verbose: arguments.on("verbose"),
            clear: arguments.on("interval-clear"),
            intervals: 0,
            previous: Round::default(),
            format,
            shape,
            explains,
        };
        if path.is_some() && !matches!(printer.format, Format::Json) {
            printer.write(stat::started_on().as_bytes())?;
        }
        Ok(printer)
    }

    pub fn write(&mut self, text: &[u8]) -> Result<()> {
        self.file.as_mut().map_or(Ok(()), |file| file.write_all(text)).context("cannot write the counts")
    }

    pub fn remark(&self, text: impl AsRef<str>) {
        if self.remarks {
            crate::shared::terminal::say(text);
        }
    }

    fn table(&mut self, mut text: Vec<u8>, table: &Table, span: Span, header: bool) -> Result<()> {
        if self.verbose {
            stat::readings::raw(&mut text, table);
        }
        if self.shape.only_metrics {
            stat::columns::write(&mut text, table, &self.format, span, header);
        } else {
            stat::write(&mut text, table, &self.format, span);
        }
        self.write(&text)
    }

    pub fn interval(&mut self, setup: &Setup, round: &Round) -> Result<()> {
        const HEADER_EVERY: usize = 26;
        let sums = Sums::new(setup, &setup.between(&self.previous, round), &self.shape);
        let (table, mut text) = (Table::new(setup, &[sums], self.shape), Vec::new());
        if self.clear {
            text.extend(b"\x1b[H\x1b[2J");
        }
        let for_people = matches!(self.format, Format::Table(_));
        let header = self.intervals == 0
            || (for_people && (self.clear || self.intervals.is_multiple_of(HEADER_EVERY)));
        if header && for_people && !self.shape.only_metrics {
            stat::interval_header(&mut text, &table);
        }
        (self.previous, self.intervals) = (round.clone(), self.intervals + 1);
        self.table(text, &table, Span::Interval(round.elapsed), header)
    }

    pub fn start_run(&mut self) {
        self.previous = Round::default();
    }

    /// The totals unless `frame` is `None`, and what there is to explain about them.
    pub fn finish(&mut self, table: &Table, frame: Option<Frame>) -> Result<()> {
        frame
            .map_or(Ok(()), |frame| self.table(Vec::new(), table, Span::Whole(frame), self.intervals == 0))?;
        let facts = std::cell::LazyCell::new(|| Machine::this().all_facts());
        let mut text = Vec::new();
        if self.explains {
            stat::notes(&mut text, &ferf_count::notes(table, &|| facts.clone()));
        } else {
            table.setup.gaps().for_each(|cause| self.remark(format!("warning: {cause}")));
        }
        self.write(&text)
    }
}
