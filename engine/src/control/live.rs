//! Watching the agent's tab, and taking it over.

use sakshi_journal::Failure;
use serde::{Deserialize, Serialize};

use super::requests::{Request, RequestContext};
use crate::{LiveInput, LiveView};

/// Asks for a picture of the tab, newer than picture `after`.
#[derive(Serialize, Deserialize)]
pub struct GetLiveView {
    pub after: u64,
}

impl Request for GetLiveView {
    type Answer = Option<LiveView>;

    async fn perform(self, context: &RequestContext) -> Result<Option<LiveView>, Failure> {
        Ok(context.engine()?.live_view(self.after).await)
    }
}

/// Passes the operator's input to the tab that they have taken over.
#[derive(Serialize, Deserialize)]
pub struct SendLiveInput(pub LiveInput);

impl Request for SendLiveInput {
    type Answer = ();

    async fn perform(self, context: &RequestContext) -> Result<(), Failure> {
        context.engine()?.live_input(self.0).await
    }
}

#[derive(Serialize, Deserialize)]
pub struct TakeOver;

impl Request for TakeOver {
    type Answer = ();

    async fn perform(self, context: &RequestContext) -> Result<(), Failure> {
        context.engine()?.take_over()?;
        Ok(context.journal.flush().await?)
    }
}

#[derive(Serialize, Deserialize)]
pub struct HandBack;

impl Request for HandBack {
    type Answer = ();

    async fn perform(self, context: &RequestContext) -> Result<(), Failure> {
        context.engine()?.hand_back();
        Ok(context.journal.flush().await?)
    }
}
