//! The projections' guarantees, and the fixtures that they share.

mod decoding;
mod folding;
mod masking;
mod snapshots;

use std::io::Write;

use proptest::test_runner::{Config, RngSeed};
use sakshi_journal::{model::*, *};

use crate::*;

const PLACE: Place = Place {
    context: ContextId(1),
    tab: TabId(2),
};

/// A project in a temporary folder.
struct Recorder {
    journal: Journal,
    project: Project,
    signer: Signer,
    _folder: tempfile::TempDir,
}

impl Recorder {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let (project, signer) = (
            Project::new(folder.path(), None),
            Signer::load(folder.path()).unwrap(),
        );
        let journal =
            Journal::open(&project, || Ok(signer.clone()), Box::new(Folder::default())).unwrap();
        Self {
            journal,
            project,
            signer,
            _folder: folder,
        }
    }

    fn restart(&mut self, fold: impl Fold) {
        self.journal.close();
        self.journal =
            Journal::open(&self.project, || Ok(self.signer.clone()), Box::new(fold)).unwrap();
    }

    fn now(&self) -> Projection {
        tokio::runtime::Builder::new_current_thread()
            .build()
            .unwrap()
            .block_on(self.journal.flush())
            .unwrap();
        Projector::new(self.journal.store().clone(), false)
            .now()
            .unwrap()
    }

    /// Records pieces of a body, and reads them as a response with these headers.
    fn content(
        &self,
        pieces: &[&[u8]],
        media_type: &str,
        coding: &str,
        masker: &Masker,
    ) -> Content {
        let record = |piece: &&[u8]| {
            (
                self.journal
                    .append(Kind::Unparsed {}.holding(piece.to_vec())),
                piece.len() as u64,
            )
        };
        let pieces = pieces.iter().map(record).collect();
        let headers = [
            Header::new("Content-Type", media_type),
            Header::new("Content-Encoding", coding),
        ];
        Content::new(self.now().view(), pieces, &headers, masker.clone())
    }
}

fn request(headers: Vec<Header>) -> Draft {
    let (method, origin, path) = ("POST".to_owned(), "http://shop.test".into(), "/".into());
    let head = RequestHead {
        method: method.clone(),
        url: "http://shop.test/".into(),
        protocol: "HTTP/1.1".into(),
        headers,
    };
    Kind::Request {
        source: Source::Browser,
        context: None,
        action: None,
        method,
        origin,
        path,
        decision: Decision::InScope,
    }
    .sealing(&head)
}

const CODINGS: [&str; 6] = ["identity", "gzip", "deflate", "br", "zstd", "gzip, br"];

fn compress(codings: &str, plain: &[u8]) -> Vec<u8> {
    codings.split(", ").fold(plain.to_vec(), |bytes, coding| {
        let (mut packed, level) = (Vec::new(), flate2::Compression::fast());
        match coding {
            "gzip" => flate2::write::GzEncoder::new(&mut packed, level).write_all(&bytes),
            "deflate" => flate2::write::ZlibEncoder::new(&mut packed, level).write_all(&bytes),
            "raw deflate" => {
                flate2::write::DeflateEncoder::new(&mut packed, level).write_all(&bytes)
            }
            "br" => brotli::CompressorWriter::new(&mut packed, 4096, 1, 16).write_all(&bytes),
            "zstd" => zstd::stream::copy_encode(&bytes[..], &mut packed, 1),
            _ => packed.write_all(&bytes),
        }
        .unwrap();
        packed
    })
}

/// Every slice, each from the `next_offset` of the one before.
fn pages(content: &Content, length: usize) -> impl Iterator<Item = Slice> {
    let next = move |slice: &Slice| {
        slice
            .next_offset
            .map(|offset| content.slice(offset, length))
    };
    std::iter::successors(Some(content.slice(0, length)), next)
}

/// Seeded, so a run can be repeated. `SAKSHI_CASES` and `SAKSHI_SEED` give the long form.
fn cases(usual: u32) -> Config {
    let number = |name| {
        std::env::var(name)
            .ok()
            .and_then(|text| text.parse::<u32>().ok())
    };
    let rng_seed = RngSeed::Fixed(number("SAKSHI_SEED").unwrap_or(1).into());
    let cases = number("SAKSHI_CASES").unwrap_or(usual);
    Config {
        cases,
        rng_seed,
        failure_persistence: None,
        max_shrink_iters: 60,
        ..Config::default()
    }
}
