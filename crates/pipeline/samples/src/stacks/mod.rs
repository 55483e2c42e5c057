//! A sample's stack: the chain that the kernel walked, and the frames that unwinding finds.

mod audit;
mod changes;
mod history;
mod ibs;
mod lbr;
mod link;

use std::sync::Arc;

pub use changes::LastStack;
use ferf_abi::attr::{branch, field};
use ferf_abi::{Attr, CpuMode, Cut, Words};
use ferf_process::{PlaceCache, Thread};
use ferf_unwind::{Arch, Landing, Lookup, RuleId, Snapshot, Trails, Unwinder};
pub use history::BranchStats;

use crate::{ChainStats, Frame, FrameKind, Resolver, ThreadSample};

/// A `Walk` says how stacks are to be walked.
#[derive(Clone, Copy, Debug)]
pub struct Walk {
    /// A stack keeps at most this many frames, from the innermost. Inlined ones do not count.
    pub max: usize,
    /// It shows the functions that were inlined, which is the default.
    pub inlines: bool,
    /// It checks some frame-pointer chains against the unwind tables, for [`crate::UnwindStats`].
    pub audit: bool,
    /// It guesses the calls that the CPU's record has lost from the thread's sample before. One walker must then get
    /// all samples, in time order.
    pub stitch: bool,
    /// If it is set, a stack starts with the sample's last branches.
    pub history: bool,
}

impl Default for Walk {
    fn default() -> Walk {
        Walk { max: usize::MAX, inlines: true, audit: false, stitch: false, history: false }
    }
}

/// A `Method` says where an event's user frames come from.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Method {
    FramePointers,
    /// They come from frame pointers, and the register with this index among the sampled ones.
    WithLinkRegister(usize),
    CopiedStack,
    /// The stack is copied for AMD's IBS, whose sampled address is from before the stack was copied.
    CopiedLater,
    /// The recorder has unwound them.
    Unwound,
    /// They come from the CPU's record of calls.
    LastBranches,
}

/// A `Walker` is a worker's means to find stacks.
pub struct Walker {
    walk: Walk,
    frames: Vec<Frame>,
    /// These two have an entry for each event.
    methods: Vec<Method>,
    stats: Vec<Arc<ChainStats>>,
    arch: Option<&'static Arch>,
    rules: Option<Box<Rules>>,
    call_stacks: lbr::CallStacks,
    branch_stats: Vec<BranchStats>,
}

struct ChainRead {
    /// It is where the frames of user space start.
    user: usize,
    /// It is false if a marker has ended the reading early.
    is_whole: bool,
}

struct Rules {
    unwinder: Unwinder,
    recent: PlaceCache<RuleId>,
    trails: Trails,
}

impl Default for Rules {
    fn default() -> Rules {
        Rules { unwinder: Unwinder::default(), recent: crate::place_cache(), trails: Trails::default() }
    }
}

/// Returns the rule for an address of user space, as [`Unwinder::unwind`] asks for it.
#[inline]
fn rule_at(
    (unwinder, recent): (&mut Unwinder, &mut PlaceCache<RuleId>),
    (resolver, thread): (&Resolver, &Thread),
    address: u64,
    lookup: Lookup,
) -> RuleId {
    recent.get(thread, (CpuMode::User, address, lookup as u8), || {
        let place = resolver.place(thread, CpuMode::User, address);
        place.object.map_or(Unwinder::UNMAPPED, |id| {
            unwinder.rule(resolver.symbolizer, id.index() as u32, resolver.object(id), place.offset, lookup)
        })
    })
}

impl Resolver<'_> {
    /// Returns the recording's architecture, if ferf can unwind it. A pipe that names none is taken to be from here.
    pub fn arch(&self) -> Option<&'static Arch> {
        Arch::named(self.metadata.arch())
    }
}

impl Walker {
    pub fn new(walk: Walk) -> Walker {
        let (frames, methods, stats, call_stacks, branch_stats) = Default::default();
        Walker { walk, frames, methods, stats, arch: None, rules: None, call_stacks, branch_stats }
    }

    #[cold]
    fn learn_events(&mut self, resolver: &Resolver) {
        (self.arch, self.call_stacks.depth) = (resolver.arch(), resolver.branch_depth());
        let ibs = ibs::pmus(resolver);
        let method = |attr: &Attr| match link::register_index(resolver, attr) {
            _ if attr.samples(field::STACK_USER) && attr.uses_ibs(&ibs) => Method::CopiedLater,
            _ if attr.samples(field::STACK_USER) => Method::CopiedStack,
            _ if attr.samples(field::BRANCH_STACK) && attr.branch_sample_type & branch::CALL_STACK != 0 => {
                Method::LastBranches
            }
            _ if attr.was_unwound() => Method::Unwound,
            index => index.map_or(Method::FramePointers, Method::WithLinkRegister),
        };
        for (index, event) in resolver.metadata.events.iter().enumerate().skip(self.methods.len()) {
            self.methods.push(method(&event.attr));
            self.stats.push(resolver.unwind_stats.of_event(index));
        }
    }

    /// Returns the sample's frames, from the innermost outwards. One that unwinding could not finish ends with a
    /// [`Cut`].
    ///
    /// Code without frame pointers leaves any value in a chain. As in perf, one in the range of the markers
    /// that is no marker condemns the whole chain, which is then counted and yields nothing.
    #[inline]
    pub fn walk(&mut self, resolver: &Resolver, sample: &ThreadSample) -> &[Frame] {
        if self.methods.len() <= sample.event {
            self.learn_events(resolver);
        }
        let method = self.methods[sample.event];
        let Some(ChainRead { user, .. }) = self.read_chain(sample.fields.callchain, method) else {
            self.stats[sample.event].corrupt.add(1);
            self.frames.clear();
            self.branch_stats.clear();
            return &self.frames;
        };
        match method {
            Method::CopiedStack | Method::CopiedLater => self.unwind(resolver, sample, user, method),
            Method::WithLinkRegister(index) => self.add_caller(resolver, sample, user, index),
            Method::LastBranches => self.add_calls(resolver, sample, user),
            _ => {}
        }
        if matches!(method, Method::CopiedStack | Method::CopiedLater | Method::Unwound) {
            self.count_chain(sample, self.frames.last().map(|last| last.address));
        } else if method != Method::LastBranches && self.is_audited(resolver, sample) {
            self.audit(resolver, sample, user, method == Method::FramePointers);
        }
        if self.walk.history {
            self.add_history(resolver, sample);
        }
        if !resolver.runtime_frames.is_empty() {
            self.mark_runtime_frames(resolver);
        }
        self.steps()
    }

    /// Counts a chain that unwinding has made, by the address of its `outermost` frame.
    #[inline]
    fn count_chain(&self, sample: &ThreadSample, outermost: Option<u64>) {
        let (stats, cut) = (&self.stats[sample.event], outermost.and_then(Cut::at));
        if cut == Some(Cut::NoStack) {
            return;
        }
        stats.chains.add(1);
        if let Some(cut) = cut {
            stats.cut[cut as usize].add(1);
        }
    }

    #[inline(never)]
    fn mark_runtime_frames(&mut self, resolver: &Resolver) {
        for frame in
            self.frames.iter_mut().filter(|frame| resolver.runtime_frames.locate(frame.address).is_some())
        {
            (frame.kind, frame.inlines) = (FrameKind::Runtime, false);
        }
    }

    /// Gives `each` the unwind rules that it has read of each object.
    pub(crate) fn export_rules(&self, mut each: impl FnMut(crate::ObjectId, ferf_unwind::UsedRules)) {
        if let Some(rules) = &self.rules {
            rules.unwinder.export(|object, used| each(crate::ObjectId(object), used));
        }
    }

    /// Returns what [`Self::walk`] gave last.
    #[inline]
    pub fn steps(&self) -> &[Frame] {
        &self.frames[..self.frames.len().min(self.walk.max)]
    }

    /// Returns the frame of a recorded return address, but for the address.
    #[inline]
    fn caller(&self, method: Method, mode: CpuMode) -> Frame {
        let is_unwound = method == Method::Unwound && mode == CpuMode::User;
        let kind = if is_unwound { FrameKind::UnwoundReturn } else { FrameKind::Return };
        Frame { kind, mode, address: 0, inlines: self.walk.inlines }
    }

    /// Returns `None` for a corrupt chain.
    #[inline]
    fn read_chain(&mut self, mut chain: Words, method: Method) -> Option<ChainRead> {
        let (mut mode, mut user) = (CpuMode::User, 0);
        self.frames.clear();
        loop {
            let (addresses, rest) = chain.split_before(|entry| entry >= CpuMode::FIRST_MARKER);
            let (caller, start) = (self.caller(method, mode), self.frames.len());
            self.frames.extend(addresses.iter().map(|address| Frame { address, ..caller }));
            if let Some(first) = self.frames.get_mut(start) {
                first.kind = FrameKind::Instruction;
                user = if mode == CpuMode::User { user } else { self.frames.len() };
            }
            let Some((marker, rest)) = rest.split_first() else {
                return Some(ChainRead { user, is_whole: true });
            };
            (mode, chain) = (CpuMode::from_marker(marker), rest);
            if mode == CpuMode::Unknown {
                let unneeded = method == Method::LastBranches || self.frames.len() >= self.walk.max;
                return (marker == CpuMode::DEFERRED_MARKER || unneeded)
                    .then_some(ChainRead { user, is_whole: false });
            }
        }
    }

    fn unwind(&mut self, resolver: &Resolver, sample: &ThreadSample, user: usize, method: Method) {
        let event = &resolver.metadata.events[sample.event];
        let details = resolver.details(sample);
        let Some(mut snapshot) =
            self.arch.and_then(|arch| Snapshot::new(arch, event.attr.sample_regs_user, &details))
        else {
            return;
        };
        if let Some(pc) = snapshot.pc_of_32_bit()
            && let Some(object) = resolver.place(sample.thread, CpuMode::User, pc).object
            && resolver.object(object).predates_32_bit_rules()
        {
            snapshot.mark_as_lacking_rules();
        }
        let (frames, Walk { max, inlines, .. }) = (&mut self.frames, self.walk);
        let is_one_moment = method == Method::CopiedStack || snapshot.move_to_interrupt(&sample.fields);
        let rules = &mut **self.rules.get_or_insert_default();
        let Rules { unwinder, recent, trails } = rules;
        frames.truncate(user);
        let mut outcome = unwinder.unwind(
            &snapshot,
            trails.of(sample.fields.who.tid, sample.thread.maps.key()),
            |unwinder, address, lookup| {
                rule_at((unwinder, recent), (resolver, sample.thread), address, lookup)
            },
            |frame| {
                // perf shows these frames inside their calls, and not after them.
                let address = frame.address - u64::from(frame.kind == Landing::Return);
                frames.push(Frame { inlines, ..Frame::at(CpuMode::User, address) });
                frames.len() < max
            },
        );
        let is_as_asked = frames.len() == user + 1 && frames.len() >= max;
        if !is_one_moment
            && !is_as_asked
            && !ibs::caller_fits(rules, resolver, sample.thread, &frames[user..])
        {
            frames.truncate(user + 1);
            outcome = Err(Cut::LaterStack);
        }
        frames.extend(outcome.err().map(|cut: Cut| Frame::at(CpuMode::User, cut.address())));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::session;
    use crate::{Consumer, Fleet, Located, Mentioned, Session};
    use ferf_abi::RuntimeFrame;

    struct Stacks(Walker, Vec<Vec<(Frame, Located)>>);

    impl Consumer for Stacks {
        fn sample(&mut self, resolver: &Resolver, sample: &ThreadSample) {
            let frames = self.0.walk(resolver, sample).iter();
            self.1.push(frames.map(|&frame| (frame, resolver.locate(sample.thread, frame))).collect());
        }
    }

    fn session_of(chain: &[u64]) -> Session {
        session(false, |recording| {
            recording.mmap(1, 7, 0x1000, "/gone/interpreter");
            recording.runtime_function(0, "work", "/src/a.py");
            recording.runtime_function(1, "work", "/src/b.py");
            recording.sample(2, 7, 0, 1, chain);
        })
    }

    fn walk(session: &mut Session, walk: Walk) -> Vec<(Frame, Located)> {
        session.fold(|| Stacks(Walker::new(walk), Vec::new())).unwrap().remove(0).1.remove(0)
    }

    #[test]
    fn callers_are_looked_up_in_their_calls_and_only_as_many_as_were_asked_for() {
        let stack = walk(&mut session_of(&[0x1010, 0x1020, 0x1030]), Walk { max: 2, ..Walk::default() });
        let found = stack.iter().map(|(frame, located)| (frame.kind, located.instruction.offset.0));
        assert_eq!(Vec::from_iter(found), [(FrameKind::Instruction, 0x10), (FrameKind::Return, 0x1f)]);
    }

    #[test]
    fn a_chain_with_an_unknown_marker_yields_nothing() {
        assert_eq!(walk(&mut session_of(&[0x1010, -77i64 as u64, 0x1030]), Walk::default()), []);
    }

    #[test]
    fn frames_of_a_runtime_have_names_and_lines_in_their_place_among_native_ones() {
        let [first, second, third, unknown] = [(0, 3), (0, 9), (1, 5), (2, 1)]
            .map(|(function, line)| RuntimeFrame { function, line }.address());
        let mut session = session_of(&[0x1010, first, second, 0x1020, third, unknown]);
        let stack = walk(&mut session, Walk::default());
        let kinds = Vec::from_iter(stack.iter().map(|(frame, _)| frame.kind));
        let (runtime, caller) = (FrameKind::Runtime, FrameKind::Return);
        assert_eq!(kinds, [FrameKind::Instruction, runtime, runtime, caller, runtime, caller]);
        assert_eq!(stack[5].1.place.object, None);

        let (resolver, frames) = (session.resolver(), [1, 2, 4].map(|depth| stack[depth].1));
        let lines = frames
            .map(|frame| resolver.text(resolver.scopes(frame.instruction, true, true).0[0].line.unwrap()));
        assert_eq!(lines.each_ref().map(|line| &**line), [b"a.py:3", b"a.py:9", b"b.py:5"]);
        let symbols = frames.map(|frame| frame.symbol.unwrap().0);
        assert!(symbols[0] == symbols[1] && symbols[0] != symbols[2], "a function is of one file");

        // Results are also named where the session is out of reach, or is one of several.
        let object = frames[0].place.object.unwrap();
        let mentioned = Mentioned { objects: vec![object], ..Mentioned::default() };
        assert_eq!(&*resolver.object(object).name, b"[python]");
        assert_eq!(&*resolver.symbol_name(object, symbols[2]), b"work");
        assert_eq!(&*session.name_table(&mentioned).resolver().symbol_name(object, symbols[2]), b"work");
        let mut fleet = Fleet::new(vec![session_of(&[0x1010]), session]);
        let object = fleet.admit(1, &mentioned).objects[&object];
        assert_eq!(&*fleet.resolver().symbol_name(object, symbols[2]), b"work");
    }
}
