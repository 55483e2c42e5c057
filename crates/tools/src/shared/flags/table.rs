//! A list of flags and config keys, each with what it does to a value of one type.

use std::borrow::Cow;
use std::ops::Add;
use std::rc::Rc;

use ferf_config::{Config, Setting};
use ferf_diagnostic::{Diagnostic, Sink};

use super::flag::{Flag, Given, Mode, Takes};
use super::parse::Parsed;
use crate::shared::failure::{Failure, Result};
use crate::shared::values;

/// A `FlagSet` is a struct that [`flags!`](super::flags) has declared.
pub trait FlagSet: Default + 'static {
    fn table() -> Table<Self>;
}

impl FlagSet for () {
    fn table() -> Table<()> {
        Table::default()
    }
}

type Apply<T, Input> = Rc<dyn Fn(&mut T, &Input) -> Result<(), Diagnostic>>;
type Start<T> = Box<dyn Fn(&mut T, &Parsed)>;

struct Entry<T> {
    flag: Flag,
    /// It gives way to another flag of its name, and leaves its letter to another that has it.
    yields: bool,
    apply: Apply<T, Given>,
}

pub struct Table<T> {
    entries: Vec<Entry<T>>,
    settings: Vec<(&'static str, Apply<T, Setting>)>,
    /// These run before any setting or flag.
    starts: Vec<Start<T>>,
}

impl<T> Default for Table<T> {
    fn default() -> Table<T> {
        Table { entries: Vec::new(), settings: Vec::new(), starts: Vec::new() }
    }
}

impl<T> Add for Table<T> {
    type Output = Table<T>;

    fn add(mut self, other: Table<T>) -> Table<T> {
        self.entries.extend(other.entries);
        self.settings.extend(other.settings);
        self.starts.extend(other.starts);
        self
    }
}

/// Takes all the flags and settings of another struct.
pub fn all<T: FlagSet>() -> Table<T> {
    T::table()
}

/// Takes the flags of another struct, but for the names and letters that this struct has for something else.
pub fn rest<T: FlagSet>() -> Table<T> {
    let mut table = T::table();
    table.entries.iter_mut().for_each(|entry| entry.yields = true);
    table
}

/// Takes the flags with these names from another struct, without its settings. Its other fields keep their defaults.
pub fn pick<T: FlagSet>(names: &str) -> Table<T> {
    let mut table = T::table();
    table.entries.retain(|entry| entry.flag.name.is_among(names));
    table.entries.iter_mut().for_each(|entry| entry.flag.setting = None);
    table.settings.clear();
    debug_assert_eq!(table.entries.len(), names.split_whitespace().count(), "one of `{names}` is no flag");
    table
}

/// Takes one flag from another struct, and gives it another letter, value or help.
pub fn pick_as<T: FlagSet>(spelling: &'static str, help: impl Into<Cow<'static, str>>) -> Table<T> {
    let flag = Flag::new(spelling, help.into());
    let mut table = pick(if flag.name.long.is_empty() { &spelling[1..] } else { flag.name.long });
    table.entries[0].flag = Flag { only_for: table.entries[0].flag.only_for, ..flag };
    table
}

/// Takes the config keys that start with one of these words from another struct.
pub fn settings<T: FlagSet>(keys: &str) -> Table<T> {
    let mut settings = T::table().settings;
    settings.retain(|(key, _)| keys.split_whitespace().any(|start| key.starts_with(start)));
    Table { settings, ..Table::default() }
}

/// A value that makes no sense to ferf may make sense to perf, so it is no reason to fail.
pub fn warn_ignored(sink: &dyn Sink, setting: &Setting, why: Diagnostic) {
    sink.warn(
        why.context(format!("ignoring {setting}")).fix("change it with `ferf config`, or remove that line"),
    );
}

impl<T: 'static> Table<T> {
    pub(super) fn of_flag(
        flag: Flag,
        apply: impl Fn(&mut T, &Given) -> Result<(), Diagnostic> + 'static,
    ) -> Self {
        Table { entries: vec![Entry { flag, yields: false, apply: Rc::new(apply) }], ..Table::default() }
    }

    pub(super) fn of_setting(
        key: &'static str,
        apply: impl Fn(&mut T, &Setting) -> Result<(), Diagnostic> + 'static,
    ) -> Self {
        Table { settings: vec![(key, Rc::new(apply))], ..Table::default() }
    }

    pub(super) fn of_start(start: impl Fn(&mut T, &Parsed) + 'static) -> Self {
        Table { starts: vec![Box::new(start)], ..Table::default() }
    }

    /// Lets the config `key` give the last flag its default.
    pub fn setting(self, key: &'static str) -> Self {
        self.with_setting(key, |_| true)
    }

    /// Names a key that can only turn a switch off. True is what happens anyway, and the typed switch asks for more
    /// than that.
    pub fn setting_to_turn_off(self, key: &'static str) -> Self {
        self.with_setting(key, |given| !given.on)
    }

    fn with_setting(mut self, key: &'static str, has_effect: fn(&Given) -> bool) -> Self {
        let entry = self.entries.last_mut().expect("a setting follows its flag");
        entry.flag.setting = Some(key);
        let (flag, apply) = (entry.flag.clone(), entry.apply.clone());
        self + Table::of_setting(key, move |target, setting| {
            let text = setting.text();
            let given = match flag.takes {
                Takes::Nothing => flag.given(values::boolean(&text)?, Vec::new()),
                _ => flag.given(true, vec![text.into()]),
            };
            if has_effect(&given) { apply(target, &given) } else { Ok(()) }
        })
    }

    /// Changes the defaults, which settings and flags then override.
    pub fn preset(self, preset: fn(&mut T)) -> Self {
        self + Table::of_start(move |target, _| preset(target))
    }

    /// Drops the letters of flags, for when they have other meanings here.
    pub fn without_letters(mut self) -> Self {
        self.entries.iter_mut().for_each(|entry| entry.flag.name.short = None);
        self
    }

    pub fn without(mut self, names: &str) -> Self {
        self.entries.retain(|entry| !entry.flag.name.is_among(names));
        self
    }

    /// Lets these flags stand only before the name of the nested subcommand that they are declared for.
    pub fn only_inherited(mut self) -> Self {
        self.entries.iter_mut().for_each(|entry| entry.flag.is_only_inherited = true);
        self
    }

    /// Marks these flags as having a meaning only in one mode.
    pub fn only_for(mut self, mode: Mode) -> Self {
        self.entries.iter_mut().for_each(|entry| entry.flag.only_for = Some(mode));
        self
    }

    /// Adds the flags that fill one field.
    pub fn with_field<F: 'static>(mut self, table: Table<F>, field: fn(&mut T) -> &mut F) -> Self {
        fn through<T: 'static, F: 'static, Input: ?Sized + 'static>(
            field: fn(&mut T) -> &mut F,
            apply: Apply<F, Input>,
        ) -> Apply<T, Input> {
            Rc::new(move |target, input| apply(field(target), input))
        }
        for Entry { flag, yields, apply } in table.entries {
            self.entries.push(Entry { flag, yields, apply: through(field, apply) });
        }
        self.settings.extend(table.settings.into_iter().map(|(key, apply)| (key, through(field, apply))));
        for start in table.starts {
            self.starts.push(Box::new(move |target, parsed| start(field(target), parsed)));
        }
        self
    }

    /// Settles which of the flags from [`rest`] stay.
    pub fn without_shadowed(mut self) -> Self {
        let own =
            Vec::from_iter(self.entries.iter().filter(|entry| !entry.yields).map(|entry| entry.flag.name));
        self.entries
            .retain(|entry| !entry.yields || !own.iter().any(|name| name.is_same_flag(entry.flag.name)));
        for entry in self.entries.iter_mut().filter(|entry| entry.yields) {
            entry.flag.name.short.take_if(|short| own.iter().any(|name| name.short == Some(*short)));
            entry.yields = false;
        }
        self
    }

    pub fn flags(&self) -> Vec<Flag> {
        self.entries.iter().map(|entry| entry.flag.clone()).collect()
    }

    /// Gives `target` its presets, then what the config files say, and then what was typed.
    pub fn fill(&self, target: &mut T, parsed: &Parsed, config: &Config, sink: &dyn Sink) -> Result<()> {
        self.starts.iter().for_each(|start| start(target, parsed));
        for (setting, apply) in
            self.settings.iter().filter_map(|(key, apply)| Some((config.get(key)?, apply)))
        {
            apply(target, setting).unwrap_or_else(|why| warn_ignored(sink, setting, why));
        }
        for given in parsed.in_force() {
            let entry = self.entries.iter().find(|entry| entry.flag.name.is_same_flag(given.name));
            let apply = &entry.expect("the words were parsed with these flags").apply;
            apply(target, given).map_err(|why| {
                Failure::usage(why.context(format!("{} '{}'", given.name, given.value().display())))
            })?;
        }
        Ok(())
    }
}
