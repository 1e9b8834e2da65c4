//! Opening and closing contexts and tabs, and following each context's cookies.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use chromiumoxide::cdp::browser_protocol::target::{
    CloseTargetParams, CreateBrowserContextParams, CreateTargetParams, DisposeBrowserContextParams,
};
use sakshi_journal::{model::*, *};
use serde::Deserialize;
use serde_json::json;

use super::{
    Browser,
    network::ContextWatcher,
    state::{Context, JarCheck, State},
    targets::MAX_TABS,
};
use crate::identity::{is_token_header, origin_of};

const MAX_TOKENS: usize = 100;
const MAX_TOKEN_BYTES: usize = 64 << 10;

impl Context {
    /// Keeps the latest of each bearer or CSRF header that a page sent to an origin.
    pub(super) fn remember_tokens(&mut self, url: &str, headers: HashMap<String, String>) {
        for (name, value) in headers.into_iter().filter(|(name, value)| {
            is_token_header(name) && name.len() + value.len() <= MAX_TOKEN_BYTES
        }) {
            let origin = origin_of(url);
            self.tokens
                .retain(|token| token.origin != origin || !token.name.eq_ignore_ascii_case(&name));
            self.tokens.push(Token {
                origin,
                source: TokenSource::Header,
                name,
                value,
            });
            self.tokens
                .drain(..self.tokens.len().saturating_sub(MAX_TOKENS));
        }
    }
}

impl Browser {
    /// A new identity, with a proxy listener of its own that stamps its every exchange.
    pub async fn open_context(self: &Arc<Self>, name: &str) -> Result<ContextId, Failure> {
        self.check_room_for_tab()?;
        let id = ContextId(self.record(Kind::ContextOpened {}.sealing(&name)));
        let listener = self.services.proxy.listen_for(
            id,
            Arc::new(ContextWatcher {
                browser: Arc::downgrade(self),
                context: id,
            }),
        )?;
        let settings = CreateBrowserContextParams {
            proxy_server: Some(format!("127.0.0.1:{}", listener.port())),
            proxy_bypass_list: Some("<-loopback>".into()),
            ..Default::default()
        };
        let cdp_id: String = self.root.send(settings).await?.browser_context_id.into();
        let downloads = self.profile.path("downloads");
        self.root.tell("Browser.setDownloadBehavior", json!({"behavior": "allowAndName", "browserContextId": cdp_id, "downloadPath": downloads, "eventsEnabled": true}));
        let context = Context {
            cdp_id,
            _listener: listener,
            jar: Vec::new(),
            jar_check: JarCheck::Idle,
            tokens: Vec::new(),
            origins: BTreeSet::new(),
        };
        self.state().contexts.insert(id, context);
        Ok(id)
    }

    pub async fn close_context(&self, id: ContextId) -> Result<(), Failure> {
        let cdp_id = self.state().context(id)?.cdp_id.clone();
        self.root
            .send(DisposeBrowserContextParams::new(cdp_id))
            .await?;
        self.until(|state| {
            state
                .tabs
                .values()
                .all(|tab| tab.place.context != id)
                .then_some(())
        })
        .await;
        let closed = self.update(|state| state.contexts.remove(&id));
        drop(closed);
        self.record(Kind::ContextClosed { context: id });
        Ok(())
    }

    fn check_room_for_tab(&self) -> Result<(), Failure> {
        match self.state().tabs.len() {
            MAX_TABS.. => Err(Code::TooLarge
                .because(format!("{MAX_TABS} tabs are open, which is the limit."))
                .then("Close some with ogma_browser_close_tab.")),
            _ => Ok(()),
        }
    }

    pub async fn open_blank_tab(&self, context: ContextId) -> Result<Place, Failure> {
        self.check_room_for_tab()?;
        let cdp_id = self.state().context(context)?.cdp_id.clone();
        let settings = CreateTargetParams {
            browser_context_id: Some(cdp_id.into()),
            ..CreateTargetParams::new("about:blank")
        };
        let target: String = self.root.send(settings).await?.target_id.into();
        self.until(|state| match state.check_running() {
            Ok(()) => state
                .tabs
                .values()
                .find(|tab| tab.target == target)
                .map(|tab| Ok(tab.place)),
            Err(failure) => Some(Err(failure)),
        })
        .await
    }

    pub async fn close_tab(&self, id: TabId) -> Result<(), Failure> {
        let target = self.state().tab(id)?.target.clone();
        self.root.send(CloseTargetParams::new(target)).await?;
        self.until(|state| (!state.tabs.contains_key(&id)).then_some(()))
            .await;
        Ok(())
    }

    pub async fn cookies(&self, context: ContextId) -> Result<Vec<Cookie>, Failure> {
        #[derive(Deserialize)]
        struct Jar {
            cookies: Vec<Cookie>,
        }
        let cdp_id = self.state().context(context)?.cdp_id.clone();
        let mut cookies = self
            .root
            .call::<Jar>("Storage.getCookies", &json!({"browserContextId": cdp_id}))
            .await?
            .cookies;
        cookies.sort_by(|a, b| (&a.domain, &a.path, &a.name).cmp(&(&b.domain, &b.path, &b.name)));
        Ok(cookies)
    }

    /// Makes these the context's only cookies.
    pub async fn set_cookies(&self, context: ContextId, cookies: &[Cookie]) -> Result<(), Failure> {
        let cdp_id = self.state().context(context)?.cdp_id.clone();
        self.root
            .call::<serde::de::IgnoredAny>(
                "Storage.clearCookies",
                &json!({"browserContextId": cdp_id}),
            )
            .await?;
        // One at a time, so that a cookie that the browser no longer accepts does not take the
        // others with it.
        let calls = cookies.iter().map(|cookie| {
            self.root.call::<serde::de::IgnoredAny>(
                "Storage.setCookies",
                &json!({"browserContextId": cdp_id, "cookies": [cookie]}),
            )
        });
        futures_util::future::join_all(calls).await;
        self.record_cookies(context).await
    }

    /// Records the context's cookies if they have changed, without making anyone wait for it.
    pub fn check_cookies(self: &Arc<Self>, state: &mut State, id: ContextId) {
        let Some(context) = state.contexts.get_mut(&id) else {
            return;
        };
        if std::mem::replace(&mut context.jar_check, JarCheck::Again) != JarCheck::Idle {
            return;
        }
        let browser = self.clone();
        let step = move |browser: &Browser| {
            browser
                .state()
                .contexts
                .get_mut(&id)
                .is_some_and(|context| {
                    context.jar_check = if context.jar_check == JarCheck::Again {
                        JarCheck::Running
                    } else {
                        JarCheck::Idle
                    };
                    context.jar_check == JarCheck::Running
                })
        };
        tokio::spawn(async move {
            while step(&browser) {
                browser.record_cookies(id).await.ok();
            }
        });
    }

    pub async fn record_cookies(&self, id: ContextId) -> Result<(), Failure> {
        let jar = self.cookies(id).await?;
        let mut state = self.state();
        let known = &mut state.context(id)?.jar;
        let same =
            |a: &Cookie, b: &Cookie| (&a.name, &a.domain, &a.path) == (&b.name, &b.domain, &b.path);
        let label = |cookie: &Cookie| format!("{} ({}{})", cookie.name, cookie.domain, cookie.path);
        let set: Vec<_> = jar
            .iter()
            .filter(|new| {
                !known
                    .iter()
                    .any(|old| same(old, new) && old.value == new.value)
            })
            .map(label)
            .collect();
        let removed: Vec<_> = known
            .iter()
            .filter(|old| !jar.iter().any(|new| same(old, new)))
            .map(label)
            .collect();
        if !set.is_empty() || !removed.is_empty() {
            known.clone_from(&jar);
            self.record(Kind::CookiesChanged { context: id }.sealing(&CookieChange {
                set,
                removed,
                jar,
            }));
        }
        Ok(())
    }
}
