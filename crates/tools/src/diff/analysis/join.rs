//! From a histogram for each recording to the rows that they share.

use ferf_profile::{Histogram, Key, Measure, Row, Value};
use foldhash::{HashMap, HashSet};

use super::generics::without_arguments;
use super::{Amount, Cell, Comparison, Entry, Request, Side};

/// This is the name of the row for all of an object's code without symbols, whose addresses no two builds share.
const UNKNOWN: &[u8] = b"[unknown]";

/// This is how much of a program's name the kernel keeps as its command.
const COMMAND_LENGTH: usize = 15;

/// `Aliases` says what the baseline calls a recording's objects and commands, where that differs.
struct Aliases<'a> {
    objects: HashMap<&'a [u8], &'a [u8]>,
    commands: HashMap<&'a [u8], &'a [u8]>,
}

impl<'a> Aliases<'a> {
    fn new(side: &Side<'a>) -> Aliases<'a> {
        let command = |name: &'a [u8]| &name[..name.len().min(COMMAND_LENGTH)];
        let pairs = side.renames.iter().map(|rename| (&*rename.name, &*rename.in_baseline));
        Aliases {
            objects: pairs.clone().collect(),
            commands: pairs.map(|(name, alias)| (command(name), command(alias))).collect(),
        }
    }

    fn object<'n>(&self, name: &'n [u8]) -> &'n [u8]
    where
        'a: 'n,
    {
        self.objects.get(name).copied().unwrap_or(name)
    }

    /// Appends what must be equal for two rows to be one.
    fn identify(
        &self,
        identity: &mut Vec<Value<'a>>,
        key: Key,
        value: &Value<'a>,
        generic_in: Option<&[u8]>,
    ) {
        let aliased = |aliases: &HashMap<&[u8], &'a [u8]>, name: &[u8]| {
            aliases.get(name).map_or_else(|| value.clone(), |&alias| Value::Text(alias.into()))
        };
        match (key, value) {
            (Key::Object, Value::Text(name)) => identity.push(aliased(&self.objects, name)),
            (Key::Command, Value::Text(name)) => identity.push(aliased(&self.commands, name)),
            (_, &Value::Task(id, _)) => identity.push(Value::Task(id, b"".into())),
            (_, &Value::Function { name: Ok(name), mode, inlined }) => identity.extend([
                Value::Text(generic_in.map_or(name.into(), |object| without_arguments(name, object))),
                Value::Function { name: Err(0), mode, inlined },
            ]),
            _ => identity.push(value.clone()),
        }
    }
}

fn value<'a>(histogram: &Histogram<'a>, row: Row, key: Key) -> Value<'a> {
    match histogram.value(row, key) {
        Value::Function { name: Err(_), mode, inlined } => {
            Value::Function { name: Ok(UNKNOWN), mode, inlined }
        }
        value => value,
    }
}

/// Returns the objects that lack symbols here and have them in the baseline, or the reverse.
fn incomparable<'a>(baseline: &Side<'a>, side: &Side<'a>) -> HashSet<&'a [u8]> {
    let objects = |side: &Side<'a>| -> HashMap<&'a [u8], bool> {
        let aliases = Aliases::new(side);
        (side.histogram.labels.resolver.objects())
            .filter(|object| object.is_loaded() || object.missing().is_some())
            .map(|object| (aliases.object(&object.name), object.missing().is_some() || object.is_stripped()))
            .collect()
    };
    let old = objects(baseline);
    let unlike = |(name, bare): &(&[u8], bool)| old.get(name).is_some_and(|was| was != bare);
    objects(side).into_iter().filter(unlike).map(|(name, _)| name).collect()
}

pub(super) fn join<'a>(sides: &mut [Option<Side<'a>>], request: &Request) -> Comparison<'a> {
    let by_symbol = request.keys.iter().position(|&key| key == Key::Symbol);
    let unlike: Vec<HashSet<&[u8]>> = (sides.iter())
        .map(|side| match (&sides[0], side, by_symbol) {
            (Some(baseline), Some(side), Some(_)) => incomparable(baseline, side),
            _ => HashSet::default(),
        })
        .collect();
    let (mut entries, mut numbers) = (Vec::<Entry>::new(), HashMap::<Vec<Value>, usize>::default());
    let (mut totals, mut has_unresolved) = (vec![Amount::default(); sides.len()], false);
    let (mut values, mut identity) = (Vec::new(), Vec::new());
    for (recording, side) in sides.iter_mut().enumerate() {
        let Some(side) = side else { continue };
        let (aliases, histogram) = (Aliases::new(side), &mut side.histogram);
        let rows = histogram.squares();
        totals[recording] = total(histogram, &rows);
        has_unresolved |= histogram.has_unresolved();
        let mut groups = Vec::new();
        for (row, squares) in rows {
            let object = match by_symbol.map(|_| histogram.value(row, Key::Object)) {
                Some(Value::Text(name)) => name,
                _ => b"".into(),
            };
            values.clear();
            values.extend(request.keys.iter().map(|&key| value(histogram, row, key)));
            identity.clear();
            for (&key, value) in request.keys.iter().zip(&values) {
                aliases.identify(&mut identity, key, value, (!request.instances).then_some(&object));
            }
            if request.children {
                // Whether a caller is inlined differs between its calls and between builds.
                for value in &mut identity {
                    if let Value::Function { inlined, .. } = value {
                        *inlined = false;
                    }
                }
            }
            let number = numbers.get(&identity).copied().unwrap_or_else(|| {
                numbers.insert(identity.clone(), entries.len());
                let cells = vec![Cell::default(); unlike.len()];
                entries.push(Entry { values: values.clone(), generic: None, cells });
                entries.len() - 1
            });
            groups.push(number);
            let entry = &mut entries[number];
            if let Some(key) =
                by_symbol.filter(|&key| entry.generic.is_none() && entry.values[key] != values[key])
                && let Value::Function { name: Ok(name), .. } = values[key]
                && !matches!(entry.values[key], Value::Function { name: Ok(first), .. } if first == name)
            {
                entry.generic = Some(without_arguments(name, &object).into());
            }
            let amount = Amount { period: histogram.amount(row, 0, Measure::Period), squares };
            *entry.cells[recording].amount.get_or_insert_default() += amount;
            for (cell, unlike) in entry.cells.iter_mut().zip(&unlike).filter(|(_, unlike)| !unlike.is_empty())
            {
                cell.incomparable |= unlike.contains(aliases.object(&object));
            }
        }
        if request.children {
            // One stack can pass through several of the rows that make an entry, so their sums cannot be added.
            for (entry, (period, squares)) in entries.iter_mut().zip(histogram.children_by(&groups)) {
                if let Some(amount) = &mut entry.cells[recording].amount {
                    *amount = Amount { period, squares };
                }
            }
        }
    }
    Comparison { compute: request.compute, totals, entries, has_unresolved, tested: 0 }
}

fn total(histogram: &Histogram, rows: &[(Row, f64)]) -> Amount {
    let of_all =
        histogram.labels.profile().squares_of(histogram.events.start).filter(|_| !histogram.query.relative);
    let squares = of_all.unwrap_or_else(|| rows.iter().map(|(_, squares)| squares).sum());
    Amount { period: histogram.totals[0].period, squares }
}
