//! One request at the gate. It is asked again before each thing that is sent, since the operator
//! can pause, or change the terms, while an exchange is open.

use sakshi_journal::{
    Code,
    model::{Approval, Decision, Fault, Part, RequestHead},
};
use url::Url;

use super::{
    Caller, CallerKind,
    error::ExchangeError,
    recorder::ExchangeRecorder,
    request::{ClientRequest, Target},
    upload::Upload,
};
use crate::gate::ANSWER_WITHIN;

/// By these, some frameworks take a GET for another method.
const OVERRIDING_HEADERS: [&str; 3] = [
    "x-http-method-override",
    "x-http-method",
    "x-method-override",
];

pub(super) struct Admission<'a> {
    caller: &'a Caller,
    url: Url,
    /// As the origin will get it.
    path: String,
    is_write: bool,
    is_approved: bool,
}

/// Whether it asks for more than to read. A WebSocket opens with a GET, and may be a shell.
fn is_write(head: &RequestHead, url: &Url) -> bool {
    let is_telling = |name: &&str| head.headers.iter().any(|line| line.is(name));
    let opens_socket = head
        .headers
        .iter()
        .any(|line| line.is("upgrade") && line.text().to_lowercase().contains("websocket"));
    // A body can name another method too.
    let has_body = head.headers.iter().any(|line| {
        line.is("transfer-encoding") || line.is("content-length") && line.value != b"0"
    });
    !["GET", "HEAD", "OPTIONS"].contains(&head.method.as_str())
        || opens_socket
        || has_body
        || OVERRIDING_HEADERS.iter().any(is_telling)
        || url.query_pairs().any(|(name, _)| name == "_method")
}

impl<'a> Admission<'a> {
    pub fn of(caller: &'a Caller, request: &ClientRequest, target: &Target) -> Self {
        Self {
            caller,
            url: target.url.clone(),
            path: target.path.path().into(),
            is_write: is_write(&request.head, &target.url),
            is_approved: false,
        }
    }

    /// The decision for the record, and why the request is refused, if it is.
    pub fn decide(&self) -> (Decision, Result<(), ExchangeError>) {
        let decision = self.caller.decide(&self.url, &self.path);
        let passes = match self.caller.kind {
            CallerKind::Resend { .. } => decision == Decision::InScope,
            CallerKind::Client | CallerKind::Proxy | CallerKind::Browser { .. } => {
                decision.passes()
            }
        };
        if !passes {
            return (decision, Err(ExchangeError::blocked(&self.url, decision)));
        }
        let Err(failure) = self.caller.proxy.gate.check_open() else {
            return (decision, Ok(()));
        };
        let decision = match failure.code {
            Code::OutsideWindow => Decision::OutsideWindow,
            _ => Decision::Paused,
        };
        (decision, Err(ExchangeError::refused(failure)))
    }

    pub fn lacks_approval(&self) -> bool {
        let is_guarded = || {
            self.caller
                .proxy
                .gate
                .rules()
                .scope
                .guards_writes_to(&self.url, &self.path)
        };
        self.is_write && !self.is_approved && is_guarded()
    }

    /// Fails unless the request may be sent now.
    pub fn check(&self) -> Result<(), ExchangeError> {
        self.decide().1?;
        if self.lacks_approval() {
            let why = "The operator's new terms ask for an approval, which it does not have.";
            return Err(ExchangeError::refused(
                Code::PermissionDenied.because(why).then("Send it again."),
            ));
        }
        Ok(())
    }

    /// For the rest of a body, or a socket's messages. A pause holds them; anything else ends them.
    pub async fn wait_to_go_on(&self) -> Result<(), ExchangeError> {
        loop {
            self.caller.proxy.gate.not_paused().await;
            match self.check() {
                Err(_) if self.caller.proxy.gate.is_paused() => {}
                checked => {
                    return checked.map_err(|error| ExchangeError {
                        fault: Fault::Interrupted,
                        ..error
                    });
                }
            }
        }
    }

    /// Records the body, so that the operator sees what they approve, and waits for their answer.
    pub async fn get_approval(
        &mut self,
        recorder: &ExchangeRecorder<'_>,
        upload: &mut Upload,
    ) -> Result<(), ExchangeError> {
        let has_whole_body = upload
            .read_ahead(|piece| _ = recorder.body(Part::Request, piece))
            .await?;
        let approvals = &self.caller.proxy.gate.approvals;
        let question = approvals.ask(recorder.id, self.caller.action(), has_whole_body);
        if let CallerKind::Browser { watcher, .. } = &self.caller.kind {
            watcher.waits(recorder.id).await;
        }
        let failure = match question.answer().await? {
            Approval::Approved => {
                self.is_approved = true;
                return Ok(());
            }
            Approval::Denied => Code::PermissionDenied
                .because("The operator denied this write, and it was not sent.")
                .then("Do not try it in another way. Go on without it."),
            Approval::Unanswered => Code::PermissionDenied
                .because("The operator did not approve this write in time, and it was not sent.")
                .then(format!(
                    "A write waits for up to {} s. Ask the operator to watch `sakshi console`.",
                    ANSWER_WITHIN.as_secs()
                )),
        };
        Err(ExchangeError::refused(failure))
    }
}
