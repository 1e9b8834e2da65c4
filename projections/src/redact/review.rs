//! Masking verdicts, findings, retests, and what the operator says of them.

use sakshi_journal::model::{
    AccessEvidence, CheckOutcome, Engagement, Finding, FindingCheck, MatrixRow, Redacted, Redaction,
};

use super::{
    masker::{Mask, Masker},
    payloads::Redact,
};

impl Redact for MatrixRow {
    fn redact(&mut self, masker: &Masker) {
        let Self {
            name,
            reason,
            evidence,
            profile_id: _,
            status: _,
            ogma_history_id: _,
            access: _,
            verdict: _,
        } = self;
        let AccessEvidence {
            values,
            withheld: _,
            controls: _,
            login_check: _,
        } = evidence;
        name.redact(masker);
        reason.redact(masker);
        values.redact(masker);
    }
}

impl Redact for Finding {
    fn redact(&mut self, masker: &Masker) {
        let Self {
            title,
            description,
            remedy,
            checks,
            severity: _,
            status: _,
            evidence_ids: _,
            cwe: _,
        } = self;
        title.redact(masker);
        description.redact(masker);
        remedy.redact(masker);
        for check in checks {
            match check {
                FindingCheck::Access {
                    exposed, markers, ..
                } => {
                    exposed.redact(masker);
                    markers.redact(masker);
                }
                FindingCheck::Text { contains, .. } => contains.redact(masker),
            }
        }
    }
}

impl Redact for CheckOutcome {
    fn redact(&mut self, masker: &Masker) {
        let Self {
            reason,
            result: _,
            ogma_history_id: _,
            origin: _,
        } = self;
        reason.redact(masker);
    }
}

impl Redact for Engagement {
    fn redact(&mut self, masker: &Masker) {
        let Self {
            client,
            tester,
            authorisation,
            summary,
        } = self;
        for text in [client, tester, authorisation, summary] {
            text.redact(masker);
        }
    }
}

impl Redact for Redaction {
    fn redact(&mut self, masker: &Masker) {
        let Self { subject, reason } = self;
        if let Redacted::Text(text) = subject
            && masker.masks_secrets()
        {
            *text = Mask::Redacted.to_string();
        }
        reason.redact(masker);
    }
}
