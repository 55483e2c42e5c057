//! Why code has no name or no source line, and what would give it one.

use std::collections::HashSet;
use std::path::Path;

use ferf_diagnostic::{Diagnostic, Sink, diagnostic};
use ferf_samples::{ObjectId, Resolver, Session, Share};
use ferf_symbols::{Missing, Object, Source};

use super::wording::{Shown, listed, share_text};

/// Without `-v`, the objects after this many get one line together, unless they matter.
const MAX_LINES: usize = 8;

fn path(object: &Object) -> String {
    String::from_utf8_lossy(&object.path).into_owned()
}

pub(super) fn explain(sink: &dyn Sink, session: &Session, shown: &Shown) {
    let resolver = session.resolver();
    for problem in resolver.search().debuginfod.iter().flat_map(|client| client.problems()) {
        sink.warn(problem);
    }
    let mut objects: Vec<(ObjectId, &Object)> = resolver.object_ids().zip(resolver.objects()).collect();
    super::runtimes::explain(sink, session, &mut objects, shown);
    unnamed(sink, &resolver, &objects, shown);
    if let count @ 1.. = shown.unresolved.in_unknown_guest_code {
        sink.warn(diagnostic!("{count} samples in a guest's kernel are in no code that is known").fix(
            "give copies of that guest's /proc/kallsyms and /proc/modules with --guestkallsyms and --guestmodules",
        ));
    }
    let mut objects: Vec<&Object> =
        objects.into_iter().map(|(_, object)| object).filter(|object| object.is_loaded()).collect();
    objects.sort_by_key(|object| &object.path);
    if shown.verbose {
        objects.iter().for_each(|object| sink.say(format!("symbols loaded for {}", path(object))));
    }
    let only = |wanted: fn(&Object) -> bool| {
        objects.iter().copied().filter(|object| wanted(object)).collect::<Vec<_>>()
    };
    let lineless = only(|object| {
        !matches!(object.source, Source::Vdso | Source::Vdso32 | Source::Jit(_) | Source::Generated)
            && object.lacks_lines()
    });
    let (fileless, lineless): (Vec<_>, Vec<_>) =
        lineless.into_iter().partition(|object| object.missing_file().is_some());
    for (object, why) in
        fileless.iter().filter(|_| shown.lines).filter_map(|object| Some((object, object.missing_file()?)))
    {
        sink.warn(Diagnostic::new(format!("{}: no source lines, because {why}", path(object)), why.fix()));
    }
    if shown.lines && !lineless.is_empty() {
        sink.warn(
            diagnostic!(
                "{}: no source lines, because there is no debug information",
                listed(lineless.into_iter().map(path), shown.verbose)
            )
            .fix("build with -g, install the debug symbols, or set DEBUGINFOD_URLS"),
        );
    }
    let ambiguous = only(Object::has_shown_ambiguous_name);
    if !ambiguous.is_empty() {
        sink.warn(
            diagnostic!(
                "{}: some names list several functions, because the runtime reused their addresses and a \
                 map has no times",
                listed(ambiguous.into_iter().map(path), shown.verbose)
            )
            .fix(
                "record with `ferf record`, which notes when each line appears, or have the runtime write \
                 a dump, as with `node --perf-prof`",
            ),
        );
    }
    let mut unchecked = only(|object| {
        object.source == Source::File && object.build_id.is_none() && !object.has_stored_names()
    });
    unchecked.retain(|object| object.identity.inode.is_none() || resolver.search().symfs.is_some());
    let here = resolver.metadata.is_from_this_host();
    if !unchecked.is_empty() && !here {
        sink.warn(
            diagnostic!(
                "{}: names may be wrong, because the recording is not known to be from this host and has \
                 no build id to check",
                listed(unchecked.into_iter().map(path), shown.verbose)
            )
            .fix("make sure that these are the recorded builds, or give those with --symfs"),
        );
    }
}

/// Writes a line for each object that samples have no name in, the one with the most first.
fn unnamed(sink: &dyn Sink, resolver: &Resolver, objects: &[(ObjectId, &Object)], shown: &Shown) {
    let shares = shown.unresolved.shares();
    let mut lacking: Vec<(Share, ObjectId, &Object, Option<&Missing>)> = (objects.iter())
        .map(|&(id, object)| (shares.get(&id).copied().unwrap_or_default(), id, object, object.missing()))
        // The vDSO has no debug file to install, and a sample or two in any library's stubs needs no word.
        .filter(|&(share, _, object, why)| {
            why.is_some()
                || (object.source == Source::File
                    && object.is_stripped()
                    && share.percent >= if shown.verbose { f64::MIN_POSITIVE } else { 0.1 })
        })
        .collect();
    lacking.sort_by(|a, b| b.0.percent.total_cmp(&a.0.percent).then_with(|| a.2.path.cmp(&b.2.path)));
    let count = lacking
        .iter()
        .zip(0..)
        .take_while(|((share, ..), index)| shown.verbose || *index < MAX_LINES || share.percent >= 1.0)
        .count();
    let (told, rest) = lacking.split_at(count);
    let stripped = |why: Option<&Missing>| why.is_none_or(|why| *why == Missing::Stripped);
    let paths: Vec<String> =
        told.iter().filter(|&&(.., why)| stripped(why)).map(|(.., object, _)| path(object)).collect();
    let mut installs = ferf_machine::Machine::this()
        .debug_packages(&paths.iter().map(Path::new).collect::<Vec<_>>())
        .into_iter();
    for &(share, _, object, why) in told {
        let cause = why
            .map_or("only its exported functions have names, because it is stripped".to_owned(), |why| {
                format!("no symbols, because {why}")
            });
        let install = stripped(why).then(|| installs.next()).flatten().flatten();
        let fix = why.unwrap_or(&Missing::Stripped).fix().to_owned()
            + &install.map_or(String::new(), |command| format!(": {command}"));
        let share = if shown.unresolved.is_empty() {
            String::new()
        } else {
            format!(" ({})", share_text(resolver, share))
        };
        sink.warn(diagnostic!("{}: {cause}{share}", path(object)).fix(fix));
    }
    if !rest.is_empty() {
        let ids: HashSet<ObjectId> = rest.iter().map(|&(_, id, ..)| id).collect();
        let share = share_text(resolver, shown.unresolved.share_of(|id| ids.contains(&id)));
        sink.warn(format!("{} more objects lack symbols ({share}); -v lists them", rest.len()));
    }
}
