//! The web server of the console, and of a playback.

mod controls;
mod guard;
mod listener;
mod playback;
mod routes;

pub use listener::Listener;
pub use playback::{LookingAround, playback_routes};
pub use routes::{Followed, console_routes};
