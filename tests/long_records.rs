//! A record of more requests than a report has details for.

use futures_util::{StreamExt, stream};

use crate::support::*;

const REQUESTS: usize = 3100;

#[tokio::test]
async fn a_long_record_is_searched_whole_and_its_report_keeps_the_proof() {
    let (mut sakshi, site) = (Sakshi::start().await, Site::start().await);
    site.route("/Payslip", |_| "salary 91234");
    site.route("/item", |request| format!("item {}.", request.query));
    site.route("/item.png", |_| "a picture");
    sakshi.call("browser_launch", json!({})).await;
    let proxy = sakshi.proxy().await;
    let get = async |path: String| {
        let head = format!("GET {} HTTP/1.1\r\nHost: shop", site.at(&path));
        exchange(&proxy, &head, "").await.unwrap()
    };
    get("/Payslip?token=Zq81Lw0Pa7Xk3Vb9Tn5R".into()).await;
    get("/item.png".into()).await;
    let items = stream::iter(0..REQUESTS).map(|number| get(format!("/item?n{number}")));
    items.buffer_unordered(16).count().await;

    let proof = sakshi.entry("GET", "/Payslip").await;
    let finding =
        json!({"title": "Pay", "severity": "high", "description": "", "evidence_ids": [proof]});
    sakshi.call("create_finding", finding).await;
    sakshi.restart(&[SEND]).await;
    for (text, total) in [
        ("/payslip", 1),
        ("?n309", 11),
        ("[#", 1),
        ("Zq81Lw0", 0),
        ("/nowhere", 0),
    ] {
        let page = sakshi
            .call("search_http_history", json!({"path_contains": text}))
            .await;
        assert_eq!(
            (&page["total"], &page["total_is_partial"]),
            (&json!(total), &json!(false)),
            "{text}"
        );
    }
    let sitemap = sakshi.call("get_sitemap", json!({})).await.to_string();
    assert!(
        sitemap.contains(&format!("\"requests\":{REQUESTS}")),
        "{sitemap}"
    );

    let reader = Sakshi::reader_of(sakshi.report(&[]).await).await;
    reader.sees("left-out", "101 requests").await;
    for (search, shown) in [
        ("is:request Payslip", "salary 91234"),
        ("is:request item.png", "leaves out its headers"),
    ] {
        reader.type_into("search", search).await;
        reader.sees("count", "1 row").await;
        reader.press("Enter").await;
        reader.sees("detail", shown).await;
    }
}
