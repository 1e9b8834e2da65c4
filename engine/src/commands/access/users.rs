//! The users of a check: their credentials, whether they are logged in, and logging them in again.

use sakshi_journal::{
    Code, Command, ExchangeId, Failure, JourneyId, Kind, ProfileId, Seq,
    command::{ContextClose, ContextCreate, JourneyEnsure, StepKind},
    kind,
    model::{Detail, Identity, KeptAs},
};
use sakshi_projections::{
    List, Record, Shown,
    credentials::{LoginId, Party, Wallet},
    verdict::{
        access::{Familiar, Owner, Session, login_probes},
        visits::{Visit, Visits},
    },
};

use super::Checker;
use crate::commands::{MappedJourney, mapped_journey};

/// Somebody who is logged in, or was.
#[derive(Default)]
pub(super) struct Account {
    pub login: Option<LoginId>,
    pub wallet: Wallet,
    /// Their requests.
    pub own: Vec<ExchangeId>,
    /// It is taken once it has been used.
    journey: Option<JourneyId>,
    /// The read that last showed them logged in.
    probe: Option<ExchangeId>,
}

/// A user whose requests are tried.
pub(super) struct OriginalUser {
    pub account: Account,
    pub owner: Owner,
}

/// An identity that they are tried as.
pub(super) struct OtherUser {
    /// Absent for nobody.
    pub profile_id: Option<ProfileId>,
    pub name: String,
    pub account: Account,
    pub familiar: Familiar,
}

impl OtherUser {
    pub fn party(&self, with_own_ids: bool) -> Party<'_> {
        match self.profile_id {
            Some(_) if with_own_ids => Party::OtherWithOwnIds(&self.account.wallet),
            Some(_) => Party::Other(&self.account.wallet),
            None => Party::Nobody,
        }
    }
}

fn wallet_of(
    record: &Record,
    shown: &Shown,
    visits: &Visits,
    at: Seq,
    identity: &Identity,
) -> Result<Wallet, Failure> {
    visits.wallet(
        record,
        shown,
        shown.login_of(identity, at),
        Some((at, identity)),
    )
}

pub(crate) fn profile_wallet(
    record: &Record,
    shown: &Shown,
    visits: &Visits,
    id: ProfileId,
) -> Result<Wallet, Failure> {
    wallet_of(
        record,
        shown,
        visits,
        id.0,
        &record.identity(id, KeptAs::Profile)?,
    )
}

/// The newest session that a journey saved, with its position.
fn saved_session(record: &Record, journey: JourneyId) -> Result<Option<(Seq, Identity)>, Failure> {
    let saved = record.last_about(journey.0, |kind| {
        matches!(kind, Kind::IdentityCaptured { .. })
    })?;
    saved
        .map(|event| Ok((event.seq, record.payload::<kind::IdentityCaptured>(&event)?)))
        .transpose()
}

/// The journey that has logged this user in, if it needs no person.
fn journey_of(
    record: &Record,
    shown: &Shown,
    login: Option<LoginId>,
) -> Result<Option<JourneyId>, Failure> {
    let mut found = None;
    for event in record.list(List::Journeys, 0..=Seq::MAX)? {
        let id = JourneyId(event?.seq);
        let steps = record.journey(id)?.steps.unwrap_or_default();
        if steps.iter().any(|step| step.kind == StepKind::ManualMfa) {
            continue;
        }
        for event in record.about(id.0)? {
            let event = event?;
            if let Kind::IdentityCaptured { .. } = event.kind {
                let saved = shown.login_of(
                    &record.payload::<kind::IdentityCaptured>(&event)?,
                    event.seq,
                );
                // One user name can have accounts on several sites.
                if saved.is_some() && saved == login {
                    return Ok(Some(id));
                }
                if shown.is_same_user(saved, login) {
                    found = found.or(Some(id));
                }
            }
        }
    }
    Ok(found)
}

impl Account {
    fn of(
        record: &Record,
        shown: &Shown,
        visits: &Visits,
        login: Option<LoginId>,
        wallet: Wallet,
    ) -> Result<Self, Failure> {
        let own = visits
            .by_user(shown, login)
            .filter(|visit| login.is_some() && !visit.is_check);
        Ok(Self {
            login,
            wallet,
            own: own.map(Visit::id).collect(),
            journey: journey_of(record, shown, login)?,
            probe: None,
        })
    }

    pub fn visits<'a>(&'a self, all: &'a Visits) -> impl DoubleEndedIterator<Item = &'a Visit> {
        self.own.iter().filter_map(|id| all.get(*id))
    }

    pub fn can_log_in(&self) -> bool {
        self.journey.is_some()
    }
}

impl Checker<'_> {
    pub(super) async fn other_user(
        &self,
        profile_id: Option<ProfileId>,
    ) -> Result<OtherUser, Failure> {
        let visits = self.visits.clone();
        let load = move |record: &Record, shown: &Shown| {
            let Some(id) = profile_id else {
                let familiar = Familiar::of(record, shown, &visits, None)?;
                return Ok(OtherUser {
                    profile_id,
                    name: "anonymous".into(),
                    account: Account::default(),
                    familiar,
                });
            };
            let identity = record.identity(id, KeptAs::Profile)?;
            let login = shown.login_of(&identity, id.0);
            let wallet = wallet_of(record, shown, &visits, id.0, &identity)?;
            Ok(OtherUser {
                profile_id,
                name: identity.name,
                account: Account::of(record, shown, &visits, login, wallet)?,
                familiar: match login {
                    Some(_) => Familiar::of(record, shown, &visits, login)?,
                    None => Familiar::default(),
                },
            })
        };
        let mut other = self.call.server.conclude(load).await?;
        if !self.map.is_empty() {
            self.log_in_again(&mut other.account).await;
        }
        Ok(other)
    }

    /// Takes a request's user out of the checker. Put them back when the request is done.
    pub(super) async fn take_original(
        &mut self,
        login: Option<LoginId>,
    ) -> Result<OriginalUser, Failure> {
        if let Some(known) = self.originals.remove(&login) {
            return Ok(known);
        }
        let visits = self.visits.clone();
        let load = move |record: &Record, shown: &Shown| {
            Ok(OriginalUser {
                account: Account::of(
                    record,
                    shown,
                    &visits,
                    login,
                    visits.wallet(record, shown, login, None)?,
                )?,
                owner: Owner::of(record, shown, &visits, login)?,
            })
        };
        let mut original = self.call.server.conclude(load).await?;
        if !self.map.is_empty() {
            self.log_in_again(&mut original.account).await;
        }
        Ok(original)
    }

    /// Whether the user is logged in to the site of `original`, and the request that shows it.
    pub(super) async fn session(
        &self,
        account: &mut Account,
        original: &Visit,
    ) -> Result<(Session, Option<ExchangeId>), Failure> {
        let visits = self.visits.clone();
        let own = account
            .own
            .iter()
            .filter_map(|id| visits.get(*id))
            .collect::<Vec<_>>();
        let mut probes = login_probes(own.into_iter(), original);
        probes.sort_by_key(|probe| {
            (
                probe.has_token != original.has_token,
                Some(probe.id()) != account.probe,
            )
        });
        let mut found = (Session::Unknown, None);
        for probe in probes {
            // A cookie that still works says nothing of a token that does not.
            if found.0 == Session::Ended && probe.has_token != original.has_token {
                break;
            }
            let then = self.recorded_answer(probe).await?;
            let now = self.send_as_own_user(probe, account).await?;
            let nobody = self.send(probe, &account.wallet, Party::Nobody).await?;
            let (Some(then), Some(now_answer), Some(nobody)) = (&then, &now.answer, &nobody.answer)
            else {
                break;
            };
            match Session::shown_by(then, now_answer, nobody) {
                Session::Live => {
                    account.probe = Some(probe.id());
                    return Ok((Session::Live, Some(now.exchange)));
                }
                Session::Ended if found.0 == Session::Unknown => {
                    found = (Session::Ended, Some(now.exchange))
                }
                Session::Ended | Session::Unknown => {}
            }
        }
        Ok(found)
    }

    /// Runs the user's journey, once in a check, in a context of its own. Returns whether they are
    /// now logged in. A failure is recorded as that step's.
    pub(super) async fn log_in_again(&self, account: &mut Account) -> bool {
        let Some(journey) = account.journey.take() else {
            return false;
        };
        let Ok(wallet) = self.run_journey(journey).await else {
            return false;
        };
        account.wallet = wallet;
        true
    }

    async fn run_journey(&self, journey_id: JourneyId) -> Result<Wallet, Failure> {
        let broken = || Code::Internal.because("The journey left no session.");
        // Without a client, the steps leave the agent's active tab as it is.
        let step = |command: Command| self.call.step_as(command, None);
        let record = self.call.server.read().await?;
        let name = Some(record.journey(journey_id)?.name);
        let mapped = mapped_journey(&record, journey_id, &self.map)?;
        drop(record);
        let journey_id = match mapped {
            MappedJourney::Known(id) => id,
            MappedJourney::New(journey) => match step((*journey).into()).await?.detail {
                Some(Detail::Journey { journey_id }) => journey_id,
                _ => return Err(broken()),
            },
        };
        let page = step(
            ContextCreate {
                name,
                ..Default::default()
            }
            .into(),
        )
        .await?
        .page
        .ok_or_else(broken)?;
        let ensured = step(
            JourneyEnsure {
                journey_id,
                tab_id: Some(page.tab_id),
            }
            .into(),
        )
        .await;
        step(
            ContextClose {
                context_id: page.context_id,
            }
            .into(),
        )
        .await?;
        ensured?;
        let load = move |record: &Record, shown: &Shown| {
            let (at, identity) = saved_session(record, journey_id)?.ok_or_else(broken)?;
            wallet_of(record, shown, &Visits::of(record, shown)?, at, &identity)
        };
        self.call.server.conclude(load).await
    }
}
