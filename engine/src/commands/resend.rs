//! Sending requests without a page: opening a session, previewing and sending it, and uploading.

use std::collections::BTreeMap;

use hyper::http::Method;
use sakshi_journal::{
    Code, ContextId, ExchangeId, Failure, Kind, ProfileId, Seq, SessionId,
    command::{FormField, FormFile, HistoryToReplay, MultipartUpload, PreviewReplay, SendReplay},
    kind,
    model::Cookie,
    model::{Detail, Header, RequestHead, ResendDraft},
};
use sakshi_projections::{
    List, NamedVariable, Record, ResendSession, StoredFile,
    credentials::{Party, header_role},
    verdict::visits::Visits,
};
use url::Url;

use super::{Call, HandlerResult, access::profile_wallet};
use crate::{
    identity::cookies::moved_cookie_line,
    origin::origin_of,
    proxy::{Payload, Proxy},
    resend::{self, PendingResend, multipart::Multipart, overrides, swap::as_party},
};

pub(super) fn open_session(
    call: &Call,
    draft: &ResendDraft,
    body: Vec<u8>,
    from: Option<ExchangeId>,
    context: Option<ContextId>,
) -> HandlerResult {
    let event = kind::ReplaySession { from, context }
        .sealing(draft)
        .holding(body);
    let session_id = SessionId(call.journal().append(event));
    Ok(Some(Detail::Session { session_id }))
}

pub(super) async fn from_history(
    call: &Call,
    HistoryToReplay { entry_id, name }: HistoryToReplay,
) -> HandlerResult {
    let record = call.server.read().await?;
    let exchange = record.exchange(entry_id)?;
    let (head, body) = resend::recorded_request(&record, &exchange)?;
    if head.url.starts_with("ws") {
        return Err(Code::InvalidArgument
            .because(format!(
                "{entry_id} opened a WebSocket, which cannot be replayed as a request."
            ))
            .then("Use ogma_send_ws_replay_message."));
    }
    open_session(
        call,
        &ResendDraft { name, head },
        body,
        Some(entry_id),
        exchange.context,
    )
}

/// Leaves the headers as they are, unless Chromium would send other cookies to the new URL.
fn move_cookies(headers: &mut Vec<Header>, jar: &[Cookie], old: &Url, new: &Url) {
    let lines = headers.iter().filter(|header| header.is("cookie"));
    let line = lines.map(Header::text).collect::<Vec<_>>().join("; ");
    let moved = moved_cookie_line(&line, jar, old, new);
    if moved.as_deref().unwrap_or_default() != line {
        overrides::set_header(headers, "Cookie", moved);
    }
}

/// The cookies of a context, as last recorded before an event.
fn jar_at(record: &Record, context: ContextId, seq: Seq) -> Result<Vec<Cookie>, Failure> {
    for event in record.list(List::About(context.0), 1..=seq)?.rev() {
        let event = event?;
        if matches!(event.kind, Kind::CookiesChanged { .. }) {
            return Ok(record.payload::<kind::CookiesChanged>(&event)?.jar);
        }
    }
    Ok(Vec::new())
}

/// A session's request with the agent's changes.
fn overridden(
    proxy: &Proxy,
    session: &ResendSession,
    jar: &[Cookie],
    changes: PreviewReplay,
    known: &[NamedVariable],
) -> Result<(RequestHead, Vec<u8>), Failure> {
    let PreviewReplay {
        session_id: _,
        profile_id: _,
        method,
        url,
        headers,
        body: new_body,
        fields,
    } = changes;
    let mut head = session.head.clone();
    let mut body = session.body.clone();
    if let Some(method) = method {
        let sendable =
            Method::from_bytes(method.as_bytes()).is_ok_and(|parsed| parsed != Method::CONNECT);
        if !sendable {
            return Err(Code::InvalidArgument.because("`method` is not one that can be sent."));
        }
        head.method = method;
    }
    if let Some(url) = url {
        let url = overrides::url(&url, known)?;
        let old = Url::parse(&head.url).ok();
        let new = resend::url_in_scope(proxy, &url)?;
        // As in a browser, one site's credentials do not follow a request to another.
        if origin_of(&head.url) != origin_of(&url) {
            head.headers.retain(|header| {
                header.is("cookie")
                    || !header.is("host") && header_role(&header.name, &header.text()).is_none()
            });
        }
        if let Some(old) = old {
            move_cookies(&mut head.headers, jar, &old, &new);
        }
        // The path goes out as it was written, unless it holds what a request line cannot.
        head.url = if url.parse::<hyper::Uri>().is_ok() && url.is_ascii() {
            url
        } else {
            new.into()
        };
    }
    overrides::headers(&mut head, headers.unwrap_or_default(), known)?;
    if let Some(text) = new_body {
        body = overrides::body(&mut head, &text, known)?;
    }
    if let Some(fields) = fields {
        overrides::fields(&mut head, &mut body, fields, known)?;
    }
    Ok((head, body))
}

/// The same, once it is known to be in scope and to take no secret where that may not go.
pub(super) fn checked_request(
    proxy: &Proxy,
    session: &ResendSession,
    jar: &[Cookie],
    changes: &PreviewReplay,
    known: &[NamedVariable],
) -> Result<(RequestHead, Vec<u8>), Failure> {
    let build = |known: &[NamedVariable]| overridden(proxy, session, jar, changes.clone(), known);
    resend::check_word_like_secrets(known, build)?;
    let (head, body) = build(known)?;
    resend::url_in_scope(proxy, &head.url)?;
    resend::check_secrets(proxy, known, &head, &body)?;
    Ok((head, body))
}

/// The request with a profile's credentials, and none of those that it had.
async fn as_profile(
    call: &Call,
    profile: ProfileId,
    from: Option<ExchangeId>,
    head: RequestHead,
    body: Vec<u8>,
) -> Result<(RequestHead, Vec<u8>), Failure> {
    let swap = call.server.conclude(move |record, shown| {
        let visits = Visits::of(record, shown)?;
        let login = from.and_then(|id| visits.get(id)?.login);
        let wallet = profile_wallet(record, shown, &visits, profile)?;
        let mut swapped = as_party(
            &head,
            &body,
            &visits.wallet(record, shown, login, None)?,
            Party::Other(&wallet),
        );
        wallet.add_token_headers(&mut swapped.head);
        Ok((swapped.head, swapped.body))
    });
    swap.await
}

pub(super) async fn preview(call: &Call, changes: PreviewReplay) -> HandlerResult {
    let record = call.server.read().await?;
    let known = record.variables()?;
    let session = record.resend_session(changes.session_id)?;
    let made_at = session
        .from
        .map_or(changes.session_id.0, |exchange| exchange.0);
    let jar = session
        .context
        .map(|context| jar_at(&record, context, made_at))
        .transpose()?
        .unwrap_or_default();
    let (mut head, mut body) = checked_request(call.proxy(), &session, &jar, &changes, &known)?;
    let mut context = session.context;
    if let Some(profile) = changes.profile_id {
        (head, body) = as_profile(call, profile, session.from, head, body).await?;
        context = None;
    }
    let token = call.server.previews.insert(PendingResend {
        head: head.clone(),
        body: body.clone(),
        from: session.from,
        context,
    });
    Ok(Some(Detail::Preview {
        head,
        body,
        confirmation_token: token,
    }))
}

pub(super) async fn send(
    call: &Call,
    SendReplay {
        confirmation_token,
        keep,
    }: SendReplay,
) -> HandlerResult {
    let pending = call.server.previews.take(&confirmation_token);
    let spent = || {
        Code::TokenInvalid.because(
            "The token is unknown, used, older than five minutes, or from before a restart. \
             Nothing was sent.",
        )
    };
    let PendingResend {
        head,
        body,
        from,
        context,
    } = pending.ok_or_else(spent)?;
    let body = Payload::Bytes(body.into());
    let sent = resend::send(call.proxy(), call.id, head, body, context).await?;
    let env_var_id = match keep {
        Some(keep) => Some(super::variables::keep_from_answer(call, sent, keep).await?),
        None => None,
    };
    Ok(Some(Detail::Sent {
        ogma_history_id: sent,
        original: from,
        env_var_id,
    }))
}

/// What the agent wrote into an upload, as a form: all of it but the files.
fn upload_text(
    url: &str,
    fields: &[FormField],
    headers: &BTreeMap<String, String>,
    known: &[NamedVariable],
) -> Result<(RequestHead, Vec<u8>), Failure> {
    let mut head = RequestHead {
        method: "POST".into(),
        url: url.into(),
        protocol: "HTTP/1.1".into(),
        headers: vec![Header::new(
            "Content-Type",
            "application/x-www-form-urlencoded",
        )],
    };
    overrides::headers(&mut head, headers.clone(), known)?;
    let mut form = form_urlencoded::Serializer::new(String::new());
    for FormField { name, value } in fields {
        form.append_pair(name, &overrides::expand(value, known, str::to_owned)?);
    }
    Ok((head, form.finish().into_bytes()))
}

pub(super) async fn upload(call: &Call, arguments: MultipartUpload) -> HandlerResult {
    let record = call.server.read().await?;
    let known = record.variables()?;
    let MultipartUpload {
        url,
        fields,
        files,
        headers,
        context_id,
    } = arguments;
    let url = String::from(resend::url_in_scope(call.proxy(), &url)?);
    let fields = fields.unwrap_or_default();
    let headers = headers.unwrap_or_default();
    let mut parts = Multipart::new();
    for FormField { name, value } in &fields {
        let value = overrides::expand(value, &known, str::to_owned)?;
        parts.field(name.as_bytes(), value.as_bytes());
    }
    let text = |known: &[NamedVariable]| upload_text(&url, &fields, &headers, known);
    resend::check_word_like_secrets(&known, text)?;
    let (_, values) = text(&known)?;
    for FormFile {
        name,
        artifact_id,
        filename,
        content_type,
    } in files.unwrap_or_default()
    {
        let StoredFile { label, content, .. } = record.file(artifact_id)?;
        let media_type = content_type.unwrap_or(label.media_type);
        if media_type.contains(['\r', '\n']) {
            return Err(Code::InvalidArgument.because("`content_type` holds a line break."));
        }
        parts.file(
            name.as_bytes(),
            filename.as_ref().unwrap_or(&label.name),
            &media_type,
            content.stored(),
            content.stored_bytes(),
        );
    }
    let tab = match context_id {
        Some(context) => {
            let browser = call.server.running_browser()?;
            browser.state().context(context)?;
            Some(call.tab_in(context).ok_or_else(|| {
                Code::TabClosed
                    .because(format!("{context} has no open tab."))
                    .then("Open one with ogma_browser_new_tab.")
            })?)
        }
        None => call.active_tab(),
    };
    let page = tab.map(|tab| call.page(Some(tab), 0)).transpose()?;
    let mut head = match &page {
        Some(page) => resend::request_as(page, "POST", &url).await?,
        None => RequestHead {
            method: "POST".into(),
            url: url.clone(),
            protocol: "HTTP/1.1".into(),
            headers: Vec::new(),
        },
    };
    head.headers.extend([
        Header::new("Origin", origin_of(&url)),
        Header::new("Content-Type", parts.content_type()),
    ]);
    overrides::headers(&mut head, headers, &known)?;
    resend::check_secrets(call.proxy(), &known, &head, &values)?;
    let (source, length) = parts.finish();
    let sent = resend::send(
        call.proxy(),
        call.id,
        head,
        Payload::Reader {
            source: Box::new(source),
            length,
        },
        page.as_ref().map(|page| page.place.context),
    )
    .await?;
    Ok(Some(Detail::Sent {
        ogma_history_id: sent,
        original: None,
        env_var_id: None,
    }))
}
