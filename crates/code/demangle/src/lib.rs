//! Mangled names to the names that perf shows: without parameters, return types or hashes.
//!
//! The C++ demangler is ferf's own because rows are matched by name, in filters and in users' scripts, so the
//! spelling has to be GNU's to the letter. `cpp_demangle` spells about 3% of a large program's names otherwise
//! (`(unsigned long)16` for `16ul`) or rejects them. The grammar is section 5.1 of the Itanium C++ ABI.

#![forbid(unsafe_code)]

mod constraints;
mod expression;
mod name;
mod ocaml;
mod operators;
mod parser;
mod printer;
mod types;

use parser::{Compiler, Parser};

/// Returns `None` for a name that is not mangled, or not in a way that ferf knows.
pub fn demangle(symbol: &[u8]) -> Option<Vec<u8>> {
    if !symbol.starts_with(b"_Z") && !symbol.starts_with(b"_R") {
        return ocaml::demangle(symbol);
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
    let encoding = symbol.strip_prefix("_Z")?;
    let read = |compiler| {
        let mut parser = Parser::new(encoding, compiler);
        let root = parser.encoding(name::Signature::Omit);
        (root.and_then(|root| printer::print(&parser.nodes, root)), parser)
    };
    // Nothing in a name says which compiler made it. One without constraints is read as GNU's tools read it.
    match read(Compiler::Gcc) {
        (name, parser) if !parser.depends_on_compiler || (name.is_some() && !parser.has_constraints) => name,
        (None, _) => read(Compiler::Clang).0,
        (Some(name), _) => read(Compiler::Clang).0.is_none_or(|other| other == name).then_some(name),
    }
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

    /// GNU's tools know few of these. The names are LLVM's without constraints, and in GNU's spelling.
    #[test]
    fn constraints_and_declared_parameters_are_left_out() {
        for (symbol, name) in [
            ("_Z3conITkNSt3__18integralEiQgtstT_Li2EES1_S1_", "con<int>"),
            ("_Z2ntITnDaLi3EEiv", "nt<3>"),
            (
                "_ZNKSt3__16ranges4lessclB8ne200100IiiQ20totally_ordered_withIT_T0_EEEbOS3_OS4_",
                "std::__1::ranges::less::operator()[abi:ne200100]<int, int>",
            ),
            ("_Z1gI1ATnN1EIXsrNT_1aE1bEE1tELi0E1B1CS5_EiS2_T1_T2_T3_", "g<A, 0, B, C, B>"),
            ("_ZZN3BoxIiE3getEvQ5SmallIT_EENKUlvE_clEv", "Box<int>::get()::{lambda()#1}::operator()"),
            ("_ZN3BoxIiEF4peekES0_Q5SmallIT_E", "Box<int>::peek[friend]"),
            (
                "_ZZ3oddIiQoorQT__Xnw_S0_EXcldtfL1p_dnS0_EXppfL1p_XppfL1p_XcldtfL1p_4sizeEXnxfL1p_XdcPS0_adfL1p_ELb1EEiS0_ENKUlvE_clEv",
                "odd<int>(int)::{lambda()#1}::operator()",
            ),
            (
                "_ZZ4foldITpTk5SmallJiiEQfraasr3stdE8integralIT_EEiDpS0_ENKUlTk5SmallTniTpTyT_DpT1_E_clIiLi2EJiEEEDaS2_S4_QgtTL0_0_Li1E",
                "fold<int, int>(int, int)::{lambda<Small $T0, int $N1, typename... $T2>($T0, ($T2)...)#1}::operator()<int, 2, int>",
            ),
        ] {
            assert_eq!(demangle(symbol.as_bytes()).as_deref(), Some(name.as_bytes()), "{symbol}");
        }
    }

    /// The last parameter is a `B` if clang made the name, and an `A::a` if GCC did.
    #[test]
    fn a_name_that_two_compilers_mean_differently_is_left_mangled() {
        assert_eq!(demangle(b"_ZZ1hI1AQsrNT_1aE1bEi1B1CS2_ENKUlvE_clEv"), None);
    }

    #[test]
    fn ocaml_has_dots_between_modules_and_operators_in_hex() {
        for (symbol, name) in [
            ("camlStdlib__List__map_34", Some("Stdlib.List.map_34")),
            ("camlShop.total_12@plt", Some("Shop.total_12")),
            ("camlShop__$2b$21_56", Some("Shop.+!_56")),
            ("camlShop___$g1$2", Some("Shop._$g1$2")),
            ("caml_alloc_string", None),
            ("caml", None),
        ] {
            assert_eq!(demangle(symbol.as_bytes()).as_deref(), name.map(str::as_bytes), "{symbol}");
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
