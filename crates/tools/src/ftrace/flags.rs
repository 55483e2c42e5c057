//! The flags that `ftrace`'s subcommands share, and the plan that they make.

use std::ffi::OsString;

use ferf_diagnostic::{Diagnostic, diagnostic};
use ferf_ftrace::{Plan, Tracer};

use crate::shared::flags::prelude::*;
use crate::shared::{values, watching};

flags! {
    pub struct Common {
        watch: watching::Flags = pick("all-cpus cpu pid descendants") + pick("tid").without_letters(),
        inherit: bool = switch("--inherit", "also trace the threads and processes that the target starts"),
        delay: Option<u64> = value("-D, --delay <msecs>", "start tracing this long after the command", |text| {
            values::duration(text, Some(1_000_000))
        }),
        buffer_kb: Option<u64> =
            value("-m, --buffer-size <size>", "the size of each CPU's buffer, such as 16M", kilobytes),
        verbose: bool = switch("-v, --verbose", "say which instance and which shared settings are used"),
        command: Vec<OsString> = operands(),
    }
}

flags! {
    pub struct Filters {
        functions: Vec<Vec<String>> =
            value("-T, --trace-funcs <func>", "trace only the functions that match this glob", patterns),
        excluded_functions: Vec<Vec<String>> =
            value("-N, --notrace-funcs <func>", "leave these functions out", patterns),
        graph_functions: Vec<Vec<String>> =
            value("-G, --graph-funcs <func>", "trace only these functions and all that they call", patterns),
        excluded_graph_functions: Vec<Vec<String>> =
            value("-g, --nograph-funcs <func>", "leave out these functions and all that they call", patterns),
    }
}

impl Filters {
    pub fn is_for_graph(&self) -> bool {
        !self.graph_functions.is_empty() || !self.excluded_graph_functions.is_empty()
    }

    pub fn is_for_functions(&self) -> bool {
        !self.functions.is_empty() || !self.excluded_functions.is_empty()
    }

    pub fn plan(&self, tracer: Tracer) -> Plan {
        Plan {
            tracer: Some(tracer),
            functions: self.functions.concat(),
            excluded_functions: self.excluded_functions.concat(),
            graph_functions: self.graph_functions.concat(),
            excluded_graph_functions: self.excluded_graph_functions.concat(),
            ..Plan::default()
        }
    }
}

fn kilobytes(text: &str) -> Result<u64, Diagnostic> {
    Some(values::size(text)? / 1024).filter(|&kb| kb > 0).ok_or("a buffer has at least 1K".into())
}

pub fn patterns(text: &str) -> Result<Vec<String>, Diagnostic> {
    let patterns = values::names(&text.replace(char::is_whitespace, ","))?;
    // The kernel's other commands act on the whole machine, and outlast the list that they are written to.
    let is_command =
        |pattern: &&String| pattern.split_once(':').is_some_and(|(_, rest)| !rest.starts_with("mod:"));
    match patterns.iter().find(is_command) {
        Some(pattern) => Err(diagnostic!("`{pattern}` is neither a glob nor of the form GLOB:mod:MODULE")),
        None => Ok(patterns),
    }
}

/// A `Choices` is a list such as `noirqs,depth=3`, with a number for each name. One without a value has 1.
#[derive(Clone, Default)]
pub struct Choices(Vec<(&'static str, u32)>);

impl Choices {
    /// A name in `known` that ends with `=` must have a value.
    pub fn parse(text: &str, known: &'static str) -> Result<Choices, Diagnostic> {
        let choice = |item: String| {
            let (name, value) =
                item.split_once('=').map_or((&*item, None), |(name, value)| (name, Some(value)));
            let spelling = (known.split(' '))
                .find(|known| known.trim_end_matches('=').eq_ignore_ascii_case(name.trim()))
                .ok_or_else(|| {
                    diagnostic!("'{name}' is not one of {}", known.replace('=', "=N").replace(' ', ", "))
                })?;
            match value {
                None if spelling.ends_with('=') => Err(diagnostic!("{name} needs a number, as in {name}=5")),
                _ => Ok((spelling.trim_end_matches('='), value.map_or(Ok(1), values::integer)?)),
            }
        };
        values::names(text)?.into_iter().map(choice).collect::<Result<_, _>>().map(Choices)
    }

    /// Returns the last value that the uses of a flag give to `name`, or else 0.
    pub fn value(lists: &[Choices], name: &str) -> u32 {
        lists.iter().flat_map(|list| &list.0).rfind(|choice| choice.0 == name).map_or(0, |choice| choice.1)
    }
}

/// Adds what `--graph-opts` says about which calls are timed, and how.
pub fn add_timing(plan: &mut Plan, lists: &[Choices]) {
    let value = |name| Choices::value(lists, name);
    (plan.max_depth, plan.threshold_us) = (value("depth"), value("thresh"));
    plan.options
        .extend([("sleep-time", value("nosleep-time") == 0), ("funcgraph-irqs", value("noirqs") == 0)]);
}
