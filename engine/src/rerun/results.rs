//! What a rerun found, for each step and as a whole. The wording is here because the rerun's own
//! trace records it as a note.

use std::fmt;

use sakshi_journal::{ActionId, Failure, TakeoverId};

use super::plan::{Plan, Step};

/// Limits on the differences that the note lists.
const MAX_NOTE_LINES: usize = 40;
const MAX_NOTE_LINE_BYTES: usize = 2000;

/// How one step went. All of its text is masked.
pub struct StepResult {
    /// The original action.
    pub action: ActionId,
    pub title: String,
    pub outcome: StepOutcome,
}

pub enum StepOutcome {
    Failed(Failure),
    /// Nothing shows how it would have gone, for these reasons.
    Undecided(Vec<String>),
    /// A playback passes over a step whose requests no page sent.
    Skipped,
    /// The step ran. Both lists are empty if nothing differs.
    Compared {
        /// Any of these means that the trace does not reproduce.
        request_differences: Vec<String>,
        /// These are for information only.
        page_differences: Vec<String>,
    },
}

impl StepResult {
    /// A heading, and then an indented line for each detail.
    pub fn lines(&self) -> Vec<String> {
        let (label, details) = match &self.outcome {
            StepOutcome::Failed(Failure { code, message, .. }) => {
                ("FAILED", vec![format!("{code}: {message}")])
            }
            StepOutcome::Skipped => ("skipped", Vec::new()),
            StepOutcome::Undecided(reasons) => ("UNCLEAR", reasons.clone()),
            StepOutcome::Compared {
                request_differences,
                page_differences,
            } => {
                if !request_differences.is_empty() {
                    ("DIFFERS", request_differences.clone())
                } else if !page_differences.is_empty() {
                    ("changed", page_differences.clone())
                } else {
                    ("same", Vec::new())
                }
            }
        };
        let action = self.action.to_string();
        let mut lines = vec![format!("  {label:<8} {action:<9} {}", self.title)];
        lines.extend(details.iter().map(|detail| format!("{:13}{detail}", "")));
        lines
    }
}

/// Whether the trace reproduced, and if not, why.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Conclusion {
    Reproduced,
    StepFailed,
    RequestsDiffer,
    /// The target was too slow or away, or a write would have gone to the first run's object.
    Inconclusive,
    Interrupted,
    /// Nothing differs up to this takeover, and what a person did cannot be repeated.
    NeedsPerson(TakeoverId),
}

/// The totals of the steps performed so far.
#[derive(Default)]
pub struct Summary {
    planned_steps: usize,
    takeover: Option<TakeoverId>,
    is_offline: bool,
    performed_steps: usize,
    skipped_steps: usize,
    compared_requests: usize,
    differing_steps: usize,
    changed_pages: usize,
    failed: bool,
    undecided: bool,
    /// The lines of each step that failed, or whose requests differ.
    details: Vec<String>,
}

impl Summary {
    pub(super) fn new(plan: &Plan) -> Self {
        Self {
            planned_steps: plan.steps.len(),
            takeover: plan.takeover,
            is_offline: plan.is_offline,
            ..Self::default()
        }
    }

    pub(super) fn add(&mut self, step: &Step, result: &StepResult) {
        self.performed_steps += 1;
        match &result.outcome {
            StepOutcome::Skipped => self.skipped_steps += 1,
            StepOutcome::Undecided(_) => {
                self.undecided = true;
                self.details.extend(result.lines());
            }
            StepOutcome::Failed(_) => {
                self.failed = true;
                self.details.extend(result.lines());
            }
            StepOutcome::Compared {
                request_differences,
                page_differences,
            } => {
                self.compared_requests += step.traffic.required();
                if !request_differences.is_empty() {
                    self.differing_steps += 1;
                    self.details.extend(result.lines());
                }
                if !page_differences.is_empty() {
                    self.changed_pages += 1;
                }
            }
        }
    }

    /// Whether it stopped before the end of its last step.
    pub fn ended_early(&self) -> bool {
        self.failed || self.undecided || self.performed_steps < self.planned_steps
    }

    pub fn conclusion(&self) -> Conclusion {
        if self.failed {
            Conclusion::StepFailed
        } else if self.differing_steps > 0 {
            Conclusion::RequestsDiffer
        } else if self.undecided {
            Conclusion::Inconclusive
        } else if self.performed_steps < self.planned_steps {
            Conclusion::Interrupted
        } else if let Some(takeover) = self.takeover {
            Conclusion::NeedsPerson(takeover)
        } else {
            Conclusion::Reproduced
        }
    }

    /// The text that ends the rerun's own trace.
    pub(super) fn note(&self) -> String {
        let mut note = self.to_string();
        for line in self.details.iter().take(MAX_NOTE_LINES) {
            note.push('\n');
            note.push_str(&line[..line.floor_char_boundary(MAX_NOTE_LINE_BYTES)]);
        }
        note
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let planned = self.planned_steps;
        let performed = self.performed_steps;
        let negative = match self.is_offline {
            true => "NOT PLAYED BACK",
            false => "NOT REPRODUCED",
        };
        match self.conclusion() {
            Conclusion::Reproduced if self.is_offline => write!(
                f,
                "Played back: {} steps ran against the record, and made the same {} requests.",
                planned - self.skipped_steps,
                self.compared_requests
            ),
            Conclusion::StepFailed => write!(
                f,
                "{negative}: step {performed} of {planned} failed, and the rerun stopped there."
            ),
            Conclusion::RequestsDiffer => write!(
                f,
                "{negative}: the requests of {} of {performed} steps differ.",
                self.differing_steps
            ),
            Conclusion::Inconclusive => write!(
                f,
                "UNDECIDED: step {performed} of {planned} is inconclusive, so it stopped there."
            ),
            Conclusion::Interrupted => write!(
                f,
                "UNDECIDED: it was interrupted after {performed} of {planned} steps."
            ),
            Conclusion::NeedsPerson(takeover) => write!(
                f,
                "UNDECIDED: all is the same up to {takeover}, and the rest needs a person."
            ),
            Conclusion::Reproduced => write!(
                f,
                "Reproduced: all {planned} steps ran, and their {} requests are the same.",
                self.compared_requests
            ),
        }?;
        if self.skipped_steps > 0 {
            write!(
                f,
                " Skipped, since no page took part: {}.",
                self.skipped_steps
            )?;
        }
        if self.changed_pages > 0 {
            write!(f, " Pages that read differently: {}.", self.changed_pages)?;
        }
        Ok(())
    }
}
