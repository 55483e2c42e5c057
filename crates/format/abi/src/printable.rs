//! Showing a string that came from a recording.

use std::borrow::Cow;

/// Returns `name` with its control characters spelled out, so that it can neither start a line nor steer a terminal.
#[inline]
pub fn printable(name: &[u8]) -> Cow<'_, [u8]> {
    // In UTF-8, 0xc2 starts the C1 controls, which some terminals obey.
    if !name.iter().fold(false, |found, &byte| found | (byte < 0x20) | (byte == 0x7f) | (byte == 0xc2)) {
        return Cow::Borrowed(name);
    }
    let mut text = Vec::with_capacity(name.len() + 8);
    for chunk in name.utf8_chunks() {
        for character in chunk.valid().chars() {
            if character.is_control() {
                text.extend(format!("\\x{:02x}", u32::from(character)).bytes());
            } else {
                text.extend(character.encode_utf8(&mut [0; 4]).bytes());
            }
        }
        text.extend_from_slice(chunk.invalid());
    }
    Cow::Owned(text)
}
