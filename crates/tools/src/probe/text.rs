//! What `probe` prints, in perf's layouts.

use std::collections::BTreeSet;
use std::fmt::Write;

use ferf_probe::{Availability, Listing, Probe, View, Visible};

use crate::shared::text::shown;

/// Formats one point of an event. `target` is empty for the kernel.
pub fn row(name: &str, place: &str, target: &str, arguments: &[impl ToString]) -> String {
    let within = if target.is_empty() { String::new() } else { format!(" in {target}") };
    let with: String = arguments.iter().map(|argument| format!(" {}", argument.to_string())).collect();
    shown(format!("  {name:<20} (on {place}{within}{}{with})", if with.is_empty() { "" } else { " with" }))
        + "\n"
}

pub fn added(probes: &[Probe]) -> String {
    let points: Vec<_> = probes
        .iter()
        .flat_map(|probe| probe.definitions.iter().map(|point| (&probe.request, point)))
        .collect();
    let mut text = format!("Added new event{}:\n", if points.len() > 1 { "s" } else { "" });
    text.extend(points.iter().map(|(request, (definition, target))| {
        row(&definition.name(), &request.place.to_string(), target, &request.arguments)
    }));
    let last = points.last().map(|(_, (definition, _))| definition.name()).unwrap_or_default();
    text + &format!(
        "\nYou can now use it in all perf tools, such as:\n\n\tperf record -e {last} -aR sleep 1\n\n"
    )
}

/// With `boot`, the definitions are written as keys of the kernel's boot configuration.
pub fn definitions(probes: &[Probe], boot: bool) -> String {
    let (mut text, mut previous) = (String::new(), None);
    for (definition, _) in probes.iter().flat_map(|probe| &probe.definitions) {
        if !boot {
            text += &(shown(definition.to_string()) + "\n");
            continue;
        }
        let body = definition.body();
        let body = if definition.returns {
            (body + " ").replacen(' ', "%return ", 1).trim_end().to_owned()
        } else {
            body
        };
        if previous.replace(&definition.event) == Some(&definition.event) {
            text.pop();
            text += ", ";
        } else {
            text += &format!("ftrace.event.kprobes.{}.probe = ", definition.event);
        }
        text += &format!("'{}'\n", shown(body));
    }
    text
}

pub fn listing(Listing { function, path, first, lines }: &Listing) -> String {
    let function = function.as_ref().map_or(String::new(), |name| format!("{name}@"));
    let mut text = shown(format!("<{function}{}:{first}>", path.display())) + "\n";
    for ((line, probeable), number) in lines.iter().zip(*first..) {
        let line = line.split('\t').map(shown).collect::<Vec<_>>().join("\t");
        let _ = writeln!(text, "{:>7}  {line}", if *probeable { number.to_string() } else { String::new() });
    }
    text
}

pub fn variables(place: &str, views: &[View], ranges: bool) -> String {
    let mut text = format!("Available variables at {}\n", shown(place));
    for View { function, offset, variables } in views {
        let function = shown(function);
        let line = |Visible { standing, type_name, name, ranges: spans }: &Visible| {
            let plain = format!("{}\t{}", shown(type_name), shown(name));
            let spans: Vec<String> =
                spans.iter().map(|span| format!("{}-{}", span.start, span.end)).collect();
            let spans = format!("@<{function}+[{}]>", spans.join(","));
            match (standing, ranges) {
                (Availability::Elsewhere, false) => None,
                (_, false) => Some(plain),
                (Availability::Global, true) => Some(format!("[EXT]\t{plain}")),
                (Availability::Elsewhere, true) => Some(format!("[INV]\t{plain}\t{spans}")),
                (Availability::Here, true) => Some(format!("[VAL]\t{plain}\t{spans}")),
            }
        };
        let lines: BTreeSet<String> = variables.iter().filter_map(line).collect();
        let _ = writeln!(text, "\t@<{function}+{offset}>");
        text.extend(lines.iter().map(|line| format!("\t\t{line}\n")));
        text.extend(lines.is_empty().then_some("\t\t(No matched variables)\n"));
    }
    text
}
