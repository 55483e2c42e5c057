//! Reading a recording of tracepoints into an analysis, for `sched`, `kmem` and `lock`.

use std::io::Write;

use anyhow::{Result, anyhow, bail};
use ferf_abi::attr::{field, pmu};
use ferf_profile::traced::{self, Analysis, Follower, Unfit};
use ferf_recording::feature::id;
use ferf_recording::{Event, Feature, Metadata, Recording};
use ferf_samples::{MOST_CPUS, Options, Session, TimeRanges, Unresolved};
use ferf_symbols::Search;

use super::warnings::{self, Shown};
use crate::flags::Arguments;
use crate::shared::dump::Dump;
use crate::shared::progress::Bar;
use crate::shared::terminal::{self, warn};

pub struct Trace {
    session: Session,
    bar: Option<Bar>,
    verbose: bool,
}

/// What will be given names. For any, the subcommand must have `--kallsyms`, `--vmlinux` and `--symfs`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Naming {
    Nothing,
    Stacks,
    Fields,
}

/// Returns `None` after `-D`.
pub fn open(arguments: &Arguments, naming: Naming) -> Result<Option<Trace>> {
    let search = if naming == Naming::Nothing { Search::default() } else { super::search(arguments)? };
    let recording = super::open(arguments)?;
    let has_stacks = recording.metadata.events.iter().any(|event| event.attr.samples(field::CALLCHAIN));
    let symbols = naming == Naming::Fields || naming == Naming::Stacks && has_stacks;
    let as_stored = arguments.choice("dump-raw-trace") == Some(true);
    let options = Options { search, ordered: true, symbols, as_stored, ..Options::default() };
    let bar = Bar::start(options.progress.clone(), true);
    let mut session = Session::start(recording, options)?;
    if as_stored {
        let _bar = bar.beside_output();
        super::print(&mut session, || Dump)?;
        warnings::about_the_file(&session);
        return Ok(None);
    }
    Ok(Some(Trace { session, bar: Some(bar), verbose: arguments.on("verbose") }))
}

/// For a recording without the tracepoints that are wanted. It fails if they can be among some whose formats were cut off.
pub fn check_formats(recording: &Recording, how: &str) -> Result<()> {
    let is_unknown = |event: &Event| event.attr.pmu == pmu::TRACEPOINT && event.format.is_none();
    match recording.flaws.first().filter(|_| recording.metadata.events.iter().any(is_unknown)) {
        Some(flaw) => bail!(
            "the recording's tracepoints cannot be read, because their formats were to be at its end\n  seen: {flaw}\n   \
             fix: copy the whole file again, or record with `ferf {how}`, whose files can be read however they end"
        ),
        None => Ok(()),
    }
}

impl Trace {
    pub fn metadata(&self) -> &Metadata {
        &self.session.recording().metadata
    }

    pub fn has(&self, tracepoint: &str) -> bool {
        traced::find(self.metadata(), tracepoint).is_some()
    }

    pub fn has_stacks(&self, tracepoint: &str) -> bool {
        traced::find(self.metadata(), tracepoint)
            .is_some_and(|(_, event, _)| event.attr.samples(field::CALLCHAIN))
    }

    /// Fails unless the recording has one of `tracepoints`, which `ferf HOW` would record.
    pub fn need(&self, tracepoints: &[&str], what: &str, how: &str) -> Result<()> {
        if tracepoints.iter().any(|name| self.has(name)) {
            return Ok(());
        }
        check_formats(self.session.recording(), how)?;
        let named = |name: &str| tracepoints.contains(&name.rsplit(':').next().unwrap_or(name));
        if self.metadata().events.iter().any(|event| named(&event.name)) {
            bail!(
                "the {what} events cannot be read: their payloads or formats are missing from the recording, or damaged\n   \
                 fix: record again with `ferf {how}`"
            );
        }
        bail!("No {what} events found\n   fix: make the recording with `ferf {how}`")
    }

    /// How many CPUs the recorded machine had online, and how many it could have.
    pub fn cpus(&self) -> (usize, usize) {
        match self.metadata().features.get(&id::NRCPUS) {
            Some(&Feature::Cpus { available, online }) => {
                [online, available].map(|count| (count as usize).min(MOST_CPUS)).into()
            }
            _ => (0, 0),
        }
    }

    /// `--time`. It is empty for the whole recording.
    pub fn times(&self, arguments: &Arguments) -> Result<TimeRanges> {
        let times = arguments.read("time", super::time::parse)?;
        times
            .map_or(Ok(Vec::new()), |times| super::time::resolve(&times, std::slice::from_ref(&self.session)))
    }

    /// For an analysis that writes as it goes.
    pub fn beside_output(&mut self) {
        self.bar = self.bar.take().map(Bar::beside_output);
    }

    /// Runs the analysis over all of the recording. Its text goes to standard output.
    pub fn follow<A: Analysis>(&mut self, analysis: A) -> Result<Follower<A>> {
        let mut follower = Follower::new(analysis, self.metadata()).map_err(|unfit| match unfit {
            Unfit::NoField { event, field } => anyhow!(
                "`{event}` has no field `{field}`: the recording is damaged, or from a kernel that ferf does not know\n   \
                 fix: read its events with `ferf script`"
            ),
            Unfit::NoTimeOrCpu { event } => anyhow!(
                "the samples of `{event}` lack their time or their CPU\n   fix: record with -T and --sample-cpu"
            ),
        })?;
        let mut out = terminal::stdout()?;
        self.session.follow(&mut follower, |text| out.write_all(text)).map_err(super::stopped)?;
        self.bar = None;
        Ok(follower)
    }

    /// Says what the result lacks. `unpaired` says what became of the pairs of events that a loss came between.
    pub fn warn<A: Analysis>(&self, follower: &Follower<A>, unpaired: &str) {
        let shown = Shown { unresolved: Unresolved::default(), lines: false, verbose: self.verbose };
        warnings::about_the_samples(&self.session, &shown);
        if follower.losses.unpaired > 0 {
            warn(format!(
                "{} {unpaired}, because events were lost or not recorded in between",
                follower.losses.unpaired
            ));
        }
        if follower.damaged > 0 {
            warn(format!("{} samples were skipped: their payload or their CPU is damaged", follower.damaged));
        }
    }
}
