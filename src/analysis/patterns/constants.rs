//! Tracks the values that are equal in every line of a shape, so that its template keeps them.

use super::tokens::{Kind, Token};

const MAX_VALUE_BYTES: usize = 64;

#[derive(Debug, Clone)]
struct Constant {
    token_index: usize,
    /// The whole value, or the `:port` suffix of an address whose host varies.
    text: String,
}

#[derive(Debug, Clone, Default)]
pub(super) struct Constants(Vec<Constant>);

impl Constants {
    pub fn new(text: &str, tokens: &[Token]) -> Self {
        let values = tokens.iter().enumerate().filter(|(_, token)| {
            token.kind == Kind::Value && token.end - token.start <= MAX_VALUE_BYTES
        });
        let create_constant = |(token_index, token): (usize, &Token)| Constant {
            token_index,
            text: text[token.start..token.end].to_owned(),
        };
        Self(values.map(create_constant).collect())
    }

    /// Drops the constants that differ in this line.
    pub fn update(&mut self, text: &str, tokens: &[Token]) {
        self.intersect(|index| tokens.get(index).map(|token| &text[token.start..token.end]));
    }

    pub fn merge(&mut self, other: &Self) {
        self.intersect(|index| other.get(index));
    }

    pub fn get(&self, token_index: usize) -> Option<&str> {
        let constant = self.0.iter().find(|constant| constant.token_index == token_index)?;
        Some(&constant.text)
    }

    fn intersect<'a>(&mut self, get_value: impl Fn(usize) -> Option<&'a str>) {
        self.0.retain_mut(|constant| {
            let value = get_value(constant.token_index);
            if constant.text.starts_with(':') {
                let port = constant.text.bytes().rev();
                return value.is_some_and(|value| value.bytes().rev().take(port.len()).eq(port));
            }
            let common = value.and_then(|value| find_common_part(value, &constant.text));
            if let Some(common) = common.filter(|common| common.len() < constant.text.len()) {
                common.clone_into(&mut constant.text);
            }
            common.is_some()
        });
    }
}

/// Returns `value` if it equals `other`, else the `:port` suffix that both addresses have.
pub(super) fn find_common_part<'a>(value: &'a str, other: &str) -> Option<&'a str> {
    if value == other {
        return Some(value);
    }
    let (host, port) = value.split_at(value.rfind(':')?);
    let is_address = host.is_empty() || !host.contains([':', ' ']) && host.contains(['.', '-']);
    (is_address && other.ends_with(port)).then_some(port)
}
