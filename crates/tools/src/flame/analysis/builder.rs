//! From the stacks of one or two profiles to a tree of named functions.

use ferf_abi::CpuMode;
use ferf_abi::span::State;
use ferf_profile::interner::Interner;
use ferf_profile::{Code, Folding, FrameId, Labels, Weight, WeightedStack};
use ferf_recording::Event;
use ferf_symbols::Source;
use foldhash::HashMap;
use rayon::prelude::*;

use super::lines::{LinesBuilder, line_of};
use super::paths::{Paths, sorted};
use super::spans::without_scheduler;
use super::{Cell, Function, Graph, Kind, Place, Slicing, Timeline, Track, TrackSpan, Tree};

#[derive(Default)]
pub struct Builder {
    functions: Interner<(Box<[u8]>, Kind)>,
    objects: Interner<Box<[u8]>>,
    /// It says which objects have which functions.
    homes: Vec<(u32, u32)>,
    paths: Paths,
    lines: Option<LinesBuilder>,
    tracks: Interner<Track>,
    /// Their nodes are numbers of `paths` until the tree is built.
    cells: Vec<Cell>,
    places: Vec<Place>,
    spans: Vec<TrackSpan>,
    slicing: Slicing,
    base_length: u64,
    /// It holds the samples of each of the recording's commands.
    commands: HashMap<u32, u64>,
}

/// `Frames` says what stands for each frame of one profile in the trees.
struct Frames {
    functions: Vec<u32>,
    sites: Option<Vec<u32>>,
    folding: Option<Folding>,
}

fn chain_of<'a>(stack: &'a WeightedStack) -> &'a [FrameId] {
    if stack.chain.is_empty() { std::slice::from_ref(&stack.leaf) } else { stack.chain }
}

fn name<'a>(labels: &'a Labels, number: FrameId) -> (&'a [u8], Kind) {
    let frame = labels.profile().frame(number);
    let object = frame.object.map(|object| labels.resolver.object(object));
    match (labels.name(number), object) {
        (Ok(name), _) if frame.code == Code::Cut => (name, Kind::Cut),
        (Ok(name), _) if frame.code == Code::NoStack => (name, Kind::NoStack),
        (Ok(name), _) if frame.lacks_symbol() => (name, Kind::Stripped),
        (Ok(name), _) if frame.object.is_some_and(|object| labels.resolver.is_runtime(object)) => {
            (name, Kind::Runtime)
        }
        (Ok(name), _) => (name, if frame.mode == CpuMode::Kernel { Kind::Kernel } else { Kind::User }),
        // Its own name has the process's id, and would differ from run to run.
        (_, Some(object)) if matches!(object.source, Source::Jit(_)) => (b"JIT", Kind::Unnamed),
        (_, Some(object)) => (&object.name, Kind::Unnamed),
        (_, None) => (b"unknown", Kind::Unnamed),
    }
}

fn busiest(commands: &HashMap<u32, u64>) -> Option<u32> {
    commands.iter().map(|(&command, &samples)| (samples, command)).max().map(|(_, command)| command)
}

impl Builder {
    /// `folds` and `lines` say whether [`Graph::folded`] and [`Graph::lines`] are wanted.
    pub fn new(folds: bool, lines: bool) -> Builder {
        Builder {
            paths: Paths::new(folds),
            lines: lines.then(|| LinesBuilder::new(folds)),
            ..Builder::default()
        }
    }

    /// Adds the recording. `events` gives each of its events a number in the graph, or leaves it out.
    pub fn add(&mut self, labels: &Labels, timeline: &Timeline, events: &[Option<u32>]) {
        let commands;
        (commands, self.commands) = self.name_commands(labels);
        self.slicing = timeline.slicing();
        self.add_samples(labels, timeline, events, &commands, false);
    }

    /// Adds a recording to compare with. If the busiest command of each is not in the other, they are taken for one
    /// program, and their names are returned: the base's first.
    pub fn add_base(
        &mut self,
        labels: &Labels,
        timeline: &Timeline,
        events: &[Option<u32>],
    ) -> Option<[&[u8]; 2]> {
        let (mut commands, samples) = self.name_commands(labels);
        let renamed = (busiest(&samples).zip(busiest(&self.commands)))
            .filter(|(old, new)| !self.commands.contains_key(old) && !samples.contains_key(new));
        if let Some((old, new)) = renamed {
            commands.iter_mut().filter(|command| **command == old).for_each(|command| *command = new);
        }
        self.base_length = timeline.slicing().length;
        self.add_samples(labels, timeline, events, &commands, true);
        renamed.map(|(old, new)| [old, new].map(|command| &*self.functions.values[command as usize].0))
    }

    /// Returns the command of each context, and the samples of each command.
    fn name_commands(&mut self, labels: &Labels) -> (Vec<u32>, HashMap<u32, u64>) {
        let commands: Vec<u32> =
            labels.commands().map(|command| self.functions.intern((command.into(), Kind::Command))).collect();
        let mut samples = HashMap::default();
        for stack in labels.profile().stacks() {
            *samples.entry(commands[stack.context]).or_default() += stack.weight.samples;
        }
        (commands, samples)
    }

    fn function(&mut self, labels: &Labels, frame: FrameId) -> u32 {
        let (name, kind) = name(labels, frame);
        let function = self.functions.intern((name.into(), kind));
        if matches!(kind, Kind::User | Kind::Runtime | Kind::Kernel) {
            self.homes.push((function, self.objects.intern_bytes(labels.object_name(frame))));
        }
        function
    }

    /// Adds a stack to each tree, and returns its path's number. `state` gets a frame unless the thread runs.
    fn add_path(&mut self, frames: &Frames, command: u32, chain: &[FrameId], state: State) -> u32 {
        let marker = || (format!("[{}]", state.name()).into_bytes().into(), Kind::State(state));
        let tip = (state != State::Running).then(|| self.functions.intern(marker()));
        // The base comes last, so a path has the same number among the lines.
        if let Some((lines, sites)) = self.lines.as_mut().zip(frames.sites.as_ref()) {
            let (root, tip) = (lines.site(command, None), tip.map(|tip| lines.site(tip, None)));
            lines.paths.push(root, chain, tip, sites, frames.folding.as_ref());
        }
        self.paths.push(command, chain, tip, &frames.functions, frames.folding.as_ref())
    }

    fn add_spans(
        &mut self,
        labels: &Labels,
        timeline: &Timeline,
        events: &[Option<u32>],
        commands: &[u32],
        frames: &Frames,
        base: bool,
    ) {
        let stacks: Vec<WeightedStack> = labels.profile().stacks().collect();
        let mut spans: Vec<_> =
            timeline.spans.iter().map(|each| (each, timeline.since_start(each))).collect();
        spans.par_sort_unstable_by_key(|(each, span)| {
            (stacks[each.stack as usize].event, each.tid, span.start, span.state, span.length)
        });
        // It has the cell of each place, unless a filter leaves that out.
        let mut known = HashMap::default();
        for (each, span) in spans {
            let stack = &stacks[each.stack as usize];
            let Some(event) = events.get(stack.event).copied().flatten() else { continue };
            let command = commands[stack.context];
            let track = Track { base, event, command, tid: if base { 0 } else { each.tid } };
            let cell = *known.entry((each.stack, span.state, &each.syscall)).or_insert_with(|| {
                let chain = chain_of(stack);
                // A wait's innermost frame is the scheduler's, so a filter of code looks at all of them.
                chain.iter().chain([&stack.leaf]).find(|&&frame| labels.is_shown(frame))?;
                let chain = if span.state.is_waiting() { without_scheduler(labels, chain) } else { chain };
                let caller =
                    chain[labels.application_depth(chain, each.syscall.as_deref().unwrap_or_default())];
                let (node, slice) =
                    (self.add_path(frames, command, chain, span.state), self.places.len() as u32);
                self.places.push(Place {
                    state: span.state,
                    syscall: each.syscall.clone(),
                    caller: frames.functions[caller as usize],
                    has_stack: labels.profile().frame(chain[0]).code != Code::NoStack,
                });
                self.cells.push(Cell {
                    node,
                    track: self.tracks.intern(track),
                    slice,
                    weight: Weight::default(),
                });
                Some(self.cells.len() - 1)
            });
            let Some(cell) = cell.map(|cell| &mut self.cells[cell]) else { continue };
            cell.weight += Weight { period: span.length, samples: 1 };
            let (track, waker) = (self.tracks.intern(track), each.waker.clone().filter(|_| !base));
            self.spans.push(TrackSpan { track, place: cell.slice, tid: each.tid, span, waker });
        }
    }

    fn add_samples(
        &mut self,
        labels: &Labels,
        timeline: &Timeline,
        events: &[Option<u32>],
        commands: &[u32],
        base: bool,
    ) {
        let profile = labels.profile();
        let functions: Vec<u32> = profile.frame_ids().map(|frame| self.function(labels, frame)).collect();
        let folding = self.paths.folds().then(|| Folding::new(&labels.resolver, profile)).flatten();
        let sites = self.lines.as_mut().filter(|_| !base).map(|lines| {
            let site = |frame| lines.site(functions[frame as usize], line_of(labels, frame));
            profile.frame_ids().map(site).collect()
        });
        let frames = &Frames { functions, sites, folding };
        if !timeline.spans.is_empty() {
            self.add_spans(labels, timeline, events, commands, frames, base);
        }
        let has_spans: Vec<bool> = labels.resolver.metadata.events.iter().map(Event::has_spans).collect();
        // For each stack that is kept: its path, event and command.
        let mut kept = Vec::with_capacity(profile.stacks().len());
        for stack in profile.stacks() {
            let event = events.get(stack.event).copied().flatten();
            kept.push(event.filter(|_| !has_spans[stack.event] && labels.is_shown(stack.leaf)).map(
                |event| {
                    let command = commands[stack.context];
                    (self.add_path(frames, command, chain_of(&stack), State::Running), event, command)
                },
            ));
        }
        self.cells.reserve(timeline.visits.iter().map(Vec::len).sum());
        for visit in timeline.visits.iter().flatten() {
            let Some((node, event, command)) = kept[visit.stack as usize] else { continue };
            let (tid, slice) = match base {
                true => (0, timeline.slice_like(self.slicing, visit.time)),
                false => (visit.tid, timeline.slice(visit.time)),
            };
            let track = self.tracks.intern(Track { base, event, command, tid });
            self.cells.push(Cell { node, track, slice, weight: visit.weight });
        }
    }

    /// Everything is put in order, so that the result does not depend on which worker took which samples.
    pub fn finish(self) -> Graph {
        let Builder {
            functions,
            objects,
            mut homes,
            paths,
            lines,
            base_length,
            mut tracks,
            mut cells,
            mut places,
            mut spans,
            slicing,
            ..
        } = self;
        let ((functions, function_ranks), (objects, object_ranks)) =
            (sorted(functions.values), sorted(objects.values));
        let mut functions: Vec<Function> =
            functions.into_iter().map(|(name, kind)| Function { name, kind, objects: Vec::new() }).collect();
        homes.iter_mut().for_each(|(_, object)| *object = object_ranks[*object as usize]);
        homes.sort_unstable();
        homes.dedup();
        for (function, object) in homes {
            functions[function_ranks[function as usize] as usize].objects.push(object);
        }
        tracks.values.iter_mut().for_each(|track| track.command = function_ranks[track.command as usize]);
        let (tracks, track_ranks) = sorted(tracks.values);
        cells.par_iter_mut().for_each(|cell| cell.track = track_ranks[cell.track as usize]);
        spans.iter_mut().for_each(|span| span.track = track_ranks[span.track as usize]);
        places.iter_mut().for_each(|place| place.caller = function_ranks[place.caller as usize]);
        let lines = lines.map(|lines| {
            let own = cells.iter().filter(|cell| !tracks[cell.track as usize].base);
            lines.finish(&function_ranks, own.copied().collect())
        });
        let (Tree { nodes, cells }, folded) = paths.into_trees(&function_ranks, cells);
        Graph { functions, objects, nodes, tracks, cells, slicing, base_length, folded, lines, places, spans }
    }
}
