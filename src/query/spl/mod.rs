//! The part of SPL that `docs/spl.md` describes. A query is parsed once into a tree, which runs
//! here or is translated for a server.

mod aggregate;
mod best;
mod commands;
mod expression;
mod filter;
mod hints;
mod lexer;
mod measure;
mod parser;
mod row;
mod run;
mod tree;
mod value;

pub use best::Best;
pub use expression::Expression;
pub use hints::Vocabulary;
pub use lexer::SyntaxError;
pub use parser::parse;
pub use row::Row;
pub use run::{Answer, Output, Run};
pub use tree::*;
pub use value::number;
