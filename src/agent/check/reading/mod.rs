//! Reads an answer: Markdown into statements, a statement into clauses, a clause into facts.

pub mod amounts;
pub mod clauses;
pub mod figures;
pub mod names;
pub mod statements;
pub mod times;
pub mod tokens;
pub mod words;
