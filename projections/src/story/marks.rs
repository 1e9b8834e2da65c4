//! The events that a story tells in a few words.

use sakshi_journal::{model::*, *};

use super::Story;
use crate::Answer;

impl Story<'_> {
    /// A label, its particulars, and whether it calls for attention.
    pub(super) fn mark(&self, event: &Event) -> Answer<Option<(&'static str, String, bool)>> {
        let (label, text) = match &event.kind {
            Kind::Refused { tool, code } => {
                return Ok(Some(("Call refused", format!("{tool}: {code}"), true)));
            }
            Kind::BrowserExited { crashed: true } => {
                return Ok(Some(("Browser crashed", String::new(), true)));
            }
            Kind::TabCrashed { place } => {
                return Ok(Some(("Tab crashed", place.tab.to_string(), true)));
            }
            Kind::Cut { what, count, .. } => {
                return Ok(Some((
                    "Left out at a limit",
                    format!("{count} × {what}"),
                    true,
                )));
            }
            Kind::Shredded {} => return Ok(Some(("Data key destroyed", String::new(), true))),
            Kind::Login { method, stage, .. } => {
                return Ok(Some((
                    "Login",
                    format!("{stage} ({method})"),
                    *stage == LoginStage::Failed,
                )));
            }
            Kind::Stopped {} => ("Server stopped", String::new()),
            Kind::BrowserLaunched { product, .. } => ("Browser launched", product.clone()),
            Kind::ContextOpened {} => ("Identity opened", self.text(event)?),
            Kind::ContextClosed { .. } => ("Identity closed", String::new()),
            Kind::TabOpened {
                opener: Some(opener),
                ..
            } => ("Popup opened", format!("from {opener}")),
            Kind::TraceStarted { .. } if self.trace.is_none_or(|own| own.0 == event.seq) => (
                "Trace started",
                format!("{} {}", TraceId(event.seq), self.text(event)?),
            ),
            Kind::TraceStopped { trace } if self.trace.is_none_or(|own| own == *trace) => {
                ("Trace stopped", trace.to_string())
            }
            Kind::TakeoverEnded { .. } => ("Takeover ended", String::new()),
            Kind::Exported {
                format, revealed, ..
            } => (
                "Exported",
                format!(
                    "{format}{}",
                    if *revealed { ", with credentials" } else { "" }
                ),
            ),
            Kind::DialogOpened { .. } => (
                "Dialog",
                self.sealed(event, |dialog: Dialog| {
                    format!("{}: {}", dialog.kind, dialog.message)
                })?,
            ),
            Kind::DownloadStarted { .. } => (
                "Download",
                self.sealed(event, |source: DownloadSource| source.name)?,
            ),
            Kind::VariableSet { .. } => (
                "Variable set",
                self.sealed(event, |variable: Variable| variable.name)?,
            ),
            Kind::CookiesChanged { .. } => {
                let names = |change: CookieChange| {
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
                };
                ("Cookies changed", self.sealed(event, names)?)
            }
            _ => return Ok(None),
        };
        Ok(Some((label, text, false)))
    }

    fn sealed<T: serde::de::DeserializeOwned>(
        &self,
        event: &Event,
        words: impl FnOnce(T) -> String,
    ) -> Answer<String> {
        Ok(if self.is_readable() {
            self.now.mask(&words(self.now.payload(event)?))
        } else {
            String::new()
        })
    }
}
