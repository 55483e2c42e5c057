//! Where the counts go, and in which form.

use std::fs::File;
use std::io::Write;

use ferf_count::{Round, Setup, Shape, Sums, Table};
use ferf_diagnostic::Sink;
use ferf_machine::{Machine, RootPort};
use ferf_output::{Earlier, Inputs, Output};
use ferf_recorder::Destination;

use super::Flags;
use super::flags::ShowFlags;
use super::text::{self, Format, Frame, Span};
use crate::shared::colour::When;
use crate::shared::command::Context;
use crate::shared::failure::{Describe, Result, usage};
use crate::shared::watching::control::descriptor;
use crate::shared::{colour, outputs};

pub struct Printer<'a> {
    pub format: Format,
    pub shape: Shape,
    /// With `--iostat`, these are shown in place of events.
    pub ports: Vec<RootPort>,
    /// It is true if a metric's value has a colour for its side of the threshold.
    coloured: bool,
    /// It is `None` with `--quiet`.
    file: Option<File>,
    /// It is true if people read the output, so that it may hold more than perf's does.
    explains: bool,
    /// It is silent unless standard error is free for remarks, because no program reads the counts there.
    pub remarks: &'a dyn Sink,
    verbose: bool,
    clear: bool,
    intervals: usize,
    previous: Round,
}

fn format(flags: &ShowFlags) -> Result<Format> {
    let separator = flags.field_separator.as_deref().map(|text| text.to_string_lossy().replace("\\t", "\t"));
    match (separator, flags.json_output) {
        (Some(_), true) => Err(usage!("-x and -j exclude each other")),
        (Some(_), _) if flags.big_num == Some(true) => Err(usage!("-B option not supported with -x")),
        (Some(separator), _) if separator.is_empty() => Err(usage!("the field separator cannot be empty")),
        (Some(separator), _) => Ok(Format::Separated(separator)),
        (None, true) => Ok(Format::Json),
        (None, false) => {
            Ok(Format::Table(crate::shared::numbers::Numbers::of_locale(flags.big_num != Some(false))))
        }
    }
}

impl<'a> Printer<'a> {
    /// With a `recording`, that is what `-o` names.
    pub fn new(cx: &'a Context, flags: &Flags, recording: Option<&Destination>) -> Result<Printer<'a>> {
        let mut printer =
            Printer::beside(cx, &flags.show, recording, &outputs::inputs([], &flags.watch.command))?;
        printer.shape.aggregation = flags.aggregation().unwrap_or_default();
        printer.shape.only_metrics = flags.shows_only_metrics() || flags.iostat.is_some();
        Ok(printer)
    }

    /// No output may replace one of the `inputs`.
    pub fn beside(
        cx: &'a Context,
        flags: &ShowFlags,
        recording: Option<&Destination>,
        inputs: &Inputs,
    ) -> Result<Printer<'a>> {
        let format = format(flags)?;
        let path = flags.output.clone().filter(|path| recording.is_none() && path.as_os_str() != "-");
        let log = flags
            .log_fd
            .as_ref()
            .map(|fd| fd.parse(|text| Ok((descriptor(text)?, text.parse() == Ok(2)))))
            .transpose()?;
        let explains = matches!(format, Format::Table(_)) && log.is_none();
        let (file, on_stderr) = match (&path, log) {
            (Some(_), Some(_)) => return Err(usage!("cannot use both --output and --log-fd")),
            (None, Some(log)) => log,
            (None, None) => (descriptor("2")?, true),
            (Some(path), None) => {
                let earlier = if flags.append { Earlier::Append } else { Earlier::Truncate };
                let file = Output::new(path, inputs.access(), inputs).and_then(|output| output.open(earlier));
                (file.map_err(|cause| outputs::not_created(path, "-o", cause))?, false)
            }
        };
        let quiet = flags.quiet || recording == Some(&Destination::Stdout);
        let shape = Shape {
            aggregation: flags.aggregation().unwrap_or_default(),
            scale: flags.scale != Some(false),
            unsupported_defaults: flags.verbose > 0,
            core_types: !flags.hybrid_merge,
            // A script that adds up perf's rows would count twice.
            core_type_sums: explains,
            hides_zeros: flags.hide_zero_events,
            only_metrics: flags.metric_only.unwrap_or(false),
            ..Shape::MERGED
        };
        let mut printer = Printer {
            // Scripts read perf's table from files and pipes, where no setting gives it colours.
            coloured: colour::is_wanted_on(&file, flags.colour.filter(|when| *when != When::Always)),
            ports: Vec::new(),
            file: (!quiet).then_some(file),
            remarks: cx.unless(flags.quiet || (!explains && on_stderr)),
            verbose: flags.verbose > 0,
            clear: flags.interval_clear,
            intervals: 0,
            previous: Round::default(),
            format,
            shape,
            explains,
        };
        if path.is_some() && !matches!(printer.format, Format::Json) {
            printer.write(text::started_on().as_bytes())?;
        }
        Ok(printer)
    }

    pub fn write(&mut self, text: &[u8]) -> Result<()> {
        self.file.as_mut().map_or(Ok(()), |file| file.write_all(text)).describe("cannot write the counts")
    }

    fn table(&mut self, mut text: Vec<u8>, table: &Table, span: Span, header: bool) -> Result<()> {
        if self.verbose {
            text::readings::raw(&mut text, table);
        }
        if !self.ports.is_empty() {
            text::ports::write(&mut text, table, &self.ports, &self.format, span, header);
        } else if self.shape.only_metrics {
            text::columns::write(&mut text, table, &self.format, span, header, self.coloured);
        } else {
            text::write(&mut text, table, &self.format, span, self.coloured);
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
            text::interval_header(&mut text, &table);
        }
        (self.previous, self.intervals) = (round.clone(), self.intervals + 1);
        self.table(text, &table, Span::Interval(round.elapsed), header)
    }

    pub fn start_run(&mut self) {
        self.previous = Round::default();
    }

    /// Writes the totals unless `frame` is `None`, and what there is to explain about them.
    pub fn finish(&mut self, table: &Table, frame: Option<Frame>) -> Result<()> {
        frame
            .map_or(Ok(()), |frame| self.table(Vec::new(), table, Span::Whole(frame), self.intervals == 0))?;
        let facts = std::cell::LazyCell::new(|| Machine::this().all_facts());
        let mut text = Vec::new();
        if self.explains {
            text::notes(&mut text, &ferf_count::notes(table, &|| facts.clone()));
        } else {
            table.setup.gaps().for_each(|cause| self.remarks.warn(cause));
        }
        self.write(&text)
    }
}
