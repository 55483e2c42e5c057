//! Writing Thrift's compact protocol, in which Parquet has its headers and its footer.

const I32: u8 = 5;
const I64: u8 = 6;
const BINARY: u8 = 8;
const LIST: u8 = 9;
const STRUCT: u8 = 12;

/// Fields must come in the order of their ids, with steps of at most 15.
pub(super) struct Struct<'a> {
    out: &'a mut Vec<u8>,
    last: u8,
}

pub(super) fn write(out: &mut Vec<u8>, fill: impl FnOnce(&mut Struct)) {
    fill(&mut Struct { out, last: 0 });
    out.push(0);
}

/// Seven bits a byte, from the lowest.
pub(super) fn varint(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

/// None here is negative, so the zigzag encoding doubles it.
fn integer(out: &mut Vec<u8>, value: u64) {
    varint(out, value << 1);
}

fn text(out: &mut Vec<u8>, text: &str) {
    varint(out, text.len() as u64);
    out.extend_from_slice(text.as_bytes());
}

impl Struct<'_> {
    fn field(&mut self, id: u8, kind: u8, value: impl FnOnce(&mut Vec<u8>)) -> &mut Self {
        debug_assert!((1..=15).contains(&(id - self.last)));
        self.out.push((id - std::mem::replace(&mut self.last, id)) << 4 | kind);
        value(self.out);
        self
    }

    fn list<T>(&mut self, id: u8, kind: u8, items: &[T], item: impl Fn(&mut Vec<u8>, &T)) -> &mut Self {
        self.field(id, LIST, |out| {
            out.push((items.len().min(15) as u8) << 4 | kind);
            if items.len() >= 15 {
                varint(out, items.len() as u64);
            }
            items.iter().for_each(|each| item(out, each));
        })
    }

    pub fn i32(&mut self, id: u8, value: usize) -> &mut Self {
        self.field(id, I32, |out| integer(out, value as u64))
    }

    pub fn i64(&mut self, id: u8, value: u64) -> &mut Self {
        self.field(id, I64, |out| integer(out, value))
    }

    pub fn text(&mut self, id: u8, value: &str) -> &mut Self {
        self.field(id, BINARY, |out| text(out, value))
    }

    pub fn nested(&mut self, id: u8, fill: impl FnOnce(&mut Struct)) -> &mut Self {
        self.field(id, STRUCT, |out| write(out, fill))
    }

    pub fn i32s(&mut self, id: u8, values: &[usize]) -> &mut Self {
        self.list(id, I32, values, |out, &value| integer(out, value as u64))
    }

    pub fn texts(&mut self, id: u8, values: &[&str]) -> &mut Self {
        self.list(id, BINARY, values, |out, value| text(out, value))
    }

    pub fn structs<T>(&mut self, id: u8, items: &[T], fill: impl Fn(&mut Struct, &T)) -> &mut Self {
        self.list(id, STRUCT, items, |out, item| write(out, |each| fill(each, item)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_of_fifteen_has_its_length_apart() {
        let mut out = Vec::new();
        write(&mut out, |fields| _ = fields.i32(1, 150).i32s(3, &[1; 14]).i32s(4, &[1; 15]));
        assert_eq!(
            out,
            [&[0x15, 0xac, 0x02, 0x29, 0xe5][..], &[2; 14], &[0x19, 0xf5, 15], &[2; 15], &[0]].concat()
        );
    }
}
