//! A page of the kernel's ring buffer, as `events/header_page` and `events/header_event` describe it.

const PADDING: u32 = 29;
const TIME_EXTEND: u32 = 30;
const TIME_STAMP: u32 = 31;
const DELTA_BITS: u32 = 27;

/// A `Page` yields each event's time and payload.
pub(crate) struct Page<'a> {
    /// It is the time of the event that was yielded last, and at first that of the page.
    pub time: u64,
    /// It is true if events between the page before and this one were overwritten.
    pub follows_loss: bool,
    rest: &'a [u8],
}

impl<'a> Page<'a> {
    /// `wide` is true if the kernel's `long` has 8 bytes.
    pub fn parse(bytes: &'a [u8], wide: bool) -> Option<Page<'a>> {
        let (time, rest) = bytes.split_first_chunk()?;
        let (commit, rest) = match wide {
            true => rest.split_first_chunk().map(|(long, rest)| (u64::from_ne_bytes(*long) as u32, rest))?,
            false => rest.split_first_chunk().map(|(long, rest)| (u32::from_ne_bytes(*long), rest))?,
        };
        let rest = rest.get(..(commit & ((1 << 30) - 1)) as usize)?;
        Some(Page { time: u64::from_ne_bytes(*time), follows_loss: commit >> 31 == 1, rest })
    }

    fn word(&mut self) -> Option<u32> {
        let (word, rest) = self.rest.split_first_chunk()?;
        self.rest = rest;
        Some(u32::from_ne_bytes(*word))
    }
}

impl<'a> Iterator for Page<'a> {
    type Item = (u64, &'a [u8]);

    #[inline]
    fn next(&mut self) -> Option<(u64, &'a [u8])> {
        loop {
            let header = self.word()?;
            let (kind, delta) = match cfg!(target_endian = "little") {
                true => (header & 31, u64::from(header >> 5)),
                false => (header >> DELTA_BITS, u64::from(header) & ((1 << DELTA_BITS) - 1)),
            };
            let len = match kind {
                PADDING if delta == 0 => return None,
                TIME_EXTEND | TIME_STAMP => {
                    let time = u64::from(self.word()?) << DELTA_BITS | delta;
                    // A stamp lacks the five highest bits.
                    let base = if kind == TIME_EXTEND { self.time } else { self.time >> 59 << 59 };
                    self.time = base.wrapping_add(time);
                    continue;
                }
                // This length counts its own word.
                0 | PADDING => self.word()?.checked_sub(4)?,
                words => 4 * words,
            };
            let payload = self.rest.split_off(..len as usize)?;
            if kind != PADDING {
                self.time = self.time.wrapping_add(delta);
                return Some((self.time, payload));
            }
        }
    }
}

#[cfg(all(test, target_endian = "little"))]
mod tests {
    use super::*;

    #[test]
    fn events_of_every_form_get_their_times_and_a_cut_page_ends_early() {
        let header = |kind: u32, delta: u32| kind | delta << 5;
        let words = [
            &[header(1, 5), 11][..],
            &[header(PADDING, 1), 8, 99],
            &[header(TIME_EXTEND, 3), 1],
            &[header(0, 2), 12, 22, 33],
            &[header(TIME_STAMP, 7), 2],
            &[header(1, 0), 44],
        ]
        .concat();
        let page = |words: &[u32]| -> Vec<u8> {
            let start = [100, 0, (4 * words.len() as u32) | 1 << 31, 0];
            start.iter().chain(words).flat_map(|word| word.to_ne_bytes()).collect()
        };
        let events = |bytes: &[u8]| {
            Vec::from_iter(
                Page::parse(bytes, true).unwrap().map(|(time, bytes)| (time, bytes[0], bytes.len())),
            )
        };
        let expected = [(105, 11, 4), (110 + (1 << 27), 22, 8), (7 + (2 << 27), 44, 4)];
        assert!(Page::parse(&page(&words), true).unwrap().follows_loss);
        assert_eq!(events(&page(&words)), expected);
        (0..words.len()).for_each(|kept| assert!(expected.starts_with(&events(&page(&words[..kept])))));
    }
}
