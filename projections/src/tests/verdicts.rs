//! What requests are for, and what answers hold.

use proptest::prelude::*;
use sakshi_journal::model::{Header, RequestHead};

use crate::verdict::{
    answer::Answer,
    created::Created,
    intent::{Asked, Intent},
};

fn intent(method: &str, path: &str, body: &str, status: u16) -> Intent {
    let head = RequestHead {
        method: method.into(),
        url: format!("https://shop.test{path}"),
        protocol: String::new(),
        headers: Vec::new(),
    };
    let response_headers = &[Header::new("content-type", "text/html")];
    Asked {
        head: &head,
        body: body.as_bytes(),
        status: Some(status),
        response_headers,
    }
    .intent()
}

#[test]
fn a_redirect_to_a_step_that_comes_first_is_told_from_a_refusal() {
    let leads_to_hurdle =
        |to| Answer::new(302, &[Header::new("location", to)], b"").leads_to_hurdle();
    for to in [
        "/accept-terms?next=/a",
        "https://shop.test/user/settings/change_password",
        "/2fa/setup",
    ] {
        assert!(leads_to_hurdle(to), "{to}");
    }
    for to in ["/", "/denied", "/photos", "/home?from=terms"] {
        assert!(!leads_to_hurdle(to), "{to}");
    }
}

#[test]
fn a_write_is_told_from_a_read_by_more_than_its_method() {
    for (method, path, body, status, truth) in [
        (
            "POST",
            "/graphql",
            r#"{"query":"{ me { id } }"}"#,
            200,
            Intent::Read,
        ),
        (
            "POST",
            "/graphql",
            r#"{"query":"query { mutationLog }"}"#,
            200,
            Intent::Read,
        ),
        (
            "POST",
            "/graphql",
            r#"[{"query":"{a}"},{"query":"mutation{b}"}]"#,
            200,
            Intent::Write,
        ),
        (
            "GET",
            "/graphql?query=mutation%7Bb%7D",
            "",
            200,
            Intent::Write,
        ),
        ("POST", "/pay.Payroll/GetSlip", "", 200, Intent::ReadByName),
        (
            "POST",
            "/pay.Payroll/GetOrCreateSlip",
            "",
            200,
            Intent::Write,
        ),
        (
            "POST",
            "/api/query",
            r#"{"query":"DELETE FROM t"}"#,
            200,
            Intent::Write,
        ),
        ("POST", "/api/saved-search", "", 200, Intent::Write),
        ("GET", "/orders/7/delete", "", 200, Intent::Read),
        ("GET", "/orders/7/delete", "", 302, Intent::Write),
        ("GET", "/users/sign_out", "", 302, Intent::Logout),
        ("GET", "/?@action=logout", "", 302, Intent::Logout),
        ("GET", "/index.php?logout", "", 302, Intent::Logout),
        (
            "POST",
            "/?do=login",
            r#"{"password":"b"}"#,
            302,
            Intent::Login,
        ),
        (
            "POST",
            "/api/sessions",
            r#"{"user":"a","password":"b"}"#,
            201,
            Intent::Login,
        ),
        (
            "POST",
            "/api/sessions",
            r#"{"path":"a.ipynb"}"#,
            201,
            Intent::Write,
        ),
    ] {
        assert_eq!(
            intent(method, path, body, status),
            truth,
            "{method} {path} {body}"
        );
    }
}

#[test]
fn an_id_is_found_where_it_names_the_object_and_not_where_it_is_an_amount() {
    for (id, text, count) in [
        ("7", "/orders/7/cancel?page=7", 1),
        ("7", "/users/7", 0),
        ("7", "/orders/edit/7/", 1),
        (
            "spring-sale",
            "/orders/spring-sale-2 /orders/spring-sale",
            1,
        ),
        ("7", r#"{"order_id":7,"quantity":7}"#, 1),
        ("4100", r#"{"ids":[4100],"amount":4100}"#, 1),
        ("4100", "http://shop.test:4100/41000", 0),
    ] {
        let order = Created {
            kind: "orders".into(),
            field: String::new(),
            id: id.into(),
        };
        assert_eq!(order.mentions(text).len(), count, "{text}");
    }
}

#[test]
fn a_pdf_is_the_same_file_whenever_it_was_made() {
    let pdf = |date: &str, text: &str| {
        let file = format!("%PDF-1.7 /CreationDate (D:{date}) ({text}) Tj");
        Answer::new(200, &[], file.as_bytes()).opaque
    };
    assert_eq!(pdf("2026", "81250"), pdf("2027", "81250"));
    assert_ne!(pdf("2026", "81250"), pdf("2026", "47310"));
}

#[test]
fn a_page_within_json_is_read_as_a_page_and_styles_and_icons_are_no_data() {
    let tokens = |media_type: &str, body: &str| {
        let headers = [Header::new("content-type", media_type)];
        let values = Answer::new(200, &headers, body.as_bytes()).values.all;
        let tokens = values.iter().flat_map(|value| value.tokens());
        tokens.collect::<Vec<_>>()
    };
    let page = r#"{"html": "\n<p class=grid12x data-on=text-gray-500>INV-20931</p>\n"}"#;
    assert_eq!(tokens("application/json", page), ["INV-20931"]);
    let comments = "<!-- SHA: 0080aefa458c6f64 --><!-- carol: 81250 -->";
    assert_eq!(tokens("text/html", comments), ["81250"]);
    let chart = r#"<svg><defs><path d="M8 11.5a.743"/></defs><text>81250</text></svg>"#;
    assert_eq!(tokens("image/svg+xml", chart), ["81250"]);
}

proptest! {
    #![proptest_config(super::cases(200))]

    #[test]
    fn any_bytes_under_any_label_hold_what_they_hold(
        label in prop::sample::select(vec!["text/html", "json", "xml", "grpc", "grpc-text", ""]),
        start in prop::sample::select(vec!["", "<", "{\"a\":\"<b>", "PK", "\0\0\0\0\x03"]),
        rest in prop::collection::vec(any::<u8>(), 0..200),
    ) {
        let body = [start.as_bytes(), &rest].concat();
        let answer = Answer::new(200, &[Header::new("content-type", label)], &body);
        for value in &answer.values.all {
            prop_assert!(answer.holds(&value.text) && answer.keys().contains(&value.key));
        }
    }
}
