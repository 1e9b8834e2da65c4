//! Removing what an identity has left in a context, before another takes its place.

use std::collections::BTreeSet;

use sakshi_journal::{Failure, TabId, model::Place};
use serde::de::IgnoredAny;
use serde_json::json;
use tokio::time::timeout;
use url::Url;

use super::offline::{OfflineTab, STORAGE_TIMEOUT, storage_unreachable};
use crate::{
    browser::{Browser, document::Document, state::Partition},
    origin::origin_of,
};

/// All that an origin can store, but cookies.
const STORAGE_TYPES: &str =
    "local_storage,indexeddb,cache_storage,service_workers,file_systems,storage_buckets";

/// Empties the context's HTTP cache, and all storage of the origins that `is_meant` picks and of
/// the frames in their pages.
pub(crate) async fn forget(
    browser: &Browser,
    place: Place,
    is_meant: impl Fn(&str) -> bool + Sync,
) -> Result<(), Failure> {
    let is_meant =
        |partition: &Partition| is_meant(&partition.origin) || is_meant(&partition.top_origin);
    let (session, partitions, tabs) = {
        let mut state = browser.state();
        let tabs = state.tabs.values().map(|tab| tab.place);
        let tabs: Vec<_> = tabs.filter(|tab| tab.context == place.context).collect();
        let partitions = state.context(place.context)?.partitions.clone();
        (state.tab(place.tab)?.session.clone(), partitions, tabs)
    };
    for tab in tabs {
        clear_session_storage(browser, tab.tab, &is_meant).await?;
    }
    let meant = partitions.iter().filter(|partition| is_meant(partition));
    for key in meant.flat_map(storage_keys).collect::<BTreeSet<_>>() {
        let clearing = json!({"storageKey": key, "storageTypes": STORAGE_TYPES});
        session
            .call::<IgnoredAny>("Storage.clearDataForStorageKey", &clearing)
            .await?;
    }
    session
        .call::<IgnoredAny>("Network.clearBrowserCache", &json!({}))
        .await?;
    Ok(())
}

/// Chromium's names for the storage that a document there can have.
fn storage_keys(
    Partition {
        origin,
        top_origin,
        top_site,
    }: &Partition,
) -> Vec<String> {
    let mut keys = vec![format!("{origin}/")];
    if let Some(site) = top_site.as_ref().filter(|_| origin != top_origin) {
        keys.push(if is_of_site(origin, site) {
            // Within a frame of another site.
            format!("{origin}/^31")
        } else {
            format!("{origin}/^0{site}")
        });
    }
    keys
}

fn is_of_site(origin: &str, site: &str) -> bool {
    let (Ok(origin), Ok(site)) = (Url::parse(origin), Url::parse(site)) else {
        return false;
    };
    let dotted = |url: &Url| format!(".{}", url.host_str().unwrap_or_default());
    origin.scheme() == site.scheme() && dotted(&origin).ends_with(&dotted(&site))
}

/// Session storage belongs to a tab, and can be reached only from a document of its partition.
async fn clear_session_storage(
    browser: &Browser,
    tab: TabId,
    is_meant: impl Fn(&Partition) -> bool,
) -> Result<(), Failure> {
    let (documents, top, mut left) = {
        let mut state = browser.state();
        let tab = state.tab(tab)?;
        (
            Vec::from_iter(tab.documents().cloned()),
            tab.top.clone(),
            tab.partitions.clone(),
        )
    };
    left.retain(|partition| is_meant(partition));
    for document in documents {
        let address = timeout(
            STORAGE_TIMEOUT,
            document.call_script::<String>("address", json!([])),
        );
        let address = address
            .await
            .map_err(|_| storage_unreachable(&tab.to_string()))?;
        // A document that has just gone is reached below, like one that the tab left earlier.
        let (Ok(address), Some(top)) = (address, &top) else {
            continue;
        };
        let partition = Partition {
            origin: origin_of(&address),
            ..top.clone()
        };
        if left.contains(&partition) && clear_session(&document).await.is_ok() {
            left.remove(&partition);
        }
    }
    if left.is_empty() {
        return Ok(());
    }
    let offline_tab = OfflineTab::borrow(browser, tab, false).await?;
    for partition in &left {
        let mut document = offline_tab.visit(&partition.top_origin).await?;
        if partition.origin != partition.top_origin {
            document = offline_tab.frame(&document, &partition.origin).await?;
        }
        clear_session(&document).await?;
    }
    offline_tab.visit("about:blank").await?;
    browser
        .state()
        .tab(tab)?
        .partitions
        .retain(|partition| !is_meant(partition));
    Ok(())
}

async fn clear_session(document: &Document) -> Result<IgnoredAny, Failure> {
    Ok(document.call_script("clearSession", json!([])).await?)
}
