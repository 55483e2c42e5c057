//! Numbers and names, as C and the kernel's tables spell them.

/// The name of a group or an event has at most this many bytes.
pub(crate) const LONGEST: usize = 63;

/// Returns `name` with one underscore for each run of other signs than C allows.
pub(crate) fn identifier(name: &str) -> String {
    let words: Vec<&str> = name
        .split(|sign: char| !sign.is_ascii_alphanumeric() && sign != '_')
        .filter(|word| !word.is_empty())
        .collect();
    let name = words.join("_");
    if is_identifier(&name) { name } else { format!("_{name}") }
}

/// Returns `name` with the lowest suffix that makes it free, and cut to `longest` bytes. It must be ASCII.
pub(crate) fn unused(name: &str, longest: usize, is_taken: impl Fn(&str) -> bool) -> String {
    let suffixed = |number: usize| {
        let suffix = if number == 0 { String::new() } else { format!("_{number}") };
        format!("{}{suffix}", &name[..name.len().min(longest - suffix.len())])
    };
    (0..).map(suffixed).find(|name| !is_taken(name)).expect("the numbers do not end")
}

pub(crate) fn is_identifier(name: &str) -> bool {
    name.starts_with(|sign: char| !sign.is_ascii_digit())
        && name.chars().all(|sign| sign.is_ascii_alphanumeric() || sign == '_')
}

pub(crate) fn number(text: &str) -> Option<u64> {
    let (digits, radix) =
        text.strip_prefix("0x").or(text.strip_prefix("0X")).map_or((text, 10), |hex| (hex, 16));
    u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))
}
