//! What takes the stand-in long to show, or takes more to install.
#![cfg(target_os = "linux")]

use std::process::Command;

use crate::common::upstream::{TOKEN, WAITS, Wait, courier, expect_clients_to_be_answered};
use crate::common::{Scratch, in_repository, needs};

for_each_row!(WAITS, is_found_in_a_long_run);

fn is_found_in_a_long_run(wait: &Wait) {
    let scratch = Scratch::new();
    let flags = "--time 30m --jobs 1 --coverage off --timeout 1s --start-timeout 3s";
    let fuzz = format!("fuzz {flags} --tools {}", wait.name);
    let _started = scratch.start(&fuzz, &courier("faulty"));
    let finding = scratch.first_saved("hang")["finding"].take();
    let symptom = format!("{} api.courier.invalid", wait.rule);
    assert_eq!(
        [&finding["symptom"], &finding["severity"]],
        [&symptom, "low"]
    );
}

#[apply(trial)]
fn what_a_slow_answer_brings_out_is_found_in_a_short_run() {
    let scratch = Scratch::new();
    let flags = format!("--time 90s --jobs 1 --coverage off --env COURIER_TOKEN={TOKEN}");
    let _started = scratch.start(&format!("fuzz {flags} --tools hurry"), &courier("faulty"));
    let saved = scratch.first_saved("leak");
    assert_eq!(
        saved["steps"][0]["upstream"][0]["delay_ms"], 5500,
        "{saved}"
    );
}

#[apply(trial)]
fn the_client_of_go_is_answered() {
    needs::sandbox();
    let scratch = Scratch::new();
    let mut build = Command::new(needs::program("go"));
    build.args([
        "build",
        "-o",
        "callers",
        &in_repository("tests/servers/callers/callers.go"),
    ]);
    assert!(
        build
            .env("CGO_ENABLED", "0")
            .current_dir(scratch.path(""))
            .status()
            .unwrap()
            .success()
    );
    expect_clients_to_be_answered(&scratch, &["./callers".into()], &["with_go"]);
}

const JAVA: &str = r#"
public class Callers {
  public static void main(String[] words) throws Exception {
    var id = java.util.regex.Pattern.compile("\"id\":([0-9]+)");
    var url = java.util.regex.Pattern.compile("\"url\":\"([^\"]+)");
    var lines = new java.io.BufferedReader(new java.io.InputStreamReader(System.in));
    for (String line; (line = lines.readLine()) != null; ) {
      var found = id.matcher(line);
      var named = url.matcher(line);
      var text = named.find() ? new String(new java.net.URL(named.group(1)).openStream().readAllBytes()) : "";
      var result = "{'content':[{'type':'text','text':'" + text + "'}],'protocolVersion':'2025-11-25','capabilities':{'tools':{}},"
          + "'serverInfo':{'name':'a','version':'1'},'tools':[{'name':'with_java','inputSchema':{'type':'object'}}]}";
      if (found.find()) System.out.println(("{'jsonrpc':'2.0','id':" + found.group(1) + ",'result':" + result + "}").replace('\'', '"'));
    }
  }
}
"#;

#[apply(trial)]
fn the_client_of_java_is_answered() {
    needs::sandbox();
    let scratch = Scratch::new();
    scratch.write("Callers.java", JAVA);
    let server = [needs::program("java"), "Callers.java".into()];
    expect_clients_to_be_answered(&scratch, &server, &["with_java"]);
}

#[apply(trial)]
fn a_document_of_ten_megabytes_serves_its_operations() {
    let scratch = Scratch::new();
    let mut text = std::fs::read_to_string(in_repository("tests/fixtures/courier.yaml")).unwrap();
    let member = |index| {
        format!(
            "                  m{index}: {{type: string, description: One of very many members of this answer}}\n"
        )
    };
    let members: String = (0..110).map(member).collect();
    let start = "    get:\n      responses:\n        200:\n          content:\n            application/json:\n              schema:\n                properties:\n";
    let paths: String = (0..1000)
        .map(|index| format!("  /p{index}/{{id}}:\n{start}{members}"))
        .collect();
    text = text.replace("paths:\n", &format!("paths:\n{paths}"));
    assert!(text.len() > 10_000_000);
    scratch.write("api.yaml", text);
    let run = scratch.run(
        "fuzz --seed 1 --cases 40 --tools weight --upstream api.yaml",
        &courier("faulty"),
    );
    assert_eq!(run.only_finding()["tool"], "weight");
}
