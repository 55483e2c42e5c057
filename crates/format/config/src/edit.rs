//! Changing one value in a file's text.

use ferf_diagnostic::Diagnostic;

use crate::syntax::{is_name_byte, parse};

/// This is a name that can be written to a file: `section.key` or `section.subsection.key`.
pub struct Name {
    section: String,
    key: String,
}

impl Name {
    pub fn new(text: &str) -> Result<Name, Diagnostic> {
        let Some((section, key)) = text.rsplit_once('.').filter(|_| !text.starts_with('.')) else {
            return Err("does not contain a section name".into());
        };
        if key.is_empty() {
            return Err("does not contain a variable name".into());
        }
        if !text.bytes().all(is_name_byte) || !key.starts_with(|first: char| first.is_ascii_alphabetic()) {
            return Err(
                "can have only letters, digits, - and _ in its name, and its key must start with a letter"
                    .into(),
            );
        }
        Ok(Name { section: section.to_ascii_lowercase(), key: key.to_ascii_lowercase() })
    }
}

/// Returns `value` as it must be written to be read back.
fn spelled(value: &[u8]) -> Vec<u8> {
    let plain = value.split(|&byte| byte == b' ').all(|word| !word.is_empty())
        && !value.iter().any(|byte| b"#;".contains(byte) || byte.is_ascii_control());
    let quote: &[u8] = if plain { b"" } else { b"\"" };
    let escaped = value.iter().flat_map(|byte| match byte {
        b'\n' => b"\\n",
        b'\t' => b"\\t",
        b'"' => b"\\\"",
        b'\\' => b"\\\\",
        byte => std::slice::from_ref(byte),
    });
    quote.iter().chain(escaped).chain(quote).copied().collect()
}

/// Replaces the value that is in force, or else adds a line to the name's section.
pub(crate) fn set(text: &mut Vec<u8>, Name { section, key }: &Name, value: &[u8]) {
    let (parsed, name) = (parse(text), format!("{section}.{key}"));
    let assigned = [b" = ", &spelled(value)[..]].concat();
    if let Some(old) = parsed.assignments.iter().rfind(|old| old.name.eq_ignore_ascii_case(&name)) {
        text.splice(old.span.clone(), assigned);
        return;
    }
    let newline = if text.windows(2).any(|pair| pair == b"\r\n") { "\r\n" } else { "\n" };
    let end = parsed
        .sections
        .iter()
        .rfind(|(other, _)| other.eq_ignore_ascii_case(section))
        .and_then(|found| found.1);
    // A last line that ends in a backslash would take the new one in.
    let at = end.unwrap_or(text.len());
    let before = &text[..at];
    let breaks = usize::from(!before.is_empty() && !before.ends_with(b"\n"))
        + usize::from(before.trim_ascii_end().ends_with(b"\\"));
    let header = if end.is_none() { format!("[{section}]{newline}") } else { String::new() };
    let start = format!("{}{header}\t{key}", newline.repeat(breaks));
    text.splice(at..at, [start.as_bytes(), &assigned, newline.as_bytes()].concat());
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;

    use super::*;

    fn after(text: &str, name: &str, value: &str) -> String {
        let mut text = text.as_bytes().to_vec();
        set(&mut text, &Name::new(name).unwrap(), value.as_bytes());
        String::from_utf8(text).unwrap()
    }

    #[test]
    fn only_the_value_changes() {
        let text = "# mine\r\n[A]\r\n  B=1 ; why\r\n\r\n# next\r\n[c]\r\nd";
        assert_eq!(after(text, "a.b", "2"), text.replace("B=1", "B = 2"));
        assert_eq!(after(text, "a.e", "x#"), text.replace("why\r\n", "why\r\n\te = \"x#\"\r\n"));
        assert_eq!(after(text, "c.d", "no"), format!("{text} = no"));
        assert_eq!(after(text, "f.g.h", "1"), format!("{text}\r\n[f.g]\r\n\th = 1\r\n"));
    }

    fn values(text: &[u8]) -> BTreeMap<String, Vec<u8>> {
        parse(text).assignments.into_iter().map(|found| (found.name, found.value)).collect()
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 4000, failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn any_value_is_read_back_from_any_text_and_no_other_changes(
            text in r#"(\[a\]|\[c\]|\n|\n|\r\n|b|b=|d = |[ "\\#;\[x]){0,14}\n"#,
            value in r#"[ -~\t\r\né]{1,6}"#,
        ) {
            let mut expected = values(text.as_bytes());
            expected.insert("a.b".to_owned(), value.clone().into_bytes());
            prop_assert_eq!(values(after(&text, "a.b", &value).as_bytes()), expected);
        }
    }
}
