//! Writing Python's values in its pickle format, which the interpreter decodes in C.
//!
//! One reader takes all batches, and keeps its memo between them. So a name or a frame is sent once, and costs a few
//! bytes from then on. Only opcodes that build plain data are written.

use foldhash::HashMap;

/// A batch is a list of messages, which stand between these two.
pub const BATCH_START: &[u8] = b"\x80\x05(";
pub const BATCH_END: &[u8] = b"l.";

#[derive(Default)]
pub struct Pickle {
    bytes: Vec<u8>,
    names: HashMap<Box<[u8]>, u32>,
    remembered: u32,
}

impl Pickle {
    fn put(&mut self, opcode: u8, operand: &[u8]) -> &mut Self {
        self.bytes.push(opcode);
        self.bytes.extend_from_slice(operand);
        self
    }

    fn counted(&mut self, opcode: u8, bytes: &[u8]) -> &mut Self {
        self.put(opcode, &(bytes.len() as u64).to_le_bytes()).bytes.extend_from_slice(bytes);
        self
    }

    pub fn take(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.bytes)
    }

    /// Starts the items of a tuple, a list or a dictionary.
    pub fn open(&mut self) -> &mut Self {
        self.put(b'(', &[])
    }

    pub fn close_tuple(&mut self) -> &mut Self {
        self.put(b't', &[])
    }

    pub fn close_list(&mut self) -> &mut Self {
        self.put(b'l', &[])
    }

    /// The items are keys and values in turn.
    pub fn close_dictionary(&mut self) -> &mut Self {
        self.put(b'd', &[])
    }

    /// Starts a message, whose arguments follow.
    pub fn call(&mut self, handler: &str) -> &mut Self {
        self.open().name(handler).open()
    }

    pub fn close_call(&mut self) -> &mut Self {
        self.close_tuple().close_tuple()
    }

    pub fn none(&mut self) -> &mut Self {
        self.put(b'N', &[])
    }

    pub fn boolean(&mut self, value: bool) -> &mut Self {
        self.put(if value { 0x88 } else { 0x89 }, &[])
    }

    /// The value has at most 64 bits, with or without a sign.
    pub fn integer(&mut self, value: impl Into<i128>) -> &mut Self {
        let value = value.into();
        match (u8::try_from(value), i32::try_from(value)) {
            (Ok(byte), _) => self.put(b'K', &[byte]),
            (_, Ok(word)) => self.put(b'J', &word.to_le_bytes()),
            _ => self.put(0x8a, &[9]).put(value as u8, &value.to_le_bytes()[1..9]),
        }
    }

    pub fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.counted(0x8e, bytes)
    }

    pub fn byte_array(&mut self, bytes: &[u8]) -> &mut Self {
        self.counted(0x96, bytes)
    }

    pub fn text(&mut self, text: impl AsRef<[u8]>) -> &mut Self {
        self.counted(0x8d, String::from_utf8_lossy(text.as_ref()).as_bytes())
    }

    /// Writes a text that is likely to come again.
    pub fn name(&mut self, name: impl AsRef<[u8]>) -> &mut Self {
        let name = name.as_ref();
        if let Some(&number) = self.names.get(name) {
            return self.recall(number);
        }
        let number = self.text(name).remember();
        self.names.insert(name.into(), number);
        self
    }

    /// Has the reader keep the value that was written last, and returns its number.
    pub fn remember(&mut self) -> u32 {
        let number = self.remembered;
        self.put(b'r', &number.to_le_bytes()).remembered += 1;
        number
    }

    pub fn recall(&mut self, number: u32) -> &mut Self {
        match u8::try_from(number) {
            Ok(byte) => self.put(b'h', &[byte]),
            Err(_) => self.put(b'j', &number.to_le_bytes()),
        }
    }

    /// Starts to reuse the numbers if there are many, which bounds the reader's memory. Returns whether it has.
    pub fn forget_if_full(&mut self) -> bool {
        let is_full = self.remembered > 1 << 19;
        if is_full {
            self.names.clear();
            self.remembered = 0;
        }
        is_full
    }
}
