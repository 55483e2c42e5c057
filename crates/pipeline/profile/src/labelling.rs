//! Working out the labels that a query needs.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};

use ferf_samples::Resolver;
use ferf_symbols::Object;
use foldhash::HashMap;
use rayon::prelude::*;

use crate::columns::{Resolution, Source};
use crate::dense::PART;
use crate::frame_values::{FrameValues, Ranked};
use crate::interner::Interner;
use crate::labels::Label;
use crate::{Code, FrameId, Key, Labels, Profile, Query, ResolvedFrame, SourceLine};

impl<'a> Labels<'a> {
    /// A histogram of these labels must have a query with the same keys.
    pub fn new(resolver: Resolver<'a>, profile: &'a Profile, query: &Query) -> Labels<'a> {
        let all = || profile.frames.par_iter().zip(0..profile.frames.len() as FrameId).with_min_len(PART);
        let is_detailed = query.has_lines() || query.tree_lines || query.resolves(Resolution::Instructions);
        let functions = if is_detailed { functions(profile) } else { Vec::new() };
        let function = |number: FrameId| functions.get(number as usize).copied().unwrap_or(number);
        let named: Vec<FrameId> = all()
            .filter_map(|(frame, number)| {
                (!frame.is_address() && function(number) == number).then_some(number)
            })
            .collect();
        let (objects, object_numbers) = objects(&resolver, profile);
        let mut frames: Vec<Label> = all()
            .map(|(frame, number)| Label {
                name: if frame.is_address() {
                    0
                } else {
                    named.partition_point(|&other| other < function(number)) as u32
                },
                object: object_numbers[object_slot(frame)],
                rank: 0,
                shown: true,
                is_parent: false,
                function: function(number),
            })
            .collect();
        let name = |&number: &FrameId| match (profile.frame(number).object, profile.frame(number).code) {
            (Some(object), Code::Symbol(symbol)) => resolver.symbol_name(object, symbol).into(),
            (_, Code::Inlined(_, name)) => Box::from(&*resolver.text(name)),
            (Some(object), Code::Unnamed(start)) => {
                [&resolver.object(object).name, format!("+{start:#x}").as_bytes()].concat().into()
            }
            (_, Code::NoStack) => Box::from(&b"[no stack]"[..]),
            _ => Box::from(&b"[cut]"[..]),
        };
        let names: Vec<Box<[u8]>> = named.par_iter().map(name).collect();
        resolver.objects().for_each(Object::release);
        rank(&mut frames, profile, &names);
        let parents = query.has(Key::Parent);
        if parents || query.filter.restricts_code() {
            frames.par_iter_mut().zip(&profile.frames).for_each(|(label, frame)| {
                let name = || &*names[label.name as usize];
                label.shown = match frame.code {
                    Code::Symbol(symbol) => query.filter.allows_code(&resolver, frame.object, Ok(symbol)),
                    Code::Address(address) => query.filter.allows_code(&resolver, frame.object, Err(address)),
                    _ => query.filter.allows_name(&resolver, frame.object, name()),
                };
                label.is_parent = parents
                    && !frame.lacks_symbol()
                    && query.parent.is_match(&String::from_utf8_lossy(&names[label.name as usize]));
            });
        }
        let (frame_values, by_event, merged_frames) = Default::default();
        let labels =
            Labels { resolver, profile, frames, objects, names, frame_values, by_event, merged_frames };
        let ranked = query.frame_keys().map(|key| {
            let Source::Frame(value) = key.descriptor().source else { unreachable!("it is a key of frames") };
            Ranked::new(profile.frames.len(), |frame| value(&labels, frame))
        });
        Labels { frame_values: FrameValues::new(ranked.collect()), ..labels }
    }
}

/// Returns for each frame the first one of its function, whatever its line.
fn functions(profile: &Profile) -> Vec<FrameId> {
    let mut first = HashMap::default();
    let function = |(frame, number): (&ResolvedFrame, FrameId)| {
        *first
            .entry(ResolvedFrame { source_line: SourceLine::Anywhere, distance: 0, ..*frame })
            .or_insert(number)
    };
    profile.frames.iter().zip(0..).map(function).collect()
}

fn object_slot(frame: &ResolvedFrame) -> usize {
    frame.object.map_or(0, |object| object.index() + 1)
}

/// Returns the distinct names of the frames' objects, and the number of the name for each [`object_slot`].
fn objects<'a>(resolver: &Resolver<'a>, profile: &Profile) -> (Vec<&'a [u8]>, Vec<u32>) {
    let names = || [&b"[unknown]"[..]].into_iter().chain(resolver.objects().map(|object| &*object.name));
    let is_met: Vec<AtomicBool> = names().map(|_| AtomicBool::new(false)).collect();
    // Only the first thread to meet an object writes, so that the others keep its cache line.
    let slots = profile.frames.par_iter().with_min_len(PART).map(|frame| &is_met[object_slot(frame)]);
    slots.filter(|is_met| !is_met.load(Relaxed)).for_each(|is_met| is_met.store(true, Relaxed));
    let mut distinct = Interner::default();
    let numbers = names()
        .zip(is_met)
        .map(|(name, is_met)| if is_met.into_inner() { distinct.intern(name) } else { 0 })
        .collect();
    (distinct.values, numbers)
}

/// Gives each frame its place in the order of all: symbols by name, and then addresses.
fn rank(frames: &mut [Label], profile: &Profile, names: &[Box<[u8]>]) {
    let numbered = || profile.frames.par_iter().zip(0..profile.frames.len() as FrameId).with_min_len(PART);
    let by_frame = |a: FrameId, b: FrameId| profile.frame(a).cmp(profile.frame(b));
    let named = || {
        let name = |(_, number): (_, FrameId)| (&*names[frames[number as usize].name as usize], number);
        let mut named = Vec::from_par_iter(numbered().filter(|(frame, _)| !frame.is_address()).map(name));
        named.par_sort_unstable_by(|a, b| a.0.cmp(b.0).then_with(|| by_frame(a.1, b.1)));
        named
    };
    let unnamed = || {
        let address = |(frame, number): (&ResolvedFrame, FrameId)| match frame.code {
            Code::Address(address) => Some((address, number)),
            _ => None,
        };
        let mut unnamed = Vec::from_par_iter(numbered().filter_map(address));
        unnamed.par_sort_unstable_by_key(|&(address, _)| address);
        unnamed
            .par_chunk_by_mut(|a, b| a.0 == b.0)
            .for_each(|alike| alike.sort_unstable_by(|a, b| by_frame(a.1, b.1)));
        unnamed
    };
    let (named, unnamed) = rayon::join(named, unnamed);
    let ranks = Vec::from_par_iter(numbered().map(|_| AtomicU32::new(0)));
    let order =
        named.par_iter().map(|&(_, number)| number).chain(unnamed.par_iter().map(|&(_, number)| number));
    order
        .enumerate()
        .with_min_len(PART)
        .for_each(|(rank, number)| ranks[number as usize].store(rank as u32, Relaxed));
    frames
        .par_iter_mut()
        .zip(ranks)
        .with_min_len(PART)
        .for_each(|(label, rank)| label.rank = rank.into_inner());
}
