//! Mangled names to the names that perf shows: without parameters, return types or hashes.
//!
//! The C++ demangler is ferf's own because rows are matched by name, in filters and in users' scripts, so the
//! spelling has to be GNU's to the letter. `cpp_demangle` spells about 3% of a large program's names otherwise
//! (`(unsigned long)16` for `16ul`) or rejects them. The grammar is section 5.1 of the Itanium C++ ABI.

#![forbid(unsafe_code)]

mod expression;
mod name;
mod operators;
mod parser;
mod printer;
mod types;

/// Returns `None` for a name that is not mangled, or not in a way that ferf knows.
pub fn demangle(symbol: &[u8]) -> Option<Vec<u8>> {
    if !symbol.starts_with(b"_Z") && !symbol.starts_with(b"_R") {
        return None;
    }
    let symbol = str::from_utf8(symbol).ok()?;
    rust(symbol).or_else(|| cpp(symbol)).map(String::into_bytes)
}

fn rust(symbol: &str) -> Option<String> {
    // The older scheme is valid C++ too, and differs by the hash at its end. Suffixes such as `.cold` and
    // `.llvm.123` name parts of the same function.
    let end = if symbol.starts_with("_R") {
        symbol.find(['.', '@']).unwrap_or(symbol.len())
    } else {
        let hash = symbol.rfind("17h")? + 3;
        let tail = symbol.as_bytes().get(hash..hash + 17)?;
        (tail[..16].iter().all(u8::is_ascii_hexdigit) && tail[16] == b'E').then_some(hash + 17)?
    };
    rustc_demangle::try_demangle(&symbol[..end]).ok().map(|name| format!("{name:#}"))
}

fn cpp(symbol: &str) -> Option<String> {
    let mut parser = parser::Parser::new(symbol.strip_prefix("_Z")?);
    let root = parser.encoding(name::Signature::Omit)?;
    printer::print(&parser.nodes, root)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The expected names are what `c++filt -p -i` prints.
    #[test]
    fn names_are_spelled_as_gnu_tools_spell_them() {
        for (symbol, name) in [
            ("_ZN9int_rangeILj255EEC1Ev", "int_range<255u>::int_range"),
            ("_ZNKSs8_M_limitEmm@@GLIBCXX_3.4", "std::string::_M_limit"),
            ("_ZN1a1bIPFviEJEEEvv.cold", "a::b<void (*)(int)>"),
            ("_ZZN1a1fIiEEvT_ENKUlvE_clEv", "a::f<int>(int)::{lambda()#1}::operator()"),
            ("_ZThn8_N1a1fEPKc", "non-virtual thunk to a::f(char const*)"),
            ("_ZN12_GLOBAL__N_11fB5cxx11Ev", "(anonymous namespace)::f[abi:cxx11]"),
            ("_ZN4core3ptr13drop_in_place17h0123456789abcdefE.llvm.1", "core::ptr::drop_in_place"),
            ("_RNvCs1234_5crate4main", "crate::main"),
        ] {
            assert_eq!(demangle(symbol.as_bytes()).as_deref(), Some(name.as_bytes()), "{symbol}");
        }
    }

    #[test]
    fn names_built_to_recurse_or_explode_are_left_mangled() {
        let doubling: String =
            ('0'..='9').chain('A'..='Z').map(|level| format!("S_IS{level}_S{level}_E")).collect();
        for symbol in
            [format!("_Z1fI{}iE", "P".repeat(100_000)), format!("_Z1fI1a{doubling}E"), "_Z1fIT_E".into()]
        {
            assert_eq!(demangle(symbol.as_bytes()), None);
        }
    }
}
