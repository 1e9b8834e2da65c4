//! What is left of one identity when another takes its place, and what a saved one brings back.

use axum::http::header::CACHE_CONTROL;

use crate::support::*;

const DATABASE: &str = "const store = mode => new Promise(done => {
    const opening = indexedDB.open('keys');
    opening.onupgradeneeded = () => opening.result.createObjectStore('all');
    opening.onsuccess = () => done(opening.result.transaction('all', mode).objectStore('all'));
});";

async fn capture(sakshi: &Sakshi) -> Value {
    sakshi.call("browser_auth_state_capture", json!({})).await
}

async fn apply(sakshi: &Sakshi, state: &Value, isolated: bool) {
    let arguments = json!({"auth_state_id": state["auth_state_id"], "isolated": isolated});
    sakshi.call("browser_auth_state_apply", arguments).await;
}

#[tokio::test]
async fn nothing_of_the_last_identity_is_left() {
    let (sakshi, site, other) = (
        Sakshi::start().await,
        Site::start().await,
        Site::start().await,
    );
    let become_user =
        |user: &str| site.page(&format!("<script>document.cookie='who={user}'</script>"));
    site.route("/me", |request| {
        (
            [(CACHE_CONTROL, "private, max-age=600")],
            request.header("cookie").to_owned(),
        )
    });
    let remembering = "<script>
        const who = localStorage.who ||= new URLSearchParams(location.search).get('who');
        parent.postMessage([who, sessionStorage.who ||= who], '*');
    </script>";
    let same_site = other.page(remembering);
    let cross_site = Site::elsewhere(&same_site);
    let page = site.page(&format!(
        "<body><script>(async () => {{
            const framed = url => new Promise(done => {{
                onmessage = event => done(event.data);
                const src = url + '?' + document.cookie;
                document.body.append(Object.assign(document.createElement('iframe'), {{src}}));
            }});
            const cache = await caches.open('app');
            if (!await cache.match('/kept')) await cache.put('/kept', new Response(document.cookie));
            const seen = [
                await (await fetch('/me')).text(),
                await (await cache.match('/kept')).text(),
                sessionStorage.who ||= document.cookie,
                await framed('{same_site}'),
                await framed('{cross_site}'),
            ];
            report(seen.join().replaceAll('who=', ''));
        }})()</script>"
    ));
    sakshi.open(&become_user("bob")).await;
    let bob = capture(&sakshi).await;
    for leaves_first in [false, true] {
        sakshi.call("browser_context_create", json!({})).await;
        sakshi.open(&become_user("alice")).await;
        sakshi.open(&page).await;
        site.expect(&[&["alice"; 7].join(",")]).await;
        if leaves_first {
            sakshi.open("about:blank").await;
        }
        apply(&sakshi, &bob, false).await;
        sakshi.open(&page).await;
        site.expect(&[&["bob"; 7].join(",")]).await;
    }
}

#[tokio::test]
async fn a_state_comes_back_as_it_was_or_says_what_it_lacks() {
    let (sakshi, site) = (Sakshi::start().await, Site::start().await);
    sakshi
        .open(&site.page(&format!(
            "<script>{DATABASE} (async () => {{
                localStorage['half\\ud800'] = '\\udc00x';
                const key = open => crypto.subtle.generateKey({{name: 'HMAC', hash: 'SHA-256'}}, open, ['sign']);
                const [open, closed] = [await key(true), await key(false)];
                localStorage.mac = new Uint8Array(await crypto.subtle.sign('HMAC', open, new Uint8Array(1)));
                const all = await store('readwrite');
                all.put({{open}}, 'open');
                all.put(closed, 'closed');
                all.transaction.oncomplete = () => report('stored');
            }})()</script>"
        )))
        .await;
    site.expect(&["stored"]).await;
    let state = capture(&sakshi).await;
    let lost = format!(
        "A record that holds a CryptoKey that is not extractable in the IndexedDB of {}.",
        site.at("")
    );
    assert_eq!(state["not_kept"], json!([lost]));

    apply(&sakshi, &state, true).await;
    sakshi
        .open(&site.page(&format!(
            "<script>{DATABASE} store('readonly').then(all => all.get('open').onsuccess = async event => {{
                const mac = await crypto.subtle.sign('HMAC', event.target.result.open, new Uint8Array(1));
                report([new Uint8Array(mac) == localStorage.mac, localStorage['half\\ud800'] == '\\udc00x'].join());
            }})</script>"
        )))
        .await;
    site.expect(&["true,true"]).await;
}

#[tokio::test]
async fn a_state_holds_the_storage_of_every_origin() {
    let (sakshi, site) = (
        Sakshi::with(&[SEND, "--scope", "*.localhost"]).await,
        Site::start().await,
    );
    let page = site.page(
        "<script>document.write(localStorage.seen ?? 'new'); localStorage.seen = 'kept'</script>",
    );
    let tenant = |number| page.replace("127.0.0.1", &format!("tenant{number}.localhost"));
    for number in 0..33 {
        sakshi.open(&tenant(number)).await;
    }
    apply(&sakshi, &capture(&sakshi).await, true).await;
    sakshi.open(&tenant(31)).await;
    assert!(sakshi.snapshot().await.contains("kept"));
}

#[tokio::test]
async fn a_resend_to_another_url_has_the_cookies_that_chromium_sends_there() {
    let (sakshi, site) = (Sakshi::start().await, Site::start().await);
    let setting = "<script>for (const cookie of ['all=1', 'shop=2;path=/shop', 'admin=3;path=/admin']) document.cookie = cookie</script>";
    sakshi.open(&site.page(setting)).await;
    sakshi.event("cookies_changed", |_| true).await;
    for path in ["/admin/users", "/shop/cart"] {
        sakshi.open(&site.route(path, |_| html(""))).await;
    }
    let entry = sakshi.entry("GET", "/shop/cart").await;
    let session = sakshi.replay_session(&entry).await;
    let moved = json!({"session_id": session, "url": site.at("/admin/users")});
    let preview = sakshi.call("preview_replay_send", moved).await;
    sakshi
        .call(
            "send_replay_request",
            json!({"confirmation_token": preview["confirmation_token"]}),
        )
        .await;
    let seen = site.seen("/admin/users");
    assert_eq!(
        [seen[0].header("cookie"), seen[1].header("cookie")],
        ["admin=3; all=1"; 2]
    );
}
