//! The claim check and the blind spots.

mod blind_spots;
mod facts;
mod property;
mod shop;
mod wording;
