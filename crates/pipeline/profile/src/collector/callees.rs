//! Finding the functions whose callees a query ignores.

use ferf_samples::Resolver;
use regex_lite::Regex;

use crate::dense::grown;
use crate::frames::Frames;
use crate::{Code, FrameId};

pub(super) struct Callees<'q> {
    pattern: &'q Regex,
    /// Each frame is matched once.
    matches: Vec<Option<bool>>,
}

impl<'q> Callees<'q> {
    pub fn new(pattern: &'q Regex) -> Callees<'q> {
        Callees { pattern, matches: Vec::new() }
    }

    /// `chain` goes from the outermost function inwards.
    pub fn outermost_match(
        &mut self,
        resolver: &Resolver,
        frames: &Frames,
        chain: &[FrameId],
    ) -> Option<usize> {
        chain.iter().position(|&frame| {
            *grown(&mut self.matches, frame as usize).get_or_insert_with(|| {
                let (frame, matches) = (&frames.all.values[frame as usize], |name: &[u8]| {
                    self.pattern.is_match(&String::from_utf8_lossy(name))
                });
                match (frame.code, frame.object) {
                    (Code::Symbol(symbol), Some(object)) => matches(&resolver.symbol_name(object, symbol)),
                    (Code::Inlined(_, name), _) => matches(&resolver.text(name)),
                    _ => false,
                }
            })
        })
    }
}
