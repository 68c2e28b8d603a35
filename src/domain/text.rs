//! Text from outside, and the proof that it has been masked.

use std::{borrow::Cow, collections::BTreeMap, ops::Deref};

/// Rewrites text so that it holds no secret and no control character.
pub trait Redactor {
    fn redact(&self, text: &mut String);

    /// Redacts a value whose name may give it away, such as a label called `password`.
    fn redact_named(&self, name: &str, value: &mut String);

    /// Hears that a search of this field would have gone otherwise on the text as it was logged.
    fn note_hidden_match(&self, _field: &str) {}
}

/// A value that carries text from outside.
pub trait Redact {
    fn redact(&mut self, with: &dyn Redactor);
}

/// Implements [`Redact`] for a struct by listing the fields that carry outside text.
#[macro_export]
macro_rules! redact_fields {
    ($type:ty: $($field:ident),+) => {
        impl $crate::domain::Redact for $type {
            fn redact(&mut self, with: &dyn $crate::domain::Redactor) {
                $($crate::domain::Redact::redact(&mut self.$field, with);)+
            }
        }
    };
}

impl Redact for String {
    fn redact(&mut self, with: &dyn Redactor) {
        with.redact(self);
    }
}

impl<T: Redact> Redact for Vec<T> {
    fn redact(&mut self, with: &dyn Redactor) {
        self.iter_mut().for_each(|item| item.redact(with));
    }
}

impl<T: Redact> Redact for Option<T> {
    fn redact(&mut self, with: &dyn Redactor) {
        self.iter_mut().for_each(|item| item.redact(with));
    }
}

impl Redact for BTreeMap<String, String> {
    fn redact(&mut self, with: &dyn Redactor) {
        let redacted = std::mem::take(self).into_iter().map(|(mut name, mut value)| {
            with.redact_named(&name, &mut value);
            with.redact(&mut name);
            (name, value)
        });
        *self = redacted.collect();
    }
}

/// A value that has been through a [`Redactor`]. Evidence is made from nothing else.
#[derive(Debug, Clone)]
pub struct Masked<T>(T);

impl<T: Redact> Masked<T> {
    pub fn new(mut value: T, with: &dyn Redactor) -> Self {
        value.redact(with);
        Self(value)
    }

    pub fn into_inner(self) -> T {
        self.0
    }

    /// Changes the value with what is already masked, such as dropping or reordering its parts.
    pub fn rearranged(mut self, change: impl FnOnce(&mut T)) -> Self {
        change(&mut self.0);
        self
    }
}

impl<T> Deref for Masked<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

/// Whether a terminal would obey this character, or reorder text around it, instead of showing it.
pub fn is_terminal_control(c: char) -> bool {
    (c.is_control() && c != '\n' && c != '\t')
        || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The text without anything that a terminal would obey.
pub fn inert(text: &str) -> Cow<'_, str> {
    if text.contains(is_terminal_control) {
        text.replace(is_terminal_control, "").into()
    } else {
        text.into()
    }
}

/// At most `limit` characters, the last being `…` when some were cut.
pub fn clip(text: &str, limit: usize) -> Cow<'_, str> {
    let mut cuts = text.char_indices().skip(limit.saturating_sub(1));
    match (cuts.next(), cuts.next()) {
        (Some((cut, _)), Some(_)) => format!("{}…", &text[..cut]).into(),
        _ => text.into(),
    }
}
