//! A file for each subcommand.

pub mod backup;
pub mod ca;
pub mod checkpoint;
pub mod console;
pub mod demo;
pub mod doctor;
pub mod env;
pub mod export;
pub mod files;
pub mod gate;
pub mod log;
pub mod playback;
pub mod redact;
pub mod replay;
pub mod rerun;
pub mod retest;
pub mod serve;
pub mod show;
pub mod shred;
pub mod verify;
