//! The parts of a syscall's line, for formats that keep them apart and are made for sharing.

use ferf_samples::Resolver;

use super::{lines, values};
use crate::shared::sharing::{HIDDEN, is_kernel_address, without_kernel_addresses};
use crate::trace::analysis::{Known, Stage, Value, errno};

pub fn name(known: Known) -> Vec<u8> {
    let mut name = Vec::new();
    lines::name(&mut name, known.syscall.map(|syscall| syscall.name), known.call.number);
    name
}

fn for_sharing(resolver: &Resolver, time: u64, value: Value, with_argv: bool) -> String {
    let value = match value {
        Value::Signed(number) if is_kernel_address(number as u64) => Value::Word(HIDDEN),
        Value::Unsigned(number) | Value::Hex(number) if is_kernel_address(number) => Value::Word(HIDDEN),
        Value::Strings { mut items, cut } if !with_argv => {
            let cut = cut || items.len() > 1;
            items.truncate(1);
            Value::Strings { items, cut }
        }
        other => other,
    };
    let mut text = Vec::new();
    values::write(&mut text, &value, resolver, time, false);
    without_kernel_addresses(&String::from_utf8_lossy(&text)).into()
}

/// Gives `each` the name and the text of every argument that is known, and then of the `result`. None has a kernel's
/// address, and an `argv` ends after the program's name unless `with_argv`.
pub fn values(
    resolver: &Resolver,
    time: u64,
    known: Known,
    stage: Stage,
    with_argv: bool,
    mut each: impl FnMut(&str, &str),
) {
    let returned = match stage {
        Stage::Returned { result, .. } | Stage::OnlyExit { result } => Some(result),
        Stage::Unfinished | Stage::Final => None,
    };
    for (_, name, value) in known.values(returned).filter(|_| !matches!(stage, Stage::OnlyExit { .. })) {
        each(name, &for_sharing(resolver, time, value, with_argv));
    }
    let Some(returned) = returned else { return };
    let result = match errno(returned) {
        Some(errno) => format!("-1 {}", values::errno_name(errno)),
        None => for_sharing(resolver, time, lines::result(known, returned), with_argv),
    };
    each("result", &result);
}
