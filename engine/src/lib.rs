mod proxy;
mod scope;
mod secrets;

pub use proxy::{Policy, WireSettings, new_authority};
pub use scope::Rule;
