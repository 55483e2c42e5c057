//! Types: their names, sizes and members.

use gimli::DwTag;

use crate::entries::{Die, Entries, Entry, MAX_DEPTH};

/// A `Member` is a part of a type, or with no name and the offset 0 the type itself.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Member {
    /// A bit field's name ends with its width, as in `flag:3`.
    pub name: String,
    pub type_name: String,
    /// It is counted from the start of the outermost type.
    pub offset: u64,
    pub size: u64,
    pub members: Vec<Member>,
}

impl Member {
    pub fn holds(&self, offset: u64) -> bool {
        offset.checked_sub(self.offset).is_some_and(|distance| distance < self.size)
    }

    /// Returns the names that lead to an offset, with dots between them. Of a union's members, it takes the first.
    pub fn path_to(&self, offset: u64) -> String {
        let path = std::iter::successors(Some(self), |outer| {
            outer.members.iter().find(|member| member.holds(offset))
        });
        Vec::from_iter(path.map(|member| &*member.name).filter(|name| !name.is_empty())).join(".")
    }
}

const QUALIFIERS: [DwTag; 4] = [
    gimli::DW_TAG_const_type,
    gimli::DW_TAG_volatile_type,
    gimli::DW_TAG_restrict_type,
    gimli::DW_TAG_atomic_type,
];
const POINTERS: [DwTag; 3] =
    [gimli::DW_TAG_pointer_type, gimli::DW_TAG_reference_type, gimli::DW_TAG_rvalue_reference_type];

/// Types can nest so that each level doubles the members.
const MAX_MEMBERS: usize = 1 << 16;

impl Entries {
    /// Follows a type's own type for as long as `passes` says. `void` has no entry.
    fn past<'a>(&'a self, start: Entry<'a>, passes: impl Fn(DwTag) -> bool) -> Option<Entry<'a>> {
        let chain = std::iter::successors(Some(start), |entry| self.follow(entry, gimli::DW_AT_type));
        chain.take(MAX_DEPTH).find(|entry| !passes(entry.raw.tag()))
    }

    /// Returns the type that stands behind qualifiers and other names.
    fn underlying(&self, die: Die) -> Option<Entry<'_>> {
        self.past(self.get(die)?, |tag| QUALIFIERS.contains(&tag) || tag == gimli::DW_TAG_typedef)
    }

    /// Returns the type without its qualifiers, or for an array that of its elements.
    pub fn element(&self, die: Die) -> Option<Die> {
        let is_array = |die| self.underlying(die).filter(|entry| entry.raw.tag() == gimli::DW_TAG_array_type);
        let inner = |&die: &Die| Some(self.follow(&is_array(die)?, gimli::DW_AT_type)?.die);
        let innermost = std::iter::successors(Some(die), inner).take(MAX_DEPTH).last()?;
        Some(self.past(self.get(innermost)?, |tag| QUALIFIERS.contains(&tag))?.die)
    }

    /// Returns what a pointer points to, if that has a size.
    pub fn pointee(&self, die: Die) -> Option<Die> {
        let pointer = self.underlying(die).filter(|entry| POINTERS.contains(&entry.raw.tag()))?;
        self.element(self.follow(&pointer, gimli::DW_AT_type)?.die).filter(|&die| self.size(die) > 0)
    }

    /// It is 0 if it is not known.
    pub fn size(&self, die: Die) -> u64 {
        let (mut elements, mut next) = (1u64, self.underlying(die));
        for _ in 0..MAX_DEPTH {
            let Some(entry) = next else { break };
            let usual = POINTERS.contains(&entry.raw.tag()).then_some(8);
            if let Some(size) = entry.number(gimli::DW_AT_byte_size).or(usual) {
                return size.saturating_mul(elements);
            }
            for bounds in
                self.children(&entry).iter().filter(|child| child.raw.tag() == gimli::DW_TAG_subrange_type)
            {
                let count = bounds
                    .number(gimli::DW_AT_count)
                    .or_else(|| bounds.number(gimli::DW_AT_upper_bound)?.checked_add(1));
                elements = elements.saturating_mul(count.unwrap_or(0));
            }
            next = self.follow(&entry, gimli::DW_AT_type).and_then(|inner| self.underlying(inner.die));
        }
        0
    }

    fn type_name(&self, start: Option<Entry>) -> String {
        let (mut suffix, mut next) = (String::new(), start.and_then(|start| self.get(start.die)));
        for _ in 0..MAX_DEPTH {
            let Some(entry) = next else { break };
            let keyword = match entry.raw.tag() {
                gimli::DW_TAG_structure_type => Some("struct "),
                gimli::DW_TAG_class_type => Some("class "),
                gimli::DW_TAG_union_type => Some("union "),
                gimli::DW_TAG_enumeration_type => Some("enum "),
                gimli::DW_TAG_subroutine_type => Some("(function_type)"),
                gimli::DW_TAG_array_type => {
                    suffix.insert_str(0, "[]");
                    None
                }
                tag if POINTERS.contains(&tag) => {
                    suffix.insert(0, '*');
                    None
                }
                tag if QUALIFIERS.contains(&tag) => None,
                _ => Some(""),
            };
            if let Some(keyword) = keyword {
                return format!("{keyword}{}{suffix}", entry.name().unwrap_or_default());
            }
            next = self.follow(&entry, gimli::DW_AT_type);
        }
        format!("void{suffix}")
    }

    /// Returns the members and base classes that take room in a type, each with its offset.
    fn parts(&self, die: Die) -> Vec<(u64, Entry<'_>)> {
        let mut children = self.underlying(die).map_or_else(Vec::new, |entry| self.children(&entry));
        children.retain(|child| {
            matches!(child.raw.tag(), gimli::DW_TAG_member | gimli::DW_TAG_inheritance)
                && child.raw.attr(gimli::DW_AT_declaration).is_none()
        });
        let offset = |part: &Entry| {
            let of_bits = || Some(part.number(gimli::DW_AT_data_bit_offset)? / 8);
            // A virtual base has an expression, and a union's member has nothing.
            let is_stated = part.raw.attr(gimli::DW_AT_data_member_location).is_some();
            part.number(gimli::DW_AT_data_member_location).or_else(of_bits).or((!is_stated).then_some(0))
        };
        children.into_iter().filter_map(|part| Some((offset(&part)?, part))).collect()
    }

    /// Returns what the pointer at an offset in a type points to. In a union, that is not known.
    pub fn pointee_at(&self, mut die: Die, mut offset: u64) -> Option<Die> {
        for _ in 0..MAX_DEPTH {
            die = self.element(die)?;
            offset = offset.checked_rem(self.size(die))?;
            let mut holding = self.parts(die).into_iter().filter_map(|(start, part)| {
                let (inner, distance) =
                    (self.follow(&part, gimli::DW_AT_type)?.die, offset.checked_sub(start)?);
                (distance < self.size(inner)).then_some((inner, distance))
            });
            match (holding.next(), holding.next()) {
                (Some(only), None) => (die, offset) = only,
                (None, _) if offset == 0 => return self.pointee(die),
                _ => return None,
            }
        }
        None
    }

    pub fn layout(&self, whole: Die) -> Member {
        let members = self.members(whole, 0, 0, &mut { MAX_MEMBERS });
        Member {
            type_name: self.type_name(self.get(whole)),
            size: self.size(whole),
            members,
            ..Member::default()
        }
    }

    fn members(&self, outer: Die, start: u64, depth: usize, room: &mut usize) -> Vec<Member> {
        let mut parts = if depth < MAX_DEPTH { self.parts(outer) } else { Vec::new() };
        parts.truncate(*room);
        *room -= parts.len();
        let member = |(offset, part): (u64, Entry)| {
            let (inner, offset) = (self.follow(&part, gimli::DW_AT_type), start.saturating_add(offset));
            let (die, bits) = (inner.as_ref().map(|inner| inner.die), part.number(gimli::DW_AT_bit_size));
            let first_bit = part.number(gimli::DW_AT_data_bit_offset).map(|bit| bit % 8);
            Member {
                name: part.name().unwrap_or_default()
                    + &bits.map(|bits| format!(":{bits}")).unwrap_or_default(),
                type_name: self.type_name(inner),
                offset,
                size: match bits.zip(first_bit) {
                    Some((bits, first)) => bits.saturating_add(first).div_ceil(8),
                    None => die.map_or(0, |die| self.size(die)),
                },
                members: die.map_or_else(Vec::new, |die| self.members(die, offset, depth + 1, room)),
            }
        };
        parts.into_iter().map(member).collect()
    }
}
