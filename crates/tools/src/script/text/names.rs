//! The names of symbols and objects, each demangled and made printable once.

use ferf_abi::Cut;
use ferf_profile::grown;
use ferf_samples::{Frame, Located, ObjectId, Resolver};
use ferf_symbols::{KERNEL_NAME, Source, SymbolId};
use foldhash::HashMap;

use super::spans::{Span, Spans};

pub(super) struct Names {
    symbols: HashMap<(ObjectId, SymbolId), Span>,
    /// The index is an object. Its span is empty until its path is needed.
    paths: Vec<Span>,
    unknown_symbol: Span,
    unknown_object: Span,
    cut: Span,
    no_stack: Span,
    pub text: Spans,
}

impl Default for Names {
    fn default() -> Names {
        let mut text = Spans::default();
        let [unknown_symbol, unknown_object, cut, no_stack] =
            [&b" [unknown]"[..], b" ([unknown])", b" [cut]", b" [no stack]"]
                .map(|name| text.store([b"", name, b""]));
        Names {
            symbols: HashMap::default(),
            paths: Vec::new(),
            unknown_symbol,
            unknown_object,
            cut,
            no_stack,
            text,
        }
    }
}

impl Names {
    /// Returns a frame's symbol after a space.
    #[inline]
    pub fn symbol(&mut self, resolver: &Resolver, frame: Frame, located: &Located) -> Span {
        let Some((object, (symbol, _))) = located.place.object.zip(located.symbol) else {
            return match Cut::at(frame.address) {
                Some(Cut::NoStack) => self.no_stack,
                Some(_) => self.cut,
                None => self.unknown_symbol,
            };
        };
        let store = || self.text.store([b" ", &resolver.symbol_name(object, symbol), b""]);
        *self.symbols.entry((object, symbol)).or_insert_with(store)
    }

    /// Returns an object's path in brackets, after a space. It must have been through [`Self::learn_path`].
    #[inline(always)]
    pub fn path(&self, id: Option<ObjectId>) -> &[u8] {
        self.text.get(id.map_or(self.unknown_object, |id| self.paths[id.index()]))
    }

    #[inline]
    pub fn learn_path(&mut self, resolver: &Resolver, id: Option<ObjectId>, kernel_path: bool) {
        let Some(id) = id else { return };
        let span = grown(&mut self.paths, id.index());
        if span.is_empty() {
            let object = resolver.object(id);
            let path = match object.source {
                Source::Kernel(_) if !kernel_path => KERNEL_NAME,
                Source::Module(_) if !kernel_path && object.build_id.is_none() => &object.name,
                _ => &object.path,
            };
            *span = self.text.store([b" (", path, b")"]);
        }
    }
}
