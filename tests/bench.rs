//! `shakedown bench`: its rows, its place in the report, and a fault that only a load sets off.

mod common;

use common::notes::{checkout, checkout_with, server};
use common::{PYTHON, Run, Scratch};
use serde_json::{Value, json};

/// Its tool takes 20 ms, one call after another. With `dies`, it exits on finding a second call waiting.
const SLEEPER: &str = r#"
import json, os, sys, time
rest = b""
while chunk := os.read(0, 1 << 16):
    *lines, rest = (rest + chunk).split(b"\n")
    if "dies" in sys.argv and sum(b"tools/call" in line for line in lines) > 1:
        sys.exit("too busy")
    for request in map(json.loads, lines):
        result = {
            "initialize": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": {"name": "s", "version": "1"}},
            "tools/list": {"tools": [{"name": "nap", "inputSchema": {"type": "object"}}]},
            "tools/call": {"content": []},
        }.get(request["method"], {})
        time.sleep(0.02 * (request["method"] == "tools/call"))
        if "id" in request:
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"#;

fn bench_sleeper(scratch: &Scratch, manner: &str) -> Run {
    let server = [&PYTHON, "-Sc", SLEEPER, manner].map(String::from);
    let flags = "--time 2s --starts 2 --concurrency 1,4 --frame-sizes 2KiB";
    scratch.run(&format!("bench --tools * {flags}"), &server)
}

fn rows_of<'a>(run: &'a Run, tool: &str) -> Vec<&'a Value> {
    let rows = run.report["benchmark"]["rows"].as_array().unwrap();
    rows.iter().filter(|row| row["tool"] == tool).collect()
}

#[test]
fn the_figures_respect_what_the_server_is_known_to_take() {
    let scratch = Scratch::new();
    let run = bench_sleeper(&scratch, "lives");
    run.expect_status(0).expect_words("in 2 starts");
    let [single, crowded, padded] = rows_of(&run, "nap")[..] else {
        panic!("{}", run.stdout)
    };
    assert_eq!(
        (&crowded["concurrency"], &padded["frame_bytes"]),
        (&json!(4), &json!(2048))
    );
    // Only bounds that no slowness of this machine can break.
    for row in [single, crowded, padded] {
        assert_eq!(row["calls"], row["succeeded"]);
        assert!(row["latency_ms"]["p50"].as_f64() > Some(19.0), "{row}");
        assert!(row["calls_per_second"].as_f64() < Some(51.0), "{row}");
    }
    assert!(
        crowded["latency_ms"]["max"].as_f64() > Some(79.0),
        "{crowded}"
    );
    let report = scratch.read("shakedown-out/report.md");
    let (_, throughput) = report.split_once("## Throughput").unwrap();
    assert!(
        throughput.contains("| `nap` | 1 | 2.0 KiB |"),
        "{throughput}"
    );
}

#[test]
fn a_crash_that_only_the_load_causes_is_a_finding() {
    let run = bench_sleeper(&Scratch::new(), "dies");
    let finding = run.expect_verdict("FAIL", 1).only_finding();
    assert_eq!(finding["kind"], "crash");
    assert!(finding["reproduced"]["times"].as_u64() > Some(0));
    assert_eq!(rows_of(&run, "nap")[1]["succeeded"], 0);
}

#[test]
fn a_tool_that_is_ruled_out_or_never_works_has_no_figures_and_is_named() {
    let scratch = checkout_with(|offer| offer["tools"][1]["exits"] = true.into());
    let flags = "--time 4s --starts 0 --concurrency 1 --frame-sizes 1KiB";
    let run = scratch.run(
        &format!("bench {flags} --tools * --skip-tools delete_*"),
        &server(),
    );
    run.expect_gap("Tool delete_note was not called")
        .expect_gap("Tool find_notes had no successful call");
    let rows = ["add_note", "find_notes", "delete_note"].map(|tool| rows_of(&run, tool).len());
    assert_eq!(rows, [2, 0, 0], "{}", run.stdout);
}

#[test]
fn too_little_time_and_a_wrong_load_are_said() {
    let scratch = checkout();
    scratch
        .run("bench --tools * --time 1ns --starts 0", &server())
        .expect_gap("raise --time");
    scratch
        .run("bench --concurrency 0", &server())
        .expect_status(2)
        .expect_words("--concurrency");
}
