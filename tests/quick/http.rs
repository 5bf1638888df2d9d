//! Launching and attaching over HTTP, as a user does it. The rules of HTTP are in `rules.rs`.

use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use crate::common::{Scratch, reproducer, specimen};
use serde_json::json;

const LAUNCH: &str = "--url http://127.0.0.1:{port}/mcp";

/// A specimen that the test runs, and ends.
struct Running {
    child: Child,
    port: u16,
}

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port()
}

impl Running {
    fn new(flags: &str) -> Self {
        let port = free_port();
        let command = specimen(&format!("--speaks 2025-11-25 --port {port} {flags}"));
        let child = Command::new(&command[0])
            .args(&command[1..])
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        while TcpStream::connect(("127.0.0.1", port)).is_err() {
            std::thread::sleep(Duration::from_millis(10));
        }
        Self { child, port }
    }

    fn url(&self, path: &str) -> String {
        format!("--url http://127.0.0.1:{}/{path}", self.port)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn case(steps: serde_json::Value) -> String {
    json!({"shakedown": 1, "protocol": "2025-11-25", "steps": steps}).to_string()
}

#[apply(trial)]
fn a_crash_is_shrunk_and_replays_on_another_port_and_on_stdio() {
    let scratch = Scratch::new();
    let faulty = specimen("--port {port} --break server-exits");
    let run = scratch.fuzz(&format!("--cases 600 --fail-fast {LAUNCH}"), &faulty);
    assert_eq!(run.expect_status(1).report["transport"], "Streamable HTTP");
    assert_eq!(run.report["revisions"], json!(["2025-11-25", "2026-07-28"]));
    assert_eq!(
        reproducer(run.only_finding())["steps"],
        json!([{"call": "divide", "arguments": {"a": 0, "b": 0}}])
    );
    scratch
        .run(&format!("replay corpus {LAUNCH}"), &faulty)
        .expect_status(1)
        .expect_words("ZeroDivisionError");
    scratch
        .run(
            &format!("replay corpus {LAUNCH}"),
            &specimen("--port {port}"),
        )
        .expect_status(0);
    scratch
        .run("replay corpus", &specimen("--break server-exits"))
        .expect_status(1);
}

#[apply(trial)]
fn an_http_reproducer_is_not_played_on_stdio() {
    let scratch = Scratch::new();
    scratch.write("get.json", case(json!([{"http": {"verb": "GET"}}])));
    scratch
        .run("replay get.json", &specimen(""))
        .expect_status(2)
        .expect_words("there is no --url");
}

#[apply(trial)]
fn an_attached_server_gets_only_read_only_calls_and_its_death_ends_the_run() {
    let server = Running::new("--break server-exits");
    let scratch = Scratch::new();
    let run = scratch.run(&format!("fuzz --time 10m {}", server.url("mcp")), &[]);
    run.expect_status(1)
        .expect_words("--restart-command would let it go on");
    assert_eq!(run.report["stats"]["tools"]["store"]["calls"], 0);
    let finding = run.only_finding();
    assert_eq!(
        (&finding["kind"], &finding["reproduced"]["times"]),
        (&json!("crash"), &json!(1))
    );
    scratch
        .run(
            &format!("replay corpus {LAUNCH}"),
            &specimen("--port {port} --break server-exits"),
        )
        .expect_status(1);
}

#[apply(trial)]
fn a_restart_command_lets_an_attached_crash_be_shrunk() {
    let (scratch, port) = (Scratch::new(), free_port());
    let server = specimen(&format!(
        "--speaks 2025-11-25 --port {port} --break server-exits"
    ))
    .join(" ");
    let mut command = scratch.command(
        &format!("fuzz --seed 1 --cases 300 --fail-fast --url http://127.0.0.1:{port}/mcp"),
        &[],
    );
    command.args([
        "--restart-command",
        &format!("{server} & echo $! >>started"),
    ]);
    let run = scratch.finish(command.output().unwrap());
    if TcpStream::connect(("127.0.0.1", port)).is_ok() {
        let last = scratch.read("started").lines().last().unwrap().to_owned();
        Command::new("sh")
            .args(["-c", &format!("kill {last}")])
            .status()
            .unwrap();
    }
    assert_eq!(
        reproducer(run.expect_status(1).only_finding())["steps"],
        json!([{"call": "divide", "arguments": {"a": 0, "b": 0}}]),
        "{}",
        run.stdout
    );
}

#[apply(trial)]
fn a_429_is_waited_out_and_is_no_finding() {
    let server = Running::new("--with rate-limit");
    let run = Scratch::new().run(
        &format!("fuzz --cases 8 --seed 1 {}", server.url("mcp")),
        &[],
    );
    assert!(run.expect_status(0).findings().is_empty(), "{}", run.stdout);
}

#[apply(trial)]
fn the_rate_bounds_the_requests_a_second() {
    let server = Running::new("");
    let run = Scratch::new().run(
        &format!("fuzz --cases 30 --seed 1 --rate 40 {}", server.url("mcp")),
        &[],
    );
    assert!(
        run.expect_status(0).report["stats"]["requests_per_second"]
            .as_f64()
            .unwrap()
            <= 42.0,
        "{}",
        run.stdout
    );
}

#[apply(trial)]
fn a_redirect_is_followed_only_within_the_origin() {
    let server = Running::new("");
    Scratch::new()
        .run(&format!("fuzz --cases 40 {}", server.url("old")), &[])
        .expect_status(0);
    Scratch::new()
        .run(&format!("fuzz --cases 40 {}", server.url("away")), &[])
        .expect_status(1)
        .expect_words("which is not followed");
}

#[apply(trial)]
fn a_certificate_needs_its_authority() {
    let scratch = Scratch::new();
    let made = rcgen::generate_simple_self_signed(["localhost".into()]).unwrap();
    let both = scratch.write(
        "server.pem",
        made.signing_key.serialize_pem() + &made.cert.pem(),
    );
    scratch.write(
        "ca.pem",
        format!("\u{feff}{}", made.cert.pem().replace('\n', "\r\n")),
    );
    let server = Running::new(&format!("--certificate {}", both.display()));
    let fuzz = format!(
        "fuzz --cases 40 --url https://localhost:{}/mcp",
        server.port
    );
    scratch
        .run(&fuzz, &[])
        .expect_status(1)
        .expect_words("add --ca-cert");
    scratch
        .run(&format!("{fuzz} --ca-cert ca.pem"), &[])
        .expect_status(0);
}

#[apply(trial)]
fn credentials_are_asked_for_and_never_written_down() {
    let (scratch, server) = (
        Scratch::new(),
        specimen("--port {port} --with oauth --break server-exits"),
    );
    scratch
        .fuzz(LAUNCH, &server)
        .expect_status(1)
        .expect_words("HTTP 401")
        .expect_words("--bearer-env");
    let mut command = scratch.command(&format!("fuzz --cases 600 --fail-fast {LAUNCH}"), &[]);
    command
        .args(["--header", "Authorization: Bearer good-token", "--"])
        .args(server);
    let run = scratch.finish(command.output().unwrap());
    let written = [
        reproducer(run.only_finding()).to_string(),
        run.report.to_string(),
        scratch.read("shakedown-out/report.md"),
        run.stdout,
        run.stderr,
    ];
    assert!(!written.concat().contains("good-token"));
}

#[apply(trial)]
fn a_port_that_is_taken_is_never_fuzzed() {
    let other = Running::new("");
    let flags = format!("--no-sandbox {}", other.url("mcp"));
    Scratch::new()
        .fuzz(&flags, &specimen(&format!("--port {}", other.port)))
        .expect_status(2)
        .expect_words("is taken");
}

#[apply(trial)]
fn mistakes_in_the_flags_are_named() {
    for (flags, words) in [
        ("--url http://host.invalid/mcp", "--allow-remote"),
        ("--url localhost:8000", "write it as http://"),
        ("--url http://127.0.0.1:{port}/mcp", "needs a command"),
        ("--url http://a:b@127.0.0.1:1/", "not in the URL"),
        (
            "--url http://127.0.0.1:1/ --header nocolon",
            "'Name: value'",
        ),
        (
            "--url http://127.0.0.1:1/ --bearer-env SHAKEDOWN_UNSET",
            "is not set",
        ),
        (
            "--url http://127.0.0.1:1/ --require-sandbox",
            "cannot be confined",
        ),
        ("--rate 5 -- true", "add --url"),
    ] {
        Scratch::new()
            .run(&format!("fuzz {flags}"), &[])
            .expect_status(2)
            .expect_words(words);
    }
}

#[apply(trial)]
fn an_invented_token_must_not_get_400() {
    let scratch = Scratch::new();
    scratch.know("specimen/auth-invalid-401");
    let play = crate::common::cases::PLAY_CORPUS;
    let mut command = scratch.command(&format!("{play} --url http://127.0.0.1:{{port}}/mcp"), &[]);
    command
        .args(["--header", "Authorization: Bearer good-token", "--"])
        .args(specimen(
            "--speaks 2025-06-18 --port {port} --with oauth --break bad-token-400",
        ));
    let run = scratch.finish(command.output().unwrap());
    run.expect_status(1)
        .expect_words("An invented token gets HTTP 400, not 401");
}
