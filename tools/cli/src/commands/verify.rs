//! `sakshi verify`

use std::{
    fs::File,
    path::{Path, PathBuf},
};

use sakshi_export::bundle::{self, CheckpointMatch, VerifiedBundle};
use sakshi_journal::{Expectations, Proof, SignerKey, Verdict};

use crate::{
    error::{CliError, Result},
    files::read_text,
    output::{Format, escape_controls, with_progress},
    workspace::Workspace,
};

const UNPROVEN_SIGNER: &str = "  - who signed: the signer was not checked (give --signer KEY)\n";
const UNPROVEN_SERVER: &str =
    "  - what a server really sent: the record is the recorder's testimony\n";

#[derive(clap::Args)]
pub struct Flags {
    /// Check this bundle alone, instead of the project
    bundle: Option<PathBuf>,
    /// A checkpoint that was kept elsewhere; only this exposes a cut tail or a rewrite by the key's
    /// holder
    #[arg(long, value_name = "CHECKPOINT_FILE")]
    expect: Option<PathBuf>,
    /// The public key that must have signed, as on a checkpoint's `signer` line
    #[arg(long, value_name = "KEY")]
    signer: Option<SignerKey>,
    #[command(flatten)]
    format: Format,
}

pub fn run(workspace: &Workspace, flags: Flags) -> Result {
    let format = flags.format;
    let expected = Expectations {
        checkpoint: flags.expect.as_deref().map(read_checkpoint).transpose()?,
        signer: flags.signer,
    };
    if let Some(path) = flags.bundle {
        return verify_bundle(&path, &expected, format);
    }
    let verdict = with_progress("verifying", |progress| {
        sakshi_journal::verify(&workspace.project, &expected, progress)
    })?;
    let mut shown = serde_json::json!(verdict);
    shown["ok"] = verdict.breach.is_none().into();
    format.show(&shown, || describe_verdict(&verdict))?;
    if verdict.breach.is_some() {
        Err(CliError::AlreadyPrinted)
    } else {
        Ok(())
    }
}

fn read_checkpoint(path: &Path) -> Result<sakshi_journal::Checkpoint> {
    let text = read_text(path)?;
    let json: serde_json::Value = serde_json::from_str(&text).unwrap_or_default();
    Ok(json["text"].as_str().unwrap_or(&text).parse()?)
}

fn verify_bundle(path: &Path, expected: &Expectations, format: Format) -> Result {
    if !path.metadata().map_err(CliError::file(path))?.is_file() {
        let next = "Give a bundle's ZIP file, or name a project with --project.";
        return Err(CliError::usage(
            format!("{} is not a regular file.", path.display()),
            next,
        ));
    }
    match bundle::check(File::open(path).map_err(CliError::file(path))?, expected) {
        Ok(verified) => {
            let mut shown = serde_json::json!(verified);
            shown["ok"] = true.into();
            format.show(&shown, || describe_bundle(&verified))
        }
        Err(flaw) => {
            let cause = flaw.to_string();
            let text = || {
                format!(
                    "FAILED: {}.\nDo not rely on it. Ask its sender for another copy.\n",
                    escape_controls(&cause)
                )
            };
            format.show(
                &serde_json::json!({"ok": false, "breach": {"cause": cause}}),
                text,
            )?;
            Err(CliError::AlreadyPrinted)
        }
    }
}

fn describe_bundle(bundle: &VerifiedBundle) -> String {
    let VerifiedBundle {
        manifest,
        signer_checked,
        kept_checkpoint,
    } = bundle;
    let names: Vec<_> = manifest
        .files
        .iter()
        .map(|file| escape_controls(&file.name))
        .collect();
    let mut text = format!(
        "Bundle of {}: events {} to {} of journal {}, with credentials {}.\n  \
         {} are intact, and signed by {}.\n",
        manifest
            .trace
            .map_or("the whole project".into(), |trace| trace.to_string()),
        manifest.from,
        manifest.to,
        escape_controls(&manifest.journal),
        if manifest.credentials_revealed {
            "REVEALED"
        } else {
            "masked"
        },
        names.join(", "),
        escape_controls(manifest.signer.trim()),
    );
    text += match kept_checkpoint {
        Some(CheckpointMatch::SameHead) => {
            "  The kept checkpoint has the same signer, journal and head.\n"
        }
        Some(CheckpointMatch::SameJournal) => {
            "  The kept checkpoint has the same signer and journal. It ends at another event, \
             so only the project can match it.\n"
        }
        None => "",
    };
    text += "Verified. Not proven:\n";
    if !signer_checked && kept_checkpoint.is_none() {
        text += UNPROVEN_SIGNER;
    }
    let trace = manifest
        .trace
        .map(|trace| format!(" --trace {trace}"))
        .unwrap_or_default();
    let revealed = if manifest.credentials_revealed {
        " --reveal-credentials"
    } else {
        ""
    };
    text += &format!(
        "  - that the files are what the journal holds: whoever has the project can rebuild \
         them, with\n    \
         sakshi export bundle{trace} --position {}{revealed} --out FILE\n",
        manifest.position
    );
    text + UNPROVEN_SERVER
}

/// What is proven and what is not, by range.
fn describe_verdict(verdict: &Verdict) -> String {
    let mut text = String::new();
    if !verdict.journal.is_empty() {
        let journal = escape_controls(&verdict.journal);
        text += &format!("Journal {journal}: {} events.\n", verdict.events);
    }
    for range in &verdict.ranges {
        let signer = range
            .signer
            .map(|signer| signer.to_string())
            .unwrap_or_default();
        let proof = match range.proof {
            Proof::Matched => format!("match the kept checkpoint, signed by {signer}"),
            Proof::Signed => format!("are intact, and signed by {signer}"),
            Proof::Unsigned => {
                "are chained but unsigned, as a running or crashed server leaves them".into()
            }
        };
        text += &format!("  Events {} to {} {proof}.\n", range.from, range.to);
    }
    for range in &verdict.adopted {
        text += &format!(
            "  Events {} to {} were left unsigned by a crash, and signed only at the next start.\n",
            range.start(),
            range.end()
        );
    }
    if let Some(breach) = &verdict.breach {
        let first = breach
            .event
            .map(|event| format!(" at event {event}"))
            .unwrap_or_default();
        return text
            + &format!(
                "FAILED{first}: {}.\nKeep the file as it is, and compare it with a copy.\n",
                escape_controls(&breach.cause)
            );
    }
    if verdict.shredded {
        text += "  The project was shredded: its contents are gone, and its trail is whole.\n";
    }
    text += "Verified. Not proven:\n";
    if !verdict.signer_checked {
        text += UNPROVEN_SIGNER;
    }
    if let Some(first) = verdict.ranges.first()
        && first.proof == Proof::Matched
    {
        text += &format!(
            "  - that nothing after event {} was cut off, or rewritten by the key's holder\n",
            first.to
        );
    } else {
        text += "  - that the end was not cut off, or the whole rewritten by the key's holder \
                 (give --expect with a checkpoint kept elsewhere)\n";
    }
    text + UNPROVEN_SERVER
}
