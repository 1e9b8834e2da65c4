//! What a request is for. "An asset", "a login" and "a write" are defined here, once.

use sakshi_journal::model::{Header, RequestHead, is_write};

use super::route::id_in;
use crate::{
    credentials::is_csrf_name,
    credentials::{Role, names::words, role_of_name, slots::origin_and_path},
    fields::{self, Field, Place, Syntax},
    patterns::patterns,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Intent {
    /// A script, style, font or picture that a page loads.
    Asset,
    Read,
    /// A POST that is named like a read. Only the name says so, so it is sent only where a write
    /// may be.
    ReadByName,
    Write,
    Login,
    Logout,
}

// All but the last three are matched against a name's words.
patterns! {
    LOGIN = r"\b(log ?[io]n|sign ?in)\b|^(sso|saml|authorize|authenticate)\b";
    LOGIN_BY_POST = r"^(sessions?|token|auth|refresh)$";
    HURDLE = r"(?x) \b(terms|tos|eula|consent|onboarding|maintenance|captcha|challenge|mfa|2.?fa|otp)\b
        | two.?factor | (verify|confirm).e.?mail | e.?mail.verif | (change|reset|expired?).password
        | password.(change|reset|expired?) | complete.profile";
    LOGOUT = r"\b(log ?(out|off)|sign ?(out|off)|end ?session)\b";
    READS = "^(get|list|search|query|find|fetch|read|describe|lookup|count|preview|view|show|\
        batch get)\\b";
    WRITES = r"\b(create|update|add|set|save|edit|toggle|mark|send|enable|disable|purge)\b";
    ONCE = r"\b(delete|remove|destroy|cancel|revoke|approve|reject|unsubscribe|redeem)\b";
    STATEMENT = r"(?i)^\s*(insert|update|delete|drop|alter|create|truncate)\s";
    STATIC_FILE = r"(?i)\.(m?js|css|map|woff2?|ttf|otf|ico|wasm|webmanifest)$";
    OPERATION = r"(?:^|\})\s*(query|mutation|subscription|\{)";
}

/// The segments of a URL's path, as words.
fn path_words(url: &str) -> Vec<String> {
    let address = &url[origin_and_path(url)];
    let path = address.split_once("://").map_or(address, |(_, rest)| {
        rest.split_once('/').map_or("", |(_, path)| path)
    });
    path.split('/')
        .filter(|segment| !segment.is_empty())
        .map(words)
        .collect()
}

/// Whether it is where a user logs in, or is sent to do so.
pub fn is_login_page(url: &str) -> bool {
    let path = path_words(url);
    path.iter().any(|segment| LOGIN.is_match(segment))
        || path.ends_with(&["sessions".into(), "new".into()])
}

/// Whether a password that is sent there logs in.
pub fn is_login_address(url: &str) -> bool {
    is_login_page(url)
        || path_words(url)
            .last()
            .is_some_and(|last| LOGIN_BY_POST.is_match(last))
}

/// A page that stops a user on any way, until they accept terms or set a password, for example.
pub fn is_hurdle(url: &str) -> bool {
    HURDLE.is_match(&path_words(url).join(" "))
}

pub fn is_logout_address(url: &str) -> bool {
    let has_hint =
        url.contains("out") || url.contains("Out") || url.contains("off") || url.contains("end");
    has_hint
        && path_words(url)
            .iter()
            .any(|segment| LOGOUT.is_match(segment))
}

pub fn is_static_file(url: &str) -> bool {
    STATIC_FILE.is_match(&url[origin_and_path(url)])
}

/// A request, with what its answer says of it.
pub struct Asked<'a> {
    pub head: &'a RequestHead,
    /// Decoded.
    pub body: &'a [u8],
    pub status: Option<u16>,
    pub response_headers: &'a [Header],
}

impl Asked<'_> {
    pub fn intent(&self) -> Intent {
        let RequestHead { method, url, .. } = self.head;
        let last = || path_words(url).pop().unwrap_or_default();
        if is_logout_address(url) || method == "DELETE" && LOGIN_BY_POST.is_match(&last()) {
            return Intent::Logout;
        }
        if self.is_asset() {
            return Intent::Asset;
        }
        let fields = self.fields();
        let name = self.name(&fields);
        let has_logout_flag = method == "GET" && fields.iter().any(|field| field.name == "logout");
        if LOGOUT.is_match(&name) || has_logout_flag {
            return Intent::Logout;
        }
        let has_password = || {
            fields
                .iter()
                .any(|field| role_of_name(&field.name) == Some(Role::Password))
        };
        if is_login_page(url)
            || LOGIN.is_match(&name) && has_password()
            || is_write(method) && is_login_address(url) && (has_password() || last() != "sessions")
        {
            return Intent::Login;
        }
        if let Some(only_reads) = self.graphql_only_reads(&fields) {
            let logs_in =
                has_password() && LOGIN.is_match(&words(&self.operation().unwrap_or_default()));
            return match only_reads {
                true => Intent::Read,
                false if logs_in => Intent::Login,
                false => Intent::Write,
            };
        }
        let is_statement = |field: &Field| {
            ["query", "sql"].contains(&&*field.name) && STATEMENT.is_match(&field.value())
        };
        let acts = WRITES.is_match(&name)
            || ONCE.is_match(&name)
            || is_write(method) && fields.iter().any(is_statement);
        match method.as_str() {
            "POST"
                if READS.is_match(&name)
                    && !name.contains(" and ")
                    && !acts
                    && self.status != Some(201) =>
            {
                Intent::ReadByName
            }
            "PROPFIND" | "REPORT" | "SEARCH" | "QUERY" => Intent::ReadByName,
            _ if is_write(method) => Intent::Write,
            // A page that asks "are you sure?" has the same name, but shows itself.
            _ if acts && matches!(self.status, Some(201 | 204 | 302 | 303)) => Intent::Write,
            _ if ONCE.is_match(&name) && !self.content_type().contains("html") => Intent::Write,
            _ => Intent::Read,
        }
    }

    /// Whether the target would not do it a second time, as with a delete.
    pub fn happens_once(&self) -> bool {
        let name = self
            .operation()
            .map_or_else(|| self.name(&self.fields()), |name| words(&name));
        self.head.method == "DELETE" || ONCE.is_match(&name)
    }

    pub fn has_csrf_field(&self) -> bool {
        self.fields().iter().any(|field| is_csrf_name(&field.name))
    }

    /// The name of a GraphQL operation, or else of its first field.
    pub fn operation(&self) -> Option<String> {
        let fields = self.fields();
        let document = self.graphql_documents(&fields).into_iter().next()?;
        let is_name =
            |field: &&Field| field.name == "operationName" && field.place != Place::JsonLiteral;
        if let Some(chosen) = fields.iter().find(is_name) {
            return Some(chosen.value().into());
        }
        let mut names =
            document.split(|character: char| !character.is_alphanumeric() && character != '_');
        names
            .find(|name| !["", "query", "mutation", "subscription"].contains(name))
            .map(String::from)
    }

    fn content_type(&self) -> String {
        Header::find(self.response_headers, "content-type")
            .unwrap_or_default()
            .to_lowercase()
    }

    fn fields(&self) -> Vec<Field<'_>> {
        let mut fields = fields::query_fields(&self.head.url);
        if let Some(syntax) = Syntax::of_request(self.head, self.body) {
            fields.extend(syntax.fields(self.body));
        }
        fields
    }

    /// What the request calls itself, as words: by a field, as in JSON-RPC, or else by its path.
    fn name(&self, fields: &[Field]) -> String {
        let is_name = |field: &&Field| {
            let name = field.name.trim_start_matches(['_', '@', ':']);
            ["method", "action", "op", "do", "cmd", "operationName"].contains(&name)
                && field.depth == 1
        };
        match fields.iter().find(is_name) {
            Some(field) => words(field.value().rsplit(['.', '/']).next().unwrap_or_default()),
            None => {
                let mut path = path_words(&self.head.url);
                path.retain(|segment| id_in(&segment.replace(' ', "-")).is_none());
                path.pop().unwrap_or_default()
            }
        }
    }

    fn graphql_documents(&self, fields: &[Field]) -> Vec<String> {
        let label = Header::find(&self.head.headers, "content-type").unwrap_or_default();
        let mut documents: Vec<String> =
            match label.contains("application/graphql") && !label.contains("json") {
                true => vec![String::from_utf8_lossy(self.body).into()],
                false => fields
                    .iter()
                    .filter(|field| field.name == "query" && field.place != Place::JsonContainer)
                    .map(|field| field.value().into_owned())
                    .collect(),
            };
        for document in &mut documents {
            let lines = document
                .lines()
                .filter(|line| !line.trim_start().starts_with('#'));
            *document = lines.collect::<Vec<_>>().join(" ");
        }
        documents.retain(|document| {
            document.trim_end().ends_with('}')
                && OPERATION.is_match(document)
                && !document.trim_start().starts_with("{\"")
        });
        documents
    }

    /// Absent unless it is GraphQL. A batch reads only if all of it does.
    fn graphql_only_reads(&self, fields: &[Field]) -> Option<bool> {
        let documents = self.graphql_documents(fields);
        let mutates = |document: &String| {
            OPERATION
                .captures_iter(document)
                .any(|found| &found[1] == "mutation")
        };
        (!documents.is_empty()).then(|| !documents.iter().any(mutates))
    }

    fn is_asset(&self) -> bool {
        if is_write(&self.head.method) {
            return false;
        }
        let address = &self.head.url[origin_and_path(&self.head.url)];
        let purpose = Header::find(&self.head.headers, "sec-fetch-dest").unwrap_or_default();
        let accepted = Header::find(&self.head.headers, "accept").unwrap_or_default();
        let kind = self.content_type();
        let is_picture = purpose == "image" || accepted.starts_with("image/");
        // A receipt or a scan is shown as a picture too.
        let is_record = || {
            let has_number = address
                .split('/')
                .skip(3)
                .filter_map(id_in)
                .any(|id| id.parse::<u64>().is_ok());
            let caching = Header::find(self.response_headers, "cache-control").unwrap_or_default();
            has_number && !caching.contains("public")
        };
        let is_code = ["javascript", "text/css", "font/", "wasm"]
            .iter()
            .any(|word| kind.contains(word));
        [
            "script",
            "style",
            "font",
            "manifest",
            "worker",
            "serviceworker",
            "sharedworker",
        ]
        .contains(&&*purpose)
            || is_picture && !is_record()
            || purpose != "document"
                && (is_code
                    || is_static_file(address)
                        && !kind.contains("text/plain")
                        && !kind.contains("html"))
    }
}
