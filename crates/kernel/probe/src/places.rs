//! From a typed place to the instructions that it means.

use ferf_diagnostic::{Diagnostic, diagnostic};
use ferf_symbols::{FileOffset, Label, LabelKind};

use crate::dwarf::{Code, Site, Stop};
use crate::markers::{Marker, markers};
use crate::name::{Name, demangled, is_fragment};
use crate::pattern::Glob;
use crate::syntax::{Place, Within};
use crate::target::Kind;
use crate::{Error, Result, Target};

const UNNAMED: &str = "unnamed";

/// A `Point` is one instruction to put a probe on.
pub(crate) struct Point {
    pub address: u64,
    /// The name is the function's or the marker's.
    pub name: String,
    pub site: Option<Site>,
    pub marker: Option<Marker>,
}

impl Point {
    fn of(site: Site) -> Point {
        let name = site.code.entry.name().unwrap_or(UNNAMED).to_owned();
        Point { address: site.address, name, site: Some(site), marker: None }
    }
}

/// This is a function as the debug information has it, or only as a symbol.
#[derive(Clone, Copy)]
pub(crate) enum Function {
    Described(Code),
    Bare(Label),
}

impl Target {
    /// Returns the site of an address, seen from the innermost function there or else from the outermost.
    pub(crate) fn site_at(&self, address: u64, innermost: bool) -> Option<Site> {
        let nest = self.debug()?.nest(address);
        if innermost { nest.last() } else { nest.first() }.map(|&code| Site { address, code })
    }

    /// Returns every copy of the functions of a name, in the order of perf's definitions.
    pub(crate) fn functions(
        &self,
        glob: &Glob,
        file: Option<&str>,
        notes: &mut Vec<Diagnostic>,
    ) -> Result<Vec<Function>> {
        let name = Name::new(glob, !self.options.search.keep_mangled);
        let mut described = self.debug().map(|debug| debug.functions(&name, file)).unwrap_or_default();
        // The second half of a function that gcc has split is reached through the first.
        let is_half = |code: &Code| {
            let label = || self.label_at(code.entry.start()?, "");
            !code.is_inlined() && code.entry.is_copy() && label().is_some_and(|label| is_fragment(label.name))
        };
        described.retain(|code| !is_half(code));
        let mut bare = Vec::new();
        if file.is_some() && self.debug().is_none() {
            return Err(self.no_debug("`@FILE`"));
        } else if file.is_none() && (described.is_empty() || !glob.is_wild()) {
            bare = name.exactly(self.labels()?);
            if bare.is_empty() && described.is_empty() {
                bare = name.loosely(self.labels()?);
            }
            bare.retain(|label| {
                !described.iter().any(|code| !code.is_inlined() && code.entry.holds(label.address))
            });
            bare.retain(|label| described.is_empty() || label.kind != LabelKind::Resolver);
            bare.sort_by_key(|label| label.address);
        }
        if let Some(label) = bare.iter().find(|label| label.kind == LabelKind::Resolver) {
            notes.push(
                diagnostic!(
                    "{} only chooses one of its versions when the program starts, so calls do not hit it",
                    label.name
                )
                .fix(format!("probe the versions, which `--funcs '*{}*'` lists", label.name)),
            );
        }
        let all: Vec<_> = described
            .into_iter()
            .map(Function::Described)
            .chain(bare.into_iter().map(Function::Bare))
            .collect();
        if all.is_empty() { Err(self.unknown(glob, file)) } else { Ok(all) }
    }

    fn unknown(&self, glob: &Glob, file: Option<&str>) -> Error {
        let (name, labels) = (&glob.text, self.labels().unwrap_or_default());
        let code = labels.iter().filter(|label| label.kind != LabelKind::Data);
        let (why, fix) = if let Some(file) = file {
            (format!(": {} has no such function from {file}", self.title()), "leave `@FILE` out".to_owned())
        } else if labels.iter().any(|label| label.name == name) {
            let text = if self.is_program() { "its code" } else { "the kernel's text" };
            (format!(": it is a variable of {}, outside {text}", self.title()), "name a function".to_owned())
        } else if labels.iter().any(|label| label.name.strip_suffix("@plt") == Some(name)) {
            (
                format!(": {} calls it in a library", self.title()),
                format!("name that library with -x, or probe `{name}\\@plt`"),
            )
        } else {
            let nearest = ferf_events::nearest(name, code.map(|label| label.name.to_owned()));
            let fix = match nearest {
                Some(nearest) => format!("did you mean `{nearest}`?"),
                None if self.debug().is_none() => format!(
                    "see --funcs; for an inlined or stripped function, {}",
                    self.no_debug("").cause.fix
                ),
                None => "see the functions with --funcs".to_owned(),
            };
            (format!(" in {}", self.title()), fix)
        };
        Error::absent(format!("Probe point '{name}' not found{why}"), fix)
    }

    /// Returns the function's entry in the debug information, also if it was found by an alias.
    pub(crate) fn code_of(&self, function: Function, needed_for: &str) -> Result<Code> {
        match function {
            Function::Described(code) => Ok(code),
            Function::Bare(label) => {
                self.site_at(label.address, false).map(|site| site.code).ok_or_else(|| {
                    let without = || {
                        Error::absent(
                            format!(
                                "{} has no debug information, which is needed for {needed_for}",
                                label.name
                            ),
                            "rebuild its file with -g",
                        )
                    };
                    if self.debug().is_some() { without() } else { self.no_debug(needed_for) }
                })
            }
        }
    }

    fn at_offset(&self, function: Function, offset: u64, typed: bool) -> Result<Point> {
        let (point, inside) = match function {
            Function::Described(code) => {
                let address = code.entry.start().unwrap_or(0).saturating_add(offset);
                (Point::of(Site { address, code }), offset == 0 || code.function.holds(address))
            }
            Function::Bare(label) => {
                let address = label.address.saturating_add(offset);
                let site = typed.then(|| self.site_at(address, false)).flatten();
                let name = demangled(label.name).unwrap_or_else(|| label.name.to_owned());
                (
                    Point { address, name, site, marker: None },
                    offset == 0 || self.size_of(&label).is_none_or(|size| offset < size),
                )
            }
        };
        let beyond = format!("Offset {offset} is bigger than the size of {}", point.name);
        if inside {
            Ok(point)
        } else {
            Err(Error::absent(beyond, "give the offset of one of its instructions"))
        }
    }

    fn at_stops(&self, stops: Vec<Stop>, notes: &mut Vec<Diagnostic>) -> Vec<Point> {
        if let Some((line, other)) = stops.iter().find_map(|stop| Some((stop.line, stop.shared_with()?))) {
            notes.push(diagnostic!("the compiler starts line {line} at the same instruction as line {other}, so the probe is hit for both"));
        }
        let starts = |stop: &Stop| {
            stops.iter().filter(|other| other.site.code == stop.site.code && other.line == stop.line).count()
        };
        if let Some((line, count)) = stops
            .iter()
            .take(self.options.max_points)
            .map(|stop| (stop.line, starts(stop)))
            .find(|&(_, count)| count > 1)
        {
            notes.push(
                diagnostic!("the compiler starts line {line} at {count} instructions, and each is a hit")
                    .fix("to count passes, probe one of the addresses that -D shows"),
            );
        }
        stops.into_iter().map(|stop| Point::of(stop.site)).collect()
    }

    fn in_function(
        &self,
        function: Function,
        within: &Within,
        typed: bool,
        notes: &mut Vec<Diagnostic>,
    ) -> Result<Vec<Point>> {
        let stops = match within {
            Within::Entry | Within::Return | Within::Line(0) => {
                return Ok(vec![self.at_offset(function, 0, typed)?]);
            }
            Within::Offset(offset) => return Ok(vec![self.at_offset(function, *offset, typed)?]),
            Within::Line(distance) => {
                let code = self.code_of(function, "a line")?;
                let wanted = code.entry.declared().and_then(|(_, first)| first.checked_add(*distance));
                code.stops(|line| Some(line) == wanted)
            }
            Within::Pattern(pattern) => {
                let code = self.code_of(function, "a pattern")?;
                let lines =
                    self.lines_matching(code.entry.declared().map_or("", |(path, _)| path), pattern)?;
                code.stops(|line| lines.contains(&line))
            }
        };
        Ok(self.at_stops(stops, notes))
    }

    fn in_source(&self, file: &str, within: &Within, notes: &mut Vec<Diagnostic>) -> Result<Vec<Point>> {
        let parts = self.debug().ok_or_else(|| self.no_debug("a source file"))?.compiled_from(file);
        if parts.is_empty() {
            let what =
                format!("Probe point '@{file}' not found: {} has no code from such a file", self.title());
            return Err(Error::absent(what, "give the end of the path that it was compiled from"));
        }
        let (mut stops, mut read) = (Vec::new(), std::collections::BTreeMap::new());
        for (part, path) in parts.into_iter().filter_map(|part| Some((part, part.path_of(file)?))) {
            if let (Within::Pattern(pattern), false) = (within, read.contains_key(path)) {
                read.insert(path, self.lines_matching(path, pattern)?);
            }
            stops.extend(part.stops_in(file, |line| {
                *within == Within::Line(line) || read.get(path).is_some_and(|lines| lines.contains(&line))
            }));
        }
        Ok(self.at_stops(stops, notes))
    }

    fn at_address(&self, typed_address: u64, typed: bool) -> Result<Point> {
        let address = match (&self.kind, self.binary) {
            // An address is as `nm` shows it. What is no such address may be an offset in the file.
            (Kind::Program(_), Some(binary)) => {
                [Some(typed_address), binary.address_at(FileOffset(typed_address))]
                    .into_iter()
                    .flatten()
                    .find(|&address| binary.is_code(address))
            }
            (Kind::Kernel, _) if !self.options.offline => {
                Some(typed_address.wrapping_sub(self.kernel_shift().unwrap_or(0)))
            }
            (Kind::Kernel, _) => Some(typed_address),
            _ => None,
        };
        let outside = || {
            Error::absent(
                format!("{typed_address:#x} is not in the code of {}", self.title()),
                "name a function and an offset",
            )
        };
        let address = address.ok_or_else(outside)?;
        let site = typed.then(|| self.site_at(address, true)).flatten();
        Ok(Point { address, name: format!("abs_{typed_address:x}"), site, marker: None })
    }

    /// `typed` says that variables will be asked for. There is at least one point, and no address comes twice.
    pub(crate) fn points(
        &self,
        place: &Place,
        typed: bool,
        notes: &mut Vec<Diagnostic>,
    ) -> Result<Vec<Point>> {
        let mut points = Vec::new();
        let fix = match place {
            Place::Address { address, .. } => return Ok(vec![self.at_address(*address, typed)?]),
            Place::Marker { provider, name } => {
                let all = self.binary.map(markers).unwrap_or_default();
                let mut names: Vec<String> =
                    all.iter().map(|marker| format!("{}:{}", marker.provider, marker.name)).collect();
                let fits = |marker: &Marker| {
                    name.matches(&marker.name)
                        && provider.as_ref().is_none_or(|glob| glob.matches(&marker.provider))
                };
                points.extend(all.into_iter().filter(fits).map(|marker| {
                    let site = typed.then(|| self.site_at(marker.address, true)).flatten();
                    Point { address: marker.address, name: marker.name.clone(), site, marker: Some(marker) }
                }));
                names.dedup();
                if names.is_empty() {
                    "name a program that has markers".to_owned()
                } else {
                    format!("it has {}", names.join(", "))
                }
            }
            Place::Source { file, within } => {
                points = self.in_source(file, within, notes)?;
                format!("see the lines that have code with `--line {file}`")
            }
            Place::Function { name, file, within } => {
                let mut functions = self.functions(name, file.as_deref(), notes)?;
                let all = functions.len();
                if *within == Within::Return || !self.options.inlined {
                    functions.retain(
                        |function| !matches!(function, Function::Described(code) if code.is_inlined()),
                    );
                }
                if *within == Within::Return && (1..all).contains(&functions.len()) && !name.is_wild() {
                    notes.push(diagnostic!(
                        "{} is also inlined in {} places, which have no return to probe",
                        name.text,
                        all - functions.len()
                    ));
                }
                for &function in &functions {
                    points.extend(self.in_function(function, within, typed, notes)?);
                }
                match functions.is_empty() {
                    true => {
                        format!("{} is inlined everywhere: probe its entry or one of its lines", name.text)
                    }
                    false => format!("see the lines that have code with `--line {}`", name.text),
                }
            }
        };
        let mut seen = foldhash::HashSet::default();
        points.retain(|point| seen.insert(point.address));
        match points.len() {
            0 => Err(Error::absent(format!("Probe point '{place}' not found in {}", self.title()), fix)),
            count if count > self.options.max_points => Err(Error::absent(
                format!("Too many( > {}) probe points found: '{place}' has {count}", self.options.max_points),
                format!("narrow it down, or allow them with --max-probes {count}"),
            )),
            _ => Ok(points),
        }
    }
}
