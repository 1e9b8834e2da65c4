//! What a page cannot do to the operator's machine.

use std::{fs, os::unix::fs::PermissionsExt};

use axum::response::Redirect;

use crate::support::*;

/// Chromium, behind a script that runs `before` first.
fn wrapped_browser(sakshi: &Sakshi, before: &str) -> String {
    let chromium = sakshi_engine::find_browser(None).unwrap();
    program(
        sakshi,
        "browser.sh",
        &format!("{before}\nexec '{}' \"$@\"", chromium.display()),
    )
}

fn program(sakshi: &Sakshi, name: &str, script: &str) -> String {
    let path = sakshi.path(name);
    fs::write(&path, format!("#!/bin/sh\n{script}\n")).unwrap();
    fs::set_permissions(&path, fs::Permissions::from_mode(0o700)).unwrap();
    path.display().to_string()
}

#[tokio::test]
async fn a_link_to_another_program_is_recorded_and_refused() {
    let (mut sakshi, site) = (Sakshi::new(), Site::start().await);
    let started = sakshi.path("started");
    for name in ["xdg-email", "xdg-open"] {
        program(
            &sakshi,
            name,
            &format!("echo \"$@\" >> '{}'", started.display()),
        );
    }
    let browser = wrapped_browser(
        &sakshi,
        &format!("export PATH='{}':$PATH", sakshi.path("").display()),
    );
    sakshi.restart(&[SEND, "--browser", &browser]).await;
    for url in ["mailto:ann@shop.example", "zoommtg://join/1"] {
        for way in [
            format!("<a href={url}>Go</a>"),
            format!("<a href={url} target=_blank>Go</a>"),
            format!("<button onclick=\"location='{url}'\">Go</button>"),
            format!("<button onclick=\"window.open('{url}')\">Go</button>"),
            format!("<button onclick=\"f.src='{url}'\">Go</button><iframe id=f></iframe>"),
        ] {
            let page = site.page(&format!(
                "{way}<button onclick=report('usable')>Next</button>"
            ));
            sakshi.open(&page).await;
            assert_eq!(
                sakshi.click("Go").await["refused_links"],
                json!([url]),
                "{way}"
            );
            assert_eq!(sakshi.click("Next").await["url"], page, "{way}");
            site.expect(&["usable"]).await;
        }
        let redirect = site.route("/away", move |_| Redirect::to(url));
        let recorded = sakshi.log(&["--kind", "link_refused"]).await.len();
        sakshi
            .attempt("browser_navigate", json!({"url": redirect}))
            .await;
        assert_eq!(
            sakshi.log(&["--kind", "link_refused"]).await.len(),
            recorded + 1
        );
    }
    sakshi
        .open(&site.page("<button onclick=report('usable')>Next</button>"))
        .await;
    sakshi.click("Next").await;
    site.expect(&["usable"]).await;
    sakshi.stop().await;
    assert_eq!(fs::read_to_string(started).ok(), None);
}

/// The site stands in as the upstream proxy, so nothing leaves the machine.
#[tokio::test]
async fn without_its_sandbox_the_browser_loads_only_loopback_until_that_is_allowed() {
    let (mut sakshi, site) = (Sakshi::new(), Site::start().await);
    let no_sandbox = "case \"$*\" in *--no-sandbox*|--version) ;; *) echo 'No usable sandbox!' >&2; exit 1;; esac";
    let (browser, upstream) = (wrapped_browser(&sakshi, no_sandbox), site.at(""));
    let flags = [
        SEND,
        "--browser",
        &browser,
        "--scope",
        "shop.invalid",
        "--upstream-proxy",
        &upstream,
    ];
    site.route("/home", |_| html("Home"));
    let remote = json!({"url": "http://shop.invalid/home"});

    sakshi.restart(&flags).await;
    let said = sakshi
        .refuses("out_of_scope", "browser_navigate", remote.clone())
        .await;
    assert!(
        said.contains("--no-sandbox") && site.seen("").is_empty(),
        "{said}"
    );
    let (_, said) = sakshi.outcome(&["doctor", "--browser", &browser]).await;
    assert!(
        said.contains("OFF") && said.contains("another user than root"),
        "{said}"
    );

    sakshi
        .restart(&[&flags[..], &["--no-sandbox"]].concat())
        .await;
    sakshi.call("browser_navigate", remote).await;
    assert!(sakshi.snapshot().await.contains("Home"));
}

#[tokio::test]
async fn no_error_quotes_a_key_file() {
    let sakshi = Sakshi::new();
    fs::write(
        sakshi.path("one-line.pem"),
        "-----BEGIN PRIVATE KEY-----QQQQQQQQ-----END PRIVATE KEY-----",
    )
    .unwrap();
    for flag in [
        ["--client-cert", "shop.example=one-line.pem"],
        ["--upstream-ca", "one-line.pem"],
    ] {
        let said = sakshi.fails(2, &[&["serve"], &flag[..]].concat()).await;
        assert!(
            said.contains("line breaks") && !said.contains("QQ") && !said.contains("81, 81"),
            "{said}"
        );
    }
}
