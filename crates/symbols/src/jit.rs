//! `/tmp/perf-PID.map`: lines of `START SIZE NAME` that a JIT writes for its code.

use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use crate::table::{Claim, LinkAddress, Names, Segment, Symbol, Table};
use crate::{Missing, files};

/// Anyone can write to `/tmp`, so another user's file is only read when it is `trusted`.
pub(crate) fn load(path: &Path, trusted: bool) -> Result<Table, Missing> {
    let mut file =
        files::open(path).map_err(|why| if why == Missing::NotFound { Missing::NoJitMap } else { why })?;
    let owner = file.metadata().map_err(|error| files::unreadable(path, &error))?.uid();
    if !trusted && owner != 0 && owner != rustix::process::geteuid().as_raw() {
        return Err(Missing::Untrusted(path.into()));
    }
    let mut text = Vec::new();
    file.read_to_end(&mut text).map_err(|error| files::unreadable(path, &error))?;
    let mut names = Names::default();
    let mut symbols: Vec<Symbol> =
        text.split(|&byte| byte == b'\n').rev().filter_map(|line| parse(line, &mut names)).collect();
    // When code is replaced, the later line is the one that counts.
    symbols.sort_by_key(|symbol| symbol.start);
    symbols.dedup_by_key(|symbol| symbol.start);
    Ok(Table::new(symbols, vec![names.into_bytes()], vec![Segment::shifted(0, 0)]))
}

fn parse(line: &[u8], names: &mut Names) -> Option<Symbol> {
    let mut rest = line.trim_ascii();
    let mut number = || {
        let (digits, after) = rest.split_at(rest.iter().position(u8::is_ascii_whitespace)?);
        rest = after.trim_ascii_start();
        u64::from_str_radix(
            str::from_utf8(digits).ok()?.trim_start_matches("0x").trim_start_matches("0X"),
            16,
        )
        .ok()
    };
    let (start, size) = (LinkAddress(number()?), number()?.try_into().ok()?);
    Some(Symbol { start, size, name: names.add(&[rest]), source: 0, claim: Claim::Global, open_ended: false })
}
