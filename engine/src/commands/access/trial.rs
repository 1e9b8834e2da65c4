//! One request as each identity, with its controls.

use sakshi_journal::{
    ExchangeId, Failure, kind,
    model::{Access, AccessEvidence, MatrixRow},
};
use sakshi_projections::verdict::{
    access::{
        Judgement, Publicity, RULE, ReadBack, ReadTrial, Session, Trial, WriteTrial, judge_read,
        judge_write, read_backs,
    },
    answer::Answer,
    intent::Intent,
    visits::Visit,
};
use sakshi_projections::{Record, Shown, credentials::Party};

use super::{Checker, sending::Sent, users::OriginalUser};

/// A write that was accepted and shows no effect may be in a queue, so it is read back again.
const LATE_EFFECT: std::time::Duration = std::time::Duration::from_secs(3);
/// Longer values are quoted by their telling part.
const QUOTE_BYTES: usize = 100;
const QUOTES: usize = 5;

/// A row that waits to be recorded.
pub(super) struct Attempt {
    visit: Visit,
    /// Its place among the others.
    other: usize,
    exchange: ExchangeId,
    status: Option<u16>,
    judgement: Judgement,
    controls: Vec<ExchangeId>,
    /// Absent until the identity's login has been checked.
    login: Option<(Session, Option<ExchangeId>)>,
}

/// What all rows of one request share.
struct Subject<'a> {
    visit: &'a Visit,
    request_type: String,
    request_body: Vec<u8>,
    recorded: Option<Answer>,
    /// Those of the markers that the original user is shown.
    markers: Vec<String>,
}

/// One identity's try at a write.
struct Write<'a> {
    subject: &'a Subject<'a>,
    reads: &'a [Visit],
    other: usize,
    was_made: bool,
    with_own_ids: bool,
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

    fn trial<'t>(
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

    async fn send_as_other(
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
    async fn control(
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

    async fn attempt_write(
        &mut self,
        subject: &Subject<'_>,
        original: &mut OriginalUser,
        others: &[usize],
    ) -> Result<Vec<Attempt>, Failure> {
        let visit = subject.visit;
        let reads: Vec<Visit> = match visit.intent {
            Intent::Write => read_backs(original.account.visits(&self.visits), visit)
                .into_iter()
                .cloned()
                .collect(),
            _ => Vec::new(),
        };
        let mut attempts = Vec::<Attempt>::new();
        for &other in others {
            // A write is not sent twice, so the login is checked, and mended, before it.
            let login = self.logged_in(other, visit).await?;
            let was_made = attempts
                .iter()
                .any(|attempt| attempt.judgement.access != Access::Protected);
            let mut write = Write {
                subject,
                reads: &reads,
                other,
                was_made,
                with_own_ids: false,
            };
            let (mut attempt, kept_an_id) = self.write_once(&write, original).await?;
            if kept_an_id && attempt.judgement.access == Access::Protected {
                write.with_own_ids = true;
                attempt = self
                    .write_once(&write, original)
                    .await?
                    .0
                    .or_worse(Some(attempt));
            }
            attempts.push(Attempt {
                login: Some(login),
                ..attempt
            });
        }
        Ok(attempts)
    }

    /// Also returns whether the write kept an id of the original user's.
    async fn write_once(
        &mut self,
        write: &Write<'_>,
        original: &mut OriginalUser,
    ) -> Result<(Attempt, bool), Failure> {
        let Write {
            subject,
            other,
            was_made,
            ..
        } = *write;
        let mut ids = Vec::new();
        let mut read_backs = Vec::new();
        for visit in write.reads {
            let first = self.control(visit, None, original).await?;
            let second = self.send_as_own_user(visit, &mut original.account).await?;
            ids.push(second.exchange);
            let before = [first, second].map(|sent| sent.answer.unwrap_or_default());
            read_backs.push(ReadBack {
                visit,
                before,
                after: Answer::default(),
            });
        }
        let sent = self
            .send_as_other(subject.visit, original, other, write.with_own_ids)
            .await?;
        let was_accepted = sent.answer.as_ref().is_some_and(Answer::is_success);
        let mut may_come_late = was_accepted && !read_backs.is_empty();
        loop {
            for read in &mut read_backs {
                let after = self
                    .send_as_own_user(read.visit, &mut original.account)
                    .await?;
                ids.push(after.exchange);
                read.after = after.answer.unwrap_or_default();
            }
            let judgement = match self.trial(subject, original, other, &sent) {
                Ok(trial) => judge_write(&WriteTrial {
                    trial,
                    read_backs: &read_backs,
                    was_made,
                }),
                Err(unanswered) => unanswered,
            };
            if judgement.access != Access::Protected || !std::mem::take(&mut may_come_late) {
                return Ok((
                    Attempt::new(subject.visit, other, &sent, judgement, ids),
                    sent.doubts.kept_an_id,
                ));
            }
            tokio::time::sleep(LATE_EFFECT).await;
        }
    }

    async fn other_session(
        &mut self,
        other: usize,
        visit: &Visit,
    ) -> Result<(Session, Option<ExchangeId>), Failure> {
        if self.others[other].profile_id.is_none() {
            return Ok((Session::Live, None));
        }
        let mut account = std::mem::take(&mut self.others[other].account);
        let session = self.session(&mut account, visit).await;
        self.others[other].account = account;
        session
    }

    async fn mend_other(&mut self, other: usize) -> bool {
        let mut account = std::mem::take(&mut self.others[other].account);
        let is_mended = self.log_in_again(&mut account).await;
        self.others[other].account = account;
        is_mended
    }

    /// The identity's session, once its journey has had the chance to mend it.
    async fn logged_in(
        &mut self,
        other: usize,
        visit: &Visit,
    ) -> Result<(Session, Option<ExchangeId>), Failure> {
        let session = self.other_session(other, visit).await?;
        if session.0 != Session::Live && self.mend_other(other).await {
            return self.after_mending(other, visit).await;
        }
        Ok(session)
    }

    /// The journey has verified the login, so only a sign that it has ended again counts.
    async fn after_mending(
        &mut self,
        other: usize,
        visit: &Visit,
    ) -> Result<(Session, Option<ExchangeId>), Failure> {
        Ok(match self.other_session(other, visit).await? {
            (Session::Unknown, _) => (Session::Live, None),
            known => known,
        })
    }

    /// Checks the logins that the rows rest on, and records the rows. An identity that is logged in
    /// after its reads was so during them. One that is not is logged in again, and reads again.
    pub(super) async fn settle(
        &mut self,
        mut attempts: Vec<Attempt>,
    ) -> Result<Vec<MatrixRow>, Failure> {
        let needs_login = |attempt: &Attempt| {
            attempt.login.is_none() && attempt.judgement.access != Access::Exposed
        };
        while let Some(first) = attempts.iter().find(|attempt| needs_login(attempt)) {
            let (other, visit) = (first.other, first.visit.clone());
            let is_alike = |attempt: &Attempt| {
                needs_login(attempt)
                    && attempt.other == other
                    && attempt.visit.url.host() == visit.url.host()
                    && attempt.visit.has_token == visit.has_token
            };
            let mut session = self.other_session(other, &visit).await?;
            let was_answered = first.status.is_some();
            if session.0 != Session::Live && was_answered && self.mend_other(other).await {
                for attempt in &mut attempts {
                    if is_alike(attempt)
                        && let Some(again) = self.attempt(&attempt.visit, &[other]).await?.pop()
                    {
                        *attempt = again;
                    }
                }
                session = self.after_mending(other, &visit).await?;
            }
            for attempt in attempts.iter_mut().filter(|attempt| is_alike(attempt)) {
                attempt.login = Some(session);
            }
        }
        let mut rows = Vec::new();
        for attempt in attempts {
            rows.push(self.record_row(attempt).await?);
        }
        Ok(rows)
    }

    async fn record_row(&self, attempt: Attempt) -> Result<MatrixRow, Failure> {
        let (session, login_check) = attempt.login.unwrap_or((Session::Unknown, None));
        let mut judgement = attempt.judgement.given_session(session);
        if self
            .call
            .server
            .shown()
            .await?
            .carried_user(attempt.exchange, attempt.visit.login)?
        {
            judgement = judgement.of_own_user();
        }
        let other = &self.others[attempt.other];
        let places: Vec<_> = [attempt.exchange]
            .into_iter()
            .chain(attempt.controls.clone())
            .collect();
        let row = MatrixRow {
            profile_id: other.profile_id,
            name: other.name.clone(),
            status: attempt.status,
            ogma_history_id: attempt.exchange,
            access: Some(judgement.access),
            verdict: judgement.verdict,
            reason: judgement.reason,
            evidence: AccessEvidence {
                values: self.quotable(judgement.values, places).await?,
                withheld: judgement.withheld,
                controls: attempt.controls,
                login_check,
            },
        };
        let event = kind::AccessJudged {
            check: self.check,
            original: attempt.visit.id(),
            exchange: attempt.exchange,
            access: judgement.access,
            rule: RULE,
        };
        self.call.journal().append(event.sealing(&row));
        Ok(row)
    }

    /// A value may be a credential that only its place gives away, or part of one. So it is quoted
    /// only if one of these answers shows it once it is masked.
    async fn quotable(
        &self,
        values: Vec<[String; 2]>,
        answers: Vec<ExchangeId>,
    ) -> Result<Vec<String>, Failure> {
        let is_short = |text: &&String| text.len() <= QUOTE_BYTES;
        let shown = self
            .shown_among(
                values.iter().flatten().filter(is_short).cloned().collect(),
                answers,
            )
            .await?;
        let mut quotes = Vec::new();
        for choices in values {
            let quote = choices.into_iter().find(|text| shown.contains(text));
            if quotes.len() < QUOTES
                && let Some(quote) = quote.filter(|quote| !quotes.contains(quote))
            {
                quotes.push(quote);
            }
        }
        Ok(quotes)
    }

    /// Those of the texts that one of the answers holds once it is masked.
    async fn shown_among(
        &self,
        texts: Vec<String>,
        answers: Vec<ExchangeId>,
    ) -> Result<Vec<String>, Failure> {
        if texts.is_empty() {
            return Ok(texts);
        }
        let find = move |_: &Record, shown: &Shown| {
            let mut found = Vec::new();
            let mut missing = texts;
            for id in answers {
                if !missing.is_empty() {
                    let answer = shown.masked_answer(id)?;
                    found.extend(missing.extract_if(.., |text| answer.holds(text)));
                }
            }
            Ok(found)
        };
        self.call.server.conclude(find).await
    }
}

impl Attempt {
    /// Of two tries by one identity, the one that got further.
    fn or_worse(self, earlier: Option<Self>) -> Self {
        let rank = |attempt: &Self| match attempt.judgement.access {
            Access::Protected => 0,
            Access::Unclear => 1,
            Access::Exposed => 2,
        };
        earlier
            .filter(|earlier| rank(earlier) >= rank(&self))
            .unwrap_or(self)
    }

    fn new(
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
