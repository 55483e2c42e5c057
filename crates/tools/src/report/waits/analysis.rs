//! From spans to each thread's time by state, the places where threads wait, and the longest waits.

use std::cmp::Reverse;

use ferf_abi::span::{Span, State, Waker};
use ferf_profile::spans::ThreadSpan;
use ferf_profile::{Code, Folding, FrameId, Labels, WeightedStack};
use foldhash::HashMap;

use super::gather::Gathered;
use crate::shared::reading::waits::has_kernel;

/// One place would often fill the list of the longest waits, as a sleep between polls does.
const LONGEST_OF_A_PLACE: usize = 3;
const ACTIVITIES: usize = 3;

pub struct ThreadTime {
    pub pid: i32,
    pub tid: i32,
    pub name: String,
    /// It is by [`State::ALL`].
    pub by_state: [u64; 4],
}

/// A `Place` is where time was spent.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Place {
    pub state: State,
    pub syscall: Option<String>,
    /// It is the application's innermost function.
    pub caller: String,
}

pub struct PlaceRow {
    pub place: Place,
    pub total: u64,
    /// These are not known if short waits were summed without a count.
    pub count: Option<u64>,
    pub p99: Option<u64>,
    /// It is not known if all were.
    pub longest: Option<u64>,
    /// It is true if some of its waits got their stack from another, or were summed.
    pub is_estimate: bool,
}

/// An `Activity` is what a waker did for a part of a wait.
pub struct Activity {
    pub place: Place,
    /// These are the callers of that place where it had the most time, from the inside outwards.
    pub callers: Vec<String>,
    pub length: u64,
    /// It is true if some of that time has another span's stack, or is a share of a sum.
    pub is_estimate: bool,
}

pub struct LongWait {
    pub pid: i32,
    pub tid: i32,
    pub name: String,
    pub span: Span,
    pub syscall: Option<String>,
    /// It has functions from the innermost outwards, each with whether it is the kernel's.
    pub stack: Vec<(String, bool)>,
    /// It is the place there of the application's innermost function.
    pub own_depth: usize,
    pub waker: Option<String>,
    pub meanwhile: Vec<Activity>,
}

pub struct Waits {
    /// It is false for `--off-cpu`, which has only the blocked time.
    pub is_wall_time: bool,
    pub has_kernel: bool,
    pub has_wakers: bool,
    /// These are the first and the last time.
    pub times: (u64, u64),
    /// The busiest comes first.
    pub threads: Vec<ThreadTime>,
    pub places: Vec<PlaceRow>,
    pub longest: Vec<LongWait>,
    pub without_stack: u64,
}

struct Names<'a> {
    labels: &'a Labels<'a>,
    /// It has each stack's frames from the innermost outwards, without an interpreter's own.
    chains: Vec<Vec<FrameId>>,
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

impl<'a> Names<'a> {
    fn new(labels: &'a Labels<'a>) -> Names<'a> {
        let folding = Folding::new(&labels.resolver, labels.profile());
        let chain = |WeightedStack { leaf, chain, .. }| match folding
            .as_ref()
            .filter(|folding| folding.shortens(chain))
        {
            Some(folding) => chain.iter().copied().filter(|&frame| folding.keeps(frame)).collect(),
            None if chain.is_empty() => vec![leaf],
            None => chain.to_vec(),
        };
        Names { labels, chains: labels.profile().stacks().map(chain).collect() }
    }

    fn chain(&self, span: &ThreadSpan) -> &[FrameId] {
        &self.chains[span.stack as usize]
    }

    fn function(&self, frame: FrameId) -> String {
        let object = || text(self.labels.object_name(frame));
        self.labels.name(frame).map_or_else(|_| format!("[{}]", object().trim_matches(['[', ']'])), text)
    }

    fn syscall(&self, span: &ThreadSpan) -> Option<String> {
        span.syscall.map(|name| text(&self.labels.resolver.text(name)))
    }

    fn thread(&self, span: &ThreadSpan) -> String {
        text(&self.labels.resolver.task_name(0, span.tid))
    }

    /// Returns the chain from the application's innermost function on.
    fn own_chain(&self, span: &ThreadSpan) -> &[FrameId] {
        let (chain, syscall) = (self.chain(span), self.syscall(span).unwrap_or_default());
        &chain[self.labels.application_depth(chain, syscall.as_bytes())..]
    }

    fn place(&self, span: &ThreadSpan) -> Place {
        Place {
            state: span.span.state,
            syscall: self.syscall(span),
            caller: self.function(self.own_chain(span)[0]),
        }
    }

    /// Groups spans by their places. Most share their stack with many, so each stack is named once.
    fn by_place(&self, spans: impl Iterator<Item = ThreadSpan>) -> HashMap<Place, Vec<ThreadSpan>> {
        let (mut alike, mut places) = (HashMap::<_, Vec<_>>::default(), HashMap::<_, Vec<_>>::default());
        spans.for_each(|each| {
            alike.entry((each.stack, each.span.state, each.syscall)).or_default().push(each)
        });
        alike.into_values().for_each(|spans| places.entry(self.place(&spans[0])).or_default().extend(spans));
        places
    }
}

fn total(spans: &[ThreadSpan]) -> u64 {
    spans.iter().fold(0, |sum, each| sum.saturating_add(each.span.length))
}

/// The waits of a sum are all of about one length, and each counts as their mean.
fn place_row(place: Place, spans: &[ThreadSpan]) -> PlaceRow {
    let mut lengths: Vec<_> =
        spans.iter().map(|each| (each.span.length / each.span.count.max(1), each.span.count)).collect();
    lengths.sort_unstable_by_key(|&(length, _)| Reverse(length));
    let (count, mut longer) = (lengths.iter().fold(0, |sum: u64, each| sum.saturating_add(each.1)), 0u64);
    let at_rank = lengths.iter().find(|(_, waits)| {
        longer = longer.saturating_add(*waits);
        longer > count / 100
    });
    let is_counted = spans.iter().all(|each| each.span.count > 0);
    PlaceRow {
        place,
        total: total(spans),
        count: is_counted.then_some(count),
        p99: at_rank.filter(|_| is_counted).map(|&(length, _)| length),
        longest: spans.iter().filter(|each| each.span.count > 0).map(|each| each.span.longest).max(),
        is_estimate: spans.iter().any(|each| each.span.is_estimate || each.span.count > 1),
    }
}

/// A thread that waits from before the start until after the end is idle, so such waits come last.
fn rank(wait: &ThreadSpan) -> impl Ord + use<> {
    let Span { began_earlier, ended_later, waker, length, start, .. } = wait.span;
    (began_earlier && ended_later && waker == Waker::Unknown, Reverse(length), start, wait.tid)
}

fn meanwhile(names: &Names, all: &[Gathered], wait: &Span) -> Vec<Activity> {
    let Waker::Thread { tid, .. } = wait.waker else { return Vec::new() };
    let own =
        &all[all.partition_point(|each| each.of.tid < tid)..all.partition_point(|each| each.of.tid <= tid)];
    let during = own
        .iter()
        .filter_map(|each| Some(ThreadSpan { span: each.of.span.clipped(wait.start, wait.end)?, ..each.of }));
    let activity = |(place, spans): (Place, Vec<ThreadSpan>)| {
        let mut by_chain = HashMap::<&[FrameId], u64>::default();
        spans
            .iter()
            .for_each(|each| *by_chain.entry(&names.own_chain(each)[1..]).or_default() += each.span.length);
        let named = |(chain, length): (&[FrameId], u64)| {
            (length, chain.iter().map(|&frame| names.function(frame)).collect())
        };
        let callers = by_chain.into_iter().map(named).max().map(|(_, callers)| callers);
        let is_cut_sum =
            |span: &Span| span.length < span.end - span.start && (span.began_earlier || span.ended_later);
        let is_estimate = spans.iter().any(|each| each.span.is_estimate || is_cut_sum(&each.span));
        Activity { place, callers: callers.unwrap_or_default(), length: total(&spans), is_estimate }
    };
    let mut activities: Vec<Activity> = names.by_place(during).into_iter().map(activity).collect();
    activities.sort_by(|a, b| (b.length, &a.place).cmp(&(a.length, &b.place)));
    activities.retain(|activity| activity.length >= wait.length / 100);
    activities.truncate(ACTIVITIES);
    activities
}

fn long_wait(names: &Names, all: &[Gathered], wait: &ThreadSpan) -> LongWait {
    let frame =
        |&frame: &FrameId| (names.function(frame), names.labels.profile().frame(frame).is_of_kernel());
    // Another wait's stack is fair in a sum, but may be wrong for any one.
    let chain = if wait.span.is_estimate { &[] } else { names.chain(wait) };
    LongWait {
        pid: wait.pid,
        tid: wait.tid,
        name: names.thread(wait),
        span: wait.span,
        syscall: names.syscall(wait).filter(|_| !wait.span.is_estimate),
        stack: chain.iter().map(frame).collect(),
        own_depth: chain.len().saturating_sub(names.own_chain(wait).len()),
        waker: wait.waker_label.map(|label| text(&names.labels.resolver.text(label))),
        meanwhile: meanwhile(names, all, &wait.span),
    }
}

fn thread_time(names: &Names, spans: &[ThreadSpan]) -> ThreadTime {
    let mut by_state = [0u64; 4];
    for Span { state, length, .. } in spans.iter().map(|each| each.span) {
        by_state[state as usize] = by_state[state as usize].saturating_add(length);
    }
    ThreadTime { pid: spans[0].pid, tid: spans[0].tid, name: names.thread(&spans[0]), by_state }
}

impl Waits {
    /// `all` is sorted by thread, and `listed` says how many of the longest waits are wanted.
    pub fn new(labels: &Labels, all: &[Gathered], listed: usize) -> Waits {
        let names = &Names::new(labels);
        // A filter of code takes a stack that has it anywhere, since every wait's innermost frame is the scheduler's.
        let passes: Vec<bool> = labels
            .profile()
            .stacks()
            .map(|stack| stack.chain.iter().chain([&stack.leaf]).any(|&frame| labels.is_shown(frame)))
            .collect();
        let shown: Vec<ThreadSpan> = all
            .iter()
            .filter(|each| each.is_shown && passes[each.of.stack as usize])
            .map(|each| each.of)
            .collect();
        let mut threads: Vec<_> =
            shown.chunk_by(|a, b| a.tid == b.tid).map(|spans| thread_time(names, spans)).collect();
        threads.sort_by_key(|thread| Reverse(thread.by_state[0].saturating_add(thread.by_state[1])));
        let (mut places, mut longest) = (Vec::new(), Vec::new());
        for (place, mut spans) in
            names.by_place(shown.iter().copied().filter(|each| each.span.state.is_waiting()))
        {
            places.push(place_row(place, &spans));
            spans.retain(|each| each.span.count == 1);
            spans.sort_unstable_by_key(rank);
            spans.truncate(LONGEST_OF_A_PLACE.max(listed / LONGEST_OF_A_PLACE));
            longest.append(&mut spans);
        }
        places.sort_by(|a, b| (b.total, &a.place).cmp(&(a.total, &b.place)));
        longest.sort_unstable_by_key(rank);
        let lacks_stack =
            |span: &&ThreadSpan| labels.profile().frame(names.chain(span)[0]).code == Code::NoStack;
        let event = labels.resolver.metadata.events.iter().find(|event| event.is_wall_time());
        let spans = || shown.iter().map(|each| each.span).filter(|span| span.count > 0);
        Waits {
            is_wall_time: event.is_some(),
            has_kernel: has_kernel(&labels.resolver.metadata.events),
            has_wakers: all.iter().any(|each| each.of.span.waker != Waker::Unknown),
            times: (
                spans().map(|span| span.start).min().unwrap_or(0),
                spans().map(|span| span.end).max().unwrap_or(0),
            ),
            threads,
            places,
            longest: longest.iter().take(listed).map(|wait| long_wait(names, all, wait)).collect(),
            without_stack: shown
                .iter()
                .filter(lacks_stack)
                .fold(0, |sum, each| sum.saturating_add(each.span.length)),
        }
    }
}
