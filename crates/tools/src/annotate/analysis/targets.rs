//! Names for the addresses in a function's instructions.

use ferf_disassembly::{Instruction, Reference};
use ferf_samples::{ObjectId, Place, Resolver};
use ferf_symbols::{FileOffset, Function, Origin, Referent, Relocation, Source, SymbolId};

/// A `Target` is what an instruction jumps to, calls or reads.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Target {
    /// It is true if the target stands as the last operand. Otherwise it explains one.
    pub is_operand: bool,
    /// It is `None` if that is settled only when the module is loaded.
    pub address: Option<u64>,
    /// It has the form `name` or `name+0x10`.
    pub name: Option<Box<[u8]>>,
    /// It is the distance from the start of the annotated function, if the target lies in that.
    pub distance: Option<u64>,
    pub symbol: Option<(ObjectId, SymbolId)>,
}

pub(super) struct Namer<'a> {
    resolver: &'a Resolver<'a>,
    object: ObjectId,
    function: &'a Function,
    name: &'a [u8],
    /// These are the objects that the function's addresses can lie in.
    reach: Vec<ObjectId>,
}

fn plus(name: &[u8], distance: i64) -> Option<Box<[u8]>> {
    let sign = if distance < 0 { '-' } else { '+' };
    let suffix = if distance == 0 { String::new() } else { format!("{sign}{:#x}", distance.unsigned_abs()) };
    Some([name, suffix.as_bytes()].concat().into())
}

impl<'a> Namer<'a> {
    pub fn new(
        resolver: &'a Resolver<'a>,
        object: ObjectId,
        function: &'a Function,
        name: &'a [u8],
    ) -> Namer<'a> {
        let shares_addresses =
            |&other: &ObjectId| match (&resolver.object(object).source, &resolver.object(other).source) {
                (Source::JitDump(own), Source::JitDump(other)) => own.pid == other.pid,
                (_, other) => {
                    function.origin == Origin::Kcore && matches!(other, Source::Kernel(_) | Source::Module(_))
                }
            };
        let reach = match function.origin {
            Origin::File => vec![object],
            _ => resolver.object_ids().filter(shares_addresses).collect(),
        };
        Namer { resolver, object, function, name, reach }
    }

    pub fn target(&self, instruction: &Instruction) -> Option<Target> {
        let (start, relocations) =
            (instruction.address.wrapping_sub(self.function.address), &self.function.relocations);
        let end = start + u64::from(instruction.size);
        let relocation =
            relocations[relocations.partition_point(|relocation| relocation.at < start)..].first();
        let target = match relocation.filter(|relocation| relocation.at < end) {
            Some(relocation) => self.relocated(relocation, end),
            None => self.at(instruction.reference?.address()),
        };
        Some(Target { is_operand: matches!(instruction.reference, Some(Reference::Operand(_))), ..target })
    }

    fn inside(&self, distance: u64) -> Option<Target> {
        (distance < self.function.bytes.len() as u64).then(|| Target {
            address: Some(self.function.address.wrapping_add(distance)),
            name: plus(self.name, distance as i64),
            distance: Some(distance),
            ..Target::default()
        })
    }

    fn in_symbol(&self, object: ObjectId, symbol: SymbolId, distance: u64) -> Target {
        let name = plus(&self.resolver.symbol_name(object, symbol), distance as i64);
        Target { name, symbol: Some((object, symbol)), ..Target::default() }
    }

    fn at(&self, address: u64) -> Target {
        if let Some(target) = self.inside(address.wrapping_sub(self.function.address)) {
            return target;
        }
        let mut found = (self.reach.iter())
            .filter_map(|&object| Some((object, self.resolver.referent(object, self.function, address)?)));
        // A JIT reuses addresses, and nothing says which of their functions was meant.
        let only = found.next().filter(|_| self.function.origin != Origin::JitDump || found.next().is_none());
        let slot = |name: &[u8]| Some([name, b"@got"].concat().into());
        let target = match only {
            Some((object, Referent::Symbol(symbol, distance))) => self.in_symbol(object, symbol, distance),
            Some((object, Referent::Slot(Ok(symbol)))) => Target {
                name: slot(&self.resolver.symbol_name(object, symbol)),
                ..self.in_symbol(object, symbol, 0)
            },
            Some((_, Referent::Slot(Err(name)))) => Target { name: slot(&name), ..Target::default() },
            None => Target::default(),
        };
        Target { address: Some(address), ..target }
    }

    /// `end` is that of the instruction.
    fn relocated(&self, relocation: &Relocation, end: u64) -> Target {
        let rest = if relocation.from_next_instruction { end - relocation.at } else { 0 };
        let addend = relocation.addend.wrapping_add_unsigned(rest);
        let offset = match &relocation.base {
            Ok(base) => FileOffset(base.0.wrapping_add_signed(addend)),
            Err(name) => return Target { name: plus(name, addend), ..Target::default() },
        };
        let elsewhere = || {
            let (symbol, distance) = self.resolver.symbol(Place { object: Some(self.object), offset })?;
            Some(self.in_symbol(self.object, symbol, distance))
        };
        self.inside(offset.0.wrapping_sub(self.function.start.0)).or_else(elsewhere).unwrap_or_default()
    }
}
