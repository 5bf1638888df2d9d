//! The text of an exported program. Whatever came from a server or a user is in it only as ASCII JSON.

use std::fmt::Write;

use serde_json::Value;

use super::ExportPlan;
use crate::corpus::Reproducer;

#[derive(Clone, Copy, PartialEq)]
pub enum Language {
    Script,
    Pytest,
    Node,
    /// The test for Node, in a file that a type checker would read.
    TypeScript,
    Rust,
}

const ABOUT: &str = "It starts the server with no sandbox, sends the steps of PLAN, and fails while the fault is there.
Set MCP_SERVER to start the server with another command.";

const SCRIPT_END: &str = r#"

if __name__ == "__main__":
    import sys

    try:
        shown = fault(sys.argv[2:] if sys.argv[1:2] == ["--"] else sys.argv[1:])
    except OSError as error:
        print(f"cannot start the server: {error}", file=sys.stderr)
        sys.exit(2)
    print(f"{PLAN['finding']} FAILS: {shown}" if shown else f"{PLAN['finding']} passes")
    sys.exit(1 if shown else 0)
"#;

/// A program that needs only its language's standard library and, in Rust, serde_json.
pub fn standalone(plan: &ExportPlan, language: Language) -> String {
    let name = identifier(plan.0["finding"].as_str().unwrap_or_default());
    let data = laid_out(plan);
    let fill = |runner: &str, line: &str, filled: String| {
        runner.replace("\r\n", "\n").replacen(line, &filled, 1)
    };
    let python = || {
        let filled = format!("PLAN: Json = json.loads(r'''{data}''')");
        fill(
            &python_runner(plan.0.contains_key("url")),
            "PLAN: Json = {}",
            filled,
        )
    };
    match language {
        Language::Script => format!(
            "#!/usr/bin/env python3\n{}\n{}{SCRIPT_END}",
            heading(
                language,
                &name,
                &format!(
                    "{ABOUT}\nArguments name another too. The exit status is 1 for the fault, and 0 without it."
                )
            ),
            python()
        ),
        Language::Pytest => format!(
            "{}\n{}\n\ndef test_{name}() -> None:\n    shown = fault([])\n    assert shown is None, shown\n",
            heading(language, &name, ABOUT),
            python()
        ),
        Language::Node | Language::TypeScript => {
            let runner = fill(
                include_str!("runners/node.mjs"),
                "const PLAN = {};",
                format!("const PLAN = {data};"),
            );
            format!("{}\n{runner}", heading(language, &name, ABOUT))
        }
        Language::Rust => {
            let filled = format!("const PLAN_TEXT: &str = r#\"{data}\"#;");
            format!(
                "{}\n{}\n#[test]\nfn {name}() {{\n    (0..count(&PLAN[\"tries\"])).for_each(|_| play());\n}}\n",
                heading(
                    language,
                    &name,
                    &format!("{ABOUT}\nIt needs serde_json: cargo add --dev serde_json")
                ),
                fill(
                    include_str!("runners/rust.rs"),
                    "const PLAN_TEXT: &str = \"{}\";",
                    filled
                )
            )
        }
    }
}

/// Leaves out what stands between the marks for HTTP, unless it is needed.
fn python_runner(speaks_http: bool) -> String {
    let mut is_for_http = false;
    let lines = include_str!("runners/python.py").lines().filter(|line| {
        let is_mark = line.trim().starts_with("# http:");
        is_for_http ^= is_mark;
        !is_mark && (speaks_http || !is_for_http)
    });
    let text: String = lines.flat_map(|line| [line, "\n"]).collect();
    text.replace("\n\n\n\n\n", "\n\n\n")
}

/// A test that hands the reproducer to `shakedown replay`, and so has the sandbox and every oracle.
pub fn delegating(
    reproducer: &Reproducer,
    id: &str,
    flags: &[String],
    command: &[String],
    language: Language,
) -> String {
    let name = identifier(id);
    let about = "It runs `shakedown replay`, and fails while the fault is there. Set SHAKEDOWN if that program\n\
                 is not on PATH, and MCP_SERVER to start the server with another command.";
    let heading = heading(language, &name, about);
    let file = ascii(&reproducer.to_text());
    let (flags_json, command_json) = (
        ascii(&Value::from(flags).to_string()),
        ascii(&Value::from(command).to_string()),
    );
    match language {
        Language::Script | Language::Pytest => format!(
            r#"{heading}
import os
import shlex
import subprocess
from pathlib import Path

REPRODUCER = r'''{file}'''
FLAGS = {flags_json}
COMMAND = {command_json}


def test_{name}(tmp_path: Path) -> None:
    file = tmp_path / "reproducer.json"
    file.write_text(REPRODUCER)
    command = shlex.split(os.environ.get("MCP_SERVER", "")) or COMMAND
    words = [os.environ.get("SHAKEDOWN", "shakedown"), "replay", str(file), *FLAGS, "--", *command]
    run = subprocess.run(words, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stdout + run.stderr
"#
        ),
        Language::Node | Language::TypeScript => format!(
            r#"{heading}
import assert from "node:assert/strict";
import {{ spawnSync }} from "node:child_process";
import {{ mkdtempSync, rmSync, writeFileSync }} from "node:fs";
import {{ tmpdir }} from "node:os";
import {{ join }} from "node:path";
import {{ test }} from "node:test";

const REPRODUCER = String.raw`{file}`;
const FLAGS = {flags_json};
const COMMAND = {command_json};

test("{name}", () => {{
  const folder = mkdtempSync(join(tmpdir(), "reproducer-"));
  const file = join(folder, "reproducer.json");
  writeFileSync(file, REPRODUCER);
  const words = ["replay", file, ...FLAGS, "--", ...(process.env.MCP_SERVER?.match(/\S+/g) ?? COMMAND)];
  const run = spawnSync(process.env.SHAKEDOWN ?? "shakedown", words, {{ encoding: "utf8" }});
  rmSync(folder, {{ recursive: true }});
  assert.equal(run.status, 0, run.error ?? run.stdout + run.stderr);
}});
"#
        ),
        Language::Rust => format!(
            r##"{heading}
use std::process::{{self, Command}};
use std::{{env, fs}};

const REPRODUCER: &str = r#"{file}"#;
const FLAGS: &[&str] = &{flags:?};
const COMMAND: &[&str] = &{command:?};

#[test]
fn {name}() {{
    let file = env::temp_dir().join(format!("{name}-{{}}.json", process::id()));
    fs::write(&file, REPRODUCER).unwrap();
    let given = env::var("MCP_SERVER").ok();
    let command = given.as_ref().map_or(COMMAND.to_vec(), |line| line.split_whitespace().collect());
    let mut replay = Command::new(env::var_os("SHAKEDOWN").unwrap_or("shakedown".into()));
    let run = replay.arg("replay").arg(&file).args(FLAGS).arg("--").args(command).output();
    fs::remove_file(&file).unwrap();
    let run = run.expect("cannot run shakedown");
    assert!(run.status.success(), "{{}}", String::from_utf8_lossy(&[run.stdout, run.stderr].concat()));
}}
"##
        ),
    }
}

fn heading(language: Language, name: &str, about: &str) -> String {
    let text = format!("The MCP finding {name}, as exported by Shakedown.\n\n{about}");
    let commented = |mark: &str| {
        let lines = text
            .lines()
            .map(|line| format!("{mark} {line}").trim_end().to_owned() + "\n");
        lines.collect::<String>()
    };
    match language {
        Language::Script | Language::Pytest => format!("\"\"\"{text}\n\"\"\"\n"),
        Language::Node => commented("//"),
        Language::TypeScript => format!("// @ts-nocheck\n{}", commented("//")),
        Language::Rust => commented("//!"),
    }
}

fn identifier(id: &str) -> String {
    let name = id
        .replace(|letter: char| !letter.is_ascii_alphanumeric(), "_")
        .to_lowercase();
    if name.starts_with(char::is_alphabetic) && name.contains('_') {
        name
    } else {
        format!("finding_{name}")
    }
}

/// A line for each member, and for each step.
fn laid_out(plan: &ExportPlan) -> String {
    let member = |(name, value): (&String, &Value)| match value {
        Value::Array(items) if items.iter().any(|item| !item.is_string()) => {
            let lines: Vec<_> = items.iter().map(|item| format!("    {item}")).collect();
            format!("  \"{name}\": [\n{}\n  ]", lines.join(",\n"))
        }
        _ => format!("  \"{name}\": {value}"),
    };
    ascii(&format!(
        "{{\n{}\n}}",
        plan.0.iter().map(member).collect::<Vec<_>>().join(",\n")
    ))
}

/// JSON with every character escaped that could end a literal in one of the languages. All such stand in strings.
fn ascii(json: &str) -> String {
    let (mut out, mut before) = (String::with_capacity(json.len()), ' ');
    for letter in json.chars() {
        let is_plain =
            (letter.is_ascii_graphic() && !"'#`".contains(letter)) || " \n".contains(letter);
        if is_plain && (before, letter) != ('$', '{') {
            out.push(letter);
        } else {
            for unit in letter.encode_utf16(&mut [0; 2]) {
                let _ = write!(out, "\\u{unit:04x}");
            }
        }
        before = letter;
    }
    out
}
