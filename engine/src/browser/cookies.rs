//! Reading and setting a context's cookies, and recording when they change.

use std::sync::Arc;

use sakshi_journal::{
    ContextId, Failure, kind,
    model::{Cookie, CookieChange},
};
use serde::Deserialize;
use serde_json::json;

use super::{
    Browser,
    state::{JarCheck, State},
};

impl Browser {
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
            let mut cookie = cookie.clone();
            // The browser keeps cookies by the real clock, by which a recorded one has long expired.
            if self.recorder.proxy.playback().is_some() {
                cookie.expires = -1.0;
            }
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
        tokio::spawn(async move {
            while browser.begin_cookie_check(id) {
                browser.record_cookies(id).await.ok();
            }
        });
    }

    /// Returns whether a check has been asked for since the last one began.
    fn begin_cookie_check(&self, id: ContextId) -> bool {
        let mut state = self.state();
        let Some(context) = state.contexts.get_mut(&id) else {
            return false;
        };
        let wanted = context.jar_check == JarCheck::Again;
        context.jar_check = if wanted {
            JarCheck::Running
        } else {
            JarCheck::Idle
        };
        wanted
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
            self.record(kind::CookiesChanged { context: id }.sealing(&CookieChange {
                set,
                removed,
                jar,
            }));
        }
        Ok(())
    }
}
