//! What to trace, and the settings that this takes.

use ferf_diagnostic::diagnostic;
use ferf_machine::Machine;

use crate::Result;
use crate::directory::Directory;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tracer {
    Function,
    FunctionGraph,
}

impl Tracer {
    pub fn name(self) -> &'static str {
        match self {
            Tracer::Function => "function",
            Tracer::FunctionGraph => "function_graph",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tracepoint {
    pub system: String,
    pub name: String,
}

impl Tracepoint {
    pub(crate) fn file(&self, name: &str) -> String {
        format!("events/{}/{}/{name}", self.system, self.name)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Plan {
    /// It is `None` if only tracepoints are wanted.
    pub tracer: Option<Tracer>,
    pub tracepoints: Vec<Tracepoint>,
    /// These four lists hold the kernel's patterns. The last two stand for all that their functions call too.
    pub functions: Vec<String>,
    pub excluded_functions: Vec<String>,
    pub graph_functions: Vec<String>,
    pub excluded_graph_functions: Vec<String>,
    /// Zero sets no limit.
    pub max_depth: u32,
    pub threshold_us: u32,
    /// These are names in `options`. One that the kernel lacks counts as off.
    pub options: Vec<(&'static str, bool)>,
    /// It is `None` for every thread but ferf's own.
    pub threads: Option<Vec<i32>>,
    /// It is true if the threads and processes that those start are traced too.
    pub inherit: bool,
    pub cpus: Option<Vec<u32>>,
    pub buffer_kb: Option<u64>,
}

/// A `Setting` is what a file must hold for a session.
pub(crate) struct Setting {
    pub file: String,
    pub words: Vec<String>,
    /// It is true if the kernel has one value for all instances.
    pub is_global: bool,
}

/// This is the size that the kernel gives each CPU's buffer by default.
const USUAL_KB: u64 = 1408;

/// With these options the other way, events would be dropped, or shown as numbers.
const USUAL_OPTIONS: [(&str, bool); 8] = [
    ("overwrite", true),
    ("context-info", true),
    ("raw", false),
    ("hex", false),
    ("bin", false),
    ("fields", false),
    ("stacktrace", false),
    ("userstacktrace", false),
];

/// Spells a set of CPUs as `tracing_cpumask` takes it.
fn mask(cpus: &[u32]) -> String {
    let mut words = vec![0u32; cpus.iter().max().map_or(1, |&last| last as usize / 32 + 1)];
    cpus.iter().for_each(|&cpu| words[cpu as usize / 32] |= 1 << (cpu % 32));
    words.iter().rev().map(|word| format!("{word:x}")).collect::<Vec<_>>().join(",")
}

pub(crate) fn kernel_version() -> [u32; 3] {
    ferf_machine::kernel_version(&rustix::system::uname().release().to_string_lossy())
}

fn lacks_option(name: &str) -> ferf_diagnostic::Diagnostic {
    let needed = match name {
        "funcgraph-retval" | "funcgraph-retval-hex" => "Linux 6.5 or later with CONFIG_FUNCTION_GRAPH_RETVAL",
        "funcgraph-retaddr" => "Linux 6.13 or later with CONFIG_FUNCTION_GRAPH_RETADDR",
        "funcgraph-args" => "Linux 6.15 or later with CONFIG_FUNCTION_TRACE_ARGS",
        _ => "a later kernel",
    };
    diagnostic!("this kernel has no option `{name}`").fix(format!("leave it out, or run {needed}"))
}

impl Plan {
    fn tasks(&self, machine: &Machine, buffer: &Directory) -> Result<Vec<(String, Vec<String>)>> {
        let is_global = machine.has_global_pids();
        if self.threads.is_some() && !is_global {
            return Err(diagnostic!("ftrace knows tasks by their ids outside this pid namespace").fix(
                "run ferf on the host or in a container with `--pid=host`, or trace everything with -a",
            ));
        }
        let kind = if self.tracer.is_some() { "ftrace" } else { "event" };
        let ids = self.threads.iter().flatten().map(i32::to_string).collect();
        // Reading the trace would otherwise add to it without end.
        let own = (self.threads.is_none() && is_global).then(|| std::process::id().to_string());
        let excluded = (format!("set_{kind}_notrace_pid"), Vec::from_iter(own));
        let excluded = Some(excluded).filter(|(file, _)| buffer.has(file));
        Ok([(format!("set_{kind}_pid"), ids)].into_iter().chain(excluded).collect())
    }

    /// Returns the settings in the order to make them, for a session that writes to `buffer`.
    pub(crate) fn settings(
        &self,
        machine: &Machine,
        top: &Directory,
        buffer: &Directory,
    ) -> Result<Vec<Setting>> {
        let mut all = Vec::new();
        let mut add = |file: &str, words: &[String], is_global| {
            all.push(Setting { file: file.to_owned(), words: words.to_vec(), is_global });
        };
        add("tracing_on", &["0".into()], false);
        let is_tiny = || buffer.word("buffer_size_kb").parse().is_ok_and(|kb: u64| kb < 64);
        if let Some(kb) = self.buffer_kb.or_else(|| is_tiny().then_some(USUAL_KB)) {
            add("buffer_size_kb", &[kb.to_string()], false);
        }
        let online = machine.online_cpus().unwrap_or_default();
        if let Some(cpu) = self.cpus.iter().flatten().find(|cpu| !online.contains(cpu)) {
            return Err(diagnostic!("CPU {cpu} is not online")
                .fix("see /sys/devices/system/cpu/online for those that are"));
        }
        if self.cpus.is_some() || buffer.path.is_empty() {
            add("tracing_cpumask", &[mask(self.cpus.as_ref().unwrap_or(&online))], false);
        }

        let fork = (if self.tracer.is_some() { "function-fork" } else { "event-fork" }, self.inherit);
        for &(name, on) in USUAL_OPTIONS.iter().chain([&fork]).chain(&self.options) {
            let of_tracer =
                name.starts_with("funcgraph-") || ["sleep-time", "func_stack_trace"].contains(&name);
            // Before Linux 6.19, each instance only has its own view of a tracer's one set of options.
            let (file, is_global) = (format!("options/{name}"), of_tracer && kernel_version() < [6, 19, 0]);
            if if is_global { top.has(&file) } else { buffer.has(&file) } {
                add(&file, &[u8::from(on).to_string()], is_global);
            } else if on {
                return Err(lacks_option(name));
            }
        }
        self.tasks(machine, buffer)?.iter().for_each(|(file, ids)| add(file, ids, false));

        if self.tracer == Some(Tracer::FunctionGraph) {
            add("set_graph_function", &self.graph_functions, true);
            add("set_graph_notrace", &self.excluded_graph_functions, true);
            add("max_graph_depth", &[self.max_depth.to_string()], true);
            add("tracing_thresh", &[self.threshold_us.to_string()], true);
        }
        if let Some(tracer) = self.tracer {
            add("set_ftrace_filter", &self.functions, false);
            add("set_ftrace_notrace", &self.excluded_functions, false);
            add("current_tracer", &[tracer.name().into()], false);
        } else {
            // A thread's two events can be on different CPUs, whose own clocks may differ.
            add("trace_clock", &["mono".into()], false);
            self.tracepoints
                .iter()
                .for_each(|tracepoint| add(&tracepoint.file("enable"), &["1".into()], false));
        }
        Ok(all)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mask_has_a_word_for_each_32_cpus() {
        assert_eq!([mask(&[0, 2]), mask(&[31, 64])], ["5", "1,0,80000000"]);
    }
}
