//! Vectors that are indexed by small numbers, and grow to hold any that they are asked for.

use std::ops::AddAssign;

/// A loop that does little for each item is not shared among threads in parts of fewer items.
pub(crate) const PART: usize = 4096;

/// Returns the item at `index`, which is made if need be.
#[inline]
pub fn grown<T: Default>(items: &mut Vec<T>, index: usize) -> &mut T {
    if items.len() <= index {
        items.resize_with(index + 1, T::default);
    }
    &mut items[index]
}

#[inline]
pub(crate) fn add_at<T: AddAssign + Default>(sums: &mut Vec<T>, index: usize, amount: T) {
    *grown(sums, index) += amount;
}
