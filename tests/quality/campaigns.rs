//! Long runs that lose no finding: in jobs, in shards, between kills and on a full disk.
#![cfg(unix)]

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;
use std::thread::sleep;
use std::time::Duration;

use serde_json::{Value, json};

use crate::common::warehouse::{QUICK, REPORT, eventually, ids, tools, warehouse};
use crate::common::{SHAKEDOWN, Scratch, needs, specimen};

#[apply(trial)]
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

#[apply(trial)]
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

#[apply(trial)]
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

/// `SHAKEDOWN_KILLS=50` makes this the long form.
#[cfg(target_os = "linux")]
#[apply(trial)]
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
                !crate::common::warehouse::is_any_process_marked(&mark)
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

#[cfg(target_os = "linux")]
#[apply(trial)]
fn a_full_disk_loses_no_finding() {
    needs::sandbox();
    needs::program("unshare");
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

#[apply(trial)]
fn a_finding_that_never_reproduced_survives_a_kill() {
    let (scratch, server) = (Scratch::new(), specimen("--break once"));
    let arguments = format!("fuzz --time 1h --jobs 1 --allow-write . {QUICK}");
    let started = scratch.start(&arguments, &server);
    eventually("it is found", || {
        !ids(&scratch.json(REPORT)["unconfirmed"]).is_empty()
    });
    started.kill();
    let before = scratch.json(REPORT);
    let started = scratch.start(&arguments, &server);
    let cases = |report: &Value| report["stats"]["cases"].as_u64().unwrap_or(0);
    eventually("the search goes on", || {
        cases(&scratch.json(REPORT)) > cases(&before) + 500
    });
    started.signal("INT");
    let after = started.finish(&scratch);
    assert_eq!(
        ids(&after.report["unconfirmed"]),
        ids(&before["unconfirmed"])
    );
    assert!(after.findings().is_empty(), "{}", after.stdout);
}

#[apply(trial)]
fn a_run_with_a_budget_in_time_examines_its_findings_itself() {
    let scratch = Scratch::new();
    let server = warehouse("--fix label --fix locate --fix split");
    scratch.suggest("warehouse/weigh");
    let run = scratch.run(&format!("fuzz --time 5s {QUICK}"), &server);
    let shown = scratch.run(&format!("triage show {}", run.id_in("weigh")), &[]);
    shown.expect_words("grams = 65536: matters; fails from 65536 up; passes with 65535");
}
