//! A subcommand's help, from its table of flags.

use super::{Command, Flag, Takes};

impl Command {
    pub fn help(&self, program: &str) -> String {
        let mut flags: Vec<&Flag> = self.all_flags().collect();
        flags.sort_by_key(|flag| {
            (flag.short.is_none(), flag.short.map(|short| short.to_ascii_lowercase()), flag.long)
        });
        let lines: String = flags.into_iter().map(line).collect();
        let usage = format!("{program} {} [<options>] {}", self.name, self.operands);
        format!("\n Usage: {}\n\n {}.\n\n{lines}\n", usage.trim_end(), self.summary)
    }
}

fn line(flag: &Flag) -> String {
    const COLUMN: usize = 26;
    let names = match (flag.short, flag.long) {
        (Some(short), "") => format!("-{short}"),
        (Some(short), long) => format!("-{short}, --{long}"),
        (None, long) => format!("    --{long}"),
    };
    let value = match flag.takes {
        Takes::Nothing => String::new(),
        Takes::Value(name) => format!(" <{name}>"),
        Takes::Several(name) => format!(" <{name}>..."),
        Takes::Joined(name) => format!("[=<{name}>]"),
        Takes::Maybe(name) => format!(" [<{name}>]"),
    };
    let (start, margin) = (format!("    {names}{value}"), format!("\n{:COLUMN$}", ""));
    let help = flag.help.replace('\n', &margin);
    if start.len() + 2 > COLUMN {
        format!("{start}{margin}{help}\n")
    } else {
        format!("{start:COLUMN$}{help}\n")
    }
}
