//! What a rerun found, step by step and as a whole.

use sakshi_journal::{Failure, model::MatrixRow};

use super::plan::{Plan, Step};

/// The most that the rerun's own trace notes, in lines.
const NOTED_LINES: usize = 40;
const NOTED_LINE_BYTES: usize = 2000;

/// How one step went. All of it is masked.
#[derive(Default)]
pub struct Finding {
    pub failure: Option<Failure>,
    /// Any of these means that the trace does not reproduce.
    pub requests: Vec<String>,
    /// These are only listed.
    pub page: Vec<String>,
}

impl Finding {
    pub fn lines(&self, step: &Step) -> Vec<String> {
        let (word, details) = match &self.failure {
            Some(Failure { code, message, .. }) => ("FAILED", vec![format!("{code}: {message}")]),
            None if !self.requests.is_empty() => ("DIFFERS", self.requests.clone()),
            None if !self.page.is_empty() => ("changed", self.page.clone()),
            None => ("same", Vec::new()),
        };
        let heading = format!(
            "  {word:<8} {:<9} {}",
            step.action.id.to_string(),
            step.title
        );
        [heading]
            .into_iter()
            .chain(details.iter().map(|detail| format!("{:13}{detail}", "")))
            .collect()
    }
}

/// An access check reproduces only if each identity gets what it got before.
pub fn access_differences(old: &[MatrixRow], new: &[MatrixRow]) -> Vec<String> {
    let got = |row: &MatrixRow| {
        format!(
            "{} {}",
            row.status.map_or("no answer".into(), |n| n.to_string()),
            row.verdict
        )
    };
    let changed = old
        .iter()
        .zip(new)
        .filter(|(old, new)| got(old) != got(new));
    changed
        .map(|(old, new)| format!("as {}: was {}, now {}", old.name, got(old), got(new)))
        .collect()
}

pub struct Verdict<'a> {
    plan: &'a Plan,
    performed: usize,
    requests: usize,
    differing: usize,
    changed_pages: usize,
    failed: bool,
    flaws: Vec<String>,
}

impl<'a> Verdict<'a> {
    pub fn new(plan: &'a Plan) -> Self {
        Self {
            plan,
            performed: 0,
            requests: 0,
            differing: 0,
            changed_pages: 0,
            failed: false,
            flaws: Vec::new(),
        }
    }

    pub fn add(&mut self, step: &Step, finding: &Finding) {
        self.performed += 1;
        self.requests += step.traffic.required();
        self.failed |= finding.failure.is_some();
        self.differing += usize::from(!finding.requests.is_empty());
        self.changed_pages += usize::from(!finding.page.is_empty());
        if finding.failure.is_some() || !finding.requests.is_empty() {
            self.flaws.extend(finding.lines(step));
        }
    }

    pub fn reproduced(&self) -> bool {
        self.flaws.is_empty()
            && self.performed == self.plan.steps.len()
            && self.plan.takeover.is_none()
    }

    pub fn in_words(&self) -> String {
        let (
            Self {
                performed,
                requests,
                differing,
                changed_pages,
                ..
            },
            all,
        ) = (self, self.plan.steps.len());
        let outcome = match self.plan.takeover {
            _ if self.failed => {
                format!(
                    "NOT REPRODUCED: step {performed} of {all} failed, and the rerun stopped there."
                )
            }
            _ if *differing > 0 => {
                format!("NOT REPRODUCED: the requests of {differing} of {performed} steps differ.")
            }
            _ if *performed < all => {
                format!("UNDECIDED: it was interrupted after {performed} of {all} steps.")
            }
            Some(takeover) => {
                format!("UNDECIDED: all is the same up to {takeover}, and the rest needs a person.")
            }
            None => format!(
                "Reproduced: all {all} steps ran, and their {requests} requests are the same."
            ),
        };
        if *changed_pages > 0 {
            format!("{outcome} Pages that read differently: {changed_pages}.")
        } else {
            outcome
        }
    }

    pub fn note(&self) -> String {
        let flaws = self
            .flaws
            .iter()
            .take(NOTED_LINES)
            .map(|line| &line[..line.floor_char_boundary(NOTED_LINE_BYTES)]);
        [self.in_words().as_str()]
            .into_iter()
            .chain(flaws)
            .collect::<Vec<_>>()
            .join("\n")
    }
}
