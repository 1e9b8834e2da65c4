//! The shop's HTML. Nothing that a visitor sends is ever put in a page, so nothing needs escaping.

use axum::response::Html;

use crate::{ADMIN, CUSTOMERS, TAKINGS, THIRD_PARTY, sessions::Session};

pub struct Product {
    name: &'static str,
    blurb: &'static str,
    pub cents: u64,
}

pub const PRODUCTS: [Product; 3] = [
    Product {
        name: "Field notebook",
        blurb: "96 numbered pages, sewn flat.",
        cents: 1200,
    },
    Product {
        name: "Archival ink",
        blurb: "Indigo, 50 ml. Does not fade.",
        cents: 1850,
    },
    Product {
        name: "Sealing wax",
        blurb: "Three sticks. Shows any tampering.",
        cents: 725,
    },
];

pub struct Pages {
    pub port: u16,
}

impl Pages {
    pub fn login(&self, session: &Session, complaint: &str) -> Html<String> {
        let form = format!(
            r#"<form class="card login" method="post" action="/login">{}<p role="alert">{complaint}</p>
<label>User <input name="user" autocomplete="username" required></label>
<label>Password <input name="password" type="password" autocomplete="current-password" required></label>
<button>Sign in</button></form>"#,
            token_field(session)
        );
        self.page(session, "Staff entrance", &form)
    }

    pub fn catalogue(&self, session: &Session) -> Html<String> {
        let card = |(number, Product { name, blurb, cents }): (usize, &Product)| {
            format!(
                r#"<li class="card"><div class="picture picture-{number}"></div><h2>{name}</h2><p>{blurb}</p>
<b>{}</b><button data-product="{number}" aria-label="Add {name}">Add to cart</button></li>"#,
                price(*cents)
            )
        };
        let cards: String = PRODUCTS.iter().enumerate().map(card).collect();
        let body = format!(
            r#"<p id="cart" role="status">{}</p><ul class="products">{cards}</ul><script src="/cart.js"></script>"#,
            cart(session)
        );
        self.page(session, "Catalogue", &body)
    }

    pub fn takings(&self, session: &Session) -> Html<String> {
        let days = [
            ("Monday", 31),
            ("Tuesday", 27),
            ("Wednesday", 44),
            ("Thursday", 38),
            ("Friday", 52),
        ];
        let rows = days.map(|(day, orders)| [day.into(), orders.to_string(), price(orders * 1935)]);
        self.page(
            session,
            "Takings",
            &table(["Day", "Orders", "Taken"], &rows),
        )
    }

    pub fn customers(&self, session: &Session) -> Html<String> {
        let row = |number: u64| {
            [
                format!("C-{number}"),
                format!("buyer{number}@example.com"),
                price(number * 731 % 9973),
            ]
        };
        self.page(
            session,
            "Customers",
            &table(
                ["Account", "Email", "Owes"],
                &Vec::from_iter((1041..1049).map(row)),
            ),
        )
    }

    pub fn refusal(&self, session: &Session) -> Html<String> {
        self.page(
            session,
            "Access denied",
            "<p>This page is for the admin.</p>",
        )
    }

    fn page(&self, session: &Session, title: &str, body: &str) -> Html<String> {
        let menu = session.login.map(|login| {
            let office =
                format!(r#"<a href="{TAKINGS}">Takings</a><a href="{CUSTOMERS}">Customers</a>"#);
            format!(
                r#"<nav><a href="/">Catalogue</a>{}</nav>
<form method="post" action="/logout">{}<span>{}</span><button>Sign out</button></form>"#,
                if login == ADMIN { &office } else { "" },
                token_field(session),
                login.user
            )
        });
        Html(format!(
            r#"<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta name="csrf-token" content="{}"><title>{title} · Paper &amp; Ink</title>
<link rel="icon" href="data:,"><link rel="stylesheet" href="/shop.css">
<script async src="http://{THIRD_PARTY}:{}/analytics.js"></script>
<header><strong>Paper &amp; Ink</strong>{}</header><main><h1>{title}</h1>{body}</main></html>"#,
            session.csrf,
            self.port,
            menu.unwrap_or_default()
        ))
    }
}

pub fn cart(session: &Session) -> String {
    match session.items {
        0 => "The cart is empty.".into(),
        items => format!("{items} in the cart, {}", price(session.cents)),
    }
}

fn token_field(session: &Session) -> String {
    format!(
        r#"<input type="hidden" name="csrf_token" value="{}">"#,
        session.csrf
    )
}

fn price(cents: u64) -> String {
    format!("${}.{:02}", cents / 100, cents % 100)
}

fn table(heads: [&str; 3], rows: &[[String; 3]]) -> String {
    let rows: String = rows
        .iter()
        .map(|cells| format!("<tr><td>{}", cells.join("<td>")))
        .collect();
    format!(
        r#"<table class="card"><thead><tr><th>{}<tbody>{rows}</table>"#,
        heads.join("<th>")
    )
}
