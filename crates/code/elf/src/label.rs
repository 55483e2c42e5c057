//! Symbols by name, for going from a name to an address.

/// A `Label` is a symbol under one of its names, which stays for as long as the program runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Label {
    pub name: &'static str,
    pub address: u64,
    /// It is zero if it is not known.
    pub size: u64,
    pub kind: LabelKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LabelKind {
    Function,
    /// It is the function that chooses among the versions of an indirect one.
    Resolver,
    Data,
}
