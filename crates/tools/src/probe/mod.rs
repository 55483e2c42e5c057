//! `ferf probe`.

mod cache;
mod flags;
pub mod text;

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::process::ExitCode;

use ferf_diagnostic::Diagnostic;
use ferf_machine::Machine;
use ferf_probe::{Choice, Describer, Features, Filter, LineRange, Location, Options, Probe, Table, Target};
use flags::{Flags, NameFilter, Placed};

use crate::shared::command::{Command, Context, Run};
use crate::shared::failure::{Failure, Result, failure, usage};
use crate::shared::flags::{Operands, Unparsed};

pub const COMMAND: Command = Command {
    name: "probe",
    summary: "Define events in programs and the kernel",
    action: &Run(run),
    operands: Operands::Words("[<probe>]"),
    regroup: Some(flags::regroup),
    examples: &[
        ("Add a probe on a kernel function, with an argument", "probe --add 'vfs_read count'"),
        ("List the lines of a program's function that can be probed", "probe -x ./app --line parse"),
    ],
    paged: true,
    ..Command::USUAL
};

/// A failure of finding or changing probes has perf's closing line, and its errno as the exit status.
enum Stop {
    Probe(ferf_probe::Error),
    Other(Failure),
}

impl From<ferf_probe::Error> for Stop {
    fn from(error: ferf_probe::Error) -> Stop {
        Stop::Probe(error)
    }
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Stop {
        Stop::Other(failure)
    }
}

struct Action {
    flag: &'static str,
    is_asked: fn(&Flags) -> bool,
    run: fn(&Context, &Flags, &mut Vec<Diagnostic>) -> Result<(), Stop>,
    /// These are perf's words for it.
    doing: &'static str,
}

const ACTIONS: [Action; 7] = [
    Action { flag: "add", is_asked: |flags| flags.has(Placed::added), run: add, doing: "add events" },
    Action {
        flag: "definition",
        is_asked: |flags| flags.has(Placed::defined),
        run: define,
        doing: "add events",
    },
    Action { flag: "del", is_asked: |flags| !flags.del.is_empty(), run: delete, doing: "delete events" },
    Action { flag: "list", is_asked: |flags| !flags.list.is_empty(), run: list, doing: "show event list" },
    Action {
        flag: "funcs",
        is_asked: |flags| flags.name_filters.iter().any(|flag| matches!(flag, NameFilter::Funcs(_))),
        run: functions,
        doing: "show functions",
    },
    Action { flag: "line", is_asked: |flags| !flags.line.is_empty(), run: lines, doing: "show lines" },
    Action {
        flag: "vars",
        is_asked: |flags| flags.has(Placed::surveyed),
        run: variables,
        doing: "show vars",
    },
];

fn run(cx: &Context, flags: &Flags) -> Result<ExitCode> {
    let chosen: Vec<&Action> = ACTIONS.iter().filter(|action| (action.is_asked)(flags)).collect();
    let action = match chosen[..] {
        [] => {
            return Err(usage!("`probe` needs something to do")
                .fix("give a probe, or one of -a, -d, -l, -D, -F, -L and -V"));
        }
        [only] | [only @ Action { flag: "add", .. }, Action { flag: "del", .. }] => only,
        [first, second, ..] => return Err(usage!("--{} cannot be used with --{}", second.flag, first.flag)),
    };
    let is_filtered = flags.name_filters.iter().any(|flag| matches!(flag, NameFilter::Filter(_)));
    let needs = [
        (flags.externs, "externs", &["vars"][..]),
        (flags.range, "range", &["vars"]),
        (is_filtered, "filter", &["vars", "funcs"]),
        (flags.cache, "cache", &["add", "list", "del"]),
        (flags.bootconfig, "bootconfig", &["definition"]),
    ];
    if let Some((_, flag, actions)) =
        needs.into_iter().find(|(is_on, _, actions)| *is_on && !actions.contains(&action.flag))
    {
        return Err(usage!("--{flag} is only for --{}", actions.join(" and --")));
    } else if flags.quiet && flags.verbose {
        return Err(failure!("-v and -q are exclusive")
            .fix("leave one out")
            .with_status(-libc::EINVAL as u8));
    }
    // The warnings follow the result.
    let mut notes = Vec::new();
    let outcome = (action.run)(cx, flags, &mut notes);
    notes.into_iter().for_each(|note| cx.unless(flags.quiet).warn(note));
    match outcome {
        Ok(()) => Ok(ExitCode::SUCCESS),
        Err(Stop::Probe(error)) => {
            let status = Failure::from(error.cause).with_status(-error.errno.raw_os_error() as u8).report(cx);
            cx.say(format!("  Error: Failed to {}.", action.doing));
            Ok(status)
        }
        Err(Stop::Other(failure)) => Err(failure),
    }
}

const DRY_RUN: &str = "this was a dry run, so nothing has changed";

fn tell(cx: &Context, flags: &Flags, text: impl AsRef<str>) {
    if !flags.quiet {
        cx.say_laid_out(text.as_ref());
    }
}

/// Returns the options for the actions that need no tracefs.
fn reading_options(cx: &Context, flags: &Flags) -> Result<Options> {
    flags::options(cx, flags, Features::of(Machine::this().mounted_tracefs().as_ref()))
}

/// A program that cannot be opened is a mistake on the command line.
fn open(choice: &Choice, options: &Options) -> Result<Target, Stop> {
    Target::open(choice, options).map_err(|error| {
        if matches!(choice, Choice::Program(_)) { Failure::usage(error).into() } else { error.into() }
    })
}

/// A probe is worked out anew wherever that can be done, so a cached one never overrides a flag.
fn find(
    cx: &Context,
    requests: Vec<(Choice, String, ferf_probe::Request)>,
    options: &Options,
    notes: &mut Vec<Diagnostic>,
) -> Result<Vec<Probe>, Stop> {
    let mut targets = BTreeMap::new();
    let find = |(choice, text, request): (Choice, String, ferf_probe::Request)| {
        let target = match targets.entry(choice) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let target = open(new.key(), options)?;
                new.insert(target)
            }
        };
        target.probe(request.clone(), notes).or_else(|error| {
            // The cache knows only the running kernel.
            let cache = cx.cache.as_ref().filter(|_| !options.offline || !target.name.is_empty());
            Ok(cache.and_then(|cache| cache::find(cache, target, &text, request, notes)).ok_or(error)?)
        })
    };
    requests.into_iter().map(find).collect()
}

fn table() -> Result<Table, Stop> {
    Ok(Table::open().inspect(Table::clear_leftovers)?)
}

fn add(cx: &Context, flags: &Flags, notes: &mut Vec<Diagnostic>) -> Result<(), Stop> {
    let (requests, doomed) = (flags::requests(flags, Placed::added)?, filter(&flags.del)?);
    let table = table()?;
    let texts: Vec<String> = requests.iter().map(|(_, text, _)| text.clone()).collect();
    let mut probes = find(cx, requests, &flags::options(cx, flags, table.features())?, notes)?;
    let cache = flags.cache.then(|| cache::of_user(cx)).transpose()?;
    // A probe that cannot be cached is refused before anything has changed. `%NAME` is in the cache or the file already.
    let to_cache = texts.iter().zip(&probes).filter(|(text, _)| flags.cache && !text.starts_with('%'));
    let to_cache = to_cache.map(|(text, probe)| cache::prepare(text, probe)).collect::<Result<Vec<_>>>()?;
    let removed = match doomed {
        Some(filter) if flags.cache => remove_cached(cx, flags, &filter).map(|_| Vec::new())?,
        Some(filter) => remove(cx, flags, &table, &filter)?,
        None => Vec::new(),
    };
    let exists =
        |group: &str, event: &str| table.has(group, event) && !removed.contains(&format!("{group}:{event}"));
    ferf_probe::name_probes(&mut probes, table.features(), flags.force, exists)?;
    let definitions = || probes.iter().flat_map(|probe| &probe.definitions).map(|(definition, _)| definition);
    definitions()
        .filter(|_| flags.verbose)
        .for_each(|definition| cx.say(format!("Writing event: {definition}")));
    if flags.dry_run {
        notes.push(DRY_RUN.into());
    } else {
        table.add(definitions())?;
    }
    tell(cx, flags, text::added(&probes));
    if let Some(cache) = cache.filter(|_| !flags.dry_run) {
        to_cache.into_iter().try_for_each(|(original, probe)| cache::store(cache, &original, probe))?;
    }
    Ok(())
}

fn define(cx: &Context, flags: &Flags, notes: &mut Vec<Diagnostic>) -> Result<(), Stop> {
    let (requests, options) = (flags::requests(flags, Placed::defined)?, reading_options(cx, flags)?);
    let mut probes = find(cx, requests, &options, notes)?;
    ferf_probe::name_probes(&mut probes, options.features, true, |_, _| false)?;
    let mut definitions =
        probes.iter().flat_map(|probe| &probe.definitions).map(|(definition, _)| definition);
    match flags.bootconfig {
        true if definitions.any(|definition| matches!(definition.location, Location::Program { .. })) => {
            Err(usage!("--bootconfig is only for probes in the kernel").into())
        }
        boot => Ok(cx.print(text::definitions(&probes, boot))?),
    }
}

/// Returns what any of a flag's values admits. Letter case is kept, because it tells functions apart.
fn filter(values: &[Unparsed]) -> Result<Option<Filter>> {
    let filters =
        values.iter().filter(|value| !value.text.is_empty()).map(|value| value.parse(Filter::parse));
    Ok(Some(filters.collect::<Result<Vec<_>>>()?).filter(|filters| !filters.is_empty()).map(Filter::Any))
}

/// Returns the names of the events. One that is in use does not keep the others.
fn remove(cx: &Context, flags: &Flags, table: &Table, filter: &Filter) -> Result<Vec<String>, Stop> {
    let (mut removed, mut failure) = (Vec::new(), Ok(()));
    table.installed()?;
    for event in table.events().iter().filter(|event| filter.admits(&[&event.event, &event.name()])) {
        match if flags.dry_run { Ok(()) } else { table.remove(event) } {
            Ok(()) => {
                tell(cx, flags, format!("Removed event: {}\n", crate::shared::text::shown(event.name())));
                removed.push(event.name());
            }
            Err(error) => failure = failure.and(Err(error)),
        }
    }
    Ok(failure.map(|()| removed)?)
}

fn remove_cached(cx: &Context, flags: &Flags, filter: &Filter) -> Result<Vec<String>> {
    let removed = cache::remove(cache::of_user(cx)?, filter, flags.dry_run)?;
    for text in &removed {
        tell(cx, flags, format!("Removed cached event: {}\n", crate::shared::text::shown(text)));
    }
    Ok(removed)
}

fn delete(cx: &Context, flags: &Flags, notes: &mut Vec<Diagnostic>) -> Result<(), Stop> {
    let filter = filter(&flags.del)?.unwrap_or(Filter::Any(Vec::new()));
    if flags.cache {
        if remove_cached(cx, flags, &filter)?.is_empty() {
            notes.push(Diagnostic::new("no cached probe matches", "see them with `probe --cache -l`"));
        }
    } else if remove(cx, flags, &table()?, &filter)?.is_empty() {
        let typed: Vec<_> = flags.del.iter().map(|value| value.text.as_str()).collect();
        let what = format!("\"{}\" does not hit any event", typed.join("|"));
        return Err(ferf_probe::Error::absent(what, "see the probes with `probe -l`").into());
    }
    if flags.dry_run {
        notes.push(DRY_RUN.into());
    }
    Ok(())
}

fn list(cx: &Context, flags: &Flags, _: &mut Vec<Diagnostic>) -> Result<(), Stop> {
    let filter = filter(&flags.list)?;
    if flags.cache {
        return Ok(cx.print(cache::listing(cache::of_user(cx)?, filter.as_ref())?)?);
    }
    let table = table()?;
    let (options, mut points) = (flags::options(cx, flags, table.features())?, table.installed()?);
    points.retain(|point| filter.as_ref().is_none_or(|filter| filter.admits(&[&point.event, &point.name()])));
    points.sort_by_cached_key(|point| (point.in_program, point.name()));
    let mut describer = Describer::new(&options);
    let row = |point: &ferf_probe::Installed| {
        let (place, target) = describer.describe(point);
        text::row(&point.name(), &place, &target, &point.fields)
    };
    Ok(cx.print(points.iter().map(row).collect::<String>())?)
}

fn last_filter(flags: &Flags, usual: &str) -> Result<Filter> {
    let mut values =
        flags.name_filters.iter().map(|(NameFilter::Funcs(value) | NameFilter::Filter(value))| value);
    values
        .rfind(|value| !value.text.is_empty())
        .map_or_else(|| Ok(Filter::parse(usual)?), |value| value.parse(Filter::parse))
}

fn functions(cx: &Context, flags: &Flags, _: &mut Vec<Diagnostic>) -> Result<(), Stop> {
    let filter = last_filter(flags, "!_* & !*@plt")?;
    let target = open(&flags::only_choice(flags, "funcs")?, &reading_options(cx, flags)?)?;
    let names = target.function_names(&filter)?;
    Ok(cx.print(names.iter().map(|name| crate::shared::text::shown(name) + "\n").collect::<String>())?)
}

fn lines(cx: &Context, flags: &Flags, _: &mut Vec<Diagnostic>) -> Result<(), Stop> {
    let ranges = flags.line.iter().map(|range| range.parse(LineRange::parse)).collect::<Result<Vec<_>>>()?;
    let target = open(&flags::only_choice(flags, "line")?, &reading_options(cx, flags)?)?;
    ranges.iter().try_for_each(|range| Ok(cx.print(text::listing(&target.listing(range)?))?))
}

fn variables(cx: &Context, flags: &Flags, notes: &mut Vec<Diagnostic>) -> Result<(), Stop> {
    let (filter, options) = (last_filter(flags, "!__k???tab_* & !__crc_*")?, reading_options(cx, flags)?);
    let only = flags::only_choice(flags, "vars").ok();
    let requests = match only {
        Some(choice) => {
            let read = |text: &str| Ok((choice.clone(), text.to_owned(), ferf_probe::Request::parse(text)?));
            flags
                .placed
                .iter()
                .filter_map(Placed::surveyed)
                .map(|place| place.parse(read))
                .collect::<Result<_>>()?
        }
        None => flags::requests(flags, Placed::surveyed)?,
    };
    for (choice, text, request) in requests {
        if !request.arguments.is_empty() {
            return Err(usage!("--vars '{text}': it takes a place, and no arguments").into());
        }
        let mut views = open(&choice, &options)?.variables(&request.place, flags.externs, notes)?;
        views.iter_mut().for_each(|view| view.variables.retain(|variable| filter.admits(&[variable.name])));
        cx.print(text::variables(&request.place.to_string(), &views, flags.range))?;
    }
    Ok(())
}
