//! Whatever the browser says, in whatever order, the task that listens to it goes on.

use std::path::Path;

use proptest::{prelude::*, sample::select, test_runner::TestRunner};
use sakshi_journal::{ActionId, ContextId, ExchangeId, Project, Signer};
use sakshi_projections::Folder;
use tokio::{io::AsyncWriteExt, net::unix::pipe};

use super::{
    network::ContextWatcher,
    state::{Context, JarCheck},
    *,
};
use crate::proxy::{Policy, Watcher, WireSettings, new_authority};

/// Each line is a method and its parameters, in which `@` is an id, `$` a text and `#` a number.
const MESSAGES: &str = r#"Target.attachedToTarget {"sessionId":@,"targetInfo":{"targetId":@,"type":"page","title":$,"openerId":@,"browserContextId":"a"}}
Target.attachedToTarget {"sessionId":@,"targetInfo":{"targetId":@,"type":$,"title":$,"parentFrameId":@}}
Target.detachedFromTarget {"sessionId":@}
Target.targetInfoChanged {"targetInfo":{"targetId":@,"type":$,"title":$}}
Inspector.targetCrashed {}
Browser.downloadWillBegin {"guid":@,"frameId":@,"url":$,"suggestedFilename":$}
Browser.downloadProgress {"guid":@,"state":$,"receivedBytes":#}
Network.requestWillBeSent {"requestId":@,"loaderId":@,"frameId":@,"type":$,"request":{"url":$,"method":$,"headers":{"Authorization":$}},"initiator":{"stack":{"callFrames":[{"lineNumber":#}],"parent":{"description":$}}}}
Network.requestWillBeSent {"requestId":@,"request":{"url":"http://a/é","method":"GET"},"redirectResponse":{"status":#},"initiator":{"requestId":@}}
Network.webSocketCreated {"requestId":@,"url":$}
Network.responseReceivedExtraInfo {"requestId":@,"headers":{"set-cookie2":"x=http_1","set-cookie":$}}
Network.responseReceivedExtraInfo {"requestId":@,"headers":{"set-cookie2":$}}
Network.responseReceived {"requestId":@,"response":{"status":#}}
Network.loadingFailed {"requestId":@,"errorText":$}
Network.loadingFinished {"requestId":@}
Runtime.consoleAPICalled {"type":$,"args":[{"value":$},{"value":#},{"subtype":$,"preview":{"properties":[{"type":"string","value":$}]}}],"stackTrace":{"callFrames":[{"url":$,"lineNumber":#,"columnNumber":#}]}}
Runtime.exceptionThrown {"exceptionDetails":{"text":$,"lineNumber":#,"exception":{"description":$}}}
Log.entryAdded {"entry":{"level":$,"text":$,"url":$,"networkRequestId":@}}
Runtime.executionContextCreated {"context":{"id":#,"name":"WORLD","auxData":{"frameId":@}}}
Runtime.executionContextDestroyed {"executionContextId":#}
Runtime.executionContextsCleared {}
Page.frameAttached {"frameId":@,"parentFrameId":@}
Page.frameDetached {"frameId":@,"reason":$}
Page.frameRequestedNavigation {"frameId":@,"disposition":"currentTab"}
Page.frameStartedNavigating {"frameId":@,"loaderId":@,"url":$,"navigationType":$}
Page.frameNavigated {"frame":{"id":@,"parentId":@,"loaderId":@,"url":$,"urlFragment":$}}
Page.navigatedWithinDocument {"frameId":@,"url":$}
Page.lifecycleEvent {"frameId":@,"loaderId":@,"name":"load"}
Page.frameStoppedLoading {"frameId":@}
Page.javascriptDialogOpening {"type":$,"message":$,"defaultPrompt":$}
Page.javascriptDialogClosed {"result":false}
Page.fileChooserOpened {"backendNodeId":#,"mode":$}
Page.screencastFrame {"sessionId":#,"data":$,"metadata":{"deviceWidth":#}}"#;

const IDS: [&str; 4] = ["a", "a", "b", "c"];
const TEXTS: &str = r"iframe|worker|Document|array|prompt|completed|canceled|setInterval|net::ERR_ABORTED|%s%c%d%|\ud800|\u0000|…||http://a/é|ws://u:p@[::1]:99999/#@|https:|http://@|x=http_18446744073709551615";
const NUMBERS: &str =
    "0|1|-1|101|200|65535|4294967295|9223372036854775807|-9223372036854775808|1e308|null";

fn message() -> impl Strategy<Value = Vec<u8>> {
    let damage = prop::option::weighted(0.1, (any::<prop::sample::Index>(), 1..=255u8));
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
                .replace("WORLD", crate::page::WORLD)
                .chars()
                .map(|character| match character {
                    '@' => format!("\"{}\"", pick(IDS.into())),
                    '$' => format!("\"{}\"", pick(TEXTS.split('|').collect())),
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
async fn play(services: Services, messages: Vec<Vec<u8>>) -> Arc<Browser> {
    let ((calls, _unread), (mut mouth, events)) = (pipe::pipe().unwrap(), pipe::pipe().unwrap());
    let (root, mut inbox) = cdp::connect(calls, events);
    let browser = Arc::new(Browser {
        root,
        product: String::new(),
        user_agent: String::new(),
        headed: false,
        state: Mutex::default(),
        changed: watch::Sender::default(),
        process: Mutex::default(),
        profile: Profile::create().unwrap(),
        _dead_end: services.proxy.dead_end().unwrap(),
        services,
    });
    let id = ContextId(browser.record(Kind::ContextOpened {}));
    ContextWatcher {
        browser: Arc::downgrade(&browser),
        context: id,
    }
    .began(ExchangeId(1), "GET", "http://a/é");
    let context = Context {
        cdp_id: "a".into(),
        _listener: browser.services.proxy.dead_end().unwrap(),
        jar: Vec::new(),
        jar_check: JarCheck::Idle,
        tokens: Vec::new(),
        origins: Default::default(),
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
        mouth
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
    browser.services.journal.room().await.unwrap();
    browser
}

fn services(folder: &Path) -> Services {
    let (project, signer) = (
        Project::new(folder.join("project"), None),
        Signer::load(folder).unwrap(),
    );
    let journal = Journal::open(&project, || Ok(signer), Box::new(Folder::default())).unwrap();
    let (policy, secrets) = (
        Policy::new(&WireSettings::default()),
        Arc::new(Secrets::new(vec!["http://a".into()])),
    );
    let proxy = Proxy::new(
        journal.clone(),
        policy.unwrap(),
        &new_authority().unwrap(),
        secrets.clone(),
    )
    .unwrap();
    Services {
        journal,
        proxy,
        secrets,
    }
}

#[test]
fn no_browser_message_panics_the_listener_or_the_journal() {
    let (runtime, folder) = (
        tokio::runtime::Runtime::new().unwrap(),
        tempfile::tempdir().unwrap(),
    );
    let services = runtime.block_on(async { services(folder.path()) });
    TestRunner::new(crate::seeded(100))
        .run(&prop::collection::vec(message(), 1..60), |messages| {
            runtime.block_on(play(services.clone(), messages));
            Ok(())
        })
        .unwrap();
    runtime.block_on(services.journal.flush()).unwrap();
}

#[tokio::test]
async fn every_console_line_past_the_allowance_is_counted_even_if_the_browser_ends_first() {
    let folder = tempfile::tempdir().unwrap();
    let browser = play(services(folder.path()), Vec::new()).await;
    let kept = browser.update(|state| {
        let tab = state.tab_of("a").unwrap();
        (0..10)
            .filter(|_| tab.console_flood.admits(1 << 30, &browser, tab.place))
            .count()
    });
    browser.close().await;
    browser.services.journal.flush().await.unwrap();
    let view = browser.services.journal.store().view().unwrap();
    let cut = (1..=view.position()).map(|seq| match view.known(seq).unwrap().kind {
        Kind::Cut { count, .. } => count,
        _ => 0,
    });
    assert_eq!((kept, cut.sum::<u64>()), (1, 9));
}

#[tokio::test]
async fn a_navigation_outlasts_the_old_documents_end_of_loading_unless_it_was_aborted() {
    let folder = tempfile::tempdir().unwrap();
    let services = services(folder.path());
    let params = serde_json::json!({
        "frameId": "a", "loaderId": "new", "requestId": "new", "type": "Document", "url": "http://a/",
        "request": {"url": "http://a/", "method": "GET"}, "response": {"status": 200}, "errorText": "net::ERR_ABORTED",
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
        let browser = play(services.clone(), messages.map(String::into_bytes).collect()).await;
        assert_eq!(
            browser
                .state()
                .tab_of("a")
                .unwrap()
                .is_loading(state::Stage::Ready),
            loading
        );
    }
}
