//! Which part of the record answers a page that is played back.
//!
//! A [`Recording`] lists what pages asked for, and as whom. A [`Player`] keeps the place in it, and
//! chooses each answer. Nothing here is masked, since it goes to a page and not to a person.

mod conversation;
mod likeness;
mod player;
mod recording;
mod remarks;
mod reply;
#[cfg(test)]
mod tests;

pub use conversation::Conversation;
pub use player::{Asking, Choice, Player};
pub use recording::Recording;
pub use remarks::{Fit, Remark, Remarks};
pub use reply::{News, Reply, ReplyBody, ReplyEnd};
