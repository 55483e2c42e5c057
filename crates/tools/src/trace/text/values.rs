//! An argument or a field, as text.

use ferf_process::Moment;
use ferf_samples::Resolver;
use ferf_syscalls::{Constants, error_name};
use ferf_tracepoints::{Field, Value as Raw};
use foldhash::HashMap;

use crate::shared::text::{Text, put};
use crate::trace::analysis::{SocketAddress, Value};

/// `Errors` holds each errno's name and words.
#[derive(Default)]
pub(super) struct Errors(HashMap<u32, (String, String)>);

pub(super) fn errno_name(errno: u32) -> String {
    error_name(errno).map_or_else(|| format!("E{errno}"), str::to_owned)
}

impl Errors {
    pub fn get(&mut self, errno: u32) -> &(String, String) {
        self.0.entry(errno).or_insert_with(|| {
            let words = std::io::Error::from_raw_os_error(errno as i32).to_string();
            let words = match errno {
                // The program never sees these.
                512..=514 | 516 => "Interrupted by a signal, and may be restarted",
                _ => words.split(" (os error").next().unwrap_or_default(),
            };
            (errno_name(errno), words.to_owned())
        })
    }
}

/// Writes the bytes in double quotes, with C's escapes for whatever is not plain text.
fn quoted(out: &mut Vec<u8>, bytes: &[u8]) {
    out.text("\"");
    if bytes.iter().all(|byte| matches!(byte, b' '..=b'~') && !matches!(byte, b'"' | b'\\')) {
        out.text(bytes).text("\"");
        return;
    }
    let escaped = |out: &mut Vec<u8>, bytes: &[u8]| out.extend(bytes.escape_ascii());
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            let mut room = [0; 4];
            let bytes = character.encode_utf8(&mut room).as_bytes();
            if character.is_control() || matches!(character, '"' | '\\') {
                escaped(out, bytes)
            } else {
                _ = out.text(bytes)
            }
        }
        escaped(out, chunk.invalid());
    }
    out.text("\"");
}

fn named(out: &mut Vec<u8>, set: &Constants, value: u32, prefixes: bool) {
    let start = out.len();
    let rest = set.spell(value, |name| {
        _ = if prefixes { out.text(set.in_full(name).concat()) } else { out.text(name) }.text("|");
    });
    match rest {
        0 if out.len() > start => out.truncate(out.len() - 1),
        _ if set.is_choice() && set.name != "ioctl" => _ = out.decimal(rest as i32, 0),
        _ => _ = out.prefixed_hex(rest.into()),
    }
}

fn socket_address(out: &mut Vec<u8>, address: &SocketAddress, prefixes: bool) {
    plain(out.text("{ .family: "), &address.family, prefixes);
    if let Some(internet) = address.internet {
        put!(out, ", port: {}, addr: {}", internet.port(), internet.ip());
    }
    match address.path {
        Some([0, name @ ..]) => quoted(out.text(", path: @"), name),
        Some(path) => quoted(out.text(", path: "), path),
        None => {}
    }
    out.text(" }");
}

fn list<T>(out: &mut Vec<u8>, items: impl Iterator<Item = T>, mut write: impl FnMut(&mut Vec<u8>, T)) {
    out.text("[");
    items.enumerate().for_each(|(index, item)| write(out.text(if index > 0 { ", " } else { "" }), item));
    out.text("]");
}

/// Writes the value without the name of a process. With `prefixes`, constants have their whole names.
pub(super) fn plain(out: &mut Vec<u8>, value: &Value, prefixes: bool) {
    match *value {
        Value::Signed(number) => _ = out.decimal(number, 0),
        Value::Unsigned(number) => _ = out.decimal(number, 0),
        Value::Pid(number) | Value::Descriptor(number, None) => _ = out.decimal(number, 0),
        Value::Descriptor(number, Some(path)) => _ = out.decimal(number, 0).text("<").name(path).text(">"),
        Value::Hex(number) => _ = out.prefixed_hex(number),
        Value::Mode(mode) => put!(out, "0{mode:02o}"),
        Value::Word("CWD") if prefixes => _ = out.text("AT_FDCWD"),
        Value::Word(word) => _ = out.text(word),
        Value::Named(set, value) => named(out, set, value, prefixes),
        Value::String { bytes, cut } => {
            quoted(out, bytes);
            out.text(if cut { "..." } else { "" });
        }
        Value::Strings { ref items, cut } => {
            list(out, items.iter(), |out, item| {
                plain(out, item.as_ref().unwrap_or(&Value::Word("<unread>")), prefixes)
            });
            out.text(if cut { "..." } else { "" });
        }
        Value::Address(ref address) => socket_address(out, address, prefixes),
        Value::Pair([first, second]) => put!(out, "[{first}, {second}]"),
        Value::Time { seconds, nanoseconds } => {
            put!(out, "{{ .tv_sec: {seconds}, .tv_nsec: {nanoseconds} }}")
        }
        Value::Signals(names, set) => {
            let listed = if set.count_ones() > 32 { !set } else { set };
            let signals = (1..=64).filter(|signal| listed >> (signal - 1) & 1 != 0);
            list(out.text(if listed == set { "" } else { "~" }), signals, |out, signal| {
                named(out, names, signal, prefixes)
            });
        }
        Value::Exited(status) => put!(out, "{{ exited: {status} }}"),
        Value::Signalled(how, names, signal) => {
            named(out.text("{ ").text(how).text(": "), names, signal, prefixes);
            out.text(" }");
        }
        Value::Unread(address) => _ = out.prefixed_hex(address).text("<unread>"),
    }
}

pub(super) fn write(out: &mut Vec<u8>, value: &Value, resolver: &Resolver, time: u64, prefixes: bool) {
    plain(out, value, prefixes);
    if let Value::Pid(pid @ 1..) = *value
        && let Some(name) = resolver.processes.thread(pid, pid, Moment { time, ..Moment::LAST }).name
    {
        out.text(" (").name(resolver.processes.name(name)).text(")");
    }
}

/// Writes ascending CPUs as `0,2-5`, or else as a mask in hexadecimal.
pub(super) fn cpus(out: &mut Vec<u8>, cpus: &[usize], as_list: bool) {
    if as_list {
        for (index, run) in cpus.chunk_by(|a, b| a + 1 == *b).enumerate() {
            put!(out, "{}{}", if index > 0 { "," } else { "" }, run[0]);
            if let [_, .., last] = run {
                put!(out, "-{last}");
            }
        }
        return;
    }
    let mut digits = vec![0u8; cpus.last().map_or(0, |last| last / 4) + 1];
    cpus.iter().for_each(|cpu| digits[cpu / 4] |= 1 << (cpu % 4));
    out.text("0x").extend(digits.iter().rev().map(|&digit| b"0123456789abcdef"[usize::from(digit)]));
}

/// Returns the value of a tracepoint's field, unless it is an array.
pub(super) fn of_field<'a>(field: &Field, raw: Raw<'a>) -> Option<Value<'a>> {
    Some(match raw {
        Raw::Signed(number) if field.name.ends_with("pid") && field.size == 4 => Value::Pid(number as i32),
        Raw::Signed(number) => Value::Signed(number),
        // The format does not tell a pointer from a size, but no size is this large.
        Raw::Address(number) | Raw::Unsigned(number) if number >> 46 != 0 => Value::Hex(number),
        Raw::Address(number) if field.name.ends_with("ip") || field.name.contains("addr") => {
            Value::Hex(number)
        }
        Raw::Address(number) | Raw::Unsigned(number) => Value::Unsigned(number),
        Raw::String(bytes) => Value::String { bytes, cut: false },
        Raw::Array(_) => return None,
    })
}
