//! Each rule of the release check fires on a checkout that breaks it. The other `qa` tests have the sound ones.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::common::Scratch;
use crate::common::notes::{checkout, checkout_with, edited, fixture};

pub struct ReleaseFault {
    /// The rule.
    pub name: &'static str,
    flags: &'static str,
    /// A file to add to the checkout, and its text.
    file: fn() -> (&'static str, String),
}

fn docs(old: &str, new: &str) -> (&'static str, String) {
    ("README.md", edited(&fixture("docs/list.md"), old, new))
}

fn source(old: &str, new: &str) -> (&'static str, String) {
    (
        "notes.py",
        edited(&fixture("source/decorators.py"), old, new),
    )
}

fn settings(line: &str) -> (&'static str, String) {
    ("shakedown.toml", format!("[qa]\n{line}"))
}

pub const RELEASE_FAULTS: &[ReleaseFault] = &[
    ReleaseFault {
        name: "parity-registered-runs",
        flags: "--source notes.py",
        file: || {
            source(
                "mcp.add_tool(",
                "mcp.add_tool(delete_note, name='erase_note')\nmcp.add_tool(",
            )
        },
    },
    ReleaseFault {
        name: "parity-descriptions",
        flags: "--source notes.py",
        file: || source("notes by a word", "old notes"),
    },
    ReleaseFault {
        name: "parity-running-published",
        flags: "",
        file: || {
            let page = fixture("docs/table.md");
            let lines = page.lines().filter(|line| !line.contains("find_notes"));
            ("README.md", lines.collect::<Vec<_>>().join("\n"))
        },
    },
    ReleaseFault {
        name: "parity-published-runs",
        flags: "",
        file: || docs("notes://index", "notes://all"),
    },
    ReleaseFault {
        name: "parity-arguments",
        flags: "",
        file: || docs("`query`", "`word`"),
    },
    ReleaseFault {
        name: "parity-versions",
        flags: "",
        file: || settings("revisions = ['2024-11-05']"),
    },
    ReleaseFault {
        name: "derived-files-fresh",
        flags: "",
        file: || settings("regenerate = 'echo >> offer.json'"),
    },
    ReleaseFault {
        name: "install-works",
        flags: "",
        file: || settings("install = 'false'"),
    },
];

for_each_row!(RELEASE_FAULTS, fires);

fn fires(fault: &ReleaseFault) {
    let (scratch, (name, text)) = (checkout(), (fault.file)());
    scratch.write(name, text);
    assert_eq!(scratch.qa(fault.flags).only_finding()["check"], fault.name);
}

/// A rule that takes several files, or another server, to break.
pub struct Drift {
    pub name: &'static str,
    rule: &'static str,
    /// The checkout, with the drift or without it.
    checkout: fn(bool) -> Scratch,
    evidence: &'static str,
}

fn either<T>(has_drifted: bool, wrong: T, right: T) -> T {
    if has_drifted { wrong } else { right }
}

fn with_files(scratch: Scratch, files: &[(&str, String)]) -> Scratch {
    for (name, text) in files {
        scratch.write(name, text);
    }
    scratch
}

/// `find_notes` has an argument with choices and a default, of which the docs say `words`.
fn with_order(words: &str) -> Scratch {
    let scratch = checkout_with(|offer| {
        offer["tools"][1]["inputSchema"]["properties"]["order"] =
            json!({"type": "string", "enum": ["newest", "oldest", "title"], "default": "newest"});
    });
    let inputs = format!("Inputs:\n    - `query` (string)\n    - `order` (string): {words}");
    let page = docs("Input: `query` (string), such as `milk`", &inputs);
    with_files(scratch, &[page])
}

fn with_package(scratch: Scratch, package: Value, source: &str) -> Scratch {
    let files = [
        ("package.json", package.to_string()),
        ("src/index.js", source.into()),
    ];
    with_files(scratch, &files)
}

fn with_view(named: &str, kind: &str) -> Scratch {
    checkout_with(|offer| {
        offer["tools"][1]["_meta"] = json!({"ui": {"resourceUri": named}});
        let view = json!({"uri": "ui://notes/list", "name": "list", "content": {"mimeType": kind}});
        offer["resources"].as_array_mut().unwrap().push(view);
    })
}

fn with_skill(served: &str) -> Scratch {
    let (uri, text) = (
        "skill://tidy/SKILL.md",
        "---\nname: tidy\ndescription: Tidy the notes\n---\n",
    );
    checkout_with(|offer| {
        let digest = format!("sha256:{}", hex::encode(Sha256::digest(text)));
        offer["skills"] = json!([{
            "uri": uri,
            "frontmatter": {"name": "tidy", "description": "Tidy the notes"},
            "resources": [{"uri": uri, "digest": digest, "size": text.len()}],
        }]);
        let file =
            json!({"uri": uri, "name": "tidy", "content": {"text": text.to_owned() + served}});
        offer["resources"].as_array_mut().unwrap().push(file);
    })
}

const APP: &str = "text/html;profile=mcp-app";

pub const DRIFTS: &[Drift] = &[
    Drift {
        name: "default",
        rule: "parity-values",
        checkout: |it| with_order(either(it, "Default: `oldest`", "Default: `newest`")),
        evidence: "the default of order is oldest in the docs, and newest",
    },
    Drift {
        name: "choice",
        rule: "parity-values",
        checkout: |it| {
            with_order(&format!(
                "`newest`, `oldest` or `{}`",
                either(it, "name", "title")
            ))
        },
        evidence: "order can be name in the docs",
    },
    Drift {
        name: "variable",
        rule: "parity-variables",
        checkout: |it| {
            let source = format!(
                "open(process.env.{});",
                either(it, "NOTES_DIR", "NOTES_FOLDER")
            );
            let scratch = with_package(checkout(), json!({"name": "notes"}), &source);
            with_files(scratch, &[docs("Set", "Set")])
        },
        evidence: "the source reads NOTES_DIR",
    },
    Drift {
        name: "prompt",
        rule: "parity-published-runs",
        checkout: |it| {
            let page = docs("**summarize**", either(it, "**digest**", "**summarize**"));
            with_files(checkout(), &[page])
        },
        evidence: "digest",
    },
    Drift {
        name: "server-version",
        rule: "parity-versions",
        checkout: |it| {
            let package = json!({"name": "notes", "version": either(it, "1.3.0", "1.2.0")});
            let scratch = checkout_with(|offer| offer["version"] = "1.2.0".into());
            with_package(scratch, package, "const info = { version: '1.2.0' };")
        },
        evidence: "serverInfo: 1.2.0",
    },
    Drift {
        name: "registry-name",
        rule: "registry-owner-named",
        checkout: |it| {
            let name = "invalid.example/notes";
            let package = json!({"name": "notes", "mcpName": either(it, None, Some(name))});
            let entry =
                json!({"name": name, "packages": [{"registryType": "npm", "identifier": "notes"}]});
            with_files(
                with_package(checkout(), package, ""),
                &[("server.json", entry.to_string())],
            )
        },
        evidence: "mcpName",
    },
    Drift {
        name: "view-missing",
        rule: "app-resource-served",
        checkout: |it| with_view(either(it, "ui://notes/all", "ui://notes/list"), APP),
        evidence: "resources/read gives",
    },
    Drift {
        name: "view-type",
        rule: "app-resource-served",
        checkout: |it| with_view("ui://notes/list", either(it, "text/html", APP)),
        evidence: "but got: text/html",
    },
    Drift {
        name: "skill-digest",
        rule: "skill-served",
        checkout: |it| with_skill(either(it, "One more step.", "")),
        evidence: "and its entry says",
    },
];

pub fn drifted_rules() -> impl Iterator<Item = &'static str> {
    DRIFTS.iter().map(|drift| drift.rule)
}

for_each_row!(DRIFTS, is_told_from_its_twin);

fn is_told_from_its_twin(drift: &Drift) {
    let run = (drift.checkout)(true).qa("");
    let finding = run.findings().iter().find(|it| it["check"] == drift.rule);
    let finding = finding.expect(&run.stdout).to_string();
    assert!(finding.contains(drift.evidence), "{finding}");
    let sound = (drift.checkout)(false).qa("");
    assert!(sound.findings().is_empty(), "{}", sound.stdout);
}
