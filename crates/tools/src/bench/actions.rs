//! What the levels of `bench` do: list their children, run one benchmark, or run several.

use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Once};

use ferf_diagnostic::{Diagnostic, diagnostic};

use super::{COLLECTIONS, children_of};
use crate::shared::command::{Action, Context};
use crate::shared::failure::Result;
use crate::shared::flags::prelude::*;
use crate::shared::flags::{Flag, FlagSet, Parsed};
use crate::shared::values;

flags! {
    struct Common {
        is_simple: Option<bool> = value(
            "-f, --format <default|simple>",
            "`simple` prints only the result, for a script",
            |text| values::one_of(text, &[("default", false), ("simple", true)]),
        ),
        repeat: Option<u32> =
            value("-r, --repeat <n>", "rounds of futex wake, wake-parallel and requeue (default: 10)", positive),
    }
}

/// Parses a count that the kernel can take as an `int`.
pub fn natural(text: &str) -> Result<u32, Diagnostic> {
    let number = values::count(text)?;
    i32::try_from(number).map(i32::cast_unsigned).map_err(|_| diagnostic!("expected at most {}", i32::MAX))
}

pub fn positive(text: &str) -> Result<u32, Diagnostic> {
    Some(natural(text)?).filter(|&number| number > 0).ok_or("expected at least 1".into())
}

static INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// A `Bench` is what every benchmark is given besides its own flags.
pub struct Bench<'a> {
    pub cx: &'a Context<'a>,
    pub is_simple: bool,
    pub rounds: u32,
}

impl<'a> Bench<'a> {
    fn new(cx: &'a Context<'a>, common: &Common) -> Bench<'a> {
        ferf_capture::raise_file_limit();
        Bench { cx, is_simple: common.is_simple.unwrap_or(false), rounds: common.repeat.unwrap_or(10) }
    }

    pub fn line(&self, text: impl AsRef<str>) -> Result<()> {
        self.cx.print(format!("{}\n", text.as_ref()))
    }

    /// Prints a line that the simple format leaves out.
    pub fn comment(&self, text: impl AsRef<str>) -> Result<()> {
        if self.is_simple { Ok(()) } else { self.line(text) }
    }

    /// From now on, Ctrl-C ends the benchmark with its results so far.
    pub fn catch_interrupt(&self) {
        static CAUGHT: Once = Once::new();
        // If this fails, Ctrl-C still ends the process.
        CAUGHT.call_once(|| _ = signal_hook::flag::register(libc::SIGINT, INTERRUPTED.clone()));
    }

    pub fn is_interrupted(&self) -> bool {
        INTERRUPTED.load(Relaxed)
    }

    /// Gives the tasks a name such as `sched-pipe`, by which a profile of the benchmark finds them.
    fn name_tasks(&self, benchmark: &str) {
        if let Ok(name) = std::ffi::CString::new(benchmark.replace('/', "-")) {
            let _ = rustix::thread::set_name(&name);
        }
    }
}

/// The common flags stand before a collection's name, and benchmarks use their letters for other things.
fn inherited() -> Table<Common> {
    all::<Common>().without_letters().only_inherited()
}

fn filled<T: Default + 'static>(table: Table<T>, cx: &Context, parsed: &Parsed) -> Result<T> {
    let mut flags = T::default();
    table.fill(&mut flags, parsed, &cx.config, cx).map(|()| flags)
}

/// `Listing` prints the children of the command that it names.
pub struct Listing(pub &'static str);

impl Action for Listing {
    fn flags(&self) -> Vec<Flag> {
        if self.0 == "bench" { all::<Common>() } else { inherited() }.flags()
    }

    fn run(&self, cx: &Context, parsed: &Parsed) -> Option<Result<ExitCode>> {
        let mut text = match self.0.strip_prefix("bench ") {
            Some(name) => format!("\n        # List of available benchmarks for collection '{name}':\n\n"),
            None => format!(
                "Usage: \n\t{} bench [<common options>] <collection> <benchmark> [<options>]\n\n        \
                 # List of all available benchmark collections:\n\n",
                cx.program
            ),
        };
        text.extend(
            children_of(self.0).iter().map(|child| format!("{:>14}: {}\n", child.word(), child.summary)),
        );
        Some(filled(inherited(), cx, parsed).and_then(|_| cx.end_with(text + "\n")))
    }
}

/// `Single` runs one benchmark, whose name is like `sched/pipe`.
pub struct Single<F>(pub &'static str, pub fn(&Bench, &F) -> Result<()>);

impl<F: FlagSet> Single<F> {
    fn table() -> Table<(Common, F)> {
        Table::<(Common, F)>::default()
            .with_field(inherited(), |both| &mut both.0)
            .with_field(all(), |both| &mut both.1)
    }
}

impl<F: FlagSet> Action for Single<F> {
    fn flags(&self) -> Vec<Flag> {
        Self::table().flags()
    }

    fn run(&self, cx: &Context, parsed: &Parsed) -> Option<Result<ExitCode>> {
        Some(filled(Self::table(), cx, parsed).and_then(|(common, flags)| {
            let bench = Bench::new(cx, &common);
            bench.comment(format!("# Running '{}' benchmark:", self.0))?;
            bench.name_tasks(self.0);
            self.1(&bench, &flags).map(|()| ExitCode::SUCCESS)
        }))
    }
}

type WithDefaults = fn(&Bench) -> Result<()>;

/// `All` runs a collection's benchmarks. One that fails is reported, and the others still run.
pub struct All(pub &'static [(&'static str, WithDefaults)]);

impl Action for All {
    fn flags(&self) -> Vec<Flag> {
        inherited().flags()
    }

    fn run(&self, cx: &Context, parsed: &Parsed) -> Option<Result<ExitCode>> {
        Some(filled(inherited(), cx, parsed).and_then(|common| {
            let (bench, mut status) = (Bench::new(cx, &common), ExitCode::SUCCESS);
            for (name, run) in self.0.iter().take_while(|_| !bench.is_interrupted()) {
                bench.line(format!("# Running {name} benchmark..."))?;
                bench.name_tasks(name);
                if let Err(failure) = run(&bench) {
                    status = failure.report(cx);
                }
                bench.line("")?;
            }
            Ok(status)
        }))
    }
}

/// `Everything` runs the `all` of each collection.
pub struct Everything;

impl Action for Everything {
    fn flags(&self) -> Vec<Flag> {
        inherited().flags()
    }

    fn run(&self, cx: &Context, parsed: &Parsed) -> Option<Result<ExitCode>> {
        let mut each = COLLECTIONS.into_iter().filter_map(|collection| collection.children.last());
        Some(each.try_fold(ExitCode::SUCCESS, |earlier, all| {
            all.run(cx, parsed).map(|status| if status == ExitCode::SUCCESS { earlier } else { status })
        }))
    }
}
