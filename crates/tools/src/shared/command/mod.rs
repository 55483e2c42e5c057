//! The tree of subcommands, and what a subcommand is given to run with.

mod context;
pub mod help;

use std::ffi::OsString;
use std::marker::PhantomData;
use std::process::ExitCode;

pub use context::{Context, Globals};

use crate::shared::failure::{Failure, Result, failure, usage};
use crate::shared::flags::{Flag, FlagSet, Given, Grammar, Name, Operands, Parsed};
use crate::shared::values;

/// A `Regroup` turns operands into uses of flags. It returns `None` when they ask for help.
type Regroup = fn(&Grammar, Parsed) -> Result<Option<Parsed>>;

pub struct Command {
    /// A nested subcommand's name starts with its parent's, as in `sched latency`.
    pub name: &'static str,
    pub summary: &'static str,
    pub action: &'static dyn Action,
    pub operands: Operands,
    /// Each has what it does, and its words after the program's name.
    pub examples: &'static [(&'static str, &'static str)],
    /// These flags of perf's are refused by name until ferf has them. They are words of the form `long` or `s:long`.
    pub absent: &'static str,
    /// It is true if the subcommand's output on a terminal goes through the pager.
    pub paged: bool,
    /// Only `config` goes without the settings in force, because it reads the files that its flags name.
    pub uses_config: bool,
    /// The first operand chooses among these.
    pub children: &'static [&'static Command],
    /// A child can be named by this many of its first letters.
    pub min_letters: usize,
    /// It says what becomes of a flag that stood before this child's name: it is kept, dropped or refused.
    pub inherits: fn(Name) -> Result<bool>,
    /// It has that one's flags too, which its man page so does not repeat.
    pub based_on: Option<&'static Command>,
    pub regroup: Option<Regroup>,
}

/// An `Action` is a subcommand's flags, and what it does with them.
pub trait Action: Sync {
    fn flags(&self) -> Vec<Flag>;

    /// Returns `None` if only the subcommand's children do something.
    fn run(&self, cx: &Context, parsed: &Parsed) -> Option<Result<ExitCode>>;
}

/// `Run` calls a function with the flags that it declares as its parameter.
pub struct Run<F>(pub fn(&Context, &F) -> Result<ExitCode>);

impl<F: FlagSet> Action for Run<F> {
    fn flags(&self) -> Vec<Flag> {
        F::table().flags()
    }

    fn run(&self, cx: &Context, parsed: &Parsed) -> Option<Result<ExitCode>> {
        let mut flags = F::default();
        let filled = F::table().fill(&mut flags, parsed, &cx.config, cx);
        Some(filled.and_then(|()| self.0(cx, &flags)))
    }
}

/// A `Parent` takes the flags of `F`, and only passes them on to a child.
pub struct Parent<F>(PhantomData<fn(F)>);

impl<F> Parent<F> {
    pub const ACTION: Parent<F> = Parent(PhantomData);
}

impl<F: FlagSet> Action for Parent<F> {
    fn flags(&self) -> Vec<Flag> {
        F::table().flags()
    }

    fn run(&self, _: &Context, _: &Parsed) -> Option<Result<ExitCode>> {
        None
    }
}

/// A `Request` is what the words after a subcommand's name ask for.
pub enum Request {
    Run(&'static Command, Parsed),
    Help(&'static Command),
    /// The words are `--list-cmds` or `--list-opts`, which perf's own completion script uses.
    List(Vec<String>),
}

impl Command {
    /// This has the usual values, for the fields that a declaration leaves out.
    pub const USUAL: Command = Command {
        name: "",
        summary: "",
        action: &Parent::<()>::ACTION,
        operands: Operands::None,
        examples: &[],
        absent: "",
        paged: false,
        uses_config: true,
        children: &[],
        min_letters: 3,
        inherits: |_| Ok(true),
        based_on: None,
        regroup: None,
    };

    /// Makes the fields of a child that has another subcommand's flags and operands.
    pub const fn based_on(base: &'static Command) -> Command {
        Command { based_on: Some(base), examples: &[], ..*base }
    }

    pub fn grammar(&self) -> Grammar {
        Grammar::new(self.name, self.action.flags(), self.absent, self.operands)
    }

    /// Returns the word that chooses it.
    pub fn word(&self) -> &'static str {
        self.name.rsplit(' ').next().unwrap_or(self.name)
    }

    /// Returns its children, each followed by its own.
    pub fn descendants(&self) -> Vec<&'static Command> {
        self.children.iter().flat_map(|&child| [child].into_iter().chain(child.descendants())).collect()
    }

    fn child(&self, word: &str) -> Option<&'static Command> {
        let words: Vec<_> = self.children.iter().map(|&child| (child.word(), child)).collect();
        values::word(word, &words).filter(|child| word.len() >= child.min_letters.min(child.word().len()))
    }

    fn no_such_child(&self, word: &str) -> Failure {
        let words: Vec<_> = self.children.iter().map(|child| child.word()).collect();
        match word {
            "" => usage!("`{}` needs a subcommand", self.name),
            _ => usage!("`{}` has no subcommand '{word}'", self.name),
        }
        .fix(format!("give one of {}", words.join(", ")))
    }

    /// Follows `words` down the tree. The flags before a child's name count as its own.
    pub fn resolve(&'static self, words: &[OsString]) -> Result<Request> {
        self.resolve_after(Vec::new(), words)
    }

    fn resolve_after(&'static self, before: Vec<Given>, words: &[OsString]) -> Result<Request> {
        let grammar = self.grammar();
        match words {
            [word] if word == "--list-cmds" => {
                return Ok(Request::List(
                    self.children.iter().map(|child| child.word().to_owned()).collect(),
                ));
            }
            [word] if word == "--list-opts" => {
                let longs = grammar.own_flags().map(|flag| flag.name.long).filter(|long| !long.is_empty());
                return Ok(Request::List(longs.map(|long| format!("--{long}")).collect()));
            }
            _ => {}
        }
        let Some(mut parsed) = grammar.parse(words)? else { return Ok(Request::Help(self)) };
        let mut inherited = Vec::new();
        for given in before {
            if (self.inherits)(given.name)? {
                grammar.inherit(given, &mut inherited)?;
            }
        }
        parsed.given.splice(..0, inherited);
        if let Some(regroup) = self.regroup {
            let Some(regrouped) = regroup(&grammar, parsed)? else { return Ok(Request::Help(self)) };
            parsed = regrouped;
        }
        let word = parsed.operands.first().map(|word| word.to_string_lossy().trim().to_owned());
        match word.filter(|_| !self.children.is_empty()).map(|word| self.child(&word).ok_or(word)) {
            Some(Ok(child)) => child.resolve_after(parsed.given, &parsed.operands[1..]),
            Some(Err(word)) if !matches!(self.operands, Operands::Command(_)) => {
                Err(self.no_such_child(&word))
            }
            _ => Ok(Request::Run(self, parsed)),
        }
    }

    pub fn run(&self, cx: &Context, parsed: &Parsed) -> Result<ExitCode> {
        self.action.run(cx, parsed).unwrap_or_else(|| Err(self.no_such_child("")))
    }
}

/// Finds a subcommand among `commands`. As in perf, the status for an unknown one is 1.
pub fn find(commands: &[&'static Command], program: &str, name: &str) -> Result<&'static Command> {
    commands.iter().copied().find(|command| command.name == name).ok_or_else(|| {
        let near = commands.iter().filter(|command| strsim::damerau_levenshtein(command.name, name) <= 2);
        let near: Vec<_> = near.map(|command| format!("`{}`", command.name)).collect();
        let fix =
            if near.is_empty() { String::new() } else { format!("did you mean {}?", near.join(" or ")) };
        let unknown = failure!("{program}: '{name}' is not a {program}-command. See '{program} --help'.");
        unknown.fix(fix).verbatim().with_status(1)
    })
}
