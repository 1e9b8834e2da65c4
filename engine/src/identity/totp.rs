//! One-time codes from a seed (RFC 6238).

use std::{collections::HashMap, time::Duration};

use aws_lc_rs::hmac;
use data_encoding::BASE32_NOPAD;
use sakshi_journal::{Code, Failure, model::Variable};
use url::Url;

pub(crate) struct Seed {
    pub key: Vec<u8>,
    algorithm: hmac::Algorithm,
    digits: u32,
    period_seconds: u64,
}

impl Seed {
    /// Reads base32 as people paste it, or an `otpauth` URI.
    pub fn of(variable: &Variable) -> Result<Self, Failure> {
        Self::parse(variable.value.trim_start_matches('\u{feff}').trim()).map_err(|why| {
            Code::InvalidArgument
                .because(format!("{} is not a seed of one-time codes: {why}.", variable.name))
                .then("The operator can set it to the base32 key that the site shows, or to the otpauth URI of its QR code.")
        })
    }

    fn parse(text: &str) -> Result<Self, &'static str> {
        let given: HashMap<String, String> = match Url::parse(text) {
            Ok(uri)
                if uri.scheme() == "otpauth"
                    && uri
                        .host_str()
                        .is_some_and(|kind| kind.eq_ignore_ascii_case("totp")) =>
            {
                uri.query_pairs()
                    .map(|(name, value)| (name.to_lowercase(), value.into()))
                    .collect()
            }
            Ok(_) => return Err("its URI does not begin with otpauth://totp/"),
            Err(_) => HashMap::from([("secret".into(), text.into())]),
        };
        let setting =
            |name, usual: &str| given.get(name).map_or(usual, String::as_str).to_uppercase();
        let secret = setting("secret", "")
            .replace(|mark: char| mark.is_whitespace() || "-=".contains(mark), "");
        let mut base32 = BASE32_NOPAD.specification();
        base32.check_trailing_bits = false;
        let key = base32
            .encoding()
            .ok()
            .and_then(|base32| base32.decode(secret.as_bytes()).ok());
        let digits = setting("digits", "6")
            .parse()
            .ok()
            .filter(|digits| (6..=9).contains(digits));
        let period = setting("period", "30")
            .parse()
            .ok()
            .filter(|seconds| (1..=120).contains(seconds));
        Ok(Self {
            key: key
                .filter(|key| key.len() >= 8)
                .ok_or("its key is not base32, or is too short")?,
            algorithm: match &*setting("algorithm", "SHA1") {
                "SHA1" => hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY,
                "SHA256" => hmac::HMAC_SHA256,
                "SHA512" => hmac::HMAC_SHA512,
                _ => return Err("its algorithm is not SHA1, SHA256 or SHA512"),
            },
            digits: digits.ok_or("its codes do not have 6 to 9 digits")?,
            period_seconds: period.ok_or("its period is not 1 to 120 seconds")?,
        })
    }

    /// `time` is since 1970.
    pub fn period_at(&self, time: Duration) -> u64 {
        time.as_secs() / self.period_seconds
    }

    pub fn start_of(&self, period: u64) -> Duration {
        Duration::from_secs(period * self.period_seconds)
    }

    pub fn code(&self, period: u64) -> String {
        let tag = hmac::sign(
            &hmac::Key::new(self.algorithm, &self.key),
            &period.to_be_bytes(),
        );
        let tag = tag.as_ref();
        let offset = usize::from(tag[tag.len() - 1] & 15);
        let number = tag[offset..offset + 4]
            .iter()
            .fold(0, |number, byte| number << 8 | u32::from(*byte));
        format!(
            "{:01$}",
            (number & 0x7fff_ffff) % 10u32.pow(self.digits),
            self.digits as usize
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn code(seed: &str, seconds: u64) -> Result<String, &'static str> {
        Seed::parse(seed).map(|seed| seed.code(seed.period_at(Duration::from_secs(seconds))))
    }

    #[test]
    fn codes_are_those_of_the_standard_however_the_seed_is_written() {
        let key = BASE32_NOPAD.encode(b"12345678901234567890");
        let spaced = "gezd gnbv gy3t qojq-gezd gnbv gy3t qojq==\r\n";
        let uri = format!("otpauth://totp/Shop:ann?secret={key}&issuer=Shop&digits=8");
        assert_eq!(code(&key, 59).unwrap(), "287082");
        assert_eq!(code(spaced, 1_111_111_109).unwrap(), "081804");
        assert_eq!(code(&uri, 1_111_111_109).unwrap(), "07081804");
        let key = BASE32_NOPAD.encode(b"12345678901234567890123456789012");
        let uri = format!("otpauth://totp/x?secret={key}&algorithm=sha256&digits=8&period=30");
        assert_eq!(code(&uri, 59).unwrap(), "46119246");
    }

    #[test]
    fn what_is_no_seed_is_refused() {
        for text in [
            "287082",
            "",
            "otpauth://hotp/x?secret=GEZDGNBVGY3TQOJQ",
            "not base 32 at all 189",
        ] {
            assert!(code(text, 0).is_err(), "{text}");
        }
    }
}
