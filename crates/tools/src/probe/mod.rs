//! `ferf probe`.

mod flags;
pub mod text;

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::process::ExitCode;

use anyhow::Result;
use ferf_diagnostic::Diagnostic;
use ferf_machine::Machine;
use ferf_probe::{Choice, Describer, Features, Filter, LineRange, Location, Options, Probe, Table, Target};

use crate::flags::{Arguments, Command, Operands};
use crate::probe::text as view;
use crate::shared::failure::usage;
use crate::shared::terminal::{self, say};

pub const COMMAND: Command = Command {
    name: "probe",
    summary: "Define events in programs and the kernel",
    operands: Operands::Words("[<probe>]"),
    flags: &[flags::FLAGS],
    absent: "cache demangle-kernel",
    run,
};

/// A flag, what it does, and perf's words for that.
type Action = (&'static str, fn(&Arguments, &mut Vec<Diagnostic>) -> Result<()>, &'static str);

const ACTIONS: [Action; 7] = [
    ("add", add, "add events"),
    ("definition", define, "add events"),
    ("del", delete, "delete events"),
    ("list", list, "show event list"),
    ("funcs", functions, "show functions"),
    ("line", lines, "show lines"),
    ("vars", variables, "show vars"),
];

fn run(arguments: &Arguments) -> Result<ExitCode> {
    let Some(arguments) = &flags::with_operands(arguments)? else {
        return crate::print_help(&COMMAND);
    };
    let chosen: Vec<&Action> = ACTIONS.iter().filter(|(long, ..)| arguments.on(long)).collect();
    let &(long, action, doing) = match chosen[..] {
        [] => {
            return Err(usage!(
                "`probe` needs something to do\n   fix: give a probe, or one of -a, -d, -l, -D, -F, -L and -V"
            ));
        }
        [only] | [only @ ("add", ..), ("del", ..)] => only,
        [(first, ..), (second, ..), ..] => return Err(usage!("--{second} cannot be used with --{first}")),
    };
    let needs = [
        ("externs", &["vars"][..]),
        ("range", &["vars"]),
        ("filter", &["vars", "funcs"]),
        ("bootconfig", &["definition"]),
    ];
    if let Some((flag, actions)) =
        needs.into_iter().find(|(flag, actions)| arguments.on(flag) && !actions.contains(&long))
    {
        return Err(usage!("--{flag} is only for --{}", actions.join(" and --")));
    } else if arguments.on("quiet") && arguments.on("verbose") {
        say("error: -v and -q are exclusive\n   fix: leave one out");
        return Ok(ExitCode::from(-libc::EINVAL as u8));
    }
    let mut notes = Vec::new();
    let outcome = action(arguments, &mut notes);
    notes.iter().filter(|_| !arguments.on("quiet")).for_each(|note| terminal::warn(note.to_string()));
    match outcome.map_err(anyhow::Error::downcast::<ferf_probe::Error>) {
        Ok(()) => Ok(ExitCode::SUCCESS),
        Err(Ok(error)) => {
            say(format!("error: {error}\n  Error: Failed to {doing}."));
            Ok(ExitCode::from(-error.errno.raw_os_error() as u8))
        }
        Err(Err(other)) => Err(other),
    }
}

fn tell(arguments: &Arguments, text: impl AsRef<str>) {
    if !arguments.on("quiet") {
        terminal::say_laid_out(text.as_ref());
    }
}

/// For the actions that need no tracefs.
fn reading_options(arguments: &Arguments) -> Result<Options> {
    flags::options(arguments, Features::of(Machine::this().mounted_tracefs().as_ref()))
}

/// A program that cannot be opened is a mistake on the command line.
fn open(choice: &Choice, options: &Options) -> Result<Target> {
    Target::open(choice, options)
        .map_err(|error| if matches!(choice, Choice::Program(_)) { usage!("{error}") } else { error.into() })
}

fn find(
    requests: Vec<(Choice, String, ferf_probe::Request)>,
    options: &Options,
    notes: &mut Vec<Diagnostic>,
) -> Result<Vec<Probe>> {
    let mut targets = BTreeMap::new();
    let find = |(choice, _, request)| {
        let target = match targets.entry(choice) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let target = open(new.key(), options)?;
                new.insert(target)
            }
        };
        Ok(target.probe(request, notes)?)
    };
    requests.into_iter().map(find).collect()
}

fn table() -> Result<Table> {
    Ok(Table::open().inspect(Table::clear_leftovers)?)
}

fn add(arguments: &Arguments, notes: &mut Vec<Diagnostic>) -> Result<()> {
    let (requests, doomed) = (flags::requests(arguments, "add")?, filter(arguments, "del")?);
    let table = table()?;
    let mut probes = find(requests, &flags::options(arguments, table.features())?, notes)?;
    let removed = doomed.map_or(Ok(Vec::new()), |filter| remove(arguments, &table, &filter))?;
    let exists =
        |group: &str, event: &str| table.has(group, event) && !removed.contains(&format!("{group}:{event}"));
    ferf_probe::name_probes(&mut probes, table.features(), arguments.on("force"), exists)?;
    let definitions = || probes.iter().flat_map(|probe| &probe.definitions).map(|(definition, _)| definition);
    definitions()
        .filter(|_| arguments.on("verbose"))
        .for_each(|definition| say(format!("Writing event: {definition}")));
    if arguments.on("dry-run") {
        notes.push("this was a dry run, so nothing has changed".into());
    } else {
        table.add(definitions())?;
    }
    tell(arguments, view::added(&probes));
    Ok(())
}

fn define(arguments: &Arguments, notes: &mut Vec<Diagnostic>) -> Result<()> {
    let (requests, options) = (flags::requests(arguments, "definition")?, reading_options(arguments)?);
    let mut probes = find(requests, &options, notes)?;
    ferf_probe::name_probes(&mut probes, options.features, true, |_, _| false)?;
    let mut definitions =
        probes.iter().flat_map(|probe| &probe.definitions).map(|(definition, _)| definition);
    match arguments.on("bootconfig") {
        true if definitions.any(|definition| matches!(definition.location, Location::Program { .. })) => {
            Err(usage!("--bootconfig is only for probes in the kernel"))
        }
        boot => terminal::print(view::definitions(&probes, boot)),
    }
}

/// What any of a flag's values admits. Letter case is kept, because it tells functions apart.
fn filter(arguments: &Arguments, long: &'static str) -> Result<Option<Filter>> {
    let filters = arguments
        .all(long)
        .filter(|given| given.value.is_some())
        .map(|given| given.read(|text| Filter::parse(text).map_err(|why| why.to_string())));
    Ok(Some(filters.collect::<Result<Vec<_>>>()?).filter(|filters| !filters.is_empty()).map(Filter::Any))
}

/// Returns the names of the events. One that is in use does not keep the others.
fn remove(arguments: &Arguments, table: &Table, filter: &Filter) -> Result<Vec<String>> {
    let (mut removed, mut failure) = (Vec::new(), Ok(()));
    table.installed()?;
    for event in table.events().iter().filter(|event| filter.admits(&[&event.event, &event.name()])) {
        match if arguments.on("dry-run") { Ok(()) } else { table.remove(event) } {
            Ok(()) => {
                tell(arguments, format!("Removed event: {}\n", crate::shared::text::shown(event.name())));
                removed.push(event.name());
            }
            Err(error) => failure = failure.and(Err(error)),
        }
    }
    Ok(failure.map(|()| removed)?)
}

fn delete(arguments: &Arguments, notes: &mut Vec<Diagnostic>) -> Result<()> {
    let filter = filter(arguments, "del")?.unwrap_or(Filter::Any(Vec::new()));
    if remove(arguments, &table()?, &filter)?.is_empty() {
        let typed: Vec<_> = arguments
            .all("del")
            .filter_map(|given| given.value.as_ref())
            .map(|text| text.to_string_lossy())
            .collect();
        let what = format!("\"{}\" does not hit any event", typed.join("|"));
        return Err(ferf_probe::Error::absent(what, "see the probes with `probe -l`").into());
    }
    notes.extend(arguments.on("dry-run").then(|| "this was a dry run, so nothing has changed".into()));
    Ok(())
}

fn list(arguments: &Arguments, _: &mut Vec<Diagnostic>) -> Result<()> {
    let (filter, table) = (filter(arguments, "list")?, table()?);
    let (options, mut points) = (flags::options(arguments, table.features())?, table.installed()?);
    points.retain(|point| filter.as_ref().is_none_or(|filter| filter.admits(&[&point.event, &point.name()])));
    points.sort_by_cached_key(|point| (point.in_program, point.name()));
    let mut describer = Describer::new(&options);
    let row = |point: &ferf_probe::Installed| {
        let (place, target) = describer.describe(point);
        view::row(&point.name(), &place, &target, &point.fields)
    };
    terminal::print(points.iter().map(row).collect::<String>())
}

fn last_filter(arguments: &Arguments, usual: &str) -> Result<Filter> {
    let last = arguments
        .in_force()
        .rfind(|given| ["filter", "funcs"].contains(&given.flag.long) && given.value.is_some());
    last.map_or_else(
        || Filter::parse(usual).map_err(anyhow::Error::msg),
        |given| given.read(|text| Filter::parse(text).map_err(|why| why.to_string())),
    )
}

fn functions(arguments: &Arguments, _: &mut Vec<Diagnostic>) -> Result<()> {
    let filter = last_filter(arguments, "!_* & !*@plt")?;
    let target = open(&flags::only_choice(arguments, "funcs")?, &reading_options(arguments)?)?;
    terminal::print(
        target
            .function_names(&filter)?
            .iter()
            .map(|name| crate::shared::text::shown(name) + "\n")
            .collect::<String>(),
    )
}

fn lines(arguments: &Arguments, _: &mut Vec<Diagnostic>) -> Result<()> {
    let ranges = arguments
        .all("line")
        .map(|given| given.read(|text| LineRange::parse(text).map_err(|why| why.to_string())))
        .collect::<Result<Vec<_>>>()?;
    let target = open(&flags::only_choice(arguments, "line")?, &reading_options(arguments)?)?;
    ranges.iter().try_for_each(|range| terminal::print(view::listing(&target.listing(range)?)))
}

fn variables(arguments: &Arguments, notes: &mut Vec<Diagnostic>) -> Result<()> {
    let (filter, options) = (last_filter(arguments, "!__k???tab_* & !__crc_*")?, reading_options(arguments)?);
    let only = flags::only_choice(arguments, "vars").ok();
    let requests = match only {
        Some(choice) => {
            let read = |text: &str| {
                Ok((
                    choice.clone(),
                    text.to_owned(),
                    ferf_probe::Request::parse(text).map_err(|why| why.to_string())?,
                ))
            };
            arguments.all("vars").map(|given| given.read(read)).collect::<Result<_>>()?
        }
        None => flags::requests(arguments, "vars")?,
    };
    for (choice, text, request) in requests {
        if !request.arguments.is_empty() {
            return Err(usage!("--vars '{text}': it takes a place, and no arguments"));
        }
        let mut views = open(&choice, &options)?.variables(&request.place, arguments.on("externs"), notes)?;
        views.iter_mut().for_each(|view| view.variables.retain(|variable| filter.admits(&[variable.name])));
        terminal::print(view::variables(&request.place.to_string(), &views, arguments.on("range")))?;
    }
    Ok(())
}
