//! Sending a recorded request again, and reading its answer.

use std::{pin::pin, time::Duration};

use sakshi_journal::{
    ExchangeId, Failure,
    model::{Approval, Header},
};
use sakshi_projections::{
    credentials::{Doubts, Party, Wallet},
    verdict::{answer::Answer, visits::Visit},
};

use super::{Checker, users::Account};
use crate::{
    proxy::Payload,
    resend::{
        self,
        swap::{as_party, mapped_request},
    },
};

const ANSWER_TIME: Duration = Duration::from_secs(15);
/// An event stream never ends, so it is listened to for this long.
const STREAM_TIME: Duration = Duration::from_secs(2);
/// A write that was approved after its check had ended would never be judged.
const APPROVAL_TIME: Duration = Duration::from_secs(40);
const SOCKET_SILENCE: Duration = Duration::from_millis(500);

pub(super) struct Sent {
    pub exchange: ExchangeId,
    pub answer: Option<Answer>,
    /// Why there is no answer.
    pub failure: Option<Failure>,
    pub doubts: Doubts,
    /// The URL that it went to, and the headers that came back.
    url: String,
    headers: Vec<Header>,
}

impl Sent {
    /// Some applications give a new cookie with every answer.
    pub fn renew(&self, wallet: &mut Wallet) {
        if self.answer.as_ref().is_some_and(Answer::is_success) {
            wallet.take_cookies(&self.url, &self.headers);
        }
    }
}

impl Checker<'_> {
    pub(super) async fn recorded_answer(&self, visit: &Visit) -> Result<Option<Answer>, Failure> {
        let exchange = visit.exchange.clone();
        self.call
            .server
            .conclude(move |record, _| Answer::of(record, &exchange))
            .await
    }

    pub(super) async fn send_as_own_user(
        &self,
        visit: &Visit,
        account: &mut Account,
    ) -> Result<Sent, Failure> {
        // What was issued by one origin does not go to another.
        let party = match self.map.is_empty() {
            true => Party::Original(&account.wallet),
            false => Party::Other(&account.wallet),
        };
        let sent = self.send(visit, &account.wallet, party).await?;
        sent.renew(&mut account.wallet);
        Ok(sent)
    }

    /// `original` is the wallet of the request's own user.
    pub(super) async fn send(
        &self,
        visit: &Visit,
        original: &Wallet,
        party: Party<'_>,
    ) -> Result<Sent, Failure> {
        let (head, body) =
            resend::recorded_request(&self.call.server.read().await?, &visit.exchange)?;
        let swapped = as_party(&mapped_request(&self.map, head), &body, original, party);
        let url = swapped.head.url.clone();

        let proxy = self.call.proxy();
        let action = self.call.id;
        let mut sending = pin!(async {
            if url.starts_with("ws") {
                return proxy
                    .open_socket(swapped.head, None, action, SOCKET_SILENCE)
                    .await;
            }
            let time = if visit.is_stream {
                STREAM_TIME
            } else {
                ANSWER_TIME
            };
            proxy
                .send(
                    swapped.head,
                    Payload::Bytes(swapped.body.into()),
                    None,
                    action,
                    time,
                )
                .await
        });
        let approvals = &proxy.gate().approvals;
        let (exchange, failure) = tokio::select! {
            sent = &mut sending => sent,
            exchange = approvals.kept_waiting(action, APPROVAL_TIME) => {
                approvals.answer(exchange, Approval::Unanswered).ok();
                sending.await
            }
        };
        let read = self.call.server.conclude(move |record, _| {
            let sent = record.exchange(exchange)?;
            Ok((
                Answer::of(record, &sent)?,
                record.heads(&sent)?.response_headers(),
            ))
        });
        let (answer, headers) = read.await?;
        Ok(Sent {
            exchange,
            answer,
            failure,
            doubts: swapped.doubts,
            url: url.clone(),
            headers,
        })
    }
}
