//! From a probe's arguments to the fields of its definition at one point.

use ferf_diagnostic::{Diagnostic, diagnostic};

use crate::argument::{Argument, RETURNED, Wanted};
use crate::btf::Prototype;
use crate::dwarf::{Absence, Frame, Site};
use crate::fetch::{self, Address, Base, Field, Type, Value};
use crate::places::Point;
use crate::registers::Processor;
use crate::{Error, Result, Target};

/// `Fields` makes the fields of one point.
pub(crate) struct Fields<'a> {
    pub target: &'a Target,
    pub point: &'a Point,
    pub notes: &'a mut Vec<Diagnostic>,
}

impl Target {
    /// Returns a variable with a fixed address, as a probe at `from` reaches it.
    pub(crate) fn variable_at(
        &self,
        from: u64,
        address: Option<u64>,
        name: &str,
    ) -> Result<Address, Absence> {
        let Some(binary) = self.binary.filter(|_| self.is_program()) else {
            return self.kernel_variable(address, name);
        };
        // The kernel adds this to the probe's address less its offset, wherever the variable is in the file.
        let address = address.or_else(|| self.address_of(name)).ok_or(Absence::Gone)?;
        let offset = binary.offset_of(from).ok_or(Absence::Gone)?.0.wrapping_add(address).wrapping_sub(from);
        Ok(Address { base: Base::File, offset: offset as i64 })
    }

    fn known_processor(&self) -> Result<Processor> {
        let what =
            || format!("{} is not for x86-64 or arm64, where alone ferf finds variables", self.title());
        self.processor().ok_or_else(|| Error::invalid(what(), "name registers, as in `%ax`"))
    }

    pub(crate) fn with_frame<R>(&self, site: Site, work: impl FnOnce(Frame) -> R) -> Result<R> {
        let statics = |address, name: &str| self.variable_at(site.address, address, name);
        Ok(work(Frame { site, processor: self.known_processor()?, statics: &statics }))
    }

    /// Returns whether the function has yet to store one of its parameters where it is looked for.
    pub(crate) fn has_early_parameter(&self, site: Site) -> Result<bool> {
        self.with_frame(site, |frame| {
            site.code.parameters().into_iter().any(|parameter| frame.is_early(parameter))
        })
    }

    /// Moves a function's entry past the instructions that store its parameters, where those are looked for in
    /// their slots.
    pub(crate) fn skip_prologue(&self, point: &mut Point) {
        let Some(site) = point
            .site
            .filter(|site| !site.code.is_inlined() && site.code.entry.start() == Some(site.address))
        else {
            return;
        };
        let early = self.has_early_parameter(site);
        let marked = site.code.prologue_end().filter(|_| early == Ok(true));
        let usual = || site.code.second_row().filter(|_| self.is_program() && !site.code.looks_optimized());
        point.address = marked.or_else(usual).unwrap_or(site.address);
        point.site = Some(Site { address: point.address, ..site });
    }

    /// Returns what BTF says of the function that starts at a point.
    pub(crate) fn prototype(&self, point: &Point) -> Result<(Prototype<'_>, Vec<Value>)> {
        let btf = self.btf().ok_or_else(|| self.no_debug("variables"))?;
        let lacking = |why: String| {
            Error::absent(
                format!("{why}, and {} has no debug information", self.title()),
                self.no_debug("").cause.fix,
            )
        };
        let label = self.label_at(point.address, &point.name).filter(|label| label.address == point.address);
        let name = label
            .ok_or_else(|| lacking("BTF says where parameters are only at a function's entry".to_owned()))?
            .name;
        if !self.is_unique(name) {
            return Err(lacking(format!("several functions are called {name}, which BTF cannot tell apart")));
        }
        let prototype = btf.function(name).ok_or_else(|| lacking(format!("BTF does not describe {name}")))?;
        let places = self
            .known_processor()?
            .parameters(prototype.result, prototype.parameters.iter().map(|&(_, of)| of));
        Ok((prototype, places))
    }
}

impl Fields<'_> {
    fn field<T: Type>(&mut self, argument: &Argument, value: Value, of: T) -> Result<Field> {
        fetch::field(
            argument,
            value,
            of,
            if self.target.options.features.hex { 'x' } else { 'u' },
            self.notes,
        )
    }

    fn returned<T: Type>(&mut self, argument: &Argument, result: Option<T>) -> Result<Field> {
        let void = || Error::invalid(format!("{} returns nothing", self.point.name), "leave `$retval` out");
        self.field(argument, Value::Is(RETURNED.to_owned()), result.ok_or_else(void)?)
    }

    fn optimized_out(&self, frame: Frame, name: &str, why: &str) -> Error {
        let (code, debug) = (frame.site.code, self.target.debug());
        let here = frame
            .site
            .line()
            .zip(code.entry.declared())
            .map_or(0, |((_, line), (_, first))| line.saturating_sub(first));
        let mut lines: Vec<u64> =
            debug.map(|debug| frame.lines_with(name, debug)).into_iter().flatten().collect();
        lines.sort_by_key(|line| line.abs_diff(here));
        lines.truncate(3);
        lines.sort();
        let function = code.entry.name().unwrap_or(&self.point.name);
        let places: Vec<String> = lines.iter().map(|line| format!("{function}:{line}")).collect();
        let fix = match places.is_empty() {
            true => format!(
                "no line of {function} has it: build with -Og, or use the variables that --vars lists"
            ),
            false => format!("the nearest lines that have it are {}", places.join(", ")),
        };
        Error::absent(
            format!("Failed to find the location of the '{name}' variable at this address: {why}"),
            fix,
        )
    }

    fn described(&mut self, frame: Frame, argument: &Argument, name: &str) -> Result<Field> {
        let site = frame.site;
        if name == RETURNED {
            return self.returned(argument, site.code.entry.of_type());
        }
        let Some((variable, in_scope)) = self.target.debug().and_then(|debug| site.variable(name, debug))
        else {
            let known =
                site.locals().into_iter().chain(site.globals()).map(|variable| variable.name.to_owned());
            let fix = ferf_events::nearest(name, known)
                .map_or("see the variables with --vars".to_owned(), |nearest| {
                    format!("did you mean `{nearest}`?")
                });
            return Err(Error::absent(format!("{} has no variable '{name}'", self.point.name), fix));
        };
        let value = if in_scope {
            frame.value(variable.entry).map_err(|why| why.to_string())
        } else {
            Err("it is out of scope".to_owned())
        };
        let whole = matches!(&argument.wanted, Wanted::Variable(_, steps) if steps.is_empty())
            && argument.cast.is_none();
        let value = value.and_then(|value| {
            if whole && !frame.can_fetch(variable.entry) {
                Err(Absence::Computed.to_string())
            } else {
                Ok(value)
            }
        });
        let value = value.map_err(|why| self.optimized_out(frame, name, &why))?;
        let untyped = || {
            Error::absent(
                format!("the debug information has no type for '{name}'"),
                "rebuild with -g, and not -g1",
            )
        };
        self.field(argument, value, variable.entry.of_type().ok_or_else(untyped)?)
    }

    fn of_prototype(&mut self, argument: &Argument, name: &str) -> Result<Field> {
        let (prototype, places) = self.target.prototype(self.point)?;
        if name == RETURNED {
            return self.returned(argument, prototype.result);
        }
        let names: Vec<&str> = prototype.parameters.iter().map(|&(name, _)| name).collect();
        let (function, fix) = (&self.point.name, self.target.no_debug("").cause.fix);
        let index = names.iter().position(|&known| known == name).ok_or_else(|| {
            Error::absent(
                format!(
                    "'{name}' is not a parameter of {function}({}), and BTF has no other variables",
                    names.join(", ")
                ),
                &fix,
            )
        })?;
        let unplaced = || {
            Error::absent(
                format!(
                    "BTF does not say where {function} gets '{name}', because it takes a structure by value"
                ),
                &fix,
            )
        };
        let value = places.into_iter().nth(index).ok_or_else(unplaced)?;
        self.field(argument, value, prototype.parameters[index].1)
    }

    /// Returns the variables that `$params`, or with `locals` `$vars`, stands for.
    fn all(&self, locals: bool) -> Result<Vec<&'static str>> {
        let Some(site) = self.point.site else {
            let (prototype, places) = self.target.prototype(self.point)?;
            return Ok(prototype
                .parameters
                .iter()
                .take(places.len())
                .map(|&(name, _)| name)
                .filter(|name| !name.is_empty())
                .collect());
        };
        self.target.with_frame(site, |frame| {
            let mut names = Vec::new();
            for variable in site.locals() {
                let wanted = locals || (variable.is_parameter && !variable.in_callee);
                if wanted && !names.contains(&variable.name) && frame.can_fetch(variable.entry) {
                    names.push(variable.name);
                }
            }
            names
        })
    }

    /// Returns one field for most arguments, and any number for `$params` and `$vars`.
    pub fn of(&mut self, argument: &Argument) -> Result<Vec<Field>> {
        match (&argument.wanted, self.point.site) {
            (Wanted::Raw(fetch), _) => Ok(vec![Field {
                name: argument.name.clone(),
                fetch: fetch.clone(),
                kind: argument.cast.clone(),
            }]),
            (Wanted::All(locals), _) => Ok(self
                .all(*locals)?
                .into_iter()
                .filter_map(|name| self.of(&Argument::of(name)).ok())
                .flatten()
                .collect()),
            (Wanted::Variable(name, _), Some(site)) => {
                Ok(vec![self.target.with_frame(site, |frame| self.described(frame, argument, name))??])
            }
            (Wanted::Variable(name, _), None) => Ok(vec![self.of_prototype(argument, name)?]),
        }
    }

    pub fn of_marker(&mut self) -> Vec<Field> {
        let (Some(marker), target) = (&self.point.marker, self.target) else { return Vec::new() };
        let fields =
            marker.fields(target.processor(), &|name| target.variable_at(marker.address, None, name).ok());
        let note = |(name, operand)| {
            self.notes
                .push(diagnostic!("{name} of {} is left out: a probe cannot read `{operand}`", marker.name))
        };
        let (good, bad): (Vec<_>, Vec<_>) = fields.into_iter().partition(Result::is_ok);
        bad.into_iter().filter_map(Result::err).for_each(note);
        good.into_iter().flatten().collect()
    }
}
