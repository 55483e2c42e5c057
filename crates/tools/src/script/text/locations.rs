//! An address with its symbol and object, as `script` prints it.

use super::spans::{Span, Spans};
use ferf_abi::Cut;
use ferf_process::PlaceCache;
use ferf_samples::{Frame, ObjectId, Resolver, ThreadSample, Unresolved};
use ferf_symbols::{KERNEL_NAME, Source, SymbolId};
use foldhash::HashMap;

use super::Fields;
use super::sources::Sources;
use crate::shared::text::Text;

#[derive(Clone, Copy, Default)]
enum Naming {
    /// The location is this far from the symbol's start. Symbols are under 4 GiB.
    Named(u32),
    Unnamed(ObjectId),
    #[default]
    Unmapped,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Location {
    pub offset: u64,
    symbol: Span,
    object: Span,
    naming: Naming,
}

impl Location {
    pub fn is_named(&self) -> bool {
        matches!(self.naming, Naming::Named(_))
    }

    pub fn is_mapped(&self) -> bool {
        !matches!(self.naming, Naming::Unmapped)
    }
}

/// Each name is demangled and made printable once, and each address is looked up about once.
#[derive(Default)]
pub(super) struct Locations {
    places: PlaceCache<Location>,
    symbols: HashMap<Result<(ObjectId, SymbolId), &'static [u8]>, Span>,
    objects: HashMap<Option<ObjectId>, Span>,
    text: Spans,
    sources: Option<Box<Sources>>,
    pub unresolved: Unresolved,
}

/// A `Lookup` decides how a location is found.
#[derive(Clone, Copy)]
pub(super) struct Lookup {
    pub symbols: bool,
    pub kernel_path: bool,
}

impl Locations {
    #[inline(always)]
    pub fn find(
        &mut self,
        resolver: &Resolver,
        sample: &ThreadSample,
        step: Frame,
        lookup: Lookup,
    ) -> Location {
        let Locations { places, symbols, objects, text, .. } = self;
        places.get(sample.thread, Frame { inlines: false, ..step }.key(), || {
            let located = resolver.locate_if(sample.thread, step, lookup.symbols);
            let (place, found) = (located.place, located.symbol);
            let stand_in = if Cut::at(step.address).is_some() { &b"[cut]"[..] } else { b"[unknown]" };
            let key = place.object.zip(found.map(|(symbol, _)| symbol)).ok_or(stand_in);
            let symbol = *symbols.entry(key).or_insert_with(|| {
                let name =
                    key.map_or_else(Into::into, |(object, symbol)| resolver.symbol_name(object, symbol));
                text.store([b" ", &name, b""])
            });
            let object = *objects.entry(place.object).or_insert_with(|| {
                let path =
                    place.object.map(|object| resolver.object(object)).map_or(&b"[unknown]"[..], |object| {
                        match object.source {
                            Source::Kernel(_) if !lookup.kernel_path => KERNEL_NAME,
                            Source::Module(_) if !lookup.kernel_path && object.build_id.is_none() => {
                                &object.name
                            }
                            _ => &object.path,
                        }
                    });
                text.store([b" (", path, b")"])
            });
            let unnamed = place.object.map_or(Naming::Unmapped, Naming::Unnamed);
            let naming = found.map_or(unnamed, |(_, distance)| Naming::Named(distance as u32));
            Location { offset: place.offset.0, symbol, object, naming }
        })
    }

    /// Hears of a frame that is about to be looked for.
    #[inline(always)]
    pub fn prefetch(&self, sample: &ThreadSample, step: Frame) {
        self.places.prefetch(sample.thread, Frame { inlines: false, ..step }.key());
    }

    /// Counts a sample at this location.
    #[inline]
    pub fn count(&mut self, sample: &ThreadSample, location: &Location) {
        let unnamed_in = if let Naming::Unnamed(object) = location.naming { Some(object) } else { None };
        self.unresolved.add(sample.event, 1, unnamed_in);
    }

    pub fn symbol_name(&self, location: &Location) -> &[u8] {
        &self.text.get(location.symbol)[1..]
    }

    /// Returns the object's name in brackets.
    pub fn object_name(&self, location: &Location) -> &[u8] {
        &self.text.get(location.object)[1..]
    }

    /// Writes the symbol and the distance from its start, with no space before it.
    pub fn write_bare(&self, out: &mut Vec<u8>, location: &Location) {
        write_symbol(out, self.symbol_name(location), location, Fields::SYM | Fields::SYMOFF);
    }

    /// Writes the part after the address.
    #[inline(always)]
    pub fn write(&self, out: &mut Vec<u8>, location: &Location, fields: Fields) {
        write_symbol(out, self.text.get(location.symbol), location, fields);
        if fields.has(Fields::DSO) {
            out.text(self.text.get(location.object));
        }
    }

    /// Writes the source line of a sampled instruction, on a line of its own.
    pub fn write_line(&mut self, out: &mut Vec<u8>, resolver: &Resolver, sample: &ThreadSample, step: Frame) {
        let (levels, text) = self.sources.get_or_insert_default().find(resolver, sample, step, true);
        out.text(text.get(levels[0].line));
    }

    /// Writes the lines of one frame of a call chain.
    #[inline(always)]
    pub fn write_frame(
        &mut self,
        out: &mut Vec<u8>,
        (resolver, sample): (&Resolver, &ThreadSample),
        step: Frame,
        location: &Location,
        fields: Fields,
    ) {
        if step.inlines || fields.has(Fields::SRCLINE) {
            let with_lines = fields.has(Fields::SRCLINE);
            let (levels, text) =
                self.sources.get_or_insert_default().find(resolver, sample, step, with_lines);
            for (name, line) in levels.iter().filter_map(|level| Some((level.inlined?, level.line))) {
                write_symbol(out.text("\t").wide_hex(step.address), text.get(name), location, fields);
                out.text(text.get(line)).text(" (inlined)\n");
            }
            let outer = levels[levels.len() - 1].line;
            write_symbol(
                out.text("\t").wide_hex(step.address),
                self.text.get(location.symbol),
                location,
                fields,
            );
            out.text(if fields.has(Fields::DSO) { self.text.get(location.object) } else { b"" })
                .text(text.get(outer));
        } else {
            self.write(out.text("\t").wide_hex(step.address), location, fields);
        }
        out.text("\n");
    }
}

#[inline(always)]
fn write_symbol(out: &mut Vec<u8>, name: &[u8], location: &Location, fields: Fields) {
    if fields.has(Fields::SYM) {
        out.text(name);
        if let (Naming::Named(distance), true) = (location.naming, fields.has(Fields::SYMOFF)) {
            out.text("+0x").hex(distance.into());
        }
    }
}
