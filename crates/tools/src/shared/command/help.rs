//! A subcommand's help and its man page, from its flags and its examples.

use roff::{Roff, bold, italic, roman};

use super::Command;
use crate::shared::flags::Flag;

fn help_line(flag: &Flag) -> String {
    const COLUMN: usize = 26;
    let indent = if flag.name.short.is_some() { 4 } else { 8 };
    let (start, margin) =
        (format!("{:indent$}{}{}", "", flag.names(), flag.value()), format!("\n{:COLUMN$}", ""));
    let help = flag.help.replace('\n', &margin);
    if start.len() + 2 > COLUMN {
        format!("{start}{margin}{help}\n")
    } else {
        format!("{start:COLUMN$}{help}\n")
    }
}

impl Command {
    pub fn sorted_flags(&self) -> Vec<Flag> {
        let mut flags: Vec<Flag> = self.grammar().own_flags().cloned().collect();
        flags.sort_by_key(|Flag { name, .. }| {
            (name.short.is_none(), name.short.map(|short| short.to_ascii_lowercase()), name.long)
        });
        flags
    }

    /// Returns those that it does not have from the subcommand that it is based on.
    pub fn added_flags(&self) -> Vec<Flag> {
        let inherited = self.based_on.map_or(Vec::new(), Command::sorted_flags);
        let mut flags = self.sorted_flags();
        flags.retain(|flag| {
            !inherited.iter().any(|other| (other.name, &other.help) == (flag.name, &flag.help))
        });
        flags
    }

    pub fn usage(&self) -> String {
        format!("{} [<options>] {}", self.name, self.operands.usage()).trim_end().to_owned()
    }

    pub fn help(&self, program: &str) -> String {
        let lines: String = self.sorted_flags().iter().map(help_line).collect();
        let examples: String = self
            .examples
            .iter()
            .map(|(what, words)| format!(" {what}:\n    {program} {words}\n\n"))
            .collect();
        format!("\n Usage: {program} {}\n\n {}.\n\n{lines}\n{examples}", self.usage(), self.summary)
    }

    fn describe_flags(&self, page: &mut Roff) {
        if let Some(base) = self.based_on {
            page.text([roman("It has the flags of "), bold(format!("ferf-{}", base.name)), roman("(1).")]);
        }
        for flag in self.added_flags() {
            page.control("TP", []).text([bold(flag.names()), italic(flag.value())]);
            let setting = flag.setting.map(|key| format!("config key: {key}"));
            for (number, line) in flag.help.lines().chain(setting.as_deref()).enumerate() {
                if number > 0 { page.control("br", []) } else { &mut *page }.text([roman(line)]);
            }
        }
    }

    pub fn man_page(&self) -> String {
        let mut page = man_heading(&format!("ferf-{}", self.name), self.summary, &self.usage());
        page.control("SH", ["OPTIONS"]);
        page.text([roman("Each long flag has a --no- form, and can be cut to a unique prefix.")]);
        self.describe_flags(&mut page);
        for command in self.descendants() {
            page.control("SH", [&*command.name.to_uppercase()]);
            page.text([bold("ferf "), roman(command.usage())]).control("PP", []);
            command.describe_flags(page.text([roman(format!("{}.", command.summary))]));
        }
        man_examples(&mut page, self.examples.iter().copied());
        page.control("SH", ["SEE ALSO"]).text([bold("ferf"), roman("(1)")]).render()
    }
}

pub fn man_heading(name: &str, summary: &str, usage: &str) -> Roff {
    let (mut page, source) = (Roff::new(), format!("ferf {}", env!("CARGO_PKG_VERSION")));
    page.control("TH", [&*name.to_uppercase(), "1", "\"\"", &source]).control("ad", ["l"]).control("nh", []);
    page.control("SH", ["NAME"]).text([roman(format!("{name} - {summary}"))]);
    page.control("SH", ["SYNOPSIS"]).text([bold("ferf "), roman(usage)]);
    page
}

pub fn man_examples<'a>(page: &mut Roff, examples: impl Iterator<Item = (&'a str, &'a str)>) {
    page.control("SH", ["EXAMPLES"]);
    for (what, words) in examples {
        page.control("TP", []).text([roman(format!("{what}:"))]).text([bold(format!("ferf {words}"))]);
    }
}
