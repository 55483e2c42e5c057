//! `doctor`. Saved facts can come from anyone, so all their text goes through [`shown`].

use ferf_diagnostic::Diagnostic;
use ferf_machine::Facts;
use serde_json::{Value, json};

use super::analysis::{Check, DoctorReport, Finding, Outcome, Status};
use crate::shared::text::{Text, put, shown};

fn status(status: Status) -> &'static str {
    match status {
        Status::Works => "yes",
        Status::Limited => "partly",
        Status::Fails => "no",
    }
}

fn outcome(check: &Check) -> &'static str {
    match check.outcome() {
        Outcome::Right => "right",
        Outcome::Stuck => "stuck",
        Outcome::Wrong => "wrong",
        Outcome::Skipped => "skipped",
    }
}

fn machine(facts: &Facts) -> String {
    let board =
        facts.platform.device_tree.as_ref().map(|tree| tree.model.as_str()).filter(|model| !model.is_empty());
    let place = facts
        .hypervisor()
        .map(|(hypervisor, _)| format!(", under {}", hypervisor.name))
        .or(board.map(|model| format!(", on {model}")));
    let (kernel, cpu) = (&facts.kernel, &facts.cpu);
    shown(format!(
        "Linux {} on {}, {} x {}{}",
        kernel.release,
        kernel.architecture,
        cpu.online,
        cpu.name,
        place.unwrap_or_default()
    ))
}

/// Each cause is spelled out once, however much it breaks.
pub fn text(out: &mut Vec<u8>, report: &DoctorReport, findings: &[Finding]) {
    put!(out, "{}\n\n", machine(&report.facts));
    let mut causes: Vec<&Diagnostic> = Vec::new();
    for finding in findings {
        let mut line =
            format!("  {:18}{:8}{}", finding.topic, status(finding.status), shown(&finding.detail));
        for cause in &finding.causes {
            let index = causes.iter().position(|known| *known == cause).unwrap_or_else(|| {
                causes.push(cause);
                causes.len() - 1
            });
            line += &format!("{}[{}]", if line.ends_with(' ') { "" } else { " " }, index + 1);
        }
        out.text(line.trim_end()).text("\n");
    }
    for (cause, number) in causes.iter().zip(1..) {
        put!(out, "\n[{number}] {}\n", shown(&cause.what));
        for (label, text) in
            [("seen", &cause.seen), ("fix", &cause.fix)].into_iter().filter(|(_, text)| !text.is_empty())
        {
            put!(out, "{label:>8}: {}\n", shown(text));
        }
    }
    if !report.checks.is_empty() {
        put!(out, "\n  {:18}{:>10}{:>10}\n", "check", "expected", "measured");
    }
    for check in &report.checks {
        let [least, max] = check.allowed;
        let remark = match check.outcome() {
            Outcome::Skipped => format!(": {}", shown(check.skipped.as_deref().unwrap_or_default())),
            Outcome::Stuck => {
                ": the event opens but stays at zero, so whatever provides it does not really count"
                    .to_owned()
            }
            _ if least < max => format!(" ({least} to {max} passes)"),
            _ => String::new(),
        };
        let measured = check.measured.map_or("-".to_owned(), |count| count.to_string());
        put!(
            out,
            "  {:18}{:>10}{measured:>10}  {}{remark}\n",
            shown(&check.name),
            check.expected,
            outcome(check)
        );
    }
}

pub fn json(out: &mut Vec<u8>, report: &DoctorReport, findings: &[Finding]) {
    let cause = |cause: &Diagnostic| json!({"codes": cause.codes, "cause": cause.what, "seen": cause.seen, "fix": cause.fix});
    let finding = |finding: &Finding| {
        let causes: Value = finding.causes.iter().map(cause).collect();
        (
            finding.topic.to_lowercase().replace(' ', "_"),
            json!({"works": status(finding.status), "detail": finding.detail, "causes": causes}),
        )
    };
    let check = |check: &Check| {
        json!({
            "name": check.name, "expected": check.expected, "allowed": check.allowed, "measured": check.measured,
            "outcome": outcome(check), "reason": check.skipped,
        })
    };
    let (findings, checks): (Value, Value) =
        (findings.iter().map(finding).collect(), report.checks.iter().map(check).collect());
    put!(out, "{:#}\n", json!({"machine": machine(&report.facts), "findings": findings, "checks": checks}));
}
