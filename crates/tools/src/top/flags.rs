//! `top`'s flags, which are those of `record` and of `report` under perf's letters.

use ferf_diagnostic::Diagnostic;

use crate::record::parse::CallChains;
use crate::shared::failure::Result;
use crate::shared::flags::prelude::*;
use crate::shared::values;
use crate::{record, report};

flags! {
    pub struct Flags {
        record: record::Flags =
            pick("all-cpus cpu pid descendants tid uid cgroup no-inherit filter force all-user all-kernel control \
             event freq count realtime all-cgroups namespaces num-thread-synthesize proc-map-timeout")
            + pick_as("--overwrite", "let a full ring lose its oldest samples, and not its newest")
                + pick_as("-m, --mmap-pages <pages>", "the size of each CPU's ring, in pages or with a unit")
                + pick_as("-b, --branch-any", "show the branches that were taken")
                + pick_as("-j, --branch-filter <filter[,filter...]>", "show those of some kinds, as in `record`")
                + pick_as("--no-bpf-event", "do not follow the loading of BPF programs")
                + pick_as("-g", "sample and show call chains")
                + settings("call-graph.dump-size"),
        report: report::Flags =
            pick("show-nr-samples show-total-period hierarchy percent-limit percentage column-widths \
             max-stack stitch-lbr vmlinux ignore-vmlinux kallsyms verbose source asm-raw \
             disassembler-style percent-type prefix prefix-strip addr2line objdump demangle-kernel \
                  group-sort-idx ignore-callees branch-history switch-on switch-off show-on-off-events")
                + pick("dsos symbols").without_letters()
                + pick_as("--stdio", "print text, and do not open the browser")
                + pick_as(
                    "-s, --sort <key[,key...]>",
                    "group and sort by these keys of `report` (default: dso,symbol)",
                )
                + pick_as("--fields <key[,key...]>", "the columns, from the keys of --sort")
                + pick_as("--raw-trace", "show tracepoints' fields as they are")
                + pick_as("--comms <comm[,comm...]>", "only these commands")
                + pick_as("--inline", "show inlined functions in call chains")
                + pick("tui").setting_to_turn_off("tui.top")
                + pick("children").setting("top.children")
                + settings("annotate. color.ui hist.percentage call-graph.print-type call-graph.threshold"),
        call_graph: Vec<GraphWords> = value(
            "--call-graph <mode[,bytes],type,threshold,...>",
            "the same, with a mode of `record` (fp dwarf unwind lbr) and the words of `report -g`",
            graph_words,
        ),
        /// It says what `-g` means.
        configured_graph: Option<GraphWords> =
            setting("call-graph.record-mode", graph_words) + setting("top.call-graph", graph_words),
        delay: Option<u64> = value("-d, --delay <seconds>", "the time between refreshes (default: 2)", delay),
        entries: Option<usize> =
            value("-E, --entries <n>", "with --stdio: how many rows to print", values::integer),
        count_filter: Option<u64> =
            value("-f, --count-filter <n>", "with --stdio: only rows with more than n samples", values::integer),
        sym_annotate: Option<String> =
            text("--sym-annotate <symbol>", "with --stdio: show this function's instructions in place of the table"),
        dump_symtab: bool = switch("-D, --dump-symtab", "at the end, list the functions that have samples, with their addresses"),
        zero: bool = switch("-z, --zero", "show only what came since the last refresh"),
        hide_kernel_symbols: bool = switch("-K, --hide_kernel_symbols", "leave out samples of the kernel"),
        hide_user_symbols: bool = switch("-U, --hide_user_symbols", "leave out samples of user space"),
    }
}

/// These are the words of `--call-graph`: a mode of `record`, and those of `report -g`.
#[derive(Clone)]
pub struct GraphWords {
    mode: Option<Spelled<CallChains>>,
    drawing: Option<report::GraphRequest>,
}

fn graph_words(text: &str) -> Result<GraphWords, Diagnostic> {
    let (mut mode, mut rest, mut items) = (None, Vec::new(), values::items(text).peekable());
    while let Some(item) = items.next() {
        if ["fp", "dwarf", "unwind", "lbr"].iter().any(|mode| item.eq_ignore_ascii_case(mode)) {
            let size = items.next_if(|next| next.bytes().all(|byte| byte.is_ascii_digit()));
            let words: Vec<&str> = [item].into_iter().chain(size).collect();
            mode = Some(spelled(record::parse::call_graph)(&words.join(","))?);
        } else {
            rest.push(item);
        }
    }
    let mut drawing = report::GraphRequest::default();
    drawing.add(&rest.join(","))?;
    Ok(GraphWords { mode, drawing: (!rest.is_empty()).then_some(drawing) })
}

impl Flags {
    /// Returns each `--call-graph`, or else the setting if `-g` asks for call chains.
    fn graphs(&self) -> impl DoubleEndedIterator<Item = &GraphWords> {
        let configured =
            self.configured_graph.iter().filter(|_| self.record.call_chains && self.call_graph.is_empty());
        configured.chain(&self.call_graph)
    }

    pub fn for_record(&self) -> record::Flags {
        let mode = self.graphs().rev().find_map(|words| words.mode.clone());
        let is_typed = !self.call_graph.is_empty();
        record::Flags {
            call_chains: self.record.call_chains || is_typed,
            dump_size: self.record.dump_size.filter(|_| !is_typed),
            record_mode: mode,
            sample_cpu: true,
            branch_any: self.record.branch_any
                || (self.report.branch_history && self.record.branch_filter.is_none()),
            ..self.record.clone()
        }
    }

    /// `traced` says that all events are tracepoints, whose default key is `report`'s.
    pub fn for_report(&self, traced: bool) -> report::Flags {
        // The operands are the command, and no part of a symbol.
        let mut flags = report::Flags { operands: Vec::new(), ..self.report.clone() };
        for drawing in self.graphs().filter_map(|words| words.drawing) {
            flags.call_graph = drawing.over(flags.call_graph);
            flags.call_graph.is_typed = true;
        }
        let branches = self.record.branch_any || self.record.branch_filter.is_some();
        let own_fields = flags.fields.as_ref().is_some_and(|fields| !fields.text.starts_with('+'));
        flags.branch_stack = Some(branches && !flags.branch_history);
        if !traced && !branches && !own_fields {
            flags.sort = Some(match flags.sort {
                Some(added) if added.text.starts_with('+') => {
                    added.with_text(format!("{USUAL_KEYS},{}", &added.text[1..]))
                }
                typed => typed.unwrap_or(Unparsed::preset("sort", USUAL_KEYS)),
            });
        }
        flags
    }
}

const USUAL_KEYS: &str = "dso,symbol";

/// Parses the delay into milliseconds.
pub fn delay(text: &str) -> Result<u64, Diagnostic> {
    let ms = values::duration(text, Some(1_000_000_000))? / 1_000_000;
    // perf takes 0 for its shortest, which is a second.
    Ok(if ms == 0 { 1000 } else { ms.max(100) })
}
