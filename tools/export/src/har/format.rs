//! The objects of HAR 1.2. A field that starts with `_` is an extension, named as Chromium's where
//! it has one.

use sakshi_journal::{
    ActionId, ContextId, ExchangeId,
    model::{Decision, Source},
};
use sakshi_projections::{ExchangeState, ShownHeader, Streamed};
use serde::Serialize;

use super::text::Text;

#[derive(Serialize)]
pub struct Archive<'a> {
    pub log: Log<'a>,
}

#[derive(Serialize)]
pub struct Log<'a> {
    pub version: &'static str,
    pub creator: Creator,
    pub comment: String,
    pub entries: super::Entries<'a>,
}

#[derive(Serialize)]
pub struct Creator {
    pub name: &'static str,
    pub version: &'static str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    #[serde(rename = "_id")]
    pub id: ExchangeId,
    #[serde(rename = "_sentAs")]
    pub sent_as: Option<String>,
    #[serde(rename = "_webSocketClose", skip_serializing_if = "Option::is_none")]
    pub close: Option<sakshi_projections::Closing>,
    #[serde(rename = "_source")]
    pub source: Source,
    #[serde(rename = "_context", skip_serializing_if = "Option::is_none")]
    pub context: Option<ContextId>,
    /// The action that caused it.
    #[serde(rename = "_action", skip_serializing_if = "Option::is_none")]
    pub action: Option<ActionId>,
    #[serde(rename = "_scope")]
    pub scope: Decision,
    #[serde(rename = "_state")]
    pub state: ExchangeState,
    #[serde(rename = "_resourceType", skip_serializing_if = "Option::is_none")]
    pub resource_type: Option<String>,
    pub started_date_time: String,
    pub time: f64,
    pub request: Request,
    pub response: Response,
    pub cache: Cache,
    pub timings: Timings,
    #[serde(rename = "serverIPAddress", skip_serializing_if = "Option::is_none")]
    pub server_address: Option<std::net::IpAddr>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub comment: Option<&'static str>,
    #[serde(rename = "_webSocketMessages", skip_serializing_if = "Option::is_none")]
    pub messages: Option<Streamed<'static, Message>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Request {
    pub method: String,
    pub url: String,
    pub http_version: String,
    pub cookies: Vec<ShownHeader>,
    pub headers: Vec<ShownHeader>,
    pub query_string: Vec<ShownHeader>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub post_data: Option<PostData>,
    pub headers_size: i64,
    pub body_size: u64,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PostData {
    pub mime_type: String,
    pub text: Text,
    /// HAR itself has no way to mark a binary request body.
    #[serde(rename = "_encoding", skip_serializing_if = "Option::is_none")]
    pub encoding: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub comment: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Response {
    /// 0 if there was no answer.
    pub status: u16,
    pub status_text: String,
    pub http_version: String,
    pub cookies: Vec<ShownHeader>,
    pub headers: Vec<ShownHeader>,
    pub content: ResponseContent,
    #[serde(rename = "redirectURL")]
    pub redirect_url: String,
    pub headers_size: i64,
    pub body_size: u64,
    #[serde(rename = "_error", skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ResponseContent {
    pub size: u64,
    pub mime_type: String,
    pub text: Text,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub encoding: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub comment: Option<String>,
}

#[derive(Serialize)]
pub struct Cache {}

#[derive(Serialize)]
pub struct Timings {
    pub send: f64,
    pub wait: f64,
    pub receive: f64,
}

#[derive(Serialize)]
pub struct Message {
    #[serde(rename = "type")]
    pub direction: &'static str,
    /// Seconds since 1970.
    pub time: f64,
    /// 1 for text, and 2 for binary, whose `data` is base64.
    pub opcode: u8,
    pub data: Text,
    #[serde(rename = "_cut", skip_serializing_if = "std::ops::Not::not")]
    pub cut: bool,
}
