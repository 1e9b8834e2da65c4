//! `sakshi redact`

use sakshi_engine::control::Redact;
use sakshi_journal::{
    ActionId, ArtifactId, ExchangeId, Seq,
    model::{Part, Redacted, Redaction},
};
use sakshi_projections::{List, Shown};

use crate::{error::Result, output::print, workspace::Workspace};

pub const EXAMPLES: &str = "\
The journal keeps the truth, and records the redaction. It cannot be taken back; --unmasked shows all.

Examples:
  sakshi redact --text 91234 --text 'Ann Lee' --reason 'A salary'
  sakshi redact --body http_412
  sakshi redact --picture act_398";

#[derive(clap::Args)]
pub struct Flags {
    #[command(flatten)]
    subjects: Subjects,
    /// Why; each export repeats it
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

#[derive(clap::Args)]
#[group(required = true)]
struct Subjects {
    /// This text wherever it stands, escaped or encoded too, and in pictures
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    text: Vec<String>,
    /// The answer to this request, the same answer to its repeats, and what verdicts quote of them
    #[arg(long, value_name = "ID")]
    body: Vec<ExchangeId>,
    /// The body that this request sent
    #[arg(long, value_name = "ID")]
    request_body: Vec<ExchangeId>,
    /// The pictures of this action
    #[arg(long, value_name = "ID")]
    picture: Vec<ActionId>,
    /// This screenshot, download or other file
    #[arg(long, value_name = "ID")]
    file: Vec<ArtifactId>,
}

pub async fn run(workspace: &Workspace, Flags { subjects, reason }: Flags) -> Result {
    let texts: Vec<String> = subjects
        .text
        .iter()
        .map(|text| text.trim().into())
        .collect();
    let has_bodies = !subjects.body.is_empty();
    let mut all: Vec<_> = texts.iter().cloned().map(Redacted::Text).collect();
    all.extend(subjects.body.into_iter().map(Redacted::Answer));
    all.extend(subjects.request_body.into_iter().map(Redacted::RequestBody));
    all.extend(subjects.picture.into_iter().map(Redacted::Pictures));
    all.extend(subjects.file.into_iter().map(Redacted::File));
    let redaction = |subject| Redaction {
        subject,
        reason: reason.clone(),
    };
    let redactions: Vec<_> = all.into_iter().map(redaction).collect();
    let count = redactions.len();
    // Reading first also keeps a mistyped --project from making a new one.
    let found = bodies_with(&workspace.read()?, &texts)?;
    workspace.write_to_existing(Redact(redactions)).await?;

    let mut said =
        format!("Redactions recorded: {count}. Files exported before now are as they were.\n");
    for (number, bodies) in (1..).zip(found) {
        said += &match bodies {
            0 => format!("Text {number} stands in NO body as you typed it. Check its spelling.\n"),
            _ => format!("Text {number} stands in {bodies} of the recorded bodies.\n"),
        };
    }
    if has_bodies {
        said +=
            "Other pages, snapshots and pictures may show the same data. --text reaches those.\n";
    }
    print(said)
}

/// For each text, the number of bodies that hold it.
fn bodies_with(shown: &Shown, texts: &[String]) -> Result<Vec<usize>> {
    let mut counts = vec![0; texts.len()];
    if texts.is_empty() {
        return Ok(counts);
    }
    for event in shown.list(List::Exchanges, 0..=Seq::MAX)? {
        let exchange = shown.exchange_of(event?)?;
        for part in [Part::Request, Part::Response] {
            let body = shown.body(&exchange, part)?;
            for (text, count) in texts.iter().zip(&mut counts) {
                *count += body.search(text, 0, 1).len();
            }
        }
    }
    Ok(counts)
}
