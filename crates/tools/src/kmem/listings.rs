//! Which tables `kmem stat` shows. `-s` and `-l` apply to the allocator and the table that were named last.

use anyhow::Result;

use super::analysis::{Key, Listing};
use crate::flags::{Arguments, warn_ignored};
use crate::shared::failure::usage;
use crate::shared::values;

#[derive(Clone, Copy)]
pub struct Allocators {
    pub slab: bool,
    pub page: bool,
}

impl Allocators {
    /// With neither, the setting `kmem.default` decides.
    pub fn or_default(slab: bool, page: bool) -> Allocators {
        if slab || page {
            return Allocators { slab, page };
        }
        let page = crate::shared::config::in_force().get("kmem.default").is_some_and(|setting| {
            values::word(setting.text().trim(), &[("slab", false), ("page", true)]).unwrap_or_else(|| {
                warn_ignored(&setting.to_string(), "expected slab or page");
                false
            })
        });
        Allocators { slab: !page, page }
    }
}

const SLAB_KEYS: &[(&str, Key)] = &[
    ("ptr", Key::Address),
    ("callsite", Key::Callsite),
    ("bytes", Key::Bytes),
    ("hit", Key::Hits),
    ("pingpong", Key::PingPong),
    ("frag", Key::Fragmentation),
];

const PAGE_KEYS: &[(&str, Key)] = &[
    ("page", Key::Address),
    ("callsite", Key::Callsite),
    ("bytes", Key::Bytes),
    ("hit", Key::Hits),
    ("order", Key::Order),
    ("migtype", Key::MigrationType),
    ("gfp", Key::Flags),
];

const TABLES: [&str; 2] = ["caller", "alloc"];

/// Each allocator's tables, by [`TABLES`].
pub struct Listings {
    pub slab: [Option<Listing>; 2],
    pub page: [Option<Listing>; 2],
}

impl Listings {
    pub fn new(arguments: &Arguments, allocators: Allocators) -> Result<Listings> {
        let tables = |wanted: bool, keys: &[Key]| {
            TABLES.map(|table| {
                (wanted && arguments.on(table)).then(|| Listing { keys: keys.to_vec(), most: usize::MAX })
            })
        };
        let mut slab = tables(allocators.slab, &[Key::Fragmentation, Key::Hits, Key::Bytes]);
        let mut page = tables(allocators.page, &[Key::Bytes, Key::Hits]);
        // Before any is named, a flag is for all of them.
        let (mut allocator, mut table) = (None, None);
        for given in arguments.in_force() {
            match given.flag.long {
                name @ ("slab" | "page") => allocator = Some(name),
                name @ ("caller" | "alloc") => table = Some(name),
                flag @ ("sort" | "line") if !TABLES.iter().any(|table| arguments.on(table)) => {
                    return Err(usage!("--{flag} needs a table\n   fix: add --caller or --alloc"));
                }
                flag @ ("sort" | "line") => {
                    for (name, keys, listings) in
                        [("slab", SLAB_KEYS, &mut slab), ("page", PAGE_KEYS, &mut page)]
                    {
                        let meant = listings
                            .iter_mut()
                            .zip(TABLES)
                            .filter(|(_, own)| table.is_none_or(|table| table == *own));
                        for listing in meant.filter_map(|(listing, _)| listing.as_mut()) {
                            if flag == "line" {
                                listing.most = given.read(|text| {
                                    if text == "-1" { Ok(usize::MAX) } else { values::integer(text) }
                                })?;
                            } else if allocator.is_none_or(|allocator| allocator == name) {
                                listing.keys = given.read(|text| values::words(text, keys))?;
                            }
                        }
                    }
                }
                _ => {}
            }
        }
        Ok(Listings { slab, page })
    }
}
