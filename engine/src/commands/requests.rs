//! Requests that no page made: a new one, and a message over a recorded WebSocket.

use std::time::Duration;

use base64::{Engine, prelude::BASE64_STANDARD};
use sakshi_journal::{
    Code, Failure,
    command::{HttpRequest, PreviewReplay, SendSocketMessage},
    model::{Detail, Header, RequestHead, ResendDraft},
};
use sakshi_projections::{
    NamedVariable, ResendSession, credentials::Party, verdict::visits::Visits,
};
use tokio_tungstenite::tungstenite::Message;

use super::{
    Call, HandlerResult,
    access::profile_wallet,
    resend::{checked_request, open_session},
};
use crate::{
    identity::variables::check_origin,
    resend::{self, overrides, swap::as_party},
};

const USUAL_SILENCE_MS: u64 = 1000;

pub(super) async fn http_request(call: &Call, arguments: HttpRequest) -> HandlerResult {
    let record = call.server.read().await?;
    let known = record.variables()?;
    let is_json = arguments
        .body
        .as_ref()
        .is_some_and(|body| serde_json::from_str::<serde::de::IgnoredAny>(body).is_ok());
    let mut headers = vec![
        Header::new("User-Agent", concat!("Sakshi/", env!("CARGO_PKG_VERSION"))),
        Header::new("Accept", "*/*"),
    ];
    headers.extend(is_json.then(|| Header::new("Content-Type", "application/json")));
    let empty = ResendSession {
        from: None,
        context: None,
        head: RequestHead {
            method: "GET".into(),
            url: String::new(),
            protocol: "HTTP/1.1".into(),
            headers,
        },
        body: Vec::new(),
    };
    let changes = PreviewReplay {
        session_id: sakshi_journal::SessionId(0),
        profile_id: None,
        method: arguments.method,
        url: Some(arguments.url),
        headers: arguments.headers,
        body: arguments.body,
        fields: None,
    };
    let (mut head, body) = checked_request(call.proxy(), &empty, &[], &changes, &known)?;
    let variable = |id: Option<_>| id.map(|id| record.variable(id)).transpose();
    match (
        variable(arguments.username_env_var_id)?,
        variable(arguments.password_env_var_id)?,
    ) {
        (None, None) => {}
        (Some(user), Some(password)) => {
            let basic = basic_credentials(call, &head.url, [&user, &password])?;
            overrides::set_header(&mut head.headers, "Authorization", Some(basic));
        }
        _ => {
            return Err(Code::InvalidArgument
                .because("Give both `username_env_var_id` and `password_env_var_id`."));
        }
    }
    open_session(
        call,
        &ResendDraft {
            name: arguments.name,
            head,
        },
        body,
        None,
        None,
    )
}

fn basic_credentials(
    call: &Call,
    url: &str,
    parts: [&NamedVariable; 2],
) -> Result<String, Failure> {
    for secret in parts.iter().filter(|part| part.secret) {
        check_origin(call.proxy(), &secret.variable, url)?;
    }
    let [user, password] = parts.map(|part| &part.variable.value);
    Ok(format!(
        "Basic {}",
        BASE64_STANDARD.encode(format!("{user}:{password}"))
    ))
}

pub(super) async fn socket_message(call: &Call, arguments: SendSocketMessage) -> HandlerResult {
    let SendSocketMessage {
        entry_id,
        message,
        base64,
        profile_id,
        wait_ms,
    } = arguments;
    let record = call.server.read().await?;
    let (head, _) = resend::recorded_request(&record, &record.exchange(entry_id)?)?;
    let known = record.variables()?;
    drop(record);
    if !head.url.starts_with("ws") {
        return Err(Code::InvalidArgument
            .because(format!("{entry_id} is not a WebSocket's handshake."))
            .then("Find one with ogma_search_http_history and `status: 101`."));
    }
    resend::url_in_scope(call.proxy(), &head.url)?;
    let message = if base64 == Some(true) {
        let bytes = BASE64_STANDARD.decode(message.trim());
        Message::binary(bytes.map_err(|cause| {
            Code::InvalidArgument.because(format!("`message` is not base64: {cause}."))
        })?)
    } else {
        let build = |known: &[NamedVariable]| {
            let mut typed = RequestHead {
                headers: vec![Header::new("Content-Type", "application/json")],
                ..head.clone()
            };
            let body = overrides::body(&mut typed, &message, known)?;
            Ok((typed, body))
        };
        resend::check_word_like_secrets(&known, build)?;
        let (typed, text) = build(&known)?;
        resend::check_secrets(call.proxy(), &known, &typed, &text)?;
        Message::text(String::from_utf8_lossy(&text).into_owned())
    };
    let swap = call.server.conclude(move |record, shown| {
        let visits = Visits::of(record, shown)?;
        let original = visits.wallet(
            record,
            shown,
            visits.get(entry_id).and_then(|visit| visit.login),
            None,
        )?;
        let other = profile_id
            .map(|id| profile_wallet(record, shown, &visits, id))
            .transpose()?;
        let party = other
            .as_ref()
            .map_or(Party::Original(&original), Party::Other);
        Ok(as_party(&head, &[], &original, party).head)
    });
    let silence = Duration::from_millis(wait_ms.unwrap_or(USUAL_SILENCE_MS));
    let head = swap.await?;
    let proxy = call.proxy().clone();
    let action = call.id;
    let sending = async move {
        proxy
            .open_socket(head, Some(message), action, silence)
            .await
    };
    Ok(Some(Detail::SocketReplayed {
        ogma_history_id: resend::answered(call.proxy(), action, sending).await?,
    }))
}
