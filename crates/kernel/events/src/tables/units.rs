//! From a table's `Unit` to the PMUs of a machine.

use std::collections::HashMap;
use std::rc::Rc;

use ferf_machine::Machine;

use super::mapfile::matches_whole;

/// Returns what the kernel calls a unit, without `uncore_` and a number.
pub(crate) fn kernel_name(unit: &str) -> String {
    let unit = unit.to_ascii_lowercase();
    let known = match unit.as_str() {
        "cbo" => "cbox",
        "sbo" => "sbox",
        "qpi ll" => "qpi",
        "upi ll" => "upi",
        "imph-u" => "arb",
        "h_imc" => "imc",
        "ncu" => "clock",
        "l3pmc" => "amd_l3",
        "dfpmc" => "amd_df",
        "umcpmc" => "amd_umc",
        _ => return unit,
    };
    known.to_owned()
}

/// HiSilicon's units have two parts with a number each, as `hisi_sccl,ddrc` has in `hisi_sccl1_ddrc0`.
fn is_instance(unit: &str, pmu: &str) -> bool {
    let pmu = if unit.starts_with("uncore_") { pmu } else { pmu.trim_start_matches("uncore_") };
    let is_digit = |sign: char| sign.is_ascii_digit();
    let mut parts = unit.split(',');
    let rest = parts.try_fold(pmu, |rest, part| {
        let rest = rest
            .strip_prefix(part)
            .filter(|rest| !(part.ends_with(is_digit) && rest.starts_with(is_digit)))?;
        Some(rest.trim_start_matches(|sign| is_digit(sign) || sign == '_'))
    });
    rest == Some("")
}

pub(crate) struct Units<'m> {
    machine: &'m Machine,
    pub pmus: Vec<String>,
    pub smt: bool,
    known: HashMap<(String, String), Rc<[String]>>,
}

impl Units<'_> {
    pub fn new(machine: &Machine) -> Units<'_> {
        Units { machine, pmus: machine.pmu_names(), smt: machine.has_smt(), known: HashMap::new() }
    }

    pub fn has_term(&self, pmu: &str, term: &str) -> bool {
        self.machine.pmu_detail(pmu, &format!("format/{term}")).is_some()
    }

    /// `compatible`, unless it is empty, is what their `identifier` must match.
    pub fn instances(&mut self, unit: &str, compatible: &str) -> Rc<[String]> {
        let identified = |pmu: &str| {
            compatible.is_empty()
                || self.machine.pmu_detail(pmu, "identifier").is_some_and(|id| matches_whole(compatible, &id))
        };
        let find =
            || self.pmus.iter().filter(|pmu| is_instance(unit, pmu) && identified(pmu)).cloned().collect();
        self.known.entry((unit.to_owned(), compatible.to_owned())).or_insert_with(find).clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_unit_is_its_numbered_pmus_and_no_others() {
        for (unit, pmu, expected) in [
            ("iMC", "uncore_imc_11", true),
            ("iMC", "uncore_imc_free_running_0", false),
            ("UPI LL", "uncore_upi_2", true),
            ("cbox_1", "uncore_cbox_1", true),
            ("cbox_1", "uncore_cbox_10", false),
            ("L3PMC", "amd_l3", true),
            ("cpu", "cpu_core", false),
            ("hisi_sccl,ddrc", "hisi_sccl3_ddrc0_1", true),
            ("hisi_sccl,ddrc", "hisi_sccl3_hha0", false),
        ] {
            assert_eq!(is_instance(&kernel_name(unit), pmu), expected, "{unit} {pmu}");
        }
    }
}
