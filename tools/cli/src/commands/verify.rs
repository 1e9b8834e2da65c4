//! `sakshi verify`

use std::{fmt::Write, path::PathBuf};

use sakshi_journal::{Expectations, Proof, SignerKey, Verdict};

use crate::{
    output::{Format, read_text, with_progress},
    problem::{Problem, Result},
    site::Site,
};

#[derive(clap::Args)]
pub struct Flags {
    /// A checkpoint that was kept elsewhere; only this exposes a cut tail or a rewrite by the key's holder
    #[arg(long, value_name = "CHECKPOINT_FILE")]
    expect: Option<PathBuf>,
    /// The public key that must have signed, as on a checkpoint's `signer` line
    #[arg(long, value_name = "KEY")]
    signer: Option<SignerKey>,
    #[command(flatten)]
    format: Format,
}

pub fn run(site: &Site, Flags { expect, signer, format }: Flags) -> Result {
    let checkpoint = expect.map(|path| Ok::<_, Problem>(read_text(&path)?.parse()?)).transpose()?;
    let expected = Expectations { checkpoint, signer };
    let verdict = with_progress("verifying", |progress| sakshi_journal::verify(&site.project, &expected, progress))?;
    let mut shown = serde_json::json!(verdict);
    shown["ok"] = verdict.breach.is_none().into();
    format.show(&shown, || in_words(&verdict))?;
    if verdict.breach.is_some() { Err(Problem::Reported) } else { Ok(()) }
}

/// What is proven and what is not, by range.
pub fn in_words(verdict: &Verdict) -> String {
    let mut text = String::new();
    if !verdict.journal.is_empty() {
        writeln!(text, "Journal {}: {} events.", crate::output::plain(&verdict.journal), verdict.events).ok();
    }
    for range in &verdict.ranges {
        let signer = range.signer.map(|signer| signer.to_string()).unwrap_or_default();
        let proof = match range.proof {
            Proof::Matched => format!("match the kept checkpoint, signed by {signer}"),
            Proof::Signed => format!("are intact, and signed by {signer}"),
            Proof::Unsigned => "are chained but unsigned, as a running or crashed server leaves them".into(),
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
        let first = breach.event.map(|event| format!(" at event {event}")).unwrap_or_default();
        return text
            + &format!(
                "FAILED{first}: {}.\nKeep the file as it is, and compare it with a copy.\n",
                crate::output::plain(&breach.cause)
            );
    }
    if verdict.shredded {
        text += "  The project was shredded: its contents are gone, and its trail is whole.\n";
    }
    text += "Verified. Not proven:\n";
    if !verdict.signer_checked {
        text += "  - who signed: the signer was not checked (give --signer KEY)\n";
    }
    text += &match verdict.ranges.first().filter(|range| range.proof == Proof::Matched) {
        Some(matched) => format!("  - that nothing after event {} was cut off, or rewritten by the key's holder\n", matched.to),
        None => "  - that the end was not cut off, or the whole rewritten by the key's holder (give --expect with a checkpoint kept elsewhere)\n".into(),
    };
    text + "  - what a server really sent: the record is the recorder's testimony\n"
}
