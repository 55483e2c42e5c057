//! What `-e`, `-F` and `--syscalls` ask for.

use anyhow::Result;
use ferf_syscalls::Table;

use super::analysis::Selection;
use crate::flags::Arguments;
use crate::shared::failure::usage;
use crate::shared::values;

/// One `-e` without its syscalls, and the filters that follow it.
pub struct Events {
    pub items: Vec<String>,
    pub filters: Vec<String>,
}

pub struct Choice {
    /// `None` for no syscalls.
    pub syscalls: Option<Selection>,
    pub events: Vec<Events>,
    /// Major and minor.
    pub faults: [bool; 2],
}

impl Choice {
    pub fn fault_events(&self) -> impl Iterator<Item = &'static str> {
        ["major-faults", "minor-faults"]
            .into_iter()
            .zip(self.faults)
            .filter_map(|(name, wanted)| wanted.then_some(name))
    }
}

/// The items between commas, but for those inside an event's terms, a probe or a group.
fn items(mut text: &str) -> impl Iterator<Item = &str> {
    let next = move || {
        let (mut in_terms, mut groups) = (false, 0);
        let ends_item = |character: char| {
            in_terms ^= character == '/';
            groups += i32::from(character == '{') - i32::from(character == '}');
            character == ',' && !in_terms && groups <= 0
        };
        let start = ferf_events::made_length(text).unwrap_or(0);
        let (item, rest) = text.split_at(text[start..].find(ends_item).map_or(text.len(), |end| start + end));
        (!text.is_empty()).then(|| text = rest.get(1..).unwrap_or_default()).map(|()| item)
    };
    std::iter::from_fn(next).map(str::trim).filter(|item| !item.is_empty())
}

pub fn no_such(item: &str, table: &Table, what: &str) -> anyhow::Error {
    let nearest = ferf_events::nearest(item, table.all().map(|(_, call)| call.name.to_owned()));
    let fix = nearest.map_or_else(
        || "name a syscall as in `-e 'open*'`, or a tracepoint as in `-e sched:sched_switch`".to_owned(),
        |nearest| format!("did you mean `{nearest}`?"),
    );
    usage!("-e: `{item}` is not a syscall of {}{what}\n   fix: {fix}", table.arch)
}

pub fn choose(arguments: &Arguments, table: &Table) -> Result<Choice> {
    let (mut selection, mut events, mut faults) = (Selection::default(), Vec::<Events>::new(), [false; 2]);
    let narrow = table.narrow();
    for given in arguments.in_force() {
        let text = given.value.as_deref().unwrap_or_default().to_string_lossy();
        match given.flag.long {
            "event" | "expr" => {
                let (mut negated, mut others) = (false, Vec::new());
                let mut items = items(&text).peekable();
                items.peek().ok_or_else(|| usage!("-e needs syscalls or events"))?;
                for item in items {
                    let bare =
                        item.strip_prefix('!').inspect(|_| negated = true).unwrap_or(item).trim_start();
                    let all =
                        table.all().chain(narrow.iter().flat_map(Table::all)).map(|(_, call)| call.name);
                    let names: Vec<_> = all.filter(|name| ferf_events::matches(bare, name)).collect();
                    match (names.is_empty(), negated) {
                        (true, _) if bare != item => return Err(no_such(bare, table, "")),
                        (true, _) => others.push(item.to_owned()),
                        (false, true) => selection.except.extend(names),
                        (false, false) => selection.only.get_or_insert_default().extend(names),
                    }
                }
                events.push(Events { items: others, filters: Vec::new() });
            }
            "filter" => match events.last_mut().filter(|events| !events.items.is_empty()) {
                Some(events) => events.filters.push(text.into_owned()),
                None => return Err(usage!("--filter needs a -e with tracepoints before it")),
            },
            "pf" => {
                let kinds = [("maj", [true, false]), ("min", [false, true]), ("all", [true, true])];
                let kinds =
                    [&kinds[..], &[("", kinds[0].1), ("major", kinds[0].1), ("minor", kinds[1].1)]].concat();
                let wrong = "expected all, maj or min, and `--` before a command";
                let more = given.read(|text| values::word(text, &kinds).ok_or(wrong.to_owned()))?;
                faults = [faults[0] || more[0], faults[1] || more[1]];
            }
            _ => {}
        }
    }
    events.retain(|events| !events.items.is_empty());
    let named = selection.only.is_some() || !selection.except.is_empty();
    let traced = arguments.choice("syscalls").unwrap_or(named || (events.is_empty() && faults == [false; 2]));
    Ok(Choice { syscalls: traced.then_some(selection), events, faults })
}
