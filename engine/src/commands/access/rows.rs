//! From attempts to rows: checking the logins that they rest on, and recording them.

use sakshi_journal::{
    ExchangeId, Failure, kind,
    model::{Access, AccessEvidence, MatrixRow},
};
use sakshi_projections::{
    Record, Shown,
    verdict::{
        access::{RULE, Session},
        visits::Visit,
    },
};

use super::{Checker, trial::Attempt};

/// Longer values are quoted by their telling part.
const QUOTE_BYTES: usize = 100;
const QUOTES: usize = 5;

impl Checker<'_> {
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
    pub(super) async fn logged_in(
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
    pub(super) async fn shown_among(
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
