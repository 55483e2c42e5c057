//! The flags of the subcommands that annotate code, and what they have to say afterwards.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};

use super::names::listed;
use crate::annotate::analysis::{Basis, NoCode, Note, Options};
use crate::annotate::text::{Style, cause_and_fix};
use crate::flags::{Arguments, Flag, switch, valued};
use crate::shared::failure::usage;
use crate::shared::terminal::warn;
use crate::shared::{config, values};

pub const FLAGS: &[Flag] = &[
    switch(' ', "source", "show source lines among the instructions (the default, but for --stdio2)"),
    switch(' ', "asm-raw", "show the instructions' bytes"),
    valued('M', "disassembler-style", "att|intel", "the syntax of x86 instructions (default: att)"),
    valued(
        ' ',
        "percent-type",
        "type",
        "local-period (the default), local-hits, global-period or global-hits",
    ),
    valued(' ', "prefix", "directory", "look for the source files under this directory"),
    valued(' ', "prefix-strip", "n", "leave out their first n directories"),
];

/// The two words can come in either order.
fn basis(text: &str) -> Result<Basis, String> {
    let text = text.to_ascii_lowercase();
    let mut words: Vec<_> = text.split(['-', ' ']).filter(|word| !word.is_empty()).collect();
    words.sort_by_key(|word| !matches!(*word, "local" | "global"));
    match words[..] {
        [whole @ ("local" | "global"), unit @ ("period" | "hits")] => {
            Ok(Basis { global: whole == "global", hits: unit == "hits" })
        }
        _ => Err("expected local-period, local-hits, global-period or global-hits".to_owned()),
    }
}

/// From [`FLAGS`] and the config files. The options read the sources even if the style hides them.
pub fn settings(arguments: &Arguments) -> Result<(Options, Style)> {
    let (prefix, strip) = (arguments.path("prefix"), arguments.read("prefix-strip", values::integer)?);
    match &prefix {
        None if strip.is_some() => return Err(usage!("--prefix-strip requires --prefix")),
        Some(prefix) if !prefix.is_dir() => {
            bail!(
                "--prefix {} is not a directory\n   fix: name the one that holds the sources",
                prefix.display()
            )
        }
        _ => {}
    }
    let (syntax, style) = config::annotation::read();
    let syntax = arguments.read("disassembler-style", config::annotation::syntax)?.unwrap_or(syntax);
    let style = Style {
        basis: arguments.read("percent-type", basis)?.unwrap_or_default(),
        hide_source: arguments.choice("source").map_or(style.hide_source, |shown| !shown),
        raw: arguments.on("asm-raw"),
        ..style
    };
    Ok((Options { syntax, prefix, strip: strip.unwrap_or(0), ..Options::default() }, style))
}

/// What was lacking for all the functions of a run, so that each cause is said once.
#[derive(Default)]
pub struct Lacks {
    pub notes: BTreeSet<Note>,
    /// The functions, by their object, the cause and its fix.
    code: BTreeMap<(String, String, &'static str), Vec<String>>,
}

impl Lacks {
    pub fn no_code(&mut self, object: &[u8], function: &[u8], why: &NoCode) {
        let [object, function] = [object, function].map(crate::shared::text::shown);
        self.code.entry((object, why.to_string(), why.fix())).or_default().push(function);
    }

    pub fn warn(&self, verbose: bool) {
        for ((object, cause, fix), functions) in &self.code {
            warn(format!(
                "cannot annotate {} in {object}: {cause}\n   fix: {fix}",
                listed(functions.iter(), verbose)
            ));
        }
        let notes: Vec<_> = self.notes.iter().map(cause_and_fix).collect();
        for alike in notes.chunk_by(|a, b| a.1 == b.1) {
            let files = alike
                .iter()
                .map(|(file, ..)| crate::shared::text::shown(file.as_os_str().as_encoded_bytes()));
            warn(format!("{}: {}\n   fix: {}", listed(files, verbose), alike[0].1, alike[0].2));
        }
    }
}
