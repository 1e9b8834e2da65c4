//! `sakshi verify`

use std::{
    fs::File,
    path::{Path, PathBuf},
};

use sakshi_export::bundle::{self, CheckpointMatch, Manifest, VerifiedBundle};
use sakshi_journal::{
    Attribution, Checkpoint, Expectations, Integrity, Proof, ProvenRange, SignerKey,
};
use sakshi_projections::Disclosure;
use serde_json::{Value, json};

use super::export::credentials_word;
use crate::{
    error::{CliError, Result},
    files::read_text,
    output::{Format, escape_controls, with_progress},
    workspace::Workspace,
};

const UNPROVEN_SERVER: &str =
    "  - what a server really sent: the record is the recorder's testimony\n";

#[derive(clap::Args)]
pub struct Flags {
    /// Check this bundle alone, as a ZIP file or unzipped, instead of the project
    bundle: Option<PathBuf>,
    /// A checkpoint that was kept elsewhere; only this exposes a cut tail or a rewrite by the key's
    /// holder
    #[arg(long, value_name = "CHECKPOINT_FILE")]
    expect: Option<PathBuf>,
    /// A public key that you know to be the recorder's, as on a checkpoint's `signer` line;
    /// repeatable
    #[arg(long, value_name = "KEY")]
    signer: Vec<SignerKey>,
    #[command(flatten)]
    format: Format,
}

pub fn run(workspace: &Workspace, flags: Flags) -> Result {
    let format = flags.format;
    let expected = Expectations {
        checkpoint: flags.expect.as_deref().map(read_checkpoint).transpose()?,
        signers: flags.signer,
        this_machine: workspace.own_key(),
    };
    let finding = match flags.bundle {
        Some(path) => check_bundle(&path, &expected)?,
        None => check_project(workspace, &expected)?,
    };
    conclude(finding, &expected, format)
}

/// What a check found, before the question of whose word it is.
struct Finding {
    fields: Value,
    /// What holds, or what failed.
    text: String,
    /// Absent if the check failed.
    signers: Option<Vec<SignerKey>>,
    /// A line for each thing that the check cannot show.
    unproven: String,
}

fn conclude(finding: Finding, expected: &Expectations, format: Format) -> Result {
    let Finding {
        mut fields,
        mut text,
        signers,
        unproven,
    } = finding;
    let attribution = signers.map(|signers| expected.attribute(signers));
    let signer_was_named = !expected.signers.is_empty() || expected.checkpoint.is_some();
    let (conclusion, result) = match &attribution {
        None => (String::new(), Err(CliError::AlreadyPrinted)),
        Some(Attribution::Known) => ("Verified.".into(), Ok(())),
        Some(Attribution::Unknown(keys)) => {
            fields["unknown_signers"] = json!(keys);
            let keys: Vec<_> = keys.iter().map(SignerKey::to_string).collect();
            let text = format!(
                "UNKNOWN SIGNER: all is intact, but it is only the word of whoever holds {}.\n\
                 Anyone can make a key. Ask the recorder for theirs by another channel, \
                 and give it with --signer.",
                keys.join(" and ")
            );
            (text, Err(CliError::Undecided))
        }
        Some(Attribution::Unsigned) => {
            let text = "UNSIGNED: the events are chained, but they are nobody's word.";
            (text.into(), Err(CliError::Undecided))
        }
        Some(Attribution::NotAsExpected) => {
            let cause = "none of the keys given with --signer has signed it";
            fields["breach"] = json!({"cause": cause});
            (format!("FAILED: {cause}."), Err(CliError::AlreadyPrinted))
        }
    };
    text += &conclusion;
    match attribution {
        None => {}
        Some(Attribution::NotAsExpected) => text += "\n",
        Some(Attribution::Known) => text += &format!(" Not proven:\n{unproven}{UNPROVEN_SERVER}"),
        Some(_) => text += &format!("\nNot proven either:\n{unproven}{UNPROVEN_SERVER}"),
    }
    fields["ok"] = result.is_ok().into();
    fields["signer_checked"] = (signer_was_named && result.is_ok()).into();
    format.show(&fields, || text)?;
    result
}

fn read_checkpoint(path: &Path) -> Result<Checkpoint> {
    let text = read_text(path)?;
    let json: Value = serde_json::from_str(&text).unwrap_or_default();
    Ok(json["text"].as_str().unwrap_or(&text).parse()?)
}

fn check_project(workspace: &Workspace, expected: &Expectations) -> Result<Finding> {
    let integrity = with_progress("verifying", |progress| {
        sakshi_journal::verify(&workspace.project, expected.checkpoint.as_ref(), progress)
    })?;
    let matched = integrity
        .ranges
        .iter()
        .rfind(|range| range.proof == Proof::Matched);
    let unproven = match matched {
        Some(range) => format!(
            "  - that nothing after event {} was cut off, or rewritten by the key's holder\n",
            range.to
        ),
        None => "  - that the end was not cut off, or the whole rewritten by the key's holder \
                 (give --expect with a checkpoint kept elsewhere)\n"
            .into(),
    };
    let signers = integrity.ranges.iter().filter_map(|range| range.signer);
    Ok(Finding {
        fields: json!(integrity),
        text: describe_integrity(&integrity),
        signers: integrity.breach.is_none().then(|| signers.collect()),
        unproven: unsigned_events(&integrity.ranges) + &unproven,
    })
}

fn check_bundle(path: &Path, expected: &Expectations) -> Result<Finding> {
    let kept = expected.checkpoint.as_ref();
    let found = path.metadata().map_err(CliError::file(path))?;
    let checked = if found.is_file() {
        bundle::check(File::open(path).map_err(CliError::file(path))?, kept)
    } else if found.is_dir() && !path.join("journal.redb").exists() {
        bundle::check_folder(path, kept)
    } else {
        return Err(CliError::usage(
            format!("{} is not a bundle.", path.display()),
            "Give a bundle's ZIP file or folder, or name a project with --project.",
        ));
    };
    Ok(match checked {
        Ok(bundle) => {
            let of_events = bundle
                .manifest
                .ranges
                .iter()
                .filter_map(|range| range.signer);
            Finding {
                fields: json!(bundle),
                text: describe_bundle(&bundle),
                signers: Some(of_events.chain([bundle.signer]).collect()),
                unproven: unsigned_events(&bundle.manifest.ranges)
                    + &how_to_rebuild(&bundle.manifest),
            }
        }
        Err(flaw) => Finding {
            fields: json!({"breach": {"cause": flaw.to_string()}}),
            text: format!(
                "FAILED: {}.\nDo not rely on it. Ask its sender for another copy.\n",
                escape_controls(&flaw.to_string())
            ),
            signers: None,
            unproven: String::new(),
        },
    })
}

fn describe_bundle(bundle: &VerifiedBundle) -> String {
    let VerifiedBundle {
        manifest,
        kept_checkpoint,
        ..
    } = bundle;
    let disclosure = Disclosure::new(manifest.credentials_revealed, manifest.unmasked);
    let names: Vec<_> = manifest
        .files
        .iter()
        .map(|file| escape_controls(&file.name))
        .collect();
    let mut text = format!(
        "Bundle of {}: events {} to {} of journal {}, with credentials {}.\n  \
         {} are intact, and signed by {}.\n",
        subject(manifest).map_or("the whole project".into(), |(_, id)| id),
        manifest.from,
        manifest.to,
        escape_controls(&manifest.journal),
        credentials_word(disclosure),
        names.join(", "),
        escape_controls(manifest.signer.trim()),
    );
    text.extend(manifest.ranges.iter().map(describe_range));
    text + match kept_checkpoint {
        Some(CheckpointMatch::SameHead) => {
            "  The kept checkpoint has the same signer, journal and head.\n"
        }
        Some(CheckpointMatch::SameJournal) => {
            "  The kept checkpoint has the same signer and journal. It ends at another event, \
             so only the project can match it.\n"
        }
        None => "",
    }
}

/// The flag and the id that chose what a bundle holds.
fn subject(manifest: &Manifest) -> Option<(&'static str, String)> {
    let trace = manifest.trace.map(|id| ("trace", id.to_string()));
    trace.or(manifest.finding.map(|id| ("finding", id.to_string())))
}

fn how_to_rebuild(manifest: &Manifest) -> String {
    let trace = subject(manifest)
        .map(|(flag, id)| format!(" --{flag} {id}"))
        .unwrap_or_default();
    let revealed = match Disclosure::new(manifest.credentials_revealed, manifest.unmasked) {
        Disclosure::Masked => "",
        Disclosure::Revealed => " --reveal-credentials",
        Disclosure::Unmasked => " --unmasked",
    };
    format!(
        "  - that the files are what the journal holds: whoever has the project can rebuild \
         them, with\n    \
         sakshi export bundle{trace} --position {}{revealed} --out FILE\n",
        manifest.position
    )
}

/// What is proven and what is not, by range.
fn describe_integrity(integrity: &Integrity) -> String {
    let mut text = String::new();
    if !integrity.journal.is_empty() {
        let journal = escape_controls(&integrity.journal);
        text += &format!("Journal {journal}: {} events.\n", integrity.events);
    }
    text.extend(integrity.ranges.iter().map(describe_range));
    if let Some(breach) = &integrity.breach {
        let breach = escape_controls(&breach.to_string());
        text += &format!("FAILED{breach}\nKeep the file as it is, and compare it with a copy.\n");
    } else if integrity.shredded {
        text += "  The project was shredded: its contents are gone, and its trail is whole.\n";
    }
    text
}

fn unsigned_events(ranges: &[ProvenRange]) -> String {
    let unsigned = ranges.iter().filter(|range| range.signer.is_none());
    unsigned
        .map(|range| format!("  - anything in events {} to {}\n", range.from, range.to))
        .collect()
}

fn describe_range(range: &ProvenRange) -> String {
    let signer = range
        .signer
        .map(|signer| signer.to_string())
        .unwrap_or_default();
    let proof = match range.proof {
        Proof::Matched => format!("match the kept checkpoint, signed by {signer}"),
        Proof::Signed => format!("are intact, and signed by {signer}"),
        Proof::Unsigned => "are chained but UNSIGNED: anyone could have written them".into(),
        Proof::Unproven => {
            "were left UNSIGNED by a crash, and no later signature vouches for them".into()
        }
    };
    format!("  Events {} to {} {proof}.\n", range.from, range.to)
}
