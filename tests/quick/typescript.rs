//! However a Node server is built and started, findings and coverage are those of its source.
#![cfg(unix)]

use serde_json::json;

use crate::common::typed::{self, LAUNCHES, Launch, PLAY_WITH_PROBES, UNMAPPED, own_findings};
use crate::common::vault::vault;
use crate::common::{PYTHON, Scratch, in_repository, needs};

#[apply(trial)]
fn findings_and_coverage_of_a_minified_bundle_are_those_of_the_source() {
    LAUNCHES[2].expect_the_source("node");
}

for_each_row!(LAUNCHES, a_reproducer_holds_however_the_server_is_started);

fn a_reproducer_holds_however_the_server_is_started(launch: &Launch) {
    let scratch = Scratch::new();
    let server = launch.prepare(&scratch, "node", "");
    let replay = format!("replay {} --tools *", in_repository("tests/cases/typed"));
    scratch.run(&replay, &server).expect_recorded_failures(2);
}

for_each_row!(UNMAPPED, a_bundle_with_no_map_is_watched_and_counts_blocks);

fn a_bundle_with_no_map_is_watched_and_counts_blocks(launch: &Launch) {
    let scratch = Scratch::new();
    let server = launch.prepare(&scratch, "node", "bad_lookup good_throw good_helper");
    let run = scratch.fuzz(
        &format!("{PLAY_WITH_PROBES} --skip-tools bad_trace --skip-tools bad_crash"),
        &server,
    );
    let tools = Vec::from_iter(own_findings(&run).iter().map(|one| &one["tool"]));
    assert_eq!(tools, ["bad_lookup"], "{}", run.stdout);
    assert_eq!(run.report["coverage"]["unit"], "blocks");
    assert!(!run.stdout.contains(" lines reached"), "{}", run.stdout);
}

#[apply(trial)]
fn the_servers_own_loaders_work_with_the_probe() {
    typed::expect_loaders_to_work("node");
}

// 18f4810 wrote a folder of reproducers for each of these. They name the built file, or only the reply.
const STORED: &[&Launch] = &[&LAUNCHES[0], &LAUNCHES[2]];

for_each_row!(
    STORED,
    reproducers_and_ids_from_before_source_maps_still_match
);

fn reproducers_and_ids_from_before_source_maps_still_match(launch: &Launch) {
    let scratch = Scratch::new();
    let server = launch.prepare(&scratch, "node", "bad_lookup bad_trace bad_crash");
    let stored = in_repository(&format!("tests/golden/typed/{}", launch.name));
    let replayed = scratch.run(&format!("replay {stored} --tools *"), &server);
    replayed.expect_recorded_failures(3);
    let ids = std::fs::read_dir(stored)
        .unwrap()
        .map(|file| file.unwrap().path());
    let entries = ids.map(|file| {
        format!(
            "[[accepted]]\nid = {:?}\nreason = \"known\"\n",
            file.file_stem().unwrap()
        )
    });
    scratch.write(
        "shakedown-baseline.toml",
        format!("format = 1\n{}", String::from_iter(entries)),
    );
    let run = scratch.fuzz(&format!("{PLAY_WITH_PROBES} --min-working 0%"), &server);
    assert_eq!(own_findings(run.expect_status(0)).len(), 3);
}

#[apply(trial)]
fn a_crash_inside_the_bundled_sdk_is_the_sdks() {
    let scratch = Scratch::new();
    let source = r#"
        exports.serve = () => require("node:readline").createInterface(process.stdin).on("line", (line) => {
          const { id, method, params } = JSON.parse(line);
          const results = { initialize: { protocolVersion: "2025-11-25", capabilities: {}, serverInfo: { name: "a", version: "1" } } };
          if (method === "ping" && params?.crash) params.no.such;
          if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, result: results[method] ?? {} }));
        });"#;
    scratch.write("node_modules/@modelcontextprotocol/sdk/index.js", source);
    scratch.write("main.js", "require('@modelcontextprotocol/sdk').serve();");
    let mut bundle = std::process::Command::new(needs::node_sdk().join(".bin/esbuild"));
    bundle
        .args("main.js --bundle --minify --sourcemap --platform=node --outfile=out.js".split(' '));
    assert!(
        bundle
            .current_dir(scratch.path(""))
            .output()
            .unwrap()
            .status
            .success()
    );
    let steps = [json!({"request": "ping", "params": {"crash": true}})];
    let case = json!({"shakedown": 1, "protocol": "2025-11-25", "steps": steps});
    scratch.write("corpus/suggested.json", case.to_string());
    let run = scratch.fuzz(PLAY_WITH_PROBES, &["node".into(), "out.js".into()]);
    let crash = run.findings().iter().find(|one| one["kind"] == "crash");
    assert_eq!(crash.unwrap()["origin"], "sdk", "{}", run.stdout);
}

#[apply(trial)]
fn an_installed_node_server_is_its_own_code_and_its_dependency_is_not() {
    let scratch = Scratch::new();
    let source = std::fs::read_to_string(vault("vault.cjs")).unwrap();
    scratch.write(
        "node_modules/@shop/mcp/main.cjs",
        format!("require('helper');\n{source}"),
    );
    scratch.write("node_modules/helper/index.js", "exports.isUseful = true;\n");
    let run = scratch.fuzz(
        PLAY_WITH_PROBES,
        &[
            needs::program("node"),
            "node_modules/@shop/mcp/main.cjs".into(),
        ],
    );
    let files = run.report["coverage"]["files"].as_array().unwrap();
    let paths = Vec::from_iter(files.iter().map(|file| file["path"].as_str().unwrap()));
    assert!(
        matches!(paths[..], [only] if only.ends_with("mcp/main.cjs")),
        "{paths:?}"
    );
}

#[apply(trial)]
fn a_file_that_gets_past_the_probe_is_named() {
    let scratch = Scratch::new();
    std::fs::copy(vault("vault.cjs"), scratch.path("vault.cjs")).unwrap();
    let loader = r#"
        const filename = require.resolve("./vault.cjs");
        const text = require("node:fs").readFileSync(filename, "utf8");
        require("node:vm").compileFunction(text, ["require"], { filename })(require);"#;
    scratch.write("main.cjs", loader);
    let run = scratch.fuzz(
        PLAY_WITH_PROBES,
        &[needs::program("node"), "main.cjs".into()],
    );
    assert!(
        run.report
            .to_string()
            .contains("vault.cjs: it is loaded in a way"),
        "{}",
        run.stdout
    );
}

#[cfg(target_os = "linux")]
#[apply(trial)]
fn a_launcher_of_a_native_program_gets_no_coverage_figure() {
    let scratch = Scratch::new();
    let mut build = std::process::Command::new(needs::program("gcc"));
    assert!(
        build
            .arg(vault("vault.c"))
            .arg("-o")
            .arg(scratch.path("safe"))
            .status()
            .unwrap()
            .success()
    );
    scratch.write(
        "launch.py",
        "import subprocess\nraise SystemExit(subprocess.call(['./safe']))\n",
    );
    let run = scratch.fuzz(PLAY_WITH_PROBES, &[PYTHON.clone(), "launch.py".into()]);
    assert_eq!(run.report["coverage"]["probe"], "replies");
    assert!(
        run.report.to_string().contains("not watched in safe"),
        "{}",
        run.stdout
    );
}
