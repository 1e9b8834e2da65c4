//! The ways in which servers read a path.
//!
//! `/app/..%2fadmin` is under `/app` for one server and is `/admin` for the next. So a rule that
//! grants must hold for every reading, and a rule that excludes needs only one.

use percent_encoding::percent_decode;

/// One way in which a server may split a path into segments.
#[derive(Clone, Copy)]
pub(super) struct Reading {
    /// How often escapes are undone before the path is split, as each server of a chain may do.
    decodings: u8,
    backslash_separates: bool,
    /// Servlet containers drop `;parameters`, a second parser stops at a decoded `?`, and Windows
    /// drops final dots and spaces.
    trims_segments: bool,
    merges_slashes: bool,
    resolves_dots: bool,
}

impl Reading {
    pub fn all() -> impl Iterator<Item = Self> {
        (0..3 << 4).map(|bits: u8| Self {
            decodings: bits >> 4,
            backslash_separates: bits & 1 != 0,
            trims_segments: bits & 2 != 0,
            merges_slashes: bits & 4 != 0,
            resolves_dots: bits & 8 != 0,
        })
    }

    /// Whether every reading gives the same segments. That is true of most paths, which then need
    /// only one.
    pub fn all_agree_on(path: &str) -> bool {
        !path.contains(['%', '\\', ';', ' ', '\0'])
            && !path.contains("//")
            && !path.contains("./")
            && !path.ends_with('.')
    }

    pub fn segments(self, path: &str) -> Vec<Vec<u8>> {
        let mut path = path.strip_prefix('/').unwrap_or(path).as_bytes().to_vec();
        for _ in 0..self.decodings {
            path = percent_decode(&path).collect();
        }
        let mut segments = Vec::new();
        for segment in path.split(|&byte| byte == b'/' || self.backslash_separates && byte == b'\\')
        {
            let segment: Vec<u8> = percent_decode(segment).collect();
            let segment = if self.trims_segments {
                trimmed(&segment)
            } else {
                &segment
            };
            match segment {
                b"" if self.merges_slashes => {}
                b"." if self.resolves_dots => {}
                b".." if self.resolves_dots => {
                    segments.pop();
                }
                segment => segments.push(segment.to_vec()),
            }
        }
        segments
    }
}

fn trimmed(segment: &[u8]) -> &[u8] {
    let end = segment
        .iter()
        .position(|byte| b";?#\0".contains(byte))
        .unwrap_or(segment.len());
    let segment = segment[..end].trim_ascii_end();
    segment
        .iter()
        .rposition(|byte| !b". ".contains(byte))
        .map_or(segment, |last| &segment[..=last])
}
