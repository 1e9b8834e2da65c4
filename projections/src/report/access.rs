//! Who could reach what: a row for each request that was tried, and a column for each identity.

use std::collections::HashMap;

use sakshi_journal::{
    ActionId, ExchangeId,
    model::{Access, Detail},
};
use serde::Serialize;

use super::{ReportModel, counted};
use crate::{Action, List, Result, trace::AccessRow, verdict::access::is_expected};

#[derive(Default, Serialize)]
pub struct AccessTable {
    pub identities: Vec<String>,
    /// Those that call for attention first.
    pub rows: Vec<TriedRequest>,
}

#[derive(Serialize)]
pub struct TriedRequest {
    pub entry_id: ExchangeId,
    pub method: String,
    pub url: String,
    /// Of GraphQL.
    pub operation: Option<String>,
    /// Whose request it was.
    pub owner: Option<String>,
    /// In the order of the table's identities. It may be shorter.
    pub attempts: Vec<Option<Attempt>>,
}

/// The latest attempt of one identity.
#[derive(Serialize)]
pub struct Attempt {
    pub ogma_history_id: ExchangeId,
    pub standing: Standing,
    pub status: Option<u16>,
    pub reason: String,
    /// What else a reader must know of it, such as that it was exposed earlier.
    pub remark: Option<String>,
    /// The latest of the attempts that was exposed.
    #[serde(skip)]
    exposed_at: Option<ExchangeId>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Standing {
    Exposed,
    Unclear,
    /// The identity is meant to reach it, and was not refused.
    Expected,
    Protected,
}

impl AccessTable {
    pub(super) fn headline(&self) -> String {
        let attempts = || self.rows.iter().flat_map(|row| &row.attempts).flatten();
        let count = |wanted| attempts().filter(|one| one.standing == wanted).count();
        if self.rows.is_empty() {
            return "No request was tried as another identity.".into();
        }
        let expected = match count(Standing::Expected) {
            0 => String::new(),
            count => format!(", {count} reachable as intended"),
        };
        format!(
            "{} tried as others, in {}. At the latest try of each: {} exposed, {} unclear, \
             {} protected{expected}.",
            counted(self.rows.len(), "request"),
            counted(attempts().count(), "combination"),
            count(Standing::Exposed),
            count(Standing::Unclear),
            count(Standing::Protected)
        )
    }

    fn column(&mut self, name: &str) -> usize {
        let known = self.identities.iter().position(|known| known == name);
        known.unwrap_or_else(|| {
            self.identities.push(name.into());
            self.identities.len() - 1
        })
    }
}

impl ReportModel<'_> {
    pub(super) fn access_table(&self) -> Result<AccessTable> {
        let shown = self.shown;
        let mut table = AccessTable::default();
        let mut places = HashMap::new();
        for event in shown.list(List::Actions, self.range.clone())? {
            let action = shown.action(ActionId(event?.seq))?;
            for row in shown.access_rows(&action)? {
                let sent = shown.exchange(row.row.ogma_history_id)?;
                let original = shown.exchange(row.entry_id)?;
                // A retest at another origin says nothing of this one.
                let key = (row.entry_id, sent.origin.clone());
                let place = *places.entry(key).or_insert(table.rows.len());
                if place == table.rows.len() {
                    table.rows.push(TriedRequest {
                        entry_id: row.entry_id,
                        url: shown.exchange_url(&sent)?,
                        operation: shown.operation_of(&sent)?,
                        method: sent.method.clone(),
                        owner: self.identity_of(&original.request)?,
                        attempts: Vec::new(),
                    });
                }
                let column = table.column(&row.row.name);
                let attempts = &mut table.rows[place].attempts;
                attempts.resize_with(attempts.len().max(column + 1), || None);
                let path = shown.path(&original.request)?.unwrap_or_default();
                let is_meant = is_meant(&action, &row, &sent.method, &path);
                attempts[column] = Some(attempt(row, is_meant, attempts[column].take()));
            }
        }
        table.rows.sort_by_key(|row| {
            let attempts = row.attempts.iter().flatten();
            attempts
                .map(|attempt| (attempt.standing, attempt.remark.is_none()))
                .min()
        });
        Ok(table)
    }
}

fn is_meant(check: &Action, row: &AccessRow, method: &str, path: &str) -> bool {
    match check.detail() {
        Some(Detail::Review { expected, .. }) => {
            is_expected(expected, row.row.profile_id, method, path)
        }
        _ => false,
    }
}

fn attempt(judged: AccessRow, is_meant: bool, earlier: Option<Attempt>) -> Attempt {
    let AccessRow { row, overruled, .. } = judged;
    let was_meant = earlier
        .as_ref()
        .is_some_and(|one| one.standing == Standing::Expected);
    let standing = match row.access {
        Some(Access::Protected) => Standing::Protected,
        _ if is_meant || was_meant => Standing::Expected,
        Some(Access::Exposed) => Standing::Exposed,
        Some(Access::Unclear) | None => Standing::Unclear,
    };
    let exposed_at = match standing {
        Standing::Exposed => Some(row.ogma_history_id),
        _ => earlier.and_then(|earlier| earlier.exposed_at),
    };
    let remark = if let Some(overruled) = overruled {
        Some(format!(
            "The operator overruled Sakshi's “{}”: {}",
            overruled.was, overruled.reason
        ))
    } else if row.access.is_none() {
        Some(format!(
            "An older release judged only likeness: {}.",
            row.verdict
        ))
    } else {
        let earlier = exposed_at.filter(|_| standing != Standing::Exposed);
        earlier.map(|id| format!("It was exposed at {id}."))
    };
    Attempt {
        ogma_history_id: row.ogma_history_id,
        standing,
        status: row.status,
        reason: row.reason,
        remark,
        exposed_at,
    }
}
