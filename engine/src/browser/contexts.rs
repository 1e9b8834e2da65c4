//! Opening and closing contexts and tabs.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use chromiumoxide::cdp::browser_protocol::{
    page::GetFrameTreeParams,
    target::{
        CloseTargetParams, CreateBrowserContextParams, CreateTargetParams,
        DisposeBrowserContextParams,
    },
};
use sakshi_journal::{
    Code, ContextId, Failure, Kind, TabId, kind,
    model::{Place, Token, TokenSource},
};
use sakshi_projections::credentials::header_role;
use serde_json::json;

use super::{
    Browser,
    network::ContextWatcher,
    state::{Context, JarCheck},
    targets::MAX_TABS,
};
use crate::origin::origin_of;

const MAX_TOKENS: usize = 100;
const MAX_TOKEN_BYTES: usize = 64 << 10;

impl Context {
    /// Keeps the latest of each bearer or CSRF header that a page sent to an origin.
    pub(super) fn remember_tokens(&mut self, url: &str, headers: HashMap<String, String>) {
        for (name, value) in headers.into_iter().filter(|(name, value)| {
            header_role(name, value).is_some() && name.len() + value.len() <= MAX_TOKEN_BYTES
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
    /// A new context, with a proxy listener of its own, so that each exchange is known to be its.
    pub async fn open_context(self: &Arc<Self>, name: &str) -> Result<ContextId, Failure> {
        self.check_tab_limit()?;
        let id = ContextId(self.record(kind::ContextOpened {}.sealing(&name.into())));
        let listener = self.recorder.proxy.listen_for(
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
        self.root.send_and_forget(
            "Browser.setDownloadBehavior",
            json!({
                "behavior": "allowAndName",
                "browserContextId": cdp_id,
                "downloadPath": downloads,
                "eventsEnabled": true,
            }),
        );
        let context = Context {
            cdp_id,
            _listener: listener,
            jar: Vec::new(),
            jar_check: JarCheck::Idle,
            tokens: Vec::new(),
            http_logins: HashMap::new(),
            device: None,
            partitions: BTreeSet::new(),
        };
        self.state().contexts.insert(id, context);
        Ok(id)
    }

    pub async fn close_context(&self, id: ContextId) -> Result<(), Failure> {
        let cdp_id = self.state().context(id)?.cdp_id.clone();
        self.root
            .send(DisposeBrowserContextParams::new(cdp_id))
            .await?;
        self.wait_until(|state| {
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

    fn check_tab_limit(&self) -> Result<(), Failure> {
        match self.state().tabs.len() {
            MAX_TABS.. => Err(Code::TooLarge
                .because(format!("{MAX_TABS} tabs are open, which is the limit."))
                .then("Close some with ogma_browser_close_tab.")),
            _ => Ok(()),
        }
    }

    pub async fn open_blank_tab(&self, context: ContextId) -> Result<Place, Failure> {
        self.check_tab_limit()?;
        let cdp_id = self.state().context(context)?.cdp_id.clone();
        let settings = CreateTargetParams {
            browser_context_id: Some(cdp_id.into()),
            ..CreateTargetParams::new("about:blank")
        };
        let target: String = self.root.send(settings).await?.target_id.into();
        let attached = self.wait_until(|state| match state.check_running() {
            Ok(()) => state
                .tabs
                .values_mut()
                .find(|tab| tab.target == target)
                .map(|tab| {
                    tab.is_operators = false;
                    Ok((tab.place, tab.session.clone()))
                }),
            Err(failure) => Some(Err(failure)),
        });
        let (place, session) = attached.await?;
        // A navigation to another process takes along only the settings that this one has answered.
        // Without them its first events are lost, and the page never seems to arrive.
        session.send(GetFrameTreeParams::default()).await?;
        Ok(place)
    }

    pub async fn close_tab(&self, id: TabId) -> Result<(), Failure> {
        let target = self.state().tab(id)?.target.clone();
        self.root.send(CloseTargetParams::new(target)).await?;
        self.wait_until(|state| (!state.tabs.contains_key(&id)).then_some(()))
            .await;
        Ok(())
    }
}
