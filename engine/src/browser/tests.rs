//! Whatever the browser says, in whatever order, the task that listens to it goes on.

use std::{path::Path, sync::Arc};

use proptest::{
    collection, option,
    prelude::{Strategy, any},
    sample::{Index, select},
    test_runner::TestRunner,
};
use sakshi_journal::{ActionId, ContextId, ExchangeId, Journal, Kind, Project, Signer};
use sakshi_projections::Indexer;
use tokio::{io::AsyncWriteExt, net::unix::pipe};

use super::{
    Browser, Recorder,
    document::WORLD,
    network::ContextWatcher,
    profile::Profile,
    state::{Context, JarCheck},
    *,
};
use crate::proxy::{Policy, Proxy, Watcher, WireSettings, new_authority};

/// Each line is a method and its parameters, in which `@` is an id, `$` a text and `#` a number.
const MESSAGES: &str = include_str!("test_messages.txt");

const IDS: [&str; 4] = ["a", "a", "b", "c"];
const TEXTS: &[&str] = &[
    "iframe",
    "worker",
    "Document",
    "array",
    "prompt",
    "completed",
    "canceled",
    "setInterval",
    "net::ERR_ABORTED",
    "%s%c%d%",
    r"\ud800",
    r"\u0000",
    "…",
    "",
    "http://a/é",
    "ws://u:p@[::1]:99999/#@",
    "https:",
    "http://@",
    "x=http_18446744073709551615",
];
const NUMBERS: &str =
    "0|1|-1|101|200|65535|4294967295|9223372036854775807|-9223372036854775808|1e308|null";

fn message() -> impl Strategy<Value = Vec<u8>> {
    let damage = option::weighted(0.1, (any::<Index>(), 1..=255u8));
    (
        select(MESSAGES.lines().collect::<Vec<_>>()),
        any::<[u8; 16]>(),
        damage,
    )
        .prop_map(|(line, choices, damage)| {
            let (method, parameters) = line.split_once(' ').unwrap();
            let form = format!(r#"{{"method":"{method}","sessionId":@,"params":{parameters}}}"#);
            let mut choices = choices.into_iter().map(usize::from).cycle();
            let mut pick = |from: Vec<&'static str>| from[choices.next().unwrap() % from.len()];
            let filled = form
                .replace("WORLD", WORLD)
                .chars()
                .map(|character| match character {
                    '@' => format!("\"{}\"", pick(IDS.into())),
                    '$' => format!("\"{}\"", pick(TEXTS.into())),
                    '#' => pick(NUMBERS.split('|').collect()).into(),
                    other => other.into(),
                })
                .collect::<String>();
            let mut bytes = filled.into_bytes();
            if let Some((at, byte)) = damage {
                *at.get_mut(&mut bytes) = byte;
            }
            bytes
        })
}

/// Plays the messages to a browser that has one context and one tab, in which an action runs.
async fn play(recorder: Recorder, messages: Vec<Vec<u8>>) -> Arc<Browser> {
    let (calls, _unread) = pipe::pipe().unwrap();
    let (mut sender, events) = pipe::pipe().unwrap();
    let (root, mut inbox) = cdp::connect(calls, events);
    let browser = Arc::new(Browser {
        root,
        product: String::new(),
        user_agent: String::new(),
        headed: false,
        state: Mutex::default(),
        changed: watch::Sender::default(),
        process: Mutex::default(),
        profile: Profile::create("chromium".as_ref()).unwrap(),
        _dead_end: recorder.proxy.dead_end().unwrap(),
        recorder,
    });
    let id = ContextId(browser.record(Kind::ContextOpened {}));
    ContextWatcher {
        browser: Arc::downgrade(&browser),
        context: id,
    }
    .began(ExchangeId(1), "GET", "http://a/é");
    let context = Context {
        http_logins: Default::default(),
        device: None,
        cdp_id: "a".into(),
        _listener: browser.recorder.proxy.dead_end().unwrap(),
        jar: Vec::new(),
        jar_check: JarCheck::Idle,
        tokens: Vec::new(),
        partitions: Default::default(),
    };
    browser.state().contexts.insert(id, context);
    let first = MESSAGES
        .lines()
        .next()
        .unwrap()
        .split_once(' ')
        .unwrap()
        .1
        .replace(['@', '$'], "\"a\"");
    let first = format!(r#"{{"method":"Target.attachedToTarget","params":{first}}}"#).into_bytes();
    for (index, message) in std::iter::once(first).chain(messages).enumerate() {
        sender
            .write_all(&[&message[..], &[0]].concat())
            .await
            .unwrap();
        assert!(inbox.step(|incoming| browser.handle(incoming)).await);
        if index == 0 {
            let mut state = browser.state();
            let causes = &mut state.tab_of("a").unwrap().causes;
            causes.begin(ActionId(1));
            causes.activity.as_mut().unwrap().phase = cause::Phase::Dispatching;
        }
    }
    browser.recorder.journal.wait_for_capacity().await.unwrap();
    browser
}

fn recorder(folder: &Path) -> Recorder {
    let project = Project::new(folder.join("project"), None);
    let signer = Signer::load(folder).unwrap();
    let journal = Journal::open(&project, || Ok(signer), Box::new(Indexer::default())).unwrap();
    let policy = Policy::new(&WireSettings::default());
    let proxy = Proxy::new(journal.clone(), policy.unwrap(), &new_authority().unwrap()).unwrap();
    Recorder { journal, proxy }
}

#[test]
fn no_browser_message_panics_the_listener_or_the_journal() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let folder = tempfile::tempdir().unwrap();
    let recorder = runtime.block_on(async { recorder(folder.path()) });
    TestRunner::new(crate::seeded(100))
        .run(&collection::vec(message(), 1..60), |messages| {
            runtime.block_on(play(recorder.clone(), messages));
            Ok(())
        })
        .unwrap();
    runtime.block_on(recorder.journal.flush()).unwrap();
}

#[tokio::test]
async fn every_console_line_past_the_allowance_is_counted_even_if_the_browser_ends_first() {
    let folder = tempfile::tempdir().unwrap();
    let browser = play(recorder(folder.path()), Vec::new()).await;
    let kept = browser.update(|state| {
        let tab = state.tab_of("a").unwrap();
        (0..10)
            .filter(|_| tab.console_limiter.admits(1 << 30, &browser, tab.place))
            .count()
    });
    browser.close().await;
    browser.recorder.journal.flush().await.unwrap();
    let view = browser.recorder.journal.store().view().unwrap();
    let cut = (1..=view.position()).map(|seq| match view.known(seq).unwrap().kind {
        Kind::Cut { count, .. } => count,
        _ => 0,
    });
    assert_eq!((kept, cut.sum::<u64>()), (1, 9));
}

#[tokio::test]
async fn a_navigation_outlasts_the_old_documents_end_of_loading_unless_it_was_aborted() {
    let folder = tempfile::tempdir().unwrap();
    let recorder = recorder(folder.path());
    let params = serde_json::json!({
        "frameId": "a",
        "loaderId": "new",
        "requestId": "new",
        "type": "Document",
        "url": "http://a/",
        "request": {"url": "http://a/", "method": "GET"},
        "response": {"status": 200},
        "errorText": "net::ERR_ABORTED",
    });
    let answered = [
        "Page.frameStartedNavigating",
        "Network.requestWillBeSent",
        "Network.responseReceived",
    ];
    for (then, loading) in [(None, true), (Some("Network.loadingFailed"), false)] {
        let methods = answered
            .into_iter()
            .chain(["Page.frameStoppedLoading"])
            .chain(then);
        let messages = methods
            .map(|method| format!(r#"{{"method":"{method}","params":{params},"sessionId":"a"}}"#));
        let browser = play(recorder.clone(), messages.map(String::into_bytes).collect()).await;
        assert_eq!(
            browser
                .state()
                .tab_of("a")
                .unwrap()
                .is_loading(state::LoadStage::Ready),
            loading
        );
    }
}
