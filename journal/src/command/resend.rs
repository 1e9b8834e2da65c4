//! Commands that create and send requests without a page.

use std::collections::BTreeMap;

use super::{Argument, Declared, Visitor, arguments};
use crate::{ArtifactId, ContextId, ExchangeId, ProfileId, SessionId, TabId, VariableId};

arguments! {
    FormToReplay {
        /// From ogma_browser_get_page_forms.
        form_selector: String,
        /// The submit button to act as. Default: the form's first.
        submitter_selector: Option<String>,
        name: Option<String>,
        tab_id: Option<TabId> => tab,
    }
    HistoryToReplay {
        /// An ogma_history_id.
        entry_id: ExchangeId,
        name: Option<String>,
    }
    HttpRequest {
        /// Default GET.
        method: Option<String>,
        url: String => url,
        /// Name to value.
        headers: Option<BTreeMap<String, String>> => headers,
        body: Option<String> => body,
        /// With the password: HTTP Basic credentials.
        username_env_var_id: Option<VariableId>,
        password_env_var_id: Option<VariableId>,
        name: Option<String>,
    }
    SendSocketMessage {
        /// The handshake's ogma_history_id.
        entry_id: ExchangeId,
        #[schemars(length(max = 1_000_000))]
        message: String => body,
        /// The message is base64, to be sent as binary.
        base64: Option<bool>,
        /// Default: the handshake's own user.
        profile_id: Option<ProfileId>,
        /// How long a silence ends it. Default 1000.
        #[schemars(range(max = 30_000))]
        wait_ms: Option<u64>,
    }
    PreviewReplay {
        session_id: SessionId,
        /// Send this profile's credentials instead.
        profile_id: Option<ProfileId>,
        method: Option<String>,
        url: Option<String> => url,
        /// Name to value, laid over the session's headers. An empty value removes one.
        headers: Option<BTreeMap<String, String>> => headers,
        /// The whole new body.
        body: Option<String> => body,
        /// Name to value, set in a form or JSON body, or else in the query. The rest is kept.
        fields: Option<BTreeMap<String, String>> => fields,
    }
    SendReplay {
        confirmation_token: String => confirmation,
        /// Keep a value of the answer as a secret variable.
        keep: Option<KeepValue>,
    }
    KeepValue {
        /// A field or header of the answer.
        field: String,
        /// The variable.
        name: String,
    }

    FormFile {
        /// The form field.
        name: String => sent,
        artifact_id: ArtifactId,
        filename: Option<String> => sent,
        content_type: Option<String> => sent,
    }
    MultipartUpload {
        url: String => url,
        fields: Option<Vec<FormField>>,
        files: Option<Vec<FormFile>>,
        /// Name to value.
        headers: Option<BTreeMap<String, String>> => headers,
        /// Whose cookies to send. Default: the active context's.
        context_id: Option<ContextId> => context,
    }
}

#[derive(Clone, Debug, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
pub struct FormField {
    pub name: String,
    pub value: String,
}

impl Declared for FormField {
    fn visit(&mut self, visitor: &mut Visitor<'_>) {
        let Self { name, value } = self;
        visitor(Argument::Field { name, value });
    }
}
