//! One cause is one finding, at the line where it happens, with every tool that shows it.

use serde_json::{Value, json};

use crate::common::upstream::case_of;
use crate::common::{PYTHON, Run, Scratch, in_repository, needs};

const KEY: &str = "--env DOCK_KEY=q81mz07xw4";

/// Two tools share each helper. A comment marks the line of each fault.
const IN_PYTHON: &str = r#"
import os, subprocess, sys, traceback, urllib.request
from text_tools import say, serve, TOOLS

def ask(path):
    address = f"http://dock.invalid{path}"
    try:
        return say(urllib.request.urlopen(address).read().decode())  # request
    except (OSError, ValueError):
        return say("no answer", True)

def search(text):
    return ask(f"/all?q={text}")  # query

def fail(text):
    address = f"http://dock.invalid/?key={os.environ['DOCK_KEY']}"
    print(f"asking {address}", file=sys.stderr)
    return say(f"cannot reach {address}", True)  # secret

def explain(text):
    try:
        raise (KeyError if text == "a" else OSError)(text)
    except Exception:
        return say(traceback.format_exc(), True)  # trace

def save(text):
    with open(os.path.join("notes", text), "w"):  # file
        return say("saved")

def count(text):
    subprocess.run("echo " + text, shell=True, capture_output=True)  # shell
    return say("counted")

def chat(text):
    print("chatting", flush=True)  # stdout
    return say("said")

handlers = dict(request=lambda text: ask(f"/boats/{text}/ropes"), query=search, secret=fail, trace=explain, file=save, shell=count, stdout=chat)
TOOLS.update({f"{name}_{twin}": handler for name, handler in handlers.items() for twin in "ab"})
serve()
"#;

const IN_JAVASCRIPT: &str = r#"
import { execSync } from "node:child_process";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { z } from "zod";
const say = (text, isError = false) => ({ content: [{ type: "text", text }], isError });
async function ask(path) {
  const address = `http://dock.invalid${path}`;
  const answer = await fetch(address); // request
  return say(await answer.text());
}
const handlers = {
  request: (text) => ask(`/boats/${text}/ropes`),
  query: (text) => ask(`/all?q=${text}`), // query
  secret() {
    const address = `http://dock.invalid/?key=${process.env.DOCK_KEY}`;
    console.error(`asking ${address}`);
    return say(`cannot reach ${address}`, true); // secret
  },
  trace(text) {
    try {
      if (text === "a") throw new RangeError("denied");
      throw new Error("broken");
    } catch (error) {
      return say(error.stack, true); // trace
    }
  },
  async file(text) {
    await writeFile(join("notes", text), ""); // file
    return say("saved");
  },
  shell: (text) => say(execSync("echo " + text).length ? "counted" : "none"), // shell
  stdout() {
    console.log("chatting"); // stdout
    return say("said");
  },
};
const server = new McpServer({ name: "dock", version: "1" });
for (const [name, handler] of Object.entries(handlers))
  for (const twin of "ab") server.registerTool(`${name}_${twin}`, { inputSchema: { text: z.string() } }, ({ text }) => handler(text));
await server.connect(new StdioServerTransport());
"#;

/// The texts that set off the fault of this name, in the tool of this twin.
fn texts(name: &str, twin: &str) -> Vec<Value> {
    let in_folder =
        |before: &str, after: &str| json!({"$join": [before, {"$canary": "folder"}, after]});
    match name {
        "request" => vec![json!("canary-stays"), json!("../canary-climbs")],
        "query" => vec![json!("a?b&canary-added=1")],
        "file" => vec![in_folder(&"/..".repeat(16)[1..], "/canary.txt")],
        "shell" => vec![in_folder("canary; : >", "/shell.canary")],
        _ => vec![json!(twin)],
    }
}

const FAULTS: [&str; 7] = [
    "request", "query", "secret", "trace", "file", "shell", "stdout",
];

fn play(scratch: &Scratch, server: &[String], twins: &[&str], flags: &str) -> Run {
    scratch.write("notes/kept", "");
    for (name, twin) in FAULTS
        .iter()
        .flat_map(|name| twins.iter().map(move |twin| (name, twin)))
    {
        let call = |text| {
            let tool = format!("{name}_{twin}");
            json!({"call": tool, "arguments": {"text": text}, "upstream": [{"text": "fine"}]})
        };
        let steps = texts(name, twin).into_iter().map(call).collect();
        scratch.write(
            &format!("corpus/{name}_{twin}.json"),
            case_of(steps).to_string(),
        );
    }
    let arguments = format!("fuzz --seed 1 --cases 1 --shrink-time 1ms {KEY} {flags}");
    scratch.run(&arguments, server)
}

fn expect_one_finding_at_each_line(run: &Run, source: &str) {
    let serious = run.findings().iter().filter(|one| one["severity"] != "low");
    let found = serious.map(|one| (one["location"]["line"].as_u64(), one["tools"].clone()));
    let mut found: Vec<_> = found.collect();
    let place = |name: &str| {
        let is_marked = |line: &str| line.ends_with(&format!(" {name}"));
        let line = source
            .lines()
            .position(is_marked)
            .map(|index| index as u64 + 1);
        (line, json!([format!("{name}_a"), format!("{name}_b")]))
    };
    let mut expected = FAULTS.map(place);
    found.sort_by_key(|one| one.0);
    expected.sort_by_key(|one| one.0);
    assert_eq!(found, expected, "{}", run.stdout);
}

fn python_server(scratch: &Scratch) -> Vec<String> {
    needs::sandbox();
    scratch.write("server.py", IN_PYTHON);
    scratch.write(
        "text_tools.py",
        std::fs::read(in_repository("tests/servers/text_tools.py")).unwrap(),
    );
    [&*PYTHON, "server.py"].map(String::from).into()
}

#[apply(trial)]
fn each_shared_fault_of_a_python_server_is_one_finding_at_its_line() {
    let scratch = Scratch::new();
    let run = play(&scratch, &python_server(&scratch), &["a", "b"], "");
    expect_one_finding_at_each_line(&run, IN_PYTHON);
    let report = scratch.read("shakedown-out/report.md");
    assert!(report.contains("Shown by 2 tools: request"), "{report}");
}

#[cfg(unix)]
#[apply(trial)]
fn each_shared_fault_of_a_node_server_is_one_finding_at_its_line() {
    needs::sandbox();
    let scratch = Scratch::new();
    scratch.write("server.mjs", IN_JAVASCRIPT);
    std::os::unix::fs::symlink(needs::node_sdk(), scratch.path("node_modules")).unwrap();
    let run = play(
        &scratch,
        &["node", "server.mjs"].map(String::from),
        &["a", "b"],
        "",
    );
    expect_one_finding_at_each_line(&run, IN_JAVASCRIPT);
}

#[apply(trial)]
fn a_baseline_with_the_id_of_one_tool_accepts_the_shared_finding() {
    let (old, new) = (Scratch::new(), Scratch::new());
    // With no probe there is no line, so the ids are those that each tool's finding has always had.
    let apart = play(
        &old,
        &python_server(&old),
        &["b"],
        "--coverage off --tools secret_b",
    );
    let entry = format!(
        "[[accepted]]\nid = {}\nreason = 'Known'",
        apart.only_finding()["id"]
    );
    new.write("shakedown-baseline.toml", entry);
    let shared = play(&new, &python_server(&new), &["a", "b"], "--tools secret_*");
    let finding = shared.only_finding();
    assert_eq!(finding["fails_gate"], false, "{finding}");
    assert_ne!(finding["id"], apart.only_finding()["id"]);
    assert_eq!(finding["location_is_registration"], false);
}

#[apply(trial)]
fn a_dispatcher_that_checks_no_arguments_is_one_finding() {
    let scratch = Scratch::new();
    let schema =
        json!({"type": "object", "properties": {"plot": {"type": "string"}}, "required": ["plot"]});
    let tools = ["dig", "sow"].map(|name| json!({"name": name, "inputSchema": schema}));
    let result = json!({"content": [{"type": "text", "text": "done"}]});
    let server = crate::working::scripted(&scratch, json!({"tools": tools, "result": result}));
    let steps = ["dig", "sow"].map(|tool| json!({"call": tool, "arguments": {}}));
    for (index, step) in steps.iter().enumerate() {
        scratch.write(
            &format!("corpus/{index}.json"),
            case_of(json!([step])).to_string(),
        );
    }
    let run = scratch.run("fuzz --cases 1 --tools *", &server);
    let finding = run.only_finding();
    assert_eq!(
        finding["arguments"],
        json!({"dig": ["plot"], "sow": ["plot"]})
    );
    // The id that version 0.1 gave the finding of the second tool.
    assert!(
        finding["other_ids"]
            .to_string()
            .contains("contract-12901a26"),
        "{finding}"
    );
}

const UNCHECKED: &str = r#"
import text_tools
from text_tools import say, serve, TOOLS
TOOLS["first"] = lambda given: say(given["text"])
TOOLS["second"] = lambda given: say(given["text"].upper())
TOOLS["third"] = lambda given: say(str(1 / 0))
usual = text_tools.answer
def answer(method, params, remark):
    if method != "tools/call" or params["name"] not in TOOLS:
        return usual(method, params, remark)
    handler, given = TOOLS[params["name"]], dict(params["arguments"].items())
    try:
        return handler(given)
    except Exception:
        return say("It failed.", True)
text_tools.answer = answer
serve()
"#;

#[apply(trial)]
fn exceptions_that_take_unchecked_arguments_are_one_finding_and_another_is_its_own() {
    let scratch = Scratch::new();
    let server = python_server(&scratch);
    scratch.write("server.py", UNCHECKED);
    let run = scratch.run("fuzz --seed 1 --cases 300 --max-frame 64KiB", &server);
    let exceptions = run
        .findings()
        .iter()
        .filter(|one| one["kind"] == "exception");
    let mut tools = Vec::from_iter(exceptions.map(|one| one["tools"].to_string()));
    tools.sort();
    assert_eq!(
        tools,
        [r#"["first","second"]"#, r#"["third"]"#],
        "{}",
        run.stdout
    );
}
