//! Logins that need nobody: one-time codes, HTTP prompts, passkeys and rotating tokens.

use std::{collections::HashSet, sync::Arc};

use aws_lc_rs::hmac;
use axum::response::{IntoResponse, Redirect};
use base64::{Engine, prelude::BASE64_STANDARD};
use parking_lot::Mutex;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use crate::support::*;

/// The key is `12345678901234567890`. A short period keeps the wait for a new code short.
const SEED: &str = "otpauth://totp/Shop:admin?secret=GEZDGNBVGY3TQOJQGEZDGNBVGY3TQOJQ&period=4";

fn is_recent_code(code: &str) -> bool {
    let key = hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, b"12345678901234567890");
    let period = sakshi_journal::Time::now().0 / 4_000_000;
    (period - 8..=period).any(|period| {
        let tag = hmac::sign(&key, &period.to_be_bytes());
        let word = &tag.as_ref()[usize::from(tag.as_ref()[19] & 15)..][..4];
        format!(
            "{:06}",
            (u32::from_be_bytes(word.try_into().unwrap()) & 0x7fff_ffff) % 1_000_000
        ) == code
    })
}

#[tokio::test]
async fn a_code_goes_into_a_field_or_boxes_and_never_twice() {
    let (sakshi, site) = (Sakshi::start().await, Site::start().await);
    let seed = sakshi.set_variable(&["SEED", "--secret"], SEED).await;
    let boxes = |script: &str| {
        format!(
            "<form method=post action=/verify id=f><input type=hidden name=n>{}<button>Verify</button></form><script>
            const all = [...f.querySelectorAll('[size]')];
            f.onsubmit = () => {{ f.n.value = all.map(box => box.value).join('') }};
            all.forEach((box, at) => box.oninput = () => {{ {script} }})</script>",
            "<input size=1 maxlength=1>".repeat(6)
        )
    };
    let forms = [
        "<form method=post action=/verify><label>Passcode <input name=n></label><button>Verify</button></form>".into(),
        boxes("setTimeout(() => all[at + 1] ? all[at + 1].focus() : f.requestSubmit(), 60)"),
        boxes(""),
    ];
    site.route("/verify", |request| {
        html(if is_recent_code(&request.field("n")) {
            "<h1 id=in>In</h1>"
        } else {
            "Wrong"
        })
    });
    for form in forms {
        let login = site.route("/login", move |request| match request.field("pw") == PASSWORD {
            true => html(&form),
            false => html("<form method=post><input name=pw type=password><button>Sign in</button></form>"),
        });
        let more = json!({"username_env_var_id": null, "totp_env_var_id": seed, "verification": {"selector": "#in"}});
        sakshi.call("browser_context_create", json!({})).await;
        let ensured = sakshi
            .call("auth_journey_ensure", sakshi.journey(&login, more).await)
            .await;
        assert_eq!(ensured["status"], "authenticated");
    }
    let codes: Vec<_> = site
        .seen("/verify")
        .iter()
        .map(|request| request.field("n"))
        .collect();
    assert!(
        codes.len() == 3 && codes.iter().collect::<HashSet<_>>().len() == 3,
        "{codes:?}"
    );
    let har = sakshi
        .must(&["export", "har", "--out", "/dev/stdout"])
        .await;
    assert_eq!(har.matches("n=[secret]").count(), 3);
    assert!(!har.contains("GEZDGNBV") && !sakshi.transcript.lock().contains("GEZDGNBV"));

    let not_a_seed = sakshi.set_variable(&["SEED", "--secret"], "123456").await;
    let journey = json!({"name": "x", "login_url": site.at("/"), "password_env_var_id": seed, "totp_env_var_id": not_a_seed, "verification": {"selector": "#in"}});
    assert!(
        sakshi
            .refuses("invalid_argument", "auth_journey_record", journey)
            .await
            .contains("not a seed")
    );
}

fn basic(user: &str, password: &str) -> String {
    format!(
        "Basic {}",
        BASE64_STANDARD.encode(format!("{user}:{password}"))
    )
}

#[tokio::test]
async fn an_unanswered_challenge_gives_the_page_its_401_and_tells_the_agent() {
    let (sakshi, site) = (Sakshi::start().await, Site::start().await);
    for (scheme, value) in [
        ("basic", "Basic realm=\"Staging\""),
        ("digest", "Digest realm=\"Staging\", nonce=\"1\""),
        ("ntlm", "NTLM"),
    ] {
        let url = site.route("/guarded", move |_| challenge(value));
        let opened = sakshi.open(&url).await;
        assert_eq!(
            [&opened["status"], &opened["challenge"]["scheme"]],
            [&json!(401), &json!(scheme)]
        );
        assert!(sakshi.snapshot().await.contains("Who are you?"));
        assert_eq!(
            sakshi.open(&url.replace("://", "://ann:wrong-4711@")).await["status"],
            401
        );
        sakshi
            .open(
                &site.page(
                    "<script>fetch('/guarded').then(answer => report(answer.status))</script>",
                ),
            )
            .await;
        site.expect(&["401"]).await;
    }
}

#[tokio::test]
async fn a_journey_answers_basic_and_digest_and_tries_a_wrong_password_once() {
    let (sakshi, site) = (Sakshi::start().await, Site::start().await);
    let checks = json!({"verification": {"selector": "#in"}});
    let guarded =
        |request: Received| match request.header("authorization") == basic("admin", PASSWORD) {
            true => html("<h1 id=in>In</h1>"),
            false => challenge("Basic realm=\"Staging\""),
        };
    let journey = sakshi
        .journey(&site.route("/app/home", guarded), checks.clone())
        .await;
    assert_eq!(
        sakshi.call("auth_journey_ensure", journey.clone()).await["method"],
        "login"
    );
    assert_eq!(
        sakshi.call("auth_journey_ensure", journey.clone()).await["method"],
        "current_session"
    );
    let elsewhere = sakshi.open(&site.route("/other/page", guarded)).await;
    assert!(
        elsewhere["status"] == 200 && elsewhere["requests"][0]["status"] == 200,
        "{elsewhere}"
    );
    let profile = sakshi
        .call("auth_capture_profile", json!({"name": "admin"}))
        .await["profile_id"]
        .take();
    sakshi
        .refuses(
            "invalid_argument",
            "auth_apply_profile",
            json!({"profile_id": profile}),
        )
        .await;
    assert!(
        !sakshi
            .must(&["export", "har", "--out", "/dev/stdout"])
            .await
            .contains(&basic("admin", PASSWORD))
    );

    sakshi.call("browser_context_create", json!({})).await;
    sakshi
        .set_variable(&["PASS", "--secret"], "not-the-Password-1")
        .await;
    assert!(
        sakshi
            .refuses("auth_failed", "auth_journey_ensure", journey)
            .await
            .contains("refused PASS")
    );
    let is_wrong = |request: &&Received| {
        request.header("authorization") == basic("admin", "not-the-Password-1")
    };
    assert_eq!(site.seen("").iter().filter(is_wrong).count(), 1);

    let digest = site.route("/digest", |request| {
        match request
            .header("authorization")
            .contains("username=\"admin\"")
        {
            true => html("<h1 id=in>In</h1>"),
            false => challenge("Digest realm=\"Device\", nonce=\"abc\", qop=\"auth\""),
        }
    });
    let checks = json!({"verification": {"request": {"url": digest}}});
    sakshi
        .call("auth_journey_ensure", sakshi.journey(&digest, checks).await)
        .await;
}

#[tokio::test]
async fn a_prompt_in_front_of_the_form_has_credentials_of_its_own() {
    let (sakshi, site) = (Sakshi::start().await, Site::start().await);
    let login = site.route("/login", |request| match (request.header("authorization") == basic("team", "staging-Key-5"), request.field("pw") == PASSWORD) {
        (false, _) => challenge("Basic realm=\"Staging\""),
        (true, false) => html("<form method=post><input name=email readonly onfocus=readOnly=false><input name=pw type=password><button>Sign in</button></form>"),
        (true, true) => html("<h1 id=in>In</h1>"),
    });
    let more = json!({
        "http_username_env_var_id": sakshi.set_variable(&["GATE_USER"], "team").await,
        "http_password_env_var_id": sakshi.set_variable(&["GATE", "--secret"], "staging-Key-5").await,
        "verification": {"selector": "#in"},
    });
    sakshi
        .call("auth_journey_ensure", sakshi.journey(&login, more).await)
        .await;
    assert!(
        site.seen("")
            .iter()
            .all(|request| request.header("authorization") != basic("admin", PASSWORD))
    );
}

/// A server that logs in a connection. It counts the final messages that came on another.
async fn windows_server() -> (String, Arc<Mutex<usize>>) {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    let mut second = b"NTLMSSP\0\x02\0\0\0\0\0\0\0\x30\0\0\0\x05\x82\x88\0".to_vec();
    second.extend(b"eight by\0\0\0\0\0\0\0\0\x04\0\x04\0\x30\0\0\0\0\0\0\0");
    let second = format!("NTLM {}", BASE64_STANDARD.encode(second));
    let strays = Arc::<Mutex<usize>>::default();
    let counted = strays.clone();
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let (strays, second) = (counted.clone(), second.clone());
            tokio::spawn(async move {
                let (mut lines, mut stage) = (BufReader::new(stream).lines(), 0);
                while let Ok(Some(line)) = lines.next_line().await {
                    if let Some((_, message)) = line.split_once(": NTLM ") {
                        let number = BASE64_STANDARD.decode(message).unwrap()[8];
                        *strays.lock() += usize::from(number == 3 && stage != 1);
                        stage = if number == 3 && stage != 1 { 0 } else { number };
                    }
                    let page = "<h1 id=in>In</h1><script>Promise.all([...Array(12)].map((_, n) => fetch('/?' + n)))\
                        .then(all => document.body.append('Loaded ' + all.filter(one => one.ok).length))</script>";
                    let answer = match stage {
                        _ if !line.is_empty() => continue,
                        3 => format!("200 OK\r\nContent-Type: text/html\r\nContent-Length: {}\r\n\r\n{page}", page.len()),
                        1 => format!("401 No\r\nWWW-Authenticate: {second}\r\nContent-Length: 0\r\n\r\n"),
                        _ => "401 No\r\nWWW-Authenticate: Negotiate\r\nWWW-Authenticate: NTLM\r\nContent-Length: 0\r\n\r\n".into(),
                    };
                    lines
                        .get_mut()
                        .write_all(format!("HTTP/1.1 {answer}").as_bytes())
                        .await
                        .ok();
                }
            });
        }
    });
    (url, strays)
}

#[tokio::test]
async fn an_ntlm_login_stays_on_its_connection_and_is_lent_to_nobody() {
    let sakshi = Sakshi::start().await;
    let (url, strays) = windows_server().await;
    let journey = sakshi
        .journey(&url, json!({"verification": {"selector": "#in"}}))
        .await;
    sakshi.call("auth_journey_ensure", journey).await;
    sakshi
        .call(
            "browser_wait_for",
            json!({"condition": "text_present", "target": "Loaded 12"}),
        )
        .await;
    assert_eq!(*strays.lock(), 0);

    // One client of the shared listener logs in, and stays connected. The next is a stranger.
    let proxy = sakshi.proxy().await;
    let mut first = BufReader::new(tokio::net::TcpStream::connect(&proxy).await.unwrap()).lines();
    for (message, status) in [("TlRMTVNTUAAB", "401"), ("TlRMTVNTUAAD", "200")] {
        let request =
            format!("GET {url} HTTP/1.1\r\nHost: x\r\nAuthorization: NTLM {message}\r\n\r\n");
        first.get_mut().write_all(request.as_bytes()).await.unwrap();
        assert!(first.next_line().await.unwrap().unwrap().contains(status));
        while !first.next_line().await.unwrap().unwrap().is_empty() {}
    }
    let stranger = exchange(&proxy, &format!("GET {url} HTTP/1.1\r\nHost: x"), "")
        .await
        .unwrap();
    assert!(stranger.starts_with("HTTP/1.1 401"), "{stranger}");
}

#[tokio::test]
async fn a_passkey_prompt_leaves_the_page_usable() {
    let (sakshi, site) = (Sakshi::start().await, Site::start().await);
    sakshi.open(&Site::elsewhere(&site.page(
        "<button onclick='navigator.credentials.get({publicKey: {challenge: new Uint8Array(32)}}); setTimeout(report, 800, `asked`)'>Passkey</button>
        <button onclick=report('password')>Password</button>",
    ))).await;
    sakshi.click("Passkey").await;
    site.expect(&["asked"]).await;
    sakshi.click("Password").await;
    site.expect(&["password"]).await;
}

/// Tokens that can be used once.
#[derive(Default)]
struct Tokens {
    live: HashSet<String>,
    logins: usize,
    reused: usize,
}

impl Tokens {
    fn issue(&mut self) -> String {
        let token = sakshi_journal::random_hex();
        self.live.insert(token.clone());
        token
    }

    fn exchange(&mut self, token: &str) -> Option<String> {
        let is_live = self.live.remove(token);
        self.reused += usize::from(!is_live && !token.is_empty());
        is_live.then(|| self.issue())
    }
}

#[tokio::test]
async fn a_saved_login_never_presents_a_spent_token() {
    for is_in_cookie in [true, false] {
        let (mut sakshi, site) = (Sakshi::start().await, Site::start().await);
        let tokens = Arc::<Mutex<Tokens>>::default();
        let keep = move |token: String, then: &str| match is_in_cookie {
            true => (
                [("set-cookie", format!("sid={token}; HttpOnly; Path=/"))],
                html(then),
            )
                .into_response(),
            false => html(&format!(
                "<script>localStorage.auth = JSON.stringify({{rt: '{token}'}})</script>{then}"
            )),
        };
        let [for_login, for_app, for_token] = [(); 3].map(|()| tokens.clone());
        let login = site.route("/login", move |request| {
            if request.field("pw") != PASSWORD {
                return html("<form method=post><input name=email><input name=pw type=password><button>Sign in</button></form>");
            }
            let mut tokens = for_login.lock();
            tokens.logins += 1;
            keep(tokens.issue(), "<script>location = '/app'</script>")
        });
        let app = site.route("/app", move |request| match is_in_cookie {
            true => match for_app.lock().exchange(request.header("cookie").trim_start_matches("sid=")) {
                Some(next) => keep(next, "<h1 id=in>In</h1>"),
                None => Redirect::to("/login").into_response(),
            },
            false => html("<script>fetch('/oauth/token', {method: 'POST', body: new URLSearchParams({refresh_token: JSON.parse(localStorage.auth ?? '{}').rt ?? ''})})
                .then(answer => answer.json()).then(({refresh_token: rt}) => {
                    if (!rt) return;
                    localStorage.auth = JSON.stringify({rt});
                    document.body.innerHTML = '<h1 id=in>In</h1>';
                })</script>"),
        });
        site.route("/oauth/token", move |request| axum::Json(json!({"refresh_token": for_token.lock().exchange(&request.field("refresh_token"))})));
        let visit = async |sakshi: &Sakshi| {
            sakshi.open(&app).await;
            sakshi
                .call(
                    "browser_wait_for",
                    json!({"condition": "element_visible", "target": "#in"}),
                )
                .await;
        };

        let journey = sakshi
            .journey(&login, json!({"verification": {"selector": "#in"}}))
            .await;
        sakshi.call("auth_journey_ensure", journey.clone()).await;
        let state =
            sakshi.call("browser_auth_state_capture", json!({})).await["auth_state_id"].take();
        visit(&sakshi).await;
        visit(&sakshi).await;
        sakshi.restart(&[SEND]).await;
        assert_eq!(
            sakshi.call("auth_journey_ensure", journey.clone()).await["method"],
            "restored_state"
        );
        sakshi
            .call("browser_auth_state_apply", json!({"auth_state_id": state}))
            .await;
        visit(&sakshi).await;
        // A second context gets a login of its own, since the first goes on spending.
        sakshi.call("browser_context_create", json!({})).await;
        assert_eq!(
            sakshi.call("auth_journey_ensure", journey).await["method"],
            "login"
        );
        let tokens = tokens.lock();
        assert_eq!(
            (tokens.logins, tokens.reused),
            (2, 0),
            "in a cookie: {is_in_cookie}"
        );
    }
}
