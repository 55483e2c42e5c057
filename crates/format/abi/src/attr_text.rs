//! An attr in perf's words: its name and its fields.

use crate::attr::{aux_action, branch, field, flag, pmu, read, unnamed};
use crate::{Attr, CacheEvent};

/// It lists the names of `perf_hw_id`, by value. The first of each is the one that is printed.
pub const HARDWARE_NAMES: &[&[&str]] = &[
    &["cycles", "cpu-cycles"],
    &["instructions"],
    &["cache-references"],
    &["cache-misses"],
    &["branches", "branch-instructions"],
    &["branch-misses"],
    &["bus-cycles"],
    &["stalled-cycles-frontend", "idle-cycles-frontend"],
    &["stalled-cycles-backend", "idle-cycles-backend"],
    &["ref-cycles"],
];

/// It lists the names of `perf_sw_ids`, by value.
pub const SOFTWARE_NAMES: &[&[&str]] = &[
    &["cpu-clock"],
    &["task-clock"],
    &["page-faults", "faults"],
    &["context-switches", "cs"],
    &["cpu-migrations", "migrations"],
    &["minor-faults"],
    &["major-faults"],
    &["alignment-faults"],
    &["emulation-faults"],
    &["dummy"],
    &["bpf-output"],
    &["cgroup-switches"],
];

/// It lists the names of `perf_hw_cache_id`, by value.
pub const CACHE_NAMES: &[&str] = &["L1-dcache", "L1-icache", "LLC", "dTLB", "iTLB", "branch", "node"];

/// It lists the names of `perf_hw_cache_op_id`, by value: for accesses, and for misses.
pub const CACHE_OPERATIONS: &[[&str; 2]] =
    &[["loads", "load-misses"], ["stores", "store-misses"], ["prefetches", "prefetch-misses"]];

impl Attr {
    /// Returns a name for an event whose recording does not store one.
    pub fn generic_name(&self) -> String {
        let listed = |names: &[&[&str]], id: u64| Some(names.get(usize::try_from(id).ok()?)?[0].to_owned());
        let name = match self.pmu {
            pmu::HARDWARE => self.generic_config().and_then(|config| listed(HARDWARE_NAMES, config)),
            pmu::SOFTWARE => listed(SOFTWARE_NAMES, self.config),
            pmu::HW_CACHE => self.cache_name(),
            pmu::RAW => Some(format!("raw {:#x}", self.config)),
            pmu::TRACEPOINT => return "unknown tracepoint".to_owned(),
            pmu::BREAKPOINT => Some(format!("mem:{:#x}", self.config1)),
            _ => None,
        };
        let name = name.unwrap_or_else(|| format!("type {} config {:#x}", self.pmu, self.config));
        match self.modifiers() {
            modifiers if modifiers.is_empty() => name,
            modifiers => format!("{name}:{modifiers}"),
        }
    }

    fn cache_name(&self) -> Option<String> {
        let CacheEvent { cache, operation, result } = CacheEvent::of_config(self.config);
        Some(format!("{}-{}", CACHE_NAMES.get(cache)?, CACHE_OPERATIONS.get(operation)?.get(result)?))
    }

    fn modifiers(&self) -> String {
        let included = |flags: &[(u64, char)]| -> String {
            flags.iter().filter(|(excluded, _)| !self.has(*excluded)).map(|(_, letter)| letter).collect()
        };
        let restricted = self.has(flag::EXCLUDE_KERNEL | flag::EXCLUDE_USER | flag::EXCLUDE_HV);
        let mut text = String::new();
        if restricted {
            text +=
                &included(&[(flag::EXCLUDE_KERNEL, 'k'), (flag::EXCLUDE_USER, 'u'), (flag::EXCLUDE_HV, 'h')]);
        }
        text += &"p".repeat(self.precise_ip().into());
        if self.has(flag::EXCLUDE_HOST | flag::EXCLUDE_GUEST) {
            text += &included(&[(flag::EXCLUDE_HOST, 'H'), (flag::EXCLUDE_GUEST, 'G')]);
        }
        text
    }

    /// Returns the fields with the names and in the order of `perf evlist -v`. Those that are zero are left out, but
    /// for the type and the config. `pmus` has each PMU's type and name, and `tracepoint` is the name of the one that
    /// it counts.
    pub fn fields(&self, pmus: &[(u32, String)], tracepoint: Option<&str>) -> Vec<(String, String)> {
        let decimal = |value: u64| value.to_string();
        let hex = |value: u64| if value == 0 { "0".to_owned() } else { format!("{value:#x}") };
        let explained = |number: String, name: Option<String>| match name {
            Some(name) => format!("{number} ({name})"),
            None => number,
        };
        let pmu_name =
            |wanted: u32| pmus.iter().find(|(pmu, _)| *pmu == wanted).map(|(_, name)| name.as_str());
        let type_name = match (TYPE_CONSTANTS.get(self.pmu as usize), pmu_name(self.pmu)) {
            (Some(constant), name) if self.pmu != pmu::RAW || name.is_none() => {
                Some(format!("PERF_TYPE_{constant}"))
            }
            (_, name) => name.map(str::to_owned),
        };
        let core_type = self.generic_config().and_then(|_| pmu_name((self.config >> 32) as u32));
        let config_name = match (self.config_constants(), core_type) {
            (constants, Some(core_type)) => Some(format!(
                "{core_type}/{}/",
                constants.unwrap_or_else(|| format!("config={:#x}", self.config))
            )),
            (constants, None) => constants.or(tracepoint.map(str::to_owned)),
        };
        let mut fields = vec![
            ("type".to_owned(), explained(self.pmu.to_string(), type_name)),
            ("size".to_owned(), self.size.to_string()),
            ("config".to_owned(), explained(hex(self.config), config_name)),
        ];
        let mut add = |name: &str, value: u64, text: &dyn Fn(u64) -> String| {
            if value != 0 {
                fields.push((name.to_ascii_lowercase(), text(value)));
            }
        };
        add("{ sample_period, sample_freq }", self.sample_period, &decimal);
        add("sample_type", self.sample_type, &|bits| bit_names(bits, field::NAMES));
        add("read_format", self.read_format, &|bits| bit_names(bits, read::NAMES));
        for &(bit, name) in flag::NAMES {
            add(name, self.has(bit).into(), &decimal);
            if bit == flag::WATERMARK {
                add("precise_ip", self.precise_ip().into(), &decimal);
            }
        }
        add("{ wakeup_events, wakeup_watermark }", self.wakeup.into(), &decimal);
        add("bp_type", self.bp_type.into(), &decimal);
        add("{ bp_addr, config1 }", self.config1, &hex);
        add("{ bp_len, config2 }", self.config2, &hex);
        add("branch_sample_type", self.branch_sample_type, &|bits| bit_names(bits, branch::NAMES));
        add("sample_regs_user", self.sample_regs_user, &hex);
        add("sample_stack_user", self.sample_stack_user.into(), &decimal);
        add("clockid", self.clockid as u64, &|id| (id as i32).to_string());
        add("sample_regs_intr", self.sample_regs_intr, &hex);
        add("aux_watermark", self.aux_watermark.into(), &decimal);
        add("sample_max_stack", self.sample_max_stack.into(), &decimal);
        add("aux_sample_size", self.aux_sample_size.into(), &decimal);
        add("sig_data", self.sig_data, &decimal);
        for &(bit, name) in aux_action::NAMES {
            add(name, (u64::from(self.aux_action) & bit != 0).into(), &decimal);
        }
        add("config3", self.config3, &hex);
        add("config4", self.config4, &hex);
        let simd = &self.simd;
        add("sample_simd_regs_enabled", simd.enabled.into(), &decimal);
        add("sample_simd_pred_reg_qwords", simd.predicate_words.into(), &decimal);
        add("sample_simd_vec_reg_qwords", simd.vector_words.into(), &decimal);
        add("sample_simd_pred_reg_intr", simd.predicates_intr.into(), &hex);
        add("sample_simd_pred_reg_user", simd.predicates_user.into(), &hex);
        add("sample_simd_vec_reg_intr", simd.vectors_intr, &hex);
        add("sample_simd_vec_reg_user", simd.vectors_user, &hex);
        fields
    }

    /// Returns the config of one of the kernel's generic events, as its header spells it.
    fn config_constants(&self) -> Option<String> {
        let listed = |names: &[&'static str], id: u64| names.get(usize::try_from(id).ok()?).copied();
        Some(match self.pmu {
            pmu::HARDWARE => format!("PERF_COUNT_HW_{}", listed(HARDWARE_CONSTANTS, self.generic_config()?)?),
            pmu::SOFTWARE => format!("PERF_COUNT_SW_{}", listed(SOFTWARE_CONSTANTS, self.config)?),
            pmu::HW_CACHE => {
                let CacheEvent { cache, operation, result } = CacheEvent::of_config(self.config);
                format!(
                    "PERF_COUNT_HW_CACHE_RESULT_{} | PERF_COUNT_HW_CACHE_OP_{} | PERF_COUNT_HW_CACHE_{}",
                    listed(&["ACCESS", "MISS"], result as u64)?,
                    listed(&["READ", "WRITE", "PREFETCH"], operation as u64)?,
                    listed(&["L1D", "L1I", "LL", "DTLB", "ITLB", "BPU", "NODE"], cache as u64)?
                )
            }
            _ => return None,
        })
    }
}

/// It lists the ends of the kernel's names for `perf_type_id`, `perf_hw_id` and `perf_sw_ids`, by value.
const TYPE_CONSTANTS: &[&str] = &["HARDWARE", "SOFTWARE", "TRACEPOINT", "HW_CACHE", "RAW", "BREAKPOINT"];
#[rustfmt::skip]
const HARDWARE_CONSTANTS: &[&str] = &[
    "CPU_CYCLES", "INSTRUCTIONS", "CACHE_REFERENCES", "CACHE_MISSES", "BRANCH_INSTRUCTIONS", "BRANCH_MISSES",
    "BUS_CYCLES", "STALLED_CYCLES_FRONTEND", "STALLED_CYCLES_BACKEND", "REF_CPU_CYCLES",
];
#[rustfmt::skip]
const SOFTWARE_CONSTANTS: &[&str] = &[
    "CPU_CLOCK", "TASK_CLOCK", "PAGE_FAULTS", "CONTEXT_SWITCHES", "CPU_MIGRATIONS", "PAGE_FAULTS_MIN",
    "PAGE_FAULTS_MAJ", "ALIGNMENT_FAULTS", "EMULATION_FAULTS", "DUMMY", "BPF_OUTPUT", "CGROUP_SWITCHES",
];

fn bit_names(bits: u64, names: &[(u64, &str)]) -> String {
    let known = names.iter().filter(|(bit, _)| bits & bit != 0).map(|(_, name)| (*name).to_owned());
    let unknown = Some(unnamed(bits, names)).filter(|&bits| bits != 0).map(|bits| format!("{bits:#x}"));
    known.chain(unknown).collect::<Vec<_>>().join("|")
}
