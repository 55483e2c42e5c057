//! The flags of `probe`, and which program or module each probe is for.

use std::path::{Path, PathBuf};

use anyhow::Result;
use ferf_probe::{Choice, Features, Options, Request};
use ferf_symbols::Search;

use crate::flags::{self, Arguments, Flag, Takes, flag, switch, valued};
use crate::shared::failure::usage;
use crate::shared::values;

pub const FLAGS: &[Flag] = &[
    valued(
        'a',
        "add",
        "probe",
        "add `[EVENT=]FUNC[@SRC][+OFF|%return|:LINE|;PATTERN]|SRC:LINE|SRC;PATTERN [[NAME=]ARG ...]`",
    ),
    valued('D', "definition", "probe", "print what --add would tell the kernel"),
    valued('d', "del", "[group:]event", "remove the probes that match"),
    flag('l', "list", Takes::Maybe("[group:]event"), "list the probes"),
    flag('F', "funcs", Takes::Maybe("filter"), "list the functions"),
    valued(
        'L',
        "line",
        "FUNC[@SRC][:FIRST[+NUM|-LAST]]|SRC[:FIRST[+NUM|-LAST]]",
        "show the lines that can be probed",
    ),
    valued('V', "vars", "place", "show the variables there"),
    valued('x', "exec", "path", "the probes after this are in this program or library"),
    valued('m', "module", "name|path", "the probes after this are in this module"),
    valued('k', "vmlinux", "file", "the kernel with its debug information"),
    valued('s', "source", "directory", "where the sources are"),
    switch('f', "force", "add a probe whose name is taken, with a suffix"),
    switch('n', "dry-run", "change nothing"),
    valued(' ', "max-probes", "n", "the most points of one probe (default: 128)"),
    switch(' ', "no-inlines", "leave out inlined copies"),
    valued(' ', "filter", "filter", "globs joined by ! & | ( ), for --funcs and --vars"),
    switch(' ', "externs", "with --vars, show global variables too"),
    switch(' ', "range", "with --vars, show where each variable exists"),
    switch(' ', "bootconfig", "with --definition, print for the kernel's boot configuration"),
    switch(' ', "demangle", "use demangled names (default)"),
    valued(' ', "symfs", "directory", "look for debug files under this directory"),
    valued(' ', "target-ns", "pid", "look for programs in this process's mount namespace"),
    switch('q', "quiet", "say nothing but errors"),
    switch('v', "verbose", "also show the definitions"),
];

/// The flags, with each run of other words as one more `--add`. Flags may follow such a run.
pub fn with_operands(arguments: &Arguments) -> Result<Option<Arguments>> {
    // An argument such as `-8(%bp)` is no flag.
    let is_flag = |word: &std::ffi::OsString| matches!(word.as_encoded_bytes(), [b'-', second, ..] if !second.is_ascii_digit());
    let (mut given, mut operands) = (arguments.given.clone(), arguments.operands.clone());
    let give = |long: &str, value| flags::Given {
        flag: FLAGS.iter().find(|flag| flag.long == long).expect("it is listed"),
        on: true,
        value: Some(value),
    };
    let targeted = given.iter().any(|given| ["exec", "module"].contains(&given.flag.long));
    if let Some(path) =
        operands.first().map(Path::new).filter(|path| !targeted && path.is_absolute() && path.is_file())
    {
        given.push(give(
            if path.to_string_lossy().contains(".ko") { "module" } else { "exec" },
            operands.remove(0),
        ));
    }
    loop {
        let (words, rest) = operands.split_at(operands.iter().position(is_flag).unwrap_or(operands.len()));
        given.extend((!words.is_empty()).then(|| give("add", words.join(" ".as_ref()))));
        let Some(mut more) = flags::parse(&super::COMMAND, rest)? else { return Ok(None) };
        given.append(&mut more.given);
        if more.operands.is_empty() {
            more.given = given;
            return Ok(Some(more));
        }
        operands = more.operands;
    }
}

fn choice(given: &flags::Given) -> Option<Choice> {
    let path = || PathBuf::from(given.value.clone().unwrap_or_default());
    match given.flag.long {
        "exec" => Some(Choice::Program(path())),
        "module" => Some(Choice::Module(path())),
        _ => None,
    }
}

/// For the flags that look at one program or module, wherever that is named.
pub fn only_choice(arguments: &Arguments, action: &str) -> Result<Choice> {
    let mut choices = arguments.in_force().filter_map(choice);
    match (choices.next(), choices.next()) {
        (_, Some(_)) => {
            Err(usage!("--{action} looks at one program or module\n   fix: run it once for each"))
        }
        (first, None) => Ok(first.unwrap_or(Choice::Kernel)),
    }
}

/// The values of a flag, as typed and as read, each with the last `-x` or `-m` before it.
pub fn requests(arguments: &Arguments, long: &str) -> Result<Vec<(Choice, String, Request)>> {
    let (mut all, mut current, mut unused) = (Vec::new(), Choice::Kernel, None);
    for given in arguments.in_force() {
        if let Some(next) = choice(given) {
            current = next;
            if let Some(earlier) = unused.replace(given) {
                unused = Some(earlier);
                break;
            }
        } else if given.flag.long == long {
            let (text, request) = given.read(|text| {
                Ok((text.to_owned(), Request::parse(text).map_err(|why| format!("Semantic error: {why}"))?))
            })?;
            all.push((current.clone(), text, request));
            unused = None;
        }
    }
    match unused {
        Some(given) => Err(usage!(
            "-{} {} has no probe after it\n   fix: put it before the probes that are in it",
            given.flag.short.unwrap_or('x'),
            given.value.clone().unwrap_or_default().display()
        )),
        None => Ok(all),
    }
}

pub fn options(arguments: &Arguments, features: Features) -> Result<Options> {
    let search = Search {
        keep_mangled: arguments.choice("demangle") == Some(false),
        ..crate::shared::reading::files(arguments)?
    };
    let root = |text: &str| {
        let root = PathBuf::from(format!("/proc/{}/root", values::integer::<u32>(text)?));
        root.read_dir().map(|_| root).map_err(|error| format!("cannot see that process's files: {error}"))
    };
    let usual = Options::new(search.into(), features);
    Ok(Options {
        sources: arguments.path("source"),
        root: arguments.read("target-ns", root)?,
        most_points: arguments
            .read("max-probes", values::integer)?
            .filter(|&most| most > 0)
            .unwrap_or(usual.most_points),
        inlined: !arguments.on("no-inlines"),
        offline: arguments.on("vmlinux") && !arguments.on("add") && !arguments.on("list"),
        ..usual
    })
}
