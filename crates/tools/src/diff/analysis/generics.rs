//! The name that the instances of a generic function share.

use std::borrow::Cow;

/// Returns a C++ or Rust name with `<...>` for each list of generic arguments. Code from a JIT keeps its name, because
/// brackets there mean something else, as in `Cache::<init>` and `py::<module>`.
pub fn without_arguments<'a>(name: &'a [u8], object: &[u8]) -> Cow<'a, [u8]> {
    if !name.contains(&b'<') || object.starts_with(b"[JIT]") || object.starts_with(b"jitted-") {
        return name.into();
    }
    let (mut short, mut depth, mut at) = (Vec::new(), 0usize, 0);
    // Where the last of C++'s operators ended.
    let mut after_operator = None;
    while let Some(&byte) = name.get(at) {
        let (before, rest) = name.split_at(at);
        let operator = operator(before, rest);
        let length = operator.unwrap_or(if rest.starts_with(b"->") { 2 } else { 1 });
        match byte {
            _ if operator.is_some() || length > 1 => {
                short.extend_from_slice(if depth == 0 { &rest[..length] } else { b"" });
                after_operator = operator.map(|length| at + length);
            }
            b'<' if depth > 0 => depth += 1,
            b'<' if after_operator == Some(at) || opens_arguments(before, rest) => {
                short.extend_from_slice(b"<...>");
                depth = 1;
            }
            b'>' if depth > 0 => depth -= 1,
            _ if depth > 0 => {}
            _ => short.push(byte),
        }
        at += length;
    }
    if depth == 0 { short.into() } else { name.into() }
}

/// Returns the length of the operator that `rest` starts with, and of the space that parts it from its arguments.
fn operator(before: &[u8], rest: &[u8]) -> Option<usize> {
    let word_starts = !before.strip_suffix(b"operator")?.last().is_some_and(|&byte| is_in_word(byte));
    let signs = "<=> <<= >>= ->* << >> <= >= -> () [] == != && || ++ -- += -= *= /= %= &= |= ^= < > + - * / % & | ^ = ! ~ ,";
    let length = signs.split(' ').find(|sign| word_starts && rest.starts_with(sign.as_bytes()))?.len();
    Some(length + usize::from(rest[length..].starts_with(b" <")))
}

/// Rust also puts brackets around a type, as in `<T as Trait>::f` and `slice::<impl [T]>::sort`.
fn opens_arguments(before: &[u8], rest: &[u8]) -> bool {
    before.last().is_some_and(|&byte| is_in_word(byte) || byte == b']')
        || (before.ends_with(b"::") && !rest.starts_with(b"<impl "))
}

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_generic_arguments_are_left_out() {
        for (name, short) in [
            ("std::vector<std::pair<int, int> >::push_back", "std::vector<...>::push_back"),
            ("a::b<int>::c[abi:cxx11]<long>", "a::b<...>::c[abi:cxx11]<...>"),
            ("std::operator<< <char>", "std::operator<< <...>"),
            ("a<int>::operator()<b>", "a<...>::operator()<...>"),
            ("a<&b::operator> >::operator->", "a<...>::operator->"),
            ("a::operator<", "a::operator<"),
            ("cooperator<int>", "cooperator<...>"),
            ("app::run::<fn() -> u8>::{closure#0}", "app::run::<...>::{closure#0}"),
            (
                "<alloc::vec::Vec<u8> as core::ops::Drop>::drop",
                "<alloc::vec::Vec<...> as core::ops::Drop>::drop",
            ),
            ("core::slice::<impl [T]>::sort", "core::slice::<impl [T]>::sort"),
            ("</script><img src=x>", "</script><img src=x>"),
            ("a<b", "a<b"),
        ] {
            assert_eq!(String::from_utf8_lossy(&without_arguments(name.as_bytes(), b"app")), short);
        }
        assert_eq!(*without_arguments(b"Cache::<init>", b"[JIT] tid 7"), *b"Cache::<init>");
    }
}
