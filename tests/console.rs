//! `sakshi console`: for the operator alone, and always up to date.

use crate::support::*;

#[tokio::test]
async fn the_console_answers_only_its_own_page_with_the_token() {
    let mut sakshi = Sakshi::start().await;
    let console = Console::of(&sakshi).await;
    let Console { address, token, .. } = &console;
    let status = async |request: &str, headers: String| {
        exchange(address, &format!("{request} HTTP/1.1\r\n{headers}"), "")
            .await
            .unwrap()[9..12]
            .to_owned()
    };
    let host = format!("Host: {address}");
    let bearer = format!("Authorization: Bearer {token}");
    for request in [
        "GET /news/0",
        "GET /detail/1",
        "GET /verdict",
        "GET /overview",
        "GET /live/0",
        "GET /status",
        "GET /recent",
        "POST /order",
        "POST /input",
    ] {
        assert_eq!(status(request, host.clone()).await, "401", "{request}");
        assert_eq!(
            status(request, format!("{host}\r\n{bearer}0")).await,
            "401",
            "{request}"
        );
        for origin in ["null", "http://127.0.0.1", &format!("https://{address}")] {
            assert_eq!(
                status(request, format!("{host}\r\n{bearer}\r\nOrigin: {origin}")).await,
                "403",
                "{origin}"
            );
        }
        for other in ["127.0.0.1", &address.replace("127.0.0.1", "rebound.test")] {
            assert_eq!(
                status(request, format!("Host: {other}\r\n{bearer}")).await,
                "403",
                "{other}"
            );
        }
    }
    assert_eq!(
        status(
            "GET /news/0",
            format!("{host}\r\n{bearer}\r\nOrigin: http://{address}")
        )
        .await,
        "200"
    );
    let page = exchange(address, &format!("GET / HTTP/1.1\r\n{host}"), "")
        .await
        .unwrap();
    assert!(
        page.starts_with("HTTP/1.1 200")
            && page.contains("frame-ancestors 'none'")
            && !page.contains(token)
    );

    assert!(
        console
            .ask("GET /news/soon", "")
            .await
            .starts_with("HTTP/1.1 400")
    );
    assert!(
        console
            .ask(&format!("GET /detail/{}", u64::MAX), "")
            .await
            .ends_with("null")
    );
    let key = r#"[{"type": "key", "key": "a"}]"#;
    assert!(
        console
            .ask("POST /input", key)
            .await
            .contains("No tab is open")
    );
    sakshi.stop().await;
    assert!(
        console
            .ask("POST /input", key)
            .await
            .contains("No server is running")
    );
    assert!(console.interrupt().await.success());
}

#[tokio::test]
async fn the_agents_browser_never_reaches_the_console_whichever_starts_first() {
    let mut sakshi = Sakshi::start().await;
    let console = Console::of(&sakshi).await;
    let page = format!("http://{}/", console.address);
    for _ in 0..2 {
        for url in [page.clone(), Site::elsewhere(&page)] {
            sakshi
                .refuses("out_of_scope", "browser_navigate", json!({"url": url}))
                .await;
        }
        sakshi.restart(&[SEND]).await;
    }
    assert!(sakshi.log(&["--kind", "response"]).await.is_empty());
}

#[tokio::test]
async fn the_console_follows_the_journal_across_a_restart() {
    let mut sakshi = Sakshi::start().await;
    let bank = Site::bank().await;
    let console = Console::of(&sakshi).await;
    let operator = Sakshi::person_at(&console.url).await;
    operator.sees("seal", "Intact").await;
    assert_eq!(
        operator.evaluate("location.hash").await,
        "",
        "the token stayed in the address bar"
    );
    sakshi.log_in(&bank, "admin").await;
    operator.sees("rows", "303").await;
    sakshi.restart(&[SEND]).await;
    sakshi
        .open(&bank.route("/later", |_| html("After the restart")))
        .await;
    operator.sees("rows", "/later").await;
    let detail = operator.details_of("is:write", "pw=[secret]").await;
    assert!(detail.contains("session=[#"), "{detail}");

    operator.evaluate("sessionStorage.clear()").await;
    operator
        .call("browser_navigate", json!({"history": "reload"}))
        .await;
    operator
        .sees("trouble", "The token is missing or wrong")
        .await;
}

#[tokio::test]
async fn a_console_that_cannot_start_says_why() {
    let mut sakshi = Sakshi::new();
    let site = Site::start().await;
    let complaint = async |sakshi: &Sakshi| {
        let output = sakshi
            .cli(&["console", "--port", &site.port.to_string()], "")
            .await;
        assert_eq!(output.status.code(), Some(1));
        String::from_utf8(output.stderr).unwrap()
    };
    assert!(
        complaint(&sakshi)
            .await
            .contains(sakshi.path("project").to_str().unwrap())
    );
    sakshi.restart(&[]).await;
    assert!(complaint(&sakshi).await.contains("Give --port a free port"));
}
