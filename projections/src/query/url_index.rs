//! Which runs of requests can have a text in their URL, so that a search need not unseal them all.
//!
//! It tells of sealed text, so it is kept only in memory and in the sealed cache.

use std::{ops::RangeInclusive, sync::Arc};

use base64::{Engine, prelude::BASE64_STANDARD};
use sakshi_journal::Seq;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

const REQUESTS_IN_RUN: usize = 256;
const FILTER_BYTES: usize = 4096;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct UrlIndex {
    closed: Arc<Vec<Arc<Run>>>,
    open: Arc<Run>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Run {
    last: Seq,
    requests: usize,
    /// A Bloom filter of every three bytes in a row of its URLs, in lower case.
    #[serde(serialize_with = "write_filter", deserialize_with = "read_filter")]
    filter: [u8; FILTER_BYTES],
}

impl Default for Run {
    fn default() -> Self {
        Self {
            last: 0,
            requests: 0,
            filter: [0; FILTER_BYTES],
        }
    }
}

fn write_filter<S: Serializer>(filter: &[u8; FILTER_BYTES], out: S) -> Result<S::Ok, S::Error> {
    out.serialize_str(&BASE64_STANDARD.encode(filter))
}

fn read_filter<'de, D: Deserializer<'de>>(source: D) -> Result<[u8; FILTER_BYTES], D::Error> {
    let bytes = BASE64_STANDARD.decode(String::deserialize(source)?);
    let filter = bytes.ok().and_then(|bytes| bytes.try_into().ok());
    filter.ok_or_else(|| D::Error::custom("not a filter"))
}

/// The bits that stand for a text, each as its byte and its value there.
fn bits_of(lower_case: &str) -> impl Iterator<Item = (usize, u8)> {
    lower_case.as_bytes().windows(3).map(|three| {
        let mixed = u32::from_le_bytes([three[0], three[1], three[2], 0]).wrapping_mul(0x9e37_79b1);
        (
            (mixed >> 19) as usize % FILTER_BYTES,
            1 << (mixed >> 16 & 7),
        )
    })
}

impl UrlIndex {
    /// Requests are added in order.
    pub fn add(&mut self, request: Seq, url: &str) {
        let run = Arc::make_mut(&mut self.open);
        for (byte, bit) in bits_of(&url.to_lowercase()) {
            run.filter[byte] |= bit;
        }
        run.last = request;
        run.requests += 1;
        if run.requests == REQUESTS_IN_RUN {
            Arc::make_mut(&mut self.closed).push(std::mem::take(&mut self.open));
        }
    }

    /// The ranges of events outside which no URL has this text, oldest first.
    pub fn ranges_with(&self, lower_case: &str) -> Vec<RangeInclusive<Seq>> {
        let mut ranges = Vec::new();
        let mut first = 0;
        for run in self.closed.iter() {
            if bits_of(lower_case).all(|(byte, bit)| run.filter[byte] & bit != 0) {
                ranges.push(first..=run.last);
            }
            first = run.last + 1;
        }
        ranges.push(first..=Seq::MAX);
        ranges
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_request_is_missed_and_most_runs_are_passed_over_also_after_a_restart() {
        let url = |seq: Seq| format!("https://shop.example/Orders/{}?tab=Ünits", seq * 7919);
        let mut index = UrlIndex::default();
        for seq in 1..=2000 {
            index.add(
                seq,
                &if seq == 700 {
                    "https://shop.example/Rare".into()
                } else {
                    url(seq)
                },
            );
        }
        let index: UrlIndex = serde_json::from_slice(&serde_json::to_vec(&index).unwrap()).unwrap();
        assert_eq!(index.ranges_with("/rare"), [513..=768, 1793..=Seq::MAX]);
        for seq in (1..=2000).filter(|seq| *seq != 700) {
            for text in [&url(seq).to_lowercase()[20..], "ü", ""] {
                assert!(
                    index
                        .ranges_with(text)
                        .iter()
                        .any(|range| range.contains(&seq))
                );
            }
        }
    }
}
