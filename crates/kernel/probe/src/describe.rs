//! From a point that the kernel has back to a place as users type it.

use std::collections::BTreeMap;

use ferf_symbols::FileOffset;

use crate::pattern::Glob;
use crate::syntax::{Place, Within};
use crate::words::number;
use crate::{Choice, Installed, Options, Target};

/// A `Describer` opens each file once.
pub struct Describer<'a> {
    options: &'a Options,
    targets: BTreeMap<Choice, Option<Target>>,
}

impl Target {
    fn place_at(&self, address: u64, symbol: &str, returns: bool) -> Option<Place> {
        let from =
            |start: u64| if returns { Within::Return } else { Within::Offset(address.wrapping_sub(start)) };
        let place = |name: &str, file: Option<&str>, within| Place::Function {
            name: Glob::literal(name),
            file: file.map(str::to_owned),
            within,
        };
        let described = || {
            let nest = self.debug()?.nest(address);
            // The start of an inlined copy is named by its call.
            let inner =
                nest.iter().rposition(|code| !code.is_inlined() || code.entry.start() != Some(address))?;
            let code = nest[inner];
            let (file, first) = code.entry.declared()?;
            let here = nest
                .get(inner + 1)
                .and_then(|copy| copy.entry.called())
                .or_else(|| crate::dwarf::Site { address, code }.line());
            match here.filter(|&(path, line)| path == file && line > first && !returns) {
                Some((_, line)) => Some(place(code.entry.name()?, Some(file), Within::Line(line - first))),
                None => {
                    let start = code.function.start().filter(|&start| start <= address)?;
                    Some(place(
                        code.function.name()?,
                        code.function.declared().map(|(file, _)| file),
                        from(start),
                    ))
                }
            }
        };
        let named = || {
            self.label_at(address, symbol).map(|label| {
                place(
                    &crate::name::demangled(label.name).unwrap_or(label.name.to_owned()),
                    None,
                    from(label.address),
                )
            })
        };
        described().or_else(named)
    }
}

impl<'a> Describer<'a> {
    pub fn new(options: &'a Options) -> Describer<'a> {
        Describer { options, targets: BTreeMap::new() }
    }

    fn target(&mut self, choice: Choice) -> Option<&Target> {
        self.targets
            .entry(choice)
            .or_insert_with_key(|choice| Target::open(choice, self.options).ok())
            .as_ref()
    }

    /// Returns the place, and the program or module that it is in.
    pub fn describe(&mut self, point: &Installed) -> (String, String) {
        let (owner, place) = point.location.rsplit_once(':').unwrap_or(("", &point.location));
        let place = place.split('(').next().unwrap_or(place);
        let (symbol, offset) =
            place.split_once('+').map_or((place, Some(0)), |(symbol, offset)| (symbol, number(offset)));
        let choice = match owner {
            "" => Choice::Kernel,
            _ if point.in_program => Choice::Program(owner.into()),
            _ => Choice::Module(owner.into()),
        };
        // That path was a descriptor of the process that added it.
        let target = if owner.starts_with("/proc/self/") { None } else { self.target(choice) };
        let found = target.and_then(|target| {
            let address = match number(symbol) {
                Some(offset) if point.in_program => target.binary?.address_at(FileOffset(offset))?,
                Some(address) => address.wrapping_sub(target.kernel_shift()?),
                None => target.address_of(symbol)?.wrapping_add(offset?),
            };
            target.place_at(address, if point.in_program { &point.event } else { symbol }, point.returns)
        });
        let raw = || match number(place) {
            Some(address) => Place::Address { address, returns: point.returns }.to_string(),
            None => format!("{place}{}", if point.returns { "%return" } else { "" }),
        };
        (found.map_or_else(raw, |place| place.to_string()), owner.to_owned())
    }
}
