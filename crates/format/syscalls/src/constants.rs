//! Names for the values of one argument.

const SETS: &str = include_str!("constants.txt");
const PREFIXES: &str = include_str!("prefixes.txt");

#[derive(Debug, PartialEq, Eq)]
pub struct Constants {
    pub name: &'static str,
    /// It holds the bits that hold one of several values. Each of the others is a flag.
    mask: u32,
    names: Vec<(&'static str, u32)>,
    /// It is the set's line of `prefixes.txt`, without the title.
    spellings: &'static str,
}

fn number(text: &str) -> Option<u32> {
    match text.strip_prefix("0x") {
        Some(digits) => u32::from_str_radix(digits, 16).ok(),
        None => text.parse::<i32>().ok().map(|number| number as u32),
    }
}

impl Constants {
    /// Returns every set, those that are particular to `family` before the usual ones of the same name.
    pub(crate) fn all(family: &str) -> Vec<Constants> {
        let parse = |line: &'static str| {
            let mut words = line.split(' ');
            let title = words.next()?;
            let (name, only) = title.split_once('@').unwrap_or((title, family));
            let mask = number(words.next()?.strip_prefix('/')?).filter(|_| only == family)?;
            let mut value = 0u32;
            let names = words.map(|word| {
                let (name, stated) = word.split_once('=').unwrap_or((word, ""));
                value = number(stated).unwrap_or(value.wrapping_add(1));
                (name, value)
            });
            let spellings = PREFIXES.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' '))?;
            Some(Constants { name, mask, names: names.collect(), spellings })
        };
        SETS.lines().rev().filter(|line| !line.starts_with('#')).filter_map(parse).collect()
    }

    /// Returns whether a value is one of a list, with no flags.
    pub fn is_choice(&self) -> bool {
        self.mask == u32::MAX
    }

    /// Returns the parts of a name as the kernel's headers spell it, such as `O_` and `RDONLY`.
    pub fn in_full(&self, name: &'static str) -> [&'static str; 3] {
        let mut words = self.spellings.split(' ');
        let (prefix, suffix) = words.next().and_then(|usual| usual.split_once('*')).unwrap_or_default();
        match words.find_map(|word| word.strip_prefix(name)?.strip_prefix('=')) {
            Some(whole) => ["", whole, ""],
            None => [prefix, name, suffix],
        }
    }

    pub fn exactly(&self, value: u32) -> Option<&'static str> {
        self.names.iter().find(|named| named.1 == value).map(|named| named.0)
    }

    /// Gives the names that make up `value`, and returns the bits that have none.
    pub fn spell(&self, value: u32, mut each: impl FnMut(&'static str)) -> u32 {
        let mut rest = value;
        if let Some(name) = self.exactly(value & self.mask).filter(|_| self.mask != 0 || value == 0) {
            each(name);
            rest &= !self.mask;
        }
        for &(name, bits) in self.names.iter().filter(|(_, bits)| *bits != 0 && bits & self.mask == 0) {
            if rest & bits == bits {
                each(name);
                rest &= !bits;
            }
        }
        rest
    }
}
