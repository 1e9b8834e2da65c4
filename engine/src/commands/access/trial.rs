//! One request as each identity, with its controls.

use sakshi_journal::{ExchangeId, Failure, model::Access};
use sakshi_projections::{
    credentials::Party,
    verdict::{
        access::{Judgement, Publicity, ReadTrial, Session, Trial, judge_read},
        answer::Answer,
        intent::Intent,
        visits::Visit,
    },
};

use super::{Checker, sending::Sent, users::OriginalUser};

/// A row that waits to be recorded.
pub(super) struct Attempt {
    pub visit: Visit,
    /// Its place among the others.
    pub other: usize,
    pub exchange: ExchangeId,
    pub status: Option<u16>,
    pub judgement: Judgement,
    pub controls: Vec<ExchangeId>,
    /// Absent until the identity's login has been checked.
    pub login: Option<(Session, Option<ExchangeId>)>,
}

/// What all rows of one request share.
pub(super) struct Subject<'a> {
    pub visit: &'a Visit,
    request_type: String,
    request_body: Vec<u8>,
    recorded: Option<Answer>,
    /// Those of the markers that the original user is shown.
    markers: Vec<String>,
}

pub(super) fn is_read(visit: &Visit) -> bool {
    matches!(visit.intent, Intent::Read | Intent::Asset)
        || visit.intent == Intent::Login && visit.exchange.method == "GET"
}

impl Checker<'_> {
    /// Tries a request as these of the others. One that is its own user is left out, unless it
    /// is a read that was asked for by itself.
    pub(super) async fn attempt(
        &mut self,
        visit: &Visit,
        others: &[usize],
    ) -> Result<Vec<Attempt>, Failure> {
        let mut original = self.take_original(visit.login).await?;
        let shown = self.call.server.shown().await?;
        let is_another = |other: &usize| {
            self.tries_own_user && is_read(visit)
                || !shown.is_same_user(self.others[*other].account.login, visit.login)
        };
        let others: Vec<usize> = others.iter().copied().filter(is_another).collect();
        drop(shown);
        let (request_type, request_body) = self
            .call
            .server
            .read()
            .await?
            .request_body(&visit.exchange)?;
        let mut subject = Subject {
            markers: self
                .shown_among(self.markers.clone(), vec![visit.id()])
                .await?,
            visit,
            request_type,
            request_body,
            recorded: self.recorded_answer(visit).await?,
        };
        let attempts = match is_read(visit) {
            _ if others.is_empty() => Ok(Vec::new()),
            true => {
                self.attempt_read(&mut subject, &mut original, &others)
                    .await
            }
            false => self.attempt_write(&subject, &mut original, &others).await,
        };
        self.originals.insert(visit.login, original);
        attempts
    }

    pub(super) fn trial<'t>(
        &'t self,
        subject: &'t Subject,
        original: &'t OriginalUser,
        other: usize,
        sent: &'t Sent,
    ) -> Result<Trial<'t>, Judgement> {
        let Some(answer) = &sent.answer else {
            let cause = sent.failure.as_ref().map_or("", |failure| &failure.message);
            return Err(Judgement::unclear(format!("no response: {cause}")));
        };
        Ok(Trial {
            original: subject.visit,
            request_body: &subject.request_body,
            request_type: &subject.request_type,
            recorded: subject.recorded.as_ref(),
            owner: &original.owner,
            answer,
            familiar: &self.others[other].familiar,
            public: &self.public,
            is_anonymous: self.others[other].profile_id.is_none(),
            doubts: &sent.doubts,
            markers: &subject.markers,
            earlier: &self.earlier,
        })
    }

    pub(super) async fn send_as_other(
        &mut self,
        visit: &Visit,
        original: &OriginalUser,
        other: usize,
        with_own_ids: bool,
    ) -> Result<Sent, Failure> {
        let sent = self
            .send(
                visit,
                &original.account.wallet,
                self.others[other].party(with_own_ids),
            )
            .await?;
        sent.renew(&mut self.others[other].account.wallet);
        Ok(sent)
    }

    /// Sends a read as its own user, who is logged in again if need be.
    pub(super) async fn control(
        &self,
        visit: &Visit,
        recorded: Option<&Answer>,
        original: &mut OriginalUser,
    ) -> Result<Sent, Failure> {
        let account = &mut original.account;
        let sent = self.send_as_own_user(visit, account).await?;
        let is_turned_away = sent.answer.as_ref().is_some_and(|answer| {
            !answer.is_success() || recorded.is_some_and(|recorded| answer.asks_for_login(recorded))
        });
        if is_turned_away
            && account.can_log_in()
            && self.session(account, visit).await?.0 != Session::Live
            && self.log_in_again(account).await
        {
            return self.send_as_own_user(visit, account).await;
        }
        Ok(sent)
    }

    async fn attempt_read(
        &mut self,
        subject: &mut Subject<'_>,
        original: &mut OriginalUser,
        others: &[usize],
    ) -> Result<Vec<Attempt>, Failure> {
        let visit = subject.visit;
        let first = self
            .control(visit, subject.recorded.as_ref(), original)
            .await?;
        subject.markers = self
            .shown_among(self.markers.clone(), vec![visit.id(), first.exchange])
            .await?;
        let mut rows = Vec::new();
        for &other in others {
            let sent = self.send_as_other(visit, original, other, false).await?;
            let kept_an_id = sent.doubts.kept_an_id;
            rows.push((other, sent));
            if kept_an_id {
                rows.push((
                    other,
                    self.send_as_other(visit, original, other, true).await?,
                ));
            }
        }
        let publicity = self.publicity(visit, original, &first, &rows).await?;
        // The second comes last, so that it shows the data to have been there throughout.
        let second = self.send_as_own_user(visit, &mut original.account).await?;
        let ids = vec![first.exchange, second.exchange];
        let controls = [first, second].map(|sent| sent.answer.unwrap_or_default());
        let mut attempts = Vec::<Attempt>::new();
        for (other, sent) in rows {
            let judgement = match self.trial(subject, original, other, &sent) {
                Ok(trial) => judge_read(&ReadTrial {
                    trial,
                    controls: &controls,
                    publicity,
                }),
                Err(unanswered) => unanswered,
            };
            if let Some(answer) = sent
                .answer
                .as_ref()
                .filter(|_| judgement.access == Access::Protected)
            {
                self.others[other]
                    .familiar
                    .follow(visit, &original.owner, answer);
            }
            let attempt = Attempt::new(visit, other, &sent, judgement, ids.clone());
            let earlier = attempts.pop_if(|earlier| earlier.other == other);
            attempts.push(attempt.or_worse(earlier));
        }
        Ok(attempts)
    }

    /// Reads an address without a login, if the public pages lead there. `rows` may have done so.
    async fn publicity(
        &mut self,
        visit: &Visit,
        original: &OriginalUser,
        control: &Sent,
        rows: &[(usize, Sent)],
    ) -> Result<Publicity, Failure> {
        if self.public.leads_to(visit) == Publicity::No {
            return Ok(Publicity::No);
        }
        let sent;
        let nobodys = match rows
            .iter()
            .find(|(other, _)| self.others[*other].profile_id.is_none())
        {
            Some((_, row)) => row,
            None => {
                sent = self
                    .send(visit, &original.account.wallet, Party::Nobody)
                    .await?;
                &sent
            }
        };
        Ok(match nobodys.answer.as_ref().zip(control.answer.as_ref()) {
            Some((nobodys, usual)) => self.public.follow(visit, &original.owner, nobodys, usual),
            None => Publicity::No,
        })
    }
}

impl Attempt {
    /// Of two tries by one identity, the one that got further.
    pub(super) fn or_worse(self, earlier: Option<Self>) -> Self {
        let rank = |attempt: &Self| match attempt.judgement.access {
            Access::Protected => 0,
            Access::Unclear => 1,
            Access::Exposed => 2,
        };
        earlier
            .filter(|earlier| rank(earlier) >= rank(&self))
            .unwrap_or(self)
    }

    pub(super) fn new(
        visit: &Visit,
        other: usize,
        sent: &Sent,
        judgement: Judgement,
        controls: Vec<ExchangeId>,
    ) -> Self {
        Self {
            visit: visit.clone(),
            other,
            exchange: sent.exchange,
            status: sent.answer.as_ref().map(|answer| answer.status),
            judgement,
            controls,
            login: None,
        }
    }
}
