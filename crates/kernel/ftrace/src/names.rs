//! The names of traced functions.

use ferf_kallsyms::{KALLSYMS, Line};

use crate::Ftrace;

/// The tracer gives the address of its hook, which is at most this many bytes into the function.
const MAX_OFFSET: u64 = 64;

/// Finds the last symbol before each of the sorted `addresses`. Of aliases the first counts, as in the kernel's own text.
fn look_up<'a>(symbols: impl Iterator<Item = (u64, &'a [u8])>, addresses: &[u64]) -> Vec<Option<String>> {
    let mut nearest: Vec<Option<(u64, &[u8])>> = vec![None; addresses.len()];
    for (start, name) in symbols {
        let first = addresses.partition_point(|&address| address < start);
        let close = addresses[first..].iter().take_while(|&&address| address - start <= MAX_OFFSET);
        for (best, _) in nearest[first..].iter_mut().zip(close) {
            if best.is_none_or(|(known, _)| known < start) {
                *best = Some((start, name));
            }
        }
    }
    nearest.into_iter().map(|best| Some(String::from_utf8_lossy(best?.1).into_owned())).collect()
}

fn functions(kallsyms: &[u8]) -> impl Iterator<Item = (u64, &[u8])> {
    Line::all(kallsyms).filter(Line::is_function).map(|line| (line.address, line.name))
}

/// Each line of `available_filter_functions_addrs` starts with an address and a name.
fn traceable_functions(list: &str) -> impl Iterator<Item = (u64, &[u8])> {
    list.lines().filter_map(|line| {
        let mut words = line.split_ascii_whitespace();
        Some((u64::from_str_radix(words.next()?, 16).ok()?, words.next()?.as_bytes()))
    })
}

impl Ftrace<'_> {
    /// Returns the function at each of the sorted `addresses`, unless the kernel hides it or has unloaded its module.
    pub fn names(&self, addresses: &[u64]) -> Vec<Option<String>> {
        let names = look_up(functions(&std::fs::read(KALLSYMS).unwrap_or_default()), addresses);
        if names.iter().any(Option::is_some) {
            return names;
        }
        // Since Linux 6.5 this list has the addresses that `kernel.kptr_restrict` hides in the other.
        let list = self.top.read("available_filter_functions_addrs").unwrap_or_default();
        look_up(traceable_functions(&list), addresses)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_gets_the_first_name_of_its_function_or_none() {
        let text = b"1010 t inner\n1010 T alias\n1000 T __pfx_inner\n2000 t loaded\t[module]\n";
        let names = look_up(functions(text), &[0xfff, 0x1014, 0x2000, 0x9000]);
        assert_eq!(
            Vec::from_iter(names.iter().map(Option::as_deref)),
            [None, Some("inner"), Some("loaded"), None]
        );
    }
}
