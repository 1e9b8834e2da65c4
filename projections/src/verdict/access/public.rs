//! What is everyone's.

use super::familiar::{Familiar, Offer, Owner};
use crate::{
    Record, Result, Shown,
    verdict::{
        answer::Answer,
        route::segments,
        visits::{Visit, Visits},
    },
};

/// What the application shows to everyone: its login page, and what that leads to by links.
pub struct Public {
    familiar: Familiar,
    /// The pages of single objects among that. What lies beneath one may be public too.
    objects: Vec<String>,
}

/// What a request without a login says of an address.
#[derive(Clone, Copy, PartialEq)]
pub enum Publicity {
    No,
    /// It is beneath a public page, and nobody is given it too.
    Possibly,
    Linked,
}

impl Public {
    pub fn of(record: &Record, shown: &Shown, visits: &Visits) -> Result<Self> {
        Ok(Self {
            familiar: Familiar::of(record, shown, visits, None)?,
            objects: Vec::new(),
        })
    }

    /// How public the address is, if a request without a login gets it.
    pub fn leads_to(&self, visit: &Visit) -> Publicity {
        if self.familiar.offer(visit) != Offer::None {
            Publicity::Linked
        } else if self
            .objects
            .iter()
            .any(|object| visit.url.as_str().starts_with(object))
        {
            Publicity::Possibly
        } else {
            Publicity::No
        }
    }

    /// Takes the answer that nobody got, where its user got `usual`.
    pub fn follow(
        &mut self,
        visit: &Visit,
        owner: &Owner,
        nobodys: &Answer,
        usual: &Answer,
    ) -> Publicity {
        let publicity = self.leads_to(visit);
        if !nobodys.is_success() || !nobodys.ends_like(usual) {
            return Publicity::No;
        }
        if publicity == Publicity::Linked {
            self.familiar
                .add(&visit.url, nobodys.keys().clone(), nobodys);
            // A user's own page is above all of their objects, the private ones too.
            let path = segments(&visit.url);
            if !owner.objects_in(&visit.url).is_empty() && path.len() > 1 {
                self.objects.push(format!(
                    "{}/",
                    visit.url[..url::Position::AfterPath].trim_end_matches('/')
                ));
            }
        }
        publicity
    }

    pub(super) fn holds(&self, key: u64) -> bool {
        self.familiar.holds(key)
    }
}
