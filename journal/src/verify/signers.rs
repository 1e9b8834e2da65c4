//! Whose word a record is. Anyone can make a key, so a good signature alone is no pass.

use crate::{Checkpoint, SignerKey};

/// What the verifier knows from outside the project.
#[derive(Default)]
pub struct Expectations {
    pub checkpoint: Option<Checkpoint>,
    pub signers: Vec<SignerKey>,
    pub this_machine: Option<SignerKey>,
}

#[derive(Debug, PartialEq)]
pub enum Attribution {
    /// Every signer is this machine, or was expected.
    Known,
    /// These signers are neither.
    Unknown(Vec<SignerKey>),
    Unsigned,
    /// Signers were named, and none of them has signed.
    NotAsExpected,
}

impl Expectations {
    pub fn attribute(&self, signers: impl IntoIterator<Item = SignerKey>) -> Attribution {
        let mut signers = Vec::from_iter(signers);
        signers.sort_unstable();
        signers.dedup();
        let is_named = |signer: &SignerKey| self.signers.contains(signer);
        let kept = self.checkpoint.as_ref().map(|kept| kept.signer);
        let mut unknown = signers.clone();
        unknown.retain(|key| !is_named(key) && ![kept, self.this_machine].contains(&Some(*key)));
        if !unknown.is_empty() {
            Attribution::Unknown(unknown)
        } else if !self.signers.is_empty() && !signers.iter().any(is_named) {
            Attribution::NotAsExpected
        } else if signers.is_empty() {
            Attribution::Unsigned
        } else {
            Attribution::Known
        }
    }
}
