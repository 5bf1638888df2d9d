//! A tool works only if a call of it succeeds again, and a PASS needs enough that do.

use serde_json::{Value, json};

use crate::common::cases::PLAY_CORPUS;
use crate::common::misleading::call;
use crate::common::{PYTHON, Run, Scratch, in_repository, needs};

pub fn seeming(flag: &str) -> Vec<String> {
    let script = in_repository("tests/servers/seeming.py");
    vec![PYTHON.clone(), "-SB".into(), script, flag.into()]
}

fn fuzz(tools: &str, flags: &str, flag: &str) -> Run {
    let arguments = format!("fuzz --seed 1 --cases 40 --tools {tools} {flags}");
    Scratch::new().run(&arguments, &seeming(flag))
}

fn stats<'r>(run: &'r Run, tool: &str) -> &'r Value {
    &run.expect_called(tool).report["stats"]["tools"][tool]
}

#[apply(trial)]
fn a_refusal_in_prose_and_a_single_success_are_no_work() {
    let run = fuzz("{echo,shelf,draw}", "", "faulty");
    for tool in ["shelf", "draw"] {
        assert_eq!(stats(&run, tool)["succeeded"], 0, "{tool}");
        assert!(stats(&run, tool)["working_call"].is_null(), "{tool}");
    }
    run.expect_status(2)
        .expect_words("FAIL: only 1 of 3 tools worked, and --min-working asks for 50%")
        .expect_words("1 tool had a success that no replay of its call has shown again");
    fuzz("{echo,shelf,draw}", "--min-working 33%", "faulty").expect_status(0);
    let lawful = fuzz("{echo,shelf,draw}", "--min-working 100%", "lawful");
    assert_eq!(lawful.expect_status(0).report["basis"]["tools_working"], 3);
}

#[apply(trial)]
fn a_working_call_has_its_set_up_and_succeeds_on_a_fresh_server() {
    let run = fuzz("*_note", "", "lawful");
    let working = &stats(&run, "read_note")["working_call"];
    assert_eq!(working["reply"]["content"][0]["text"], "blank");
    let steps = working["steps"].as_array().unwrap();
    let again = Scratch::new().play_steps(steps, "*_note", "", &seeming("lawful"));
    assert_eq!(again.report["basis"]["tools_working"], 2, "{steps:?}");
}

#[apply(trial)]
fn a_reply_behind_an_api_that_only_failed_is_no_work() {
    needs::sandbox();
    let play = |answer| {
        let (scratch, mut answered) = (Scratch::new(), call("relay"));
        answered["upstream"] = json!([answer]);
        let case = json!({"shakedown": 2, "protocol": "2025-11-25", "steps": [answered]});
        scratch.write("corpus/case.json", case.to_string());
        (
            scratch.run("fuzz --cases 1 --tools relay", &seeming("lawful")),
            answered,
        )
    };
    let (run, _) = play(json!({"status": 500}));
    assert_eq!(stats(run.expect_status(2), "relay")["succeeded"], 0);
    let (run, answered) = play(json!({"to": "GET /all", "json": ["top"]}));
    let working = &stats(run.expect_status(0), "relay")["working_call"];
    assert_eq!(working["steps"], json!([answered]));
}

const ALWAYS_THROWS: &str = r#"
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
const server = new McpServer({ name: "one", version: "1" });
server.registerTool("fail", {}, async () => {
  await new Promise((done) => setTimeout(done, 20));
  throw new Error("never");
});
await server.connect(new StdioServerTransport());
"#;

#[cfg(unix)]
#[apply(trial)]
fn the_reply_to_a_ping_under_the_same_id_is_no_success_of_a_call() {
    let scratch = Scratch::new();
    scratch.write("server.mjs", ALWAYS_THROWS);
    std::os::unix::fs::symlink(needs::node_sdk(), scratch.path("node_modules")).unwrap();
    let both = |id: u32| {
        let call = json!({"call": "fail", "arguments": {}, "id": id});
        json!({"together": [call, {"request": "ping", "id": id}]})
    };
    let server = ["node", "server.mjs"].map(String::from);
    let run = scratch.play_steps(&[both(7001), both(7002)], "fail", "", &server);
    run.expect_status(2).expect_words("had no successful call");
    assert_eq!(run.report["session"]["calls"], json!([]));
}

pub fn scripted(scratch: &Scratch, script: Value) -> Vec<String> {
    let file = scratch.write("script.json", script.to_string());
    let server = in_repository("tests/servers/scripted.py");
    vec![
        PYTHON.clone(),
        "-SB".into(),
        server,
        file.display().to_string(),
    ]
}

#[apply(trial)]
fn a_refusal_with_is_error_unset_accepts_no_arguments() {
    let schema =
        json!({"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]});
    let play = |text: &str| {
        let scratch = Scratch::new();
        let result = json!({"content": [{"type": "text", "text": text}]});
        let script = json!({"tools": [{"name": "greet", "inputSchema": schema}], "result": result});
        let step = json!({"call": "greet", "arguments": {}});
        scratch.play_steps(&[step], "greet", "", &scripted(&scratch, script))
    };
    play("Missing required argument: name").expect_passed("tool-input-validated");
    play("Hello").expect_words("accepts arguments that break required");
}

#[apply(trial)]
fn a_failed_list_of_tools_is_no_pass() {
    let scratch = Scratch::new();
    let run = scratch.run(PLAY_CORPUS, &scripted(&scratch, json!({})));
    run.expect_status(2).expect_words("FAIL: tools/list failed");
    let merged = scratch.run("merge shakedown-out --out merged", &[]);
    merged.expect_status(2).expect_words("tools/list failed");
}

#[apply(trial)]
fn a_run_that_was_cut_short_says_so_beside_its_verdict() {
    let run = fuzz("echo", "", "lawful");
    let verdict = run.stdout.lines().find(|line| line.starts_with("PASS"));
    let verdict = verdict.expect(&run.stdout);
    assert!(verdict.contains("cut short") && verdict.contains("raise --time"));
}
