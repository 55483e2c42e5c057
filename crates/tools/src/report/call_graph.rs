//! `-g`.

use ferf_profile::Order;

use super::text::{CallGraph, Shape, Unit};
use crate::shared::values;

/// What `-g` says. Its words can come in any order.
#[derive(Clone, Copy, Default)]
pub struct Request {
    /// `Some(None)` for `none`.
    shape: Option<Option<Shape>>,
    unit: Option<Unit>,
    pub order: Option<Order>,
    pub grain: Grain,
    /// Whether chains start with the last branches.
    pub history: bool,
    threshold: Option<f64>,
    most: Option<usize>,
}

/// What tells the frames of a call graph apart.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Grain {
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
    Grain(Grain),
    History,
}

#[rustfmt::skip]
const WORDS: &[(&str, Word)] = &[
    ("graph", Word::Shape(Some(Shape::Graph))), ("flat", Word::Shape(Some(Shape::Flat))),
    ("fractal", Word::Shape(Some(Shape::Fractal))), ("folded", Word::Shape(Some(Shape::Folded))),
    ("none", Word::Shape(None)), ("caller", Word::Order(Order::Caller)), ("callee", Word::Order(Order::Callee)),
    ("function", Word::Grain(Grain::Function)), ("address", Word::Grain(Grain::Address)),
    ("srcline", Word::Grain(Grain::Line)), ("branch", Word::History),
    ("percent", Word::Unit(Unit::Percent)), ("period", Word::Unit(Unit::Period)), ("count", Word::Unit(Unit::Count)),
];

impl Request {
    pub fn add(&mut self, text: &str) -> Result<(), String> {
        let mut numbers = 0;
        for item in values::items(text) {
            match values::word(item, WORDS) {
                Some(Word::Shape(shape)) => self.shape = Some(shape),
                Some(Word::Order(order)) => self.order = Some(order),
                Some(Word::Unit(unit)) => self.unit = Some(unit),
                Some(Word::Grain(grain)) => self.grain = grain,
                Some(Word::History) => self.history = true,
                None if !item.starts_with(|c: char| c.is_ascii_digit() || c == '.') => {
                    return Err(format!(
                        "'{item}' is none of graph, fractal, flat, folded, none, caller, callee, percent, period and count, nor function, srcline, address or branch"
                    ));
                }
                None => {
                    numbers += 1;
                    match numbers {
                        1 => self.threshold = Some(values::percentage(item)?),
                        2 => self.most = Some(values::integer(item)?).filter(|&most| most > 0),
                        _ => return Err("only a threshold and a limit can be numbers".to_owned()),
                    }
                }
            }
        }
        Ok(())
    }

    /// `limit` is `--percent-limit`, which also applies to branches unless `-g` has its own.
    pub fn resolve(self, limit: Option<f64>) -> Option<CallGraph> {
        Some(CallGraph {
            shape: self.shape.unwrap_or(Some(Shape::Graph))?,
            unit: self.unit.unwrap_or(Unit::Percent),
            threshold: self.threshold.or(limit).unwrap_or(0.5),
            most: self.most.unwrap_or(usize::MAX),
        })
    }
}
