//! A subcommand's help and its man page, from its table of flags and its examples.

use roff::{Roff, bold, italic, roman};

use super::{Command, Flag, Takes};

impl Flag {
    /// Its spellings, and what follows them.
    fn synopsis(&self) -> (String, String) {
        let names = match (self.short, self.long) {
            (Some(short), "") => format!("-{short}"),
            (Some(short), long) => format!("-{short}, --{long}"),
            (None, long) => format!("--{long}"),
        };
        let value = match self.takes {
            Takes::Nothing => String::new(),
            Takes::Value(name) => format!(" <{name}>"),
            Takes::Several(name) => format!(" <{name}>..."),
            Takes::Joined(name) => format!("[=<{name}>]"),
            Takes::Maybe(name) => format!(" [<{name}>]"),
        };
        (names, value)
    }

    fn line(&self) -> String {
        const COLUMN: usize = 26;
        let ((names, value), indent) = (self.synopsis(), if self.short.is_some() { 4 } else { 8 });
        let (start, margin) = (format!("{:indent$}{names}{value}", ""), format!("\n{:COLUMN$}", ""));
        let help = self.help.replace('\n', &margin);
        if start.len() + 2 > COLUMN {
            format!("{start}{margin}{help}\n")
        } else {
            format!("{start:COLUMN$}{help}\n")
        }
    }
}

impl Command {
    fn sorted_flags(&self) -> Vec<&'static Flag> {
        let mut flags: Vec<&Flag> = self.all_flags().collect();
        flags.sort_by_key(|flag| {
            (flag.short.is_none(), flag.short.map(|short| short.to_ascii_lowercase()), flag.long)
        });
        flags
    }

    /// What each does, and its words after the program's name.
    pub fn examples(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        let heading = format!("[{}]", self.name);
        let lines = include_str!("examples.txt").lines().skip_while(move |line| *line != heading).skip(1);
        lines.map_while(|line| line.split_once(": "))
    }

    fn usage(&self) -> String {
        format!("{} [<options>] {}", self.name, self.operands.usage()).trim_end().to_owned()
    }

    pub fn help(&self, program: &str) -> String {
        let lines: String = self.sorted_flags().into_iter().map(Flag::line).collect();
        let examples: String =
            self.examples().map(|(what, words)| format!(" {what}:\n    {program} {words}\n\n")).collect();
        format!("\n Usage: {program} {}\n\n {}.\n\n{lines}\n{examples}", self.usage(), self.summary)
    }

    fn describe_flags(&self, page: &mut Roff) {
        for flag in self.sorted_flags() {
            let (names, value) = flag.synopsis();
            page.control("TP", []).text([bold(names), italic(value)]);
            for (number, line) in flag.help.lines().enumerate() {
                if number > 0 { page.control("br", []) } else { &mut *page }.text([roman(line)]);
            }
        }
    }

    /// `within` are its own subcommands.
    pub fn man_page(&self, within: &[&Command]) -> String {
        let mut page = man_heading(&format!("ferf-{}", self.name), self.summary, &self.usage());
        page.control("SH", ["OPTIONS"]);
        page.text([roman("Each long flag has a --no- form, and can be cut to a unique prefix.")]);
        self.describe_flags(&mut page);
        for command in within {
            page.control("SH", [&*command.name.to_uppercase()]);
            page.text([bold("ferf "), roman(command.usage())]).control("PP", []);
            command.describe_flags(page.text([roman(format!("{}.", command.summary))]));
        }
        man_examples(&mut page, self.examples());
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
