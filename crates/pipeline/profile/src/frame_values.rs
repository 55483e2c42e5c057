//! What a profile's frames have for the keys whose source is the frame, such as `srcline`.

use rayon::prelude::*;

use crate::{FrameId, Value};

/// `Ranked` holds the values of one key.
#[derive(Clone)]
pub(crate) struct Ranked {
    /// These are distinct and in order.
    pub values: Vec<Value<'static>>,
    /// Each frame has an index into `values`.
    pub ranks: Vec<u32>,
}

impl Ranked {
    pub fn new(frames: usize, value: impl Fn(FrameId) -> Value<'static> + Sync) -> Ranked {
        let mut each: Vec<_> =
            (0..frames as FrameId).into_par_iter().map(|frame| (value(frame), frame)).collect();
        each.par_sort_unstable_by(|a, b| a.0.cmp(&b.0));
        let (mut values, mut ranks) = (Vec::new(), vec![0; frames]);
        for (value, frame) in each {
            if values.last() != Some(&value) {
                values.push(value);
            }
            ranks[frame as usize] = values.len() as u32 - 1;
        }
        Ranked { values, ranks }
    }
}

#[derive(Clone, Default)]
pub(crate) struct FrameValues {
    /// These follow the order that the keys have in the query.
    pub keys: Vec<Ranked>,
    /// Each frame has the first frame that agrees with it in all keys. It is empty if there are none.
    pub first_alike: Vec<FrameId>,
}

impl FrameValues {
    pub fn new(keys: Vec<Ranked>) -> FrameValues {
        let mut first_alike = vec![0; keys.first().map_or(0, |key| key.ranks.len())];
        for key in &keys {
            let mut first = foldhash::HashMap::default();
            for ((alike, &rank), frame) in first_alike.iter_mut().zip(&key.ranks).zip(0..) {
                *alike = *first.entry((*alike, rank)).or_insert(frame);
            }
        }
        FrameValues { keys, first_alike }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frames_are_alike_only_if_they_agree_in_every_key() {
        let key = |numbers: [u64; 5]| Ranked::new(5, |frame| Value::decimal(numbers[frame as usize]));
        let values = FrameValues::new(vec![key([10, 9, 10, 9, 10]), key([1, 1, 2, 1, 2])]);
        assert_eq!(values.keys[0].ranks, [1, 0, 1, 0, 1]);
        assert_eq!(values.first_alike, [0, 1, 2, 1, 2]);
    }
}
