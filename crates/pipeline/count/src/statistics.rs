//! Means, and how well they are known.

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Spread {
    pub mean: f64,
    /// It is the standard error of the mean.
    pub error: f64,
    runs: usize,
}

impl Spread {
    pub fn of(values: impl ExactSizeIterator<Item = f64> + Clone) -> Spread {
        let runs = values.len();
        let mean = values.clone().sum::<f64>() / runs.max(1) as f64;
        let squares: f64 = values.map(|value| (value - mean).powi(2)).sum();
        Spread { mean, error: (squares / (runs * runs.saturating_sub(1)).max(1) as f64).sqrt(), runs }
    }

    /// Returns the error as a percentage of the mean.
    pub fn percent(&self) -> f64 {
        if self.mean == 0.0 { 0.0 } else { 100.0 * self.error / self.mean }
    }

    /// Returns half the width of the mean's 95% confidence interval, by Student's t. It needs two runs.
    pub(crate) fn margin(&self) -> f64 {
        self.error * distrs::StudentsT::ppf(0.975, self.runs.saturating_sub(1) as f64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_margin_is_the_tables_t_times_the_standard_error() {
        let spread = Spread::of([1.0, 2.0, 3.0, 4.0, 5.0].into_iter());
        assert_eq!((spread.mean, spread.error), (3.0, 0.5f64.sqrt()));
        assert!((spread.margin() / spread.error - 2.776).abs() < 0.001);
    }
}
