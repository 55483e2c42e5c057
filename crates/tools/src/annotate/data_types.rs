//! `annotate --data-type`: each type's members, with the samples that accessed them.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use ferf_diagnostic::diagnostic;
use ferf_profile::Weight;
use ferf_profile::instructions::{Counts, Sampled};
use ferf_recording::Metadata;
use ferf_samples::{ObjectId, Resolver};
use ferf_symbols::{Access, FileOffset, Member, TypedInstruction};
use rayon::prelude::*;

use super::text::{Figure, Style};
use super::{Flags, Table};
use crate::shared::colour;
use crate::shared::command::Context;
use crate::shared::failure::{Result, failure};
use crate::shared::text::{Text, put, shown};

pub fn check(metadata: &Metadata) -> Result<()> {
    match metadata.arch() {
        "x86_64" => Ok(()),
        other => Err(failure!(
            "ferf finds data types only in code for x86-64, and the recording is of {}",
            shown(other)
        )
        .fix("sort by symbol_daddr, which names the variables of `mem record`")),
    }
}

/// A `Hit` is a sampled instruction, with its weight for each event of a table.
struct Hit {
    object: ObjectId,
    instruction: TypedInstruction,
    weights: Vec<Weight>,
}

fn hits(
    resolver: &Resolver,
    counts: &Counts,
    events: &Range<usize>,
    &Sampled { object, symbol, .. }: &Sampled,
) -> Vec<Hit> {
    let Ok(function) = resolver.function(object, symbol) else { return Vec::new() };
    let hit = |instruction: &TypedInstruction| {
        let (offset, mut weights) =
            (function.start.0 + instruction.distance, vec![Weight::default(); events.len()]);
        let own = counts
            .within(object, FileOffset(offset)..FileOffset(offset + 1))
            .filter(|(_, event, _)| events.contains(event));
        own.for_each(|(_, event, weight)| weights[event - events.start] += weight);
        weights.iter().any(|weight| weight.samples > 0).then(|| Hit {
            object,
            instruction: instruction.clone(),
            weights,
        })
    };
    resolver.typed_instructions(object, symbol).iter().filter_map(hit).collect()
}

/// Returns the events that something was shown for.
pub(super) fn print(
    cx: &Context,
    flags: &Flags,
    resolver: &Resolver,
    counts: &Counts,
    tables: &[Table],
    style: &Style,
) -> Result<Vec<usize>> {
    let (wanted, mut out, mut shown_events) =
        (flags.data_type.as_deref().unwrap_or_default(), Vec::new(), Vec::new());
    for (events, functions) in tables {
        let hits = Vec::from_par_iter(
            functions.par_iter().flat_map_iter(|function| hits(resolver, counts, events, function)),
        );
        if flags.type_stat {
            write_reasons(&mut out, &hits);
        }
        if flags.insn_stat {
            write_mnemonics(&mut out, &hits);
        }
        // Each unit of a program describes a type anew.
        let mut types = BTreeMap::<_, (Arc<Member>, Vec<(u64, &[Weight])>)>::new();
        for Hit { object, instruction, weights } in &hits {
            let Access::Typed(whole, offset) = &instruction.access else { continue };
            let name = &*whole.type_name;
            if wanted.is_empty()
                || name == wanted
                || name.split_once(' ').is_some_and(|(_, bare)| bare == wanted)
            {
                types
                    .entry((*object, name, whole.size))
                    .or_insert_with(|| (whole.clone(), Vec::new()))
                    .1
                    .push((*offset, weights));
            }
        }
        let mut listings =
            Vec::from_iter(types.into_iter().map(|((object, ..), (whole, accesses))| Listing {
                object,
                whole,
                accesses,
                style,
            }));
        listings.sort_by_cached_key(|listing| {
            Reverse(listing.weights(&listing.whole).into_iter().sum::<Weight>().period)
        });
        listings.iter().for_each(|listing| listing.write(&mut out, resolver, events));
        shown_events.extend(events.clone().filter(|_| !listings.is_empty()));
    }
    cx.print(out)?;
    if shown_events.is_empty() && !tables.is_empty() {
        let what = if wanted.is_empty() { "a known type".to_owned() } else { format!("the type '{wanted}'") };
        cx.unless(flags.quiet).warn(
            diagnostic!("no sampled instruction accesses {what}")
                .fix("build with -g, and see why with --type-stat"),
        );
    }
    Ok(shown_events)
}

fn write_totals(out: &mut Vec<u8>, hits: &[Hit]) {
    let (all, good) = (hits.len(), hits.iter().filter(|hit| is_good(hit)).count());
    let percent = |part: usize| 100.0 * part as f64 / all.max(1) as f64;
    put!(
        out,
        "total {all}, ok {good} ({:.1}%), bad {} ({:.1}%)\n",
        percent(good),
        all - good,
        percent(all - good)
    );
}

fn is_good(hit: &Hit) -> bool {
    matches!(hit.instruction.access, Access::Typed(..) | Access::StackOperation | Access::StackCanary)
}

const RULE: usize = 59;

fn write_reasons(out: &mut Vec<u8>, hits: &[Hit]) {
    write_totals(out.text("Annotate data type stats:\n"), hits);
    out.fill(b'-', RULE).text("\n");
    for (reason, word) in [
        (Access::NoMemory, "no_mem_ops"),
        (Access::NoDebugInformation, "no_dbginfo"),
        (Access::NoVariable, "no_var"),
    ] {
        if let count @ 1.. = hits.iter().filter(|hit| hit.instruction.access == reason).count() {
            put!(out, "{count:10} : {word}\n");
        }
    }
    out.text("\n");
}

fn write_mnemonics(out: &mut Vec<u8>, hits: &[Hit]) {
    write_totals(out.text("Annotate Instruction stats\n"), hits);
    put!(out, "\n  {:20}: {:>5} {:>5}\n{}\n", "Name/opcode", "Good", "Bad", "-".repeat(RULE));
    let mut counts = BTreeMap::<&str, (usize, usize)>::new();
    for hit in hits {
        let (good, bad) = counts.entry(&hit.instruction.mnemonic).or_default();
        *if is_good(hit) { good } else { bad } += 1;
    }
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|(_, (good, bad))| Reverse(good + bad));
    counts.into_iter().for_each(|(mnemonic, (good, bad))| put!(out, "  {mnemonic:20}: {good:5} {bad:5}\n"));
    out.text("\n");
}

/// A `Listing` is one type, with the offset and the weights of each instruction that accesses it.
struct Listing<'a> {
    object: ObjectId,
    whole: Arc<Member>,
    accesses: Vec<(u64, &'a [Weight])>,
    style: &'a Style,
}

impl Listing<'_> {
    fn weights(&self, member: &Member) -> Vec<Weight> {
        let within = || self.accesses.iter().filter(|(offset, _)| member.holds(*offset));
        (0..self.accesses[0].1.len()).map(|event| within().map(|(_, weights)| weights[event]).sum()).collect()
    }

    fn figure(&self) -> (&'static str, usize) {
        match self.style.figure {
            Figure::Percent => ("Percent", 8),
            Figure::Samples => ("Samples", 8),
            Figure::Period => ("Period", 12),
        }
    }

    fn write(&self, out: &mut Vec<u8>, resolver: &Resolver, events: &Range<usize>) {
        let ((title, width), totals) = (self.figure(), self.weights(&self.whole));
        let (path, samples) =
            (shown(&resolver.object(self.object).path), totals.iter().copied().sum::<Weight>().samples);
        put!(out, "Annotate type: '{}' in {path} ({samples} samples):\n", shown(&self.whole.type_name));
        for (index, event) in
            resolver.metadata.events[events.clone()].iter().enumerate().filter(|_| events.len() > 1)
        {
            put!(out, " event[{index}] = {}\n", shown(&event.name));
        }
        out.fill(b'=', 76).text("\n").right(title, width * events.len());
        put!(out, " {:>10} {:>10}  field\n", "offset", "size");
        self.write_member(out, &self.whole, &totals, 0);
        out.text("\n");
    }

    fn write_member(&self, out: &mut Vec<u8>, member: &Member, totals: &[Weight], indent: usize) {
        let width = self.figure().1;
        for (weight, total) in self.weights(member).into_iter().zip(totals) {
            let share = 100.0 * weight.period as f64 / total.period.max(1) as f64;
            colour::paint(out, colour::of_share(share).filter(|_| self.style.colour), |out| {
                match self.style.figure {
                    Figure::Percent => put!(out, "{share:width$.2}"),
                    Figure::Samples => put!(out, "{:width$}", weight.samples),
                    Figure::Period => put!(out, "{:width$}", weight.period),
                }
            });
        }
        for number in [member.offset, member.size] {
            out.text(" ").right(Vec::new().prefixed_hex(number), 10);
        }
        out.spaces(2 + indent).name(member.type_name.as_bytes()).text("\t").name(member.name.as_bytes());
        if !member.members.is_empty() {
            out.text(" {\n");
            member.members.iter().for_each(|inner| self.write_member(out, inner, totals, indent + 4));
            out.spaces(width * totals.len() + 24 + indent).text("}");
        }
        out.text(";\n");
    }
}
