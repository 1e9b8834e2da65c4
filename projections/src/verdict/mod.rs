//! Conclusions. Each is a pure function of the true record, which the engine only gathers.

pub mod access;
pub mod answer;
pub mod cause;
pub mod changes;
pub(crate) mod coverage;
pub mod created;
pub mod intent;
pub mod outcome;
pub mod reproduction;
pub mod retest;
pub mod route;
pub(crate) mod varying;
pub mod visits;
