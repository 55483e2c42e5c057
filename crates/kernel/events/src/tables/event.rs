//! An event's entry, as terms of its PMU.

use std::rc::Rc;

use ferf_diagnostic::{Diagnostic, diagnostic};
use ferf_machine::Alias;

use super::json::{Json, number};
use super::metric::scale_and_unit;
use super::units::{Units, kernel_name};

#[derive(Clone, Debug)]
pub struct Named {
    /// It is in lower case.
    pub name: String,
    /// It holds its kind of PMU, and the instances of that which the machine has.
    pub unit: String,
    pub pmus: Rc<[String]>,
    /// It is a text such as `event=0xd1,umask=0x20`, or says what is wrong with the entry.
    pub terms: Result<String, Box<Diagnostic>>,
    /// It is the vendor's choice of events for each sample.
    pub period: Option<u64>,
    /// It has a bit for each general counter that can take it. It is 0 if the table does not say.
    pub counters: u32,
    pub scale: Option<(f64, String)>,
    pub topic: Rc<str>,
    pub brief: String,
    /// It is empty if there is no more to say.
    pub long: String,
    pub deprecated: bool,
}

impl Named {
    /// Returns the event as sysfs would have it.
    pub fn alias(&self) -> Result<Alias, Diagnostic> {
        let (scale, unit) = self.scale.clone().unzip();
        let (name, terms) = (self.name.clone(), self.terms.clone().map_err(|cause| *cause)?);
        Ok(Alias { name, terms, unit, scale, per_package: false, snapshot: false })
    }
}

/// These are the fields that are a term as they stand.
const TERMS: [(&str, &str); 15] = [
    ("CounterMask", "cmask"),
    ("Invert", "inv"),
    ("EdgeDetect", "edge"),
    ("AnyThread", "any"),
    ("Equal", "eq"),
    ("PortMask", "ch_mask"),
    ("FCMask", "fc_mask"),
    ("NodeType", "type"),
    ("EventidCode", "eventid"),
    ("ConfigCode", "config"),
    ("RdWrMask", "rdwrmask"),
    ("EnAllCores", "enallcores"),
    ("EnAllSlices", "enallslices"),
    ("SliceId", "sliceid"),
    ("ThreadMask", "threadmask"),
];

/// Intel's own tables give a free-running counter no code, and do not name the PMU that the kernel has for it.
fn runs_free(entry: &Json) -> bool {
    entry.text("CounterType") == "FREERUN" && !entry.text("Unit").contains("free_running")
}

/// Returns the kernel's `umask` for one: its type, and then its index.
fn free_running(name: &str) -> Result<u64, Diagnostic> {
    let types = [
        ("bandwidth_in", 2),
        ("bandwidth_out", 3),
        ("rdcas", 2),
        ("wrcas", 3),
        ("total", 1),
        ("clockticks", 1),
    ];
    let (_, kind) = types
        .iter()
        .find(|(word, _)| name.contains(word))
        .ok_or("ferf has no code for this free-running counter")?;
    let index = name.split_once("part").and_then(|(_, rest)| rest.chars().next()?.to_digit(10));
    Ok(kind << 4 | u64::from(index.unwrap_or(0)))
}

/// Returns the event's unit, which is empty for an event of the cores.
pub(crate) fn unit(entry: &Json, name: &str) -> String {
    let unit = kernel_name(entry.text("Unit"));
    match name.strip_prefix("unc_mc").and_then(|rest| rest.chars().next()?.to_digit(10)) {
        _ if unit == "cpu" || unit == "default_core" => String::new(),
        _ if !runs_free(entry) => unit,
        Some(controller) => format!("{unit}_free_running_{controller}"),
        None => format!("{unit}_free_running"),
    }
}

/// Returns its event code and its unit mask.
fn code(entry: &Json, name: &str) -> Result<(u64, u64), Diagnostic> {
    // The tables' codes for fixed counters are placeholders, where the kernel has these.
    Ok(match name {
        "inst_retired.any" => (0xc0, 0),
        "cpu_clk_unhalted.thread" | "cpu_clk_unhalted.thread_any" | "cpu_clk_unhalted.core" => (0x3c, 0),
        "cpu_clk_unhalted.ref" => (0, 3),
        _ if runs_free(entry) => (0xff, free_running(name)?),
        _ if entry.text("Counter").eq_ignore_ascii_case("fixed") => (0xff, 0),
        _ => {
            let (umask, ports) =
                (entry.number("UMask")?, entry.number("PortMask")? | entry.number("FCMask")?);
            // The kernel's tables have the extension in the mask already, and an I/O unit's repeats its ports.
            let extension = if umask > 0xff || ports != 0 { 0 } else { entry.number("UMaskExt")? };
            (entry.number("EventCode")? | entry.number("ExtSel")? << 8, umask | extension << 8)
        }
    })
}

/// `has_occupancy` says that the PMU has `occ_sel` in place of `umask`, as the power unit had before Skylake.
fn terms(entry: &Json, name: &str, has_occupancy: bool) -> Result<String, Diagnostic> {
    let (event, umask) = code(entry, name)?;
    let mut values =
        vec![if has_occupancy && umask & 0x3f == 0 { ("occ_sel", umask >> 6) } else { ("umask", umask) }];
    for (field, term) in TERMS {
        values.push((term, entry.number(field)?));
    }
    let register = match entry.number("MSRIndex")? {
        0 => None,
        0x1a6 | 0x1a7 | 0x3e0..=0x3e3 => Some("offcore_rsp"),
        0x3f6 => Some("ldlat"),
        0x3f7 => Some("frontend"),
        other => return Err(diagnostic!("it needs the register {other:#x}, which ferf has no term for")),
    };
    if let Some(term) = register {
        values.push((term, entry.number("MSRValue")?));
    }
    let filter = entry.text("Filter");
    if filter == "Filter1" {
        values.push(("config1", entry.number("FILTER_VALUE")? << 32));
    }
    let coded_otherwise =
        ["ConfigCode", "EventidCode", "NodeType"].iter().any(|field| !entry.text(field).is_empty());
    let given = values.into_iter().filter(|(_, value)| *value != 0);
    let mut terms: Vec<String> = [if coded_otherwise { ("config", 0) } else { ("event", event) }]
        .into_iter()
        .chain(given)
        .map(|(term, value)| format!("{term}={value:#x}"))
        .collect();
    // Intel's tables name the bits that a user may set there, and the kernel's have terms.
    terms.extend(filter.contains('=').then(|| filter.to_owned()));
    Ok(terms.join(","))
}

fn counters(entry: &Json, smt: bool) -> u32 {
    let list = Some(entry.text("CounterHTOff")).filter(|list| !smt && !list.is_empty());
    let numbers = list.unwrap_or(entry.text("Counter")).split(',').filter_map(number);
    numbers.filter(|&counter| counter < 32).fold(0, |mask, counter| mask | 1 << counter)
}

/// Returns `None` unless the entry is an event's.
pub(crate) fn name(entry: &Json) -> Option<String> {
    // Some of Intel's are `OFFCORE_RESPONSE:request=A:response=B`, which no parser of events would take.
    let name =
        entry.text("EventName").to_ascii_lowercase().replace(":request=", ".").replace(":response=", ".");
    (!name.is_empty()).then(|| name.replace("offcore_response_0.", "offcore_response."))
}

pub(crate) fn named(
    entry: &Json,
    name: String,
    unit: String,
    pmus: Rc<[String]>,
    topic: Rc<str>,
    units: &Units,
) -> Named {
    let (mut brief, mut long) = super::metric::descriptions(entry);
    let precise = [entry.text("PEBS"), entry.text("Precise")].iter().any(|mark| ["1", "2"].contains(mark));
    let errata = Some(entry.text("Errata")).filter(|errata| !["", "0"].contains(errata));
    for text in [&mut brief, &mut long].into_iter().filter(|text| !text.is_empty()) {
        text.extend(precise.then_some(" (can be precise)"));
        text.extend(errata.map(|errata| format!(" (errata: {errata})")));
    }
    Named {
        terms: terms(
            entry,
            &name,
            unit == "pcu" && pmus.first().is_some_and(|pmu| units.has_term(pmu, "occ_sel")),
        )
        .map_err(Box::new),
        period: number(entry.text("SampleAfterValue"))
            .filter(|period| (1..=i64::MAX as u64).contains(period)),
        counters: if runs_free(entry) { 0 } else { counters(entry, units.smt) },
        scale: scale_and_unit(entry.text("ScaleUnit")),
        deprecated: entry.text("Deprecated") == "1",
        name,
        unit,
        pmus,
        topic,
        brief,
        long,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fields_of_either_layout_become_the_kernels_terms() {
        for (entry, expected) in [
            (
                r#""EventCode": "0x2A, 0x2B", "UMask": "0x01", "MSRIndex": "0x1a6,0x1a7", "MSRValue": "0x10001""#,
                "event=0x2a,umask=0x1,offcore_rsp=0x10001",
            ),
            (
                r#""EventCode": "0xa3", "CounterMask": 16, "Invert": "0", "MSRIndex": "0x00", "Filter": "null""#,
                "event=0xa3,cmask=0x10",
            ),
            (
                r#""EventCode": "0x35", "UMask": "0x01", "UMaskExt": "0xC817FE""#,
                "event=0x35,umask=0xc817fe01",
            ),
            (
                r#""EventCode": "0x35", "UMask": "0xC817FE01", "UMaskExt": "0xC817FE""#,
                "event=0x35,umask=0xc817fe01",
            ),
            (
                r#""EventCode": "0x83", "UMask": "4", "UMaskExt": "0x70010", "PortMask": "1", "FCMask": "7""#,
                "event=0x83,umask=0x4,ch_mask=0x1,fc_mask=0x7",
            ),
            (
                r#""EventCode": "0x35", "Filter": "Filter1", "FILTER_VALUE": "0x40433""#,
                "event=0x35,config1=0x4043300000000",
            ),
            (r#""EventCode": "0x38", "ExtSel": "1", "Filter": "QPIMask0[17:0]""#, "event=0x138"),
            (r#""EventCode": "0x80", "UMask": "0xc0", "Unit": "PCU""#, "event=0x80,occ_sel=0x3"),
            (r#""EventCode": "0x00", "UMask": "0x01", "Counter": "FIXED""#, "event=0xff"),
            (
                r#""EventName": "UNC_IIO_BANDWIDTH_IN.PART3_FREERUN", "CounterType": "FREERUN""#,
                "event=0xff,umask=0x23",
            ),
        ] {
            let text = format!("{{{entry}}}");
            let entry = Json::parse(&text).unwrap();
            let name = name(&entry).unwrap_or_default();
            assert_eq!(terms(&entry, &name, unit(&entry, &name) == "pcu").as_deref(), Ok(expected), "{text}");
        }
    }
}
