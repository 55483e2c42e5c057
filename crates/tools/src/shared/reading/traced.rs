//! Reading a recording of tracepoints into an analysis, such as those of `sched`, `kwork` and `lock`.

use std::io::Write;

use ferf_abi::attr::{field, pmu};
use ferf_profile::traced::{self, Analysis, Follower, Unfit};
use ferf_recording::feature::id;
use ferf_recording::{Event, Feature, Metadata, Recording};
use ferf_samples::{MAX_CPUS, Options, Resolver, Session, TimeRanges, Unresolved};
use ferf_symbols::Search;

use super::Flags;
use super::time::Times;
use super::warnings::{self, Shown};
use crate::shared::command::Context;
use crate::shared::dump::Dump;
use crate::shared::failure::{Result, failure};
use crate::shared::flags::prelude::*;
use crate::shared::progress::Bar;

pub struct Trace<'a> {
    cx: &'a Context<'a>,
    times: Option<Times>,
    session: Session,
    bar: Option<Bar>,
    verbose: bool,
    /// It is true while the recording is being made. A pager would take the terminal from the workload.
    is_live: bool,
}

/// `Naming` says what will be given names. For any, the subcommand must have `--kallsyms`, `--vmlinux` and `--symfs`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Naming {
    Nothing,
    Stacks,
    Fields,
    /// Few fields will be named or none, so symbols are not loaded ahead of the first.
    FieldsOnDemand,
}

/// Returns `None` after `-D`. `ferf HOW` would make the recording.
pub fn open<'a>(
    cx: &'a Context,
    flags: &Flags,
    naming: Naming,
    how: &'static str,
) -> Result<Option<Trace<'a>>> {
    let search = if naming == Naming::Nothing { Search::default() } else { super::search(cx, flags)? };
    let recording = super::open(&flags.of_kind(how))?;
    let has_stacks = recording.metadata.events.iter().any(|event| event.attr.samples(field::CALLCHAIN));
    let symbols = naming == Naming::Fields || naming == Naming::Stacks && has_stacks;
    let as_stored = flags.dump_raw_trace;
    let options = Options { search, ordered: true, symbols, as_stored, ..Options::default() };
    let bar = Bar::start(options.progress.clone(), true);
    let mut session = Session::start(recording, options)?;
    if as_stored {
        let _bar = bar.beside_output();
        super::print(cx, &mut session, || Dump::IN_ORDER)?;
        warnings::about_the_file(cx, &session);
        return Ok(None);
    }
    let times = flags.time.as_ref().map(|times| times.value.clone());
    Ok(Some(Trace { cx, times, session, bar: Some(bar), verbose: flags.verbose, is_live: false }))
}

/// Starts on a recording that is being made, for an analysis that writes nothing as it goes. Loading symbols
/// shows in what it measures.
pub fn live<'a>(
    cx: &'a Context,
    flags: &Flags,
    search: Search,
    recording: Recording,
    naming: Naming,
) -> Result<Trace<'a>> {
    let options = Options {
        search,
        ordered: true,
        symbols: matches!(naming, Naming::Stacks | Naming::Fields),
        ..Options::default()
    };
    let session = Session::start(recording, options)?;
    Ok(Trace { cx, times: None, session, bar: None, verbose: flags.verbose, is_live: true })
}

/// Checks a recording that lacks the tracepoints that are wanted. It fails if they can be among some whose formats were
/// cut off.
pub fn check_formats(recording: &Recording, how: &str) -> Result<()> {
    let is_unknown = |event: &Event| event.attr.pmu == pmu::TRACEPOINT && event.format.is_none();
    match recording.flaws.first().filter(|_| recording.metadata.events.iter().any(is_unknown)) {
        Some(flaw) => Err(failure!(
            "the recording's tracepoints cannot be read, because their formats were to be at its end"
        )
        .seen(flaw.to_string())
        .fix(format!(
            "copy the whole file again, or record with `ferf {how}`, whose files can be read however they end"
        ))),
        None => Ok(()),
    }
}

impl Trace<'_> {
    pub fn metadata(&self) -> &Metadata {
        &self.session.recording().metadata
    }

    pub fn resolver(&self) -> Resolver<'_> {
        self.session.resolver()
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
            return Err(failure!(
                "the {what} events cannot be read: their payloads or formats are missing from the \
                     recording, or damaged"
            )
            .fix(format!("record again with `ferf {how}`")));
        }
        Err(failure!("No {what} events found").fix(format!("make the recording with `ferf {how}`")))
    }

    /// Returns how many CPUs the recorded machine had online, and how many it could have.
    pub fn cpus(&self) -> (usize, usize) {
        match self.metadata().features.get(&id::NRCPUS) {
            Some(&Feature::Cpus { available, online }) => {
                [online, available].map(|count| (count as usize).min(MAX_CPUS)).into()
            }
            _ => (0, 0),
        }
    }

    /// Returns how many records of all types have been read.
    pub fn records(&self) -> u64 {
        let tally = self.session.tally();
        tally.samples() + tally.others.values().sum::<u64>()
    }

    /// Returns the ranges of `--time`, which are empty for the whole recording.
    pub fn times(&self) -> Result<TimeRanges> {
        self.times
            .as_ref()
            .map_or(Ok(Vec::new()), |times| super::time::resolve(times, std::slice::from_ref(&self.session)))
    }

    /// Adapts the progress bar for an analysis that writes as it goes.
    pub fn beside_output(&mut self) {
        self.bar = self.bar.take().map(Bar::beside_output);
    }

    /// Runs the analysis over all of the recording. Its text goes to standard output.
    pub fn follow<A: Analysis>(&mut self, analysis: A) -> Result<Follower<A>> {
        let mut follower = Follower::new(analysis, self.metadata()).map_err(|unfit| match unfit {
            Unfit::NoField { event, field } => failure!(
                "`{event}` has no field `{field}`: the recording is damaged, or from a kernel that \
                     ferf does not know"
            )
            .fix("read its events with `ferf script`"),
            Unfit::NoTimeOrCpu { event } => failure!("the samples of `{event}` lack their time or their CPU")
                .fix("record with -T and --sample-cpu"),
        })?;
        let mut out = if self.is_live { None } else { Some(self.cx.stdout()?) };
        let write = |text: &[u8]| out.as_mut().map_or(Ok(()), |out| out.write_all(text));
        self.session.follow(&mut follower, write).map_err(super::stopped)?;
        self.bar = None;
        Ok(follower)
    }

    /// Says what the result lacks. `unpaired` says what became of the pairs of events that a loss came between.
    pub fn warn<A: Analysis>(&self, follower: &Follower<A>, unpaired: &str) {
        let shown = Shown { unresolved: Unresolved::default(), lines: false, verbose: self.verbose };
        warnings::about_the_samples(self.cx, &self.session, &shown);
        if follower.losses.unpaired > 0 {
            self.cx.warn(format!(
                "{} {unpaired}, because events were lost or not recorded in between",
                follower.losses.unpaired
            ));
        }
        if follower.damaged > 0 {
            self.cx.warn(format!(
                "{} samples were skipped: their payload or their CPU is damaged",
                follower.damaged
            ));
        }
    }
}

/// Declares the flags that `sched`, `kmem` and `lock` have for reading. `-D` is not among them, because `kmem` lacks it.
pub fn flags() -> Table<Flags> {
    super::one_input() + pick_as("-v, --verbose", "say more, such as which objects have symbols")
}

pub fn dump_flag() -> Table<Flags> {
    pick_as("-D, --dump-raw-trace", "print every record, as bytes and in words, and nothing else")
}
