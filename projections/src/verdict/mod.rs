//! Conclusions. Each is a pure function of the true record, which the engine only gathers.

pub mod access;
pub mod cause;
pub mod reproduction;
mod varying;
