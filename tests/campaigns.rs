//! Long runs: jobs, shards, kills and resumes, and a full disk.
#![cfg(unix)]

mod common;

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;
use std::thread::sleep;
use std::time::Duration;

use common::warehouse::{QUICK, eventually, has_program, ids, warehouse};
use common::{PYTHON, SHAKEDOWN, Scratch, in_repository, specimen};
use serde_json::{Value, json};

const REPORT: &str = "shakedown-out/report.json";

fn tools(findings: &Value) -> Vec<&str> {
    let all = findings.as_array().unwrap().iter();
    let mut tools: Vec<_> = all
        .map(|finding| finding["tool"].as_str().unwrap())
        .collect();
    tools.sort_unstable();
    tools
}

#[test]
fn jobs_share_the_budget_and_report_each_fault_once() {
    let scratch = Scratch::new();
    let run = scratch.run(
        &format!("fuzz --jobs 4 --cases 2001 {QUICK}"),
        &warehouse(""),
    );
    let report = &run.expect_status(1).report;
    assert_eq!(
        tools(&report["findings"]),
        ["label", "locate", "split", "weigh"]
    );
    assert_eq!(scratch.stems("corpus"), ids(&report["findings"]));
    assert_eq!(run.stderr.matches("found ").count(), 4, "{}", run.stderr);
    assert_eq!(report["campaign"]["jobs"], 4);
    assert!((2001..2100).contains(&report["stats"]["cases"].as_u64().unwrap()));
}

#[test]
fn only_isolated_servers_and_a_budget_in_time_get_the_cores_unasked() {
    let jobs = |scratch: &Scratch, flags: &str| {
        let run = scratch.run(&format!("fuzz {flags} {QUICK}"), &warehouse("--fix all"));
        run.report["campaign"]["jobs"].as_u64().unwrap() as usize
    };
    let scratch = Scratch::new();
    if common::has_sandbox() {
        assert_eq!(
            jobs(&scratch, "--time 200ms"),
            std::thread::available_parallelism().unwrap().get()
        );
    }
    assert_eq!(jobs(&scratch, "--cases 20"), 1);
    assert_eq!(jobs(&scratch, "--time 200ms --no-sandbox"), 1);
    scratch.write("shakedown.toml", "[fuzz]\njobs = 3");
    assert_eq!(jobs(&scratch, "--cases 20"), 3);
    scratch.write("shakedown.toml", "[target]\nreset = 'true'");
    assert_eq!(jobs(&scratch, "--cases 20 --jobs 3"), 1);
}

#[test]
fn four_shards_at_once_merge_into_the_findings_of_one_run() {
    let (scratch, server) = (Scratch::new(), warehouse(""));
    let flags = format!("--seed 1 --cases 2400 {QUICK}");
    let shard = |number| {
        scratch.start(
            &format!("fuzz --shard {number}/4 --corpus own-{number} {flags}"),
            &server,
        )
    };
    for started in [1, 2, 3, 4].map(shard) {
        started.finish(&scratch);
    }
    // Only the reports travel, as between the jobs of a CI system.
    (1..=4).for_each(|number| _ = fs::remove_dir_all(scratch.path(&format!("own-{number}"))));
    let whole = Scratch::new().run(&format!("fuzz {flags}"), &server);
    for _ in 0..2 {
        let merged = scratch.run("merge shakedown-out", &[]);
        let report = &merged.expect_status(1).report;
        assert_eq!(ids(&report["findings"]), ids(&whole.report["findings"]));
        assert_eq!(
            (merged.findings().len(), scratch.stems("corpus")),
            (4, ids(&report["findings"]))
        );
        assert_eq!(report["campaign"]["shards"], json!([1, 2, 3, 4]));
        let requests = |number| {
            scratch.json(&format!("shakedown-out/shard-{number}/report.json"))["stats"]["requests"]
                .as_u64()
        };
        assert_eq!(
            report["stats"]["requests"].as_u64(),
            (1..=4).map(requests).sum()
        );
    }
    scratch
        .run("replay corpus --timeout 500ms --tools *", &server)
        .expect_words("4 failing");
    let some = scratch.run("merge shakedown-out/shard-1 shakedown-out/shard-3", &[]);
    some.expect_gap("not among the merged runs: 2, 4");
    scratch
        .run("merge nowhere", &[])
        .expect_status(2)
        .expect_words("--out folder");
}

#[test]
fn a_scheduler_names_the_shard() {
    let scratch = Scratch::new();
    let mut command = scratch.command(
        &format!("fuzz --shard auto/3 --cases 30 {QUICK}"),
        &warehouse("--fix all"),
    );
    scratch.finish(command.env("JOB_COMPLETION_INDEX", "2").output().unwrap());
    let report = scratch.json("shakedown-out/shard-3/report.json");
    assert_eq!(
        (&report["campaign"]["shards"], &report["stats"]["cases"]),
        (&json!([3]), &json!(10))
    );
}

#[test]
fn two_runs_on_one_corpus_leave_one_file_for_each_finding() {
    let (scratch, server) = (Scratch::new(), warehouse("--fix locate"));
    let start = |seed| {
        scratch.start(
            &format!("fuzz --seed {seed} --out out-{seed} --cases 1200 {QUICK}"),
            &server,
        )
    };
    for (started, seed) in [1, 2].map(start).into_iter().zip(1..) {
        started.finish(&scratch).expect_status(1);
        let findings = &scratch.json(&format!("out-{seed}/report.json"))["findings"];
        assert_eq!(tools(findings), ["label", "split", "weigh"]);
    }
    assert_eq!(
        scratch.stems("corpus"),
        ids(&scratch.json("out-1/report.json")["findings"])
    );
    scratch
        .run("replay corpus --tools *", &server)
        .expect_words("3 failing");
}

#[test]
fn an_interrupted_run_resumes_and_forgets_only_what_was_fixed() {
    let scratch = Scratch::new();
    let server = ["sh", "-c", r#"exec "$@" $(cat flags)"#, "sh"].map(String::from);
    let server = [&server[..], &warehouse("--fix locate --fix label")].concat();
    let arguments = format!("fuzz --time 1h --jobs 2 --env KEY=warehouse {QUICK}");
    let interrupted_when = |arguments: &str, holds: &dyn Fn(&Value) -> bool| {
        let _ = fs::remove_file(scratch.path(REPORT));
        let started = scratch.start(arguments, &server);
        eventually("the report is refreshed", || holds(&scratch.json(REPORT)));
        assert_eq!(scratch.json(REPORT)["campaign"]["running"], true);
        scratch
            .run("fuzz", &server)
            .expect_status(2)
            .expect_words("another run is writing");
        started.signal("INT");
        started.finish(&scratch)
    };
    scratch.write("flags", "");
    let first = interrupted_when(&arguments, &|report| ids(&report["findings"]).len() == 2);
    first
        .expect_status(1)
        .expect_words("the same command resumes it");
    assert_eq!(
        (
            &first.report["interrupted"],
            &first.report["campaign"]["running"]
        ),
        (&json!(true), &json!(false))
    );
    assert!(
        !scratch
            .read("shakedown-out/campaign.json")
            .contains("warehouse")
    );

    scratch.write("flags", "--fix weigh");
    let second = interrupted_when(&arguments, &|report| !ids(&report["absent"]).is_empty());
    second.expect_words("resuming after");
    assert_eq!(second.report["seed"], first.report["seed"]);
    assert!(
        second.report["stats"]["requests"].as_u64() > first.report["stats"]["requests"].as_u64()
    );
    assert_eq!(
        (
            &second.only_finding()["tool"],
            &second.only_finding()["status"]
        ),
        (&json!("split"), &json!("new"))
    );
    assert_eq!(second.report["absent"][0]["id"], first.id_in("weigh"));

    let fresh = interrupted_when(&format!("{arguments} --fresh"), &|report| {
        report["stats"]["cases"].as_u64() > Some(0)
    });
    assert_eq!(
        (
            &fresh.report["campaign"]["resumes"],
            &fresh.only_finding()["status"]
        ),
        (&json!(0), &json!("known"))
    );
}

#[test]
fn a_finding_that_never_reproduced_survives_a_kill() {
    let (scratch, server) = (Scratch::new(), specimen("--break once"));
    let arguments = format!("fuzz --time 1h --jobs 1 --allow-write . {QUICK}");
    let started = scratch.start(&arguments, &server);
    eventually("it is found", || {
        !ids(&scratch.json(REPORT)["findings"]).is_empty()
    });
    started.kill();
    let before = scratch.json(REPORT);
    let started = scratch.start(&arguments, &server);
    let cases = |report: &Value| report["stats"]["cases"].as_u64().unwrap();
    eventually("the search goes on", || {
        cases(&scratch.json(REPORT)) > cases(&before) + 500
    });
    started.signal("INT");
    let after = started.finish(&scratch);
    assert_eq!(ids(&after.report["findings"]), ids(&before["findings"]));
    assert_eq!(after.only_finding()["status"], "flaky");
}

/// `SHAKEDOWN_KILLS=50` makes this the long form.
#[cfg(target_os = "linux")]
#[test]
fn kills_at_random_moments_lose_no_finding_and_leave_no_broken_file_or_server() {
    let kills: usize = std::env::var("SHAKEDOWN_KILLS").map_or(5, |count| count.parse().unwrap());
    let (mut moments, arguments) = (
        fastrand::Rng::with_seed(7),
        format!("fuzz --time 1h --jobs 2 {QUICK}"),
    );
    // A campaign has found everything after a few kills, so the long form takes several.
    for _ in 0..kills.div_ceil(5) {
        let scratch = Scratch::new();
        let mark = scratch.path("mark").display().to_string();
        let server = warehouse(&format!("--mark {mark}"));
        let mut announced = BTreeSet::new();
        for _ in 0..5 {
            let started = scratch.start(&arguments, &server);
            sleep(Duration::from_millis(moments.u64(..3000)));
            let said = started.kill();
            let found = said
                .lines()
                .filter_map(|line| line.strip_prefix("found ")?.split(' ').next());
            announced.extend(found.map(String::from));
            eventually("no server is left", || {
                !common::warehouse::is_any_process_marked(&mark)
            });
            expect_whole_files(&scratch);
            assert!(announced.is_subset(&scratch.stems("corpus")), "{said}");
            assert!(!said.contains("afresh"), "{said}");
        }
        let _ = fs::remove_file(scratch.path(REPORT));
        let started = scratch.start(&arguments, &server);
        eventually("all four are found and shrunk", || {
            let found = ids(&scratch.json(REPORT)["findings"]);
            found.len() == 4 && found == scratch.stems("corpus")
        });
        started.signal("INT");
        let run = started.finish(&scratch);
        assert_eq!(
            tools(&run.report["findings"]),
            ["label", "locate", "split", "weigh"]
        );
        assert!(announced.is_subset(&ids(&run.report["findings"])));
        assert!(
            run.findings()
                .iter()
                .all(|finding| finding["status"] == "new")
        );
    }
}

#[cfg(target_os = "linux")]
fn expect_whole_files(scratch: &Scratch) {
    let folders =
        ["corpus", "corpus/inputs", "shakedown-out"].map(|name| fs::read_dir(scratch.path(name)));
    for entry in folders
        .into_iter()
        .flatten()
        .flatten()
        .flatten()
        .filter(|entry| entry.path().is_file())
    {
        let text = fs::read_to_string(entry.path()).unwrap();
        let is_whole = match text.chars().next() {
            Some('{') => text.parse::<Value>().is_ok(),
            Some('<') => {
                text.trim_end().ends_with("</html>") || roxmltree::Document::parse(&text).is_ok()
            }
            Some(_) => text.ends_with('\n'),
            None => entry.file_name() == ".lock",
        };
        assert!(is_whole, "{:?} is half written", entry.path());
    }
}

#[test]
fn a_draft_that_a_kill_left_is_shrunk_by_the_next_run() {
    let (scratch, server) = (
        Scratch::new(),
        warehouse("--fix locate --fix label --fix split"),
    );
    let run = scratch.run(&format!("fuzz --cases 900 --fail-fast {QUICK}"), &server);
    let (id, mut draft) = (run.id_in("weigh"), common::reproducer(run.only_finding()));
    fs::remove_dir_all(scratch.path("corpus")).unwrap();
    draft["steps"] =
        json!([{"request": "ping"}, {"call": "weigh", "arguments": {"grams": 99_999}}]);
    scratch.write(&format!("corpus/{id}-unshrunk.json"), draft.to_string());
    let again = scratch.run(&format!("fuzz --cases 1 {QUICK}"), &server);
    assert_eq!(again.only_finding()["steps"], run.only_finding()["steps"]);
    assert_eq!(scratch.stems("corpus"), BTreeSet::from([id.into()]));
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_loses_no_finding() {
    if !common::has_sandbox() || !has_program("unshare") {
        return;
    }
    let on_full_disk = |flags: &str| {
        let scratch = Scratch::new();
        let script = r#"mkdir disk && mount -t tmpfs -o size=64k tmpfs disk && mkdir disk/corpus || exit 9
            head -c 1M /dev/zero >disk/filler 2>/dev/null
            "$@"; status=$?; find disk/corpus -type f >left; rm disk/filler
            "$@" >/dev/null 2>resumed; cp -r disk/corpus saved; exit $status"#;
        let mut command = Command::new("unshare");
        command
            .current_dir(scratch.path(""))
            .args(["-rm", "sh", "-c", script, "sh", SHAKEDOWN]);
        command.args(
            format!("fuzz --no-sandbox --cases 900 --corpus disk/corpus {flags} {QUICK} --")
                .split_whitespace(),
        );
        let run = scratch.finish(
            command
                .args(warehouse("--fix locate --fix label --fix weigh"))
                .output()
                .unwrap(),
        );
        run.expect_status(2)
            .expect_words("The run goes on")
            .expect_words("the free space");
        run.expect_words(r#"    {"call":"split","arguments":{"items":0,"boxes":0}}"#);
        assert_eq!(
            (scratch.read("left").as_str(), scratch.stems("saved").len()),
            ("", 1)
        );
        scratch.read("resumed")
    };
    assert!(on_full_disk("").contains("resuming"));
    on_full_disk("--out disk/out");
}

#[test]
fn a_terminal_gets_the_live_panel() {
    let scratch = Scratch::new();
    let on_terminal = "import os, pty, sys; os.environ['TERM'] = 'xterm'; pty.spawn(sys.argv[1:])";
    let mut command = Command::new(&*PYTHON);
    command
        .current_dir(scratch.path(""))
        .args(["-c", on_terminal, SHAKEDOWN]);
    command.args(format!("fuzz --time 3s --jobs 2 {QUICK} --").split_whitespace());
    let run = scratch.finish(
        command
            .args(warehouse("--fix locate --fix label --fix weigh"))
            .output()
            .unwrap(),
    );
    for words in [
        "s left, 2 jobs",
        " a second, ",
        " restart",
        "1 finding (1 new), the last new one",
        "Succeeded",
        "  stock ",
    ] {
        run.expect_words(words);
    }
}

#[test]
fn the_state_of_format_1_is_read_and_a_damaged_one_is_named() {
    let scratch = Scratch::new();
    let golden = fs::read_to_string(in_repository("tests/golden/campaign-v1.json")).unwrap();
    scratch.write("night/campaign.json", &golden);
    let merged = scratch.run("merge night", &[]);
    assert_eq!(
        tools(&merged.expect_status(1).report["findings"]),
        ["split"]
    );
    assert_eq!(
        merged.only_finding()["insight"]["parts"][1]["threshold"]["passes"],
        1
    );
    scratch
        .run("replay corpus --tools *", &warehouse(""))
        .expect_status(1);

    scratch.write(
        "night/campaign.json",
        golden.replacen(r#""id": "crash"#, r#""id": "../crash"#, 1),
    );
    scratch
        .run("merge night", &[])
        .expect_status(2)
        .expect_words("is not the id of a finding");
    scratch.write("night/campaign.json", r#"{"format": 2}"#);
    scratch
        .run("merge night", &[])
        .expect_status(2)
        .expect_words("upgrade Shakedown");
    scratch.write("shakedown-out/campaign.json", &golden[..100]);
    let run = scratch.run(
        &format!("fuzz --cases 200 {QUICK}"),
        &warehouse("--fix all"),
    );
    run.expect_status(0).expect_words("starting afresh");
}
