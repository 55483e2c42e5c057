//! The three formats of a code object's table of lines.

/// For each stretch of instructions, `Lines` has the offset at which it ends, and its line or 0.
#[derive(Default)]
pub(super) struct Lines(Vec<(u32, u32)>);

impl Lines {
    pub fn parse(minor: u8, table: &[u8], first_line: u32) -> Lines {
        let (mut stretches, mut end, mut line) = (Vec::new(), 0u32, first_line);
        let mut add = |size: u32, line: u32| {
            end = end.saturating_add(size);
            stretches.push((end, line));
        };
        let pairs =
            table.as_chunks().0.iter().map(|&[size, change]| (u32::from(size), i32::from(change as i8)));
        match minor {
            // A pair says where the line changes, and by how much.
            ..=9 => {
                for (size, change) in pairs {
                    add(size, line);
                    line = line.wrapping_add_signed(change);
                }
                add(u32::MAX, line);
            }
            // A pair says how the line changes, and for how long.
            10 => {
                for (size, change) in pairs {
                    const NO_LINE: i32 = -128;
                    line = line.wrapping_add_signed(if change == NO_LINE { 0 } else { change });
                    add(size, if change == NO_LINE { 0 } else { line });
                }
            }
            // Only an entry's first byte has its highest bit set. It holds the entry's form, and its length in instructions.
            _ => {
                for entry in table.chunk_by(|_, next| next & 0x80 == 0) {
                    let form = entry[0] >> 3 & 15;
                    line = line.wrapping_add_signed(match form {
                        10..=12 => i32::from(form - 10),
                        13 | 14 => signed_number(&entry[1..]),
                        _ => 0,
                    });
                    add(2 * (u32::from(entry[0] & 7) + 1), if form == 15 { 0 } else { line });
                }
            }
        }
        Lines(stretches)
    }

    pub fn at(&self, offset: u32) -> u32 {
        self.0.get(self.0.partition_point(|&(end, _)| end <= offset)).map_or(0, |&(_, line)| line)
    }
}

/// Each byte has six bits, lowest first, and a seventh that says whether more follow. The number's lowest bit is its sign.
fn signed_number(bytes: &[u8]) -> i32 {
    let count = bytes.iter().position(|byte| byte & 0x40 == 0).map_or(0, |last| last + 1);
    let number = bytes[..count].iter().rev().fold(0u32, |number, byte| number << 6 | u32::from(byte & 0x3f));
    if number & 1 == 0 { (number >> 1) as i32 } else { -((number >> 1) as i32) }
}
