//! An application with two users, Alice and Bob, whose routes say who gets what.

use std::sync::Arc;

use axum::{
    http::StatusCode,
    response::{IntoResponse, Redirect, Response},
};
use parking_lot::Mutex;

use super::*;

const MENU: &str = "<nav><a href=/home>Home</a> <a href=/teams>Teams</a></nav>";

#[derive(Clone)]
pub struct Office {
    pub site: Site,
    /// Each user's key is both their cookie and their bearer token.
    keys: Arc<Mutex<Vec<(String, String)>>>,
}

/// Bob's profile, and Alice's context, which is the active one.
pub struct Users {
    pub bob: Value,
    pub alice: Value,
}

pub fn record_of(user: &str) -> Value {
    match user {
        "alice" => {
            json!({"email": "a.rao@office.example", "salary": 81250, "note": "Moving to Pune"})
        }
        _ => json!({"email": "b.lund@office.example", "salary": 47310, "note": "Works from home"}),
    }
}

/// A page with the menu that everyone gets.
pub fn office_page(user: &str, main: &str) -> Response {
    html(&format!(
        "{MENU}<p>Signed in: {user}</p><main>{main}</main>"
    ))
}

pub fn json_answer(value: Value) -> Response {
    axum::Json(value).into_response()
}

pub fn forbidden() -> Response {
    (StatusCode::FORBIDDEN, "Nein").into_response()
}

impl Office {
    pub async fn start() -> Self {
        let office = Self {
            site: Site::start().await,
            keys: Arc::default(),
        };
        let keys = office.keys.clone();
        office.site.route("/login", move |request| {
            if request.method == "GET" {
                return html(
                    "<form method=post><input name=user aria-label=User>\
                     <input name=pw type=password aria-label=Password><button>Enter</button></form>\
                     <a href=/about>About</a>",
                );
            }
            let key = sakshi_journal::random_hex();
            keys.lock().push((key.clone(), request.field("user")));
            let cookie = format!("sid={key}; Path=/");
            ([("set-cookie", cookie)], Redirect::to("/home")).into_response()
        });
        office.site.route("/logout", |_| {
            ([("set-cookie", "sid=; Max-Age=0; Path=/")], html("Bye"))
        });
        office.route("/me", |_, user| json_answer(record_of(user)));
        office.route("/teams", |_, _| {
            json_answer(json!([{"team": "North 4471"}, {"team": "South 9023"}]))
        });
        office.route("/home", |request, user| {
            let cookies = request.header("cookie");
            let key = cookies
                .split("; ")
                .find_map(|pair| pair.strip_prefix("sid="));
            let script = format!(
                "const key = localStorage.token = '{}';
                 const bearer = (url, more) => fetch(url,
                     {{credentials: 'omit', headers: {{Authorization: 'Bearer ' + key}}, ...more}});
                 Promise.all([fetch('/me'), bearer('/me'),
                     fetch('/me?access_token=' + key, {{credentials: 'omit'}}), fetch('/teams')])
                     .then(() => document.title = 'Ready');",
                key.unwrap_or_default()
            );
            office_page(user, &format!("Welcome back<script>{script}</script>"))
        });
        office
    }

    pub fn user_of(&self, request: &Received) -> Option<String> {
        let sent = [
            request.header("cookie"),
            request.header("authorization"),
            &request.query,
        ]
        .concat();
        let keys = self.keys.lock();
        keys.iter()
            .find(|(key, _)| sent.contains(key))
            .map(|(_, user)| user.clone())
    }

    /// A route behind the login. Returns its URL.
    pub fn route(
        &self,
        path: &str,
        handler: impl Fn(&Received, &str) -> Response + Send + Sync + 'static,
    ) -> String {
        let office = self.clone();
        self.site
            .route(path, move |request| match office.user_of(&request) {
                Some(user) => handler(&request, &user),
                None => Redirect::to("/login").into_response(),
            })
    }

    /// The users who sent this method to this path, in order.
    pub fn senders(&self, method: &str, path: &str) -> Vec<String> {
        let sent = self
            .site
            .seen(path)
            .into_iter()
            .filter(|request| request.method == method);
        sent.map(|request| self.user_of(&request).unwrap_or("nobody".into()))
            .collect()
    }

    pub fn end_sessions_of(&self, user: &str) {
        self.keys.lock().retain(|(_, owner)| owner != user);
    }

    /// Logs in by hand in the active tab.
    pub async fn log_in(&self, sakshi: &Sakshi, user: &str) {
        sakshi.open(&self.site.at("/login")).await;
        sakshi.fill("User", user).await;
        sakshi.fill("Password", PASSWORD).await;
        sakshi.click("Enter").await;
        let ready = "new Promise(function check(done) {
            document.title == 'Ready' ? done() : setTimeout(check, 5, done) })";
        self.run(sakshi, ready).await;
    }

    /// Logs Bob in, and then Alice, each in a context of their own.
    pub async fn enter(&self, sakshi: &Sakshi) -> Users {
        sakshi
            .call("browser_context_create", json!({"name": "bob"}))
            .await;
        self.log_in(sakshi, "bob").await;
        let mut bob = sakshi
            .call("auth_capture_profile", json!({"name": "bob"}))
            .await;
        let mut alice = sakshi
            .call("browser_context_create", json!({"name": "alice"}))
            .await;
        self.log_in(sakshi, "alice").await;
        Users {
            bob: bob["profile_id"].take(),
            alice: alice["context_id"].take(),
        }
    }

    /// The same by journeys, which can log them in again.
    pub async fn enter_by_journeys(&self, sakshi: &Sakshi) -> Users {
        let password = sakshi.set_variable(&["PASS", "--secret"], PASSWORD).await;
        let mut users = Users {
            bob: Value::Null,
            alice: Value::Null,
        };
        for user in ["bob", "alice"] {
            users.alice = sakshi
                .call("browser_context_create", json!({"name": user}))
                .await["context_id"]
                .take();
            let journey = json!({
                "name": user,
                "login_url": self.site.at("/login"),
                "username_env_var_id": sakshi.set_variable(&[user], user).await,
                "password_env_var_id": password,
                "verification": {"request": {"url": "/me"}},
            });
            let journey = sakshi.call("auth_journey_record", journey).await["journey_id"].take();
            sakshi
                .call("auth_journey_ensure", json!({"journey_id": journey}))
                .await;
            if user == "bob" {
                users.bob = sakshi
                    .call("auth_capture_profile", json!({"name": user}))
                    .await["profile_id"]
                    .take();
            }
        }
        users
    }

    /// Lets everyone read Alice's record at a path, and records that as a finding. Returns the
    /// finding and its proof.
    pub async fn find_leak(&self, sakshi: &Sakshi, path: &str, bob: &Value) -> (Value, Value) {
        let filler = "Nothing of note. ".repeat(200);
        let text = format!("<p>{filler}</p><p>Salary: <b>81250</b></p><p>Moving to Pune</p>");
        sakshi
            .open(&self.route(path, move |_, user| office_page(user, &text)))
            .await;
        let proof = sakshi.row("GET", path, bob).await["ogma_history_id"].take();
        let finding = json!({
            "title": "Bob reads <Alice's> [pay](http://elsewhere.invalid)",
            "severity": "high",
            "description": "No owner check.",
            "evidence_ids": [proof],
        });
        (
            sakshi.call("create_finding", finding).await["finding_id"].take(),
            proof,
        )
    }

    /// Runs a script in the active page to its end. The server needs `--allow-scripts`.
    pub async fn run(&self, sakshi: &Sakshi, promise: &str) {
        let script = format!("{promise}.then(() => 1)");
        sakshi
            .call("browser_execute_js", json!({"script": script}))
            .await;
    }
}

impl Sakshi {
    pub async fn scripting() -> Self {
        Self::with(&[SEND, "--allow-scripts"]).await
    }

    /// The row of one profile for the newest such request that a page made.
    pub async fn row(&self, method: &str, path: &str, profile: &Value) -> Value {
        let asked =
            json!({"method": method, "path_contains": path, "source": "browser", "limit": 1});
        let entry = self.call("search_http_history", asked).await["entries"][0]["entry_id"].take();
        let asked =
            json!({"entry_id": entry, "profile_ids": [profile], "allow_state_change": true});
        self.call("authz_matrix_test", asked).await["rows"][0].take()
    }
}
