//! JSON and logfmt, flattened to names and values.

use std::fmt::{self, Write};

use serde::de::{
    Deserialize, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor,
    value::SeqAccessDeserializer,
};

use crate::{domain::Fields, mask::names_secret};

/// Reads a JSON object, and says whether it is whole. If not, `fields` has those before the fault.
/// Nested names are joined with dots.
pub fn json(text: &str, name: &mut String, fields: &mut Fields) -> bool {
    fields.clear();
    name.clear();
    let mut reader = serde_json::Deserializer::from_str(text.trim_suffix(','));
    Flatten { name, fields }.deserialize(&mut reader).and_then(|()| reader.end()).is_ok()
}

struct Flatten<'a> {
    name: &'a mut String,
    fields: &'a mut Fields,
}

impl Flatten<'_> {
    fn push_number<E>(self, number: impl fmt::Display) -> Result<(), E> {
        let length = self.name.len();
        let _ = write!(self.name, "{number}");
        self.fields.push(&self.name[..length], &self.name[length..]);
        Ok(())
    }

    fn nested(&mut self) -> Flatten<'_> {
        Flatten { name: self.name, fields: self.fields }
    }
}

impl<'de> DeserializeSeed<'de> for Flatten<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, reader: D) -> Result<(), D::Error> {
        reader.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Flatten<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_str<E>(self, value: &str) -> Result<(), E> {
        // In `{"name":"DB_PASSWORD","value":"..."}`, only the field before shows it for a secret.
        if (self.name.ends_with("value") || self.name.ends_with("Value"))
            && let Some((_, label)) = self.fields.iter().last()
            && names_secret(label)
        {
            self.name.extend([".", label]);
        }
        self.fields.push(self.name, value);
        Ok(())
    }

    fn visit_bool<E>(self, value: bool) -> Result<(), E> {
        self.push_number(value)
    }

    fn visit_u64<E>(self, value: u64) -> Result<(), E> {
        self.push_number(value)
    }

    fn visit_i64<E>(self, value: i64) -> Result<(), E> {
        self.push_number(value)
    }

    fn visit_f64<E>(self, value: f64) -> Result<(), E> {
        self.push_number(value)
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        // A null time says that the event has none, which is more than leaving it out does.
        if self.name == "time" {
            self.fields.push("time", "");
        }
        Ok(())
    }

    /// Items share the list's name, so that a list of passwords is still known for one.
    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<(), A::Error> {
        // journald writes a message with control characters as an array of bytes.
        if self.name == "MESSAGE" {
            let bytes = Vec::<u8>::deserialize(SeqAccessDeserializer::new(items))?;
            self.fields.push(self.name, &String::from_utf8_lossy(&bytes));
            return Ok(());
        }
        let length = self.name.len();
        while items.next_element_seed(self.nested())?.is_some() {
            self.name.truncate(length);
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<(), A::Error> {
        const LONGEST_PREFIX: usize = 256;
        if self.name.len() > LONGEST_PREFIX {
            return Err(serde::de::Error::custom("a name is too long"));
        }
        if !self.name.is_empty() {
            self.name.push('.');
        }
        let length = self.name.len();
        while entries.next_key_seed(Append(self.name))?.is_some() {
            entries.next_value_seed(self.nested())?;
            self.name.truncate(length);
        }
        Ok(())
    }
}

struct Append<'a>(&'a mut String);

impl<'de> DeserializeSeed<'de> for Append<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, reader: D) -> Result<(), D::Error> {
        reader.deserialize_str(self)
    }
}

impl Visitor<'_> for Append<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a name")
    }

    fn visit_str<E>(self, name: &str) -> Result<(), E> {
        self.0.push_str(name);
        Ok(())
    }
}

/// Reads a line made only of `name=value` pairs, two at least.
pub fn logfmt(text: &str, fields: &mut Fields) -> bool {
    fields.clear();
    let (mut rest, mut pairs) = (text, 0);
    while !rest.is_empty() {
        let is_name = |byte: &u8| {
            byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'-' | b'@' | b'/')
        };
        let (name, after) = rest.split_at(rest.bytes().take_while(is_name).count());
        let Some(value) = after.strip_prefix('=').filter(|_| !name.is_empty()) else {
            return false;
        };
        let length = if let Some((length, escaped)) = quoted_length(value) {
            let unescaped = escaped.then(|| serde_json::from_str::<String>(&value[..length]).ok());
            fields.push(name, unescaped.flatten().as_deref().unwrap_or(&value[1..length - 1]));
            length
        } else {
            let length = memchr::memchr(b' ', value.as_bytes()).unwrap_or(value.len());
            fields.push(name, &value[..length]);
            length
        };
        rest = value[length..].trim_ascii_start();
        pairs += 1;
    }
    pairs >= 2
}

/// Reads labelled tab-separated values: `name:value` pairs, starting as an access log's do.
pub fn parse_ltsv(text: &str, fields: &mut Fields) -> bool {
    fields.clear();
    (text.starts_with("time:") || text.starts_with("host:"))
        && text.contains('\t')
        && text.split('\t').all(|pair| {
            let pair = pair.split_once(':');
            pair.inspect(|(name, value)| fields.push(name, value.trim_matches(['[', ']'])))
                .is_some()
        })
}

/// The length of the quoted string that `text` begins with, and whether it holds an escape.
pub fn quoted_length(text: &str) -> Option<(usize, bool)> {
    let bytes = text.as_bytes();
    let (mut at, mut escaped) = (1, false);
    bytes.first().filter(|first| **first == b'"')?;
    loop {
        at += memchr::memchr2(b'"', b'\\', bytes.get(at..)?)?;
        if bytes[at] == b'"' {
            return Some((at + 1, escaped));
        }
        (at, escaped) = (at + 2, true);
    }
}
