//! An address with its symbol and object, as `script` prints it.

use ferf_abi::CpuMode;
use ferf_process::{PlaceCache, Thread};
use ferf_samples::{Frame, ObjectId, Resolver, ThreadSample, Unresolved, place_cache};

use super::Fields;
use super::names::Names;
use super::sources::Sources;
use super::spans::Span;
use crate::shared::text::Text;

#[derive(Clone, Copy, Default)]
enum Naming {
    /// The location is this far from the symbol's start. Symbols are under 4 GiB.
    Named(ObjectId, u32),
    Unnamed(ObjectId),
    #[default]
    Unmapped,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Location {
    pub offset: u64,
    symbol: Span,
    naming: Naming,
}

impl Location {
    pub fn is_named(&self) -> bool {
        matches!(self.naming, Naming::Named(..))
    }

    #[inline(always)]
    fn object(&self) -> Option<ObjectId> {
        match self.naming {
            Naming::Named(object, _) | Naming::Unnamed(object) => Some(object),
            Naming::Unmapped => None,
        }
    }

    pub fn is_mapped(&self) -> bool {
        !matches!(self.naming, Naming::Unmapped)
    }
}

/// Each name is demangled and made printable once, and each address is looked up about once.
pub(super) struct Locations {
    places: PlaceCache<Location>,
    names: Names,
    sources: Option<Sources>,
    pub unresolved: Unresolved,
}

/// A `Lookup` decides how a location is found.
#[derive(Clone, Copy)]
pub(super) struct Lookup {
    pub symbols: bool,
    pub kernel_path: bool,
}

impl Locations {
    pub fn new() -> Locations {
        Locations {
            places: place_cache(),
            names: Names::default(),
            sources: None,
            unresolved: Unresolved::default(),
        }
    }

    #[inline(always)]
    pub fn find(
        &mut self,
        resolver: &Resolver,
        sample: &ThreadSample,
        step: Frame,
        lookup: Lookup,
    ) -> Location {
        self.places
            .find(sample.thread, key(step))
            .unwrap_or_else(|| self.learn(resolver, sample.thread, step, lookup))
    }

    fn learn(&mut self, resolver: &Resolver, thread: &Thread, step: Frame, lookup: Lookup) -> Location {
        let located = &resolver.locate_if(thread, step, lookup.symbols);
        self.names.learn_path(resolver, located.place.object, lookup.kernel_path);
        let location = Location {
            offset: located.place.offset.0,
            symbol: self.names.symbol(resolver, step, located),
            naming: match (located.place.object, located.symbol) {
                (Some(object), Some((_, distance))) => Naming::Named(object, distance as u32),
                (object, _) => object.map_or(Naming::Unmapped, Naming::Unnamed),
            },
        };
        self.places.set(thread, key(step), location);
        location
    }

    /// Hears of a frame that is about to be looked for.
    #[inline(always)]
    pub fn prefetch(&self, sample: &ThreadSample, step: Frame) {
        self.places.prefetch(sample.thread, key(step));
    }

    /// Counts a sample at this location.
    #[inline]
    pub fn count(&mut self, sample: &ThreadSample, location: &Location) {
        let unnamed_in = if let Naming::Unnamed(object) = location.naming { Some(object) } else { None };
        self.unresolved.add(sample.event, 1, unnamed_in);
    }

    pub fn symbol_name(&self, location: &Location) -> &[u8] {
        &self.names.text.get(location.symbol)[1..]
    }

    /// Returns the object's name in brackets.
    pub fn object_name(&self, location: &Location) -> &[u8] {
        &self.names.path(location.object())[1..]
    }

    /// Writes the symbol and the distance from its start, with no space before it.
    pub fn write_bare(&self, out: &mut Vec<u8>, location: &Location) {
        write_symbol(out, self.symbol_name(location), location, Fields::SYM | Fields::SYMOFF);
    }

    /// Writes the part after the address.
    #[inline(always)]
    pub fn write(&self, out: &mut Vec<u8>, location: &Location, fields: Fields) {
        write_symbol(out, self.names.text.get(location.symbol), location, fields);
        self.write_object(out, location, fields);
    }

    #[inline(always)]
    fn write_object(&self, out: &mut Vec<u8>, location: &Location, fields: Fields) {
        let path = self.names.path(location.object());
        if fields.has(Fields::DSOFF) && location.is_mapped() {
            out.text(&path[..path.len() - 1]).text("+0x").hex(location.offset).text(")");
        } else if fields.has(Fields::DSO | Fields::DSOFF) {
            out.text(path);
        }
    }

    /// Writes the source line of a sampled instruction, on a line of its own.
    pub fn write_line(&mut self, out: &mut Vec<u8>, resolver: &Resolver, sample: &ThreadSample, step: Frame) {
        let (levels, text) = self.sources.get_or_insert_with(Sources::new).find(resolver, sample, step, true);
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
        let may_inline = |object| !self.sources.as_ref().is_some_and(|sources| sources.is_plain(object));
        if (step.inlines && location.object().is_some_and(may_inline)) || fields.has(Fields::SRCLINE) {
            let with_lines = fields.has(Fields::SRCLINE);
            let (levels, text) =
                self.sources.get_or_insert_with(Sources::new).find(resolver, sample, step, with_lines);
            for (name, line) in levels.iter().filter_map(|level| Some((level.inlined?, level.line))) {
                write_symbol(out.text("\t").wide_hex(step.address), text.get(name), location, fields);
                out.text(text.get(line)).text(" (inlined)\n");
            }
            let outer = levels[levels.len() - 1].line;
            self.write(out.text("\t").wide_hex(step.address), location, fields);
            out.text(self.sources.as_ref().map_or(&[][..], |sources| sources.text.get(outer)));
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
        if let (Naming::Named(_, distance), true) = (location.naming, fields.has(Fields::SYMOFF)) {
            out.text("+0x").hex(distance.into());
        }
    }
}

/// A location is the same whether or not its inlined functions are shown.
#[inline(always)]
fn key(step: Frame) -> (CpuMode, u64, u8) {
    Frame { inlines: false, ..step }.key()
}
