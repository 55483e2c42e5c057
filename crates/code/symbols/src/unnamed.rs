//! The extents of functions that have no symbol, which their unwind tables still give.

use std::ops::Range;

use ferf_elf::FileOffset;
use ferf_unwind::{RuleSource, Tables};

use crate::{Object, Symbolizer};

impl Symbolizer {
    /// Returns the offsets of the function at `offset`, whether or not it has a name.
    pub fn function_range(&self, object: &Object, offset: FileOffset) -> Option<Range<u64>> {
        let in_file = || {
            let image = Symbolizer::is_file(object).then(|| self.image(object).ok())??;
            let (tables, address) =
                (object.tables.get_or_init(|| Tables::new(&image.elf).map(Box::new)), image.linked(offset)?);
            let addresses = tables.as_ref()?.function_at(address)?;
            let start = offset.0.checked_sub(address.0.checked_sub(addresses.start)?)?;
            Some(start..offset.0.checked_add(addresses.end.checked_sub(address.0)?)?)
        };
        object.stored_content().and_then(|stored| stored.unnamed_function(offset)).or_else(in_file)
    }
}
