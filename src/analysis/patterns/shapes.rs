//! Numbers messages by their shape: the words that are left when the values are taken out.

use std::hash::Hasher;

use foldhash::HashMap;

use super::tokens::{self, Kind, Token};

/// How many shapes that begin alike are told apart before their later words are let go.
const CROWDS: [(usize, u32); 2] = [(3, 2000), (1, 6000)];

#[derive(Default)]
pub struct Shapes {
    ids: HashMap<u64, usize>,
    /// How many shapes begin in each way.
    crowds: HashMap<u64, u32>,
    tokens: Vec<Token>,
}

pub struct Shape<'a> {
    pub id: usize,
    pub key: u64,
    pub is_new: bool,
    /// Set when the shape stands for every message that begins with this many bytes' words.
    pub shared: Option<usize>,
    pub request: Option<&'a str>,
}

impl Shapes {
    /// Past `room` shapes, new ones are known by their first words, and in the end by none.
    pub fn of<'a>(&mut self, family: u64, text: &'a str, room: usize) -> Shape<'a> {
        match self.find(family, text) {
            Ok(shape) => shape,
            Err(request) => self.insert(family, text, room, request),
        }
    }

    /// Returns the known shape of `text`, or else the request id that it names.
    pub fn find<'a>(&mut self, family: u64, text: &'a str) -> Result<Shape<'a>, Option<&'a str>> {
        let request = tokens::split(text, &mut self.tokens);
        let key = hash(family, text, &self.tokens);
        let id = *self.ids.get(&key).ok_or(request)?;
        Ok(Shape { id, key, is_new: false, shared: None, request })
    }

    fn insert<'a>(
        &mut self,
        family: u64,
        text: &str,
        room: usize,
        request: Option<&'a str>,
    ) -> Shape<'a> {
        let mut key = hash(family, text, &self.tokens);
        let mut shared = None;
        for (step, (words, most)) in CROWDS.into_iter().enumerate() {
            let mut places =
                self.tokens.iter().enumerate().filter(|(_, token)| token.kind == Kind::Word);
            let Some((last, token)) = places.nth(words - 1) else { continue };
            let opening = hash(!family, text, &self.tokens[..=last]);
            let crowd = self.crowds.get(&opening).copied().unwrap_or(0);
            if crowd >= most || self.ids.len() >= room + step * room / 8 {
                (key, shared) = (opening, Some(token.end));
            } else {
                self.crowds.insert(opening, crowd + 1);
            }
            if shared.is_some() && self.ids.contains_key(&key) {
                break;
            }
        }
        if self.ids.len() >= room + room / 4 && !self.ids.contains_key(&key) {
            return self.lump(family);
        }
        let (id, is_new) = self.number(key);
        Shape { id, key, is_new, shared, request }
    }

    /// Returns the tokens of the text last looked up.
    pub fn get_tokens(&self) -> &[Token] {
        &self.tokens
    }

    /// The one shape for any message of the family.
    pub fn lump(&mut self, family: u64) -> Shape<'static> {
        let (id, is_new) = self.number(family);
        Shape { id, key: family, is_new, shared: Some(0), request: None }
    }

    /// The id of a key, and whether it has just been given one.
    pub fn number(&mut self, key: u64) -> (usize, bool) {
        let next = self.ids.len();
        let id = *self.ids.entry(key).or_insert(next);
        (id, id == next)
    }
}

fn hash(family: u64, text: &str, tokens: &[Token]) -> u64 {
    let mut hasher = tokens::hasher();
    hasher.write_u64(family);
    tokens::hash_shape(text, tokens, &mut hasher);
    hasher.finish()
}

impl Shape<'_> {
    /// What all of its messages share, given the first of them and that one masked.
    pub fn common(&self, text: &str, masked: String) -> String {
        let Some(end) = self.shared else { return masked };
        let unchanged = text[..end].chars().zip(masked.chars()).take_while(|(was, is)| was == is);
        // The digit is a value, which becomes the wildcard.
        unchanged.map(|(_, kept)| kept).chain(" 0".chars()).collect()
    }
}
