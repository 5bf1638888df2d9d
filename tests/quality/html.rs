//! `report.html` in a real browser.

use std::process::Command;

use crate::common::warehouse::{REPORT, eventually, ids};
use crate::common::{Scratch, in_repository, needs, specimen};
use serde_json::{Value, json};

/// What `tests/fixtures/inspect-report.html` saw.
fn inspect(scratch: &Scratch, prefers_dark: bool) -> Value {
    let inspector = scratch.path("inspect.html");
    std::fs::copy(
        in_repository("tests/fixtures/inspect-report.html"),
        &inspector,
    )
    .unwrap();
    let mut browser = Command::new("chromium");
    let quiet = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
                 --disable-component-update --disable-sync --allow-file-access-from-files --dump-dom \
                 --virtual-time-budget=1000";
    browser.args(quiet.split_whitespace());
    #[cfg(unix)]
    browser.args(
        rustix::process::geteuid()
            .is_root()
            .then_some("--no-sandbox"),
    );
    browser.arg(format!(
        "--blink-settings=preferredColorScheme={}",
        u8::from(!prefers_dark)
    ));
    browser.arg(format!(
        "--user-data-dir={}",
        scratch.path("profile").display()
    ));
    let run = scratch.finish(browser.arg(inspector).output().unwrap());
    let (_, rest) = run
        .stdout
        .split_once(r#"<pre id="seen">"#)
        .expect(&run.stderr);
    let seen = html_escape::decode_html_entities(rest.split("</pre>").next().unwrap());
    seen.parse().expect(&run.stderr)
}

#[apply(trial)]
fn the_page_works_offline_on_a_phone_in_light_and_dark() {
    needs::program("chromium");
    let scratch = Scratch::new();
    scratch.know("specimen/server-exits");
    scratch.suggest("faults/shouts");
    let mut server = specimen("--break server-exits --break shouts");
    // With `-S` Python loads no probe, and the page would have no source.
    server[1] = "-B".into();
    let started = scratch.start(
        "fuzz --seed 1 --time 1h --jobs 1 --tools * --max-frame 128KiB",
        &server,
    );
    eventually("there are both findings, and something to plot", || {
        let page = std::fs::read_to_string(scratch.path("shakedown-out/report.html"));
        ids(&scratch.json(REPORT)["findings"]).len() == 2
            && page.is_ok_and(|page| page.contains("<polyline"))
    });
    started.signal("INT");
    let run = started.finish(&scratch);
    let (known, new) = (run.id_in("divide"), run.id_in("repeat"));
    for prefers_dark in [false, true] {
        let seen = inspect(&scratch, prefers_dark);
        for (what, expected) in [
            ("first", json!("FAIL")),
            ("overflow", json!(0)),
            ("scripts", json!(1)),
            ("links", json!(0)),
            ("deadLinks", json!(0)),
            ("severityAsWord", json!([])),
            ("ofTool", json!([known])),
            ("ofSdk", json!([])),
            ("afterBack", json!([])),
            ("everything", json!([new, known])),
            ("searched", json!([known])),
            ("unmatched", json!([])),
            ("onlyNew", json!([new])),
            ("isDark", json!(prefers_dark)),
            ("isDarkAfterSwitch", json!(!prefers_dark)),
        ] {
            assert_eq!(seen[what], expected, "{what}");
        }
        let holds = |what: &str, words: &str| seen[what].to_string().contains(words);
        assert!(
            holds("titles", r"\\u{1b}[2J a | b\\r<script>alert(1)</script>"),
            "{seen}"
        );
        assert!(
            holds("transcripts", "tools/call") && holds("tools", "divide"),
            "{seen}"
        );
        assert!(
            holds("server", "specimen") && holds("trust", "What is missing"),
            "{seen}"
        );
        assert!(
            holds("commands", "shakedown replay") && holds("origins", "your code"),
            "{seen}"
        );
        assert!(holds("files", ".py") && seen["unreached"] != 0, "{seen}");
        assert!(holds("plots", "Throughput"), "{seen}");
        assert_eq!(holds("plots", "Server memory"), cfg!(target_os = "linux"));
    }
}

#[apply(trial)]
fn a_server_that_did_not_start_gets_a_page_too() {
    let scratch = Scratch::new();
    scratch.fuzz(
        "",
        &["sh", "-c", "echo '<b>no key</b>' >&2"].map(String::from),
    );
    let page = scratch.read("shakedown-out/report.html");
    assert!(page.contains("The server did not start") && page.contains("&lt;b&gt;no key"));
    assert!(!page.contains("NaN") && !page.contains("<polyline"));
}
