//! Why generated code has no names, and the flag that its runtime lacked.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ptr;

use ferf_diagnostic::{Diagnostic, Sink, diagnostic};
use ferf_jit::{Dump, Runtime};
use ferf_samples::{JitProcess, ObjectId, Session};
use ferf_symbols::{Missing, Object, Source};

use super::wording::{Shown, listed, share_text};

/// Speaks of generated code, and takes the objects that need no further word out of `objects`.
pub fn explain(sink: &dyn Sink, session: &Session, objects: &mut Vec<(ObjectId, &Object)>, shown: &Shown) {
    let verbose = shown.verbose;
    let unwound = session.recording().metadata.events.iter().any(|event| event.attr.was_unwound());
    let processes: Vec<JitProcess> = session.jit_processes().collect();
    let (mut explained, mut lacking) = (HashSet::new(), BTreeMap::<Runtime, BTreeSet<i32>>::new());
    let mut troubles = BTreeMap::<(String, String), Vec<&Dump>>::new();
    for process in &processes {
        let is_nameless =
            |arena: &&&Object| matches!(arena.missing(), Some(Missing::NoJitMap | Missing::NotFound));
        let nameless: Vec<&Object> = process.arenas.iter().filter(is_nameless).copied().collect();
        for (dump, layers) in &process.dumps {
            let used = layers.iter().any(|layer| layer.is_loaded());
            if used && verbose {
                sink.say(format!("symbols loaded for {}", String::from_utf8_lossy(&dump.path)));
            }
            if let Some(trouble) = trouble(dump).filter(|_| used || !nameless.is_empty()) {
                troubles.entry((trouble.what, trouble.fix)).or_default().push(dump);
            }
        }
        // Python generates no code unless it is asked to, so what is nameless there is not its own.
        let runtime = runtime(process).filter(|runtime| !matches!(runtime, Runtime::Python { .. }));
        match runtime {
            _ if nameless.is_empty() => continue,
            _ if has_dump(process) || was_read(session, process) => {}
            Some(runtime) if !session.has_jit_map(process) => {
                _ = lacking.entry(runtime).or_default().insert(process.pid)
            }
            _ => continue,
        }
        explained.extend(nameless.into_iter().map(ptr::from_ref));
    }
    objects.retain(|&(_, object)| {
        !matches!(object.source, Source::JitDump(_)) && !explained.contains(&ptr::from_ref(object))
    });

    for ((what, fix), dumps) in troubles {
        sink.warn(
            Diagnostic::new(what, fix)
                .context(listed(dumps.iter().map(|dump| String::from_utf8_lossy(&dump.path)), verbose)),
        );
    }
    for (runtime, pids) in lacking {
        let resolver = session.resolver();
        let is_theirs = |id| matches!(resolver.object(id).source, Source::Jit(pid) if pids.contains(&pid));
        sink.warn(
            diagnostic!(
                "the code that {} compiled has no names, because it wrote no map file and no dump (pid {}; \
                 {})",
                runtime.name(),
                listed(pids.iter(), verbose),
                share_text(&resolver, shown.unresolved.share_of(is_theirs))
            )
            .fix(runtime.advice(pids.first().copied().unwrap_or_default(), unwound).unwrap_or_default()),
        );
    }
    if let Some((runtime, pid)) = python_without_its_flag(session, &processes)
        && let Some(advice) = runtime.advice(pid, unwound)
    {
        sink.warn(
            diagnostic!(
                "call chains show Python's interpreter but not its functions, because it wrote no map file \
                 and no dump"
            )
            .fix(advice),
        );
    }
}

fn runtime(process: &JitProcess) -> Option<Runtime> {
    Runtime::of(process.runtimes.iter().map(|object| &*object.path))
}

/// Returns whether the recorder has read the functions of the process's runtime.
fn was_read(session: &Session, process: &JitProcess) -> bool {
    process.runtimes.iter().any(|object| session.has_functions_of(object))
}

fn has_dump(process: &JitProcess) -> bool {
    process.injected || !process.dumps.is_empty()
}

/// Returns what is wrong with a dump, and the fix.
pub fn trouble(dump: &Dump) -> Option<Diagnostic> {
    match (&dump.header, dump.flaw) {
        (Err(why), _) => Some(diagnostic!("no symbols, because {why}").fix(why.fix())),
        (_, Some(offset)) => Some(
            diagnostic!(
                "some code may have no names, because the record at offset {offset:#x} is damaged or cut \
                 short"
            )
            .fix("read the recording after the process has exited normally"),
        ),
        _ => None,
    }
}

/// Python's functions are only ever callers, so they matter only with call chains. Whoever gave the flag to one
/// Python knows of it, and is not told about the others.
fn python_without_its_flag(session: &Session, processes: &[JitProcess]) -> Option<(Runtime, i32)> {
    let has_chains = session.recording().metadata.events.iter().any(|event| event.has_call_chains());
    let pythons = || {
        let all = processes.iter().filter_map(|process| Some((runtime(process)?, process)));
        all.filter(|(runtime, _)| has_chains && matches!(runtime, Runtime::Python { .. }))
    };
    let was_sampled = |object: &&Object| object.is_loaded() || object.missing().is_some();
    let (runtime, sampled) = pythons().find(|(_, process)| process.runtimes.iter().any(was_sampled))?;
    let flagged = pythons()
        .any(|(_, process)| has_dump(process) || session.has_jit_map(process) || was_read(session, process));
    (!flagged).then_some((runtime, sampled.pid))
}
