//! `ferf iostat`, which is `stat --iostat` with the ports as its first operand.

use crate::shared::command::Command;
use crate::shared::failure::{Result, usage};
use crate::shared::flags::{Grammar, Operands, Parsed};

pub const COMMAND: Command = Command {
    name: "iostat",
    summary: "Show the traffic of each PCIe root port of an Intel server",
    operands: Operands::Command("[list | <port>[,<port>...]] [[--] <command>]"),
    children: &[],
    regroup: Some(regroup),
    examples: &[
        ("List the root ports", "iostat list"),
        ("Show the traffic of all ports while a command runs", "iostat -- dd if=/dev/nvme0n1 of=/dev/null"),
        ("Show that of two ports each second", "iostat 0000:17,0000:3a -I 1000"),
    ],
    ..Command::based_on(&crate::stat::COMMAND)
};

fn names_ports(word: &str) -> bool {
    word.contains(':') && word.chars().all(|sign| sign.is_ascii_hexdigit() || ":, ".contains(sign))
}

fn regroup(grammar: &Grammar, mut parsed: Parsed) -> Result<Option<Parsed>> {
    let first = parsed.operands.first().map(|word| word.to_string_lossy().trim().to_ascii_lowercase());
    if let Some(ports) = first.filter(|word| word == "list" || names_ports(word)) {
        let Some(rest) = grammar.parse(&parsed.operands[1..])? else { return Ok(None) };
        parsed.given.push(grammar.give("iostat", ports.into()));
        parsed.given.extend(rest.given);
        parsed.operands = rest.operands;
    }
    let has = |long| parsed.in_force().any(|given| given.on && given.name.is(long));
    if has("compare") {
        return Err(usage!("`iostat` cannot compare two commands").fix("run it once for each"));
    }
    if !has("iostat") {
        parsed.given.push(grammar.give("iostat", Default::default()));
    }
    Ok(Some(parsed))
}
