//! Readers for the listings of `annotate --stdio` and of objdump.

/// Returns the address, and the text with single spaces and without arm64's comments.
fn instruction(line: &str) -> Option<(u64, String)> {
    let (address, text) = line.trim_start().split_once(':')?;
    let text = text.split("//").next()?.split_whitespace().collect::<Vec<_>>().join(" ");
    Some((u64::from_str_radix(address, 16).ok()?, text))
}

/// Returns each instruction's address and text.
pub fn objdump(listing: &str) -> Vec<(u64, String)> {
    listing.lines().filter(|line| line.contains(":\t")).filter_map(instruction).collect()
}

/// Returns each instruction's figures, address and text.
pub fn instructions(annotation: &str) -> Vec<(String, u64, String)> {
    let read = |line: &str| {
        let (figures, rest) = line.split_once(" : ").filter(|(figures, _)| !figures.trim().is_empty())?;
        instruction(rest).map(|(address, text)| (figures.trim().to_owned(), address, text))
    };
    annotation.lines().filter_map(read).collect()
}
