//! The cost of system management interrupts, from the events that the kernel names.

use ferf_events::tables::{Definition, Grouping};

use crate::{Display, Error, Planner};

impl Planner<'_, '_> {
    /// Adds the number of SMIs and their share of the cycles. That share is true only while the cores' counters freeze
    /// in an SMI, because it is what they lack of APERF, which keeps going.
    pub fn add_smi_cost(&mut self) -> Result<(), Error> {
        let define = |name: &str, expression: &str, scale: f64, unit: &str| Definition {
            name: name.to_owned(),
            expression: expression.to_owned(),
            scale: Some((scale, unit.to_owned())),
            grouping: Grouping::Never,
            ..Definition::default()
        };
        let share =
            define("smi_cycles", "(msr@aperf@ - cycles) / msr@aperf@ if msr@smi@ > 0 else 0", 100.0, "%");
        let metrics = [
            Definition { threshold: "smi_cycles > 0.1".to_owned(), ..share },
            define("smi_num", "msr@smi@", 1.0, "SMI#"),
        ];
        metrics.iter().try_for_each(|metric| self.add_metric(metric, Display::Asked, None))
    }
}
