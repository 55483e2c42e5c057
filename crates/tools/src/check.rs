//! `ferf check`.

use std::ffi::OsString;
use std::process::ExitCode;

use ferf_diagnostic::diagnostic;

use crate::shared::command::{Command, Context, Parent, Run};
use crate::shared::failure::{Result, usage};
use crate::shared::flags::Operands;
use crate::shared::flags::prelude::*;
use crate::shared::values;
use crate::version::{FEATURES, feature_line};

flags! {
    struct Common {
        quiet: bool = switch("-q, --quiet", "print nothing, and answer only by the exit status"),
    }
}

flags! {
    struct Flags {
        common: Common = all(),
        operands: Vec<OsString> = operands(),
    }
}

pub const COMMAND: Command = Command {
    name: "check",
    summary: "Say whether ferf has a feature, by perf's name for it",
    action: &Parent::<Common>::ACTION,
    operands: Operands::Words("feature <feature>[,<feature>...]"),
    children: &[&Command {
        name: "check feature",
        summary: "Exit with 0 if ferf has all of these features, and otherwise with 1",
        action: &Run(run),
        operands: Operands::AmongFlags("<feature>[,<feature>...]"),
        ..Command::USUAL
    }],
    examples: &[
        ("Show whether ferf reads DWARF and zstd", "check feature dwarf,zstd"),
        ("Ask in a script, by the name of perf's macro", "check feature -q HAVE_LIBTRACEEVENT"),
    ],
    ..Command::USUAL
};

fn run(cx: &Context, Flags { common, operands }: &Flags) -> Result<ExitCode> {
    let lists = Vec::from_iter(operands.iter().map(|list| list.to_string_lossy()));
    let names = Vec::from_iter(lists.iter().flat_map(|list| values::items(list)));
    let see_list = format!("`{} version --build-options` lists the features", cx.program);
    if names.is_empty() {
        return Err(usage!("`check feature` needs the name of a feature").fix(see_list));
    }
    let mut has_all = true;
    for asked in names {
        let found = FEATURES
            .iter()
            .find(|(name, _, symbol)| name.eq_ignore_ascii_case(asked) || symbol.eq_ignore_ascii_case(asked));
        has_all &= found.is_some_and(|&(_, on, _)| on);
        match found {
            _ if common.quiet => {}
            Some(feature) => cx.print(feature_line(feature))?,
            None => cx.warn(diagnostic!("Unknown feature '{asked}'").fix(see_list.clone())),
        }
    }
    Ok(u8::from(!has_all).into())
}
