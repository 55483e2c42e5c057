//! `ferf ftrace trace`, which passes on the kernel's own text.

use std::fs::File;
use std::io::{self, Write};
use std::process::ExitCode;

use ferf_ftrace::{Ftrace, Plan, Tracer};
use ferf_probe::Filter;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;

use super::flags::{Choices, Common, Filters, add_timing};
use super::run::{self, Target};
use crate::shared::command::Context;
use crate::shared::failure::{Describe, Result, usage};
use crate::shared::flags::prelude::*;
use crate::shared::terminal::CANNOT_WRITE;
use crate::shared::values;

flags! {
    pub struct Flags {
        common: Common = all(),
        tracer: Option<Tracer> = value(
            "-t, --tracer <tracer>",
            "function_graph, or function (the default with only -T or -N)",
            |text| values::one_of(text, &[Tracer::FunctionGraph, Tracer::Function].map(|it| (it.name(), it))),
        ),
        funcs: Option<Filter> =
            value("-F, --funcs [<filter>]", "list the functions that can be traced, such as 'tcp_* & !*v6*'", |text| {
                Filter::parse(if text.is_empty() { "*" } else { text })
            }),
        filters: Filters = all(),
        func_opts: Vec<Choices> = value(
            "--func-opts <options>",
            "for function: call-graph adds the stack, and irq-info the interrupts' state",
            |text| Choices::parse(text, "call-graph irq-info"),
        ),
        graph_opts: Vec<Choices> = value(
            "--graph-opts <options>",
            "for function_graph: args, retval, retval-hex, retaddr, nosleep-time,\n\
             noirqs, verbose, tail, thresh=<usecs>, depth=<n>",
            |text| Choices::parse(text, "args retval retval-hex retaddr nosleep-time noirqs verbose tail thresh= depth="),
        ),
    }
}

fn tracer(flags: &Flags) -> Result<Tracer> {
    let needs_graph = flags.filters.is_for_graph() || !flags.graph_opts.is_empty();
    let needs_function = !flags.func_opts.is_empty();
    match flags.tracer {
        _ if needs_graph && needs_function => Err(usage!("--func-opts excludes -G, -g and --graph-opts")
            .fix("they are for different tracers: leave one out")),
        Some(Tracer::Function) if needs_graph => {
            Err(usage!("-G, -g and --graph-opts are for the function_graph tracer").fix("leave -t out"))
        }
        Some(Tracer::FunctionGraph) if needs_function => {
            Err(usage!("--func-opts is for the function tracer").fix("leave -t out"))
        }
        Some(tracer) => Ok(tracer),
        None if !needs_graph && (needs_function || flags.filters.is_for_functions()) => Ok(Tracer::Function),
        None => Ok(Tracer::FunctionGraph),
    }
}

fn plan(flags: &Flags) -> Result<Plan> {
    let mut plan = flags.filters.plan(tracer(flags)?);
    let of_function = |name| Choices::value(&flags.func_opts, name) > 0;
    let of_graph = |name| Choices::value(&flags.graph_opts, name) > 0;
    plan.options = vec![("irq-info", of_function("irq-info")), ("latency-format", of_graph("verbose"))];
    if plan.tracer == Some(Tracer::Function) {
        plan.options.push(("func_stack_trace", of_function("call-graph")));
    } else {
        add_timing(&mut plan, &flags.graph_opts);
        plan.options.extend([
            ("funcgraph-proc", of_graph("verbose")),
            ("funcgraph-abstime", of_graph("verbose")),
            ("funcgraph-tail", of_graph("tail")),
            ("funcgraph-args", of_graph("args")),
            ("funcgraph-retval", of_graph("retval") || of_graph("retval-hex")),
            ("funcgraph-retval-hex", of_graph("retval-hex")),
            ("funcgraph-retaddr", of_graph("retaddr")),
        ]);
    }
    Ok(plan)
}

fn list(cx: &Context, flags: &Flags, filter: &Filter) -> Result<ExitCode> {
    if let Some(word) = flags.common.command.first() {
        return Err(usage!("-F only lists functions, and '{}' is one word too many", word.display())
            .fix("put the filter in quotes, so that the shell leaves it alone"));
    }
    let all = Ftrace::open(cx)?.functions()?;
    let is_wanted = |line: &&str| {
        let name = line.split_ascii_whitespace().next().unwrap_or_default();
        // The kernel lists hooks that belong to no function under this name.
        !name.starts_with("__ftrace_invalid_address__") && filter.admits(&[name])
    };
    let text: String = all.split_inclusive('\n').filter(is_wanted).collect();
    if text.is_empty() {
        cx.note("no function matches; a part of a name needs stars, as in '*read*'");
    }
    cx.end_with(text)
}

/// A reader that has gone is noticed even with nothing to write, because a rare function could keep the tracer on for ever.
fn pass_on(out: &mut File, text: &[u8]) -> io::Result<()> {
    let mut state = [PollFd::new(&*out, PollFlags::empty())];
    let _ = poll(&mut state, Some(&Timespec::default()));
    if state[0].revents().contains(PollFlags::ERR) { Err(Errno::PIPE.into()) } else { out.write_all(text) }
}

pub fn run(cx: &Context, flags: &Flags) -> Result<ExitCode> {
    if let Some(filter) = &flags.funcs {
        return list(cx, flags, filter);
    }
    let (mut plan, mut out) = (plan(flags)?, cx.stdout()?);
    let ftrace = Ftrace::open(cx)?;
    let target = Target::prepare(cx, &flags.common, &mut plan)?.waiting_for_names();
    if plan.options.contains(&("func_stack_trace", true))
        && plan.functions.is_empty()
        && plan.threads.is_none()
    {
        return Err(usage!("a stack for every call on the machine could leave it no time for anything else")
            .fix("name functions with -T, or trace only a command or -p"));
    }
    let (session, mut bytes) = (run::open(cx, &flags.common, &ftrace, &plan)?, vec![0; 64 << 10]);
    let mut headings = Some(session.headings()?);
    let followed = target.follow(cx, session, |session| {
        let len = session.read_text(&mut bytes)?;
        let written = headings.take().map_or(Ok(()), |text| pass_on(&mut out, text.as_bytes()));
        written.and_then(|()| pass_on(&mut out, &bytes[..len])).describe(CANNOT_WRITE).map(|()| len > 0)
    });
    match followed {
        // A reader such as `head` has seen enough, and the kernel is as it was by now.
        Err(failure) if failure.diagnostic.errno == Some(libc::EPIPE) => cx.die_by(libc::SIGPIPE),
        followed => followed.map(|()| ExitCode::SUCCESS),
    }
}
