//! Commands on identities, logins and takeovers.

use std::collections::BTreeMap;

use super::{Condition, arguments};
use crate::{
    ContextId, JourneyId, ProfileId, Seq, StateId, TabId, TakeoverId, VariableId, model::words,
};

words! {
    StepKind { Navigate, FillUsername, FillPassword, FillTotp, Click, Wait, ManualMfa }
}

arguments! {
    #[derive(Default)]
    ContextCreate {
        name: Option<String>,
        /// Copy this context's cookies.
        clone_from_context_id: Option<ContextId>,
        /// Used by reruns: the captured identity, or recorded cookie jar, to start from.
        #[schemars(skip)]
        identity: Option<Seq>,
    }
    ContextClose {
        context_id: ContextId,
    }
    SetVariable {
        name: String,
        #[schemars(length(max = 16_384))]
        value: Option<String> => variable,
        secret: Option<bool>,
        /// CSS, instead of value: keep this element's text, always as a secret.
        selector: Option<String>,
        tab_id: Option<TabId> => tab,
    }
    StateCapture {
        name: Option<String>,
        /// Default: the active tab's.
        context_id: Option<ContextId> => context,
        tab_id: Option<TabId> => tab,
    }
    StateApply {
        auth_state_id: StateId,
        /// The context whose identity is replaced. Default: the active one.
        context_id: Option<ContextId> => context,
        /// Use a new context instead.
        isolated: Option<bool>,
    }
    ProfileCapture {
        name: Option<String>,
        /// With url: tokens for that origin, like {"Authorization": "Bearer {{TOKEN}}"}. With no
        /// context or tab, they are the whole profile.
        headers: Option<BTreeMap<String, String>> => headers,
        url: Option<String> => url,
        /// Default: the active tab's.
        context_id: Option<ContextId> => context,
        tab_id: Option<TabId> => tab,
    }
    ProfileApply {
        profile_id: ProfileId,
        /// The context whose identity is replaced. Default: the active one.
        context_id: Option<ContextId> => context,
        /// Use a new context instead.
        isolated: Option<bool>,
    }
    JourneyStep {
        #[serde(rename = "type")]
        kind: StepKind,
        url: Option<String> => url,
        /// CSS. Fill steps find their field without one, and click the submit button.
        selector: Option<String>,
        /// For wait, as in ogma_browser_wait_for.
        condition: Option<Condition>,
        target: Option<String>,
        #[schemars(range(max = 60_000))]
        timeout_ms: Option<u64> => timeout,
    }
    ProbeRequest {
        url: String => url,
        /// Default 200.
        expect_status: Option<u16>,
    }
    Verification {
        url_contains: Option<String>,
        url_not_contains: Option<String>,
        /// CSS that is visible only when logged in.
        selector: Option<String>,
        cookie_names: Option<Vec<String>>,
        /// A GET sent with the context's cookies.
        request: Option<ProbeRequest>,
    }
    JourneyRecord {
        name: String,
        login_url: String => url,
        username_env_var_id: Option<VariableId>,
        /// Must be a secret variable.
        password_env_var_id: VariableId,
        /// A secret: the seed of one-time codes, as base32 or an otpauth URI.
        totp_env_var_id: Option<VariableId>,
        /// For a Basic, Digest or NTLM prompt in front of the form. If the prompt is the whole
        /// login, leave these two out.
        http_username_env_var_id: Option<VariableId>,
        http_password_env_var_id: Option<VariableId>,
        /// Default: navigate, fill each, submit (on one page or several).
        #[schemars(length(max = 50))]
        steps: Option<Vec<JourneyStep>>,
        /// All that are given must hold when logged in.
        verification: Verification,
    }
    JourneyEnsure {
        journey_id: JourneyId,
        tab_id: Option<TabId> => tab,
    }
    JourneyResume {
        journey_id: JourneyId,
        takeover_id: TakeoverId,
    }
    TakeoverStart {
        /// Shown to the operator.
        reason: String,
        tab_id: Option<TabId> => tab,
    }
    TakeoverComplete {
        takeover_id: TakeoverId,
    }
}
