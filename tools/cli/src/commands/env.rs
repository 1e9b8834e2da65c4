//! `sakshi env`

use std::io::{IsTerminal, Read};

use sakshi_engine::control::{SetVariable, StoredVariable};
use sakshi_journal::model::Variable;

use crate::{
    error::{CliError, Result},
    output::{Format, escape_controls},
    workspace::Workspace,
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Set a variable from a prompt or from stdin; a value on the command line would show in
    /// process lists
    Set {
        name: String,
        /// Mask it everywhere, and let the agent use it only by id
        #[arg(long)]
        secret: bool,
        /// Where the secret may be typed or sent [default: anywhere in scope]
        #[arg(long, value_name = "ORIGIN", requires = "secret")]
        origin: Vec<String>,
        /// Let the secret go into fields other than password fields
        #[arg(long, requires = "secret")]
        any_field: bool,
        #[arg(hide = true)]
        value: Vec<String>,
        #[command(flatten)]
        format: Format,
    },
    /// List the variables, without the secret values
    List(Format),
}

pub async fn run(workspace: &Workspace, command: Command) -> Result {
    match command {
        Command::Set { name, value, .. } if !value.is_empty() || name.contains('=') => {
            Err(CliError::usage(
                "The value does not go on the command line, where other users and the \
                 shell's history would see it.",
                "Give only the name, then type the value or pipe it in.",
            ))
        }
        Command::Set {
            name,
            secret,
            origin: origins,
            any_field,
            format,
            ..
        } => {
            let variable = Variable {
                value: read_value(&name, secret)?,
                name: name.clone(),
                origins,
                any_field,
            };
            sakshi_engine::check_variable(&variable, secret)?;
            let StoredVariable { id, warning } =
                workspace.write(SetVariable { variable, secret }).await?;
            if let Some(warning) = &warning {
                eprintln!("warning: {warning}");
            }
            format.show(
                &serde_json::json!({"id": id, "name": name, "secret": secret, "warning": warning}),
                || format!("{id} {name}\n"),
            )
        }
        Command::List(format) => {
            let variables = if workspace.has_journal() {
                workspace.read()?.variables()?
            } else {
                Vec::new()
            };
            let line = |variable: &serde_json::Value| {
                let text =
                    |field: &str| escape_controls(variable[field].as_str().unwrap_or("(secret)"));
                format!(
                    "{:<10} {:<24} {}\n",
                    text("id"),
                    text("name"),
                    text("value")
                )
            };
            format.show(&variables, || variables.iter().map(line).collect())
        }
    }
}

fn read_value(name: &str, secret: bool) -> Result<String> {
    let unreadable = |cause| {
        CliError::usage(
            format!("The value cannot be read: {cause}."),
            "Give it as UTF-8 text.",
        )
    };
    let stdin = std::io::stdin();
    let mut value = String::new();
    if stdin.is_terminal() && secret {
        return rpassword::prompt_password(format!("{}: ", escape_controls(name)))
            .map_err(unreadable);
    } else if stdin.is_terminal() {
        eprint!("{}: ", escape_controls(name));
        stdin.read_line(&mut value).map_err(unreadable)?;
    } else {
        stdin
            .take(1 << 20)
            .read_to_string(&mut value)
            .map_err(unreadable)?;
    }
    let value = value.strip_prefix('\u{feff}').unwrap_or(&value);
    Ok(value
        .strip_suffix("\r\n")
        .or(value.strip_suffix('\n'))
        .unwrap_or(value)
        .into())
}
