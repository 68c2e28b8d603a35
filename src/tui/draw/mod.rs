//! What every pane draws with.

pub mod markdown;
pub mod scroll;
pub mod surface;
pub mod table;
pub mod text;

pub type Line = ratatui::text::Line<'static>;
pub type Span = ratatui::text::Span<'static>;
