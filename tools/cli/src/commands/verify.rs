//! `sakshi verify`

use std::{
    fmt::Write,
    fs::File,
    path::{Path, PathBuf},
};

use sakshi_journal::{Expectations, Proof, SignerKey, Verdict};

use crate::{
    bundle::{self, Checked, Kept},
    output::{Format, plain, read_text, with_progress},
    problem::{Problem, Result},
    site::Site,
};

const UNCHECKED_SIGNER: &str = "  - who signed: the signer was not checked (give --signer KEY)\n";
const TESTIMONY: &str = "  - what a server really sent: the record is the recorder's testimony\n";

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

pub fn run(
    site: &Site,
    Flags {
        bundle,
        expect,
        signer,
        format,
    }: Flags,
) -> Result {
    let checkpoint = expect.as_deref().map(read_checkpoint).transpose()?;
    let expected = Expectations { checkpoint, signer };
    if let Some(path) = bundle {
        return verify_bundle(&path, &expected, format);
    }
    let verdict = with_progress("verifying", |progress| {
        sakshi_journal::verify(&site.project, &expected, progress)
    })?;
    let mut shown = serde_json::json!(verdict);
    shown["ok"] = verdict.breach.is_none().into();
    format.show(&shown, || in_words(&verdict))?;
    if verdict.breach.is_some() {
        Err(Problem::Reported)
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
    if !path.metadata().map_err(Problem::at(path))?.is_file() {
        let next = "Give a bundle's ZIP file, or name a project with --project.";
        return Err(Problem::usage(
            format!("{} is not a regular file.", path.display()),
            next,
        ));
    }
    match bundle::check(File::open(path).map_err(Problem::at(path))?, expected) {
        Ok(checked) => {
            let mut shown = serde_json::json!(checked);
            shown["ok"] = true.into();
            format.show(&shown, || bundle_in_words(&checked))
        }
        Err(cause) => {
            let words = || {
                format!(
                    "FAILED: {}.\nDo not rely on it. Ask its sender for another copy.\n",
                    plain(&cause)
                )
            };
            format.show(
                &serde_json::json!({"ok": false, "breach": {"cause": cause}}),
                words,
            )?;
            Err(Problem::Reported)
        }
    }
}

fn bundle_in_words(
    Checked {
        manifest,
        signer_checked,
        kept_checkpoint,
    }: &Checked,
) -> String {
    let names: Vec<_> = manifest
        .files
        .iter()
        .map(|file| plain(&file.name))
        .collect();
    let mut text = format!(
        "Bundle of {}: events {} to {} of journal {}, with credentials {}.\n  {} are intact, and signed by {}.\n",
        manifest
            .trace
            .map_or("the whole project".into(), |trace| trace.to_string()),
        manifest.from,
        manifest.to,
        plain(&manifest.journal),
        if manifest.credentials_revealed {
            "REVEALED"
        } else {
            "masked"
        },
        names.join(", "),
        plain(manifest.signer.trim()),
    );
    text += match kept_checkpoint {
        Some(Kept::SameHead) => "  The kept checkpoint has the same signer, journal and head.\n",
        Some(Kept::SameJournal) => {
            "  The kept checkpoint has the same signer and journal. It ends at another event, so only the project can match it.\n"
        }
        None => "",
    };
    text += "Verified. Not proven:\n";
    if !signer_checked && kept_checkpoint.is_none() {
        text += UNCHECKED_SIGNER;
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
        "  - that the files are what the journal holds: whoever has the project can rebuild them, with\n    \
         sakshi export bundle{trace} --position {}{revealed} --out FILE\n",
        manifest.position
    );
    text + TESTIMONY
}

/// What is proven and what is not, by range.
pub fn in_words(verdict: &Verdict) -> String {
    let mut text = String::new();
    if !verdict.journal.is_empty() {
        writeln!(
            text,
            "Journal {}: {} events.",
            plain(&verdict.journal),
            verdict.events
        )
        .ok();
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
        writeln!(text, "  Events {} to {} {proof}.", range.from, range.to).ok();
    }
    for range in &verdict.adopted {
        writeln!(
            text,
            "  Events {} to {} were left unsigned by a crash, and signed only at the next start.",
            range.start(),
            range.end()
        )
        .ok();
    }
    if let Some(breach) = &verdict.breach {
        let first = breach
            .event
            .map(|event| format!(" at event {event}"))
            .unwrap_or_default();
        return text
            + &format!(
                "FAILED{first}: {}.\nKeep the file as it is, and compare it with a copy.\n",
                plain(&breach.cause)
            );
    }
    if verdict.shredded {
        text += "  The project was shredded: its contents are gone, and its trail is whole.\n";
    }
    text += "Verified. Not proven:\n";
    if !verdict.signer_checked {
        text += UNCHECKED_SIGNER;
    }
    text += &match verdict.ranges.first().filter(|range| range.proof == Proof::Matched) {
        Some(matched) => format!("  - that nothing after event {} was cut off, or rewritten by the key's holder\n", matched.to),
        None => "  - that the end was not cut off, or the whole rewritten by the key's holder (give --expect with a checkpoint kept elsewhere)\n".into(),
    };
    text + TESTIMONY
}
