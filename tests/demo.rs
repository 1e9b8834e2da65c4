//! `sakshi demo`, and the sample shop on its own.

use std::path::PathBuf;

use tokio::io::{AsyncBufReadExt, BufReader};

use crate::support::*;

fn evidence(said: &str) -> PathBuf {
    said.lines()
        .find_map(|line| line.strip_prefix("The evidence is in "))
        .unwrap_or_else(|| panic!("{said}"))
        .into()
}

#[tokio::test]
async fn the_demo_finds_the_flaw_and_leaves_evidence_every_time() {
    let sakshi = Sakshi::new();
    let first = sakshi.must(&["demo"]).await;
    let said = sakshi.must(&["demo"]).await;
    assert_ne!(evidence(&first), evidence(&said));
    for line in [
        "POST /api/cart 200",
        "1 exposed, 5 protected, 0 unclear",
        "to clean up: POST /api/cart by clerk",
        "the clerk can read /office/customers",
        "blocked http://analytics.localhost",
    ] {
        assert!(said.contains(line), "{line}: {said}");
    }
    let read = |name: &str| std::fs::read_to_string(evidence(&said).join(name)).unwrap();
    let trace: Value = serde_json::from_str(&read("trace.json")).unwrap();
    let users = column(&trace["actions"], "context_name");
    assert!(users.contains(&json!("admin")) && users.contains(&json!("clerk")));
    assert!(column(&trace["blocked"], "scope").contains(&json!("out_of_scope")));
    assert!(read("report.html").contains("The clerk can read /office/customers"));
    sakshi
        .must(&[
            "verify",
            evidence(&said).join("bundle.zip").to_str().unwrap(),
        ])
        .await;
    for text in [read("trace.json"), read("report.html"), said.clone()] {
        assert!(
            !text.contains(sakshi_shop::ADMIN.password)
                && !text.contains(sakshi_shop::CLERK.password)
        );
    }
}

#[tokio::test]
async fn the_demo_keeps_out_of_the_default_project_and_of_other_work() {
    let sakshi = Sakshi::new();
    let unnamed = sakshi
        .command(&["demo"])
        .env_remove("SAKSHI_PROJECT")
        .output()
        .await
        .unwrap();
    assert!(
        evidence(&String::from_utf8_lossy(&unnamed.stdout)).starts_with(sakshi.path("home/demos"))
    );
    assert!(!sakshi.path("home/projects").exists());

    sakshi.cli(&["env", "set", "CLIENT"], "Acme").await;
    let before = sakshi.log(&[]).await;
    assert!(evidence(&sakshi.must(&["demo"]).await).starts_with(sakshi.path("home/demos")));
    assert_eq!(sakshi.log(&[]).await, before);
}

#[tokio::test]
async fn the_shop_alone_takes_the_accounts_that_it_prints() {
    let sakshi = Sakshi::start().await;
    let mut shop = sakshi.command(&["demo", "--shop-only"]).spawn().unwrap();
    let mut lines = BufReader::new(shop.stdout.take().unwrap()).lines();
    let mut last_word = async || {
        lines
            .next_line()
            .await
            .unwrap()
            .unwrap()
            .rsplit(' ')
            .next()
            .unwrap()
            .to_owned()
    };
    let url = last_word().await;
    let password = last_word().await;
    sakshi.open(&url).await;
    sakshi.fill("User", "admin").await;
    sakshi.fill("Password", &password).await;
    sakshi.click("Sign in").await;
    assert_eq!(
        column(&sakshi.click("Takings").await["requests"], "status")[0],
        200
    );

    let port = url.trim_end_matches('/').rsplit(':').next().unwrap();
    let busy = sakshi
        .cli(&["demo", "--shop-only", "--port", port], "")
        .await;
    assert_eq!(busy.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&busy.stderr).contains("Choose another --port"));
}
