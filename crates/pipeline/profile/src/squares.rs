//! Sums of squared periods. They say how well a sum of unequal periods is known.

#[derive(Clone, Default)]
pub(crate) struct Squares {
    pub stacks: Vec<f64>,
    /// The sums include the samples that filters keep out of the rows.
    pub events: Vec<f64>,
}

impl Squares {
    #[inline]
    pub fn of(period: u64) -> f64 {
        period as f64 * period as f64
    }
}
