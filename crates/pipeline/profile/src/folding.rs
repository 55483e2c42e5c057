//! Leaving out an interpreter's own frames, where a stack says which functions it was running.

use ferf_samples::Resolver;
use foldhash::HashMap;

use crate::interner::Lists;
use crate::profile::Stack;
use crate::{Code, FrameId, Profile};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    /// It is a function of the language, such as one of `[python]`.
    Runtime,
    /// It is machine code of the program that runs those.
    Interpreter,
    Other,
}

/// A `Folding` says which of a profile's frames can be folded away.
pub struct Folding {
    roles: Vec<Role>,
}

impl Folding {
    /// Returns `None` if it would change none of the stacks.
    pub fn new(resolver: &Resolver, profile: &Profile) -> Option<Folding> {
        // The notes of a branch history go by their place in the chain.
        if !profile.branch_stats.is_empty()
            || !resolver.object_ids().any(|object| resolver.is_runtime(object))
        {
            return None;
        }
        let mut known = HashMap::default();
        let mut role = |object| {
            *known.entry(object).or_insert_with(|| match object {
                Some(object) if resolver.is_runtime(object) => Role::Runtime,
                Some(object) if resolver.is_interpreter(object) => Role::Interpreter,
                _ => Role::Other,
            })
        };
        let folding = Folding { roles: profile.frames.iter().map(|frame| role(frame.object)).collect() };
        profile.stacks().any(|stack| folding.shortens(stack.chain)).then_some(folding)
    }

    /// Returns whether a chain loses frames. One without a function of the language, such as a collector's, does not.
    pub fn shortens(&self, chain: &[FrameId]) -> bool {
        [Role::Runtime, Role::Interpreter]
            .iter()
            .all(|&role| chain.iter().any(|&frame| self.roles[frame as usize] == role))
    }

    /// Returns whether a frame stays in a chain that is shortened.
    pub fn keeps(&self, frame: FrameId) -> bool {
        self.roles[frame as usize] != Role::Interpreter
    }

    /// Returns the profile with the same frames and with shortened stacks. A sample in a frame that has gone counts for
    /// the nearest caller that stays.
    pub fn apply(&self, profile: &Profile) -> Profile {
        let mut stacks = Lists::default();
        for list in (0..profile.stacks.len()).map(|number| profile.stacks.get(number)) {
            let Stack { context, leaf, chain } = Stack::of(list);
            if !self.shortens(chain) {
                stacks.push(list.iter().copied());
                continue;
            }
            let kept = || chain.iter().copied().filter(|&frame| self.keeps(frame));
            // A sampled instruction goes by its symbol, and never by a function that was inlined there.
            let is_whole = |&frame: &FrameId| !matches!(profile.frame(frame).code, Code::Inlined(..));
            let leaf = if self.keeps(leaf) { leaf } else { kept().find(is_whole).unwrap_or(leaf) };
            stacks.push([context, leaf].into_iter().chain(kept()));
        }
        Profile { stacks, ..profile.clone() }
    }
}
