//! Scripts that go by a name: `script -l`, `script record`, `script report`, and both at once.
//!
//! An installed script has two shell scripts, `NAME-record` and `NAME-report`, which call `perf`. They run with a
//! directory at the front of `PATH` in which that name leads to ferf.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::built_in::{self, BUILT_IN};
use crate::shared::command::{self, Context};
use crate::shared::failure::{Describe, Result, failure, usage};
use crate::shared::paths::own_binary;
use crate::shared::text::shown;

pub const EXEC_PATH: &str = "PERF_EXEC_PATH";
/// Distributions install perf's scripts below one of these.
const USUAL_EXEC_PATHS: [&str; 2] = ["/usr/libexec/perf-core", "/usr/lib/perf-core"];

pub fn exec_path() -> PathBuf {
    let usual = || USUAL_EXEC_PATHS.into_iter().find(|path| Path::new(path).join("scripts").is_dir());
    let chosen = std::env::var_os(EXEC_PATH).filter(|path| !path.is_empty());
    chosen.map_or_else(|| usual().unwrap_or(USUAL_EXEC_PATHS[0]).into(), PathBuf::from)
}

/// Ctrl-C reaches the children too, and ferf waits for what they then print. The flag says that it has come.
pub fn outlive_interrupt() -> Result<Arc<AtomicBool>> {
    let interrupted = Arc::default();
    signal_hook::flag::register(libc::SIGINT, Arc::clone(&interrupted)).describe("cannot handle Ctrl-C")?;
    Ok(interrupted)
}

fn wrappers(language: &str) -> PathBuf {
    exec_path().join("scripts").join(language).join("bin")
}

/// `step` is `record` or `report`.
fn wrapper(name: &str, step: &str) -> Option<PathBuf> {
    Some(wrappers("python").join(format!("{name}-{step}"))).filter(|path| path.is_file())
}

/// Returns what a comment such as `# args: [comm]` says in a script's `NAME-report`.
fn comment(name: &str, label: &str) -> String {
    let text =
        wrapper(name, "report").and_then(|path| std::fs::read_to_string(path).ok()).unwrap_or_default();
    let mut comments = text.lines().filter_map(|line| line.trim().strip_prefix('#'));
    comments.find_map(|comment| comment.trim().strip_prefix(label)).unwrap_or("").trim().to_owned()
}

pub fn list(cx: &Context) -> Result<ExitCode> {
    let built_in = BUILT_IN.iter().map(|script| (script.name.to_owned(), script.summary.to_owned()));
    let mut scripts = BTreeMap::from_iter(built_in);
    for entry in wrappers("python").read_dir().into_iter().flatten().flatten() {
        if let Some(name) = entry.file_name().to_string_lossy().strip_suffix("-report") {
            scripts.insert(name.to_owned(), comment(name, "description:"));
        }
    }
    let lines = scripts.iter().map(|(name, summary)| {
        format!("  {:<36} {}\n", shown(format!("{name} {}", comment(name, "args:"))), shown(summary))
    });
    cx.end_with(format!("List of available trace scripts:\n{}", String::from_iter(lines)))
}

fn is_known(name: &str) -> Result<bool> {
    let is_known =
        wrapper(name, "report").or(wrapper(name, "record")).is_some() || built_in::named(name).is_some();
    if !is_known && wrappers("perl").join(format!("{name}-report")).is_file() {
        super::python::refuse_perl("perl")?;
    }
    Ok(is_known)
}

fn check_known(name: &str) -> Result<()> {
    if is_known(name)? {
        return Ok(());
    }
    Err(usage!("there is no script named '{name}'")
        .seen(format!("scripts are looked for in {}", wrappers("python").display()))
        .fix("list them with `ferf script -l`, name a recording with -i, or name a script's file with -s"))
}

/// A `Launcher` makes commands for which `perf` is ferf.
struct Launcher {
    directory: tempfile::TempDir,
}

impl Launcher {
    fn new() -> Result<Launcher> {
        let (binary, directory) = (own_binary()?, tempfile::Builder::new().prefix("ferf-script-").tempdir());
        let linked = directory.and_then(|directory| {
            std::os::unix::fs::symlink(binary, directory.path().join("perf")).map(|()| Launcher { directory })
        });
        linked.map_err(|cause| {
            failure!("cannot make a directory for the script")
                .because(cause)
                .fix("set TMPDIR to a directory that can be written")
        })
    }

    fn shell(&self, wrapper: &Path) -> Command {
        let mut path = OsString::from(self.directory.path());
        path.push(":");
        path.push(std::env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into()));
        let mut command = Command::new("/bin/sh");
        command.arg(wrapper).env("PATH", path).env(EXEC_PATH, exec_path());
        command
    }

    /// As in perf, the whole machine is recorded unless `words` name something else.
    fn record(&self, cx: &Context, name: &str, words: &[OsString], to_pipe: bool) -> Result<Command> {
        let parsed = command::find(cx.commands, cx.program, "record")?.grammar().parse(words)?;
        let has_target = parsed.is_none_or(|parsed| {
            !parsed.operands.is_empty()
                || parsed.given.iter().any(|given| given.name.is_among("pid tid uid cpu all-cpus"))
        });
        let mut command = match wrapper(name, "record") {
            Some(wrapper) => self.shell(&wrapper),
            None => {
                let mut command = Command::new(own_binary()?);
                command.arg("record").args(built_in::named(name).map_or(&[][..], |script| script.record));
                command
            }
        };
        command
            .args((!has_target).then_some("-a"))
            .args(if to_pipe { &["-q", "-o", "-"][..] } else { &[] })
            .args(words);
        Ok(command)
    }

    fn report(&self, name: &str, words: &[OsString]) -> Result<Command> {
        let is_replaced = built_in::named(name).is_some_and(|script| script.replaces_installed(words));
        if let Some(wrapper) = wrapper(name, "report").filter(|_| !is_replaced) {
            let mut command = self.shell(&wrapper);
            command.args(words);
            return Ok(command);
        }
        let script = built_in::named(name).ok_or_else(|| failure!("the script '{name}' only records"))?;
        let mut command = Command::new(own_binary()?);
        command.args(script.report(words)?);
        Ok(command)
    }
}

fn exit_code(status: ExitStatus) -> ExitCode {
    ExitCode::from(status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0)) as u8)
}

/// Records into a pipe, from which the script reads. Its required arguments come first, and then `record`'s.
fn live(cx: &Context, launcher: &Launcher, name: &str, words: &[OsString]) -> Result<ExitCode> {
    let usage = comment(name, "args:");
    let own = if name.ends_with("top") { words.len() } else { usage.matches('<').count() };
    let (own, for_record) =
        words.split_at_checked(own).ok_or_else(|| usage!("the script '{name}' needs {usage}"))?;
    let mut report = launcher.report(name, &[own, &["-i".into(), "-".into()]].concat())?;
    let mut record = launcher.record(cx, name, for_record, true)?;
    let mut recorder = record.stdout(Stdio::piped()).spawn().describe("cannot start recording")?;
    let reported = report.stdin(recorder.stdout.take().expect("it is piped")).status();
    // The command holds the pipe open, and the recorder would wait for it to be read.
    drop(report);
    let recorded = recorder.wait().describe("cannot wait for the recorder")?;
    let reported = reported.describe("cannot start the script")?;
    Ok(exit_code(if reported.success() && recorded.code().is_some() { recorded } else { reported }))
}

/// `words` are those from the first operand on.
pub fn run(cx: &Context, words: &[OsString]) -> Result<ExitCode> {
    let text = |index| words.get(index).map(|word: &OsString| word.to_string_lossy().trim().to_owned());
    let (first, name) = (text(0).unwrap_or_default(), text(1).unwrap_or_default());
    let is_step = |step: &str| first.len() >= 3 && step.starts_with(&first);
    let launcher = Launcher::new()?;
    outlive_interrupt()?;
    let mut command = if is_step("record") && is_known(&name)? {
        launcher.record(cx, &name, &words[2..], false)?
    } else if is_step("record") {
        let mut command = Command::new(own_binary()?);
        command.arg("record").args(&words[1..]);
        command
    } else if is_step("report") && name.is_empty() {
        return Err(
            usage!("`script report` needs the name of a script").fix("list them with `ferf script -l`")
        );
    } else if is_step("report") {
        check_known(&name)?;
        launcher.report(&name, &words[2..])?
    } else {
        check_known(&first)?;
        return live(cx, &launcher, &first, &words[1..]);
    };
    command.status().map(exit_code).describe("cannot start the script")
}
