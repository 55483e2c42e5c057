//! An address with its symbol and object, as `script` prints it.

use ferf_abi::CpuMode;
use ferf_samples::{Hit, ObjectId, PlaceCache, Scene};
use ferf_symbols::{KERNEL_NAME, Source, SymbolId};
use foldhash::HashMap;

use super::Fields;
use crate::text::Text;

/// A piece of `Locations::text`.
#[derive(Clone, Copy, Default)]
struct Span {
    start: u32,
    len: u32,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Location {
    pub offset: u64,
    symbol: Span,
    object: Span,
    /// From the symbol's start. Symbols are under 4 GiB.
    distance: Option<u32>,
}

/// Each name is demangled and made printable once, and each address is looked up about once.
#[derive(Default)]
pub(super) struct Locations {
    places: PlaceCache<Location>,
    symbols: HashMap<Option<(ObjectId, SymbolId)>, Span>,
    objects: HashMap<Option<ObjectId>, Span>,
    text: Vec<u8>,
}

/// What decides how a location is found.
#[derive(Clone, Copy)]
pub(super) struct Lookup {
    pub symbols: bool,
    pub kernel_path: bool,
}

fn store(text: &mut Vec<u8>, [before, name, after]: [&[u8]; 3]) -> Span {
    let start = text.len();
    text.text(before).name(name).text(after);
    Span { start: start as u32, len: (text.len() - start) as u32 }
}

impl Locations {
    #[inline(always)]
    pub fn find(
        &mut self,
        scene: &Scene,
        hit: &Hit,
        mode: CpuMode,
        address: u64,
        lookup: Lookup,
    ) -> Location {
        let Locations { places, symbols, objects, text } = self;
        places.get(hit.thread, mode, address, || {
            let place = scene.place(hit.thread, mode, address);
            let found = if lookup.symbols { scene.symbol(place) } else { None };
            let key = place.object.zip(found.map(|(symbol, _)| symbol));
            let symbol = *symbols.entry(key).or_insert_with(|| {
                let name =
                    key.map_or(b"[unknown]".into(), |(object, symbol)| scene.symbol_name(object, symbol));
                store(text, [b" ", &name, b""])
            });
            let object = *objects.entry(place.object).or_insert_with(|| {
                let path =
                    place.object.map(|object| scene.object(object)).map_or(&b"[unknown]"[..], |object| {
                        match object.source {
                            Source::Kernel(_) if !lookup.kernel_path => KERNEL_NAME,
                            Source::Module(_) if !lookup.kernel_path && object.build_id.is_none() => {
                                &object.name
                            }
                            _ => &object.path,
                        }
                    });
                store(text, [b" (", path, b")"])
            });
            Location {
                offset: place.offset.0,
                symbol,
                object,
                distance: found.map(|(_, distance)| distance as u32),
            }
        })
    }

    #[inline]
    fn get(&self, span: Span) -> &[u8] {
        &self.text[span.start as usize..][..span.len as usize]
    }

    pub fn symbol_name(&self, location: &Location) -> &[u8] {
        &self.get(location.symbol)[1..]
    }

    /// The part after the address.
    #[inline(always)]
    pub fn write(&self, out: &mut Vec<u8>, location: &Location, fields: Fields) {
        if fields.has(Fields::SYM) {
            out.text(self.get(location.symbol));
            if let (Some(distance), true) = (location.distance, fields.has(Fields::SYMOFF)) {
                out.text("+0x").hex(distance.into());
            }
        }
        if fields.has(Fields::DSO) {
            out.text(self.get(location.object));
        }
    }
}
