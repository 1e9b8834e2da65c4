//! Taking an identity out of a context, and putting one in.

use std::{sync::Arc, time::Duration};

use chromiumoxide::cdp::browser_protocol::page::NavigateParams;
use sakshi_journal::{model::*, *};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::json;
use tokio::time::timeout;

use super::origin_of;
use crate::{
    browser::{Browser, cdp::Session},
    page::Document,
};

const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Reach {
    /// Only what can be read without opening anything.
    OpenTabs,
    /// Also the origins that the context has been to and left.
    Everywhere,
}

/// Session storage comes from `tab`, or else from the context's active or newest tab.
pub(crate) async fn capture(
    browser: &Browser,
    context: ContextId,
    tab: Option<TabId>,
    reach: Reach,
) -> Result<Identity, Failure> {
    #[derive(Deserialize)]
    struct PageToken {
        name: String,
        value: String,
        source: TokenSource,
    }
    let cookies = browser.cookies(context).await?;
    let (mut identity, documents, visited) = {
        let mut state = browser.state();
        let own = tab.or(state.tab_in(context));
        let mut tabs: Vec<_> = state
            .tabs
            .values()
            .filter(|tab| tab.place.context == context)
            .collect();
        tabs.sort_by_key(|tab| Some(tab.place.tab) != own);
        let url = tabs.first().map(|tab| tab.url.clone()).unwrap_or_default();
        let documents: Vec<_> = tabs
            .iter()
            .filter(|tab| tab.dialog.is_none() && tab.navigation.is_none())
            .filter_map(|tab| tab.document(&tab.target))
            .collect();
        let context = state.context(context)?;
        (
            Identity {
                url,
                cookies,
                tokens: context.tokens.clone(),
                ..Identity::default()
            },
            documents,
            context.origins.clone(),
        )
    };
    let patience = if reach == Reach::OpenTabs {
        PATIENCE / 10
    } else {
        PATIENCE
    };
    for document in documents {
        let (address, data, tokens) = (
            document.ask::<String>("address", json!([])),
            document.ask("exportStorage", json!([])),
            document.ask::<Vec<PageToken>>("tokens", json!([])),
        );
        let Ok(Ok((address, data, tokens))) =
            timeout(patience, async { tokio::try_join!(address, data, tokens) }).await
        else {
            continue;
        };
        let origin = origin_of(&address);
        identity.tokens.extend(tokens.into_iter().map(
            |PageToken {
                 name,
                 value,
                 source,
             }| Token {
                origin: origin.clone(),
                source,
                name,
                value,
            },
        ));
        if origin.starts_with("http") && identity.storage.iter().all(|known| known.origin != origin)
        {
            identity.storage.push(OriginStorage { origin, data });
        }
    }
    let left: Vec<String> = visited
        .into_iter()
        .filter(|origin| {
            reach == Reach::Everywhere
                && identity.storage.iter().all(|known| known.origin != *origin)
        })
        .collect();
    if !left.is_empty() {
        let visitor = Offline::open(browser, context).await?;
        for origin in left {
            identity.storage.push(OriginStorage {
                data: visitor
                    .visit(&origin)
                    .await?
                    .ask("exportStorage", json!([]))
                    .await?,
                origin,
            });
        }
    }
    Ok(identity)
}

/// Gives the context this identity. `kept` cookies stay beside the identity's own.
pub(crate) async fn apply(
    browser: &Browser,
    place: Place,
    identity: &Identity,
    kept: Vec<Cookie>,
) -> Result<(), Failure> {
    browser
        .set_cookies(place.context, &[kept, identity.cookies.clone()].concat())
        .await?;
    let (session, url) = {
        let mut state = browser.state();
        let context = state.context(place.context)?;
        context.tokens = identity
            .tokens
            .iter()
            .filter(|token| token.source == TokenSource::Header)
            .cloned()
            .collect();
        context
            .origins
            .extend(identity.storage.iter().map(|stored| stored.origin.clone()));
        state
            .tab(place.tab)
            .map(|tab| (tab.session.clone(), tab.url.clone()))?
    };
    let import = |document: Arc<Document>, stored: &OriginStorage| {
        document.ask::<IgnoredAny>(
            "importStorage",
            json!([stored.data, {"local": true, "session": true}]),
        )
    };
    // Session storage belongs to the tab, so the tab itself visits each origin that it is not on.
    let mut elsewhere = Vec::new();
    for stored in &identity.storage {
        session
            .call::<IgnoredAny>(
                "Storage.clearDataForOrigin",
                &json!({"origin": stored.origin, "storageTypes": "local_storage,indexeddb"}),
            )
            .await?;
        let here = browser
            .state()
            .tab(place.tab)
            .map(|tab| tab.document(&tab.target))?;
        match here.filter(|_| origin_of(&url) == stored.origin) {
            Some(document) => {
                _ = timeout(PATIENCE, import(document, stored))
                    .await
                    .map_err(|_| stuck(&stored.origin))??
            }
            None if holds_anything(stored) => elsewhere.push(stored),
            None => {}
        }
    }
    if !elsewhere.is_empty() {
        let visitor = Offline::borrow(browser, place.tab, false).await?;
        for stored in elsewhere {
            import(visitor.visit(&stored.origin).await?, stored).await?;
        }
        visitor.visit("about:blank").await?;
    }
    Ok(())
}

fn holds_anything(stored: &OriginStorage) -> bool {
    let parts: serde_json::Map<String, serde_json::Value> =
        serde_json::from_str(&stored.data).unwrap_or_default();
    parts
        .values()
        .any(|part| *part != json!([]) && *part != json!({}))
}

fn stuck(origin: &str) -> Failure {
    Code::Timeout
        .because(format!("The storage of {origin} could not be reached."))
        .then("Answer any open dialog, and call again.")
}

/// A tab whose loads are answered with an empty page, so that an origin's storage can be reached
/// without sending it anything.
struct Offline<'a> {
    browser: &'a Browser,
    tab: TabId,
    session: Session,
    temporary: bool,
}

impl<'a> Offline<'a> {
    async fn open(browser: &'a Browser, context: ContextId) -> Result<Self, Failure> {
        Self::borrow(browser, browser.open_blank_tab(context).await?.tab, true).await
    }

    async fn borrow(browser: &'a Browser, tab: TabId, temporary: bool) -> Result<Self, Failure> {
        let session = browser.state().tab(tab).map(|tab| {
            tab.offline = true;
            tab.session.clone()
        })?;
        let offline = Self {
            browser,
            tab,
            session,
            temporary,
        };
        offline
            .session
            .tell("Network.setBypassServiceWorker", json!({"bypass": true}));
        offline
            .session
            .call::<IgnoredAny>("Fetch.enable", &json!({}))
            .await?;
        Ok(offline)
    }

    async fn visit(&self, url: &str) -> Result<Arc<Document>, Failure> {
        let arrive = async {
            let loader: String = self
                .session
                .send(NavigateParams::new(url))
                .await?
                .loader_id
                .map(Into::into)
                .unwrap_or_default();
            let arrived = |tab: &mut crate::browser::state::Tab| {
                tab.document(&tab.target).filter(|_| {
                    tab.loader() == loader && !tab.is_loading(crate::browser::state::Stage::Ready)
                })
            };
            self.browser
                .until(|state| state.tab(self.tab).map(arrived).transpose())
                .await
        };
        timeout(PATIENCE, arrive).await.map_err(|_| stuck(url))?
    }
}

impl Drop for Offline<'_> {
    fn drop(&mut self) {
        let mut state = self.browser.state();
        let Ok(tab) = state.tab(self.tab) else { return };
        if self.temporary {
            return self
                .browser
                .root
                .tell("Target.closeTarget", json!({"targetId": tab.target}));
        }
        tab.offline = false;
        self.session.tell("Fetch.disable", json!({}));
        self.session
            .tell("Network.setBypassServiceWorker", json!({"bypass": false}));
        // Going back must not load an origin for real that was only ever visited offline.
        self.session.tell("Page.resetNavigationHistory", json!({}));
    }
}
