//! Tool calls against a journal with no engine behind it.

use rmcp::model::CallToolResult;
use sakshi_journal::{
    ExchangeId, Journal, Project, Signer, kind,
    model::{Decision, Header, RequestHead, Source},
};
use sakshi_projections::{Disclosure, Indexer, Redactor};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{Group, Server, call::Call};

const TOKEN: &str = "q4n8x2k7c1v9b5m3z6j0h8g2f4d7s1ap";

/// A server whose project holds one request, with a token in its cookie and in its query.
struct Fixture {
    server: Server,
    exchange: ExchangeId,
    _folder: TempDir,
}

impl Fixture {
    async fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let project = Project::new(folder.path(), None);
        let signer = || Signer::load(folder.path());
        let journal = Journal::open(&project, signer, Box::new(Indexer::default())).unwrap();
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
            url: format!("http://shop.test/orders?s={TOKEN}"),
            protocol: "HTTP/1.1".into(),
            headers: vec![Header::new("Cookie", format!("session={TOKEN}"))],
        };
        let exchange = ExchangeId(journal.append(request.sealing(&head)));
        journal.flush().await.unwrap();
        let redactor = Redactor::new(journal.store().clone(), Disclosure::Masked);
        let server = Server::new(
            Some(journal.into()),
            redactor,
            folder.path().into(),
            Group::ALL.into(),
        );
        Self {
            server,
            exchange,
            _folder: folder,
        }
    }

    async fn call(&self, tool: &str, arguments: Value) -> Value {
        let outcome = Call::dispatch(
            self.server.0.clone(),
            sakshi_journal::ClientId(1),
            None,
            tool,
            arguments,
        )
        .await;
        let result = outcome.map_or_else(CallToolResult::from, CallToolResult::from);
        result.structured_content.unwrap()
    }
}

#[tokio::test]
async fn no_reply_shows_a_token_that_the_record_holds() {
    let fixture = Fixture::new().await;
    for (tool, arguments) in [
        ("ogma_get_http_entry", json!({"entry_id": fixture.exchange})),
        ("ogma_search_http_history", json!({})),
        // A refusal repeats the wrong argument, and the journal then holds that too.
        ("ogma_get_http_entry", json!({"entry_id": TOKEN})),
        ("ogma_search_journal", json!({})),
    ] {
        let reply = fixture.call(tool, arguments).await.to_string();
        assert!(
            !reply.contains(TOKEN) && reply.contains("[#"),
            "{tool}: {reply}"
        );
    }
}

#[tokio::test]
async fn a_wrong_or_unknown_id_names_the_tool_that_gives_such_ids() {
    let fixture = Fixture::new().await;
    for (id, code) in [("http_1", "invalid_argument"), ("dl_999", "not_found")] {
        let reply = fixture
            .call("ogma_browser_download_get", json!({"download_id": id}))
            .await;
        assert_eq!(reply["error"]["code"], code);
        let next = reply["error"]["next"].as_str().unwrap();
        assert!(next.contains("ogma_browser_download_status"), "{next}");
    }
}

#[tokio::test]
async fn a_wrong_argument_is_named_with_what_was_expected() {
    let fixture = Fixture::new().await;
    let id = fixture.exchange;
    for (arguments, message) in [
        (json!({"entry_id": null}), "`entry_id` is required."),
        (json!({"entry_id": 1}), "`entry_id` must be of type string."),
        (
            json!({"entry_id": id, "part": "head"}),
            "`part` must be one of: request, response.",
        ),
        (
            json!({"entry_id": id, "length": 0}),
            "`length` must be a whole number from 1 to 2000000.",
        ),
        (
            json!({"id": id}),
            "Unknown argument `id`. Expected: entry_id, part, offset, length.",
        ),
    ] {
        let reply = fixture.call("ogma_get_http_entry_body", arguments).await;
        assert_eq!(reply["error"]["message"], message);
    }
}
