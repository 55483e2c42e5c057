//! Finding and loading a filter. It is never unloaded, so its functions stay valid.

use std::ffi::{CStr, CString, c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use object::{Object, ObjectSymbol};

use super::interface::{Callbacks, Describe, FilterEvent, Start, Stop};
use crate::script::installed;
use crate::shared::command::Context;
use crate::shared::failure::{Result, failure};
use crate::shared::text::shown;

pub struct Library {
    pub start: Option<Start>,
    pub stop: Option<Stop>,
    pub early: Option<FilterEvent>,
    pub late: Option<FilterEvent>,
    describe: Option<Describe>,
}

fn directories() -> [PathBuf; 2] {
    [".".into(), installed::exec_path().join("dlfilters")]
}

fn check_build() -> Result<()> {
    if cfg!(target_feature = "crt-static") {
        return Err(failure!("this ferf is linked statically, so it cannot load a filter's shared library")
            .fix("build ferf with `cargo build --release`, or write the filter as a script for -s"));
    }
    Ok(())
}

/// # Safety
/// The pointer is null, or leads to a C string.
unsafe fn text(pointer: *const c_char) -> String {
    // SAFETY: The caller has promised this.
    let text = (!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer) });
    text.unwrap_or_default().to_string_lossy().into_owned()
}

impl Library {
    /// A name without a directory is looked for here, among perf's filters, and then where libraries are.
    pub fn load(name: &Path) -> Result<Library> {
        check_build()?;
        let is_bare = !name.as_os_str().as_bytes().contains(&b'/');
        let mut places = directories().into_iter().map(|directory| directory.join(name));
        let path = places.find(|path| is_bare && path.is_file()).unwrap_or_else(|| name.into());
        let path = CString::new(path.as_os_str().as_bytes()).unwrap_or_default();
        // SAFETY: The path is a C string, and the user has asked for this library's code to run.
        let handle = unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_NOW) };
        if handle.is_null() {
            // SAFETY: `dlerror` returns null or a C string.
            let cause = unsafe { text(libc::dlerror()) };
            return Err(failure!("cannot load the filter {}: {cause}", name.display())
                .fix("build it with `cc -shared -fPIC`, or choose one of `ferf script --list-dlfilters`"));
        }
        // SAFETY: The interface gives these names these types, and a null pointer is `None` of a function.
        let library = unsafe {
            let symbol = |name: &CStr| libc::dlsym(handle, name.as_ptr());
            if let Some(table) = std::ptr::NonNull::new(symbol(c"perf_dlfilter_fns")) {
                table.cast::<Callbacks>().write(super::callbacks::ALL);
            }
            Library {
                start: std::mem::transmute::<*mut c_void, Option<Start>>(symbol(c"start")),
                stop: std::mem::transmute::<*mut c_void, Option<Stop>>(symbol(c"stop")),
                early: std::mem::transmute::<*mut c_void, Option<FilterEvent>>(symbol(c"filter_event_early")),
                late: std::mem::transmute::<*mut c_void, Option<FilterEvent>>(symbol(c"filter_event")),
                describe: std::mem::transmute::<*mut c_void, Option<Describe>>(symbol(c"filter_description")),
            }
        };
        if library.early.or(library.late).is_none() && library.start.is_none() && library.stop.is_none() {
            return Err(
                failure!("{} is no filter", name.display()).fix("define and export `filter_event` in it")
            );
        }
        Ok(library)
    }

    /// Returns its short description and its long one.
    fn descriptions(&self) -> [String; 2] {
        let mut long = std::ptr::null();
        // SAFETY: The function has the interface's type, and gives null or a C string for each.
        let describe = |describe: Describe| unsafe { [text(describe(&raw mut long)), text(long)] };
        self.describe.map(describe).unwrap_or_default()
    }
}

/// Loading a library runs its code, so a list loads only those that are filters.
fn is_filter(path: &Path) -> bool {
    let is_library = path.extension().is_some_and(|extension| extension == "so") && path.is_file();
    let bytes = is_library.then(|| std::fs::read(path).ok()).flatten().unwrap_or_default();
    object::File::parse(&*bytes).is_ok_and(|file| {
        let mut defined = file.dynamic_symbols().filter(ObjectSymbol::is_definition);
        defined.any(|symbol| matches!(symbol.name(), Ok("filter_event" | "filter_event_early")))
    })
}

pub fn list(cx: &Context, is_verbose: bool) -> Result<ExitCode> {
    check_build()?;
    let mut text = String::from("List of available dlfilters:\n");
    for directory in directories() {
        let entries = directory.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        for path in std::collections::BTreeSet::from_iter(entries.filter(|path| is_filter(path))) {
            let [short, long] = match Library::load(&path) {
                Ok(library) => library.descriptions(),
                Err(failure) => {
                    cx.warn(failure.diagnostic);
                    continue;
                }
            };
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            text += &format!("  {:<36} {}\n", shown(&*name), shown(&short));
            text.extend(
                long.lines().filter(|_| is_verbose).map(|line| format!("{:39}{}\n", "", shown(line))),
            );
        }
    }
    cx.end_with(text)
}
