//! `-g`.

use ferf_diagnostic::{Diagnostic, diagnostic};
use ferf_profile::Order;

use super::text::{CallGraph, Shape, Unit};
use crate::shared::failure::Result;
use crate::shared::flags::prelude::*;
use crate::shared::values;

/// A `Request` holds what `-g` says. Its words can come in any order.
#[derive(Clone, Copy, Default)]
pub struct Request {
    /// It is `Some(None)` for `none`.
    shape: Option<Option<Shape>>,
    unit: Option<Unit>,
    pub order: Option<Order>,
    pub granularity: Option<Granularity>,
    /// It is true if chains start with the last branches.
    pub history: bool,
    threshold: Option<f64>,
    max: Option<usize>,
    /// It is true if `-g` was typed, with or without words.
    pub is_typed: bool,
    /// It is true if `--no-call-graph` was typed after the last `-g`.
    pub is_declined: bool,
}

flags! {
    pub struct Settings {
        print_type: Option<Shape> = setting("call-graph.print-type", |text| {
            values::known_word(
                text,
                &[
                    ("graph", Shape::Graph),
                    ("flat", Shape::Flat),
                    ("fractal", Shape::Fractal),
                    ("folded", Shape::Folded),
                ],
            )
        }),
        order: Option<Order> = setting("call-graph.order", |text| {
            values::known_word(text, &[("caller", Order::Caller), ("callee", Order::Callee)])
        }),
        sort_key: Option<Granularity> = setting("call-graph.sort-key", |text| {
            values::known_word(
                text,
                &[("function", Granularity::Function), ("srcline", Granularity::Line), ("address", Granularity::Address)],
            )
        }),
        threshold: Option<f64> = setting("call-graph.threshold", values::percentage),
        print_limit: Option<usize> = setting("call-graph.print-limit", values::integer),
    }
}

impl Settings {
    /// A typed `-G` overrides the order, and a typed `--percent-limit` the threshold.
    pub fn request(&self, inverted: bool, has_limit: bool) -> Request {
        Request {
            shape: self.print_type.map(Some),
            order: self.order.filter(|_| !inverted),
            granularity: self.sort_key,
            threshold: self.threshold.filter(|_| !has_limit).map(f64::abs),
            max: self.print_limit,
            ..Request::default()
        }
    }
}

/// A `Granularity` is what tells the frames of a call graph apart.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Granularity {
    #[default]
    Function,
    Line,
    Address,
}

#[derive(Clone, Copy)]
enum Word {
    Shape(Option<Shape>),
    Order(Order),
    Unit(Unit),
    Granularity(Granularity),
    History,
}

#[rustfmt::skip]
const WORDS: &[(&str, Word)] = &[
    ("graph", Word::Shape(Some(Shape::Graph))), ("flat", Word::Shape(Some(Shape::Flat))),
    ("fractal", Word::Shape(Some(Shape::Fractal))), ("folded", Word::Shape(Some(Shape::Folded))),
    ("none", Word::Shape(None)), ("caller", Word::Order(Order::Caller)), ("callee", Word::Order(Order::Callee)),
    ("function", Word::Granularity(Granularity::Function)), ("address", Word::Granularity(Granularity::Address)),
    ("srcline", Word::Granularity(Granularity::Line)), ("branch", Word::History),
    ("percent", Word::Unit(Unit::Percent)), ("period", Word::Unit(Unit::Period)), ("count", Word::Unit(Unit::Count)),
];

impl Request {
    pub fn of_branch_history() -> Request {
        Request {
            order: Some(Order::Callee),
            granularity: Some(Granularity::Address),
            history: true,
            ..Request::default()
        }
    }

    /// Takes one use of `-g`.
    pub fn take(&mut self, given: &crate::shared::flags::Given) -> Result<(), Diagnostic> {
        (self.is_typed, self.is_declined) = (given.on, !given.on);
        self.add(&given.value().to_string_lossy())
    }

    /// Takes from `base` what this leaves open.
    pub fn over(self, base: Request) -> Request {
        Request {
            shape: self.shape.or(base.shape),
            unit: self.unit.or(base.unit),
            order: self.order.or(base.order),
            granularity: self.granularity.or(base.granularity),
            history: self.history || base.history,
            threshold: self.threshold.or(base.threshold),
            max: self.max.or(base.max),
            ..self
        }
    }

    pub fn add(&mut self, text: &str) -> Result<(), Diagnostic> {
        let mut numbers = 0;
        for item in values::items(text) {
            match values::word(item, WORDS) {
                Some(Word::Shape(shape)) => self.shape = Some(shape),
                Some(Word::Order(order)) => self.order = Some(order),
                Some(Word::Unit(unit)) => self.unit = Some(unit),
                Some(Word::Granularity(granularity)) => self.granularity = Some(granularity),
                Some(Word::History) => self.history = true,
                None if !item.starts_with(|c: char| c.is_ascii_digit() || c == '.') => {
                    return Err(diagnostic!(
                        "'{item}' is none of graph, fractal, flat, folded, none, caller, callee, percent, period and count, nor function, srcline, address or branch"
                    ));
                }
                None => {
                    numbers += 1;
                    match numbers {
                        1 => self.threshold = Some(values::percentage(item)?),
                        2 => self.max = Some(values::integer(item)?),
                        _ => return Err("only a threshold and a limit can be numbers".into()),
                    }
                }
            }
        }
        Ok(())
    }

    /// `limit` is `--percent-limit`, which also applies to branches unless `-g` has its own.
    pub fn resolve(self, limit: Option<f64>) -> Option<CallGraph> {
        Some(CallGraph {
            shape: self.shape.unwrap_or(Some(Shape::Graph)).filter(|_| !self.is_declined)?,
            unit: self.unit.unwrap_or(Unit::Percent),
            threshold: self.threshold.or(limit).unwrap_or(0.5),
            max: self.max.filter(|&max| max > 0).unwrap_or(usize::MAX),
        })
    }
}
