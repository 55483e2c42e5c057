//! What there is to probe: functions, and the variables at a place.

use std::ops::Range;

use ferf_diagnostic::Diagnostic;
use ferf_symbols::LabelKind;

use crate::fetch::Type;
use crate::name::demangled;
use crate::places::Point;
use crate::syntax::Place;
use crate::{Filter, Result, Target};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Availability {
    Global,
    /// It can be fetched elsewhere in the function.
    Elsewhere,
    Here,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Visible {
    pub standing: Availability,
    pub type_name: String,
    pub name: &'static str,
    /// It says where it can be fetched, from the function's start.
    pub ranges: Vec<Range<u64>>,
}

/// A `View` holds the variables at one point.
pub struct View {
    pub function: String,
    pub offset: u64,
    pub variables: Vec<Visible>,
}

impl Target {
    /// The names are sorted.
    pub fn function_names(&self, filter: &Filter) -> Result<Vec<String>> {
        let search = &self.options.search;
        let mangled = if self.is_program() { search.keep_mangled } else { !search.demangles_kernel };
        let labels = self.labels()?.iter().filter(|label| label.kind != LabelKind::Data);
        let names = labels.map(|label| {
            (
                demangled(label.name).filter(|_| !mangled).unwrap_or_else(|| label.name.to_owned()),
                label.address,
            )
        });
        let mut names: Vec<(String, u64)> = names.filter(|(name, _)| filter.admits(&[name])).collect();
        names.sort_unstable();
        names.dedup();
        Ok(names.into_iter().map(|(name, _)| name).collect())
    }

    fn visible(&self, point: &Point, start: u64, globals: bool) -> Result<Vec<Visible>> {
        let Some(site) = point.site else {
            let (prototype, places) = self.prototype(point)?;
            let visible = |&(name, of): &(_, crate::btf::BtfType)| Visible {
                standing: Availability::Here,
                type_name: of.name(),
                name,
                ranges: vec![Range { start: 0, end: 1 }],
            };
            return Ok(prototype.parameters.iter().take(places.len()).map(visible).collect());
        };
        // A probe that asks for a variable moves past the prologue.
        let mut moved = Point { address: site.address, name: String::new(), site: Some(site), marker: None };
        if self.has_early_parameter(site)? {
            self.skip_prologue(&mut moved);
        }
        let site = moved.site.unwrap_or(site);
        self.with_frame(site, |frame| {
            let outer = if globals { site.globals() } else { Vec::new() }
                .into_iter()
                .map(|variable| (variable, true));
            let visible = |(variable, global): (crate::dwarf::Variable, bool)| {
                let ranges = if global { Vec::new() } else { frame.reach(variable.entry) };
                let standing = match (frame.can_fetch(variable.entry), global) {
                    (true, true) => Availability::Global,
                    (true, false) => Availability::Here,
                    (false, _) if ranges.is_empty() => return None,
                    (false, _) => Availability::Elsewhere,
                };
                let ranges = ranges
                    .into_iter()
                    .filter_map(|range| Some(range.start.checked_sub(start)?..range.end.checked_sub(start)?))
                    .collect();
                Some(Visible {
                    standing,
                    type_name: variable.entry.of_type()?.name(),
                    name: variable.name,
                    ranges,
                })
            };
            site.locals()
                .into_iter()
                .map(|variable| (variable, false))
                .chain(outer)
                .filter_map(visible)
                .collect()
        })
    }

    pub fn variables(&self, place: &Place, globals: bool, notes: &mut Vec<Diagnostic>) -> Result<Vec<View>> {
        let view = |point: &Point| {
            let label = self.label_at(point.address, &point.name);
            let (function, start) =
                label.map_or((&point.name[..], point.address), |label| (label.name, label.address));
            Ok(View {
                function: function.to_owned(),
                offset: point.address - start,
                variables: self.visible(point, start, globals)?,
            })
        };
        self.points(place, true, notes)?.iter().map(view).collect()
    }
}
