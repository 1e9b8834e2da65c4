//! The secrets known so far, for keeping them out of open envelopes.

use std::sync::Arc;

use parking_lot::RwLock;
use sakshi_projections::Masker;

#[derive(Default)]
pub(crate) struct Secrets(RwLock<(Vec<String>, Arc<Masker>)>);

impl Secrets {
    pub fn new(known: Vec<String>) -> Self {
        let masker = Arc::new(Masker::new(&known));
        Self(RwLock::new((known, masker)))
    }

    /// Returns whether the value is new.
    pub fn learn(&self, value: &str) -> bool {
        let mut known = self.0.write();
        if value.is_empty() || known.0.iter().any(|secret| secret == value) {
            return false;
        }
        known.0.push(value.into());
        known.1 = Arc::new(Masker::new(&known.0));
        true
    }

    pub fn mask(&self, text: &str) -> String {
        self.0.read().1.text(text).into_owned()
    }

    /// The origin and path of a URL, as an open envelope may hold them.
    pub fn open_parts(&self, url: &str) -> (String, String) {
        match url::Url::parse(url) {
            Ok(url) if url.origin().is_tuple() && url.scheme() != "blob" => (
                self.mask(&url.origin().ascii_serialization()),
                self.mask(url.path()),
            ),
            // The "path" of a data: or javascript: URL is content.
            Ok(url) => (format!("{}:", url.scheme()), String::new()),
            Err(_) => Default::default(),
        }
    }
}
