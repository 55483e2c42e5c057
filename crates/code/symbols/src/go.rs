//! Go's own table, as the source of names and lines for a program that has no other.

use ferf_elf::{FileOffset, Missing};
use ferf_gopclntab::{Function, GoTable, Position};

use crate::{LineRange, NoLine, Object, Scope, Source, Symbolizer, TextId};

impl Symbolizer {
    pub(crate) fn go_table<'a>(&self, object: &'a Object) -> Result<Option<&'a GoTable>, &'a Missing> {
        let Some(Ok(image)) = (object.source == Source::File).then(|| self.image(object)) else {
            return Ok(None);
        };
        let table = object.go_table.get_or_init(|| Ok(GoTable::of(&image.elf)?.map(Box::new)));
        table.as_ref().map(Option::as_deref)
    }

    /// Returns the function at `offset`, and the link-time address of that. DWARF has no answer there for the reason `why`.
    fn go_function<'a>(
        &self,
        object: &'a Object,
        offset: FileOffset,
        why: NoLine,
    ) -> Result<(Function<'a>, u64), NoLine> {
        let (table, address) =
            (self.go_table(object).ok().flatten().ok_or(why)?, self.link_address(object, offset));
        Ok((table.function_at(address).ok_or(NoLine::AtAddress)?, address))
    }

    fn intern_position(&self, position: Position) -> TextId {
        self.intern_line(position.file, position.line)
    }

    pub(crate) fn go_line(&self, object: &Object, offset: FileOffset, why: NoLine) -> Result<TextId, NoLine> {
        let (function, address) = self.go_function(object, offset, why)?;
        Ok(self.intern_position(function.position(address).ok_or(NoLine::AtAddress)?))
    }

    pub(crate) fn go_scopes(
        &self,
        object: &Object,
        offset: FileOffset,
        lines: bool,
        why: NoLine,
    ) -> Result<Vec<Scope>, NoLine> {
        let (function, address) = self.go_function(object, offset, why)?;
        let scope = |scope: ferf_gopclntab::Scope| Scope {
            inlined: scope.inlined.map(|name| self.intern_text(name)),
            line: scope.position.filter(|_| lines).map(|position| self.intern_position(position)),
        };
        Ok(function.scopes(address).into_iter().map(scope).collect())
    }

    /// Returns the lines of the function that starts at `start`.
    pub(crate) fn go_line_ranges(&self, object: &Object, start: FileOffset) -> Vec<LineRange> {
        let found = self.go_function(object, start, NoLine::InObject).ok();
        let Some((function, entry)) = found.filter(|(function, address)| function.entry == *address) else {
            return Vec::new();
        };
        let line_range = |(addresses, position): (std::ops::Range<u64>, Position)| LineRange {
            distances: addresses.start - entry..addresses.end - entry,
            file: position.file.into(),
            line: position.line,
        };
        function.lines().map(line_range).collect()
    }
}
