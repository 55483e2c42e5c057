//! Keeping a finished recording's files in the build-id cache.

use std::path::Path;

use anyhow::Result;
use ferf_abi::attr::field;
use ferf_recorder::Held;
use ferf_recording::{Input, Recording};
use ferf_samples::{Options, Session};

use crate::caching;

/// Stores the objects that were sampled, or `all` that were mapped.
pub fn store(path: &Path, all: bool, held: &Held) -> Result<()> {
    let mut session = Session::start(Recording::open(&Input::Path(path.into()), true)?, Options::default())?;
    // Only unwinding would tell which files copied stacks lead to, and only decoding which a trace does.
    let all = all
        || session.scene().metadata.trace.is_some()
        || session.scene().metadata.events.iter().any(|event| event.attr.samples(field::STACK_USER));
    let ids: Vec<_> = if all {
        session.scene().object_ids().collect()
    } else {
        session.objects_hit()?.into_iter().collect()
    };
    let scene = session.scene();
    caching::store(ids.into_iter().map(|id| scene.object(id)), |id| held.path(id))
}
