//! `ferf c2c`.

pub mod analysis;
pub mod text;

use std::process::ExitCode;

use analysis::{Contention, Fact, Gatherer, HITMS, PEERS, Part, Rank, Settings};
use anyhow::Result;
use ferf_abi::attr::field;
use ferf_profile::Labels;
use ferf_recording::feature::id;
use ferf_recording::{Feature, Metadata};
use ferf_samples::{Place, Session};
use ferf_symbols::FileOffset;
use text::{Layout, NodeDetail, PARTS, View};

use crate::flags::{Arguments, Command, Flag, Operands, Takes, flag, of, switch, valued};
use crate::mem::record::{self, Tool};
use crate::nested::{self, Action};
use crate::report;
use crate::shared::reading::{self, Plan, Reading, SESSION_FLAGS, warnings};
use crate::shared::{terminal, tracepoint_presets as traced, values};

pub const COMMAND: Command = Command {
    name: "c2c",
    summary: "Record and show the cache lines that cores fight over",
    operands: Operands::Words("{record|report} [<options>]"),
    flags: &[traced::VERBOSE],
    absent: "",
    run,
};

const RECORD: Tool = Tool {
    command: Command {
        name: "c2c record",
        summary: "Sample loads and stores, with their CPUs and physical addresses",
        operands: Operands::Command("[-- <flags of record>] [<command>]"),
        flags: &[&[
            record::EVENT,
            valued('l', "ldlat", "cycles", record::LATENCY),
            switch('u', "all-user", "watch only user space"),
            switch('k', "all-kernel", "watch only the kernel"),
        ]],
        ..COMMAND
    },
    preset: &["-W", "-d", "--phys-data", "--sample-cpu"],
};

/// These mean what they do for `report`.
const READING: &[Flag] = &[
    of(SESSION_FLAGS, "vmlinux"),
    flag(
        'g',
        "call-graph",
        Takes::Maybe("type,threshold[,limit],order,key,value"),
        "how to draw call chains, as for `report` (default: graph,0.5,callee,function,percent)",
    ),
];

const SHOWING: &[Flag] = &[
    valued(
        'd',
        "display",
        "tot|lcl|rmt|peer",
        "the loads to rank lines by (default: tot, and on arm64 peer)",
    ),
    valued(
        'c',
        "coalesce",
        "field[,field...]",
        "a row for each of these: pid tid iaddr dso (default: iaddr)",
    ),
    switch('N', "node-info", "give each node's share of a row; twice, its CPUs"),
    switch(' ', "full-symbols", "do not shorten symbols"),
    switch(' ', "no-source", "leave out the source lines"),
    switch(' ', "show-all", "also show lines with under 0.05% of those loads, or with only stores"),
    switch(' ', "double-cl", "take two lines as one, as a prefetcher of adjacent lines does"),
    switch(' ', "stats", "show only the totals"),
    switch(' ', "stdio", "print text (the only form)"),
];

const REPORT: Command = Command {
    name: "c2c report",
    summary: "Show the contended cache lines, and the code that touches them",
    operands: Operands::None,
    flags: &[reading::INPUT_FLAGS, traced::VERBOSE, traced::SYMBOLS, READING, SHOWING],
    absent: "M:disassembler-style objdump stitch-lbr",
    run: |arguments| report::with_large_stacks(|| show(arguments)),
};

const RANKS: [(&str, Rank); 4] =
    [("tot", Rank::AllHitms), ("lcl", Rank::LocalHitms), ("rmt", Rank::RemoteHitms), ("peer", Rank::Peers)];

pub fn nested() -> [&'static Command; 2] {
    [RECORD.command.with_flags_of(&crate::record::COMMAND), &REPORT]
}

fn run(arguments: &Arguments) -> Result<ExitCode> {
    let record = Action::Call(|outer| RECORD.record(outer, |_| Ok([true; 2])));
    nested::dispatch("c2c", arguments, &[("record", record), ("report", Action::Run(&REPORT))])
}

/// That of the machine that recorded, where the recording says.
fn line_size(metadata: &Metadata) -> u64 {
    let stated = match metadata.features.get(&id::CACHE) {
        Some(Feature::Caches(caches)) => caches.first().map(|cache| cache.shape[0]),
        _ => None,
    };
    stated.filter(|size| size.is_power_of_two() && (16..=1024).contains(size)).map_or(64, u64::from)
}

fn show(arguments: &Arguments) -> Result<ExitCode> {
    let rank = arguments.read("display", |text| values::one_of(text, &RANKS))?;
    let parts =
        arguments.read("coalesce", |text| values::words(text, &PARTS))?.unwrap_or(vec![Part::Instruction]);
    let nodes = [NodeDetail::Numbers, NodeDetail::Shares, NodeDetail::Cpus]
        [arguments.all("node-info").count().min(2)];
    let layout =
        Layout { nodes, full_symbols: arguments.on("full-symbols"), source: !arguments.on("no-source") };
    let (only_totals, words) = (arguments.on("stats"), ["--no-children", "--sort=cpu"].map(Into::into));
    let mut as_report = arguments.handed_to(&report::COMMAND, &words, &REPORT.flags[..4])?;
    // Where files are cached, but none of `report`'s own settings.
    crate::shared::config::apply(REPORT.name, &mut as_report);
    let request = report::Request::new(&as_report)?;
    let itrace = Some(ferf_itrace::Options::accesses());
    let plan = Plan { ordered: false, symbols: false, progress_bar: true, counts: false, itrace };
    let Some(Reading { mut session, filter, bar }) = reading::start(&as_report, plan)? else {
        return Ok(ExitCode::SUCCESS);
    };
    crate::mem::accesses::need_accesses(&session, COMMAND.name)?;
    let metadata = &session.recording().metadata;
    let report::Settings { query, style, .. } = request.resolve(filter, metadata)?;
    let arm = matches!(metadata.text(id::ARCH), Some("aarch64" | "arm64"));
    let settings = Settings {
        rank: rank.unwrap_or(if arm { Rank::Peers } else { Rank::AllHitms }),
        line_size: line_size(metadata) << u32::from(arguments.on("double-cl")),
        all: arguments.on("show-all"),
        call_graphs: (query.call_trees && !only_totals).then_some(&query),
        parts,
    };
    let contention = Contention::new(session.fold(|| Gatherer::new(&settings))?, &settings);
    let (view, mut text) =
        (View { scene: session.scene(), contention: &contention, settings: &settings, layout }, Vec::new());
    view.summary(&mut text);
    if !only_totals {
        let labels = contention.stacks.as_ref().map(|profile| Labels::new(view.scene, profile, &query));
        let histogram = |labels| {
            let mut histogram = ferf_profile::Histogram::new(labels, &query, 0..1);
            histogram.prepare_call_trees(0.0);
            (histogram, &style)
        };
        view.tables(&mut text, labels.as_ref().map(histogram));
    }
    drop(bar);
    terminal::print(text)?;
    warn(arguments, &session, &view);
    Ok(reading::finish((contention, session)))
}

fn warn(arguments: &Arguments, session: &Session, View { scene, contention, settings, layout }: &View) {
    let named = !arguments.on("stats") && settings.parts.contains(&Part::Instruction);
    let unresolved = contention.unresolved(|code| {
        !named || scene.symbol(Place { object: code.object, offset: FileOffset(code.offset) }).is_some()
    });
    let shown =
        warnings::Shown { unresolved, lines: named && layout.source, verbose: arguments.on("verbose") };
    warnings::about_the_samples(session, &shown);
    let totals = &contention.totals;
    let accesses = || scene.metadata.events.iter().filter(|event| event.attr.samples(field::DATA_SRC));
    if totals[Fact::Load] + totals[Fact::Store] == 0 {
        terminal::warn(
            "no sample is of a load or a store\n   fix: record with `ferf c2c record`, while the program is busy",
        );
    } else if !accesses().any(|event| event.attr.samples(field::CPU)) {
        terminal::warn("the CPUs and their nodes are not known\n   fix: record with `ferf c2c record`");
    }
    if totals.sum(settings.rank.facts()) == 0 {
        let others = [("tot", HITMS), ("peer", PEERS)].into_iter().filter(|(_, facts)| totals.sum(facts) > 0);
        for (word, _) in others {
            terminal::warn(format!(
                "the contended loads are of another kind\n   fix: show them with `-d {word}`"
            ));
        }
    }
}
