//! Integers and strings in a recording's byte order.

/// An `Endian` is the byte order of the machine that wrote some bytes, relative to this one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Endian {
    #[default]
    Native,
    Swapped,
}

impl Endian {
    /// Returns whether the writer put the most significant byte first.
    pub fn is_big(self) -> bool {
        cfg!(target_endian = "big") == (self == Endian::Native)
    }
}

/// This error means that a structure ends before its fields do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("it is shorter than its fields")]
pub struct Short;

/// Returns the bytes before the first NUL, or all of them.
pub fn until_nul(bytes: &[u8]) -> &[u8] {
    bytes.iter().position(|&byte| byte == 0).map_or(bytes, |end| &bytes[..end])
}

/// A `Cursor` reads fields front to back.
#[derive(Clone, Copy, Debug)]
pub struct Cursor<'a> {
    rest: &'a [u8],
    endian: Endian,
}

/// An `Encoder` appends fields.
#[derive(Clone, Debug, Default)]
pub struct Encoder {
    pub out: Vec<u8>,
    pub endian: Endian,
}

macro_rules! integers {
    ($($int:ident),*) => {$(
        impl Endian {
            #[inline]
            pub fn $int(self, bytes: [u8; size_of::<$int>()]) -> $int {
                let value = $int::from_ne_bytes(bytes);
                if self == Endian::Native { value } else { value.swap_bytes() }
            }
        }

        impl Cursor<'_> {
            #[inline]
            pub fn $int(&mut self) -> Result<$int, Short> {
                let (bytes, rest) = self.rest.split_first_chunk().ok_or(Short)?;
                self.rest = rest;
                Ok(self.endian.$int(*bytes))
            }
        }

        impl Encoder {
            #[inline]
            pub fn $int(&mut self, value: $int) -> &mut Self {
                self.bytes(&self.endian.$int(value.to_ne_bytes()).to_ne_bytes())
            }
        }
    )*};
}
integers!(u8, u16, u32, i32, u64);

impl<'a> Cursor<'a> {
    #[inline]
    pub fn new(bytes: &'a [u8], endian: Endian) -> Self {
        Cursor { rest: bytes, endian }
    }

    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        self.rest
    }

    pub fn endian(&self) -> Endian {
        self.endian
    }

    #[inline]
    pub fn bytes(&mut self, len: u64) -> Result<&'a [u8], Short> {
        let len = usize::try_from(len).map_err(|_| Short)?;
        let (bytes, rest) = self.rest.split_at_checked(len).ok_or(Short)?;
        self.rest = rest;
        Ok(bytes)
    }

    #[inline]
    pub fn words(&mut self, count: u64) -> Result<Words<'a>, Short> {
        let bytes = self.bytes(count.checked_mul(8).ok_or(Short)?)?;
        Ok(Words { words: bytes.as_chunks().0, endian: self.endian })
    }

    /// Reads a `u64` that is only there when `present`.
    #[inline]
    pub fn u64_if(&mut self, present: bool) -> Result<Option<u64>, Short> {
        present.then(|| self.u64()).transpose()
    }
}

impl Encoder {
    pub fn new(endian: Endian) -> Self {
        Encoder { out: Vec::new(), endian }
    }

    pub fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.out.extend_from_slice(bytes);
        self
    }

    pub fn words(&mut self, words: impl IntoIterator<Item = u64>) -> &mut Self {
        for word in words {
            self.u64(word);
        }
        self
    }

    /// Does the same with one check for room.
    #[inline]
    pub fn word_slice(&mut self, words: &[u64]) -> &mut Self {
        let start = self.out.len();
        self.out.resize(start + size_of_val(words), 0);
        for (bytes, word) in self.out[start..].as_chunks_mut().0.iter_mut().zip(words) {
            *bytes = self.endian.u64(word.to_ne_bytes()).to_ne_bytes();
        }
        self
    }

    /// Appends `text`, a NUL, and more NULs up to a multiple of `align` bytes.
    pub fn padded(&mut self, text: &[u8], align: usize) -> &mut Self {
        let end = self.out.len() + (text.len() + 1).next_multiple_of(align);
        self.bytes(text).out.resize(end, 0);
        self
    }
}

/// `Words` holds a borrowed array of `u64`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Words<'a> {
    words: &'a [[u8; 8]],
    endian: Endian,
}

impl<'a> Words<'a> {
    #[inline]
    pub fn len(&self) -> usize {
        self.words.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    /// Splits them before the first for which `is_found` holds.
    #[inline]
    pub fn split_before(&self, is_found: impl Fn(u64) -> bool) -> (Words<'a>, Words<'a>) {
        let (before, rest) = self.words.split_at(self.iter().position(is_found).unwrap_or(self.len()));
        (Words { words: before, ..*self }, Words { words: rest, ..*self })
    }

    /// Returns the first `count`, which it must have.
    #[inline]
    pub fn first(&self, count: usize) -> Words<'a> {
        Words { words: &self.words[..count], ..*self }
    }

    /// Returns the first, and those after it.
    #[inline]
    pub fn split_first(&self) -> Option<(u64, Words<'a>)> {
        let (first, words) = self.words.split_first()?;
        Some((self.endian.u64(*first), Words { words, ..*self }))
    }

    pub fn get(&self, index: usize) -> Option<u64> {
        self.words.get(index).map(|word| self.endian.u64(*word))
    }

    #[inline]
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = u64> + ExactSizeIterator + use<'a> {
        let endian = self.endian;
        self.words.iter().map(move |word| endian.u64(*word))
    }
}
