//! `report --json`. `docs/reference/report.md` describes the members.

use std::io::{self, Write};

use ferf_abi::CpuMode;
use ferf_profile::{Branch, FrameId, Histogram, Key, Measure, Row, Value};
use serde_json::{Map, json};

use super::{Style, for_rows};
use crate::shared::text::Text;
use crate::shared::title::Title;

/// Writes the whole document. `tables` makes each histogram only when its turn has come.
pub fn write<'a>(
    out: &mut impl Write,
    tables: impl Iterator<Item = (Title, Histogram<'a>)>,
    lost: u64,
    style: &Style,
) -> io::Result<()> {
    write!(out, "{{\"version\":1,\"lost_samples\":{lost},\"tables\":[")?;
    for (index, (title, histogram)) in tables.enumerate() {
        let events = title.events.iter().zip(&histogram.totals);
        let events: Vec<_> = events
            .map(|(name, total)| json!({"name": name, "samples": total.samples, "period": total.period}))
            .collect();
        write!(out, "{}\n{{\"events\":{},\"rows\":[", if index == 0 { "" } else { "," }, json!(events))?;
        let first = histogram.rows.iter().copied().find(|&row| histogram.share(&[row]) >= style.limit);
        for_rows(out, &histogram, style, |text, each| {
            text.text(if Some(each) == first { "\n" } else { ",\n" })
                .text(row(&histogram, each, style).to_string());
        })?;
        out.write_all(b"\n]}")?;
    }
    out.write_all(b"]}\n")
}

fn text(bytes: &[u8]) -> serde_json::Value {
    String::from_utf8_lossy(bytes).into()
}

/// Addresses are strings because many readers round a number above 2^53.
fn function(members: &mut Map<String, serde_json::Value>, name: Result<&[u8], u64>, inlined: bool) {
    members.insert("symbol".into(), name.map_or(json!(null), text));
    members.extend(name.err().map(|address| ("address".into(), format!("{address:#x}").into())));
    members.extend(inlined.then(|| ("inlined".into(), true.into())));
}

fn letter(mode: CpuMode) -> serde_json::Value {
    json!(char::from(mode.letter()))
}

fn place(name: Result<&[u8], u64>, mode: Option<CpuMode>) -> Map<String, serde_json::Value> {
    let mut members = Map::from_iter([("mode".into(), mode.map_or(json!(null), letter))]);
    function(&mut members, name, false);
    members
}

/// Returns the value of a key's member. The symbol adds further members to its row.
pub fn key_value(members: &mut Map<String, serde_json::Value>, key: Key, value: Value) -> serde_json::Value {
    match value {
        Value::Text(value) => text(&value),
        Value::Task(id, command) => json!({"id": id, "comm": text(&command)}),
        Value::Function { name, mode, inlined } if key == Key::Symbol => {
            function(members, name, inlined);
            letter(mode)
        }
        Value::Function { name, mode, .. } => place(name, Some(mode)).into(),
        Value::Place { name, number, mode } => {
            let mut members = place(name.ok_or(number), mode);
            members.extend(name.map(|_| ("offset".into(), number.into())));
            members.into()
        }
        Value::Number(number, _) => json!(number),
        Value::Cpu(cpu) => json!(u32::try_from(cpu).ok()),
        Value::Time(time) => json!(time),
        Value::Payload(_, value) => text(value),
    }
}

fn row(histogram: &Histogram, row: Row, style: &Style) -> serde_json::Value {
    let mut members = Map::new();
    let (query, mut fields) = (histogram.query, Map::new());
    for key in query.keys().filter(|&key| query.applies(key, histogram.events.clone())) {
        let name = query.field_name(key).unwrap_or(key.descriptor().member);
        let value = key_value(&mut members, key, histogram.value(row, key));
        match key {
            // Of a group's events, the row's own is the one with a value.
            Key::Field(_) if value == "" && fields.contains_key(name) => None,
            Key::Field(_) => fields.insert(name.into(), value),
            _ => members.insert(name.into(), value),
        };
    }
    members.extend((!fields.is_empty()).then(|| ("fields".into(), fields.into())));
    let counts = (0..histogram.events.len()).map(|event| {
        let amount = |measure| histogram.amount(row, event, measure);
        let (own, children) = (amount(Measure::Period), amount(Measure::Children));
        let mut counts = json!({"samples": amount(Measure::Samples), "period": own, "percent": histogram.percent(event, own)});
        if histogram.query.children {
            counts["children_period"] = children.into();
            counts["children_percent"] = histogram.percent(event, children).into();
        }
        for measure in query.measures() {
 counts[measure.name()] = match measure {
  Measure::Overhead | Measure::Children | Measure::Samples | Measure::Period => continue,
  Measure::MeanWeight(_) => histogram.mean(&[row], event, measure).into(),
  Measure::Accesses(aspect) => {
   let share = |class| histogram.percent(event, histogram.accesses(&[row], event, aspect, class));
   aspect.classes().iter().enumerate().map(|(class, (name, _))| (*name, share(class))).collect()
  }
  _ => histogram.share_by(&[row], event, measure).into(),
 };
}
counts });
    members.insert("counts".into(), counts.collect());
    if let Some(tree) = style.call_graph.and_then(|graph| histogram.call_tree(row, graph.pruning())) {
        members.insert("call_graph".into(), branches(histogram, &tree.root));
    }
    members.into()
}

fn branches(histogram: &Histogram, parent: &Branch) -> serde_json::Value {
    let frame = |&frame: &FrameId| {
        let mut members = Map::from_iter([("dso".into(), text(histogram.labels.object_name(frame)))]);
        function(&mut members, histogram.labels.name(frame), histogram.labels.is_inlined(frame));
        if histogram.query.tree_lines {
            members.insert("srcline".into(), text(&histogram.labels.line(frame, true)));
        }
        members
    };
    let branch = |branch: &Branch| {
        let (mut frames, total): (Vec<_>, _) = (branch.frames.iter().map(frame).collect(), branch.total());
        for (members, branch_stats) in frames.iter_mut().zip(&branch.branch_stats) {
            let note = super::note(branch_stats);
            members.extend(
                (!note.is_empty()).then(|| ("branch".into(), note.trim_matches([' ', '(', ')']).into())),
            );
        }
        let mut members = json!({"frames": frames, "samples": total.samples, "period": total.period});
        members["branches"] = branches(histogram, branch);
        members
    };
    parent.branches.iter().map(branch).collect()
}
