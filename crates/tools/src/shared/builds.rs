//! Lists of build ids, and the running kernel's symbols.

use ferf_abi::BuildId;
use ferf_buildid_cache::Entry;
use ferf_kallsyms::{Image, KernelSymbol};
use ferf_samples::Build;

use crate::shared::text::{Text, printable, shown};

/// Returns the id's column, which is blank if there is no id, and as wide as the longest.
fn column(id: Option<BuildId>) -> String {
    format!("{:1$} ", id.map(|id| id.to_string()).unwrap_or_default(), 2 * BuildId::MAX)
}

/// Writes the output of `buildid-list`.
pub fn builds(out: &mut Vec<u8>, builds: &[Build]) {
    for build in builds {
        out.text(column(build.id)).text(printable(&build.path)).text("\n");
    }
}

/// Writes the output of `buildid-list -m`.
pub fn images(out: &mut Vec<u8>, images: &[Image]) {
    for Image { build_id, addresses, path, .. } in images {
        out.text(format!(
            "{}{:16x} {:16x} {}\n",
            column(*build_id),
            addresses.start,
            addresses.end,
            shown(path)
        ));
    }
}

/// Writes the output of `buildid-cache -l`.
pub fn entries(out: &mut Vec<u8>, entries: &[Entry]) {
    for entry in entries {
        out.text(format!("{} ", entry.id))
            .text(printable(entry.path().as_os_str().as_encoded_bytes()))
            .text("\n");
    }
}

/// Writes the output of `kallsyms`, for one name.
pub fn kernel_symbols(out: &mut Vec<u8>, name: &str, found: &[KernelSymbol]) {
    let name = shown(name);
    if found.is_empty() {
        out.text(format!("{name}: not found\n"));
    }
    for KernelSymbol { image, addresses, offsets } in found {
        out.text(format!("{name}: {} {} ", shown(&image.name), shown(&image.path)));
        out.text(format!(
            "{:#x}-{:#x} ({:#x}-{:#x})\n",
            addresses.start, addresses.end, offsets.start, offsets.end
        ));
    }
}
