//! The events that `stat` reads from the resctrl file system, spelled as if that were a PMU.

use ferf_abi::Attr;
use ferf_abi::attr::{pmu, software};
use ferf_diagnostic::Diagnostic;
use ferf_machine::Machine;

use crate::error::{Mistake, mistake, unknown};
use crate::syntax::{Spec, Term};
use crate::{Event, Purpose, Quantity, Tool, Unit};

pub(crate) const PMU: &str = "resctrl";

pub(crate) fn bytes() -> Unit {
    Unit { name: "Bytes".to_owned(), scale: 1.0 }
}

/// Returns `None` if `spec` is not about resctrl.
pub(crate) fn event<'a>(
    machine: &Machine,
    spec: &Spec<'a>,
    purpose: Purpose,
) -> Result<Option<Event>, Mistake<'a>> {
    let first = spec.words[0];
    let name = match spec.terms.as_deref() {
        Some([Term { name, value: None }]) if first.eq_ignore_ascii_case(PMU) => *name,
        Some(_) if first.eq_ignore_ascii_case(PMU) => {
            return mistake(first, "it takes the name of one event, as in `resctrl/llc_occupancy/`");
        }
        // The PMU of older kernels has an event of the same name.
        None if Quantity::named(first).is_some() && machine.pmu("intel_cqm").is_none() => first,
        _ => return Ok(None),
    };
    let Some(quantity) = Quantity::named(name) else {
        let known = Quantity::ALL.map(|quantity| quantity.name().to_owned());
        return unknown(name, "event", known.clone(), format!("use {}", known.join(", ")));
    };
    if let Some(letters) = spec.words.get(1).copied().or(Some(spec.trailer).filter(|text| !text.is_empty())) {
        return mistake(letters, "resctrl takes no modifiers: it counts user space and the kernel together");
    } else if purpose == Purpose::Sampling {
        return mistake(name, "resctrl gives no samples: count it with `stat`");
    }
    let state = machine.resctrl();
    if !quantity.is_among(&state) {
        let lacking =
            || Diagnostic::new("this CPU does not monitor that", "see `ferf list resctrl` for what it does");
        return mistake(name, machine.facts().explain_resctrl(&state).unwrap_or_else(lacking));
    }
    Ok(Some(Event {
        name: spec.text.clone(),
        attr: Attr::new(pmu::SOFTWARE, software::DUMMY),
        unit: bytes(),
        snapshot: quantity == Quantity::Occupancy,
        tool: Some(Tool::Resctrl(quantity)),
        ..Event::default()
    }))
}
