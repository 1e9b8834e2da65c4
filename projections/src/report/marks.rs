//! The events that a report tells in a few words.

use sakshi_journal::{
    Event, ExchangeId, Kind, TraceId, kind,
    model::{Approval, CookieChange, LoginStage},
};

use super::ReportModel;
use crate::{Exchange, Result, redact::declared};

pub(super) struct Mark {
    pub label: &'static str,
    pub text: String,
    /// It calls for attention.
    pub alarming: bool,
}

impl ReportModel<'_> {
    /// What the operator, or the clock, did to the work: a label and some words.
    pub(super) fn intervention(&self, event: &Event) -> Result<Option<(&'static str, String)>> {
        let label = match event.kind {
            Kind::Paused {} => {
                return Ok(Some((
                    "Paused by the operator",
                    self.text::<kind::Paused>(event)?,
                )));
            }
            Kind::ApprovalAnswered { exchange, answer } => {
                let request = self.shown.exchange(exchange)?;
                let label = match answer {
                    Approval::Approved if request.is_undelivered() => {
                        "Approved by the operator, but not sent"
                    }
                    Approval::Approved => "Approved by the operator",
                    Approval::Denied => "Denied by the operator",
                    Approval::Unanswered => "Never approved, and not sent",
                };
                return Ok(Some((label, self.named_request(&request)?)));
            }
            Kind::Resumed {} => "Resumed by the operator",
            Kind::StopAsked {} => "Stopped by the operator",
            Kind::Reloaded { .. } => "Terms reloaded by the operator",
            Kind::WindowChanged { is_open: true } => "Inside a testing window",
            Kind::WindowChanged { is_open: false } => "Outside the testing windows",
            _ => return Ok(None),
        };
        Ok(Some((label, String::new())))
    }

    /// A write that still waited when the record ends, or when its server was killed.
    pub(super) fn unanswered_write(&self, id: ExchangeId) -> Result<Option<String>> {
        let is_answer = |kind: &Kind| matches!(kind, Kind::ApprovalAnswered { .. });
        if self.shown.last_about(id.0, is_answer)?.is_some() {
            return Ok(None);
        }
        let line = self.named_request(&self.shown.exchange(id)?)?;
        Ok(Some(format!(
            "Held without an answer, and not sent. {line}"
        )))
    }

    fn named_request(&self, request: &Exchange) -> Result<String> {
        Ok(format!(
            "{} {} ({})",
            request.method,
            self.url_of(request)?,
            request.id
        ))
    }

    pub(super) fn mark(&self, event: &Event) -> Result<Option<Mark>> {
        let plain = |label, text| {
            Some(Mark {
                label,
                text,
                alarming: false,
            })
        };
        let alarming = |label, text| {
            Some(Mark {
                label,
                text,
                alarming: true,
            })
        };
        let is_own = |trace: TraceId| self.trace.is_none_or(|own| own == trace);
        Ok(match &event.kind {
            Kind::Refused { tool, code } => alarming("Call refused", format!("{tool}: {code}")),
            Kind::BrowserExited { crashed: true } => alarming("Browser crashed", String::new()),
            Kind::BrowserFrozen { frozen: true } => alarming("Browser froze", String::new()),
            Kind::BrowserFrozen { frozen: false } => plain("Browser answers again", String::new()),
            Kind::LinkRefused { .. } => plain(
                "Link to another program refused",
                self.text::<kind::LinkRefused>(event)?,
            ),
            Kind::TabCrashed { place } => alarming("Tab crashed", place.tab.to_string()),
            Kind::Cut { what, count, .. } => {
                alarming("Left out at a limit", format!("{count} × {what}"))
            }
            Kind::Shredded { .. } => alarming("Data key destroyed", String::new()),
            Kind::Login { method, stage, .. } => Some(Mark {
                label: "Login",
                text: format!("{stage} ({method})"),
                alarming: *stage == LoginStage::Failed,
            }),
            Kind::Stopped {} => plain("Server stopped", String::new()),
            Kind::BrowserLaunched { product, sandboxed } => {
                let sandbox = if *sandboxed {
                    ""
                } else {
                    ", without its sandbox"
                };
                plain("Browser launched", format!("{product}{sandbox}"))
            }
            Kind::ContextOpened {} => {
                plain("Identity opened", self.text::<kind::ContextOpened>(event)?)
            }
            Kind::ContextClosed { .. } => plain("Identity closed", String::new()),
            Kind::TabOpened {
                opener: Some(opener),
                ..
            } => plain("Popup opened", format!("from {opener}")),
            Kind::TraceStarted { .. } if is_own(TraceId(event.seq)) => {
                let name = self.text::<kind::TraceStarted>(event)?;
                plain("Trace started", format!("{} {name}", TraceId(event.seq)))
            }
            Kind::TraceStopped { trace } if is_own(*trace) => {
                plain("Trace stopped", trace.to_string())
            }
            Kind::TakeoverEnded { how, .. } => plain(
                "Takeover ended",
                how.map_or(String::new(), |how| how.to_string().replace('_', " ")),
            ),
            Kind::CodeUsed {} => plain("One-time code made", String::new()),
            Kind::Exported {
                format,
                unmasked: true,
                ..
            } => alarming("Exported", format!("{format}, unmasked")),
            Kind::Exported {
                format,
                revealed: true,
                ..
            } => plain("Exported", format!("{format}, with credentials")),
            Kind::Exported { format, .. } => plain("Exported", format.to_string()),
            Kind::DialogOpened { .. } => {
                let text = self.words::<kind::DialogOpened>(event, |dialog| {
                    format!("{}: {}", dialog.kind, dialog.message)
                })?;
                plain("Dialog", text)
            }
            Kind::DownloadStarted { .. } => plain(
                "Download",
                self.words::<kind::DownloadStarted>(event, |source| source.name)?,
            ),
            Kind::VariableSet { .. } => plain(
                "Variable set",
                self.words::<kind::VariableSet>(event, |variable| variable.name)?,
            ),
            Kind::CookiesChanged { .. } => plain(
                "Cookies changed",
                self.words::<kind::CookiesChanged>(event, cookie_names)?,
            ),
            Kind::FindingRecorded { replaces } => Some(Mark {
                label: if replaces.is_some() {
                    "Finding changed"
                } else {
                    "Finding"
                },
                text: self.words::<kind::FindingRecorded>(event, |finding| {
                    format!(
                        "{} ({}, {})",
                        finding.title, finding.severity, finding.status
                    )
                })?,
                alarming: replaces.is_none(),
            }),
            Kind::Retested { finding, result } => plain("Retest", format!("{finding}: {result}")),
            Kind::Overruled { exchange, access } => {
                let reason = self.text::<kind::Overruled>(event)?;
                plain(
                    "Overruled by the operator",
                    format!("{exchange} is {access}. {reason}"),
                )
            }
            Kind::EngagementDescribed {} => plain("Engagement described", String::new()),
            Kind::Redacted {} => plain(
                "Redacted by the operator",
                self.words::<kind::Redacted>(event, |redaction| declared(&redaction))?,
            ),
            Kind::ChangeUndone { change } => {
                let how = self.text::<kind::ChangeUndone>(event)?;
                plain("Change marked as undone", format!("event {change} {how}"))
            }
            // These have rows of their own, or belong to one, or would tell a reader nothing.
            Kind::Started { .. }
            | Kind::Reloaded { .. }
            | Kind::ApprovalAsked { .. }
            | Kind::ApprovalAnswered { .. }
            | Kind::Paused {}
            | Kind::Resumed {}
            | Kind::StopAsked {}
            | Kind::WindowChanged { .. }
            | Kind::Command { .. }
            | Kind::Cancelled { .. }
            | Kind::Outcome { .. }
            | Kind::Read { .. }
            | Kind::AuthorityCreated {}
            | Kind::Listening { .. }
            | Kind::Request { .. }
            | Kind::Response { .. }
            | Kind::Body { .. }
            | Kind::Message { .. }
            | Kind::Finished { .. }
            | Kind::BrowserExited { crashed: false }
            | Kind::TabOpened { opener: None, .. }
            | Kind::TabClosed { .. }
            | Kind::Navigated { .. }
            | Kind::Fetch { .. }
            | Kind::Joined { .. }
            | Kind::FetchEnded { .. }
            | Kind::Console { .. }
            | Kind::DialogClosed { .. }
            | Kind::Snapshot { .. }
            | Kind::SnapshotNamed { .. }
            | Kind::Picture { .. }
            | Kind::DownloadEnded { .. }
            | Kind::Unparsed {}
            | Kind::ArtifactOpened { .. }
            | Kind::ArtifactData { .. }
            | Kind::ArtifactClosed { .. }
            | Kind::TraceStarted { .. }
            | Kind::TraceNote { .. }
            | Kind::TraceStopped { .. }
            | Kind::SecretTyped {}
            | Kind::ValueEntered {}
            | Kind::IdentityCaptured { .. }
            | Kind::IdentityApplied { .. }
            | Kind::AccessJudged { .. }
            | Kind::JourneyDefined {}
            | Kind::TakeoverStarted { .. }
            | Kind::ReplaySession { .. } => None,
        })
    }
}

fn cookie_names(change: CookieChange) -> String {
    let removed = change
        .removed
        .into_iter()
        .map(|name| format!("{name} (removed)"));
    change
        .set
        .into_iter()
        .chain(removed)
        .collect::<Vec<_>>()
        .join(", ")
}
