//! What an annotation is to have.

use super::Syntax;
use std::path::PathBuf;

#[derive(Clone, Debug)]
pub struct Options {
    pub syntax: Syntax,
    /// It says whether to read source files.
    pub source: bool,
    /// It is true if instructions need their [`Instruction::line`] even without those.
    pub lines: bool,
    /// It is true if instructions say which types they access.
    pub types: bool,
    /// It is the directory of the sources.
    pub prefix: Option<PathBuf>,
    /// It says how many leading directories `prefix` stands for.
    pub strip: usize,
}

impl Default for Options {
    fn default() -> Options {
        Options { syntax: Syntax::Att, source: true, lines: false, types: false, prefix: None, strip: 0 }
    }
}
