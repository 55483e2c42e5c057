//! The config of a `PERF_TYPE_HW_CACHE` event.

/// A `CacheEvent` holds the three parts of the config, each of which is an index into the kernel's enumeration of that
/// name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CacheEvent {
    /// This is a `perf_hw_cache_id`.
    pub cache: usize,
    /// This is a `perf_hw_cache_op_id`.
    pub operation: usize,
    /// This is a `perf_hw_cache_op_result_id`.
    pub result: usize,
}

impl CacheEvent {
    pub fn of_config(config: u64) -> CacheEvent {
        let [cache, operation, result, ..] = config.to_le_bytes().map(usize::from);
        CacheEvent { cache, operation, result }
    }

    pub fn config(self) -> u64 {
        (self.cache | self.operation << 8 | self.result << 16) as u64
    }
}
