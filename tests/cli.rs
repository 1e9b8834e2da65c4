//! The command line under bad input, and its settings.

use std::fs;

use crate::support::*;

/// A project that a server has started and left.
async fn started() -> Sakshi {
    let mut sakshi = Sakshi::with(&[]).await;
    sakshi.stop().await;
    sakshi
}

fn with_settings(text: impl AsRef<[u8]>) -> Sakshi {
    let sakshi = Sakshi::new();
    fs::create_dir(sakshi.path("project")).unwrap();
    fs::write(sakshi.path("project/sakshi.toml"), text).unwrap();
    sakshi
}

/// Starts and stops a server, and returns the event that records its start.
async fn start_event(sakshi: &Sakshi, flags: &[&str], variables: &[(&str, &str)]) -> Value {
    let output = sakshi
        .command(&[&["serve"], flags].concat())
        .envs(variables.iter().copied())
        .spawn()
        .unwrap();
    let output = output.wait_with_output().await.unwrap();
    assert!(output.status.success(), "{output:?}");
    sakshi.log(&["--kind", "started"]).await.pop().unwrap()
}

/// The scope and permissions with which a server starts.
async fn terms(sakshi: &Sakshi, flags: &[&str], variables: &[(&str, &str)]) -> (Value, Value) {
    let start = start_event(sakshi, flags, variables).await;
    (
        start["scope"]["include"].clone(),
        start["permissions"]["send_requests"].clone(),
    )
}

#[tokio::test]
async fn a_wrong_argument_is_named_and_changes_nothing() {
    let sakshi = Sakshi::new();
    fs::write(sakshi.path("file"), "").unwrap();
    for (words, named) in [
        ("serve --scoop x", "--scoop"),
        ("serve --http 0 --scope http://", "--scope"),
        ("serve --tools nope", "nope"),
        ("serve --max-rate 0", "--max-rate"),
        ("serve --header x", "--header"),
        ("serve --upstream-ca absent.pem", "absent.pem"),
        ("serve --http what", "--http"),
        ("serve --project file", "not a folder"),
        ("env set a/b", "name"),
        ("env set A value", "command line"),
        ("env set A --secret --origin http://", "http://"),
        ("files get http_1 --out x", "art_"),
        ("log --since never", "--since"),
    ] {
        let said = sakshi.fails(2, &words.split(' ').collect::<Vec<_>>()).await;
        assert!(said.contains(named), "{words}: {said}");
    }
}

#[tokio::test]
async fn a_missing_browser_a_busy_port_and_an_unusable_folder_change_nothing() {
    let sakshi = started().await;
    let taken = Site::start().await.port.to_string();
    for (words, named) in [
        (&["serve", "--browser", "absent"], "no browser at"),
        (&["serve", "--browser", "stderr"], "not a program"),
        (&["serve", "--proxy-port", &taken], &taken),
        (&["serve", "--http", &taken], &taken),
        // Permissions do not stop root, but nobody can make a folder inside a file.
        (&["serve", "--project", "stderr/project"], "stderr/project"),
        (&["verify", "--project", "absent"], "no journal"),
        (&["files", "add", "absent"], "absent"),
    ] {
        let said = sakshi.fails(1, words).await;
        assert!(said.contains(named), "{words:?}: {said}");
    }
}

#[tokio::test]
async fn a_missing_key_is_never_replaced() {
    let sakshi = started().await;
    fs::rename(sakshi.path("project/data.key"), sakshi.path("kept.key")).unwrap();
    for words in [
        &["serve"][..],
        &["env", "set", "A"],
        &["env", "list"],
        &["ca"],
    ] {
        let said = sakshi.fails(1, words).await;
        assert!(
            said.contains("data.key is missing") && said.contains("--key-file"),
            "{said}"
        );
    }
    sakshi.must(&["verify"]).await;
    sakshi.must(&["serve", "--key-file", "kept.key"]).await;
}

#[tokio::test]
async fn a_corrupt_journal_is_left_as_it_is() {
    let sakshi = started().await;
    let whole = fs::read(sakshi.path("project/journal.redb")).unwrap();
    for bytes in [&whole[..whole.len() / 2], b"not a journal", b""] {
        fs::write(sakshi.path("project/journal.redb"), bytes).unwrap();
        for words in [&["serve"][..], &["log"], &["replay"], &["env", "set", "A"]] {
            let said = sakshi.fails(1, words).await;
            assert!(
                said.contains("corrupt") || said.contains("damaged"),
                "{said}"
            );
        }
        assert_eq!(sakshi.cli(&["verify"], "").await.status.code(), Some(1));
    }
}

#[tokio::test]
async fn settings_read_the_same_however_they_were_saved() {
    let text = "# Zoë's\nallow_send_requests = true\nscope = [\"shop.example\"]\n";
    let utf16 = format!("\u{feff}{text}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let saved = [
        format!("\u{feff}{}", text.replace('\n', "\r\n")),
        text.replace(" = ", "\t=").replace('\n', "  \n\n  "),
        text.replace('_', "-")
            .replace("scope", "Scope")
            .trim_end()
            .into(),
        text.replace(['[', ']'], "").replace('"', "'"),
    ];
    for bytes in saved.map(String::into_bytes).into_iter().chain([utf16]) {
        assert_eq!(
            terms(&with_settings(bytes), &[], &[]).await,
            (json!(["shop.example"]), json!(true))
        );
    }
}

#[tokio::test]
async fn a_mistake_in_the_settings_is_named_before_a_project_is_started() {
    for (text, named) in [
        ("scoop = []", "`scoop`"),
        ("headed = 'yes'", "`headed`"),
        ("key_file = 1", "`key_file`"),
        ("key_file = 'elsewhere.key'\nscope = shop.example", "line 2"),
    ] {
        for words in [&["serve"][..], &["env", "set", "A"]] {
            let said = with_settings(text).fails(2, words).await;
            assert!(
                said.contains("sakshi.toml") && said.contains(named),
                "{said}"
            );
        }
    }
}

#[tokio::test]
async fn flags_override_variables_which_override_the_file() {
    let sakshi = with_settings("scope = ['file.example']\nallow_send_requests = true");
    let variables = [
        ("SAKSHI_SCOPE", "a.example,b.example"),
        ("SAKSHI_ALLOW_SEND_REQUESTS", "false"),
    ];
    assert_eq!(
        terms(&sakshi, &[], &variables).await,
        (json!(["a.example", "b.example"]), json!(false))
    );
    let flags = [SEND, "--scope", "flag.example"];
    assert_eq!(
        terms(&sakshi, &flags, &variables).await,
        (json!(["flag.example"]), json!(true))
    );
}

#[tokio::test]
async fn exclusions_of_the_file_the_variable_and_the_flags_all_apply() {
    let sakshi = with_settings("exclude = 'file.example'");
    let variables = [("SAKSHI_EXCLUDE", "a.example,b.example")];
    let flags = ["--exclude", "flag.example", "--exclude", "a.example"];
    let start = start_event(&sakshi, &flags, &variables).await;
    assert_eq!(
        start["scope"]["exclude"],
        json!(["file.example", "a.example", "b.example", "flag.example"])
    );
    let start = start_event(&sakshi, &[], &variables).await;
    assert_eq!(
        start["scope"]["exclude"],
        json!(["file.example", "a.example", "b.example"])
    );
}

#[tokio::test]
async fn doctor_help_and_completions_make_no_project() {
    let sakshi = Sakshi::new();
    let report = sakshi.must(&["doctor"]).await;
    assert!(
        ["claude mcp add", "codex mcp add", "Cursor", "VS Code"]
            .iter()
            .all(|line| report.contains(line))
    );
    let ill = sakshi
        .cli(&["doctor", "--json", "--browser", "absent"], "")
        .await;
    let checks = &serde_json::from_slice::<Value>(&ill.stdout).unwrap()["checks"];
    assert_eq!(
        (ill.status.code(), &checks[0]["name"], &checks[0]["ok"]),
        (Some(1), &json!("browser"), &json!(false))
    );
    for shell in ["bash", "zsh", "fish"] {
        assert!(
            sakshi
                .must(&["completions", shell])
                .await
                .contains("allow-send-requests")
        );
    }
    for help in [
        sakshi.must(&["--help"]).await,
        sakshi.must(&["serve", "--help"]).await,
    ] {
        let examples = help
            .split_once("Examples:")
            .unwrap()
            .1
            .lines()
            .filter_map(|line| line.strip_prefix("  sakshi "));
        for example in examples {
            let words = example
                .split(' ')
                .take_while(|word| *word != ">")
                .chain(["--help"]);
            sakshi.must(&words.collect::<Vec<_>>()).await;
        }
    }
    assert!(!sakshi.path("project").exists() && !sakshi.path("home").exists());
}
