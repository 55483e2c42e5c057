//! How the kernel is told a place in itself or in a module, and the places that it would refuse.

use std::ops::Range;
use std::path::Path;
use std::sync::OnceLock;

use ferf_machine::Machine;
use ferf_symbols::{Label, LabelKind};

use crate::dwarf::Absence;
use crate::fetch::{Address, Base};
use crate::target::Kind;
use crate::{Error, Result, Target};

fn blacklist() -> &'static [(Range<u64>, String)] {
    static LIST: OnceLock<Vec<(Range<u64>, String)>> = OnceLock::new();
    LIST.get_or_init(|| Machine::this().kprobe_blacklist())
}

impl Target {
    /// Returns the symbol that places in the kernel are counted from, which moves with it at each boot.
    pub(crate) fn anchor(&self) -> Result<(&'static str, u64)> {
        let found = ["_text", "_stext"].into_iter().find_map(|name| Some((name, self.address_of(name)?)));
        found.ok_or_else(|| Error::absent("the kernel's symbols lack `_text`", "name its vmlinux with -k"))
    }

    /// Returns where an address of the kernel's is now, less where its symbols have it.
    pub(crate) fn kernel_shift(&self) -> Option<u64> {
        let (anchor, _) = ferf_kallsyms::running_kernel_text()?;
        Some(anchor.address.wrapping_sub(self.address_of(str::from_utf8(&anchor.symbol).ok()?)?))
    }

    fn check_probeable(&self, address: u64, function: &str) -> Result<()> {
        let listed = match &self.kind {
            Kind::Module(name) => {
                let modules = ferf_kallsyms::loaded_modules(Path::new("/"));
                let loaded = modules.iter().find(|(loaded, ..)| loaded == name);
                let is_own = |range: &Range<u64>| {
                    loaded.is_some_and(|&(_, start, size)| range.start.wrapping_sub(start) < size)
                };
                blacklist().iter().find(|(range, listed)| listed == function && is_own(range))
            }
            _ if self.options.offline => None,
            _ => {
                let text =
                    self.address_of("_stext").unwrap_or(0)..self.address_of("_etext").unwrap_or(u64::MAX);
                if !text.contains(&address) {
                    let what = format!(
                        "{function} is outside the kernel's text: it is freed after the boot, or is not code"
                    );
                    return Err(Error::absent(what, "probe a function that the kernel keeps"));
                }
                let now = self.kernel_shift().map(|shift| address.wrapping_add(shift));
                now.and_then(|now| blacklist().iter().find(|(range, _)| range.contains(&now)))
            }
        };
        listed.map_or(Ok(()), |(_, name)| {
            let what = format!(
                "{name} is on the kprobe blacklist: a probe there could run inside the handling of probes"
            );
            Err(Error::invalid(what, "probe a function that it calls, or use a tracepoint"))
        })
    }

    /// Returns the place as `kprobe_events` takes it.
    pub(crate) fn kernel_location(&self, address: u64, name: &str, returns: bool) -> Result<String> {
        let label = self.label_at(address, name);
        self.check_probeable(address, label.map_or(name, |label| label.name))?;
        let by_name = self.options.offline || (returns && !self.options.features.return_offsets);
        let label = label.ok_or_else(|| {
            Error::absent(
                format!("no function of {} is at {address:#x}", self.title()),
                "see them with --funcs",
            )
        });
        // The kernel would take the first of several functions with a name.
        let unique = |label: Label| {
            let earlier = self
                .labels()
                .ok()?
                .iter()
                .filter(|other| other.kind == LabelKind::Function && other.address <= label.address);
            let mut earlier: Vec<&Label> = earlier.collect();
            earlier.sort_by_key(|other| (other.address, other.name == label.name));
            earlier.into_iter().rfind(|other| self.is_unique(other.name)).copied()
        };
        let from = |label: Label| {
            let label = if self.is_unique(label.name) { label } else { unique(label).unwrap_or(label) };
            format!("{}+{}", label.name, address - label.address)
        };
        match &self.kind {
            Kind::Module(module) => Ok(format!("{module}:{}", from(label?))),
            _ if by_name => label.map(from),
            _ => self.anchor().map(|(anchor, start)| format!("{anchor}+{}", address - start)),
        }
    }

    /// Returns a variable of the kernel's or of a module's. `address` is what the debug information says, if it does.
    pub(crate) fn kernel_variable(&self, address: Option<u64>, name: &str) -> Result<Address, Absence> {
        let named = |name: &str, offset| Ok(Address { base: Base::Symbol(name.to_owned()), offset });
        let (Kind::Kernel, Ok((anchor, start))) = (&self.kind, self.anchor()) else { return named(name, 0) };
        let address = address.or_else(|| self.address_of(name)).ok_or(Absence::Gone)?;
        let per_cpu =
            self.address_of("__per_cpu_start").unwrap_or(0)..self.address_of("__per_cpu_end").unwrap_or(0);
        match () {
            _ if per_cpu.contains(&address) || address < start => Err(Absence::PerThread),
            _ if self.is_unique(name) && self.address_of(name) == Some(address) => named(name, 0),
            _ => named(anchor, (address - start) as i64),
        }
    }
}
