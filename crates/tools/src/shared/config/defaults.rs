//! The settings that stand for flags.

use Effect::{GraphWord, Off, Other, Switch, Value};
use ferf_config::{Config, Setting, boolean};
use ferf_events::CallGraph;

use super::checked;
use crate::flags::Arguments;
use crate::shared::values;

enum Effect {
    /// Turns a switch on or off.
    Switch(&'static str),
    /// Only turns it off. True is what happens anyway, and the typed switch asks for more than that.
    Off(&'static str),
    /// Gives a flag its value.
    Value(&'static str),
    /// Gives `report -g` one of these words.
    GraphWord(&'static [&'static str]),
    Other(fn(&Setting, &Config, &mut Arguments)),
}
/// A subcommand, a setting and its effect. Of two that give one flag a value, the later wins.
const SETTINGS: &[(&str, &str, Effect)] = &[
    ("annotate", "annotate.demangle", Switch("demangle")),
    ("annotate", "tui.annotate", Off("tui")),
    ("diff", "diff.compute", Value("compute")),
    ("diff", "diff.order", Value("order")),
    ("diff", "hist.percentage", Value("percentage")),
    ("record", "record.build-id", Other(build_id)),
    ("record", "record.aio", Value("aio")),
    ("record", "call-graph.record-mode", Other(record_mode)),
    ("record", "record.call-graph", Other(record_mode)),
    ("report", "tui.report", Off("tui")),
    ("report", "report.children", Switch("children")),
    ("report", "report.group", Off("group")),
    ("report", "report.skip-empty", Switch("skip-empty")),
    ("report", "report.percent-limit", Value("percent-limit")),
    ("report", "report.sort_order", Other(sort_order)),
    ("report", "hist.percentage", Value("percentage")),
    ("report", "call-graph.print-type", GraphWord(&["graph", "flat", "fractal", "folded"])),
    ("report", "call-graph.order", GraphWord(&["caller", "callee"])),
    ("report", "call-graph.sort-key", GraphWord(&["function", "srcline", "address"])),
    ("report", "call-graph.threshold", Other(threshold)),
    ("report", "call-graph.print-limit", Other(print_limit)),
    ("stat", "stat.big-num", Off("big-num")),
    ("stat", "stat.no-csv-summary", Switch("no-csv-summary")),
    ("top", "tui.top", Off("tui")),
    ("top", "top.children", Switch("children")),
    ("top", "hist.percentage", Value("percentage")),
    ("top", "call-graph.record-mode", Other(record_mode)),
    ("top", "top.call-graph", Other(record_mode)),
    ("top", "call-graph.print-type", GraphWord(&["graph", "flat", "fractal", "folded"])),
    ("top", "call-graph.threshold", Other(threshold)),
];

pub fn apply(command: &str, config: &Config, arguments: &mut Arguments) {
    for (_, name, effect) in SETTINGS.iter().filter(|(owner, ..)| *owner == command) {
        let Some(setting) = config.get(name) else { continue };
        match *effect {
            Switch(flag) => truth(setting).into_iter().for_each(|on| arguments.preset_switch(flag, on)),
            Off(flag) if truth(setting) == Some(false) => arguments.preset_switch(flag, false),
            Off(_) => {}
            Value(flag) => arguments.preset_value(flag, setting.text(), setting.to_string()),
            GraphWord(words) => graph_word(setting, words, arguments),
            Other(apply) => apply(setting, config, arguments),
        }
    }
}

pub(super) fn truth(setting: &Setting) -> Option<bool> {
    checked(setting, |text| boolean(text).ok_or_else(|| "expected true or false".to_owned()))
}

fn one_of(setting: &Setting, words: &[&'static str]) -> Option<&'static str> {
    let table: Vec<_> = words.iter().map(|&word| (word, word)).collect();
    checked(setting, |text| {
        values::word(text, &table).ok_or_else(|| format!("ferf has only {}", words.join(", ")))
    })
}

fn build_id(setting: &Setting, _: &Config, arguments: &mut Arguments) {
    let (all, mmap) = (arguments.on("buildid-all"), arguments.on("buildid-mmap"));
    match one_of(setting, &["cache", "no-cache", "skip", "mmap", "no-mmap"]) {
        Some("no-cache") if !all => arguments.preset_switch("no-buildid-cache", true),
        Some("skip") if !all && !mmap => arguments.preset_switch("no-buildid", true),
        Some(mode @ ("mmap" | "no-mmap")) => arguments.preset_switch("buildid-mmap", mode == "mmap"),
        _ => {}
    }
}

/// What `-g` means. It records no call chains by itself.
fn record_mode(setting: &Setting, config: &Config, arguments: &mut Arguments) {
    if !arguments.on("") || arguments.on("call-graph") {
        return;
    }
    let mut mode = setting.text();
    let size = |text: &str| {
        values::integer(text)
            .and_then(|size| CallGraph::new("dwarf", Some(size)).map(|_| size).map_err(|why| why.to_string()))
    };
    if mode.eq_ignore_ascii_case("dwarf")
        && let Some(size) = config.get("call-graph.dump-size").and_then(|setting| checked(setting, size))
    {
        mode = format!("dwarf,{size}");
    }
    arguments.preset_value("call-graph", mode, setting.to_string());
}

/// The default keys: `-s +key` adds to them, and `-F` without a `+` does without them.
fn sort_order(setting: &Setting, _: &Config, arguments: &mut Arguments) {
    let added = |value: &std::ffi::OsStr| Some(value.to_str()?.trim().strip_prefix('+')?.to_owned());
    if arguments.raw("fields").is_none_or(|fields| added(fields).is_some()) {
        arguments.preset_value("sort", setting.text(), setting.to_string());
    }
    for given in arguments.given.iter_mut().filter(|given| given.flag.long == "sort") {
        if let Some(keys) = given.value.as_deref().and_then(added) {
            given.value = Some(format!("{},{keys}", setting.text()).into());
        }
    }
}

fn graph_word(setting: &Setting, words: &[&'static str], arguments: &mut Arguments) {
    match one_of(setting, words) {
        Some("callee") if arguments.on("inverted") => {}
        Some(word) => arguments.preset_value("call-graph", word.to_owned(), setting.to_string()),
        None => {}
    }
}

/// A typed `--percent-limit` is the threshold of branches too.
fn threshold(setting: &Setting, _: &Config, arguments: &mut Arguments) {
    if let Some(threshold) = checked(setting, values::percentage).filter(|_| !arguments.on("percent-limit")) {
        arguments.preset_value("call-graph", threshold.abs().to_string(), setting.to_string());
    }
}

/// `-g` takes a limit only after a threshold, so this repeats the one that is in force.
fn print_limit(setting: &Setting, config: &Config, arguments: &mut Arguments) {
    let own = config.get("call-graph.threshold").filter(|_| !arguments.on("percent-limit"));
    let own = own.and_then(|own| values::percentage(&own.text()).ok());
    let threshold = own.or_else(|| arguments.read("percent-limit", values::percentage).ok()?).unwrap_or(0.5);
    if let Some(limit) = checked(setting, values::integer::<usize>) {
        arguments.preset_value("call-graph", format!("{},{limit}", threshold.abs()), setting.to_string());
    }
}
