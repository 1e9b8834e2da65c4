//! Exports of a small record, and of the sample project that release 0.1 made.

use std::io::{Cursor, Read};

use base64::prelude::{BASE64_STANDARD, Engine};
use sakshi_journal::{
    CHUNK_BYTES, Draft, ExchangeId, Journal, Kind, Project, Seq, Signer, Store, TraceId, kind,
    model::{
        Decision, Direction, ExportFormat, Header, Launch, Opcode, Part, Permissions, RequestHead,
        ResponseHead, ScopeRules, Source,
    },
};
use sakshi_projections::{Disclosure, Indexer, Redactor, Shown};
use serde_json::Value;
use tempfile::TempDir;
use url::Url;
use zip::ZipArchive;

use crate::{TraceSource, bundle, can_rebuild, write_bundle, write_har, write_last_trace_export};

const PASSWORD: &str = "Tr0ub4dor-and-3-horses";
const TOKEN: &str = "q4n8x2k7c1v9b5m3z6j0h8g2f4d7s1ap";
const FORMAT_1_SAMPLE: &[u8] = include_bytes!("../../../tests/formats/1.zip");

/// A project in a temporary folder, in which a trace runs and a password has been typed.
struct Recorder {
    journal: Journal,
    signer: Signer,
    trace: TraceId,
    _folder: TempDir,
}

impl Recorder {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let project = Project::new(folder.path(), None);
        let signer = Signer::load(folder.path()).unwrap();
        let indexer = Box::new(Indexer::default());
        let journal = Journal::open(&project, || Ok(signer.clone()), indexer).unwrap();
        let from = journal.append(Draft::started(
            &ScopeRules::default(),
            Permissions::default(),
            &Launch::default(),
        ));
        let trace = TraceId(journal.append(kind::TraceStarted { from }.sealing(&"login".into())));
        journal.append(kind::SecretTyped {}.sealing(&PASSWORD.into()));
        Self {
            journal,
            signer,
            trace,
            _folder: folder,
        }
    }

    /// Records a request with a session cookie, and its answer.
    fn exchange(&self, url: &str, status: u16, header: Header, body: &[u8]) -> ExchangeId {
        let request = kind::Request {
            source: Source::Browser,
            context: None,
            action: None,
            method: "GET".into(),
            origin: "http://shop.test".into(),
            decision: Decision::InScope,
        };
        let head = RequestHead {
            method: "GET".into(),
            url: url.into(),
            protocol: "HTTP/1.1".into(),
            headers: vec![Header::new("Cookie", format!("session={TOKEN}"))],
        };
        let exchange = ExchangeId(self.journal.append(request.sealing(&head)));
        let head = ResponseHead {
            protocol: "HTTP/1.1".into(),
            reason: String::new(),
            headers: vec![header],
            sent_headers: Vec::new(),
            peer: None,
            tls: None,
        };
        self.journal
            .append(kind::Response { exchange, status }.sealing(&head));
        for piece in body.chunks(CHUNK_BYTES) {
            self.journal.append(
                Kind::Body {
                    exchange,
                    part: Part::Response,
                }
                .holding(piece.to_vec()),
            );
        }
        exchange
    }

    fn page(&self, media_type: &str, body: &[u8]) {
        self.exchange(
            "http://shop.test/",
            200,
            Header::new("Content-Type", media_type),
            body,
        );
    }

    fn record_export(&self, format: ExportFormat, position: Seq, unmasked: bool) {
        self.journal.append(Kind::Exported {
            finding: None,
            sha256: None,
            trace: Some(self.trace),
            format,
            position,
            revealed: false,
            unmasked,
        });
    }

    fn at(&self, disclosure: Disclosure, position: Seq) -> Shown {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .unwrap();
        runtime.block_on(self.journal.checkpoint()).unwrap();
        Redactor::new(self.journal.store().clone(), disclosure)
            .at(position)
            .unwrap()
    }

    fn now(&self, disclosure: Disclosure) -> Shown {
        self.at(disclosure, Seq::MAX)
    }

    fn har_log(&self) -> Value {
        let mut out = Vec::new();
        write_har(
            &self.now(Disclosure::Masked),
            None,
            &mut out,
            &mut |_, _, _| (),
        )
        .unwrap();
        serde_json::from_slice::<Value>(&out).unwrap()["log"].take()
    }

    fn bundle(&self, disclosure: Disclosure) -> Vec<u8> {
        bundle_of(&self.now(disclosure), &self.signer)
    }

    fn last_trace_export(&self) -> (TraceSource, Vec<u8>) {
        let mut out = Vec::new();
        let open = |disclosure, position| Ok(self.at(disclosure, position));
        (
            write_last_trace_export(open, self.trace, &mut out).unwrap(),
            out,
        )
    }
}

fn bundle_of(shown: &Shown, signer: &Signer) -> Vec<u8> {
    let mut out = Cursor::new(Vec::new());
    write_bundle(shown, None, signer, &mut out, &mut |_, _, _| ()).unwrap();
    out.into_inner()
}

fn manifest_of(bundle: &[u8]) -> bundle::Manifest {
    bundle::check(Cursor::new(bundle), None).unwrap().manifest
}

fn unzip(archive: &[u8], name: &str) -> Vec<u8> {
    let mut archive = ZipArchive::new(Cursor::new(archive)).unwrap();
    let mut bytes = Vec::new();
    archive
        .by_name(name)
        .unwrap()
        .read_to_end(&mut bytes)
        .unwrap();
    bytes
}

fn unzip_text(archive: &[u8], name: &str) -> String {
    String::from_utf8(unzip(archive, name)).unwrap()
}

fn format_1_store(folder: &TempDir) -> std::sync::Arc<Store> {
    for name in ["data.key", "journal.redb"] {
        let bytes = unzip(FORMAT_1_SAMPLE, &format!("project/{name}"));
        std::fs::write(folder.path().join(name), bytes).unwrap();
    }
    let project = Project::new(folder.path(), None);
    Store::open(&project, Box::new(Indexer::default()))
        .unwrap()
        .into()
}

#[test]
fn a_mask_in_a_url_leaves_it_valid_and_its_query_whole() {
    let recorder = Recorder::new();
    let url = format!("http://shop.test/reset/{TOKEN}?t={TOKEN}&p={PASSWORD}&page=2");
    recorder.exchange(&url, 302, Header::new("Location", url.as_str()), b"");
    let entry = &recorder.har_log()["entries"][0];

    let shown = entry["request"]["url"].as_str().unwrap();
    assert!(!shown.contains(['[', ']', '#']), "{shown}");
    assert!(
        Url::parse(shown)
            .unwrap()
            .path()
            .starts_with("/reset/%5B%23"),
        "{shown}"
    );
    assert_eq!(entry["response"]["redirectURL"], shown);
    let query = &entry["request"]["queryString"];
    assert_eq!(query[0]["value"], entry["request"]["cookies"][0]["value"]);
    assert_eq!(query[1]["value"], "[secret]");
    assert_eq!(query[2]["value"], "2");
}

#[test]
fn a_mask_in_a_host_leaves_the_url_valid() {
    let recorder = Recorder::new();
    let location = format!("http://bob:{PASSWORD}@{TOKEN}.shop.test/");
    recorder.exchange(
        "http://shop.test/",
        302,
        Header::new("Location", location),
        b"",
    );
    let log = recorder.har_log();
    let url = Url::parse(
        log["entries"][0]["response"]["redirectURL"]
            .as_str()
            .unwrap(),
    )
    .unwrap();
    assert_eq!(url.host_str(), Some("masked.shop.test"));
    assert_eq!(url.password(), Some("%5Bsecret%5D"));
}

#[test]
fn har_bodies_and_messages_are_whole_and_masked() {
    let recorder = Recorder::new();
    let long = "é ".repeat(2 << 20);
    recorder.page("text/plain", format!("a {PASSWORD} z").as_bytes());
    recorder.page("text/plain", format!("{long}{PASSWORD} z").as_bytes());
    recorder.page(
        "application/octet-stream",
        format!("\0 {TOKEN} z").as_bytes(),
    );
    let exchange = recorder.exchange(
        "http://shop.test/",
        101,
        Header::new("Upgrade", "websocket"),
        b"",
    );
    for opcode in [Opcode::Ping, Opcode::Text] {
        let message = Kind::Message {
            exchange,
            direction: Direction::Sent,
            opcode,
            cut: false,
        };
        recorder
            .journal
            .append(message.holding(format!("login {PASSWORD}")));
    }

    let log = recorder.har_log();
    let content = |entry: usize| &log["entries"][entry]["response"]["content"];
    assert_eq!(content(0)["text"], "a [secret] z");
    assert!(content(1)["text"] == format!("{long}[secret] z"));
    assert_eq!(content(2)["encoding"], "base64");
    let starred = format!("\0 {} z", "*".repeat(TOKEN.len()));
    assert_eq!(content(2)["text"], BASE64_STANDARD.encode(&starred));
    assert_eq!(content(2)["size"], starred.len());
    let messages = log["entries"][3]["_webSocketMessages"].as_array().unwrap();
    assert_eq!(messages.len(), 1);
    assert_eq!(messages[0]["data"], "login [secret]");
}

#[test]
fn every_file_of_a_bundle_shows_what_its_disclosure_allows_and_says_so() {
    let recorder = Recorder::new();
    let url = format!("http://shop.test/?t={TOKEN}&p={PASSWORD}");
    recorder.exchange(
        &url,
        200,
        Header::new("Content-Type", "text/plain"),
        url.as_bytes(),
    );
    for (disclosure, shows_token, shows_password) in [
        (Disclosure::Masked, false, false),
        (Disclosure::Revealed, true, false),
        (Disclosure::Unmasked, true, true),
    ] {
        let bundle = recorder.bundle(disclosure);
        let manifest = manifest_of(&bundle);
        assert_eq!(manifest.credentials_revealed, shows_token);
        assert_eq!(manifest.unmasked, shows_password);
        assert_eq!(manifest.masking.as_deref(), Some(disclosure.statement()));
        assert_eq!(manifest.files.len(), 3);
        for bundle::FileEntry { name, .. } in manifest.files {
            let text = unzip_text(&bundle, &name);
            assert_eq!(text.contains(TOKEN), shows_token, "{name}, {disclosure:?}");
            assert_eq!(
                text.contains(PASSWORD),
                shows_password,
                "{name}, {disclosure:?}"
            );
            assert!(
                text.contains(disclosure.statement()),
                "{name}, {disclosure:?}"
            );
        }
        assert!(
            bundle == recorder.bundle(disclosure),
            "a second one differs"
        );
    }
}

#[test]
fn only_a_recorded_export_can_be_rebuilt() {
    let recorder = Recorder::new();
    let position = recorder.now(Disclosure::Masked).position();
    let allows = |disclosure, position, format| {
        can_rebuild(
            &recorder.now(disclosure),
            position,
            Some(recorder.trace),
            None,
            format,
        )
        .unwrap()
    };
    assert!(allows(Disclosure::Masked, position, ExportFormat::Har));
    assert!(!allows(Disclosure::Unmasked, position, ExportFormat::Har));

    recorder.record_export(ExportFormat::Har, position, true);
    assert!(allows(Disclosure::Unmasked, position, ExportFormat::Har));
    assert!(!allows(Disclosure::Masked, position, ExportFormat::Har));
    assert!(!allows(
        Disclosure::Unmasked,
        position,
        ExportFormat::Bundle
    ));
    assert!(!allows(
        Disclosure::Unmasked,
        position - 1,
        ExportFormat::Har
    ));
}

#[test]
fn a_trace_export_is_rebuilt_as_it_was_whatever_came_later() {
    let recorder = Recorder::new();
    let position = recorder.now(Disclosure::Masked).position();
    let (source, first) = recorder.last_trace_export();
    assert_eq!(source, TraceSource::New { position });

    recorder.record_export(ExportFormat::Trace, position, false);
    recorder.page("text/plain", b"later");
    assert_eq!(
        recorder.last_trace_export(),
        (TraceSource::Rebuilt { position }, first)
    );
}

#[test]
fn a_trace_export_of_release_0_1_is_given_from_its_copy() {
    let folder = tempfile::tempdir().unwrap();
    let store = format_1_store(&folder);
    let open = |disclosure, position| Redactor::new(store.clone(), disclosure).at(position);
    let original = unzip(FORMAT_1_SAMPLE, "trace.json");
    let document: Value = serde_json::from_slice(&original).unwrap();
    let trace = document["trace_id"].as_str().unwrap().parse().unwrap();
    let position = document["journal"]["position"].as_u64().unwrap();

    let mut out = Vec::new();
    let source = write_last_trace_export(open, trace, &mut out).unwrap();
    assert_eq!(source, TraceSource::Copied { position });
    assert!(out == original, "the bytes differ");
    let newest = open(Disclosure::Masked, Seq::MAX).unwrap();
    assert!(!can_rebuild(&newest, position, Some(trace), None, ExportFormat::Trace).unwrap());
}

#[test]
fn a_bundle_of_release_0_1_still_verifies() {
    let manifest = manifest_of(&unzip(FORMAT_1_SAMPLE, "bundle.zip"));
    assert_eq!(manifest.version, "0.1.0");
    assert!(!manifest.unmasked);
    assert_eq!(manifest.masking, None);
}

#[test]
fn a_report_says_whether_it_has_format_1_events() {
    let recorder = Recorder::new();
    let new = recorder.bundle(Disclosure::Masked);
    assert!(unzip_text(&new, "report.html").contains(r#""has_format_1":false"#));

    let folder = tempfile::tempdir().unwrap();
    let shown = Redactor::new(format_1_store(&folder), Disclosure::Masked)
        .now()
        .unwrap();
    let old = bundle_of(&shown, &recorder.signer);
    assert!(unzip_text(&old, "report.html").contains(r#""has_format_1":true"#));
}
