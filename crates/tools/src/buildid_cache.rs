//! `ferf buildid-cache`.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use ferf_buildid_cache::{KcoreSource, Original};
use ferf_diagnostic::{Diagnostic, Sink, diagnostic};
use ferf_machine::Machine;
use ferf_recording::Recording;
use ferf_symbols::{Cache, Debuginfod};

use crate::shared::command::{Command, Context, Run};
use crate::shared::failure::{Failure, Result, failure, usage};
use crate::shared::flags::prelude::*;
use crate::shared::text::shown;
use crate::shared::{builds, clock, values};

flags! {
    struct Flags {
        add: Vec<OsString> = raw("-a, --add <file[,file...]>", "keep these files, for good"),
        update: Vec<OsString> =
            raw("-u, --update <file[,file...]>", "keep them in place of the cached copies of the same builds"),
        remove: Vec<OsString> =
            raw("-r, --remove <file[,file...]>", "remove the builds that these files are now"),
        purge: Vec<OsString> =
            raw("-p, --purge <file[,file...]>", "remove every build that was stored from these paths"),
        purge_all: bool = switch("-P, --purge-all", "remove everything"),
        list: bool = switch("-l, --list", "list what is cached"),
        missing: Option<PathBuf> =
            raw("-M, --missing <recording>", "list the builds of a recording that are not cached"),
        kcore: Option<PathBuf> =
            raw("-k, --kcore <file>", "keep the kernel's code as it runs now, from /proc/kcore or a copy of that"),
        debuginfod: Option<String> = text(
            "--debuginfod[=<urls>]",
            "fetch the debug files of what -a and -u keep from these servers (default: $DEBUGINFOD_URLS)",
        )
        .setting("buildid-cache.debuginfod"),
        force: bool =
            switch("-f, --force", "read a recording that belongs to another user; with -k, always make a new copy"),
        verbose: bool = switch("-v, --verbose", "say what is done"),
        target_ns: Option<i32> =
            value("--target-ns <pid>", "find the files as this process sees them", values::integer),
    }
}

pub const COMMAND: Command = Command {
    name: "buildid-cache",
    summary: "Manage the copies of recorded files in ~/.debug",
    action: &Run(run),
    examples: &[
        ("Keep a copy of a program before rebuilding it", "buildid-cache --add ./app"),
        ("List what the cache holds", "buildid-cache --list"),
    ],
    ..Command::USUAL
};

/// Returns the files of every use of a flag. `file://list` stands for the files on the lines of `list`.
fn files(flag: &str, values: &[OsString]) -> Result<Vec<PathBuf>> {
    let path = |bytes: &[u8]| PathBuf::from(OsStr::from_bytes(bytes));
    // Blanks around a name and commas in it count only if a file is named so.
    let split = |text: &[u8], separator: u8| -> Vec<PathBuf> {
        let items = text.split(|&byte| byte == separator).filter(|item| !item.trim_ascii().is_empty());
        items.map(|item| path(if path(item).exists() { item } else { item.trim_ascii() })).collect()
    };
    let mut files = Vec::new();
    for value in values {
        let items =
            if Path::new(value).exists() { vec![value.into()] } else { split(value.as_bytes(), b',') };
        if items.is_empty() {
            return Err(usage!("--{flag} names no file"));
        }
        for item in items {
            let Some(list) = item.as_os_str().as_bytes().strip_prefix(b"file://").map(path) else {
                files.push(item);
                continue;
            };
            let text =
                std::fs::read(&list).map_err(|cause| usage!("--{flag} {}", item.display()).because(cause))?;
            files.extend(split(text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text), b'\n'));
        }
    }
    Ok(files)
}

fn name(path: &Path) -> String {
    shown(path.as_os_str().as_bytes())
}

struct Editor<'a> {
    sink: &'a dyn Sink,
    cache: Cache,
    /// It is the root directory of `--target-ns`.
    root: Option<PathBuf>,
    debuginfod: Option<Debuginfod>,
    verbose: bool,
}

impl Editor<'_> {
    fn tell(&self, message: String) {
        if self.verbose {
            self.sink.say(format!("{message}: Ok"));
        }
    }

    fn failed(&self, cause: io::Error) -> Failure {
        let root = self.cache.root().display();
        failure!("{root}")
            .because(cause)
            .fix("make that cache writable, or name another with `ferf --buildid-dir`")
    }

    fn original(&self, path: &Path, fix: &str) -> Result<Original> {
        Original::named(path, self.root.as_deref()).map_err(|cause| failure!("{cause}").fix(fix))
    }

    fn store(&self, path: &Path, doing: &str, store: fn(&Cache, &Original) -> io::Result<()>) -> Result<()> {
        let mut original =
            self.original(path, "name a readable program or library that was linked with -Wl,--build-id")?;
        if let Some(client) = self.debuginfod.as_ref().filter(|_| !original.has_debug())
            && !client.fetch(original.id, "debuginfo").is_some_and(|debug| original.add_debug(debug))
        {
            self.sink.warn(
                diagnostic!("{} is kept without a debug file: no server gave one of its build", name(path))
                    .fix("name a server that has it with --debuginfod=URL"),
            );
        }
        store(&self.cache, &original).map_err(|cause| self.failed(cause))?;
        self.tell(format!("{doing} {} {}", original.id, name(path)));
        Ok(())
    }

    fn add(&self, path: &Path) -> Result<()> {
        self.store(path, "Adding", Cache::keep)
    }

    fn add_kcore(&self, path: &Path, force: bool) -> Result<()> {
        let failed = |cause| {
            failure!("{cause}").fix("give /proc/kcore as root, with a cache that is writable and has room")
        };
        let source = KcoreSource::open(path).map_err(failed)?;
        let message = match self.cache.same_kcore(&source).filter(|_| !force) {
            Some(directory) => format!("same kcore found in {}", name(&directory)),
            None => {
                // perf's names end in hundredths of a second.
                let time = clock::local_time(jiff::Timestamp::now().as_nanosecond(), "%Y%m%d%H%M%S%2f");
                let directory = self.cache.add_kcore(&source, &time).map_err(failed)?;
                format!("kcore added to build-id cache directory {}", name(&directory))
            }
        };
        if self.verbose {
            self.sink.say(message);
        }
        Ok(())
    }

    fn update(&self, path: &Path) -> Result<()> {
        self.store(path, "Updating", Cache::update)
    }

    fn remove(&self, path: &Path) -> Result<()> {
        let id = self.original(path, "remove what was stored from that path with --purge")?.id;
        if self.cache.remove(id).map_err(|cause| self.failed(cause))? {
            self.tell(format!("Removing {id} {}", name(path)));
        } else {
            self.sink.warn(format!("{} wasn't in the cache", name(path)));
        }
        Ok(())
    }

    fn purge(&self, path: &Path) -> Result<()> {
        let stored_as = Original::path_of(path, self.root.as_deref());
        let purged = self.cache.purge(&stored_as).map_err(|cause| self.failed(cause))?;
        purged.iter().for_each(|entry| self.tell(format!("Removing {} {}", entry.id, name(path))));
        if purged.is_empty() {
            self.sink.warn(format!("{} wasn't in the cache", name(path)));
        } else {
            self.tell(format!("Purging {}", name(path)));
        }
        Ok(())
    }

    fn purge_all(&self) -> Result<()> {
        let purged = self.cache.purge_all().map_err(|cause| self.failed(cause))?;
        purged.iter().for_each(|entry| self.tell(format!("Removing {} ({})", name(&entry.path()), entry.id)));
        self.tell("Purged all".to_owned());
        Ok(())
    }
}

fn namespace(flags: &Flags) -> Result<Option<PathBuf>> {
    let Some(pid) = flags.target_ns else { return Ok(None) };
    let root = Machine::this().root_of(pid);
    if let Err(cause) = root.metadata() {
        return Err(failure!("--target-ns {pid}")
            .because(cause)
            .fix("name a running process of yours, or run as root"));
    }
    Ok(Some(root))
}

/// Unlike a reader, this asks no server unless the flag or its setting says so.
fn debuginfod(cx: &Context, flags: &Flags) -> Option<Debuginfod> {
    let client = match flags.debuginfod.as_deref()? {
        "off" => return None,
        "" | "system" => cx.search().debuginfod,
        urls => cx.debuginfod_at(urls),
    };
    if client.is_none() {
        cx.warn(Diagnostic::new(
            "--debuginfod has no server to ask",
            "give --debuginfod=URL, or set DEBUGINFOD_URLS",
        ));
    }
    client
}

fn missing(cx: &Context, cache: &Cache, path: &Path, force: bool) -> Result<()> {
    let input = crate::shared::outputs::input_at(path);
    let mut lacking = crate::buildid_list::builds_of(cx, Recording::open(&input, force)?, false, false)?;
    lacking.retain(|build| build.id.is_some_and(|id| !cache.holds(id)));
    let mut text = Vec::new();
    builds::builds(&mut text, &lacking);
    cx.print(text)
}

fn run(cx: &Context, flags: &Flags) -> Result<ExitCode> {
    let has_files =
        [&flags.add, &flags.remove, &flags.purge, &flags.update].iter().any(|files| !files.is_empty());
    let acts = has_files || flags.purge_all || flags.missing.is_some() || flags.kcore.is_some();
    match (flags.list, acts) {
        (true, true) => {
            return Err(usage!("-l is exclusive").fix("list the cache in a command of its own"));
        }
        (false, false) => {
            return Err(usage!("nothing to do").fix("give one of -a, -u, -r, -p, -P, -k, -l and -M"));
        }
        _ => {}
    }
    let cache = cx.cache.clone().ok_or(Diagnostic::new(
        "there is no cache: its directory is /dev/null, or there is no home",
        "name one with `ferf --buildid-dir`",
    ))?;
    if flags.list {
        let (entries, mut text) = (cache.entries(), Vec::new());
        let root = cache.root().display();
        builds::entries(
            &mut text,
            &entries
                .map_err(|cause| failure!("cannot list {root}").because(cause).fix("make it readable"))?,
        );
        return cx.end_with(text);
    }
    let (added, removed) = (files("add", &flags.add)?, files("remove", &flags.remove)?);
    let (purged, updated) = (files("purge", &flags.purge)?, files("update", &flags.update)?);
    let editor = Editor {
        sink: cx,
        cache,
        root: namespace(flags)?,
        debuginfod: debuginfod(cx, flags),
        verbose: flags.verbose,
    };
    // One file's failure does not stop the others.
    let mut status = ExitCode::SUCCESS;
    let mut each = |verb: &str, files: &[PathBuf], act: &dyn Fn(&Path) -> Result<()>| {
        for file in files {
            if let Err(failure) = act(file) {
                status = failure.context(format!("Couldn't {verb} {}", name(file))).report(cx);
            }
        }
    };
    // perf's order, whatever the flags' is.
    each("add", &added, &|file| editor.add(file));
    each("remove", &removed, &|file| editor.remove(file));
    each("purge", &purged, &|file| editor.purge(file));
    if flags.purge_all {
        editor.purge_all()?;
    }
    if let Some(path) = flags.missing.clone() {
        missing(cx, &editor.cache, &path, flags.force)?;
    }
    each("update", &updated, &|file| editor.update(file));
    each("add", flags.kcore.as_slice(), &|file| editor.add_kcore(file, flags.force));
    editor.debuginfod.iter().flat_map(Debuginfod::problems).for_each(|problem| cx.warn(problem));
    Ok(status)
}
