//! Rules in the form that a recording holds them, so that its copied stacks unwind without the files.

use ferf_elf::FileOffset;
use foldhash::HashMap;

use crate::rule::{Base, Row, Rule, Saved};
use crate::schema::{self, Location, Locator, RuleKind};
use crate::snapshot::REGISTERS;
use crate::{Lookup, Unwinder};

/// `UsedRules` holds the rules that unwinding has asked one object for, by offset and by what that is.
#[derive(Default)]
pub struct UsedRules(HashMap<(FileOffset, Lookup), Rule>);

impl Unwinder {
    /// Gives `each` the rules that it has read, with the number that it was given for their object.
    pub fn export(&self, mut each: impl FnMut(u32, UsedRules)) {
        let mut by_object = HashMap::<u32, UsedRules>::default();
        for (&(object, offset, lookup), id) in &self.by_place {
            by_object
                .entry(object)
                .or_default()
                .0
                .insert((offset, lookup), self.rules[id.0 as usize].clone());
        }
        by_object.into_iter().for_each(|(object, rules)| each(object, rules));
    }
}

impl UsedRules {
    pub fn add(&mut self, other: UsedRules) {
        self.0.extend(other.0);
    }

    pub fn encode(&self) -> Vec<schema::Rule> {
        let mut places: Vec<_> = self.0.iter().collect();
        places.sort_unstable_by_key(|(place, _)| **place);
        let (mut encoded, mut numbers) = (Vec::new(), HashMap::default());
        for (&(FileOffset(offset), lookup), rule) in places {
            let number = numbers.entry(rule).or_insert_with(|| {
                encoded.push(encode(rule)?);
                Some(encoded.len() - 1)
            });
            if let Some(stored) = number.map(|number| &mut encoded[number]) {
                match lookup {
                    Lookup::Exact => stored.exact_at.push(offset),
                    Lookup::Return => stored.calling_at.push(offset),
                    Lookup::Candidate => stored.candidate_at.push(offset),
                    Lookup::Call => stored.call_at.push(offset),
                }
            }
        }
        encoded
    }
}

#[derive(Default)]
pub struct StoredRules {
    rules: Vec<Rule>,
    /// For each offset and lookup, this has a place in `rules`.
    places: HashMap<(u64, Lookup), u32>,
}

impl StoredRules {
    pub fn add(&mut self, stored: &[schema::Rule]) {
        for (stored, rule) in stored.iter().filter_map(|stored| Some((stored, decode(stored)?))) {
            let number = self.rules.len() as u32;
            for (offsets, lookup) in [
                (&stored.exact_at, Lookup::Exact),
                (&stored.calling_at, Lookup::Return),
                (&stored.candidate_at, Lookup::Candidate),
                (&stored.call_at, Lookup::Call),
            ] {
                self.places.extend(offsets.iter().map(|&offset| ((offset, lookup), number)));
            }
            self.rules.push(rule);
        }
    }

    pub fn get(&self, offset: FileOffset, lookup: Lookup) -> Option<&Rule> {
        self.places.get(&(offset.0, lookup)).map(|&number| &self.rules[number as usize])
    }
}

fn location(register: u8, locator: Locator, operand: i64, expression: &[u8]) -> Location {
    Location { register: register.into(), locator: locator.into(), operand, expression: expression.to_vec() }
}

/// That a file was missing is not stored, because a reader may have it.
fn encode(rule: &Rule) -> Option<schema::Rule> {
    let plain = |kind: RuleKind| Some(schema::Rule { kind: kind.into(), ..schema::Rule::default() });
    let (Row { base, saved, link, signal }, kind) = match rule {
        Rule::Row(row) => (row, RuleKind::Row),
        Rule::StackSwitch(row) => (row, RuleKind::StackSwitch),
        Rule::FramePointer => return plain(RuleKind::FramePointer),
        Rule::Outermost => return plain(RuleKind::Outermost),
        Rule::OtherStack => return plain(RuleKind::OtherStack),
        Rule::NotCode => return plain(RuleKind::NotCode),
        Rule::FiberStart => return plain(RuleKind::FiberStart),
        Rule::DirectCall(target) => {
            return Some(schema::Rule { target: target.0, ..plain(RuleKind::DirectCall)? });
        }
        Rule::NoFile => return None,
    };
    let base = match base {
        Base::Register(register, offset) => location(*register, Locator::Register, *offset, &[]),
        Base::Expression(code) => location(0, Locator::IsExpression, 0, code),
    };
    let saved = saved.iter().map(|(register, saved)| match saved {
        Saved::At(offset) => location(*register, Locator::At, *offset, &[]),
        Saved::Is(offset) => location(*register, Locator::Is, *offset, &[]),
        Saved::In(other) => location(*register, Locator::In, (*other).into(), &[]),
        Saved::AtExpression(code) => location(*register, Locator::AtExpression, 0, code),
        Saved::IsExpression(code) => location(*register, Locator::IsExpression, 0, code),
        Saved::Lost => location(*register, Locator::Lost, 0, &[]),
    });
    Some(schema::Rule {
        base: Some(base),
        saved: saved.collect(),
        link: (*link).into(),
        signal: *signal,
        ..plain(kind)?
    })
}

/// A rule that this version does not understand is left to the object's file.
fn decode(stored: &schema::Rule) -> Option<Rule> {
    let with_row = match RuleKind::try_from(stored.kind).ok()? {
        RuleKind::Row => Rule::Row,
        RuleKind::StackSwitch => Rule::StackSwitch,
        RuleKind::FramePointer => return Some(Rule::FramePointer),
        RuleKind::Outermost => return Some(Rule::Outermost),
        RuleKind::OtherStack => return Some(Rule::OtherStack),
        RuleKind::NotCode => return Some(Rule::NotCode),
        RuleKind::FiberStart => return Some(Rule::FiberStart),
        RuleKind::DirectCall => return Some(Rule::DirectCall(FileOffset(stored.target))),
    };
    let register = |number: i64| u8::try_from(number).ok().filter(|&number| usize::from(number) < REGISTERS);
    let base = stored.base.as_ref()?;
    let base = match Locator::try_from(base.locator).ok()? {
        Locator::Register => Base::Register(register(base.register.into())?, base.operand),
        Locator::IsExpression => Base::Expression(base.expression.as_slice().into()),
        _ => return None,
    };
    let saved = stored.saved.iter().map(|location| {
        let saved = match Locator::try_from(location.locator).ok()? {
            Locator::At => Saved::At(location.operand),
            Locator::Is => Saved::Is(location.operand),
            Locator::In => Saved::In(register(location.operand)?),
            Locator::AtExpression => Saved::AtExpression(location.expression.as_slice().into()),
            Locator::IsExpression => Saved::IsExpression(location.expression.as_slice().into()),
            Locator::Lost => Saved::Lost,
            Locator::Register => return None,
        };
        Some((register(location.register.into())?, saved))
    });
    Some(with_row(Row {
        base,
        saved: saved.collect::<Option<_>>()?,
        link: register(stored.link.into())?,
        signal: stored.signal,
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_of_rule_comes_back_at_its_places_but_for_a_missing_file() {
        let code = || Box::from([0x77, 8]);
        let saved = [
            Saved::At(-8),
            Saved::Is(16),
            Saved::In(3),
            Saved::AtExpression(code()),
            Saved::IsExpression(code()),
            Saved::Lost,
        ];
        let row = |base| Row { base, saved: (0..).zip(saved.clone()).collect(), link: 16, signal: true };
        let rules = [
            Rule::Row(row(Base::Register(7, 32))),
            Rule::Row(row(Base::Expression(code()))),
            Rule::StackSwitch(row(Base::Register(6, 16))),
            Rule::FramePointer,
            Rule::Outermost,
            Rule::OtherStack,
            Rule::NotCode,
            Rule::NoFile,
            Rule::FiberStart,
            Rule::DirectCall(FileOffset(5)),
        ];
        let lookups = [Lookup::Exact, Lookup::Return, Lookup::Candidate, Lookup::Call];
        let place = |number: u64| (FileOffset(number / 4), lookups[number as usize % 4]);
        let used = UsedRules((0..16).map(place).zip(rules.iter().cycle().cloned()).collect());
        let mut stored = StoredRules::default();
        stored.add(&used.encode());
        for (&(offset, lookup), rule) in &used.0 {
            assert_eq!(stored.get(offset, lookup), Some(rule).filter(|rule| **rule != Rule::NoFile));
        }
    }
}
