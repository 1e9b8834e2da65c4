//! Commands that create and send requests without a page.

use std::collections::BTreeMap;

use super::{Argument, Declared, Visitor, arguments};
use crate::{ArtifactId, ContextId, ExchangeId, ProfileId, SessionId, TabId};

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
    PreviewReplay {
        session_id: SessionId,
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
    Matrix {
        /// The captured request: an ogma_history_id.
        entry_id: ExchangeId,
        /// From ogma_auth_capture_profile.
        #[schemars(length(max = 50))]
        profile_ids: Option<Vec<ProfileId>>,
        /// Add a row without credentials.
        include_anonymous: Option<bool>,
        /// Needed unless the method is GET, HEAD or OPTIONS.
        allow_state_change: Option<bool>,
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
