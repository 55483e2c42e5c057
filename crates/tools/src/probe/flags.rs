//! The flags of `probe`, and which program or module each probe is for.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use ferf_diagnostic::{Diagnostic, diagnostic};
use ferf_probe::{Choice, Features, Options, Request};
use ferf_symbols::Search;

use crate::shared::command::Context;
use crate::shared::failure::{Result, usage};
use crate::shared::flags::prelude::*;
use crate::shared::flags::{Grammar, Parsed};
use crate::shared::{reading, values};

/// This is one of the flags whose order matters: a probe is in the program or module that was named last.
#[derive(Clone)]
pub enum Placed {
    Target(Choice),
    Add(Unparsed),
    Definition(Unparsed),
    Vars(Unparsed),
}

/// The last of these that has a value says which functions or variables are shown.
#[derive(Clone)]
pub enum NameFilter {
    Funcs(Unparsed),
    Filter(Unparsed),
}

flags! {
    pub struct Flags {
        placed: Vec<Placed> = unparsed(
            "-a, --add <probe>",
            "add `[EVENT=]FUNC[@SRC][+OFF|%return|:LINE|;PATTERN]|SRC:LINE|SRC;PATTERN [[NAME=]ARG ...]`",
            Placed::Add,
        ) + unparsed(
            "-D, --definition <probe>",
            "print what --add would tell the kernel",
            Placed::Definition,
        ) + unparsed("-V, --vars <place>", "show the variables there", Placed::Vars)
            + target(
                "-x, --exec <path>",
                "the probes after this are in this program or library",
                Choice::Program,
            )
            + target("-m, --module <name|path>", "the probes after this are in this module", Choice::Module),
        del: Vec<Unparsed> =
            unparsed("-d, --del <[group:]event>", "remove the probes that match", |value| value),
        list: Vec<Unparsed> = unparsed("-l, --list [<[group:]event>]", "list the probes", |value| value),
        name_filters: Vec<NameFilter> =
            unparsed("-F, --funcs [<filter>]", "list the functions", NameFilter::Funcs)
                + unparsed(
                    "--filter <filter>",
                    "globs joined by ! & | ( ), for --funcs and --vars",
                    NameFilter::Filter,
                ),
        line: Vec<Unparsed> = unparsed(
            "-L, --line <FUNC[@SRC][:FIRST[+NUM|-LAST]]|SRC[:FIRST[+NUM|-LAST]]>",
            "show the lines that can be probed",
            |value| value,
        ),
        reading: reading::Flags = pick_as("-k, --vmlinux <file>", "the kernel with its debug information")
            + pick_as("--symfs <directory>", "look for debug files under this directory")
            + pick_as("--demangle", "use demangled names (default)")
            + pick_as("--demangle-kernel", "with --funcs, show the kernel's and modules' names demangled too"),
        cache: bool = switch("--cache", "with --add, keep the probes by build id too; --list and --del act on those"),
        source: Option<PathBuf> = raw("-s, --source <directory>", "where the sources are"),
        force: bool = switch("-f, --force", "add a probe whose name is taken, with a suffix"),
        dry_run: bool = switch("-n, --dry-run", "change nothing"),
        max_probes: Option<usize> =
            value("--max-probes <n>", "the most points of one probe (default: 128)", values::integer),
        no_inlines: bool = switch("--no-inlines", "leave out inlined copies"),
        externs: bool = switch("--externs", "with --vars, show global variables too"),
        range: bool = switch("--range", "with --vars, show where each variable exists"),
        bootconfig: bool =
            switch("--bootconfig", "with --definition, print for the kernel's boot configuration"),
        target_ns: Option<PathBuf> =
            value("--target-ns <pid>", "look for programs in this process's mount namespace", root_of),
        quiet: bool = switch("-q, --quiet", "say nothing but errors"),
        verbose: bool = switch("-v, --verbose", "also show the definitions"),
    }
}

fn target(spelling: &'static str, help: &'static str, choice: fn(PathBuf) -> Choice) -> Table<Vec<Placed>> {
    custom(spelling, help, move |placed: &mut Vec<_>, given| {
        placed.extend(given.on.then(|| Placed::Target(choice(given.value().into()))));
        Ok(())
    })
}

fn root_of(pid: &str) -> Result<PathBuf, Diagnostic> {
    let root = PathBuf::from(format!("/proc/{}/root", values::integer::<u32>(pid)?));
    root.read_dir()
        .map(|_| root)
        .map_err(|error| diagnostic!("cannot see that process's files").because(error))
}

impl Placed {
    pub fn added(&self) -> Option<&Unparsed> {
        if let Placed::Add(probe) = self { Some(probe) } else { None }
    }

    pub fn defined(&self) -> Option<&Unparsed> {
        if let Placed::Definition(probe) = self { Some(probe) } else { None }
    }

    pub fn surveyed(&self) -> Option<&Unparsed> {
        if let Placed::Vars(place) = self { Some(place) } else { None }
    }
}

/// It is one of the functions above, and so stands for one flag.
pub type Kind = fn(&Placed) -> Option<&Unparsed>;

impl Flags {
    pub fn has(&self, kind: Kind) -> bool {
        self.placed.iter().any(|placed| kind(placed).is_some())
    }
}

/// Makes each run of operands one more `--add`. Flags may follow such a run.
pub fn regroup(grammar: &Grammar, Parsed { mut given, mut operands }: Parsed) -> Result<Option<Parsed>> {
    // An argument such as `-8(%bp)` is no flag.
    let is_flag =
        |word: &OsString| matches!(word.as_encoded_bytes(), [b'-', second, ..] if !second.is_ascii_digit());
    let targeted = given.iter().any(|given| given.name.is_among("exec module"));
    if let Some(path) =
        operands.first().map(Path::new).filter(|path| !targeted && path.is_absolute() && path.is_file())
    {
        let flag = if path.to_string_lossy().contains(".ko") { "module" } else { "exec" };
        given.push(grammar.give(flag, operands.remove(0)));
    }
    while !operands.is_empty() {
        let (words, rest) = operands.split_at(operands.iter().position(is_flag).unwrap_or(operands.len()));
        given.extend((!words.is_empty()).then(|| grammar.give("add", words.join(" ".as_ref()))));
        let Some(more) = grammar.parse(rest)? else { return Ok(None) };
        given.extend(more.given);
        operands = more.operands;
    }
    Ok(Some(Parsed { given, operands }))
}

/// Returns the choice for the flags that look at one program or module, wherever that is named.
pub fn only_choice(flags: &Flags, action: &str) -> Result<Choice> {
    let mut choices = flags
        .placed
        .iter()
        .filter_map(|placed| if let Placed::Target(choice) = placed { Some(choice.clone()) } else { None });
    match (choices.next(), choices.next()) {
        (_, Some(_)) => Err(usage!("--{action} looks at one program or module").fix("run it once for each")),
        (first, None) => Ok(first.unwrap_or(Choice::Kernel)),
    }
}

/// Returns the probes of one flag, as typed and as read, each with the last `-x` or `-m` before it.
pub fn requests(flags: &Flags, kind: Kind) -> Result<Vec<(Choice, String, Request)>> {
    let (mut all, mut current, mut is_unused) = (Vec::new(), &Choice::Kernel, false);
    for placed in &flags.placed {
        match (placed, kind(placed)) {
            (Placed::Target(_), _) if is_unused => break,
            (Placed::Target(next), _) => (current, is_unused) = (next, true),
            (_, Some(probe)) => {
                let request =
                    probe.parse(|text| Request::parse(text).map_err(|why| why.context("Semantic error")))?;
                all.push((current.clone(), probe.text.clone(), request));
                is_unused = false;
            }
            (_, None) => {}
        }
    }
    let (letter, path) = match current {
        Choice::Program(path) if is_unused => ('x', path),
        Choice::Module(path) if is_unused => ('m', path),
        _ => return Ok(all),
    };
    Err(usage!("-{letter} {} has no probe after it", path.display())
        .fix("put it before the probes that are in it"))
}

pub fn options(cx: &Context, flags: &Flags, features: Features) -> Result<Options> {
    let search = Search {
        keep_mangled: flags.reading.demangle == Some(false),
        demangles_kernel: flags.reading.demangle_kernel,
        ..reading::files(cx, &flags.reading)?
    };
    let usual = Options::new(search.into(), features);
    Ok(Options {
        sources: flags.source.clone(),
        root: flags.target_ns.clone(),
        max_points: flags.max_probes.filter(|&max| max > 0).unwrap_or(usual.max_points),
        inlined: !flags.no_inlines,
        offline: flags.reading.vmlinux.is_some() && !flags.has(Placed::added) && flags.list.is_empty(),
        ..usual
    })
}
