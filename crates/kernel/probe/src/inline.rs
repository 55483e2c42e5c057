//! Probes and BPF objects that are written into `-e`.

use std::path::Path;
use std::sync::Arc;

use ferf_diagnostic::{Diagnostic, diagnostic};
use ferf_events::{Made, Recipe};
use ferf_symbols::Search;
use rustix::io::Errno;

use crate::bpf::{self, Hook};
use crate::syntax::{Place, Within};
use crate::{Choice, Error, Options, Request, Result, Target, Temporary};

/// Dropping it removes what it has made, once the events are closed.
pub struct Inline {
    temporary: Temporary,
    options: Options,
}

/// Reads `kprobe:PROBE` or `uprobe:PATH:PROBE`, or the same with `ret`. It also returns all that is before the probe.
fn parse(text: &str) -> Result<(Choice, Request, &str)> {
    let wrong = |why: Diagnostic| {
        Error::invalid(why.what, "write `kprobe:FUNC [ARG...]` or `uprobe:PATH:FUNC [ARG...]`")
    };
    let (kind, rest) = text.split_once(':').unwrap_or((text, ""));
    let kind = kind.trim().to_ascii_lowercase();
    let (choice, probe) = match rest.split_once(':') {
        _ if kind.starts_with('k') => (Choice::Kernel, rest),
        Some((path, probe)) => (Choice::Program(path.trim().into()), probe),
        None => return Err(wrong("a program's probe needs its path and a place".into())),
    };
    let mut request = Request::parse(probe).map_err(|why| wrong(why.context("cannot read the probe")))?;
    if kind.contains("ret") {
        match &mut request.place {
            Place::Function { within: within @ (Within::Entry | Within::Return), .. } => {
                *within = Within::Return
            }
            Place::Address { returns, .. } => *returns = true,
            _ => return Err(wrong(diagnostic!("a {kind} is for a whole function"))),
        }
        request.check().map_err(wrong)?;
    }
    Ok((choice, request, &text[..text.len() - probe.len()]))
}

impl Inline {
    pub fn new(search: Arc<Search>) -> Result<Inline> {
        let temporary = Temporary::new()?;
        Ok(Inline { options: Options::new(search, temporary.table.features()), temporary })
    }

    fn probe(&mut self, text: &str, notes: &mut Vec<Diagnostic>) -> Result<Vec<Made>> {
        let (choice, request, prefix) = parse(text)?;
        // An event goes by its text without the arguments, unless that stands for several.
        let words: Vec<&str> = text.split_whitespace().collect();
        let own = words[..words.len().saturating_sub(request.arguments.len())]
            .join(" ")
            .replace(" :", ":")
            .replace(": ", ":");
        let (named, several) =
            (request.event.clone(), matches!(&request.place, Place::Function { name, .. } if name.is_wild()));
        // These threads end here. Those of the usual pool would stay for the whole measurement.
        let find = || Target::open(&choice, &self.options)?.probe(request, notes);
        let found =
            rayon::ThreadPoolBuilder::new().build_scoped(|thread| thread.run(), |pool| pool.install(find));
        let probe = found.map_err(|error| {
            Error::new(Errno::AGAIN, format!("cannot start threads: {error}"), "raise `ulimit -u`")
        })??;
        let events = self.temporary.add(probe)?;
        let single = events.len() == 1 && !several;
        let made = |event: String| {
            let name = if single { named.clone().unwrap_or(own.clone()) } else { format!("{prefix}{event}") };
            Made { name, system: self.temporary.group.clone(), event }
        };
        Ok(events.into_iter().map(made).collect())
    }

    fn object(&mut self, path: &Path, notes: &mut Vec<Diagnostic>) -> Result<Vec<Made>> {
        let mut all: Vec<Made> = Vec::new();
        for (hook, program) in bpf::load(path)? {
            let events = match hook {
                Hook::Tracepoint(system, event) => {
                    vec![Made { name: format!("{system}:{event}"), system, event }]
                }
                Hook::Probe(text) => {
                    let renamed =
                        |made: Made| Made { name: format!("perf_bpf_probe:{}", made.event), ..made };
                    self.probe(&text, notes)?.into_iter().map(renamed).collect()
                }
            };
            for made in events {
                let id = self.temporary.table.tracefs.id(&made.system, &made.event).ok().flatten();
                let id = id.ok_or_else(|| {
                    Error::absent(
                        format!(
                            "{} names the tracepoint {}, which this kernel lacks",
                            path.display(),
                            made.name
                        ),
                        "see `ferf list tracepoint`",
                    )
                })?;
                let holder = ferf_capture::attach_program(id, &program).map_err(|error| {
                    Error::new(
                        Error::errno_of(&error),
                        format!("cannot attach {} to {}: {error}", path.display(), made.name),
                        "read no more of the event's fields than it has",
                    )
                })?;
                self.temporary.holders.push(holder);
                all.extend(all.iter().all(|known| known.name != made.name).then_some(made));
            }
        }
        Ok(all)
    }

    /// Makes the events of a probe, or of the programs in the BPF object at that path.
    pub fn make(&mut self, recipe: Recipe, text: &str, notes: &mut Vec<Diagnostic>) -> Result<Vec<Made>> {
        match recipe {
            Recipe::Object => self.object(Path::new(text), notes),
            Recipe::Probe => self.probe(text, notes),
        }
    }
}
