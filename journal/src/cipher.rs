//! XChaCha20-Poly1305 with a random nonce in front.
//!
//! It is ChaCha20-Poly1305 under a key that HChaCha20 derives from the nonce. AWS-LC has only the
//! former, and is much faster at it than the crate that has both.

use aws_lc_rs::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, Nonce, UnboundKey};
use chacha20::{R20, hchacha};

const NONCE_BYTES: usize = 24;

#[derive(Clone, Copy)]
pub(crate) struct Cipher(pub [u8; 32]);

impl Cipher {
    pub fn encrypt(&self, plain: &[u8]) -> Vec<u8> {
        let nonce = crate::keys::random();
        let (key, short_nonce) = self.derive(&nonce);
        let mut sealed = Vec::with_capacity(NONCE_BYTES + plain.len() + key.algorithm().tag_len());
        sealed.extend(nonce);
        sealed.extend(plain);
        let tag = key
            .seal_in_place_separate_tag(short_nonce, Aad::empty(), &mut sealed[NONCE_BYTES..])
            .expect("the input is far below the cipher's limit");
        sealed.extend(tag.as_ref());
        sealed
    }

    /// Absent if it was changed, or is not under this key.
    pub fn decrypt(&self, sealed: &[u8]) -> Option<Vec<u8>> {
        let (nonce, ciphertext) = sealed.split_first_chunk()?;
        let (key, short_nonce) = self.derive(nonce);
        let mut plain = ciphertext.to_vec();
        let opened = key.open_in_place(short_nonce, Aad::empty(), &mut plain);
        let length = opened.ok()?.len();
        plain.truncate(length);
        Some(plain)
    }

    fn derive(&self, nonce: &[u8; NONCE_BYTES]) -> (LessSafeKey, Nonce) {
        let (start, end) = nonce.split_first_chunk::<16>().expect("it is longer");
        let key = hchacha::<R20>(&self.0.into(), start.into());
        let key = UnboundKey::new(&CHACHA20_POLY1305, &key).expect("it has 32 bytes");
        let mut short_nonce = [0; 12];
        short_nonce[4..].copy_from_slice(end);
        (
            LessSafeKey::new(key),
            Nonce::assume_unique_for_key(short_nonce),
        )
    }
}

#[cfg(test)]
mod tests {
    use chacha20poly1305::{KeyInit, XChaCha20Poly1305, aead::Aead};

    use super::*;

    #[test]
    fn it_agrees_with_another_implementation_and_refuses_any_change() {
        let cipher = Cipher(std::array::from_fn(|at| at as u8));
        let other = XChaCha20Poly1305::new(&cipher.0.into());
        for length in [0, 1, 63, 64, 65, 700] {
            let plain: Vec<_> = (0..length).map(|at| at as u8).collect();
            let sealed = cipher.encrypt(&plain);
            let (nonce, ciphertext) = sealed.split_first_chunk::<NONCE_BYTES>().unwrap();
            assert_eq!(other.encrypt(nonce.into(), &plain[..]).unwrap(), ciphertext);
            assert_eq!(cipher.decrypt(&sealed), Some(plain));
            for at in 0..sealed.len() {
                let mut changed = sealed.clone();
                changed[at] ^= 1;
                assert_eq!(cipher.decrypt(&changed), None);
                assert_eq!(cipher.decrypt(&sealed[..at]), None);
            }
        }
    }
}
