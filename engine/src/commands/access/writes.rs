//! A write as each identity, between reads as its own user.

use std::time::Duration;

use sakshi_journal::{Failure, model::Access};
use sakshi_projections::verdict::{
    access::{ReadBack, WriteTrial, judge_write, read_backs},
    answer::Answer,
    intent::Intent,
    visits::{Visit, take_page},
};

use super::{
    Checker,
    trial::{Attempt, Subject},
    users::OriginalUser,
};

/// A write that was accepted and shows no effect may be in a queue, so it is read back again.
const LATE_EFFECT: Duration = Duration::from_secs(3);

/// One identity's try at a write.
struct Write<'a> {
    subject: &'a Subject<'a>,
    reads: &'a [Visit],
    other: usize,
    was_made: bool,
    with_own_ids: bool,
}

impl Checker<'_> {
    pub(super) async fn attempt_write(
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

    /// A form's token may serve only once, or only that form, so the identity opens its page first.
    async fn open_form(
        &mut self,
        write: &Visit,
        original: &OriginalUser,
        other: usize,
    ) -> Result<(), Failure> {
        if !write.has_form_token || self.others[other].profile_id.is_none() {
            return Ok(());
        }
        let is_its_page = |visit: &&Visit| {
            visit.is_good_read() && write.referer.as_deref() == Some(visit.url.as_str())
        };
        let page = original.account.visits(&self.visits).rfind(is_its_page);
        let Some(page) = page.cloned() else {
            return Ok(());
        };
        let sent = self.send_as_other(&page, original, other, true).await?;
        if sent.answer.as_ref().is_some_and(Answer::is_success) {
            let record = self.call.server.read().await?;
            let wallet = &mut self.others[other].account.wallet;
            take_page(wallet, &record, &record.exchange(sent.exchange)?)?;
        }
        Ok(())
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
        self.open_form(subject.visit, original, other).await?;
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
}
