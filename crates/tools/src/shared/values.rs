//! Typed values of flags. Each means what it says or is refused: nothing after a number is dropped.

use std::str::FromStr;

use ferf_diagnostic::{Diagnostic, diagnostic};

use crate::shared::failure::Result;

type Parsed<T> = Result<T, Diagnostic>;

/// Returns items between commas. Spaces around them and empty ones carry no meaning.
pub fn items(text: &str) -> impl Iterator<Item = &str> {
    text.split(',').map(str::trim).filter(|item| !item.is_empty())
}

/// Returns the [`items`], of which there must be one.
pub fn names(text: &str) -> Parsed<Vec<String>> {
    let names: Vec<_> = items(text).map(str::to_owned).collect();
    if names.is_empty() { Err("the list is empty".into()) } else { Ok(names) }
}

pub fn integer<T: FromStr>(text: &str) -> Parsed<T> {
    text.trim().parse().map_err(|_| diagnostic!("'{text}' is not a whole number in the allowed range"))
}

pub fn integers<T: FromStr>(text: &str) -> Parsed<Vec<T>> {
    let numbers = items(text).map(integer).collect::<Parsed<Vec<T>>>()?;
    if numbers.is_empty() { Err("the list is empty".into()) } else { Ok(numbers) }
}

/// Takes any of perf's spellings of a truth value.
pub fn boolean(text: &str) -> Parsed<bool> {
    ferf_config::boolean(text).ok_or("expected true or false".into())
}

/// Does what [`one_of`] does for a setting, of which perf may know more values.
pub fn known_word<T: Copy>(text: &str, words: &[(&str, T)]) -> Parsed<T> {
    let known = || words.iter().map(|(word, _)| *word).collect::<Vec<_>>().join(", ");
    word(text, words).ok_or_else(|| diagnostic!("ferf has only {}", known()))
}

pub fn percentage(text: &str) -> Parsed<f64> {
    let number = text.trim().trim_end_matches('%').trim_end().parse().ok();
    number
        .filter(|number| (0.0..=100.0).contains(number))
        .ok_or_else(|| diagnostic!("'{text}' is not a percentage from 0 to 100"))
}

/// Returns a decimal number times `scale`, exactly.
pub fn scaled(number: &str, scale: u64) -> Option<u64> {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits = [whole, fraction].concat();
    let digits: u128 = digits.parse().ok().filter(|_| digits.bytes().all(|byte| byte.is_ascii_digit()))?;
    let (product, divisor) = (digits.checked_mul(scale.into())?, 10u128.checked_pow(fraction.len() as u32)?);
    (product % divisor == 0).then(|| (product / divisor).try_into().ok())?
}

/// Parses a number and one of `units`, where the unit `""` lets it stand alone.
fn with_unit(text: &str, units: &[(&str, u64)], same: fn(&str, &str) -> bool) -> Option<u64> {
    let (number, unit) =
        text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
    scaled(number, units.iter().find(|(name, _)| same(name, unit.trim()))?.1)
}

/// Parses a count such as `4000`, `4k` or `0x1000`.
pub fn count(text: &str) -> Parsed<u64> {
    let hex = text.strip_prefix("0x").and_then(|digits| u64::from_str_radix(digits, 16).ok());
    let units = [("", 1), ("k", 1000), ("K", 1000), ("M", 1_000_000), ("G", 1_000_000_000)];
    hex.or_else(|| with_unit(text, &units, str::eq))
        .ok_or_else(|| "expected a whole number, such as 4000 or 4k".into())
}

/// Bytes, in units of 1024.
pub fn size(text: &str) -> Parsed<u64> {
    let same = |name: &str, unit: &str| {
        ["", "B", "iB"].iter().any(|suffix| format!("{name}{suffix}").eq_ignore_ascii_case(unit))
    };
    let units = [("B", 1), ("K", 1 << 10), ("M", 1 << 20), ("G", 1 << 30), ("T", 1 << 40)];
    with_unit(text, &units, same)
        .ok_or_else(|| "expected a size with a unit, such as 512K, 100M or 2G".into())
}

/// Parses a duration into nanoseconds. `bare` is the unit of a number without one, if that is allowed.
pub fn duration(text: &str, bare: Option<u64>) -> Parsed<u64> {
    const S: u64 = 1_000_000_000;
    let mut units = vec![
        ("ns", 1),
        ("us", 1000),
        ("ms", 1_000_000),
        ("s", S),
        ("m", 60 * S),
        ("h", 3600 * S),
        ("d", 86400 * S),
    ];
    units.extend(bare.map(|unit| ("", unit)));
    with_unit(text, &units, str::eq)
        .ok_or_else(|| "expected a time with a unit: ns, us, ms, s, m, h or d".into())
}

/// Parses a list such as `0,2-3`, and returns the CPUs in ascending order.
pub fn cpus(text: &str) -> Parsed<Vec<u32>> {
    ferf_machine::parse_cpu_list(text)
        .filter(|cpus| !cpus.is_empty())
        .ok_or_else(|| "expected CPUs such as 0,2-3, below 65536".into())
}

/// Returns the one of `words` that `text` is, or is a prefix of. The first of several wins, as in perf.
pub fn word<T: Copy>(text: &str, words: &[(&str, T)]) -> Option<T> {
    let text = text.to_ascii_lowercase();
    let exact = words.iter().find(|(word, _)| *word == text);
    exact
        .or_else(|| words.iter().find(|(word, _)| !text.is_empty() && word.starts_with(&text)))
        .map(|&(_, value)| value)
}

/// Parses a list of [`word`]s, such as sort keys.
pub fn words<T: Copy>(text: &str, known: &[(&str, T)]) -> Parsed<Vec<T>> {
    let names = || known.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ");
    let one = |item| word(item, known).ok_or_else(|| diagnostic!("'{item}' is not one of {}", names()));
    let words: Vec<T> =
        text.split([',', ' ']).filter(|item| !item.is_empty()).map(one).collect::<Result<_, _>>()?;
    if words.is_empty() { Err(diagnostic!("expected some of {}", names())) } else { Ok(words) }
}

/// Does what [`word`] does, with the choices in its complaint.
pub fn one_of<T: Copy>(text: &str, words: &[(&str, T)]) -> Parsed<T> {
    let expected = || words.iter().map(|(word, _)| *word).collect::<Vec<_>>().join(" or ");
    word(text, words).ok_or_else(|| diagnostic!("expected {}", expected()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_means_what_it_says_or_is_refused() {
        assert_eq!(["1k", "2.5k", "99", "0x10"].map(count), [Ok(1000), Ok(2500), Ok(99), Ok(16)]);
        assert!(
            ["1x", "1.5", "-1", "", "1m", "1 000", "99999999999999999999"]
                .iter()
                .all(|text| count(text).is_err())
        );
        assert_eq!(["1K", "1 mb", "1.5GiB"].map(size), [Ok(1024), Ok(1 << 20), Ok(3 << 29)]);
        assert!(size("100").is_err());
        assert_eq!(duration("1.5 s", None), Ok(1_500_000_000));
        assert_eq!(cpus("0, 1"), Ok(vec![0, 1]));
        assert!(["1-0", "0 1", "a", ","].iter().all(|text| cpus(text).is_err()));
    }
}
