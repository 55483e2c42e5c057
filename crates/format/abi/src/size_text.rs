//! Sizes in perf's spelling.

/// Formats a size, rounded down to a whole unit, as in `4K`.
pub fn binary_size(bytes: u64) -> String {
    let unit = (bytes.checked_ilog2().unwrap_or(0) / 10).min(3);
    format!("{}{}", bytes >> (10 * unit), ["B", "K", "M", "G"][unit as usize])
}

pub fn page_size(size: Option<u64>) -> String {
    size.filter(|&size| size > 0).map_or("N/A".to_owned(), binary_size)
}
