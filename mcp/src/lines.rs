//! Reading a client's messages, one to a line, so that every request gets an answer. rmcp alone drops
//! a line that it cannot parse, and the client then waits for good.

use std::io;

use rmcp::{RoleServer, service::RxJsonRpcMessage};
use sakshi_projections::replace_lone_surrogates;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::{
    AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader, DuplexStream, duplex,
};

/// On stdio and over HTTP alike.
pub const MAX_MESSAGE_BYTES: usize = 16 << 20;
const PIPE_BYTES: usize = 64 << 10;
/// A request for this method is answered with an error that quotes its `why`.
pub(crate) const UNREADABLE: &str = "sakshi/unreadable";

/// The client's stream, with each line made readable.
pub(crate) fn readable(from_client: impl AsyncRead + Send + Unpin + 'static) -> DuplexStream {
    let (mut to_server, lines) = duplex(PIPE_BYTES);
    tokio::spawn(async move {
        let mut from_client = BufReader::new(from_client);
        loop {
            let mut line = Vec::new();
            if (&mut from_client)
                .take(MAX_MESSAGE_BYTES as u64)
                .read_until(b'\n', &mut line)
                .await?
                == 0
            {
                return io::Result::Ok(());
            }
            // rmcp itself refuses a line that is longer.
            if line.ends_with(b"\n") {
                mend_message(&mut line);
            }
            to_server.write_all(&line).await?;
        }
    });
    lines
}

/// Replaces what is no text. A request that is unreadable all the same becomes one that fails.
pub fn mend_message(message: &mut Vec<u8>) {
    #[derive(Deserialize)]
    struct Request {
        id: Value,
        #[serde(rename = "method")]
        _method: Value,
    }
    if let std::borrow::Cow::Owned(text) = String::from_utf8_lossy(message) {
        *message = text.into_bytes();
    }
    replace_lone_surrogates(message);
    if let Err(error) = serde_json::from_slice::<RxJsonRpcMessage<RoleServer>>(message)
        && let Ok(Request { id, .. }) = serde_json::from_slice(message)
    {
        let failing = json!({"jsonrpc": "2.0", "id": id, "method": UNREADABLE, "params": {"why": error.to_string()}});
        *message = format!("{failing}\n").into_bytes();
    }
}
