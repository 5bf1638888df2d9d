//! Set-up: `init`, `shakedown.toml`, `--server` and completions.

use crate::common::notes::{checkout, checkout_with, edited, fixture, server};
use crate::common::{PYTHON, Scratch};
use serde_json::json;

/// A checkout whose `find_notes` works only with the example of the golden settings.
fn picky_checkout() -> Scratch {
    checkout_with(|offer| {
        offer["tools"][1]["needs"] = json!({"query": "café au lait"});
        offer["tools"][1]["reply"] = "$GREETING".into();
    })
}

/// One text as editors and shells save it.
fn saved_forms(text: &str) -> [Vec<u8>; 4] {
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let utf16 = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    [text.into(), text.trim_end().into(), windows.into(), utf16]
}

#[apply(trial)]
fn settings_of_format_1_decide_a_run_however_they_are_saved() {
    for saved in saved_forms(&fixture("formats/shakedown-1.toml")) {
        let scratch = picky_checkout();
        scratch.write("shakedown.toml", saved);
        let run = scratch.run("fuzz", &[]);
        run.expect_verdict("PASS", 0)
            .expect_gap("delete_note was not called: among the tools to skip");
        let report = &run.report;
        assert_eq!(
            (
                &report["seed"],
                &report["stats"]["cases"],
                &report["gate"]["fail_on"]
            ),
            (&json!(7), &json!(40), &json!("high"))
        );
        assert_ne!(report["stats"]["tools"]["find_notes"]["succeeded"], 0);
        assert_eq!(scratch.read("setup.log"), "once\n");
        let starts = report["stats"]["restarts"].as_u64().unwrap() + 1;
        assert_eq!(scratch.read("reset.log").lines().count() as u64, starts);
    }
}

#[apply(trial)]
fn flags_override_settings_whose_paths_start_at_their_file() {
    let (project, elsewhere) = (picky_checkout(), Scratch::new());
    let file = project.write("shakedown.toml", fixture("formats/shakedown-1.toml"));
    let flags = format!("--config {} --out shakedown-out", file.display());
    let run = elsewhere.run(
        &format!("fuzz {flags} --seed 3 --cases 55 --skip-tools add_*"),
        &[],
    );
    assert_eq!(
        (&run.report["seed"], &run.report["stats"]["cases"]),
        (&json!(3), &json!(55))
    );
    assert_eq!(run.report["stats"]["tools"]["add_note"]["calls"], 0);
    assert_ne!(run.report["stats"]["tools"]["delete_note"]["calls"], 0);
    let run = elsewhere.run(&format!("qa {flags}"), &[]);
    assert!(run.expect_verdict("PASS", 0).parity("metadata")[0].contains("offer.json:"));
    assert!(
        elsewhere
            .read("shakedown-out/transcript.jsonl")
            .contains("good morning")
    );
    project
        .run("fuzz --no-config", &[])
        .expect_status(2)
        .expect_words("no server was named");
    project
        .run("fuzz python server.py", &[])
        .expect_status(2)
        .expect_words("goes after `--`");
}

#[apply(trial)]
fn a_mistake_is_named_with_its_line_and_what_was_probably_meant() {
    for (settings, words) in [
        (
            "[target]\n\ntimout = '1s'",
            "shakedown.toml:3: unknown key `timout`; did you mean `timeout`?",
        ),
        (
            "[target]\nstart_timeout = '1s'",
            "did you mean `start-timeout`?",
        ),
        (
            "# Mine\n[taget]",
            "shakedown.toml:2: unknown key `taget`; did you mean `target`?",
        ),
        (
            "[gate]\nfail-on = 'hihg'",
            "shakedown.toml:2: unknown value `hihg`; did you mean `high`?",
        ),
        ("[fuzz]\ntime = 60", "write it as 500ms, 10s, 5m or 8h"),
        (
            "[rules]\nserver-exit = { severity = 'low', reason = 'x' }",
            "did you mean `server-exits`?",
        ),
        (
            "[rules.server-exits]\nseverity = 'low'",
            "shakedown.toml:1: missing field `reason`",
        ),
        (
            "[rules.server-exits]\nseverity = 'low'\nreason = ' '",
            "shakedown.toml:3: the reason is blank",
        ),
        (
            "format = 2\nnew-key = 1",
            "has format 2, and this version reads 1",
        ),
        (
            "[target]\nenv = 'TOKEN=open-sesame'",
            "shakedown.toml:2: found a string, expected a list",
        ),
        ("[target]\nenv = [\"TOKEN=open-sesame]", "shakedown.toml:2:"),
        ("[target]\nsetup = 'echo no disk; false'", "no disk"),
        ("[target]\nreset = 'false'", "the reset command failed"),
    ] {
        let scratch = checkout();
        scratch.write("shakedown.toml", settings);
        let run = scratch.run("fuzz --cases 5", &server());
        assert!(
            !run.expect_status(2)
                .expect_words(words)
                .stderr
                .contains("sesame")
        );
    }
}

#[apply(trial)]
fn init_writes_settings_that_run_and_never_overwrites() {
    let scratch = checkout();
    scratch.run("init", &server()).expect_status(0);
    scratch.run("qa --tools *", &[]).expect_verdict("PASS", 0);
    let written = scratch.read("shakedown.toml");
    scratch
        .run("init", &["other".into()])
        .expect_status(2)
        .expect_words("already there");
    assert_eq!(scratch.read("shakedown.toml"), written);

    // Every example in it is a setting that is understood: the run gets as far as the baseline.
    let uncommented = edited(&written, "# server =", "## server =").replace("\n# ", "\n");
    scratch.write("shakedown.toml", uncommented);
    scratch
        .run("fuzz", &[])
        .expect_status(2)
        .expect_words("cannot read shakedown-baseline.toml");
}

#[apply(trial)]
fn init_keeps_what_the_server_needs_but_no_credential() {
    let scratch = Scratch::new();
    let flags = "init --secret API_KEY --env REGION=north --env DB_PASSWORD=b7Kq92xLmW4v --service store --service-port 7001";
    scratch
        .run(flags, &["false".into()])
        .expect_status(0)
        .expect_words("did not start");
    let written = scratch.read("shakedown.toml");
    let settings = [
        r#"env = ["REGION=north", "DB_PASSWORD"]"#,
        r#"secret = ["API_KEY"]"#,
        r#"service = ["store"]"#,
        "service-port = [7001]",
    ];
    for setting in settings {
        assert!(written.lines().any(|line| line == setting), "{setting}");
    }
}

#[apply(trial)]
fn init_takes_a_url_that_holds_no_credential() {
    let scratch = Scratch::new();
    scratch
        .run("init --url http://me:b7Kq92xLmW4v@127.0.0.1:9/mcp", &[])
        .expect_status(2)
        .expect_words("holds a credential");
    scratch
        .run("init --url http://127.0.0.1:9/mcp", &[])
        .expect_status(0);
    let written = scratch.read("shakedown.toml");
    assert!(written.contains("\nurl = \"http://127.0.0.1:9/mcp\"\n"));
}

#[apply(trial)]
fn init_takes_the_program_from_the_package_and_leaves_the_install_to_be_confirmed() {
    let scratch = Scratch::new();
    scratch.write("package.json", fixture("npm/package.json"));
    scratch.run("init", &[]).expect_status(0);
    let written = scratch.read("shakedown.toml");
    assert!(
        written.contains("\ncommand = [\"node\", \"server.js\"]\n")
            && written.contains("\n# install = \"npm install -g .\"\n")
    );
}

#[apply(trial)]
fn a_server_comes_from_the_configs_in_the_home_folder() {
    let (home, project) = (Scratch::new(), checkout());
    let folder = project.path("").canonicalize().unwrap();
    let script = "../${workspaceFolderBasename}/server.py";
    let servers =
        |name: &str| json!({"mcpServers": {name: {"command": *PYTHON, "args": [script]}}});
    let mut claude = servers("everywhere");
    claude["projects"] =
        json!({folder.to_str().unwrap(): servers("here"), "/other": servers("there")});
    home.write(".claude.json", claude.to_string());
    home.write(".cursor/mcp.json", servers("cursor").to_string());
    for (name, status) in [("everywhere", 0), ("here", 0), ("cursor", 0), ("there", 2)] {
        let mut command =
            project.command(&format!("fuzz --cases 20 --tools * --server {name}"), &[]);
        command.env("HOME", home.path(""));
        project
            .finish(command.output().unwrap())
            .expect_status(status);
    }
}

#[apply(trial)]
fn a_server_comes_from_each_clients_config_however_it_is_saved() {
    let entry = |script: &str, greeting: &str| json!({"notes": {"command": *PYTHON, "args": [script], "env": {"DOOR_KEY": greeting}}});
    let vs_code = format!(
        "{{\n// Mine\n\"servers\": {:#}, /* none */ \"inputs\": [],\n}}\n",
        entry("${workspaceFolder}/server.py", "${env:MINE}")
    );
    let configs = [
        (
            ".mcp.json",
            format!(
                "{:#}\n",
                json!({"mcpServers": entry("${UNSET:-server.py}", "${MINE}")})
            ),
        ),
        (".vscode/mcp.json", vs_code),
        (
            if cfg!(target_os = "macos") {
                "Library/Application Support/Claude/claude_desktop_config.json"
            } else {
                ".config/Claude/claude_desktop_config.json"
            },
            json!({"mcpServers": entry("server.py", "open-sesame")}).to_string(),
        ),
    ];
    for (file, text) in configs {
        for saved in saved_forms(&text) {
            let scratch = checkout_with(|offer| offer["tools"][1]["reply"] = "$DOOR_KEY".into());
            scratch.write(file, saved);
            let mut command = scratch.command("qa --server notes", &[]);
            command
                .env("MINE", "open-sesame")
                .env("HOME", scratch.path(""))
                .env_remove("XDG_CONFIG_HOME");
            scratch
                .finish(command.output().unwrap())
                .expect_verdict("PASS", 0);
            let transcript = scratch.read("shakedown-out/transcript.jsonl");
            assert!(transcript.contains("${DOOR_KEY}") && !transcript.contains("sesame"));
        }
    }
}

#[apply(trial)]
fn a_server_that_cannot_be_taken_says_why() {
    let scratch = checkout();
    let entry = json!({"command": *PYTHON, "args": ["server.py"], "env": {"KEY": "${input:key}"}});
    scratch.write(
        "mine.json",
        json!({"servers": {"notes": entry, "empty": {}}}).to_string(),
    );
    let run = |flags: &str| {
        scratch.run(
            &format!("fuzz --cases 20 --mcp-config mine.json {flags}"),
            &[],
        )
    };
    run("--server note")
        .expect_status(2)
        .expect_words("did you mean notes?");
    run("--server empty")
        .expect_status(2)
        .expect_words("neither a command nor a url");
    run("--server notes")
        .expect_status(2)
        .expect_words("give the value with --env");
    run("--server notes --env KEY=1").expect_status(0);
}

#[apply(trial)]
fn the_replay_command_of_a_finding_works_as_printed() {
    let scratch = checkout_with(|offer| offer["tools"][1]["exits"] = true.into());
    scratch.write(
        ".mcp.json",
        json!({"mcpServers": {"notes": {"command": *PYTHON, "args": ["server.py"]}}}).to_string(),
    );
    let run = scratch.run("qa --server notes", &[]);
    let replay = run.only_finding()["replay"]
        .as_str()
        .unwrap()
        .strip_prefix("shakedown ")
        .unwrap();
    scratch.run(replay, &[]).expect_status(1);
}

#[apply(trial)]
fn completions_know_the_verbs_and_their_flags() {
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        Scratch::new()
            .run(&format!("completions {shell}"), &[])
            .expect_status(0)
            .expect_words("qa")
            .expect_words("fail-on");
    }
}
