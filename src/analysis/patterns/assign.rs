//! A pattern for each of a list of bare messages.

use super::{
    cluster::{Message, cluster},
    headline::first_line,
    shapes::Shapes,
};

const ROOM: usize = 80_000;
/// Each takes four bytes until the last has been seen.
const MOST_MESSAGES: usize = 1 << 26;

#[derive(Default)]
pub struct Assigner {
    shapes: Shapes,
    /// The first message of each shape.
    examples: Vec<String>,
    /// The shape of each message.
    messages: Vec<u32>,
}

impl Assigner {
    pub fn add(&mut self, message: &str) -> Result<(), String> {
        if self.messages.len() == MOST_MESSAGES {
            return Err(format!("ids are assigned to at most {MOST_MESSAGES} lines; split it"));
        }
        let message = first_line(message);
        let shape = self.shapes.of(0, message, ROOM);
        if shape.is_new {
            self.examples.push(shape.common(message, message.to_owned()));
        }
        self.messages.push(shape.id as u32);
        Ok(())
    }

    /// Patterns are numbered from one, in order of their first message.
    pub fn finish(self) -> impl Iterator<Item = usize> {
        let mut ids = vec![0; self.examples.len()];
        let messages = self.examples.iter().map(|text| Message { text, ..Message::default() });
        for (index, template) in cluster(messages).into_iter().enumerate() {
            template.members.into_iter().for_each(|shape| ids[shape] = index + 1);
        }
        self.messages.into_iter().map(move |shape| ids[shape as usize])
    }
}
