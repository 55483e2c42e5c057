//! Lists that start with their length.

use ferf_abi::{Cursor, Short};

/// Reads `count` items. It reserves nothing up front, so a damaged count fails as soon as the bytes run out.
pub(super) fn repeat<'a, T>(
    c: &mut Cursor<'a>,
    count: u64,
    mut item: impl FnMut(&mut Cursor<'a>) -> Result<T, Short>,
) -> Result<Vec<T>, Short> {
    (0..count).map(|_| item(c)).collect()
}

pub(super) fn list<'a, T>(
    c: &mut Cursor<'a>,
    item: impl FnMut(&mut Cursor<'a>) -> Result<T, Short>,
) -> Result<Vec<T>, Short> {
    let count = c.u32()?;
    repeat(c, count.into(), item)
}
