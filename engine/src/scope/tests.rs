use std::net::Ipv4Addr;

use proptest::{prop_assert, prop_assert_eq, proptest};
use sakshi_journal::model::{
    Decision::{self, AllowedHost, Excluded, InScope, OutOfScope},
    ScopeRules,
};
use url::Url;

use super::{
    Rule, Scope,
    path::Reading,
    syntax::{Mistake, parse},
};

fn covers(rule: &str, url: &str) -> bool {
    rule.parse::<Rule>().unwrap().matches(&url.parse().unwrap())
}

fn scope(include: &[&str], exclude: &[&str], allow_hosts: &[&str]) -> Scope {
    let owned = |rules: &[&str]| rules.iter().map(|&rule| rule.into()).collect();
    Scope::new(&ScopeRules {
        include: owned(include),
        exclude: owned(exclude),
        allow_hosts: owned(allow_hosts),
        ..ScopeRules::default()
    })
    .unwrap()
}

fn decide(scope: &Scope, origin: &str, path: &str) -> Decision {
    scope.decide(&Url::parse(&format!("{origin}{path}")).unwrap(), path)
}

#[test]
fn each_form_of_rule_covers_what_it_says() {
    for (rule, inside, outside) in [
        (
            "shop.test",
            "https://SHOP.test.:8443/x",
            "http://a.shop.test/",
        ),
        (
            "shop.test",
            "wss://shop.test/",
            "http://shop.test@evil.test/",
        ),
        (
            "Shop.Test.",
            "http://evil.test@shop.test/",
            "http://shop.test.evil.test/",
        ),
        ("*.shop.test", "http://a.b.shop.test/", "http://shop.test/"),
        (
            "*.shop.test",
            "http://a.shop.test/",
            "http://evilshop.test/",
        ),
        ("shop.test:443", "https://shop.test/", "http://shop.test/"),
        (
            "https://shop.test",
            "wss://shop.test/a",
            "https://shop.test:8443/",
        ),
        (
            "https://shop.test:8443/app/",
            "https://shop.test:8443/app",
            "http://shop.test:8443/app",
        ),
        (
            "shop.test/app",
            "http://shop.test:1/app/x?y",
            "http://shop.test/application",
        ),
        (
            "shop.test/é",
            "http://shop.test/%c3%a9/x",
            "http://shop.test/e",
        ),
        (
            "shop.test/p/a%2Fb",
            "http://shop.test/p/a%2fb/c",
            "http://shop.test/p/a",
        ),
        (
            "bücher.test",
            "http://xn--bcher-kva.test/",
            "http://bucher.test/",
        ),
        (
            "10.0.0.0/24",
            "http://[::ffff:10.0.0.7]/",
            "http://10.0.1.7/",
        ),
        ("127.0.0.0/8", "http://0x7f.1/", "http://localhost/"),
        ("127.0.0.1", "http://2130706433:9/", "http://127.0.0.2/"),
        ("::1", "http://[0:0::1]:9/", "http://[::2]/"),
        ("[::1]:9", "http://[::1]:9/", "http://[::1]:8/"),
        ("fd00::/8", "http://[fd12::1]/", "http://[fe80::1]/"),
        ("*", "https://any.test/", "file:///etc/hostname"),
        ("*:8080", "http://any.test:8080/", "http://any.test/"),
    ] {
        assert!(covers(rule, inside), "{rule} should cover {inside}");
        assert!(!covers(rule, outside), "{rule} should not cover {outside}");
    }
}

#[test]
fn a_mistyped_rule_is_refused_with_an_example() {
    let mistakes = "*shop.test shop.* a.test,b.test shop..test shop.test: shop.test:0 \
        shop.test:99999 ftp://shop.test \
        http:/shop.test https//shop.test https:// 10.0.0.0/33 10.0.1 010.0.0.1 \
        10.0.0.256 *.10.0.0.1 shop.test/* shop.test/?a \
        /app .shop.test user@shop.test [::1";
    for text in mistakes.split(' ').chain(["", "a.test b.test"]) {
        let failure = Rule::parse_for("--scope", text).expect_err(text);
        assert!(
            failure.message.starts_with("--scope: ") && failure.next.contains("shop.example"),
            "{failure}"
        );
    }
}

#[test]
fn a_rule_that_would_not_match_what_was_meant_is_refused_for_its_cause() {
    for (text, mistake) in [
        ("", Mistake::Empty),
        ("a.test/logout,a.test/delete", Mistake::List(',')),
        ("a.test/logout, a.test/delete", Mistake::List(',')),
        ("a.test/logout;a.test/delete", Mistake::List(';')),
        ("a.test/logout|delete", Mistake::List('|')),
        ("a.test/logouthttps://b.test", Mistake::SecondUrl),
        ("https://a.test/https://b.test", Mistake::SecondUrl),
        ("a.test/log out", Mistake::Space),
        ("a.test/log\u{a0}out", Mistake::Space),
        ("a.test/a\nb.test", Mistake::Space),
        ("\"a.test/logout\"", Mistake::Quote('"')),
        ("a.test/logout'", Mistake::Quote('\'')),
        ("a.test/logout”", Mistake::Quote('”')),
        (
            "a.test/logout\u{200b}",
            Mistake::UnusualCharacter('\u{200b}'),
        ),
        ("\u{feff}a.test", Mistake::UnusualCharacter('\u{feff}')),
        ("a.test/log\u{ad}out", Mistake::UnusualCharacter('\u{ad}')),
        (
            "a.test/\u{202e}logout",
            Mistake::UnusualCharacter('\u{202e}'),
        ),
        (
            "a.test/logout\u{fe0f}",
            Mistake::UnusualCharacter('\u{fe0f}'),
        ),
        (
            "a.test/logout\u{3164}",
            Mistake::UnusualCharacter('\u{3164}'),
        ),
        ("a.test/logout\0", Mistake::UnusualCharacter('\0')),
        (
            "a.test/pro\u{fb01}le",
            Mistake::UnusualCharacter('\u{fb01}'),
        ),
        ("a.test/log\u{2013}out", Mistake::LookAlike('\u{2013}')),
        ("a.test/log\u{2010}out", Mistake::LookAlike('\u{2010}')),
        ("a.test/l\u{43e}gout", Mistake::LookAlike('\u{43e}')),
        ("sh\u{43e}p.test", Mistake::LookAlike('\u{43e}')),
        ("\u{440}\u{430}\u{443}.test", Mistake::LookAlike('\u{440}')),
        ("a.test/\u{441}afé", Mistake::LookAlike('\u{441}')),
        ("a.test/cafe\u{301}", Mistake::SeparateAccent),
        ("a.test/admin/*", Mistake::StarInPath),
        ("a.test/users/{id}/delete", Mistake::Pattern('{')),
        ("a.test/users/:id", Mistake::Pattern(':')),
        ("a.test/users/<id>", Mistake::Pattern('<')),
        ("a.test/logout$", Mistake::Pattern('$')),
        ("a.test/admin/.+", Mistake::Pattern('+')),
        ("a.test/admin/...", Mistake::Pattern('.')),
        ("a.test/logout\\.php", Mistake::Pattern('\\')),
        ("a.test/%USER%/x", Mistake::Escape),
        ("a.test/?action=logout", Mistake::QueryOrFragment),
        ("a.test/#/admin", Mistake::QueryOrFragment),
        ("/logout", Mistake::NoHost),
        ("-a.test", Mistake::Host),
        ("me:secret@a.test", Mistake::UserInfo),
        ("10.0.0.1-9", Mistake::Ipv4),
        ("10.0.0.x", Mistake::Ipv4),
        ("::1:8080", Mistake::Ipv6Port),
        ("http://10.0.0.0/24", Mistake::Block),
        ("10.0.0.0:80/24", Mistake::Block),
        ("10.0.0.0/24:80", Mistake::Block),
        ("10.0.0.0/24/admin", Mistake::Block),
        ("10.0.0.0/255.255.255.0", Mistake::Block),
    ] {
        assert_eq!(parse(text), Err(mistake), "{text:?}");
    }
}

#[test]
fn an_unusual_exclusion_that_is_accepted_takes_effect() {
    for (rule, origin, path) in [
        (" a.test/logout\u{a0}\n", "http://a.test", "/logout"),
        ("a.test/a%2Cb", "http://a.test", "/a,b"),
        ("a.test/a%3Bb", "http://a.test", "/a;b"),
        ("a.test/%24metadata", "http://a.test", "/$metadata"),
        ("a.test/it%27s", "http://a.test", "/it's"),
        ("a.test/v1/jobs:cancel", "http://a.test", "/v1/jobs:cancel"),
        ("a.test/@me/c++", "http://a.test", "/@me/c++"),
        ("a.test/löschen", "http://a.test", "/l%C3%B6schen"),
        ("пример.рф/выход-v2", "http://пример.рф", "/выход-v2"),
        ("a.test/商品list", "http://a.test", "/商品list"),
        ("*/logout", "http://b.test", "/logout"),
        ("10.0.0.1.nip.test", "http://10.0.0.1.nip.test", "/"),
        ("10.0.0.1:80/24", "http://10.0.0.1", "/24"),
        ("::ffff:10.0.0.0/120", "http://10.0.0.7", "/"),
    ] {
        let scope = scope(&["*"], &[rule], &[]);
        assert_eq!(decide(&scope, origin, path), Excluded, "{rule}");
    }
}

#[test]
fn without_rules_only_loopback_is_in_scope() {
    let scope = scope(&[], &[], &["cdn.test"]);
    for origin in [
        "http://localhost:3",
        "http://app.localhost",
        "http://127.9.9.9",
        "https://[::1]",
    ] {
        assert_eq!(decide(&scope, origin, "/"), InScope, "{origin}");
    }
    for origin in [
        "http://0.0.0.0",
        "http://localhost.evil.test",
        "http://notlocalhost",
        "http://10.0.0.1",
    ] {
        assert_eq!(decide(&scope, origin, "/"), OutOfScope, "{origin}");
    }
    assert_eq!(decide(&scope, "https://cdn.test", "/"), AllowedHost);
}

#[test]
fn an_exclusion_beats_every_grant_under_every_name_of_this_machine() {
    let scope = scope(
        &["*"],
        &["127.0.0.1:9000", "cdn.test/private"],
        &["cdn.test"],
    );
    for host in [
        "127.0.0.1",
        "localhost",
        "a.localhost",
        "[::1]",
        "0.0.0.0",
        "127.1",
    ] {
        assert_eq!(
            decide(&scope, &format!("http://{host}:9000"), "/"),
            Excluded,
            "{host}"
        );
    }
    assert_eq!(decide(&scope, "http://127.0.0.2:9000", "/"), InScope);
    assert_eq!(decide(&scope, "http://cdn.test", "/private/x"), Excluded);
}

#[test]
fn no_spelling_of_a_path_enters_an_exclusion_or_leaves_a_grant() {
    let holed = scope(&["a.test"], &["a.test/admin"], &[]);
    let narrow = scope(&["a.test/app"], &[], &[]);
    let ways_out = "/app/../admin /app/%2e%2E/admin /app/..%2fadmin \
        /app/%252e%252e/admin /app/..;/admin \
        /app/..%5cadmin /app\\..\\admin /app//../admin /admin/../app //admin /%61dmin \
        /ADMIN /admin;x /admin. /admin%20 \
        /admin%00 /admin%3fx /./admin/ /admin%2fusers";
    for path in ways_out.split(' ') {
        assert_eq!(decide(&holed, "http://a.test", path), Excluded, "{path}");
        assert_eq!(decide(&narrow, "http://a.test", path), OutOfScope, "{path}");
    }
    for path in [
        "/app",
        "/app/admin",
        "/app/a%2fb",
        "/app/x;jsessionid=1",
        "/app//x",
        "/app/x/../y",
        "/%61pp/100%",
    ] {
        assert_eq!(decide(&holed, "http://a.test", path), InScope, "{path}");
        assert_eq!(decide(&narrow, "http://a.test", path), InScope, "{path}");
    }
    assert_eq!(decide(&holed, "http://a.test", "/administer"), InScope);
}

const PATH: &str = r"(/(a|b|A|\.|\.\.|%2e|%2f|%252f|%5c|%61|;|\\|){1,3}){1,5}";

proptest! {
    #![proptest_config(crate::seeded(1000))]

    #[test]
    fn any_text_is_a_rule_or_a_failure(
        text in r"\PC{0,12}|(https?://)?(\*\.)?[a-c0-9.:*\[\]@%]{0,9}(/[a%./0-9]{0,5})?",
    ) {
        if let Ok(rule) = text.parse::<Rule>() {
            rule.matches(&Url::parse("http://a.b/a/%2e").unwrap());
        }
    }

    #[test]
    fn a_host_rule_covers_by_whole_labels(
        rule in r"[ab]{1,2}(\.[ab]{1,2}){0,2}",
        host in r"[ab]{1,2}(\.[ab]{1,2}){0,3}",
    ) {
        let wanted: Vec<_> = rule.split('.').collect();
        let labels: Vec<_> = host.split('.').collect();
        let url = format!("http://{host}/");
        let is_subdomain = labels.len() > wanted.len() && labels.ends_with(&wanted);
        prop_assert_eq!(covers(&rule, &url), wanted == labels);
        prop_assert_eq!(covers(&format!("*.{rule}"), &url), is_subdomain);
    }

    #[test]
    fn a_block_covers_an_address_however_it_is_written(
        base: u32,
        length in 0..=32u32,
        flipped in 0..32u32,
    ) {
        let rule = format!("{}/{length}", Ipv4Addr::from(base));
        let ip = base ^ (1 << flipped);
        let mapped = format!("[::ffff:{}]", Ipv4Addr::from(ip));
        for host in [ip.to_string(), format!("{ip:#x}"), mapped] {
            prop_assert_eq!(covers(&rule, &format!("http://{host}/")), flipped + length < 32);
        }
    }

    #[test]
    fn what_a_rule_would_grant_it_also_excludes(path in PATH) {
        let granted = decide(&scope(&["a.test/a"], &[], &[]), "http://a.test", &path) == InScope;
        let excluding = scope(&["*"], &["a.test/a"], &[]);
        let excluded = decide(&excluding, "http://a.test", &path) == Excluded;
        let normalised = Url::parse(&format!("http://a.test{path}")).unwrap();
        let first = normalised.path_segments().unwrap().next();
        let plainly_under = matches!(first, Some("a" | "%61"));
        prop_assert!(granted <= plainly_under && plainly_under <= excluded);
    }

    #[test]
    fn the_shortcut_for_plain_paths_changes_no_reading(path in r"(/[ab.;]{0,3}){1,4}") {
        let segments = |reading: Reading| {
            reading.segments(&path).into_iter().filter(|segment| !segment.is_empty())
        };
        let first: Vec<_> = Reading::all().take(1).flat_map(segments).collect();
        if Reading::all_agree_on(&path) {
            prop_assert!(Reading::all().all(|reading| segments(reading).eq(first.clone())));
        }
    }
}
