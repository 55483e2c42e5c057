//! Which objects a recording's samples, call chains and branches lie in.

use std::collections::BTreeSet;

use ferf_abi::attr::field;
use ferf_recording::Error;

use crate::{Consumer, Frame, ObjectId, Resolver, Session, ThreadSample, Walk, Walker};

struct Hits {
    walker: Walker,
    objects: BTreeSet<ObjectId>,
    last: Option<ObjectId>,
}

impl Consumer for Hits {
    fn sample(&mut self, resolver: &Resolver, sample: &ThreadSample) {
        let sampled = sample.instruction();
        let event = &resolver.metadata.events[sample.event];
        let details =
            event.attr.samples(field::BRANCH_STACK).then(|| event.layout.details(&sample.fields).ok());
        let branches = details.flatten().map(|details| details.branches).unwrap_or_default();
        let ends = branches.iter().flat_map(|branch| [branch.from, branch.to]);
        let ends = ends.map(|address| Frame::at(resolver.mode_of(sample.thread, address), address));
        for frame in
            [sampled].into_iter().chain(self.walker.walk(resolver, sample).iter().copied()).chain(ends)
        {
            let object = resolver
                .mapped_place(sample.thread, frame.mode, frame.address)
                .and_then(|place| place.object);
            if std::mem::replace(&mut self.last, object) != object {
                self.objects.extend(object);
            }
        }
    }
}

impl Session {
    /// Runs the second pass. It loads symbols only for arm64 code without unwind tables.
    pub fn objects_hit(&mut self) -> Result<BTreeSet<ObjectId>, Error> {
        let worker = || Hits { walker: Walker::new(Walk::default()), objects: BTreeSet::new(), last: None };
        Ok(self.fold(worker)?.into_iter().flat_map(|hits| hits.objects).collect())
    }
}
