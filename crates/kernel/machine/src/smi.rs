//! The switch that stops Intel's counters during a system management interrupt.

use std::fs;
use std::path::PathBuf;

use ferf_diagnostic::{Diagnostic, diagnostic};

use crate::Machine;
use crate::pmu::DEVICES;

/// While a `FreezeOnSmi` lives, the cores' counters leave out what the firmware does.
pub struct FreezeOnSmi {
    /// It is the switch's file, if the switch was off before.
    to_reset: Option<PathBuf>,
}

impl Machine {
    pub fn freeze_on_smi(&self) -> Result<FreezeOnSmi, Diagnostic> {
        // Each core type of a hybrid CPU has a file, and all of them are the same switch.
        let read = |pmu: String| {
            let file = format!("{DEVICES}/{pmu}/freeze_on_smi");
            Some((self.number::<u32>(&file)? != 0, self.path(file)))
        };
        let Some((is_on, path)) = self.core_pmu_names().into_iter().find_map(read) else {
            return Err(diagnostic!(
                "freeze_on_smi is not supported: no PMU of the cores has that switch in sysfs"
            )
            .fix("measure on an Intel machine with hardware counters, or count only `-e msr/smi/`"));
        };
        if !is_on {
            fs::write(&path, "1").map_err(|cause| {
                diagnostic!("cannot set {}", path.display())
                    .because(cause)
                    .fix("run as root, or have root write 1 to that file")
            })?;
        }
        Ok(FreezeOnSmi { to_reset: (!is_on).then_some(path) })
    }
}

impl FreezeOnSmi {
    /// Leaves the switch as it was found. Dropping does the same, but cannot tell of a failure.
    pub fn reset(&mut self) -> Result<(), Diagnostic> {
        let Some(path) = self.to_reset.take() else { return Ok(()) };
        fs::write(&path, "0").map_err(|cause| {
            diagnostic!("cannot reset {}", path.display()).because(cause).fix("write 0 to that file as root")
        })
    }
}

impl Drop for FreezeOnSmi {
    fn drop(&mut self) {
        let _ = self.reset();
    }
}
