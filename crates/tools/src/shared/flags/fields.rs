//! The kinds of field that a flag can fill, and the functions that declare such a flag.

use std::borrow::Cow;
use std::ffi::OsString;

use ferf_config::Setting;
use ferf_diagnostic::Diagnostic;

use super::flag::{Flag, Given, Mode, Name};
use super::table::Table;
use crate::shared::failure::{Failure, Result};

type Help = Cow<'static, str>;

/// A `Switch` is a field for a flag without a value. An `Option<bool>` tells its `--no-` form from its absence, and a
/// `usize` counts.
pub trait Switch: 'static {
    fn set(&mut self, on: bool);
}

impl Switch for bool {
    fn set(&mut self, on: bool) {
        *self = on;
    }
}

impl Switch for Option<bool> {
    fn set(&mut self, on: bool) {
        *self = Some(on);
    }
}

impl Switch for usize {
    fn set(&mut self, on: bool) {
        *self = if on { *self + 1 } else { 0 };
    }
}

/// A `Slot` is a field for a flag with a value. An `Option` keeps the last one, and a `Vec` keeps all in the order that
/// they were typed. Several flags can share a `Vec`, if their order matters.
pub trait Slot: 'static {
    type Value;

    /// `None` stands for the `--no-` form.
    fn put(&mut self, value: Option<Self::Value>);
}

impl<V: 'static> Slot for Option<V> {
    type Value = V;

    fn put(&mut self, value: Option<V>) {
        *self = value;
    }
}

impl<V: 'static> Slot for Vec<V> {
    type Value = V;

    fn put(&mut self, value: Option<V>) {
        // The uses that a `--no-` form takes back are never put.
        self.extend(value);
    }
}

/// This holds the last value of a flag whose `--no-` form asks for something else than its absence does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Declinable<V> {
    #[default]
    Absent,
    Declined,
    Given(V),
}

impl<V> Declinable<V> {
    pub fn value(&self) -> Option<&V> {
        if let Declinable::Given(value) = self { Some(value) } else { None }
    }

    pub fn is_declined(&self) -> bool {
        matches!(self, Declinable::Declined)
    }
}

impl<V: 'static> Slot for Declinable<V> {
    type Value = V;

    fn put(&mut self, value: Option<V>) {
        *self = value.map_or(Declinable::Declined, Declinable::Given);
    }
}

/// This holds a value with the text that it was typed as, for a heading that repeats that.
#[derive(Clone, Debug)]
pub struct Spelled<V> {
    pub value: V,
    pub text: String,
}

pub fn spelled<V>(
    parse: fn(&str) -> Result<V, Diagnostic>,
) -> impl Fn(&str) -> Result<Spelled<V>, Diagnostic> {
    move |text| Ok(Spelled { value: parse(text)?, text: text.to_owned() })
}

/// This holds a value whose meaning depends on more than its text, such as on the recording's events.
#[derive(Clone, Debug)]
pub struct Unparsed {
    flag: Name,
    pub text: String,
}

impl Unparsed {
    pub fn of(given: &Given) -> Unparsed {
        Unparsed { flag: given.name, text: given.value().to_string_lossy().trim().to_owned() }
    }

    /// Makes the value that a preset gives the flag `long`.
    pub fn preset(long: &'static str, text: impl Into<String>) -> Unparsed {
        Unparsed { flag: Name { short: None, long }, text: text.into() }
    }

    pub fn with_text(&self, text: String) -> Unparsed {
        Unparsed { flag: self.flag, text }
    }

    /// A mistake in the value is named with its flag.
    pub fn parse<V>(&self, parse: impl FnOnce(&str) -> Result<V, Diagnostic>) -> Result<V> {
        parse(&self.text).map_err(|why| Failure::usage(why.context(format!("{} '{}'", self.flag, self.text))))
    }
}

/// Declares a flag that does whatever `apply` does with each use.
pub fn custom<T: 'static>(
    spelling: &'static str,
    help: impl Into<Help>,
    apply: impl Fn(&mut T, &Given) -> Result<(), Diagnostic> + 'static,
) -> Table<T> {
    Table::of_flag(Flag::new(spelling, help.into()), apply)
}

pub fn switch<T: Switch>(spelling: &'static str, help: impl Into<Help>) -> Table<T> {
    custom(spelling, help, |field: &mut T, given| {
        field.set(given.on);
        Ok(())
    })
}

fn slot<T: Slot>(
    spelling: &'static str,
    help: Help,
    read: impl Fn(&Given) -> Result<T::Value, Diagnostic> + 'static,
) -> Table<T> {
    custom(spelling, help, move |field: &mut T, given| {
        field.put(given.on.then(|| read(given)).transpose()?);
        Ok(())
    })
}

/// `parse` gets the value without the spaces around it. That is empty if an optional value was left out.
pub fn value<T: Slot>(
    spelling: &'static str,
    help: impl Into<Help>,
    parse: impl Fn(&str) -> Result<T::Value, Diagnostic> + 'static,
) -> Table<T> {
    slot(spelling, help.into(), move |given| parse(given.value().to_string_lossy().trim()))
}

pub fn text<T: Slot<Value = String>>(spelling: &'static str, help: impl Into<Help>) -> Table<T> {
    value(spelling, help, |text| Ok(text.to_owned()))
}

/// Declares a flag whose value keeps every byte, as a path or a separator must.
pub fn raw<T: Slot<Value: From<OsString>>>(spelling: &'static str, help: impl Into<Help>) -> Table<T> {
    slot(spelling, help.into(), |given| Ok(given.value().to_owned().into()))
}

/// `wrap` is the identity, or a variant if the field is shared with other flags.
pub fn unparsed<T: Slot>(
    spelling: &'static str,
    help: impl Into<Help>,
    wrap: fn(Unparsed) -> T::Value,
) -> Table<T> {
    slot(spelling, help.into(), move |given| Ok(wrap(Unparsed::of(given))))
}

/// Declares a flag without a value that stands for `value`.
pub fn constant<T: Slot<Value: Clone>>(
    spelling: &'static str,
    help: impl Into<Help>,
    value: T::Value,
) -> Table<T> {
    slot(spelling, help.into(), move |_| Ok(value.clone()))
}

/// Declares a key of the config files that is not just a flag's default.
pub fn setting<V: 'static>(
    key: &'static str,
    parse: impl Fn(&str) -> Result<V, Diagnostic> + 'static,
) -> Table<Option<V>> {
    Table::of_setting(key, move |field: &mut Option<V>, setting| {
        parse(&setting.text()).map(|value| *field = Some(value))
    })
}

/// Declares a setting whose meaning depends on more than its text.
pub fn unparsed_setting(key: &'static str) -> Table<Option<Setting>> {
    Table::of_setting(key, |field: &mut Option<Setting>, setting| {
        *field = Some(setting.clone());
        Ok(())
    })
}

/// Declares the field for the words after the flags.
pub fn operands() -> Table<Vec<OsString>> {
    Table::of_start(|field: &mut Vec<OsString>, parsed| field.clone_from(&parsed.operands))
}

/// This holds the flags that were typed, for a mode that refuses those which would have no effect.
#[derive(Clone, Default)]
pub struct GivenFlags(Vec<Given>);

impl GivenFlags {
    /// Returns the long name of the first flag that is on and is only for `mode`.
    pub fn only_for(&self, mode: Mode) -> Option<&'static str> {
        self.find(|given| given.on && given.only_for == Some(mode))
    }

    /// Returns the long name of the first use, in either form, that `is_wrong`.
    pub fn find(&self, is_wrong: impl Fn(&Given) -> bool) -> Option<&'static str> {
        self.0.iter().find(|given| is_wrong(given)).map(|given| given.name.long)
    }
}

pub fn given() -> Table<GivenFlags> {
    Table::of_start(|field: &mut GivenFlags, parsed| field.0 = parsed.in_force().cloned().collect())
}
