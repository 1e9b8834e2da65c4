//! A loopback site that says what it really received.

use std::{collections::HashMap, sync::Arc};

use axum::{
    Router,
    extract::Request,
    http::{HeaderMap, StatusCode},
    response::{Html, IntoResponse, Redirect, Response},
};
use bytes::Bytes;
use futures_util::{FutureExt, SinkExt, StreamExt, future::BoxFuture};
use parking_lot::Mutex;
use tokio_tungstenite::tungstenite::Message;

/// It needs escaping in forms, URLs, JSON and HTML.
pub const PASSWORD: &str = "t0p s&cret\"<9";

const PRELUDE: &str = "<!doctype html><meta charset=utf-8><title>Page</title><link rel=icon href=data:,>\
<script>const send = fetch.bind(window); function report(value) { send('/report', {method: 'POST', body: String(value), keepalive: true}) }</script>";

#[derive(Clone, Debug)]
pub struct Received {
    pub method: String,
    pub path: String,
    pub query: String,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Received {
    pub fn header(&self, name: &str) -> &str {
        self.headers
            .get(name)
            .map_or("", |value| value.to_str().unwrap())
    }

    /// A field of a form body.
    pub fn field(&self, name: &str) -> String {
        url::form_urlencoded::parse(&self.body)
            .find(|(field, _)| field == name)
            .map(|(_, value)| value.into_owned())
            .unwrap_or_default()
    }
}

type Handler = Arc<dyn Fn(Received) -> BoxFuture<'static, Response> + Send + Sync>;

/// One server under two names, `127.0.0.1` and `localhost`, which the browser takes for different
/// sites.
#[derive(Clone)]
pub struct Site {
    pub port: u16,
    routes: Arc<Mutex<HashMap<String, Handler>>>,
    received: Arc<Mutex<Vec<Received>>>,
    /// The bank's sessions: cookie value to user.
    pub sessions: Arc<Mutex<HashMap<String, String>>>,
}

/// A page in which `report(value)` tells the site what happened.
pub fn html(body: &str) -> Response {
    Html(format!("{PRELUDE}{body}")).into_response()
}

/// A 401 that asks for an HTTP login.
pub fn challenge(value: &str) -> Response {
    (
        StatusCode::UNAUTHORIZED,
        [("www-authenticate", value.to_owned())],
        html("Who are you?"),
    )
        .into_response()
}

impl Site {
    pub async fn start() -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let site = Self {
            port: listener.local_addr().unwrap().port(),
            routes: Arc::default(),
            received: Arc::default(),
            sessions: Arc::default(),
        };
        let serving = site.clone();
        let router =
            Router::new().fallback(move |request: Request| serving.clone().answer(request));
        tokio::spawn(
            axum::serve(
                axum::serve::ListenerExt::tap_io(listener, |stream| {
                    stream.set_nodelay(true).unwrap()
                }),
                router,
            )
            .into_future(),
        );
        site.route("/report", |_| "ok");
        site
    }

    async fn answer(self, request: Request) -> Response {
        let (head, body) = request.into_parts();
        let (path, query) = (
            head.uri.path().to_owned(),
            head.uri.query().unwrap_or_default().to_owned(),
        );
        let body = axum::body::to_bytes(body, usize::MAX)
            .await
            .unwrap_or_default();
        let received = Received {
            method: head.method.to_string(),
            path,
            query,
            headers: head.headers,
            body,
        };
        self.received.lock().push(received.clone());
        let handler = self.routes.lock().get(&received.path).cloned();
        match handler {
            Some(handler) => handler(received).await,
            None => (StatusCode::NOT_FOUND, "missing").into_response(),
        }
    }

    /// A WebSocket server that answers each message. Returns its URL, and what it has received.
    pub async fn socket(answer: fn(&str) -> String) -> (String, Arc<Mutex<Vec<String>>>) {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("ws://{}/socket", listener.local_addr().unwrap());
        let received = Arc::<Mutex<Vec<String>>>::default();
        let log = received.clone();
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let log = log.clone();
                tokio::spawn(async move {
                    let mut socket = tokio_tungstenite::accept_async(stream).await.ok()?;
                    while let Message::Text(text) = socket.next().await?.ok()? {
                        log.lock().push(text.to_string());
                        socket.send(Message::text(answer(&text))).await.ok()?;
                    }
                    Some(())
                });
            }
        });
        (url, received)
    }

    pub fn at(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.port)
    }

    /// The same URL under the site's other name.
    pub fn elsewhere(url: &str) -> String {
        url.replace("127.0.0.1", "localhost")
    }

    /// Returns the route's URL.
    pub fn route<R: IntoResponse + Send + 'static>(
        &self,
        path: &str,
        handler: impl Fn(Received) -> R + Send + Sync + 'static,
    ) -> String {
        self.slow_route(path, move |received| std::future::ready(handler(received)))
    }

    pub fn slow_route<F: Future<Output: IntoResponse> + Send + 'static>(
        &self,
        path: &str,
        handler: impl Fn(Received) -> F + Send + Sync + 'static,
    ) -> String {
        self.routes.lock().insert(
            path.into(),
            Arc::new(move |received| handler(received).map(IntoResponse::into_response).boxed()),
        );
        self.at(path)
    }

    /// Serves a page at a new path, and returns its URL.
    pub fn page(&self, body: &str) -> String {
        let (path, body) = (format!("/p{}", self.routes.lock().len()), body.to_owned());
        self.route(&path, move |_| html(&body))
    }

    /// What arrived at this path; with an empty path, all that arrived.
    pub fn seen(&self, path: &str) -> Vec<Received> {
        self.received
            .lock()
            .iter()
            .filter(|received| path.is_empty() || received.path == path)
            .cloned()
            .collect()
    }

    /// Asserts that the pages have reported exactly these values since the last call.
    pub async fn expect(&self, values: &[&str]) {
        super::eventually(&format!("the reports {values:?}"), async || {
            (self.seen("/report").len() >= values.len()).then_some(())
        })
        .await;
        let reports: Vec<_> = self
            .received
            .lock()
            .extract_if(.., |received| received.path == "/report")
            .collect();
        assert_eq!(
            reports
                .iter()
                .map(|report| String::from_utf8_lossy(&report.body))
                .collect::<Vec<_>>(),
            values
        );
    }

    /// A site with `/login` (as `admin` or `viewer`), `/dashboard`, `/reports` (open to both) and
    /// `/transfer` (a CSRF-protected POST for `admin` alone).
    pub async fn bank() -> Self {
        let site = Self::start().await;
        let sessions = site.sessions.clone();
        site.route("/login", move |request| {
            let form = "<form method=post><label>Email <input name=email></label><label>Password <input name=pw type=password></label><button>Sign in</button></form>";
            if request.method == "GET" {
                return html(form);
            }
            if request.field("pw") != PASSWORD {
                return (StatusCode::UNAUTHORIZED, html(&format!("Wrong password {form}"))).into_response();
            }
            let key = sakshi_journal::random_hex();
            sessions.lock().insert(key.clone(), request.field("email"));
            ([("set-cookie", format!("session={key}; HttpOnly; Path=/"))], Redirect::to("/dashboard")).into_response()
        });
        site.guarded("/dashboard", |_, user, token| {
            let fields = format!("<input type=hidden name=csrf_token value={token}><label>Amount <input name=amount value=5></label>");
            html(&format!("<h1>Hello {user}</h1><form id=pay method=post action=/transfer>{fields}<button>Transfer</button></form>"))
        });
        site.guarded("/reports", |_, _, _| html("Salaries of all staff"));
        site.guarded("/transfer", |request, user, token| {
            match (request.field("csrf_token") == token, user) {
                (false, _) => (StatusCode::FORBIDDEN, "CSRF token mismatch").into_response(),
                (true, "admin") => html("Sent"),
                (true, _) => (StatusCode::FORBIDDEN, "You may not do that").into_response(),
            }
        });
        site
    }

    /// A route behind the bank's login. The handler gets the user and their CSRF token.
    pub fn guarded(&self, path: &str, handler: fn(&Received, &str, &str) -> Response) {
        let sessions = self.sessions.clone();
        self.route(path, move |request| {
            let key = request
                .header("cookie")
                .split("; ")
                .find_map(|pair| pair.strip_prefix("session="))
                .unwrap_or_default();
            match sessions.lock().get(key) {
                Some(user) => handler(&request, user, &key.chars().rev().collect::<String>()),
                None => Redirect::to("/login").into_response(),
            }
        });
    }
}
