//! OCaml's symbols, such as `camlStdlib__List__map_34`.

/// `__` separates modules, and `$` with two hex digits is a character that an assembler would not take.
pub(super) fn demangle(symbol: &[u8]) -> Option<Vec<u8>> {
    // The runtime's own functions start with `caml_`.
    let mut rest =
        symbol.strip_prefix(b"caml").filter(|rest| rest.first().is_some_and(u8::is_ascii_uppercase))?;
    let (mut name, digit) = (Vec::new(), |sign: u8| char::from(sign).to_digit(16).map(|value| value as u8));
    loop {
        let escaped = if let [b'$', high, low, ..] = *rest { digit(high).zip(digit(low)) } else { None };
        let (character, len) = match (rest, escaped) {
            // A version or `@plt` is no part of the name.
            ([] | [b'@', ..], _) => return Some(name),
            (_, Some((high, low))) => (high << 4 | low, 3),
            ([b'_', b'_', ..], _) => (b'.', 2),
            ([plain, ..], _) => (*plain, 1),
        };
        name.push(character);
        rest = &rest[len..];
    }
}
