//! A correct server built on `rmcp`, the official Rust SDK, passes.

mod common;

use common::Scratch;
use libtest_mimic::{Arguments, Trial};
use rmcp::handler::server::wrapper::{Json, Parameters};
use rmcp::{ServiceExt, schemars, tool, tool_router};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

#[derive(Clone)]
struct Thermometer;

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Scale {
    Kelvin,
    Fahrenheit,
}

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
struct Reading {
    celsius: i16,
    scale: Scale,
    label: Option<String>,
}

#[derive(Serialize, schemars::JsonSchema)]
struct Converted {
    degrees: f64,
    label: Option<String>,
}

#[tool_router(server_handler)]
impl Thermometer {
    #[tool(description = "Convert a temperature.")]
    fn convert(&self, Parameters(reading): Parameters<Reading>) -> Json<Converted> {
        let celsius = f64::from(reading.celsius);
        let degrees = match reading.scale {
            Scale::Kelvin => celsius + 273.15,
            Scale::Fahrenheit => celsius * 1.8 + 32.0,
        };
        Json(Converted {
            degrees,
            label: reading.label,
        })
    }
}

/// The SDK exits on a response that comes before the first request. This server asks nothing of its
/// client, so it drops every response before the SDK sees it.
async fn serve_stdio() {
    let (mut filtered, input) = tokio::io::duplex(1 << 16);
    tokio::spawn(async move {
        let mut lines = BufReader::new(tokio::io::stdin()).split(b'\n');
        while let Ok(Some(line)) = lines.next_segment().await {
            let message: serde_json::Value = serde_json::from_slice(&line).unwrap_or_default();
            if message.get("result").is_none() && message.get("error").is_none() {
                filtered
                    .write_all(&[&line[..], b"\n"].concat())
                    .await
                    .unwrap();
            }
        }
    });
    if let Ok(session) = Thermometer.serve((input, tokio::io::stdout())).await {
        session.waiting().await.unwrap();
    }
}

fn passes_on_stdio() {
    let server = [
        std::env::current_exe().unwrap().display().to_string(),
        "serve-stdio".into(),
    ];
    let run = Scratch::new().fuzz("--cases 3000", &server);
    assert_eq!(
        run.expect_status(0).report["revisions"],
        serde_json::json!(["2025-11-25", "2026-07-28"])
    );
    assert!(run.report["stats"]["tools"]["convert"]["succeeded"].as_u64() > Some(100));
}

fn main() {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .unwrap();
    if std::env::args().nth(1).as_deref() == Some("serve-stdio") {
        return runtime.block_on(serve_stdio());
    }
    let trial = |name: &str, test: fn()| {
        Trial::test(name, move || {
            test();
            Ok(())
        })
    };
    libtest_mimic::run(
        &Arguments::from_args(),
        vec![trial("passes_on_stdio", passes_on_stdio)],
    )
    .exit()
}
