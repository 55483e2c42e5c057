//! From the dialect of Intel's metrics to the kernel's.
//!
//! Intel's formula has letters, which its entry binds to events and constants. An event has its terms after colons.

use super::Definition;
use super::json::{Json, number};

/// These are the parts of the `PERF_METRICS` register, and the kernel's events for them.
const SHARES: [(&str, &str); 8] = [
    ("RETIRING", "retiring"),
    ("BAD_SPECULATION", r"bad\-spec"),
    ("FRONTEND_BOUND", r"fe\-bound"),
    ("BACKEND_BOUND", r"be\-bound"),
    ("HEAVY_OPERATIONS", r"heavy\-ops"),
    ("BRANCH_MISPREDICTS", r"br\-mispredict"),
    ("FETCH_LATENCY", r"fetch\-lat"),
    ("MEMORY_BOUND", r"mem\-bound"),
];

fn term(event: &str, suffix: &str) -> Option<(&'static str, u64)> {
    let server_uncore =
        event.starts_with("UNC_") && !event.starts_with("UNC_ARB") && !event.starts_with("UNC_CBO");
    let terms = [
        ("ocr_msr_val=", "offcore_rsp", 0),
        ("filter1=", "config1", 32),
        ("opc=", "filter_opc", 0),
        ("tid=", "filter_tid", 0),
        ("eq", "eq", 0),
        ("c", if server_uncore { "thresh" } else { "cmask" }, 0),
        ("e", "edge", 0),
        ("i", "inv", 0),
        ("u", "umask", 0),
    ];
    terms
        .into_iter()
        .find_map(|(start, term, shift)| Some((term, number(suffix.strip_prefix(start)?)? << shift)))
}

fn event(text: &str) -> String {
    let text = text.replace(":request=", ".").replace(":response=", ".");
    let mut words = text.split(':');
    let name = words.next().unwrap_or_default();
    if let Some((_, own)) = SHARES.iter().find(|(part, _)| name.strip_prefix("PERF_METRICS.") == Some(part)) {
        return format!(r"topdown\-{own}");
    }
    match name {
        "TSC" => return "msr@tsc@".to_owned(),
        // The formulas turn the registers' units into microjoules, and the kernel counts in 2^-32 joules.
        "FREERUN_PKG_ENERGY_STATUS" => return r"(power@energy\-pkg@ / 4294.967296 / 61)".to_owned(),
        "FREERUN_DRAM_ENERGY_STATUS" => return r"(power@energy\-ram@ / 4294.967296 / 15.6)".to_owned(),
        _ => {}
    }
    let (mut terms, mut levels, mut one_unit) = (Vec::new(), "", false);
    for suffix in words.map(str::to_ascii_lowercase) {
        match (suffix.as_str(), term(name, &suffix)) {
            ("sup", _) => levels = "k",
            ("user", _) => levels = "u",
            ("one_unit", _) => one_unit = true,
            ("perf_metrics", _) => {}
            (_, Some((term, value))) => terms.push(format!(r"{term}\={value:#x}")),
            // It is refused by name if the metric is asked for.
            _ => return text.replace('=', r"\="),
        }
    }
    let event = match (terms.is_empty(), levels) {
        (true, "") => name.to_owned(),
        (true, _) => format!("{name}:{levels}"),
        (false, _) => format!("{name}@{}@{levels}", terms.join(r"\,")),
    };
    if one_unit { format!("({event} / source_count({event}))") } else { event }
}

fn constant(name: &str, topdown: bool) -> Option<&str> {
    Some(match name {
        "DURATIONTIMEINSECONDS" => "duration_time",
        "DURATIONTIMEINMILLISECONDS" => "(duration_time * 1000)",
        "HYPERTHREADING_ON" => "#SMT_on",
        "THREADS_PER_CORE" => "(1 + #SMT_on)",
        "SOCKET_COUNT" => "#num_packages",
        "CORES_PER_SOCKET" | "system.sockets[0].cores.count" => "(#num_cores / #num_packages)",
        "system.sockets[0].cpus.count * system.socket_count" => "#num_cpus_online",
        "CHAS_PER_SOCKET" => "source_count(UNC_CHA_CLOCKTICKS)",
        // The top-down formulas divide it by the duration, so they mean the ticks of the whole run.
        "SYSTEM_TSC_FREQ" if topdown => "(#SYSTEM_TSC_FREQ * duration_time)",
        "SYSTEM_TSC_FREQ" => "#SYSTEM_TSC_FREQ",
        _ => return None,
    })
}

fn expression(entry: &Json, topdown: bool) -> String {
    let bound = |list, word: &str| {
        entry.list(list).iter().find(|item| item.text("Alias") == word).map(|item| item.text("Name"))
    };
    let meaning = |word: &str| match (bound("Events", word), bound("Constants", word)) {
        (Some(name), _) => event(name),
        (_, Some(value)) if value.parse::<f64>().is_ok() => value.to_owned(),
        (_, Some(name)) => constant(name, topdown).map_or_else(|| format!("#{name}"), str::to_owned),
        _ => constant(word, topdown).unwrap_or(word).to_owned(),
    };
    let in_word = |sign: char| sign.is_ascii_alphanumeric() || "_.#".contains(sign);
    let pieces = entry.text("Formula").split_inclusive(|sign| !in_word(sign));
    let translated = pieces.map(|piece| {
        let (word, sign) = piece.split_at(piece.trim_end_matches(|sign| !in_word(sign)).len());
        if word.is_empty() { sign.to_owned() } else { meaning(word) + sign }
    });
    translated.collect()
}

/// Completes what the two layouts have in common.
pub(crate) fn translate(entry: &Json, mut definition: Definition) -> Definition {
    let (category, parent) = (entry.text("Category"), entry.text("ParentCategory").to_ascii_lowercase());
    let topdown = category == "TMA";
    if !topdown {
        let categories = category.split(',').map(str::trim).filter(|name| !name.is_empty());
        definition.groups.extend(categories.map(str::to_owned));
    } else if !parent.is_empty() {
        definition.groups.extend([format!("TopdownL{}", entry.text("Level")), format!("tma_{parent}_group")]);
    } else if definition.is_in("TmaL1") && !definition.name.starts_with("Info_") {
        definition.groups.push("TopdownL1".to_owned());
    }
    Definition {
        alias: topdown.then(|| format!("tma_{}", definition.name.to_ascii_lowercase())),
        expression: expression(entry, topdown),
        refers: false,
        scale: match entry.text("UnitOfMeasure") {
            "" => None,
            "percent" => Some((1.0, "%".to_owned())),
            unit => Some((1.0, unit.to_owned())),
        },
        ..definition
    }
}
