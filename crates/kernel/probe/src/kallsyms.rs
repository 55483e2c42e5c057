//! The running kernel's symbols, which are read once.

use std::sync::OnceLock;

use ferf_symbols::{Label, LabelKind, Missing};
use rustix::io::Errno;

use crate::{Error, Result};

fn running() -> Result<&'static [(&'static str, Label)]> {
    static LABELS: OnceLock<Result<Vec<(&str, Label)>, Missing>> = OnceLock::new();
    LABELS.get_or_init(ferf_kallsyms::running_kernel_labels).as_deref().map_err(|why| {
        Error::new(
            Errno::ACCESS,
            format!("cannot find the kernel's symbols: {why}"),
            "run as root, with kernel.kptr_restrict below 2",
        )
    })
}

/// Returns the symbols of a loaded module, or with an empty name the kernel's own.
pub(crate) fn labels_of(module: &str) -> Result<Vec<Label>> {
    Ok(running()?.iter().filter(|(owner, _)| *owner == module).map(|&(_, label)| label).collect())
}

/// Returns the loaded module with a function of this name.
pub(crate) fn module_with(name: &str) -> Option<&'static str> {
    let has = |(owner, label): &&(&str, Label)| {
        !["", "bpf"].contains(owner) && label.kind != LabelKind::Data && label.name == name
    };
    running().ok()?.iter().find(has).map(|&(owner, _)| owner)
}
