//! Pieces of text that are formatted once, and copied into many lines.

use crate::shared::text::Text;

/// A `Span` is a piece of [`Spans`].
#[derive(Clone, Copy, Default)]
pub(super) struct Span {
    start: u32,
    len: u32,
}

impl Span {
    #[inline]
    pub fn is_empty(self) -> bool {
        self.len == 0
    }
}

/// `Spans` holds names that have been made printable, with what goes around them.
#[derive(Default)]
pub(super) struct Spans(Vec<u8>);

impl Spans {
    pub fn store(&mut self, [before, name, after]: [&[u8]; 3]) -> Span {
        let start = self.0.len();
        self.0.text(before).name(name).text(after);
        Span { start: start as u32, len: (self.0.len() - start) as u32 }
    }

    #[inline]
    pub fn get(&self, span: Span) -> &[u8] {
        &self.0[span.start as usize..][..span.len as usize]
    }
}
