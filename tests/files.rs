//! Uploads come from the file store, and downloads go into it.

use axum::{body::Body, response::Redirect};
use futures_util::{StreamExt, stream};

use crate::support::*;

const ATTACHMENT: (&str, &str) = (
    "content-disposition",
    "attachment; filename=\"../../a.txt\"",
);

async fn downloaded(visit: &Visit<'_>) -> Value {
    let download = visit.call("browser_download_wait", json!({})).await;
    assert_eq!(download["state"], "completed");
    assert!(!download["name"].as_str().unwrap().contains('/'));
    let artifact = visit
        .call(
            "browser_download_get",
            json!({"download_id": download["download_id"]}),
        )
        .await;
    visit
        .call(
            "artifact_read_range",
            json!({"artifact_id": artifact["artifact_id"]}),
        )
        .await["content"]
        .clone()
}

cases! { files_go_up_and_come_down:
    async fn uploads_reach_inputs_and_choosers(visit) {
        std::fs::write(visit.path("up.txt"), "sent").unwrap();
        visit.must(&["files", "add", "up.txt"]).await;
        let file = visit.call("list_hosted_files", json!({})).await["files"][0]["artifact_id"].clone();
        let tell = "files[0].text().then(text=>report(files[0].name+text))";
        let button = format!("<input id=f type=file hidden onchange='{tell}'><button onclick=f.click()>Attach</button>");
        for page in [
            format!("<label>Attach <input type=file onchange='{tell}'></label>"),
            format!("<label>Attach <input type=file hidden onchange='{tell}'></label>"),
            format!("<button onclick=\"const f=document.createElement('input');f.type='file';f.setAttribute('onchange','{tell}');f.click()\">Attach</button>"),
            visit.foreign_frame(&button, ""),
            button,
        ] {
            visit.show(&page).await;
            visit.on("Attach", "file_upload", json!({"artifact_ids": [file]})).await;
            visit.site.expect(&["up.txtsent"]).await;
        }
        visit.refuses("invalid_argument", "browser_file_upload", visit.at("Attach", json!({"artifact_ids": ["up.txt"]})).await).await;
    }

    async fn downloads_by_click(visit) {
        visit.site.route("/file", |_| ([ATTACHMENT], "content"));
        visit.site.route("/moved", |_| Redirect::to("/file"));
        for page in [
            "<a href=/file>Get</a>".into(),
            "<a href=/moved>Get</a>".into(),
            "<a href=/file download>Get</a>".into(),
            "<a href=/file target=_blank>Get</a>".into(),
            "<button onclick=window.open('/moved')>Get</button>".into(),
            "<form method=post action=/file><button>Get</button></form>".into(),
            "<a href=data:,content download=d.txt>Get</a>".into(),
            "<a id=a download=b.txt>Get</a><script>a.href = URL.createObjectURL(new Blob(['content']))</script>".into(),
            visit.foreign_frame("<a href=/file>Get</a>", ""),
        ] {
            let here = visit.show(&page).await["url"].clone();
            let clicked = visit.click("Get").await;
            eprintln!("{page} {clicked}");
            assert_eq!(clicked["url"], here);
            assert_eq!(downloaded(visit).await, "content");
        }
    }

    async fn a_download_by_navigation(visit) {
        let opened = visit.open(&visit.site.route("/file", |_| ([ATTACHMENT], "content"))).await;
        assert_eq!(opened["status"], 200);
        assert_eq!(downloaded(visit).await, "content");
    }

    async fn a_cut_download_is_failed(visit) {
        let cut = std::sync::Arc::new(tokio::sync::Semaphore::new(0));
        let awaited = cut.clone();
        visit.site.route("/cut", move |_| {
            let end = stream::once(awaited.clone().acquire_owned()).map(|_| Err(std::io::Error::other("cut")));
            ([ATTACHMENT], Body::from_stream(stream::iter([Ok("x".repeat(9000))]).chain(end)))
        });
        visit.show("<a href=/cut>Get</a>").await;
        visit.click("Get").await;
        let running = visit.call("browser_download_wait", json!({"timeout_ms": 2000})).await;
        assert_eq!(running["state"], "in_progress");
        cut.close();
        let which = json!({"download_id": running["download_id"]});
        assert_eq!(visit.call("browser_download_wait", which.clone()).await["state"], "failed");
        visit.refuses("not_found", "browser_download_get", which).await;
    }
}
