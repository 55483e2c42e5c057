//! The frames under a line, and the places of a page fault.

use std::sync::Arc;

use ferf_abi::attr::field;
use ferf_abi::{CpuMode, Cut};
use ferf_samples::{Frame, ObjectId, Resolver, ThreadSample, Unresolved, Walk, Walker};
use ferf_symbols::{KERNEL_NAME, Source};
use foldhash::HashMap;

/// This is an address with its names.
pub(super) struct NamedFrame {
    /// It is the offset in the object, or the plain address if there is no object.
    pub offset: u64,
    /// The symbol comes with the distance from its start.
    pub symbol: Option<(Box<[u8]>, u64)>,
    pub object: Option<Box<[u8]>>,
    /// It holds the functions that were inlined there, the innermost first.
    pub inlined: Vec<Arc<[u8]>>,
    /// It stands for the frames that unwinding could not find.
    pub cut: bool,
    unnamed_in: Option<ObjectId>,
}

type Key = (u64, (CpuMode, u64, u8));

pub(super) struct Stacks {
    walker: Walker,
    known: HashMap<Key, Arc<NamedFrame>>,
    /// These are the frames of the last line.
    pub frames: Vec<Arc<NamedFrame>>,
    pub unresolved: Unresolved,
}

fn frame(
    known: &mut HashMap<Key, Arc<NamedFrame>>,
    resolver: &Resolver,
    sample: &ThreadSample,
    step: Frame,
    symbols: bool,
) -> Arc<NamedFrame> {
    const MAX: usize = 1 << 16;
    if known.len() == MAX {
        known.clear();
    }
    let maps = if step.mode == CpuMode::Kernel { sample.thread.kernel } else { sample.thread.maps };
    let (mode, address, role) = step.key();
    let find = || {
        let located = resolver.locate_if(sample.thread, step, symbols);
        let object = located.place.object;
        let name = |(object, (symbol, distance))| (resolver.symbol_name(object, symbol).into(), distance);
        let path = |object| match resolver.object(object) {
            object if matches!(object.source, Source::Kernel(_)) => KERNEL_NAME.into(),
            object => object.path[..].into(),
        };
        let scopes = resolver.scopes(located.instruction, step.inlines, false).0;
        Arc::new(NamedFrame {
            offset: located.place.offset.0,
            symbol: object.zip(located.symbol).map(name),
            object: object.map(path),
            inlined: scopes.iter().filter_map(|scope| Some(resolver.text(scope.inlined?))).collect(),
            cut: Cut::at(step.address).is_some(),
            unnamed_in: object.filter(|_| located.symbol.is_none()),
        })
    };
    known.entry((maps.key(), (mode, address, role | u8::from(symbols) << 3))).or_insert_with(find).clone()
}

impl Stacks {
    pub fn new(walk: Walk) -> Stacks {
        Stacks {
            walker: Walker::new(walk),
            known: HashMap::default(),
            frames: Vec::new(),
            unresolved: Unresolved::default(),
        }
    }

    fn count(&mut self, unnamed_in: Option<ObjectId>) {
        // The lines of a trace are counted together, whichever events they are from.
        self.unresolved.add(0, 1, unnamed_in);
    }

    #[inline]
    pub fn find(&mut self, resolver: &Resolver, sample: Option<&ThreadSample>) {
        self.frames.clear();
        if let Some(sample) =
            sample.filter(|sample| resolver.metadata.events[sample.event].attr.samples(field::CALLCHAIN))
        {
            let steps = self.walker.walk(resolver, sample);
            self.frames
                .extend(steps.iter().map(|&step| frame(&mut self.known, resolver, sample, step, true)));
            self.count(self.frames.first().and_then(|frame| frame.unnamed_in));
        }
    }

    /// Returns the instruction that faulted, and the address that it wanted.
    pub fn of_fault(&mut self, resolver: &Resolver, sample: &ThreadSample) -> [Arc<NamedFrame>; 2] {
        let (code, data) = (sample.instruction(), Frame::at(CpuMode::User, sample.fields.addr));
        let both = [(code, true), (data, false)]
            .map(|(step, symbols)| frame(&mut self.known, resolver, sample, step, symbols));
        self.count(both[0].unnamed_in);
        both
    }
}
