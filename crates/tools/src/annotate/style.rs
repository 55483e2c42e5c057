//! The flags of the subcommands that annotate code, and what they have to say afterwards.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use ferf_diagnostic::{Diagnostic, Sink, diagnostic};

use crate::annotate::analysis::{Basis, NoCode, Note, Options, Syntax};
use crate::annotate::text::{Figure, Labelled, Style, cause_and_fix};
use crate::shared::failure::Result;
use crate::shared::flags::prelude::*;
use crate::shared::reading::listed;
use crate::shared::source_files::check_prefix;
use crate::shared::values;

flags! {
    pub struct Flags {
        source: Option<bool> =
            switch("--source", "show source lines among the instructions (the default, but for --stdio2)"),
        asm_raw: bool = switch("--asm-raw", "show the instructions' bytes"),
        disassembler_style: Option<Syntax> = value(
            "-M, --disassembler-style <att|intel>",
            "the syntax of x86 instructions (default: att)",
            |text| values::one_of(text, &[("att", Syntax::Att), ("intel", Syntax::Intel)]),
        )
        .setting("annotate.disassembler_style"),
        percent_type: Option<Basis> = value(
            "--percent-type <type>",
            "local-period (the default), local-hits, global-period or global-hits",
            basis,
        ),
        prefix: Option<PathBuf> =
            raw("--prefix <directory>", "look for the source files under this directory"),
        prefix_strip: Option<usize> =
            value("--prefix-strip <n>", "leave out their first n directories", values::integer),
        objdump: Option<PathBuf> = raw("--objdump <path>", "not run: ferf disassembles code itself"),
        hide_src_code: Option<bool> = setting("annotate.hide_src_code", values::boolean),
        show_nr_samples: Option<bool> = setting("annotate.show_nr_samples", values::boolean),
        show_total_period: Option<bool> = setting("annotate.show_total_period", values::boolean),
        use_offset: Option<bool> = setting("annotate.use_offset", values::boolean),
        offset_level: Option<u8> = setting("annotate.offset_level", values::integer),
        show_linenr: Option<bool> = setting("annotate.show_linenr", values::boolean),
        show_nr_jumps: Option<bool> = setting("annotate.show_nr_jumps", values::boolean),
        jump_arrows: Option<bool> = setting("annotate.jump_arrows", values::boolean),
    }
}

/// The two words can come in either order.
fn basis(text: &str) -> Result<Basis, Diagnostic> {
    let text = text.to_ascii_lowercase();
    let mut words: Vec<_> = text.split(['-', ' ']).filter(|word| !word.is_empty()).collect();
    words.sort_by_key(|word| !matches!(*word, "local" | "global"));
    match words[..] {
        [whole @ ("local" | "global"), unit @ ("period" | "hits")] => {
            Ok(Basis { global: whole == "global", hits: unit == "hits" })
        }
        _ => Err("expected local-period, local-hits, global-period or global-hits".into()),
    }
}

/// The options read the sources even if the style hides them.
pub fn settings(flags: &Flags) -> Result<(Options, Style)> {
    let (prefix, strip) = (flags.prefix.clone(), flags.prefix_strip);
    check_prefix(prefix.as_deref(), strip)?;
    let style = Style {
        figure: match (flags.show_nr_samples, flags.show_total_period) {
            (Some(true), _) => Figure::Samples,
            (_, Some(true)) => Figure::Period,
            _ => Figure::Percent,
        },
        basis: flags.percent_type.unwrap_or_default(),
        hide_source: flags.source.map_or(flags.hide_src_code == Some(true), |shown| !shown),
        raw: flags.asm_raw,
        addresses: flags.use_offset == Some(false),
        labelled: match flags.offset_level {
            None | Some(..=1) => Labelled::Destinations,
            Some(2) => Labelled::AlsoCalls,
            Some(_) => Labelled::All,
        },
        line_numbers: flags.show_linenr == Some(true),
        arrivals: flags.show_nr_jumps == Some(true),
        hide_arrows: flags.jump_arrows == Some(false),
        ..Style::default()
    };
    let syntax = flags.disassembler_style.unwrap_or_default();
    Ok((Options { syntax, prefix, strip: strip.unwrap_or(0), ..Options::default() }, style))
}

/// This collects what was lacking for all the functions of a run, so that each cause is said once.
#[derive(Default)]
pub struct AnnotationProblems {
    pub notes: BTreeSet<Note>,
    /// It lists the functions, by their object, the cause and its fix.
    code: BTreeMap<(String, String, &'static str), Vec<String>>,
}

impl AnnotationProblems {
    pub fn no_code(&mut self, object: &[u8], function: &[u8], why: &NoCode) {
        let [object, function] = [object, function].map(crate::shared::text::shown);
        self.code.entry((object, why.to_string(), why.fix())).or_default().push(function);
    }

    pub fn warn(&self, sink: &dyn Sink, verbose: bool) {
        for ((object, cause, fix), functions) in &self.code {
            sink.warn(
                diagnostic!("cannot annotate {} in {object}: {cause}", listed(functions.iter(), verbose))
                    .fix(*fix),
            );
        }
        let notes: Vec<_> = self.notes.iter().map(cause_and_fix).collect();
        for alike in notes.chunk_by(|a, b| a.1 == b.1) {
            let files = alike
                .iter()
                .map(|(file, ..)| crate::shared::text::shown(file.as_os_str().as_encoded_bytes()));
            sink.warn(diagnostic!("{}: {}", listed(files, verbose), alike[0].1).fix(alike[0].2));
        }
    }
}
