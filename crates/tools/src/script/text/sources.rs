//! Inlined functions and source lines, as `script` prints them.

use ferf_process::PlaceCache;
use ferf_profile::grown;
use ferf_samples::{Frame, ObjectId, Resolver, ThreadSample, place_cache};
use ferf_symbols::{FileOffset, NoLine, TextId};
use foldhash::HashMap;

use super::spans::{Span, Spans};

/// A `Level` is one of the functions at an address.
#[derive(Clone, Copy)]
pub(super) struct Level {
    /// It holds the function's name after a space, if it was inlined.
    pub inlined: Option<Span>,
    /// It holds a line of its own, or nothing.
    pub line: Span,
}

pub(super) struct Sources {
    /// Each place has a part of `levels`.
    places: PlaceCache<(u32, u32)>,
    /// Each process has the same code at other addresses.
    known: HashMap<(Option<ObjectId>, FileOffset, u8), (u32, u32)>,
    /// It tells for each object whether it has turned out to have no inlined functions.
    plain: Vec<bool>,
    levels: Vec<Level>,
    names: HashMap<TextId, Span>,
    lines: HashMap<TextId, Span>,
    pub text: Spans,
}

impl Sources {
    pub fn new() -> Sources {
        let (known, plain, levels, names, lines, text) = Default::default();
        Sources { places: place_cache(), known, plain, levels, names, lines, text }
    }

    /// Returns whether an object is known to have no inlined functions.
    #[inline]
    pub fn is_plain(&self, object: ObjectId) -> bool {
        self.plain.get(object.index()) == Some(&true)
    }

    /// Returns the functions at a frame, from the innermost outwards, and the text that they point into.
    #[inline]
    pub fn find(
        &mut self,
        resolver: &Resolver,
        sample: &ThreadSample,
        step: Frame,
        with_lines: bool,
    ) -> (&[Level], &Spans) {
        let Sources { places, known, plain, levels, names, lines, text } = self;
        let (mode, address, role) = step.key();
        let role = role | u8::from(with_lines) << 3;
        let (start, end) = places.get(sample.thread, (mode, address, role), || {
            let located = resolver.locate_if(sample.thread, step, false);
            let (object, offset) = (located.place.object, located.place.offset);
            *known.entry((object, object.map_or(FileOffset(0), |_| offset), role)).or_insert_with(|| {
                let (start, (scopes, why)) =
                    (levels.len(), resolver.scopes(located.instruction, step.inlines, with_lines));
                if let Some(object) =
                    object.filter(|&object| resolver.rules_out_inlines(object, why) && !with_lines)
                {
                    *grown(plain, object.index()) = true;
                }
                for scope in scopes {
                    let inlined = scope.inlined.map(|id| {
                        *names.entry(id).or_insert_with(|| text.store([b" ", &resolver.text(id), b""]))
                    });
                    let mut own_line = |line: &[u8]| text.store([b"\n  ", line, b""]);
                    let line = match (scope.line, object.filter(|_| with_lines)) {
                        (Some(id), _) => *lines.entry(id).or_insert_with(|| own_line(&resolver.text(id))),
                        (None, Some(object)) if why == Some(NoLine::InObject) => {
                            own_line(&resolver.bare_place(object, offset))
                        }
                        (None, Some(_)) => own_line(b"??:0"),
                        (None, None) => Span::default(),
                    };
                    levels.push(Level { inlined, line });
                }
                (start as u32, levels.len() as u32)
            })
        });
        (&levels[start as usize..end as usize], text)
    }
}
