//! What the rows are called.
//!
//! ferf has no tables of exit reasons. The recorded kernel's print format has its own, for VMX and SVM or for arm64, so a
//! name is the one that that kernel would print, on whichever machine it is read.

use ferf_profile::traced::Traced;
use ferf_samples::KernelNames;

use crate::shared::text::shown;

/// It is the `isa` of an exit under Intel's VMX.
const VMX: u64 = 1;
/// Of the flags above VMX's basic reason, only that of a failed entry changes what the exit means.
const VMX_REASON: u64 = 0x8000_ffff;

/// Returns what tells exits apart. x86 has an `isa`, and arm64 the kind of `exception`.
#[inline]
pub fn reason(code: u64, isa: Option<u64>, exception: Option<u64>) -> (u64, u64) {
    (if isa == Some(VMX) { code & VMX_REASON } else { code }, isa.or(exception).unwrap_or(0))
}

fn between<'a>(text: &'a str, start: &str, end: &str) -> Option<&'a str> {
    Some(text.split_once(start)?.1.split_once(end)?.0.trim())
}

/// Finds the reason in the text of `kvm_exit`.
fn reason_in(text: &str) -> Option<String> {
    if let Some((exception, rest)) = text.split_once(": HSR_EC: ") {
        return if exception == "TRAP" { between(rest, "(", ")") } else { Some(exception) }
            .map(str::to_owned);
    }
    let mut words = between(text, "reason ", " rip ")?.split(' ');
    // Flags without names follow as a number.
    let words =
        words.next().into_iter().chain(words.filter(|word| !word.is_empty() && !word.starts_with("0x")));
    Some(Vec::from_iter(words).join(" "))
}

/// Returns the name of the exit that `sample` is of, or else its `code`.
#[cold]
pub fn exit(sample: &Traced, code: u64) -> String {
    let mut text = Vec::new();
    sample.with_sample(|resolver, sample| {
        if let Some((format, payload)) = resolver.payload(sample) {
            format.print(&mut text, payload, &mut KernelNames::default().at(resolver, sample));
        }
    });
    reason_in(&shown(text)).filter(|name| !name.is_empty()).unwrap_or_else(|| format!("{code:#x}"))
}

#[cold]
pub fn access(address: u64, direction: &str) -> String {
    if address == 0 { format!("0:{direction}") } else { format!("{address:#x}:{direction}") }
}

/// Returns whether the guest has exited because it had nothing to do, so that a long time is no fault.
pub fn is_halt(name: &str) -> bool {
    ["HLT", "hlt", "idle-halt", "WFx"].contains(&name)
}
