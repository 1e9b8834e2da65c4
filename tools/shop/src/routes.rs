//! What each address does, and who may do it.

use std::sync::Arc;

use axum::{
    Form, Json, Router,
    extract::{FromRequestParts, State},
    http::{
        HeaderMap, StatusCode,
        header::{CONTENT_TYPE, SET_COOKIE},
        request::Parts,
    },
    response::{IntoResponse, Redirect, Response},
    routing::{get, post},
};
use serde::Deserialize;
use serde_json::json;

use crate::{
    ADMIN, CLERK, CUSTOMERS, TAKINGS,
    pages::{self, PRODUCTS, Pages},
    sessions::{Session, Sessions},
};

struct Shared {
    sessions: Sessions,
    pages: Pages,
}

type Shop = State<Arc<Shared>>;

pub fn all(port: u16) -> Router {
    let asset =
        |kind: &'static str, text: &'static str| get(async move || ([(CONTENT_TYPE, kind)], text));
    Router::new()
        .route(
            "/",
            get(async |shop: Shop, SignedIn(session)| shop.pages.catalogue(&session)),
        )
        .route("/login", get(login_form).post(sign_in))
        .route("/logout", post(sign_out))
        .route("/api/cart", post(add_to_cart))
        .route(TAKINGS, get(takings))
        .route(CUSTOMERS, get(customers))
        .route(
            "/shop.css",
            asset("text/css", include_str!("../assets/shop.css")),
        )
        .route(
            "/cart.js",
            asset("text/javascript", include_str!("../assets/cart.js")),
        )
        .route(
            "/analytics.js",
            asset(
                "text/javascript",
                "// A third party would count the visit here.\n",
            ),
        )
        .with_state(Arc::new(Shared {
            sessions: Sessions::default(),
            pages: Pages { port },
        }))
}

/// Anyone else is sent to the login.
struct SignedIn(Session);

impl FromRequestParts<Arc<Shared>> for SignedIn {
    type Rejection = Redirect;

    async fn from_request_parts(request: &mut Parts, shop: &Arc<Shared>) -> Result<Self, Redirect> {
        let session = shop
            .sessions
            .find(&request.headers)
            .filter(|session| session.login.is_some());
        session.map(Self).ok_or(Redirect::to("/login"))
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    csrf_token: String,
    user: String,
    password: String,
}

#[derive(Deserialize)]
struct Item {
    product: usize,
}

fn forged() -> Response {
    (StatusCode::FORBIDDEN, "The CSRF token is missing or wrong.").into_response()
}

async fn login_form(shop: Shop, headers: HeaderMap) -> Response {
    match shop
        .sessions
        .find(&headers)
        .or_else(|| shop.sessions.begin(None))
    {
        Some(session) => (
            [(SET_COOKIE, session.cookie())],
            shop.pages.login(&session, ""),
        )
            .into_response(),
        None => StatusCode::SERVICE_UNAVAILABLE.into_response(),
    }
}

async fn sign_in(shop: Shop, headers: HeaderMap, Form(form): Form<Fields>) -> Response {
    let Some(visitor) = shop
        .sessions
        .find(&headers)
        .filter(|session| session.csrf == form.csrf_token)
    else {
        return forged();
    };
    let login = [ADMIN, CLERK]
        .into_iter()
        .find(|login| login.user == form.user && login.password == form.password);
    match login.and_then(|login| shop.sessions.begin(Some(login))) {
        Some(session) => {
            shop.sessions.end(&visitor);
            ([(SET_COOKIE, session.cookie())], Redirect::to("/")).into_response()
        }
        None => (
            StatusCode::UNAUTHORIZED,
            shop.pages.login(&visitor, "Wrong user or password."),
        )
            .into_response(),
    }
}

async fn sign_out(shop: Shop, SignedIn(session): SignedIn, Form(form): Form<Fields>) -> Response {
    if form.csrf_token != session.csrf {
        return forged();
    }
    shop.sessions.end(&session);
    Redirect::to("/login").into_response()
}

async fn add_to_cart(
    shop: Shop,
    SignedIn(session): SignedIn,
    headers: HeaderMap,
    Json(item): Json<Item>,
) -> Response {
    if headers
        .get("x-csrf-token")
        .is_none_or(|token| *token != session.csrf)
    {
        return forged();
    }
    let Some(product) = PRODUCTS.get(item.product) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let session = shop.sessions.change(session, |session| {
        session.items += 1;
        session.cents += product.cents;
    });
    Json(json!({"summary": pages::cart(&session)})).into_response()
}

async fn takings(shop: Shop, SignedIn(session): SignedIn) -> Response {
    if session.login != Some(ADMIN) {
        return (StatusCode::FORBIDDEN, shop.pages.refusal(&session)).into_response();
    }
    shop.pages.takings(&session).into_response()
}

/// The flaw: only the admin is shown the link, and nothing here checks the role.
async fn customers(shop: Shop, SignedIn(session): SignedIn) -> Response {
    shop.pages.customers(&session).into_response()
}
