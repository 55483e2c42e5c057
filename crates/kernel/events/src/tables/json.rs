//! A table's file. Its values are text that is borrowed, because a CPU's tables have some 200,000 of them.

use std::borrow::Cow;
use std::fmt;
use std::path::Path;

use ferf_diagnostic::{Diagnostic, diagnostic};
use serde::de::{Deserialize, Deserializer, Error, MapAccess, SeqAccess, Visitor};

const MAX_BYTES: u64 = 64 << 20;

pub(crate) fn read(path: &Path) -> Result<String, Diagnostic> {
    let file = path.metadata().map_err(|error| error.to_string())?;
    if !file.is_file() || file.len() > MAX_BYTES {
        return Err(diagnostic!("it is not a file of up to {} MiB", MAX_BYTES >> 20));
    }
    let bytes = std::fs::read(path).map_err(|error| error.to_string())?;
    Ok(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned())
}

#[derive(Clone, Debug)]
pub(crate) enum Json<'a> {
    /// It can also be a number or a truth value, which tables write both ways.
    Text(Cow<'a, str>),
    List(Vec<Json<'a>>),
    Object(Vec<(Json<'a>, Json<'a>)>),
}

/// Reads a number in decimal or hex. Of a list, the first.
pub(crate) fn number(text: &str) -> Option<u64> {
    let first = text.split(',').next()?.trim();
    let hex = first.strip_prefix("0x").or(first.strip_prefix("0X"));
    hex.map_or_else(|| first.parse(), |digits| u64::from_str_radix(digits, 16)).ok()
}

impl<'a> Json<'a> {
    pub fn parse(text: &'a str) -> Result<Json<'a>, Diagnostic> {
        serde_json::from_str(text).map_err(|error| diagnostic!("{error}"))
    }

    /// Returns its text, which is empty for other values and for the words that tables have for nothing.
    pub fn as_text(&self) -> &str {
        match self {
            Json::Text(text) if !["null", "na", "tbd"].contains(&&**text) => text.trim(),
            _ => "",
        }
    }

    pub fn members(&self) -> &[(Json<'a>, Json<'a>)] {
        if let Json::Object(members) = self { members } else { &[] }
    }

    pub fn items(&self) -> &[Json<'a>] {
        if let Json::List(items) = self { items } else { &[] }
    }

    pub fn get(&self, key: &str) -> Option<&Json<'a>> {
        let is_key = |name: &Json| matches!(name, Json::Text(name) if name == key);
        self.members().iter().find(|(name, _)| is_key(name)).map(|(_, value)| value)
    }

    pub fn text(&self, key: &str) -> &str {
        self.get(key).map_or("", Json::as_text)
    }

    pub fn list(&self, key: &str) -> &[Json<'a>] {
        self.get(key).map_or(&[], Json::items)
    }

    /// Returns a member as a number, or 0 if there is none.
    pub fn number(&self, key: &str) -> Result<u64, Diagnostic> {
        match self.text(key) {
            "" => Ok(0),
            text => number(text).ok_or_else(|| diagnostic!("its {key} is `{text}`, which is not a number")),
        }
    }
}

struct Any;

impl<'a> Visitor<'a> for Any {
    type Value = Json<'a>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_borrowed_str<E: Error>(self, text: &'a str) -> Result<Json<'a>, E> {
        Ok(Json::Text(text.into()))
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Json<'a>, E> {
        Ok(Json::Text(text.to_owned().into()))
    }

    fn visit_u64<E: Error>(self, number: u64) -> Result<Json<'a>, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_i64<E: Error>(self, number: i64) -> Result<Json<'a>, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_f64<E: Error>(self, number: f64) -> Result<Json<'a>, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_bool<E: Error>(self, truth: bool) -> Result<Json<'a>, E> {
        self.visit_u64(truth.into())
    }

    fn visit_unit<E: Error>(self) -> Result<Json<'a>, E> {
        self.visit_borrowed_str("")
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut items: A) -> Result<Json<'a>, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose()).collect::<Result<_, _>>().map(Json::List)
    }

    fn visit_map<A: MapAccess<'a>>(self, mut members: A) -> Result<Json<'a>, A::Error> {
        std::iter::from_fn(|| members.next_entry().transpose()).collect::<Result<_, _>>().map(Json::Object)
    }
}

impl<'a> Deserialize<'a> for Json<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Json<'a>, D::Error> {
        deserializer.deserialize_any(Any)
    }
}
