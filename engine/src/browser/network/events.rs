//! The fields of the protocol's `Network` events that Sakshi reads.

use std::collections::HashMap;

use serde::Deserialize;

use crate::browser::initiator::Stack;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct NetworkEvent {
    pub request_id: String,
    pub loader_id: String,
    pub frame_id: String,
    #[serde(rename = "type")]
    pub resource_type: Option<String>,
    pub url: String,
    pub request: RequestFields,
    pub initiator: InitiatorFields,
    pub redirect_response: Option<ResponseFields>,
    pub response: ResponseFields,
    pub headers: HashMap<String, String>,
    pub status_code: u16,
    pub error_text: Option<String>,
    pub blocked_reason: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct RequestFields {
    pub url: String,
    pub method: String,
    pub headers: HashMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct InitiatorFields {
    pub stack: Option<Stack>,
    /// For a preflight, the request that needs it.
    pub request_id: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ResponseFields {
    pub status: u16,
    pub from_disk_cache: bool,
    pub from_service_worker: bool,
    pub service_worker_response_source: String,
    pub headers: HashMap<String, String>,
}
