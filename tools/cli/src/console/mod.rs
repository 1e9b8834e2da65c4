//! The console's HTTP server: it serves the viewer to the operator's own browser.

mod guard;
mod routes;

pub use routes::{Followed, router};
