//! Handing a page of the manual to the program that shows it.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus, Stdio};
use std::{env, fs};

use ferf_diagnostic::diagnostic;
use ferf_output::{Access, Inputs, Output};

use crate::shared::command::Context;
use crate::shared::failure::{Describe, Failure, Result, failure};

/// Returns where pages are kept. A browser or an editor opens one after ferf has ended, so they have to stay.
pub fn directory() -> Result<PathBuf> {
    let chosen = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let cache = chosen.or_else(|| Some(env::home_dir()?.join(".cache")));
    Ok(cache
        .ok_or(failure!("there is no home to keep the manual in").fix("set XDG_CACHE_HOME"))?
        .join("ferf/manual"))
}

pub fn write(path: &Path, page: &str) -> Result<()> {
    path.parent()
        .map_or(Ok(()), fs::create_dir_all)
        .and_then(|()| Output::new(path, Access::Usual, &Inputs::default()))
        .and_then(|output| output.write_whole(|file| file.write_all(page.as_bytes())))
        .map_err(|cause| {
            failure!("cannot write {}", path.display())
                .because(cause)
                .fix("set XDG_CACHE_HOME to a writable directory")
        })
}

fn code(status: ExitStatus) -> ExitCode {
    if status.success() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn not_started(command: &Command, cause: std::io::Error) -> Failure {
    failure!("cannot run {}", command.get_program().display()).because(cause)
}

fn show(command: &mut Command, fix: &str) -> Result<ExitCode> {
    command.status().map(code).map_err(|cause| not_started(command, cause).fix(fix))
}

fn setting(cx: &Context, key: &str) -> Option<String> {
    cx.config.get(key).map(|setting| setting.text()).filter(|text| !text.is_empty())
}

/// Makes a command of a user's shell line, which takes one more argument.
fn shell(line: &str) -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", &format!("{line} \"$@\""), "sh"]);
    command
}

fn through_pipe(program: &str, page: &str) -> Result<ExitCode> {
    let mut command = Command::new(program);
    let started = command.args(["-l", "-"]).stdin(Stdio::piped()).spawn();
    let mut man = started.map_err(|cause| not_started(&command, cause).fix("leave out --man"))?;
    man.stdin
        .take()
        .map_or(Ok(()), |mut pipe| pipe.write_all(page.as_bytes()))
        .describe("cannot write to man")?;
    man.wait().map(code).describe("cannot wait for man")
}

/// Shows a man page with the program of `man.viewer`.
pub fn man(cx: &Context, name: &str, page: &str) -> Result<ExitCode> {
    const FIX: &str = "install it, or change the setting man.viewer";
    let viewer = setting(cx, "man.viewer").unwrap_or("man".to_owned()).to_lowercase();
    let program =
        |viewer: &str, usual: &str| setting(cx, &format!("man.{viewer}.path")).unwrap_or(usual.to_owned());
    let stored = || {
        let path = directory()?.join(format!("man1/{name}.1"));
        write(&path, page).map(|()| path.display().to_string())
    };
    match (viewer.as_str(), setting(cx, &format!("man.{viewer}.cmd"))) {
        ("man", _) => through_pipe(&program("man", "man"), page),
        ("woman", _) => {
            let path = stored()?.replace('\\', "\\\\").replace('"', "\\\"");
            let form = format!("(woman-find-file \"{path}\")");
            show(Command::new(program("woman", "emacsclient")).args(["-e", &form]), FIX)
        }
        ("konqueror", _) => {
            // The program that opens a tab lies beside the browser.
            let mut client = PathBuf::from(program("konqueror", "kfmclient"));
            if client.ends_with("konqueror") {
                client.set_file_name("kfmclient");
            }
            show(Command::new(client).args(["newTab", &format!("man:{}", stored()?)]), FIX)
        }
        (_, Some(line)) => {
            // Such a command takes the name of a page, so the page has to be on its search path.
            let mut search = stored().and_then(|_| directory())?.into_os_string();
            search.extend([":".into(), env::var_os("MANPATH").unwrap_or_default()]);
            show(shell(&line).arg(name).env("MANPATH", search), FIX)
        }
        (_, None) => {
            cx.warn(
                diagnostic!("the man viewer `{viewer}` is unknown, so man is used")
                    .fix(format!("set man.{viewer}.cmd to its command")),
            );
            through_pipe(&program("man", "man"), page)
        }
    }
}

pub fn info(node: &str, manual: &str) -> Result<ExitCode> {
    let path = directory()?.join("ferf.info");
    write(&path, manual)?;
    show(
        Command::new("info").arg("--file").arg(path).args(["--node", node]),
        "install GNU Info, or leave out --info",
    )
}

/// Opens a page with the first of `help.browser`, `web.browser`, `$BROWSER` and the desktop's choice.
pub fn web(cx: &Context, page: &Path) -> Result<ExitCode> {
    let from_environment =
        || Some(env::var("BROWSER").ok()?.split(':').find(|line| !line.is_empty())?.to_owned());
    let chosen = setting(cx, "help.browser").or_else(|| setting(cx, "web.browser")).or_else(from_environment);
    let mut command = chosen.map_or(Command::new("xdg-open"), |line| shell(&line));
    show(command.arg(page), &format!("set help.browser, or open {} yourself", page.display()))
}
