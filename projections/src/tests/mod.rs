//! The projections' guarantees, and the fixtures that they share.

mod credentials;
mod decoding;
mod fields;
mod folding;
mod masking;
mod registry;
mod snapshots;
mod verdicts;

use std::{io::Write, sync::Arc};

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
        let journal = Journal::open(
            &project,
            || Ok(signer.clone()),
            Box::new(Indexer::default()),
        )
        .unwrap();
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

    /// A project in which these secrets have been typed.
    fn knowing(secrets: &[&str]) -> Self {
        let recorder = Self::new();
        for secret in secrets {
            recorder.type_secret(secret);
        }
        recorder
    }

    fn type_secret(&self, secret: &str) {
        self.journal
            .append(kind::SecretTyped {}.sealing(&secret.into()));
    }

    fn store(&self) -> Arc<Store> {
        let runtime = tokio::runtime::Builder::new_current_thread().build();
        runtime.unwrap().block_on(self.journal.flush()).unwrap();
        self.journal.store().clone()
    }

    fn view(&self) -> View {
        self.store().view().unwrap()
    }

    fn now(&self) -> Shown {
        Redactor::new(self.store(), Disclosure::Masked)
            .now()
            .unwrap()
    }

    /// Records a request, and gives its id.
    fn send(&self, url: &str, headers: &[(&str, &str)], body: &str) -> ExchangeId {
        let draft = request_from(Source::Browser, url, headers);
        ExchangeId(self.journal.append(draft.holding(body.to_owned())))
    }

    /// Records an exchange with this answer, in these pieces.
    fn receive(&self, headers: &[(&str, &str)], pieces: &[&[u8]]) -> ExchangeId {
        let exchange = self.send(SHOP, &[], "");
        let head = ResponseHead {
            protocol: "HTTP/1.1".into(),
            reason: "OK".into(),
            headers: header_list(headers),
            sent_headers: Vec::new(),
            peer: None,
            tls: None,
        };
        self.journal.append(
            kind::Response {
                exchange,
                status: 200,
            }
            .sealing(&head),
        );
        for piece in pieces {
            let part = Part::Response;
            self.journal
                .append(Kind::Body { exchange, part }.holding(piece.to_vec()));
        }
        self.journal.append(Kind::Finished {
            exchange,
            fault: None,
            request_bytes: 0,
            response_bytes: pieces.concat().len() as u64,
        });
        exchange
    }

    fn body(&self, id: ExchangeId, part: Part) -> ShownContent {
        let now = self.now();
        now.body(&now.exchange(id).unwrap(), part).unwrap()
    }

    /// The body of a request, as it is shown now.
    fn shown_request(&self, id: ExchangeId) -> String {
        self.body(id, Part::Request).slice(0, usize::MAX).data
    }

    /// Records an answer, and gives its body as it is shown.
    fn content(&self, pieces: &[&[u8]], media_type: &str, coding: &str) -> ShownContent {
        let headers = [("Content-Type", media_type), ("Content-Encoding", coding)];
        self.body(self.receive(&headers, pieces), Part::Response)
    }
}

const SHOP: &str = "http://shop.test/";

fn header_list(headers: &[(&str, &str)]) -> Vec<Header> {
    let header = |(name, value): &(&str, &str)| Header::new(*name, *value);
    headers.iter().map(header).collect()
}

fn request_from(source: Source, url: &str, headers: &[(&str, &str)]) -> Draft {
    let head = RequestHead {
        method: "POST".into(),
        url: url.into(),
        protocol: "HTTP/1.1".into(),
        headers: header_list(headers),
    };
    let request = kind::Request {
        source,
        context: None,
        action: None,
        method: head.method.clone(),
        origin: "http://shop.test".into(),
        decision: Decision::InScope,
    };
    request.sealing(&head).at_path("/".into())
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
fn pages(content: &ShownContent, length: usize) -> impl Iterator<Item = Slice> {
    let next = move |slice: &Slice| {
        slice
            .next_offset
            .map(|offset| content.slice(offset, length))
    };
    std::iter::successors(Some(content.slice(0, length)), next)
}

/// Seeded, so a run can be repeated. `SAKSHI_CASES` and `SAKSHI_SEED` give the long form.
pub(crate) fn cases(usual: u32) -> Config {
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
