//! Addresses with their symbols and objects, as scripts get them.

use ferf_process::{PlaceCache, Thread};
use ferf_samples::{Frame, ObjectId, Resolver, place_cache};
use ferf_symbols::SymbolId;
use foldhash::HashMap;

use super::pickle::Pickle;
use crate::script::sampled::object_path;

/// ferf does not keep whether a symbol is local, global or weak.
const UNKNOWN_BINDING: i32 = -1;

/// These are the keys for the sampled instruction, and those for the target of a branch.
pub const SAMPLED: [&str; 7] =
    ["dso", "dso_bid", "dso_map_start", "dso_map_end", "map_pgoff", "symbol", "symoff"];
pub const TARGET: [&str; 7] = [
    "addr_dso",
    "addr_dso_bid",
    "addr_dso_map_start",
    "addr_dso_map_end",
    "addr_map_pgoff",
    "addr_symbol",
    "addr_symoff",
];

pub fn build_id(resolver: &Resolver, object: ObjectId) -> String {
    resolver.object(object).build_id.as_ref().map(ToString::to_string).unwrap_or_default()
}

pub struct Code {
    /// Each frame has the number under which the reader keeps its entries.
    frames: PlaceCache<u32>,
    symbols: HashMap<(ObjectId, SymbolId), Vec<u8>>,
    build_ids: HashMap<ObjectId, String>,
}

impl Code {
    pub fn new() -> Code {
        Code { frames: place_cache(), symbols: HashMap::default(), build_ids: HashMap::default() }
    }

    fn symbol_name(&mut self, resolver: &Resolver, object: ObjectId, symbol: SymbolId) -> &[u8] {
        self.symbols.entry((object, symbol)).or_insert_with(|| resolver.symbol_name(object, symbol).into())
    }

    /// Writes a list that has a list of entries for each frame. The driver joins them.
    pub fn chain(&mut self, out: &mut Pickle, resolver: &Resolver, thread: &Thread, frames: &[Frame]) {
        out.open();
        for &frame in frames {
            if let Some(number) = self.frames.find(thread, frame.key()) {
                out.recall(number);
            } else {
                self.entries(out, resolver, thread, frame);
                self.frames.set(thread, frame.key(), out.remember());
            }
        }
        out.close_list();
    }

    /// Writes a list with an entry for each function at a frame, from the innermost outwards.
    fn entries(&mut self, out: &mut Pickle, resolver: &Resolver, thread: &Thread, frame: Frame) {
        let located = resolver.locate(thread, frame);
        out.open();
        for scope in resolver.scopes(located.instruction, frame.inlines, false).0 {
            out.open().name("ip").integer(frame.address);
            if let Some((object, (symbol, distance))) = located.place.object.zip(located.symbol) {
                let start = located.place.offset.0.wrapping_sub(distance);
                let end = start.saturating_add(resolver.symbol_size(object, symbol).unwrap_or(0).into());
                out.name("sym").open().name("start").integer(start).name("end").integer(end);
                out.name("binding").integer(UNKNOWN_BINDING).name("name");
                match scope.inlined {
                    Some(name) => out.name(resolver.text(name)),
                    None => out.name(self.symbol_name(resolver, object, symbol)),
                };
                out.close_dictionary().name("sym_off").integer(distance);
            }
            if let Some(object) = located.place.object {
                out.name("dso").name(object_path(resolver, object));
            }
            out.close_dictionary();
        }
        out.close_list();
    }

    /// Writes those of `keys` that are known for a frame, with their values.
    pub fn place(
        &mut self,
        out: &mut Pickle,
        resolver: &Resolver,
        thread: &Thread,
        frame: Frame,
        keys: [&str; 7],
    ) {
        let [path, id, start, end, offset, name, from_start] = keys;
        let located = resolver.locate(thread, frame);
        let Some(object) = located.place.object else { return };
        out.name(path).name(object_path(resolver, object));
        out.name(id).name(self.build_ids.entry(object).or_insert_with(|| build_id(resolver, object)));
        if let Some(mapping) = resolver.mapping(thread, frame.mode, frame.address) {
            out.name(start).integer(mapping.start).name(end).integer(mapping.end);
            out.name(offset).integer(mapping.offset);
        }
        if let Some((symbol, distance)) = located.symbol {
            out.name(name)
                .name(self.symbol_name(resolver, object, symbol))
                .name(from_start)
                .integer(distance);
        }
    }

    /// Writes the object of one end of a recorded branch.
    pub fn branch_object(out: &mut Pickle, resolver: &Resolver, thread: &Thread, address: u64) {
        let place = resolver.place(thread, resolver.mode_of(thread, address), address);
        out.name(place.object.map_or(&b"[unknown]"[..], |object| object_path(resolver, object)));
    }

    /// Writes the symbol of one end of a recorded branch, with the distance from its start.
    pub fn branch_symbol(&mut self, out: &mut Pickle, resolver: &Resolver, thread: &Thread, address: u64) {
        let place = resolver.place(thread, resolver.mode_of(thread, address), address);
        match place.object.zip(resolver.symbol(place)) {
            Some((object, (symbol, distance))) => {
                let distance = format!("+{distance:#x}");
                out.text([self.symbol_name(resolver, object, symbol), distance.as_bytes()].concat())
            }
            None => out.name("[unknown]"),
        };
    }
}
