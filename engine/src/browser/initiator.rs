//! Which of a page's code issued a request or a console line, as far as its call stack tells.

use sakshi_journal::Journal;
use serde::Deserialize;

/// A script's call stack, with the stacks that scheduled it.
#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Stack {
    description: String,
    pub call_frames: Vec<CallFrame>,
    parent: Option<Box<Stack>>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct CallFrame {
    script_id: String,
    pub url: String,
    pub line_number: i64,
    pub column_number: i64,
    function_name: String,
}

/// What a stack says of who issued something.
#[derive(Clone, Default)]
pub(crate) struct Initiator {
    /// The same for each firing of one piece of code in one document.
    pub fingerprint: Option<u64>,
    /// The outermost function of the oldest stack: the handler or script from which all of it
    /// descends.
    pub root: Option<String>,
    /// It was scheduled earlier, by a timer or a promise, and does not run in the event's own call.
    pub deferred: bool,
    pub timed: bool,
    pub repeating: bool,
}

impl Initiator {
    /// `subject` tells apart the requests that one shared helper makes.
    pub fn of(stack: Option<&Stack>, document: &str, subject: &str, journal: &Journal) -> Self {
        let Some(stack) = stack else {
            return Self::default();
        };
        let chain: Vec<&Stack> =
            std::iter::successors(Some(stack), |stack| stack.parent.as_deref()).collect();
        let scheduled_by = |names: &[&str]| {
            chain
                .iter()
                .any(|stack| names.contains(&stack.description.as_str()))
        };
        let timed = scheduled_by(&["setInterval", "setTimeout"]);
        // Each round of a poll has a longer chain of stacks, and often a new number in its URL. So
        // the fingerprint takes only the newest stack, and drops digits.
        let sites = chain
            .iter()
            .find(|stack| !stack.call_frames.is_empty())
            .into_iter()
            .flat_map(|stack| &stack.call_frames);
        let sites: String = sites
            .map(|frame| {
                format!(
                    "{}:{}:{} ",
                    frame.script_id, frame.line_number, frame.column_number
                )
            })
            .collect();
        let subject = subject.replace(|character: char| character.is_ascii_digit(), "");
        let root = chain
            .iter()
            .rev()
            .find_map(|stack| stack.call_frames.last());
        Self {
            fingerprint: Some(
                journal.fingerprint(format!("{document} {sites} {timed} {subject}").as_bytes())
                    >> 16,
            ),
            root: root.map(|frame| match frame.function_name.as_str() {
                "" => format!(
                    "{}:{}:{}",
                    frame.script_id, frame.line_number, frame.column_number
                ),
                name => format!("{}:{name}", frame.script_id),
            }),
            deferred: chain.len() > 1,
            timed,
            repeating: scheduled_by(&["setInterval"]),
        }
    }
}
