//! The proxy between real sockets, all on loopback. Nothing here waits for a time: each step waits
//! for the bytes or the event that it needs.

mod http1;
mod rig;
