//! The value of `--known-build-ids`.

use ferf_abi::BuildId;
use ferf_diagnostic::{Diagnostic, diagnostic};

use super::rewrite::KnownIds;
use crate::shared::reading;
use crate::shared::text::shown;

/// Parses pairs of an id and a path, in which `file://PATH` stands for the output of `buildid-list`.
pub fn parse(text: &str) -> Result<KnownIds, Diagnostic> {
    // `buildid-list` leaves the id blank for a file that has none.
    let is_blank = |pair: &&Vec<u8>| text.contains("file://") && matches!(pair[..], [b'/' | b'[', ..]);
    let pairs = reading::names(text)?;
    let parsed = pairs.iter().filter(|pair| !is_blank(pair)).map(|pair| {
        parse_pair(pair).ok_or_else(|| {
            diagnostic!("'{}' is not a build id of up to 40 hex digits, a space and a path", shown(pair))
        })
    });
    parsed.collect()
}

fn parse_pair(pair: &[u8]) -> Option<(Box<[u8]>, BuildId)> {
    let (digits, path) = pair.split_at(pair.iter().position(u8::is_ascii_whitespace)?);
    let (bytes, odd) = digits.as_chunks::<2>();
    let digit = |sign: u8| char::from(sign).to_digit(16).map(|value| value as u8);
    let id: Vec<u8> =
        bytes.iter().map(|&[high, low]| Some(digit(high)? << 4 | digit(low)?)).collect::<Option<_>>()?;
    (odd.is_empty() && id.len() <= BuildId::MAX).then_some((path.trim_ascii().into(), BuildId::new(&id)?))
}
