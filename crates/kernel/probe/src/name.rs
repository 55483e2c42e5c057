//! Which functions a typed name means.

use ferf_symbols::{Label, LabelKind};

use crate::pattern::Glob;

pub(crate) struct Name<'a> {
    glob: &'a Glob,
    /// This is its last part, without generic arguments: what DWARF calls the function.
    last: String,
    demangles: bool,
}

/// Returns a name without what is between angle brackets, unless that starts it, as `<T as Trait>` does.
fn without_generics(name: &str) -> String {
    let (mut plain, mut depth, mut kept) = (String::new(), 0usize, false);
    for sign in name.chars() {
        let opens = sign == '<' && !plain.trim_end_matches('<').ends_with("operator");
        kept = if depth == 0 { plain.is_empty() } else { kept };
        depth += usize::from(opens);
        plain.extend((depth == 0 || kept).then_some(sign));
        depth = depth.saturating_sub(usize::from(sign == '>'));
    }
    plain.trim_end_matches("::").replace("::::", "::")
}

pub(crate) fn demangled(symbol: &str) -> Option<String> {
    String::from_utf8(ferf_demangle::demangle(symbol.as_bytes())?).ok()
}

/// Returns whether a symbol is a piece of a function that is reached from its start, and never called in its place.
pub(crate) fn is_fragment(symbol: &str) -> bool {
    symbol.starts_with("__pfx_")
        || symbol.split('.').skip(1).any(|suffix| suffix == "cold" || suffix == "part")
}

impl<'a> Name<'a> {
    pub fn new(glob: &'a Glob, demangles: bool) -> Name<'a> {
        let last = without_generics(&glob.text).rsplit("::").next().unwrap_or_default().to_owned();
        Name { glob, last, demangles }
    }

    /// Returns text that every entry of this name has.
    pub fn needle(&self) -> Option<&str> {
        Some(&self.last[..]).filter(|last| !self.glob.is_wild() && !last.is_empty())
    }

    fn is_qualified(&self) -> bool {
        self.glob.text.contains("::")
    }

    /// The outer namespaces and the generic arguments can be left out.
    fn fits_demangled(&self, symbol: &str) -> bool {
        let fits = |name: &str| {
            self.glob.matches(name)
                || name.match_indices("::").any(|(at, _)| self.glob.matches(&name[at + 2..]))
        };
        self.demangles && demangled(symbol).is_some_and(|name| fits(&name) || fits(&without_generics(&name)))
    }

    pub fn fits_entry(&self, name: Option<&str>, symbol: impl FnOnce() -> Option<&'static str>) -> bool {
        let is_last = name
            .and_then(|name| name.strip_prefix(&self.last))
            .is_some_and(|rest| rest.is_empty() || rest.starts_with('<'));
        match name {
            Some(name) if self.glob.matches(name) || (is_last && self.last == self.glob.text) => true,
            _ if self.is_qualified() => {
                (is_last || self.glob.is_wild()) && symbol().is_some_and(|symbol| self.fits_demangled(symbol))
            }
            _ => symbol().is_some_and(|symbol| self.glob.matches(symbol)),
        }
    }

    /// Returns the symbols of just this name, in any version.
    pub fn exactly(&self, labels: &[Label]) -> Vec<Label> {
        let fits = |label: &&Label| match label.name.split_once('@') {
            _ if label.name == self.glob.text => true,
            _ if is_fragment(label.name) => false,
            Some(_) if self.glob.text.contains('@') => {
                self.glob.matches(label.name) || self.glob.matches(&label.name.replace("@@", "@"))
            }
            Some((name, version)) => version != "plt" && self.glob.matches(name),
            None => self.glob.matches(label.name),
        };
        let start = self.glob.text.split(['*', '?', '[', '@']).next().unwrap_or_default();
        labels
            .iter()
            .filter(|label| label.kind != LabelKind::Data && label.name.starts_with(start))
            .filter(fits)
            .copied()
            .collect()
    }

    /// Returns the compiler's clones of it, such as `f.isra.0`, and the symbols that demangle to it.
    pub fn loosely(&self, labels: &[Label]) -> Vec<Label> {
        // Constructors and operators are mangled without their names.
        let part = self.needle().filter(|last| crate::words::is_identifier(last)).unwrap_or_default();
        let fits = |label: &&Label| {
            label.name.split_once('.').is_some_and(|(name, _)| name == self.glob.text)
                || (label.name.contains(part)
                    && !label.name.ends_with("@plt")
                    && self.fits_demangled(label.name))
        };
        labels
            .iter()
            .filter(|label| label.kind != LabelKind::Data)
            .filter(fits)
            .filter(|label| !is_fragment(label.name))
            .copied()
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn namespaces_and_generic_arguments_may_be_left_out() {
        let fits = |typed, symbol| Name::new(&Glob::new(typed), true).fits_demangled(symbol);
        for typed in ["a::b<int>::f", "b<int>::f", "a::b::f", "f", "a::*"] {
            assert!(fits(typed, "_ZN1a1bIiE1fEv"), "{typed}");
        }
        for typed in ["a::f", "b<long>::f", "b"] {
            assert!(!fits(typed, "_ZN1a1bIiE1fEv"), "{typed}");
        }
        assert_eq!(without_generics("<a::B<T> as C>::f::<u8>"), "<a::B<T> as C>::f");
    }
}
