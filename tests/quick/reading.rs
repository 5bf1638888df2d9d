//! What a maintainer reads after a run: the terminal, `report.md`, `summary.md` and `report.html`.
#![cfg(unix)]

use serde_json::{Value, json};

use crate::common::{PYTHON, Run, Scratch, in_repository, ledger, needs};

const FAULTY_LINE: &str = "return str(LIMIT // len(text))";

fn run_with_an_exception() -> (Scratch, Run) {
    needs::sandbox();
    let scratch = Scratch::new();
    let flags = "fuzz --seed 1 --cases 30 --fail-fast --protocol 2025-11-25 --tools bad_catch_all";
    let run = scratch.run(flags, &ledger::in_python(&scratch));
    run.expect_status(1);
    (scratch, run)
}

#[apply(trial)]
fn a_finding_comes_with_its_line_of_source_and_its_smallest_call() {
    let (scratch, run) = run_with_an_exception();
    let finding = run.only_finding();
    let place = format!("ledger.py:{}", finding["location"]["line"]);
    let call = r#"{"call":"bad_catch_all","arguments":{"text":""}}"#;
    let ending = run.stdout.trim_start();
    assert!(ending.starts_with("FAIL: "), "{ending}");
    run.expect_words("\nIt rests on ")
        .expect_words(&format!("{place}: {FAULTY_LINE}\n    {call}\n"));

    let source = finding["source"].as_array().unwrap();
    assert_eq!(source.len(), 7);
    assert_eq!(source[3]["line"], finding["location"]["line"]);
    assert_eq!(source[3]["text"].as_str().unwrap().trim(), FAULTY_LINE);

    let markdown = scratch.read("shakedown-out/report.md");
    let row = markdown.lines().find(|line| line.starts_with("| medium"));
    let (_, below) = markdown.split_once(row.unwrap()).unwrap();
    assert!(row.unwrap().contains(&place) && !row.unwrap().contains("<br>"));
    assert!(below.contains(FAULTY_LINE) && below.contains(call));
    assert!(!markdown.contains("rpc-id-echo"), "{markdown}");

    let summary = scratch.read("shakedown-out/summary.md");
    assert!(summary.contains(&place) && summary.contains(call));
    let page = scratch.read("shakedown-out/report.html");
    let marked = page.lines().find(|line| line.contains(r#"class="at""#));
    assert!(marked.unwrap().contains("len(text)"));
}

#[apply(trial)]
fn a_tool_has_the_lines_of_its_handler_that_were_reached() {
    needs::sandbox();
    let scratch = Scratch::new();
    let server = "from mcp.server.mcpserver import MCPServer\n\
        server = MCPServer('doors')\n\
        @server.tool()\n\
        def knock() -> str:\n    \
            if server is None:\n        \
                return 'nobody'\n    \
            return 'somebody'\n\
        server.run()\n";
    scratch.write("doors.py", server);
    let flags = "fuzz --seed 1 --cases 20 --protocol 2025-11-25";
    let run = scratch.run(flags, &[needs::python_sdk(), "doors.py".into()]);
    let lines = &run.report["stats"]["tools"]["knock"]["lines"];
    assert_eq!(lines["missed"], json!([6]), "{lines}");
    let page = scratch.read("shakedown-out/report.html");
    assert!(page.contains("Not reached: 6<"));
}

fn run_on_the_crowd(flags: &str) -> (Scratch, Run) {
    let script = in_repository("tests/servers/crowd.py");
    let flags = format!("fuzz --seed 1 --cases 400 --coverage off --max-frame 128KiB {flags}");
    let scratch = Scratch::new();
    let run = scratch.run(&flags, &[PYTHON.clone(), "-SB".into(), script]);
    (scratch, run)
}

#[apply(trial)]
fn many_findings_end_on_one_screen_with_the_worst_first() {
    let (_scratch, run) =
        run_on_the_crowd("--tools blank_* --tools panics --tools works --shrink-time 1ms");
    assert_eq!(run.expect_status(1).findings().len(), 24, "{}", run.stdout);
    assert!(run.stdout.lines().count() <= 48, "{}", run.stdout);
    let headings = run
        .stdout
        .lines()
        .filter(|line| line.contains("(exception-"));
    let headings: Vec<_> = headings.collect();
    assert!(headings[0].starts_with("medium "), "{}", run.stdout);
    let rest = format!("and {} more, in the report", 24 - headings.len());
    assert!(
        headings.len() == 24 || run.stdout.contains(&rest),
        "{}",
        run.stdout
    );
}

#[apply(trial)]
fn tools_with_the_same_gap_are_one_entry() {
    let (_scratch, run) = run_on_the_crowd("--tools locked_* --tools works");
    let gaps = run.report["missing_evidence"].as_array().unwrap();
    let gaps = gaps.iter().filter_map(Value::as_str);
    let of_tools: Vec<_> = gaps.filter(|gap| gap.contains("locked_")).collect();
    assert_eq!(of_tools.len(), 1, "{of_tools:?}");
    assert!(of_tools[0].starts_with("46 tools had no successful call"));
    assert!(of_tools[0].contains("locked_45") && of_tools[0].contains("Sign in first."));
    run.expect_words("24 tools were not called");
}
