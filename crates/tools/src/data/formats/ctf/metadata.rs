//! The description of a trace, in CTF's own language.

use ferf_abi::{clock_name, printable};
use ferf_recording::feature::id;
use ferf_recording::{Feature, Metadata};

use super::stream::{EVENT_HEADER, PACKET_CONTEXT, PACKET_HEADER};
use super::{Options, SIDEBAND, fields};

const TYPES: [(&str, u32, &str); 7] = [
    ("u32", 32, ""),
    ("u64", 64, ""),
    ("s32", 32, "signed = true; "),
    ("s64", 64, "signed = true; "),
    ("x32", 32, "base = hexadecimal; "),
    ("x64", 64, "base = hexadecimal; "),
    ("t64", 64, "map = clock.perf_clock.value; "),
];

fn quoted(text: &str) -> String {
    let text = String::from_utf8_lossy(&printable(text.as_bytes())).into_owned();
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
}

fn block<'a>(keyword: &str, members: impl IntoIterator<Item = (&'a str, String)>) -> String {
    let line = |(name, value): (&str, String)| {
        format!("\t{name} {} {value};\n", if value.starts_with("struct") { ":=" } else { "=" })
    };
    format!("\n{keyword} {{\n{}}};\n", members.into_iter().map(line).collect::<String>())
}

fn structure(fields: &str) -> String {
    format!("struct {{ {fields} }}")
}

fn clock(metadata: &Metadata, wall_clock: bool) -> String {
    const SECOND: i64 = 1_000_000_000;
    let name = match metadata.features.get(&id::CLOCK_DATA) {
        Some(&Feature::ClockReference { clockid, .. }) => clock_name(clockid as i32),
        _ => None,
    };
    let offset = metadata.wall_offset().filter(|_| wall_clock);
    let members = [
        ("name", "perf_clock".to_owned()),
        ("description", quoted(name.unwrap_or("perf clock"))),
        ("freq", SECOND.to_string()),
        ("offset_s", offset.unwrap_or(0).div_euclid(SECOND).to_string()),
        ("offset", offset.unwrap_or(0).rem_euclid(SECOND).to_string()),
        // Readers merge traces from different machines only if this says that they count from 1970.
        ("absolute", offset.is_some().to_string()),
    ];
    block("clock", members)
}

/// With `among_several`, the trace is to be merged with those of other recordings.
pub(super) fn text(metadata: &Metadata, options: Options, among_several: bool) -> String {
    let mut text = format!("/* CTF 1.8 */\n{}\n", clock(metadata, options.wall_clock));
    for (name, size, more) in TYPES {
        text += &format!("typealias integer {{ size = {size}; align = 8; {more}}} := {name};\n");
    }
    let version =
        [("major", "1"), ("minor", "8"), ("byte_order", "le")].map(|(name, value)| (name, value.to_owned()));
    text += &block("trace", version.into_iter().chain([("packet.header", structure(PACKET_HEADER))]));
    let of = |id| metadata.text(id).unwrap_or_default();
    let environment = [
        ("host", of(id::HOSTNAME)),
        ("sysname", "Linux"),
        ("release", of(id::OSRELEASE)),
        ("version", of(id::VERSION)),
        ("machine", of(id::ARCH)),
        ("domain", "kernel"),
        // Trace Compass knows by this what the fields are called.
        ("tracer_name", "perf"),
    ];
    // babeltrace2 prints this one with each event.
    let shown = among_several.then(|| ("hostname", metadata.host()));
    text += &block("env", environment.into_iter().chain(shown).map(|(name, value)| (name, quoted(value))));
    text += &block(
        "stream",
        [
            ("id", "0".to_owned()),
            ("event.header", structure(EVENT_HEADER)),
            ("packet.context", structure(PACKET_CONTEXT)),
        ],
    );
    let sideband = SIDEBAND.iter().map(|&(_, name, fields)| (name, fields.to_owned()));
    let sampled = metadata.events.iter().map(|event| (&*event.name, fields::declarations(event).join(" ")));
    for (id, (name, fields)) in
        sideband.chain(sampled).enumerate().skip(if options.all { 0 } else { SIDEBAND.len() })
    {
        let members = [
            ("id", id.to_string()),
            ("name", quoted(name)),
            ("stream_id", "0".to_owned()),
            ("fields", structure(&fields)),
        ];
        text += &block("event", members);
    }
    text
}
