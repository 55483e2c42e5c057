//! `ferf c2c`.

pub mod analysis;
pub mod text;

use std::process::ExitCode;

use analysis::{Contention, Fact, Gatherer, HITMS, PEERS, Part, Rank, Settings};
use ferf_abi::attr::field;
use ferf_diagnostic::{Diagnostic, diagnostic};
use ferf_profile::Labels;
use ferf_recording::feature::id;
use ferf_recording::{Feature, Metadata};
use ferf_samples::{Place, Session};
use ferf_symbols::FileOffset;
use text::{Layout, NodeDetail, PARTS, View};

use crate::mem::record;
use crate::report;
use crate::shared::command::{Command, Context, Parent, Run};
use crate::shared::failure::Result;
use crate::shared::flags::Operands;
use crate::shared::flags::prelude::*;
use crate::shared::reading::{self, Plan, Reading, warnings};
use crate::shared::values;

pub const COMMAND: Command = Command {
    name: "c2c",
    summary: "Record and show the cache lines that cores fight over",
    action: &Parent::<Flags>::ACTION,
    operands: Operands::Words("{record|report} [<options>]"),
    children: &[&RECORD, &REPORT],
    examples: &[
        ("Sample the loads and stores of a command", "c2c record -- ./app"),
        ("Show the cache lines that its threads fight over", "c2c report --stdio"),
    ],
    paged: true,
    ..Command::USUAL
};

flags! {
    struct Flags {
        reading: reading::Flags = pick_as("-v, --verbose", "say more, such as which objects have symbols"),
    }
}

flags! {
    struct RecordFlags {
        accesses: record::Flags =
            (pick_as("-l, --ldlat <cycles>", "sample only loads that take this many cycles (default: 30)")
                + pick_as("-u, --all-user", "watch only user space")
                + pick_as("-k, --all-kernel", "watch only the kernel")
                + rest())
            .preset(|flags: &mut record::Flags| (flags.record.data, flags.record.sample_cpu) = (true, true)),
    }
}

const RECORD: Command = Command {
    name: "c2c record",
    summary: "Sample loads and stores, with their CPUs and physical addresses",
    action: &Run(|cx, flags: &RecordFlags| record::run(cx, &flags.accesses, record::Operations::BOTH, true)),
    operands: Operands::Command("[-- <flags of record>] [<command>]"),
    ..Command::based_on(&crate::record::COMMAND)
};

flags! {
    struct ReportFlags {
        report: report::Flags = pick("force kallsyms symfs vmlinux objdump stitch-lbr")
            + pick_as("-M, --disassembler-style <att|intel>", "of no effect, because the text has no instructions")
            + pick_as("-i, --input <file>", "the recording, or - for standard input (default: perf.data)")
            + pick_as("-v, --verbose", "say more, such as which objects have symbols")
            + pick_as(
                "-g, --call-graph [<type,threshold[,limit],order,key,value>]",
                "how to draw call chains, as for `report` (default: graph,0.5,callee,function,percent)",
            ),
        display: Option<Rank> = value(
            "-d, --display <tot|lcl|rmt|peer>",
            "the loads to rank lines by (default: tot, and on arm64 peer)",
            |text| values::one_of(text, &RANKS),
        ),
        coalesce: Option<Vec<Part>> = value(
            "-c, --coalesce <field[,field...]>",
            "a row for each of these: pid tid iaddr dso (default: iaddr)",
            |text| values::words(text, &PARTS),
        ),
        node_info: usize = switch("-N, --node-info", "give each node's share of a row; twice, its CPUs"),
        full_symbols: bool = switch("--full-symbols", "do not shorten symbols"),
        no_source: bool = switch("--no-source", "leave out the source lines"),
        show_all: bool =
            switch("--show-all", "also show lines with under 0.05% of those loads, or with only stores"),
        double_cl: bool =
            switch("--double-cl", "take two lines as one, as a prefetcher of adjacent lines does"),
        stats: bool = switch("--stats", "show only the totals"),
        stdio: bool = switch("--stdio", "print text (the only form)"),
    }
}

const REPORT: Command = Command {
    name: "c2c report",
    summary: "Show the contended cache lines, and the code that touches them",
    action: &Run(|cx, flags| report::with_large_stacks(|| show(cx, flags))),

    ..Command::USUAL
};

const RANKS: [(&str, Rank); 4] =
    [("tot", Rank::AllHitms), ("lcl", Rank::LocalHitms), ("rmt", Rank::RemoteHitms), ("peer", Rank::Peers)];

/// Returns the line size of the machine that recorded, where the recording says.
fn line_size(metadata: &Metadata) -> u64 {
    let stated = match metadata.features.get(&id::CACHE) {
        Some(Feature::Caches(caches)) => caches.first().map(|cache| cache.shape[0]),
        _ => None,
    };
    stated.filter(|size| size.is_power_of_two() && (16..=1024).contains(size)).map_or(64, u64::from)
}

fn show(cx: &Context, flags: &ReportFlags) -> Result<ExitCode> {
    let rank = flags.display;
    let parts = flags.coalesce.clone().unwrap_or(vec![Part::Instruction]);
    let nodes = [NodeDetail::Numbers, NodeDetail::Shares, NodeDetail::Cpus][flags.node_info.min(2)];
    let layout = Layout { nodes, full_symbols: flags.full_symbols, source: !flags.no_source };
    let only_totals = flags.stats;
    let as_report = report::Flags {
        children: Some(false),
        sort: Some(Unparsed::preset("sort", "cpu")),
        ..flags.report.clone()
    };
    let request = report::Request::new(&as_report)?;
    let itrace = Some(ferf_itrace::Options::accesses());
    let plan = Plan {
        ordered: flags.report.reading.stitch_lbr,
        symbols: false,
        callers: false,
        progress_bar: true,
        counts: None,
        parallelism: false,
        itrace,
    };
    let Some(Reading { mut session, filter, bar }) =
        reading::start(cx, &as_report.reading.of_kind("c2c record"), plan)?
    else {
        return Ok(ExitCode::SUCCESS);
    };
    crate::mem::accesses::need_accesses(&session, COMMAND.name)?;
    let metadata = &session.recording().metadata;
    let report::Settings { query, style, .. } = request.resolve(cx, filter, metadata)?;
    let arm = matches!(metadata.text(id::ARCH), Some("aarch64" | "arm64"));
    let settings = Settings {
        rank: rank.unwrap_or(if arm { Rank::Peers } else { Rank::AllHitms }),
        line_size: line_size(metadata) << u32::from(flags.double_cl),
        all: flags.show_all,
        call_graphs: (query.call_trees && !only_totals).then_some(&query),
        parts,
    };
    let contention = Contention::new(session.fold(|| Gatherer::new(&settings))?, &settings);
    let (view, mut text) = (
        View { resolver: session.resolver(), contention: &contention, settings: &settings, layout },
        Vec::new(),
    );
    view.summary(&mut text);
    if !only_totals {
        let labels = contention.stacks.as_ref().map(|profile| Labels::new(view.resolver, profile, &query));
        let histogram = |labels| {
            let mut histogram = ferf_profile::Histogram::new(labels, &query, 0..1);
            histogram.prepare_call_trees(0.0);
            (histogram, &style)
        };
        view.tables(&mut text, labels.as_ref().map(histogram));
    }
    drop(bar);
    cx.print(text)?;
    warn(cx, flags, &session, &view);
    Ok(reading::finish((contention, session)))
}

fn warn(
    cx: &Context,
    flags: &ReportFlags,
    session: &Session,
    View { resolver, contention, settings, layout }: &View,
) {
    let named = !flags.stats && settings.parts.contains(&Part::Instruction);
    let unresolved = contention.unresolved(|code| {
        !named || resolver.symbol(Place { object: code.object, offset: FileOffset(code.offset) }).is_some()
    });
    let shown =
        warnings::Shown { unresolved, lines: named && layout.source, verbose: flags.report.reading.verbose };
    warnings::about_the_samples(cx, session, &shown);
    let totals = &contention.totals;
    let accesses = || resolver.metadata.events.iter().filter(|event| event.attr.samples(field::DATA_SRC));
    if totals[Fact::Load] + totals[Fact::Store] == 0 {
        cx.warn(Diagnostic::new(
            "no sample is of a load or a store",
            "record with `ferf c2c record`, while the program is busy",
        ));
    } else if !accesses().any(|event| event.attr.samples(field::CPU)) {
        cx.warn(Diagnostic::new("the CPUs and their nodes are not known", "record with `ferf c2c record`"));
    }
    if totals.sum(settings.rank.facts()) == 0 {
        let others = [("tot", HITMS), ("peer", PEERS)].into_iter().filter(|(_, facts)| totals.sum(facts) > 0);
        for (word, _) in others {
            cx.warn(
                diagnostic!("the contended loads are of another kind")
                    .fix(format!("show them with `-d {word}`")),
            );
        }
    }
}
