//! What fails a job, and what only looks as if it should.

use serde_json::{Value, json};

use crate::common::cases::PLAY_CORPUS;
use crate::common::misleading::{self, call};
use crate::common::{PYTHON, Run, Scratch, needs};
use crate::working::{scripted, seeming};

#[apply(trial)]
fn a_sighting_that_there_was_no_time_for_makes_the_run_unfinished() {
    // The wait that would confirm the hang is longer than the deadline.
    let arguments =
        "fuzz --cases 2 --tools render --timeout 300ms --start-timeout 10m --deadline 12s";
    let run = Scratch::new().run(arguments, &misleading::server("faulty"));
    run.expect_status(2)
        .expect_words("no time to confirm a fault that it saw; raise --deadline");
    assert!(run.findings().is_empty() && run.report["unfinished"] == true);
    assert_eq!(run.report["unconfirmed"][0]["status"], "unconfirmed");
}

#[apply(trial)]
fn a_folder_is_replayed_by_the_gate_and_a_job_that_passes_does_not_say_fail() {
    let (scratch, server) = (Scratch::new(), misleading::server("faulty"));
    let fuzz = || scratch.run("fuzz --cases 6 --tools {die,echo}", &server);
    let id = fuzz().expect_words("FAIL").only_finding()["id"].clone();
    let replay = |what: &str| scratch.run(&format!("replay {what} --tools die"), &server);
    let file = format!("corpus/{}.json", id.as_str().unwrap());
    replay("corpus").expect_status(1);
    replay("corpus --fail-on critical")
        .expect_status(0)
        .expect_words("1 failing");
    let entry = format!("[[accepted]]\nid = {id}\nreason = 'Known'");
    scratch.write("shakedown-baseline.toml", entry);
    replay("corpus").expect_status(0);
    replay(&file).expect_status(1);
    let accepted = fuzz();
    assert_eq!(accepted.expect_status(0).report["verdict"], "FAIL");
    let said = accepted.stdout + &scratch.read("shakedown-out/summary.md");
    assert!(!said.contains("FAIL"), "{said}");
}

#[apply(trial)]
fn a_check_that_did_not_try_an_accepted_finding_does_not_call_it_gone() {
    let scratch = Scratch::new();
    let entries = ["crash-0badf00d", "parity-0badf00d"]
        .map(|id| format!("[[accepted]]\nid = '{id}'\nreason = 'Known'\n"));
    scratch.write("shakedown-baseline.toml", entries.concat());
    for verb in ["qa", "fuzz --cases 9"] {
        let run = scratch.run(verb, &crate::common::specimen(""));
        assert_eq!(run.report["gate"]["gone"], json!([]), "{verb}");
    }
    let whole = scratch.run(
        "fuzz --max-frame 64KiB --cases 3000",
        &scripted(&scratch, json!({"tools": []})),
    );
    whole.expect_words("Accepted finding crash-0badf00d is gone");
    assert_eq!(whole.report["gate"]["gone"].as_array().unwrap().len(), 1);
}

#[apply(trial)]
fn what_no_probe_could_watch_is_not_played() {
    let scratch = Scratch::new();
    let finding = json!({
        "id": "exception-0badf00d", "kind": "exception", "rule": null, "severity": "medium", "title": "Unexpected",
        "symptom": "exception-expected seen at server.py echo: fail()", "reproduced": {"times": 3, "of": 3},
    });
    let case = json!({"shakedown": 1, "protocol": "2025-11-25", "finding": finding, "steps": [call("echo")]});
    scratch.write("corpus/exception-0badf00d.json", case.to_string());
    let mut server = misleading::server("lawful");
    let replay = |server: &[String]| scratch.run("replay corpus --tools echo", server);
    replay(&server).expect_status(0).expect_words("1 passing");
    // Without its `site` module, Python loads no probe.
    server[1] = "-SB".into();
    replay(&server)
        .expect_status(2)
        .expect_words("1 not played");
    let run = scratch.run("fuzz --cases 1 --tools echo", &server);
    assert_eq!(
        run.expect_words("was not replayed").report["absent"],
        json!([])
    );
}

#[apply(trial)]
fn a_wait_for_a_rate_limit_is_no_hang() {
    let play = |flag| {
        let (steps, waits) = (
            vec![call("take_turn"); 5],
            "--timeout 300ms --start-timeout 2500ms",
        );
        Scratch::new().play_steps(&steps, "take_turn", waits, &seeming(flag))
    };
    let lawful = play("lawful");
    assert!(lawful.findings().is_empty() && lawful.noted().contains("silent-timing"));
    assert_eq!(play("faulty").only_finding()["kind"], "hang");
}

#[apply(trial)]
fn a_path_is_an_escape_only_from_a_folder_that_the_server_has() {
    needs::sandbox();
    let path = json!({"$join": [{"$canary": "folder"}, "/canary.txt"]});
    let severity = |tool: &str, folder: &[&str]| {
        let step = json!({"call": tool, "arguments": {"text": path}});
        let (scratch, mut server) = (Scratch::new(), seeming("lawful"));
        scratch.write("given/file", "");
        server.extend(folder.iter().map(|name| name.to_string()));
        let run = scratch.play_steps(&[step], tool, "", &server);
        run.only_finding()["severity"].clone()
    };
    assert_eq!(severity("save_anywhere", &[]), "low");
    assert_eq!(severity("save_anywhere", &["given"]), "critical");
    assert_eq!(severity("save_joined", &[]), "critical");
    assert_eq!(severity("save_promised", &[]), "critical");
}

const LOGGING: &str = r#"
from mcp.server.mcpserver import Context, MCPServer
app = MCPServer("one")

@app.tool()
async def echo(text: str, ctx: Context) -> str:
    await ctx.info("echoing")
    return text

app.run()
"#;

fn judged(run: &Run, rule: &str) -> [Value; 2] {
    let mut all = run.findings().iter();
    let finding = all.find(|one| one["check"] == rule).expect(&run.stdout);
    ["severity", "origin"].map(|field| finding[field].clone())
}

#[apply(trial)]
fn logging_that_the_python_sdk_never_declares_is_the_sdks() {
    let scratch = Scratch::new();
    scratch.write("server.py", LOGGING);
    let server = [needs::python_sdk(), "server.py".into()];
    let run = scratch.play_steps(&[call("echo")], "echo", "", &server);
    assert_eq!(
        judged(run.expect_status(0), "log-capability"),
        ["low", "sdk"]
    );
}

/// An SDK that gives up on a line that is not JSON, and on a large one.
const BRITTLE_SDK: &str = r#"
import json, sys
class Server:
    def run(self):
        for line in sys.stdin:
            if len(line) > 4_500_000:
                raise OverflowError("too large")
            request = json.loads(line)
            opened = {"protocolVersion": "2025-11-25", "capabilities": {}, "serverInfo": {"name": "a", "version": "1"}}
            results = {"initialize": {"result": opened}, "ping": {"result": {}}}
            reply = results.get(request["method"], {"error": {"code": -32601, "message": "no"}})
            if "id" in request:
                print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
"#;

const ON_BRITTLE_SDK: &str = r#"
import sys, traceback
sys.path.insert(0, "site-packages")
from mcp.server import Server
try:
    Server().run()
except OverflowError:
    traceback.print_exc()
    sys.exit(int(sys.argv[1]))
except ValueError:
    print("closing", file=sys.stderr)
    sys.exit(1)
"#;

fn on_brittle_sdk(step: Value, status: &str) -> Run {
    let scratch = Scratch::new();
    scratch.write("site-packages/mcp/server.py", BRITTLE_SDK);
    scratch.write("server.py", ON_BRITTLE_SDK);
    let case = json!({"shakedown": 1, "protocol": "2025-11-25", "steps": [step]});
    scratch.write("corpus/case.json", case.to_string());
    let server = [&*PYTHON, "server.py", status].map(String::from);
    scratch.run(&PLAY_CORPUS.replace("off", "auto"), &server)
}

#[apply(trial)]
fn an_exit_on_a_huge_frame_is_low_if_it_is_orderly_though_it_is_logged() {
    let huge = json!({"request": "ping", "pad_to": 5 << 20});
    let severity = |status| judged(&on_brittle_sdk(huge.clone(), status), "server-exits");
    assert_eq!(severity("0"), ["low", "sdk"]);
    assert_eq!(severity("1"), ["high", "sdk"]);
}

#[apply(trial)]
fn a_crash_in_the_sdk_is_the_sdks_though_the_server_cleans_up() {
    let run = on_brittle_sdk(json!({"raw": "{"}), "0");
    assert_eq!(judged(&run, "server-exits"), ["high", "sdk"]);
}
