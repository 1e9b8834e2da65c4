//! Identities: the cookies, storage and tokens that make a browser context one user, the project's
//! variables, and the operator's takeover of a tab.

pub(crate) mod cookies;
pub(crate) mod forget;
pub(crate) mod live;
pub(crate) mod logins;
mod offline;
pub(crate) mod storage;
pub(crate) mod takeover;
pub(crate) mod totp;
pub(crate) mod variables;
