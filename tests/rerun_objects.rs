//! A rerun keeps to its own objects, and tells another outcome from a slow target.

use std::sync::{
    Arc,
    atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed},
};

use axum::{
    http::StatusCode,
    response::{IntoResponse, Redirect, Response},
};

use crate::{rerun::rerun, support::*};

const ORDER_FORM: &str = "<form method=post action=/orders><button>Order</button></form>";

/// A shop whose orders are numbered from 7. `made` answers the order's form.
async fn shop(made: fn(u32) -> Response) -> Site {
    let site = Site::start().await;
    let next = Arc::new(AtomicU32::new(7));
    let counter = next.clone();
    site.route("/orders", move |request| match request.method.as_str() {
        "POST" => made(counter.fetch_add(1, Relaxed)),
        _ => {
            let links = (7..counter.load(Relaxed))
                .map(|id| format!("<li><a href=/orders/{id}/cancel>Open</a>"));
            html(&format!("<ul>{}</ul>", links.collect::<String>()))
        }
    });
    for id in 7..10 {
        site.route(&format!("/orders/{id}"), |_| html("An order"));
        site.route(&format!("/orders/{id}/cancel"), |_| {
            html("<form method=post><button>Cancel</button></form>")
        });
    }
    site
}

fn cancelled(site: &Site) -> Vec<String> {
    let writes = site
        .seen("")
        .into_iter()
        .filter(|request| request.method == "POST" && request.path.ends_with("/cancel"));
    writes.map(|request| request.path).collect()
}

/// Records a trace that makes order 7 and cancels it, and stops the server.
async fn order_and_cancel(sakshi: &mut Sakshi, site: &Site) -> String {
    let trace = sakshi
        .traced(async || {
            sakshi.open(&site.page(ORDER_FORM)).await;
            sakshi.click("Order").await;
            sakshi.open(&site.at("/orders/7/cancel")).await;
            sakshi.click("Cancel").await;
        })
        .await;
    sakshi.stop().await;
    trace
}

#[tokio::test]
async fn a_typed_address_gets_this_runs_id_however_the_target_named_it() {
    let answers: [fn(u32) -> Response; 3] = [
        |id| Redirect::to(&format!("/orders/{id}")).into_response(),
        |id| json_answer(json!({"id": id, "owner": {"id": 7}})),
        |_| Redirect::to("/orders").into_response(),
    ];
    for made in answers {
        let (mut sakshi, site) = (Sakshi::start().await, shop(made).await);
        let trace = order_and_cancel(&mut sakshi, &site).await;
        rerun(&sakshi, &trace, 0, &[]).await;
        assert_eq!(cancelled(&site), ["/orders/7/cancel", "/orders/8/cancel"]);
    }
}

#[tokio::test]
async fn an_object_is_followed_behind_a_verb_and_under_a_name() {
    // The two runs' objects, and whether the form leads to the new one or to the list.
    for (objects, leads_to_it) in [
        (["/orders/edit/7", "/orders/edit/8"], false),
        (["/order7", "/order8"], true),
        (["/orders/spring-sale", "/orders/spring-sale-2"], true),
    ] {
        let (mut sakshi, site) = (Sakshi::start().await, Site::start().await);
        let count = AtomicUsize::new(0);
        site.route("/orders", move |request| {
            if request.method == "POST" {
                let made = objects[count.fetch_add(1, Relaxed)];
                return Redirect::to(if leads_to_it { made } else { "/orders" }).into_response();
            }
            let made = objects[..count.load(Relaxed)].iter();
            html(&String::from_iter(
                made.map(|path| format!("<a href={path}>Open</a>")),
            ))
        });
        for path in objects {
            site.route(path, |_| {
                html("<form method=post><button>Save</button></form>")
            });
        }
        let trace = sakshi
            .traced(async || {
                sakshi.open(&site.page(ORDER_FORM)).await;
                sakshi.click("Order").await;
                sakshi.open(&site.at(objects[0])).await;
                sakshi.click("Save").await;
            })
            .await;
        sakshi.stop().await;
        rerun(&sakshi, &trace, 0, &[]).await;
        let writes = site
            .seen("")
            .into_iter()
            .filter(|request| request.method == "POST");
        let written: Vec<_> = writes.map(|request| request.path).collect();
        assert_eq!(written, ["/orders", objects[0], "/orders", objects[1]]);
    }
}

#[tokio::test]
async fn it_stops_before_a_write_that_a_page_aims_at_the_first_runs_object() {
    let mut sakshi = Sakshi::start().await;
    let site = shop(|id| Redirect::to(&format!("/orders/{id}")).into_response()).await;
    let trace = sakshi
        .traced(async || {
            sakshi.open(&site.page(ORDER_FORM)).await;
            sakshi.click("Order").await;
            sakshi.open(&site.at("/orders")).await;
            sakshi
                .call("browser_click", json!({"selector": "li:first-child a"}))
                .await;
            sakshi.click("Cancel").await;
        })
        .await;
    sakshi.stop().await;
    rerun(
        &sakshi,
        &trace,
        3,
        &["was not sent: it is to orders 7", "inconclusive"],
    )
    .await;
    assert_eq!(cancelled(&site), ["/orders/7/cancel"]);
}

#[tokio::test]
async fn a_200_with_another_outcome_differs_and_a_slow_one_is_inconclusive() {
    let (mut sakshi, site) = (Sakshi::start().await, Site::start().await);
    site.route("/poll", |_| {
        json_answer(json!({"status": sakshi_journal::random_hex()}))
    });
    site.route("/pay", |_| {
        json_answer(json!({"ok": true, "receipt": sakshi_journal::random_hex()}))
    });
    let page = site.page(
        "<button onclick=\"fetch('/pay', {method: 'POST'})\">Pay</button>\
         <script>setInterval(() => fetch('/poll'), 15)</script>",
    );
    let trace = sakshi
        .traced(async || {
            sakshi.open(&page).await;
            eventually("polls", async || site.seen("/poll").into_iter().nth(5)).await;
            sakshi.click("Pay").await;
        })
        .await;
    sakshi.stop().await;
    site.route("/poll", |_| StatusCode::NOT_FOUND);
    rerun(&sakshi, &trace, 0, &[]).await;
    site.route("/pay", |_| json_answer(json!({"ok": false})));
    rerun(
        &sakshi,
        &trace,
        1,
        &["POST /pay: its 200 said ok=true, now ok=false"],
    )
    .await;
    site.slow_route("/pay", |_| std::future::pending::<()>());
    rerun(&sakshi, &trace, 3, &["now unanswered", "inconclusive"]).await;
}

#[tokio::test]
async fn it_is_aimed_at_another_origin_and_logs_in_there_with_a_token_alone() {
    let mut sakshi = Sakshi::start().await;
    let sites = [Site::start().await, Site::start().await];
    for site in &sites {
        site.route("/login", |request| {
            match request.field("token") == PASSWORD {
                true => Redirect::to("/work").into_response(),
                false => html(
                    "<form method=post><input type=password name=token><button>Go</button></form>",
                ),
            }
        });
        site.route("/work", |_| {
            html("<form method=post><button>Save</button></form>")
        });
    }
    let [old, new] = &sites;
    let journey = json!({
        "name": "token",
        "login_url": old.at("/login"),
        "password_env_var_id": sakshi.set_variable(&["TOKEN", "--secret"], PASSWORD).await,
        "verification": {"url_contains": "/work"},
    });
    let journey = sakshi.call("auth_journey_record", journey).await["journey_id"].take();
    let trace = sakshi
        .traced(async || {
            sakshi
                .call("auth_journey_ensure", json!({"journey_id": journey}))
                .await;
            sakshi.open(&old.at("/work")).await;
            sakshi.click("Save").await;
        })
        .await;
    sakshi.stop().await;
    let before = old.seen("").len();
    let map = format!("{}={}", old.at(""), new.at(""));
    let said = sakshi
        .must(&["rerun", "--trace", &trace, SEND, "--map", &map])
        .await;
    assert!(
        said.contains(&format!("POST {}", new.at("/work"))),
        "{said}"
    );
    assert_eq!(new.seen("/login")[1].field("token"), PASSWORD);
    assert_eq!(
        (
            new.seen("/work").pop().unwrap().method.as_str(),
            old.seen("").len()
        ),
        ("POST", before)
    );
    sakshi
        .fails(
            2,
            &[
                "rerun",
                "--trace",
                &trace,
                SEND,
                "--map",
                "staging=production",
            ],
        )
        .await;
}

#[tokio::test]
async fn on_a_terminal_it_asks_before_it_repeats_a_write() {
    use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};

    let (mut sakshi, site) = (Sakshi::start().await, shop(|_| html("Thanks")).await);
    let trace = sakshi
        .traced(async || {
            sakshi.open(&site.page(ORDER_FORM)).await;
            sakshi.click("Order").await;
        })
        .await;
    sakshi.stop().await;
    for (answer, orders) in [("n\n", 1), ("y\n", 2)] {
        let keyboard = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
        grantpt(&keyboard)
            .and_then(|()| unlockpt(&keyboard))
            .unwrap();
        let terminal =
            std::fs::File::open(ptsname(&keyboard, Vec::new()).unwrap().to_str().unwrap()).unwrap();
        rustix::io::write(&keyboard, answer.as_bytes()).unwrap();
        let mut command = sakshi.command(&["rerun", "--trace", &trace, SEND]);
        let ended = command
            .stdin(terminal)
            .spawn()
            .unwrap()
            .wait_with_output()
            .await
            .unwrap();
        assert_eq!(
            (ended.status.success(), site.seen("/orders").len()),
            (orders == 2, orders)
        );
    }
}

#[tokio::test]
async fn it_goes_no_further_where_this_run_made_nothing() {
    let mut sakshi = Sakshi::start().await;
    let site = shop(|id| json_answer(json!({"id": id}))).await;
    let trace = order_and_cancel(&mut sakshi, &site).await;
    site.route("/orders", |_| json_answer(json!({"error": "Sold out"})));
    rerun(
        &sakshi,
        &trace,
        1,
        &["now an error", "made nothing in place of orders 7"],
    )
    .await;
    assert_eq!(cancelled(&site), ["/orders/7/cancel"]);
}
