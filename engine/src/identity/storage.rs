//! Taking an identity out of a context, and putting one in.

use std::{collections::BTreeSet, sync::Arc};

use sakshi_journal::{
    ContextId, Failure, TabId,
    model::{Cookie, Identity, OriginStorage, Place, Token, TokenSource},
};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Map, Value, json};
use tokio::time::timeout;

use super::offline::{OfflineTab, STORAGE_TIMEOUT, storage_unreachable};
use crate::{
    browser::{Browser, document::Document, state::Partition},
    origin::origin_of,
};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum CaptureExtent {
    /// Only what can be read without opening anything.
    OpenTabs,
    /// Also the origins that the context has been to and left.
    Everywhere,
}

/// Session storage comes from `tab`, or else from the context's active or newest tab. Also returns
/// a line for each thing that could not be kept.
pub(crate) async fn capture(
    browser: &Browser,
    context: ContextId,
    tab: Option<TabId>,
    extent: CaptureExtent,
) -> Result<(Identity, Vec<String>), Failure> {
    #[derive(Deserialize)]
    struct PageToken {
        name: String,
        value: String,
        source: TokenSource,
    }
    let cookies = browser.cookies(context).await?;
    let mut not_kept = Vec::new();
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
        let mut documents = Vec::new();
        for tab in &tabs {
            if tab.dialog.is_some() || tab.navigation.is_some() {
                not_kept.push(format!(
                    "The session storage of {}, which is loading or has a dialog.",
                    tab.place.tab
                ));
                continue;
            }
            // Main frames come first, since a frame of another site sees only a partition of its
            // origin.
            let frames = tab
                .frames
                .iter()
                .filter_map(|(id, frame)| Some((*id != tab.target, frame.document.clone()?)));
            documents.extend(
                frames
                    .filter(|(is_frame, _)| !is_frame || extent == CaptureExtent::Everywhere)
                    .map(|(is_frame, document)| (is_frame, tab.place.tab, document)),
            );
        }
        documents.sort_by_key(|(is_frame, ..)| *is_frame);
        let context = state.context(context)?;
        (
            Identity {
                url,
                cookies,
                tokens: context.tokens.clone(),
                ..Identity::default()
            },
            documents,
            BTreeSet::from_iter(
                context
                    .partitions
                    .iter()
                    .map(|partition| partition.origin.clone()),
            ),
        )
    };
    let time_limit = if extent == CaptureExtent::OpenTabs {
        STORAGE_TIMEOUT / 10
    } else {
        STORAGE_TIMEOUT
    };
    let mut in_frames = Vec::new();
    for (is_frame, tab, document) in documents {
        let address = document.call_script::<String>("address", json!([]));
        let data = document.call_script::<String>("exportStorage", json!([]));
        let tokens = document.call_script::<Vec<PageToken>>("tokens", json!([]));
        let Ok(Ok((address, data, tokens))) = timeout(time_limit, async {
            tokio::try_join!(address, data, tokens)
        })
        .await
        else {
            not_kept.push(format!(
                "The session storage of a document in {tab}, which did not answer."
            ));
            continue;
        };
        let origin = origin_of(&address);
        if is_frame {
            in_frames.push(OriginStorage { origin, data });
            continue;
        }
        for PageToken {
            name,
            value,
            source,
        } in tokens
        {
            identity.tokens.push(Token {
                origin: origin.clone(),
                source,
                name,
                value,
            });
        }
        if origin.starts_with("http") && identity.storage.iter().all(|known| known.origin != origin)
        {
            identity.storage.push(OriginStorage { origin, data });
        }
    }
    let not_shown: Vec<String> = visited
        .into_iter()
        .filter(|origin| {
            extent == CaptureExtent::Everywhere
                && identity.storage.iter().all(|known| known.origin != *origin)
        })
        .collect();
    if !not_shown.is_empty() {
        let offline_tab = OfflineTab::open(browser, context).await?;
        for origin in not_shown {
            identity.storage.push(OriginStorage {
                data: offline_tab
                    .visit(&origin)
                    .await?
                    .call_script("exportStorage", json!([]))
                    .await?,
                origin,
            });
        }
    }
    for frame in in_frames {
        keep_frame_storage(&mut identity, frame, &mut not_kept);
    }
    for stored in &identity.storage {
        let lost = parts_of(stored).remove("lost").unwrap_or_default();
        let lost = lost
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Value::as_str);
        not_kept.extend(lost.map(|what| format!("{what} in the IndexedDB of {}.", stored.origin)));
    }
    Ok((identity, not_kept))
}

/// A frame of the page's own site shares its origin's storage, and adds the tab's session storage.
/// A frame of another site has a partition, which nothing could put back.
fn keep_frame_storage(identity: &mut Identity, frame: OriginStorage, not_kept: &mut Vec<String>) {
    let mut stored = identity.storage.iter_mut();
    let Some(kept) = stored
        .find(|kept| kept.origin == frame.origin)
        .filter(|_| holds_anything(&frame))
    else {
        return;
    };
    let (own, known) = (parts_of(&frame), parts_of(kept));
    if ["local", "databases"]
        .iter()
        .any(|part| own.get(*part) != known.get(*part))
    {
        not_kept.push(format!(
            "The storage that {} has as a frame of another site.",
            frame.origin
        ));
    } else if known.get("session") == Some(&json!({})) {
        *kept = frame;
    }
}

/// Gives a new or emptied context this identity. `kept` cookies stay beside the identity's own.
pub(crate) async fn apply(
    browser: &Browser,
    place: Place,
    identity: &Identity,
    kept: Vec<Cookie>,
) -> Result<(), Failure> {
    browser
        .set_cookies(place.context, &[kept, identity.cookies.clone()].concat())
        .await?;
    let url = {
        let mut state = browser.state();
        let context = state.context(place.context)?;
        context.tokens = identity
            .tokens
            .iter()
            .filter(|token| token.source == TokenSource::Header)
            .cloned()
            .collect();
        context.partitions.extend(
            identity
                .storage
                .iter()
                .map(|stored| Partition::of_page(stored.origin.clone())),
        );
        state.tab(place.tab)?.url.clone()
    };
    let import = |document: Arc<Document>, stored: &OriginStorage| {
        document.call_script::<IgnoredAny>(
            "importStorage",
            json!([stored.data, {"local": true, "session": true}]),
        )
    };
    // Session storage belongs to the tab, so the tab itself visits each origin that it is not on.
    let mut elsewhere = Vec::new();
    for stored in &identity.storage {
        let here = browser
            .state()
            .tab(place.tab)
            .map(|tab| tab.document(&tab.target))?;
        match here.filter(|_| origin_of(&url) == stored.origin) {
            Some(document) => {
                timeout(STORAGE_TIMEOUT, import(document, stored))
                    .await
                    .map_err(|_| storage_unreachable(&stored.origin))??;
            }
            None if holds_anything(stored) => elsewhere.push(stored),
            None => {}
        }
    }
    if !elsewhere.is_empty() {
        let offline_tab = OfflineTab::borrow(browser, place.tab, false).await?;
        for stored in elsewhere {
            import(offline_tab.visit(&stored.origin).await?, stored).await?;
        }
        offline_tab.visit("about:blank").await?;
    }
    Ok(())
}

fn parts_of(stored: &OriginStorage) -> Map<String, Value> {
    serde_json::from_str(&stored.data).unwrap_or_default()
}

fn holds_anything(stored: &OriginStorage) -> bool {
    let parts = parts_of(stored);
    parts
        .values()
        .any(|part| *part != json!([]) && *part != json!({}))
}
