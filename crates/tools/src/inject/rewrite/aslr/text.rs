//! Addresses that are spelled out in text: a command line, an event's name, or the name of generated code.

/// An address that was randomized in a 64-bit process has at least this many hex digits.
const MIN_DIGITS: usize = 10;

/// Replaces the digits of a breakpoint's address with zeros, and those of any other long hex number.
pub(super) fn blank_addresses(text: &mut [u8]) {
    let mut at = 0;
    while at < text.len() {
        let digits = text[at..].iter().take_while(|sign| sign.is_ascii_hexdigit()).count();
        let before = &text[..at];
        if digits >= MIN_DIGITS || before.ends_with(b"mem:") || before.ends_with(b"mem:0x") {
            text[at..at + digits].fill(b'0');
        }
        at += digits.max(1);
    }
}

pub(super) fn blank_addresses_in(text: &mut String) {
    let mut bytes = std::mem::take(text).into_bytes();
    blank_addresses(&mut bytes);
    *text = String::from_utf8_lossy(&bytes).into_owned();
}
