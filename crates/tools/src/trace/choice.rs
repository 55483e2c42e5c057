//! What `-e`, `-F` and `--syscalls` ask for.

use ferf_diagnostic::{Sink, diagnostic};
use ferf_syscalls::Table;

use super::Flags;
use super::analysis::Selection;
use super::flags::{EventFlag, Faults};
use crate::shared::failure::{Failure, Result, usage};

/// This is one `-e` without its syscalls, and the filters that follow it.
pub struct Events {
    pub items: Vec<String>,
    pub filters: Vec<String>,
}

pub struct Choice {
    /// It is `None` for no syscalls.
    pub syscalls: Option<Selection>,
    pub events: Vec<Events>,
    pub faults: Faults,
}

impl Choice {
    pub fn has_faults(&self) -> bool {
        self.faults != Faults::default()
    }

    pub fn fault_events(&self) -> impl Iterator<Item = &'static str> {
        ["major-faults", "minor-faults"]
            .into_iter()
            .zip([self.faults.major, self.faults.minor])
            .filter_map(|(name, wanted)| wanted.then_some(name))
    }
}

/// Returns the items between commas, but for those inside an event's terms, a probe or a group.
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

/// Returns the events of `trace.add_events`.
pub fn configured(sink: &dyn Sink, flags: &Flags) -> Option<Events> {
    let all = items(flags.settings.add_events.as_deref()?).map(str::to_owned);
    let (perfs, items): (Vec<_>, Vec<_>) = all.partition(|item| item.contains("augmented_raw_syscalls"));
    for item in perfs {
        sink.warn(
            diagnostic!("leaving out `{item}` of trace.add_events: ferf copies strings without it")
                .fix("remove it with `ferf config`"),
        );
    }
    (!items.is_empty()).then_some(Events { items, filters: Vec::new() })
}

pub fn no_such(item: &str, table: &Table, what: &str) -> Failure {
    let nearest = ferf_events::nearest(item, table.all().map(|(_, call)| call.name.to_owned()));
    let fix = nearest.map_or_else(
        || "name a syscall as in `-e 'open*'`, or a tracepoint as in `-e sched:sched_switch`".to_owned(),
        |nearest| format!("did you mean `{nearest}`?"),
    );
    usage!("-e: `{item}` is not a syscall of {}{what}", table.arch).fix(fix)
}

pub fn choose(flags: &Flags, table: &Table) -> Result<Choice> {
    let (mut selection, mut events) = (Selection::default(), Vec::<Events>::new());
    let faults = Faults {
        major: flags.pf.iter().any(|kinds| kinds.major),
        minor: flags.pf.iter().any(|kinds| kinds.minor),
    };
    let narrow = table.narrow();
    for flag in &flags.events {
        match flag {
            EventFlag::Events(text) => {
                let (mut negated, mut others) = (false, Vec::new());
                let mut items = items(text).peekable();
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
            EventFlag::Filter(text) => match events.last_mut().filter(|events| !events.items.is_empty()) {
                Some(events) => events.filters.push(text.clone()),
                None => return Err(usage!("--filter needs a -e with tracepoints before it")),
            },
        }
    }
    events.retain(|events| !events.items.is_empty());
    let named = selection.only.is_some() || !selection.except.is_empty();
    let traced = flags.syscalls.unwrap_or(named || (events.is_empty() && faults == Faults::default()));
    Ok(Choice { syscalls: traced.then_some(selection), events, faults })
}
