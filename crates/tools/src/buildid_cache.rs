//! `ferf buildid-cache`.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, bail};
use ferf_machine::Machine;
use ferf_recording::Recording;
use ferf_symbols::{Cache, Original};

use crate::buildid_list::text as builds;
use crate::flags::{Arguments, Command, Operands, switch, valued};
use crate::shared::failure::{self, usage};
use crate::shared::text::shown;
use crate::shared::{terminal, values};

pub const COMMAND: Command = Command {
    name: "buildid-cache",
    summary: "Manage the copies of recorded files in ~/.debug",
    operands: Operands::None,
    flags: &[&[
        valued('a', "add", "file[,file...]", "keep these files, for good"),
        valued('u', "update", "file[,file...]", "keep them in place of the cached copies of the same builds"),
        valued('r', "remove", "file[,file...]", "remove the builds that these files are now"),
        valued('p', "purge", "file[,file...]", "remove every build that was stored from these paths"),
        switch('P', "purge-all", "remove everything"),
        switch('l', "list", "list what is cached"),
        valued('M', "missing", "recording", "list the builds of a recording that are not cached"),
        switch('f', "force", "read a recording that belongs to another user"),
        switch('v', "verbose", "say what is done"),
        valued(' ', "target-ns", "pid", "find the files as this process sees them"),
    ]],
    absent: "k:kcore debuginfod",
    run,
};

/// The files of every use of a flag. `file://list` stands for the files on the lines of `list`.
fn files(arguments: &Arguments, flag: &'static str) -> Result<Vec<PathBuf>> {
    let path = |bytes: &[u8]| PathBuf::from(OsStr::from_bytes(bytes));
    // Blanks around a name and commas in it count only if a file is named so.
    let split = |text: &[u8], separator: u8| -> Vec<PathBuf> {
        let items = text.split(|&byte| byte == separator).filter(|item| !item.trim_ascii().is_empty());
        items.map(|item| path(if path(item).exists() { item } else { item.trim_ascii() })).collect()
    };
    let mut files = Vec::new();
    for value in arguments.all(flag).filter_map(|given| given.value.as_deref()) {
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
                std::fs::read(&list).map_err(|cause| usage!("--{flag} {}: {cause}", item.display()))?;
            files.extend(split(text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text), b'\n'));
        }
    }
    Ok(files)
}

fn name(path: &Path) -> String {
    shown(path.as_os_str().as_bytes())
}

struct Editor {
    cache: Cache,
    /// The root directory of `--target-ns`.
    root: Option<PathBuf>,
    verbose: bool,
}

impl Editor {
    fn tell(&self, message: String) {
        if self.verbose {
            terminal::say(format!("{message}: Ok"));
        }
    }

    fn failed(&self, cause: io::Error) -> anyhow::Error {
        let root = self.cache.root().display();
        anyhow!(
            "{root}: {cause}\n   fix: make that cache writable, or name another with `ferf --buildid-dir`"
        )
    }

    fn original(&self, path: &Path, fix: &str) -> Result<Original> {
        Original::named(path, self.root.as_deref()).map_err(|cause| anyhow!("{cause}\n   fix: {fix}"))
    }

    fn store(&self, path: &Path, doing: &str, store: fn(&Cache, &Original) -> io::Result<()>) -> Result<()> {
        let original =
            self.original(path, "name a readable program or library that was linked with -Wl,--build-id")?;
        store(&self.cache, &original).map_err(|cause| self.failed(cause))?;
        self.tell(format!("{doing} {} {}", original.id, name(path)));
        Ok(())
    }

    fn add(&self, path: &Path) -> Result<()> {
        self.store(path, "Adding", Cache::keep)
    }

    fn update(&self, path: &Path) -> Result<()> {
        self.store(path, "Updating", Cache::update)
    }

    fn remove(&self, path: &Path) -> Result<()> {
        let id = self.original(path, "remove what was stored from that path with --purge")?.id;
        if self.cache.remove(id).map_err(|cause| self.failed(cause))? {
            self.tell(format!("Removing {id} {}", name(path)));
        } else {
            terminal::warn(format!("{} wasn't in the cache", name(path)));
        }
        Ok(())
    }

    fn purge(&self, path: &Path) -> Result<()> {
        let stored_as = Original::path_of(path, self.root.as_deref());
        let purged = self.cache.purge(&stored_as).map_err(|cause| self.failed(cause))?;
        purged.iter().for_each(|entry| self.tell(format!("Removing {} {}", entry.id, name(path))));
        if purged.is_empty() {
            terminal::warn(format!("{} wasn't in the cache", name(path)));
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

fn namespace(arguments: &Arguments) -> Result<Option<PathBuf>> {
    let Some(pid) = arguments.read("target-ns", values::integer)? else { return Ok(None) };
    let root = Machine::this().root_of(pid);
    if let Err(cause) = root.metadata() {
        bail!("--target-ns {pid}: {cause}\n   fix: name a running process of yours, or run as root");
    }
    Ok(Some(root))
}

fn missing(cache: &Cache, path: &Path, force: bool) -> Result<()> {
    let input = crate::shared::reading::input_at(path);
    let mut lacking = crate::buildid_list::builds_of(Recording::open(&input, force)?, false, false)?;
    lacking.retain(|build| build.id.is_some_and(|id| !cache.holds(id)));
    let mut text = Vec::new();
    builds::builds(&mut text, &lacking);
    terminal::print(text)
}

fn run(arguments: &Arguments) -> Result<ExitCode> {
    let acts = ["add", "remove", "purge", "purge-all", "missing", "update"]
        .into_iter()
        .any(|flag| arguments.on(flag));
    match (arguments.on("list"), acts) {
        (true, true) => {
            return Err(usage!("-l is exclusive\n   fix: list the cache in a command of its own"));
        }
        (false, false) => {
            return Err(usage!("nothing to do\n   fix: give one of -a, -u, -r, -p, -P, -l and -M"));
        }
        _ => {}
    }
    let cache = Cache::of_user().context(
        "there is no cache: its directory is /dev/null, or there is no home\n   fix: name one with `ferf --buildid-dir`",
    )?;
    if arguments.on("list") {
        let (entries, mut text) = (cache.entries(), Vec::new());
        let root = cache.root().display();
        builds::entries(
            &mut text,
            &entries.map_err(|cause| anyhow!("cannot list {root}: {cause}\n   fix: make it readable"))?,
        );
        return terminal::end_with(text);
    }
    let [added, removed, purged, updated] =
        ["add", "remove", "purge", "update"].map(|flag| files(arguments, flag));
    let (added, removed, purged, updated) = (added?, removed?, purged?, updated?);
    let editor = Editor { cache, root: namespace(arguments)?, verbose: arguments.on("verbose") };
    // One file's failure does not stop the others.
    let mut status = ExitCode::SUCCESS;
    let mut each = |verb: &str, files: &[PathBuf], act: fn(&Editor, &Path) -> Result<()>| {
        for file in files {
            if let Err(error) = act(&editor, file).with_context(|| format!("Couldn't {verb} {}", name(file)))
            {
                status = failure::report(&error);
            }
        }
    };
    // perf's order, whatever the flags' is.
    each("add", &added, Editor::add);
    each("remove", &removed, Editor::remove);
    each("purge", &purged, Editor::purge);
    if arguments.on("purge-all") {
        editor.purge_all()?;
    }
    if let Some(path) = arguments.path("missing") {
        missing(&editor.cache, &path, arguments.on("force"))?;
    }
    each("update", &updated, Editor::update);
    Ok(status)
}
