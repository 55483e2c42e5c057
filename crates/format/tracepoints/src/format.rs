//! A tracefs `format` file.

use std::sync::OnceLock;

use ferf_abi::Endian;

use crate::field::Payload;
use crate::print::Program;
use crate::{Field, Kernel, Machine, Unsupported, limits};

impl Machine {
    /// Takes the size of a `long` from tracefs's `header_page`, because a 32-bit recorder can run on a 64-bit
    /// kernel. Without that, it is this machine's.
    pub fn of(endian: Endian, header_page: &str) -> Machine {
        let assumed = Machine { endian, wide: usize::BITS == 64 };
        let mut fields = header_page.lines().filter_map(|line| Field::parse(line, assumed));
        fields
            .find(|field| field.name == "commit")
            .map_or(assumed, |commit| Machine { endian, wide: commit.size == 8 })
    }
}

/// A `Format` holds one tracepoint's fields, and how to print them.
#[derive(Debug)]
pub struct Format {
    pub name: String,
    /// It is the `config` of the events that sample it.
    pub id: u64,
    pub fields: Vec<Field>,
    pub(crate) machine: Machine,
    source: String,
    program: OnceLock<Program>,
}

fn labelled<'a>(text: &'a str, label: &str) -> Option<&'a str> {
    text.lines().find_map(|line| line.strip_prefix(label)).map(str::trim)
}

impl Format {
    /// Returns the id in a format's text, found without parsing the rest.
    pub fn id_in(text: &str) -> Option<u64> {
        labelled(text, "ID:")?.parse().ok()
    }

    /// Returns `None` for a text without a name or an id. A line that is no field is passed over.
    pub fn parse(text: &str, machine: Machine) -> Option<Format> {
        let (head, source) = text.split_once("\nprint fmt:").unwrap_or((text, ""));
        Some(Format {
            name: labelled(head, "name:")?.to_owned(),
            id: Format::id_in(head)?,
            fields: head
                .lines()
                .filter_map(|line| Field::parse(line, machine))
                .take(limits::FIELDS)
                .collect(),
            machine,
            source: source.trim().to_owned(),
            program: OnceLock::new(),
        })
    }

    /// Returns the fields that are not common to all tracepoints, with their indices.
    pub fn own_fields(&self) -> impl Iterator<Item = (usize, &Field)> {
        self.fields.iter().enumerate().filter(|(_, field)| !field.is_common())
    }

    #[inline]
    fn program(&self) -> &Program {
        self.program.get_or_init(|| Program::compile(&self.source, &self.fields, self.machine))
    }

    /// Returns why [`Self::print`] gives pairs, if it does.
    pub fn unsupported(&self) -> Option<&Unsupported> {
        self.program().unsupported.as_ref()
    }

    /// Appends a payload as the print format says. The only control characters in the text are the tabs and
    /// newlines of the print format itself.
    #[inline]
    pub fn print(&self, out: &mut Vec<u8>, bytes: &[u8], kernel: &mut dyn Kernel) {
        self.program().print(out, Payload { bytes, machine: self.machine }, kernel);
    }

    /// Appends `name=value` for each of [`Self::own_fields`], with raw values.
    pub fn print_pairs(&self, out: &mut Vec<u8>, bytes: &[u8], kernel: &mut dyn Kernel) {
        self.program().print_pairs(out, Payload { bytes, machine: self.machine }, kernel);
    }

    /// Appends the word that [`Self::print`] puts after the field's name and `=`. If there is none, or with
    /// `raw`, it appends the value that the field itself has, with no flags or states spelled out.
    pub fn print_field(
        &self,
        out: &mut Vec<u8>,
        bytes: &[u8],
        field: usize,
        raw: bool,
        kernel: &mut dyn Kernel,
    ) {
        self.program().print_field(out, Payload { bytes, machine: self.machine }, field, raw, kernel);
    }
}
