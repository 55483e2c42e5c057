//! `--cache`: probes that are kept by build id, so that they can be added without debug information.

use std::io;
use std::path::Path;

use ferf_abi::BuildId;
use ferf_buildid_cache::{Cache, CachedProbe, Original};
use ferf_diagnostic::{Diagnostic, diagnostic};
use ferf_probe::{Definition, Filter, Probe, Request, Target};

use crate::shared::command::Context;
use crate::shared::failure::{Failure, Result, failure};
use crate::shared::text::shown;

pub fn of_user<'a>(cx: &'a Context) -> Result<&'a Cache> {
    cx.cache
        .as_ref()
        .ok_or(failure!("--cache needs the build-id cache").fix("name one with `ferf --buildid-dir`"))
}

fn failed(cache: &Cache, cause: io::Error) -> Failure {
    failure!("cannot use the probes in {}", cache.root().display())
        .because(cause)
        .fix("make that cache readable and writable, or name another with `ferf --buildid-dir`")
}

/// Returns a probe's text as the cache has it: with single spaces, and with a group if it has a name. perf looks a
/// line of a function up under the name `FUNC_L3`, as if that had been typed, and a line of a file with `@` in front.
fn spelling(text: &str, request: &Request, group: &str) -> String {
    let mut text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    let start = request.event.as_ref().and_then(|_| text.find('=')).map_or(0, |at| at + 1);
    let place = text[start..].split([':', ';']).next().unwrap_or_default();
    if place.contains('.') && !place.contains(['@', ' ']) && start + place.len() < text.len() {
        text.insert(start, '@');
    }
    match (&request.event, request.name_of_line()) {
        (Some(_), _) if request.group.is_none() => format!("{group}:{text}"),
        (None, Some(event)) => format!("{group}:{event}={text}"),
        _ => text,
    }
}

/// Returns the group and the event of a probe that was given a name.
fn name(probe: &CachedProbe) -> Option<(String, String)> {
    let request = Request::parse(&probe.text).ok()?;
    request.group.zip(request.event)
}

fn is_admitted(probe: &CachedProbe, filter: &Filter) -> bool {
    match name(probe) {
        Some((group, event)) => filter.admits(&[&event, &format!("{group}:{event}")]),
        None => filter.admits(&[&probe.text]),
    }
}

/// Returns the file that a probe is in, and the probe as it is to be kept with that.
pub fn prepare(text: &str, probe: &Probe) -> Result<(Original, CachedProbe)> {
    let cannot = |why: &str| failure!("cannot cache `{text}`: {why}");
    let Some((first, owner)) = probe.definitions.first() else { return Err(cannot("it has no point")) };
    let original = match owner.as_str() {
        _ if probe.definitions.iter().any(|(_, other)| other != owner) => {
            return Err(cannot("it is in several programs").fix("name one with -x"));
        }
        "" => Original::running_kernel().ok().flatten().ok_or_else(|| {
            cannot("the kernel's build id or symbols are hidden")
                .fix("run as root, with kernel.kptr_restrict below 2")
        })?,
        file => Original::named(Path::new(file), None).map_err(|cause| {
            cannot(file).because(cause).fix("give -x or -m the path of a file that has a build id")
        })?,
    };
    let cached = CachedProbe {
        is_marker: false,
        text: spelling(text, &probe.request, &first.group),
        definitions: probe.definitions.iter().map(|(definition, _)| definition.to_string()).collect(),
    };
    Ok((original, cached))
}

/// It takes the place of a probe with the same text or name.
pub fn store(cache: &Cache, original: &Original, probe: CachedProbe) -> Result<()> {
    let own = name(&probe);
    let replace = |probes: &mut Vec<CachedProbe>| {
        probes.retain(|other| other.text != probe.text && (own.is_none() || name(other) != own));
        probes.push(probe);
    };
    cache
        .keep(original)
        .and_then(|()| cache.edit_probes(original.id, replace))
        .map_err(|cause| failed(cache, cause))
}

/// Returns whether a request means a cached probe: it has the same text, or is `%[GROUP:]EVENT` with its name.
fn is_meant(probe: &CachedProbe, text: &str, request: &Request) -> bool {
    let name = name(probe);
    match text.strip_prefix('%').and_then(|glob| Filter::parse(glob).ok()) {
        _ if probe.is_marker => false,
        Some(filter) => name.is_some() && is_admitted(probe, &filter),
        None => probe.text == spelling(text, request, name.as_ref().map_or("", |(group, _)| group)),
    }
}

/// A `Place` is a build whose cached probes can serve a request.
struct Place {
    id: BuildId,
    /// It is as [`Target::name`].
    name: String,
    is_program: bool,
}

fn places(cache: &Cache, target: &Target, by_name: bool) -> Vec<Place> {
    if !target.name.is_empty() {
        let loaded = || ferf_kallsyms::loaded_module_build_id(Path::new("/"), &target.name);
        let id = ferf_elf::build_id(Path::new(&target.name)).or_else(loaded);
        return Vec::from_iter(id.map(|id| Place {
            id,
            name: target.name.clone(),
            is_program: target.is_program(),
        }));
    }
    let kernel = ferf_kallsyms::running_kernel_build_id().map(|id| Place {
        id,
        name: String::new(),
        is_program: false,
    });
    // Like a marker, a name is found in any program that is still where it was stored from.
    let entries = if by_name { cache.entries().unwrap_or_default() } else { Vec::new() };
    let in_place = entries.into_iter().filter(|entry| ferf_elf::build_id(&entry.path()) == Some(entry.id));
    let programs = in_place.map(|entry| {
        let name = entry.path().display().to_string();
        Place { id: entry.id, is_program: !name.ends_with(".ko"), name }
    });
    kernel.into_iter().chain(programs).collect()
}

/// Returns the probe that the cache has for a request, if any. `notes` gets the cached lines that cannot be read.
pub fn find(
    cache: &Cache,
    target: &Target,
    text: &str,
    request: Request,
    notes: &mut Vec<Diagnostic>,
) -> Option<Probe> {
    let mut definitions = Vec::new();
    for place in places(cache, target, text.starts_with('%')) {
        let program = place.is_program.then_some(Path::new(&place.name));
        for probe in
            cache.probes(place.id).unwrap_or_default().iter().filter(|probe| is_meant(probe, text, &request))
        {
            let read = |line: &String| {
                let mut definition = Definition::parse(line, program)?;
                // perf keeps the final name, and naming adds this again.
                if definition.returns {
                    definition.event = definition.event.trim_end_matches("__return").to_owned();
                }
                Some((definition, place.name.clone()))
            };
            match probe.definitions.iter().map(read).collect::<Option<Vec<_>>>() {
                Some(all) => definitions.extend(all),
                None => notes.push(
                    diagnostic!("the cached probe `{}` is damaged", probe.text)
                        .fix("remove it with `probe --cache -d`"),
                ),
            }
        }
    }
    (!definitions.is_empty()).then_some(Probe { request, definitions })
}

pub fn listing(cache: &Cache, filter: Option<&Filter>) -> Result<String> {
    let mut text = String::new();
    for entry in cache.entries().map_err(|cause| failed(cache, cause))? {
        let probes = cache.probes(entry.id).map_err(|cause| failed(cache, cause))?;
        if !probes.is_empty() {
            text += &format!("{} ({}):\n", shown(entry.path().as_os_str().as_encoded_bytes()), entry.id);
        }
        let admitted = probes.iter().filter(|probe| filter.is_none_or(|filter| is_admitted(probe, filter)));
        text.extend(admitted.map(|probe| shown(&probe.text) + "\n"));
    }
    Ok(text)
}

/// Returns the texts of the probes that are removed, or that would be in a dry run.
pub fn remove(cache: &Cache, filter: &Filter, dry_run: bool) -> Result<Vec<String>> {
    let mut removed = Vec::new();
    for entry in cache.entries().map_err(|cause| failed(cache, cause))? {
        let mut doomed = cache.probes(entry.id).map_err(|cause| failed(cache, cause))?;
        doomed.retain(|probe| is_admitted(probe, filter));
        if !doomed.is_empty() && !dry_run {
            let edit = |probes: &mut Vec<CachedProbe>| probes.retain(|probe| !doomed.contains(probe));
            cache.edit_probes(entry.id, edit).map_err(|cause| failed(cache, cause))?;
        }
        removed.extend(doomed.into_iter().map(|probe| probe.text));
    }
    Ok(removed)
}
