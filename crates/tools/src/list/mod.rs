//! `ferf list`.

mod metrics;
pub mod text;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use ferf_diagnostic::{Diagnostic, Silent, Sink, diagnostic};
use ferf_events::{Entry, EventCache, Kind, Parser, Purpose, catalog, listed_pmus, matches};
use ferf_machine::{Machine, parse_cpu_list};
use ferf_output::{Access, Inputs, Output};
use text::{Item, Style};

use crate::shared::command::{Command, Context, Run};
use crate::shared::failure::{Result, usage};
use crate::shared::flags::Operands;
use crate::shared::flags::prelude::*;
use crate::shared::outputs;

flags! {
    struct Flags {
        desc: Option<bool> = switch("-d, --desc", "say what each named event and metric is (the default)"),
        long_desc: bool = switch("-v, --long-desc", "the same at length, and each instance of a PMU"),
        details: bool = switch("--details", "show how each event is encoded, and each metric's formula"),
        deprecated: bool = switch("--deprecated", "list the events that their vendor advises against too"),
        cputype: Option<Unparsed> =
            unparsed("--cputype <type>", "on a hybrid CPU, only this core type's: core or atom", |value| value),
        unit: Option<String> = text("--unit <pmu>", "only what belongs to the PMUs that this name or glob matches"),
        output: Option<PathBuf> = raw("-o, --output <file>", "write to this file"),
        debug: usize = switch("--debug", "say which events are left out, and why"),
        raw_dump: bool = switch("--raw-dump", "print only the names, on one line"),
        json: bool = switch("-j, --json", "print JSON"),
        operands: Vec<OsString> = operands(),
    }
}

pub const COMMAND: Command = Command {
    name: "list",
    summary: "List the events that this machine can open",
    action: &Run(run),
    operands: Operands::Words("[hw|sw|cache|tracepoint|pmu|metric|metricgroup|<glob>]..."),
    examples: &[
        ("List the hardware events that open here", "list hw"),
        ("List the scheduler's tracepoints", "list sched:*"),
    ],
    paged: true,
    ..Command::USUAL
};

const KINDS: [Kind; 7] =
    [Kind::Hardware, Kind::Software, Kind::Tool, Kind::Cache, Kind::Pmu, Kind::Vendor, Kind::Tracepoint];

/// `Wanted` says what one word asks for.
struct Wanted {
    kinds: &'static [Kind],
    metrics: bool,
    groups: bool,
    markers: bool,
    glob: String,
}

fn wanted(word: &str) -> Wanted {
    let kinds = |kinds| Wanted { kinds, metrics: false, groups: false, markers: false, glob: "*".to_owned() };
    match word.to_ascii_lowercase().as_str() {
        "hw" | "hardware" => kinds(&[Kind::Hardware]),
        "sw" | "software" => kinds(&[Kind::Software, Kind::Tool]),
        "cache" | "hwcache" => kinds(&[Kind::Cache]),
        "pmu" => kinds(&[Kind::Hardware, Kind::Cache, Kind::Tool, Kind::Pmu, Kind::Vendor]),
        "tracepoint" => kinds(&[Kind::Tracepoint]),
        "metric" | "metrics" => Wanted { metrics: true, ..kinds(&[]) },
        "sdt" => Wanted { markers: true, ..kinds(&[]) },
        "metricgroup" | "metricgroups" => Wanted { groups: true, ..kinds(&[]) },
        glob if glob.contains(':') => Wanted { glob: glob.to_owned(), ..kinds(&[Kind::Tracepoint]) },
        glob => Wanted {
            kinds: &KINDS,
            metrics: true,
            groups: true,
            markers: false,
            glob: format!("*{}*", glob.trim_matches('*')),
        },
    }
}

/// Asks the kernel for each event of `text`. Where it may not be asked, the answer is yes.
fn can_open(machine: &Machine, text: &str, unknown: &mut bool) -> bool {
    let mut parser = Parser::new(machine, Purpose::Counting);
    let answers =
        parser.add(text).map(|()| parser.set.events.iter().map(ferf_capture::opens).collect::<Vec<_>>());
    let answers = answers.unwrap_or_default();
    *unknown |= answers.contains(&None);
    answers.iter().any(|answer| *answer != Some(false))
}

/// Returns the ways to write an event that has no name, each with the kind that it makes.
fn forms(
    machine: &Machine,
    instances: bool,
    mut opens: impl FnMut(&str) -> bool,
) -> Vec<(String, &'static str)> {
    const RAW: &str = "Raw event descriptor";
    const MAX_TERMS: usize = 3;
    let form = |(name, listed): (String, String)| {
        let pmu = machine.pmu(&name)?;
        let term = |term: String| {
            let bits = parse_cpu_list(machine.term_format(&pmu, &term)?.split_once(':')?.1)?.len();
            let max = u64::MAX.checked_shr(64u32.checked_sub(bits as u32)?)?;
            Some(match bits {
                1 => term,
                ..=8 => format!("{term}=0..{max}"),
                _ => format!("{term}=0..{max:#x}"),
            })
        };
        let mut terms: Vec<String> = machine.term_names(&pmu).into_iter().filter_map(term).collect();
        terms.sort_by_key(|term| !term.starts_with("event="));
        if terms.len() > MAX_TERMS {
            terms.splice(MAX_TERMS.., ["...".to_owned()]);
        }
        (!terms.is_empty()).then(|| (format!("{listed}/{}/modifier", terms.join(",")), RAW))
    };
    let raw = opens("cycles").then(|| ("rNNN".to_owned(), RAW));
    let breakpoint =
        opens("mem:0x1000:w").then(|| ("mem:<addr>[/len][:access]".to_owned(), "Hardware breakpoint"));
    raw.into_iter()
        .chain(listed_pmus(machine, instances).into_iter().filter_map(form))
        .chain(breakpoint)
        .collect()
}

/// Returns the events in perf's order: those that only the kernel names, and then the others by topic.
fn entries(
    sink: &dyn Sink,
    debug: &dyn Sink,
    event_cache: &EventCache,
    wanted: &Wanted,
    instances: bool,

    unknown: &mut bool,
) -> Result<Vec<Entry>> {
    let mut all = Vec::new();
    for &kind in wanted.kinds {
        match catalog(event_cache, kind, instances) {
            Ok(entries) => all.extend(entries),
            Err(cause) if wanted.kinds.len() == 1 => return Err(cause.into()),

            Err(cause) => sink.warn(cause.context("tracepoints are left out")),
        }
    }
    all.retain(|entry| {
        // The kernel shows only those of a PMU's events and tracepoints that it has.
        let text = match entry.kind {
            Kind::Hardware | Kind::Cache => Some(format!("{}/{}/", entry.pmu, entry.name)),
            Kind::Software => Some(entry.name.clone()),
            _ => None,
        };
        if ![&entry.name, &entry.topic]
            .into_iter()
            .chain(&entry.alias)
            .any(|name| matches(&wanted.glob, name))
        {
            return false;
        }
        let refused = text.filter(|text| !can_open(event_cache.machine, text, unknown));
        refused.iter().for_each(|text| debug.say(format!("{text} is left out: the kernel refuses it")));
        refused.is_none()
    });
    let cores = event_cache.machine.core_pmu_names();
    let key = |entry: &Entry| {
        (entry.topic.clone(), !cores.contains(&entry.pmu), entry.pmu.clone(), entry.name.clone())
    };
    all.sort_by_cached_key(key);
    Ok(all)
}

/// Returns what can follow `-e`.
pub fn event_names() -> Vec<String> {
    let machine = Machine::this();
    let all = entries(&Silent, &Silent, &EventCache::new(&machine), &wanted("*"), false, &mut false);
    all.into_iter().flatten().flat_map(|entry| [Some(entry.name), entry.alias]).flatten().collect()
}

/// Returns the markers of the programs in the build-id cache. A name that several have is given with each one's path
/// and build.
fn markers(cx: &Context) -> Vec<String> {
    let search = ferf_symbols::Search { cache: cx.cache.clone(), ..Default::default() };
    let mut all = BTreeMap::<String, std::collections::BTreeSet<String>>::new();
    for (path, id, markers) in ferf_probe::cached_markers(&search.into()) {
        for marker in markers {
            let owner = format!("@{}({:.12})", path.display(), id.to_string());
            all.entry(format!("{}:{}", marker.provider, marker.name)).or_default().insert(owner);
        }
    }
    let owned = all.iter().flat_map(|(name, owners)| {
        owners.iter().map(move |owner| if owners.len() > 1 { name.clone() + owner } else { name.clone() })
    });
    owned.map(crate::shared::text::shown).collect()
}

/// Returns the PMUs that `--cputype` leaves out.
fn other_core_types(machine: &Machine, flags: &Flags) -> Result<Vec<String>> {
    let others = |text: &str| {
        let all = machine.core_types().into_iter().map(|pmu| pmu.name);
        let (chosen, others): (Vec<_>, Vec<_>) = all.partition(|pmu| matches(&format!("*{text}"), pmu));
        match (chosen.is_empty(), others.is_empty()) {
            (true, true) => Err("this machine has only one type of core".into()),
            (true, false) => Err(diagnostic!("this machine has {}", others.join(", "))),
            (false, _) => Ok(others),
        }
    };
    Ok(flags.cputype.as_ref().map(|text| text.parse(others)).transpose()?.unwrap_or_default())
}

/// Returns whether `--unit` means a PMU. The name of an instance and the name that all of them share go together.
fn is_unit(machine: &Machine, unit: &str, pmu: &str) -> bool {
    let is_instance = |instance: &str, shared: &str| {
        let number = instance.strip_prefix(shared).and_then(|rest| rest.strip_prefix('_'));
        number.is_some_and(|number| number.parse::<u32>().is_ok())
    };
    matches(unit, pmu) || is_instance(pmu, unit) || (is_instance(unit, pmu) && machine.pmu(unit).is_some())
}

/// Tells people that there are no tables, and also those who `asked` for what only a table has.
fn explain_tables(cx: &Context, event_cache: &EventCache, asked: bool) {
    let for_person = || std::io::stderr().is_terminal() && event_cache.machine.facts().core_pmu().is_some();
    let cause = match event_cache.tables() {
        Err(missing) if missing.broken => Some(missing.cause.clone()),
        Err(_) if asked || for_person() => event_cache.tables_or_cause().err(),
        _ => None,
    };
    cause.into_iter().for_each(|cause| cx.warn(cause));
}

fn run(cx: &Context, flags: &Flags) -> Result<ExitCode> {
    let (machine, mut unknown) = (Machine::this(), false);
    let words: Vec<_> = flags.operands.iter().map(|word| word.to_string_lossy()).collect();
    let mut requests = words.iter().map(|word| wanted(word.trim())).collect::<Vec<_>>();
    // A shell's completion offers all names after -e, in the middle of a line.
    let completing = flags.raw_dump;
    requests.extend(words.is_empty().then(|| Wanted {
        kinds: &KINDS,
        metrics: !completing && flags.unit.is_none(),
        groups: !completing && flags.unit.is_none(),
        markers: false,
        glob: "*".to_owned(),
    }));
    let mut parser = Parser::new(&machine, Purpose::Counting);
    let (event_cache, other_types) = (parser.event_cache.clone(), other_core_types(&machine, flags)?);
    let (instances, debug) = (flags.long_desc, cx.unless(flags.debug == 0));
    let is_in_unit = |pmu: &str| flags.unit.as_ref().is_none_or(|unit| is_unit(&machine, unit, pmu));
    if !["tool", "software", "tracepoint", "resctrl"].into_iter().any(is_in_unit)
        && !machine.pmu_names().iter().any(|pmu| is_in_unit(pmu))
    {
        let names: Vec<_> = listed_pmus(&machine, false).into_iter().map(|(_, listed)| listed).collect();
        cx.warn(Diagnostic::new("--unit matches no PMU", format!("use one of {}", names.join(", "))));
    }
    if let Some(missing) = (flags.debug > 0).then(|| event_cache.tables().err()).flatten() {
        cx.say(missing.cause.clone().context("the vendor's events and metrics are left out"));
    }
    let mut found = requests
        .iter()
        .map(|wanted| entries(cx.unless(completing), debug, &event_cache, wanted, instances, &mut unknown))
        .collect::<Result<Vec<_>>>()?;
    let is_kept = |entry: &Entry| {
        let is_chosen = !other_types.contains(&entry.pmu) && is_in_unit(&entry.pmu);
        let is_hidden = is_chosen && entry.deprecated && !flags.deprecated;
        if is_hidden {
            debug.say(format!("{} is left out: it is deprecated", entry.name));
        }
        is_chosen && !is_hidden
    };
    found.iter_mut().for_each(|entries| entries.retain(is_kept));
    let mut opens = |text: &str| can_open(&machine, text, &mut unknown);
    let with_metrics = requests.iter().any(|wanted| wanted.metrics || wanted.groups);
    let mut defined =
        if with_metrics { metrics::defined(&event_cache, &mut parser, &mut opens) } else { Vec::new() };
    defined.retain(|metric| metric.pmu.as_ref().is_none_or(|pmu| !other_types.contains(pmu)));
    // A metric without a PMU of its own belongs to the cores.
    let has_cores = is_in_unit("cpu") || machine.core_pmu_names().iter().any(|pmu| is_in_unit(pmu));
    defined.retain(|metric| metric.pmu.as_deref().map_or(has_cores, is_in_unit));
    let mut groups = if with_metrics { metrics::groups(&event_cache, &defined) } else { Vec::new() };
    let named_groups = groups.len();
    groups.extend(metrics::ungrouped(&defined));
    if !completing && (with_metrics || requests.iter().any(|wanted| wanted.kinds.contains(&Kind::Vendor))) {
        explain_tables(cx, &event_cache, words.iter().any(|word| word.starts_with("metricgroup")));
    }
    let mut forms = if words.is_empty() { forms(&machine, instances, opens) } else { Vec::new() };
    forms.retain(|(form, _)| match form.split_once('/') {
        _ if form.starts_with("mem:") => is_in_unit("breakpoint"),
        Some((pmu, _)) => is_in_unit(pmu),
        None => has_cores,
    });
    let markers = if requests.iter().any(|wanted| wanted.markers) { markers(cx) } else { Vec::new() };
    if flags.json && requests.iter().any(|wanted| wanted.markers) {
        return Err(usage!("--json does not list markers").fix("leave it out"));
    }
    let mut items: Vec<Item> = markers.iter().map(|name| Item::Marker(name)).collect();
    for (wanted, entries) in requests.iter().zip(&found) {
        items.extend(entries.iter().map(Item::Event));
        items.extend(forms.iter().map(|(form, kind)| Item::Form(form, kind)));
        match (wanted.metrics, wanted.groups) {
            (true, true) => items.extend(metrics::by_group(&groups, &defined, &wanted.glob)),
            (true, false) => items.extend(defined.iter().map(Item::Metric)),
            (false, true) => items.extend(groups[..named_groups].iter().map(Item::Group)),
            (false, false) => {}
        }
    }
    if unknown && !completing {
        cx.warn(Diagnostic::new(
            "some of these may not exist here: this user may not open events to find out",
            "run as root, or `sysctl kernel.perf_event_paranoid=2`",
        ));
    }
    let mut text = Vec::new();
    match (flags.json, completing) {
        (true, true) => return Err(usage!("--json and --raw-dump exclude each other")),
        (true, false) => text::json(&mut text, &items),
        (false, true) => text::raw(&mut text, &items),
        (false, false) => {
            let descriptions = flags.desc != Some(false) || flags.long_desc;
            let style = Style { details: flags.details, descriptions, long: flags.long_desc };
            text::text(&mut text, &items, style);
        }
    }
    let Some(path) = flags.output.as_ref().filter(|path| path.as_os_str() != "-") else {
        return cx.end_with(text);
    };
    let output = Output::new(path, Access::Usual, &Inputs::default())
        .map_err(|cause| outputs::not_created(path, "-o", cause))?;
    output
        .write_whole(|file| file.write_all(&text))
        .map_err(|cause| outputs::not_written(path, "-o", cause))?;
    Ok(ExitCode::SUCCESS)
}
