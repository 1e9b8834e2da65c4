//! Trying recorded requests as other identities. This gathers what a verdict needs, and records
//! what `projections::verdict::access` says of it.

mod matrix;
mod retest;
mod review;
mod rows;
mod sending;
mod trial;
mod users;
mod writes;

pub(super) use matrix::matrix;
pub(super) use retest::retest;
pub(super) use review::review;
pub(super) use users::profile_wallet;

use std::{collections::HashMap, sync::Arc};

use sakshi_journal::{ActionId, Code, ExchangeId, Failure, ProfileId, command::OriginPair};
use sakshi_projections::{
    credentials::LoginId,
    verdict::{
        access::Public,
        visits::{Visit, Visits},
    },
};

use self::users::{OriginalUser, OtherUser};
use super::Call;

/// One call's work.
struct Checker<'a> {
    call: &'a Call,
    /// The action that the rows belong to.
    check: ActionId,
    visits: Arc<Visits>,
    public: Public,
    others: Vec<OtherUser>,
    originals: HashMap<Option<LoginId>, OriginalUser>,
    markers: Vec<String>,
    /// In a retest, the values that were exposed before.
    earlier: Vec<String>,
    map: Vec<OriginPair>,
    tries_own_user: bool,
}

impl<'a> Checker<'a> {
    async fn new(call: &'a Call) -> Result<Self, Failure> {
        let load = call.server.conclude(|record, shown| {
            let visits = Visits::of(record, shown)?;
            Ok((Public::of(record, shown, &visits)?, visits))
        });
        let (public, visits) = load.await?;
        Ok(Self {
            public,
            call,
            check: call.id,
            visits: Arc::new(visits),
            others: Vec::new(),
            originals: HashMap::new(),
            markers: Vec::new(),
            earlier: Vec::new(),
            map: Vec::new(),
            tries_own_user: false,
        })
    }

    /// Adds the identities that a tool's arguments name.
    async fn add_others(
        &mut self,
        profiles: Option<Vec<ProfileId>>,
        anonymous: Option<bool>,
    ) -> Result<(), Failure> {
        let mut profiles: Vec<_> = profiles.into_iter().flatten().map(Some).collect();
        profiles.extend((anonymous == Some(true)).then_some(None));
        for profile in profiles {
            if self.others.iter().all(|known| known.profile_id != profile) {
                let other = self.other_user(profile).await?;
                self.others.push(other);
            }
        }
        if self.others.is_empty() {
            return Err(
                Code::InvalidArgument.because("Give `profile_ids`, or `include_anonymous: true`.")
            );
        }
        Ok(())
    }

    async fn visit(&self, id: ExchangeId) -> Result<Visit, Failure> {
        if let Some(visit) = self.visits.get(id) {
            return Ok(visit.clone());
        }
        // The scope may have been widened since it was recorded.
        let visit = self
            .call
            .server
            .conclude(move |record, shown| Visit::of(record, shown, record.exchange(id)?));
        visit.await?.ok_or_else(|| {
            Code::InvalidArgument.because(format!("{id} has no URL that can be sent."))
        })
    }
}
