//! The TypeScript server of `tests/servers/typed`, in each way that people build and start one.
#![cfg(unix)]

use std::process::Command;

use serde_json::{Value, json};

use super::{Run, Scratch, in_repository, needs};

/// Plays the corpus with the probes, and searches a little.
pub const PLAY_WITH_PROBES: &str = "--cases 30 --protocol 2025-11-25 --shrink-time 1ms --jobs 1";

const SERVER: &str = include_str!("../servers/typed/server.ts");
const TSC: &str = "tsc --noCheck --noResolve --noLib --types zod --target es2022 --module esnext \
    --rewriteRelativeImportExtensions --sourceMap --outDir build src/server.ts src/errors.ts";
const BUNDLE: &str =
    "esbuild src/server.ts --bundle --platform=node --log-level=error --outfile=dist/server.cjs";

pub struct Launch {
    pub name: &'static str,
    build: &'static [&'static str],
    /// The arguments of `node`.
    arguments: &'static str,
}

macro_rules! launches {
    ($($name:ident: $build:expr, $arguments:literal;)*) => {
        &[$(Launch { name: stringify!($name), build: &$build, arguments: $arguments }),*]
    };
}

pub const LAUNCHES: &[Launch] = launches! {
    tsc: [TSC], "build/server.js";
    tsx: [], "node_modules/.bin/tsx src/server.ts";
    minified: [BUNDLE, "--sourcemap --minify"], "dist/server.cjs";
    mapped_by_node: [BUNDLE, "--sourcemap --minify"], "--enable-source-maps dist/server.cjs";
};

/// The quick suite leaves these out. The first needs Node 22.18 or later.
pub const OTHER_LAUNCHES: &[Launch] = launches! {
    stripped: [], "src/server.ts";
    tsc_mapped_by_node: [TSC], "--enable-source-maps build/server.js";
    tsx_as_commonjs: ["rm package.json"], "--import tsx src/server.ts";
    bundle: [BUNDLE, "--sourcemap=inline"], "dist/server.cjs";
};

pub const UNMAPPED: &[Launch] = launches! {
    commented: [BUNDLE], "dist/server.cjs";
    minified: [BUNDLE, "--minify"], "dist/server.cjs";
};

impl Launch {
    /// Builds the server, with a call of each of these tools in the corpus. Gives its command.
    pub fn prepare(&self, scratch: &Scratch, node: &str, tools: &str) -> Vec<String> {
        std::os::unix::fs::symlink(needs::node_sdk(), scratch.path("node_modules")).unwrap();
        scratch.write("package.json", r#"{"type": "module"}"#);
        scratch.write("src/server.ts", SERVER);
        let errors = std::fs::read(in_repository("tests/servers/typed/errors.ts"));
        scratch.write("src/errors.ts", errors.unwrap());
        let build = format!("PATH=node_modules/.bin:$PATH; {}", self.build.join(" "));
        let built = Command::new("sh")
            .args(["-c", &build])
            .current_dir(scratch.path(""))
            .output();
        let built = built.unwrap();
        assert!(
            self.build.first() == Some(&TSC) || built.status.success(),
            "{built:?}"
        );
        for tool in tools.split_whitespace() {
            let steps = [json!({"call": tool, "arguments": {"name": "ledge"}})];
            let case = json!({"shakedown": 1, "protocol": "2025-11-25", "steps": steps});
            scratch.write(&format!("corpus/suggested-{tool}.json"), case.to_string());
        }
        [node]
            .into_iter()
            .chain(self.arguments.split(' '))
            .map(String::from)
            .collect()
    }

    /// The same findings, at the same lines of the source, and the coverage of that source alone.
    pub fn expect_the_source(&self, node: &str) {
        let scratch = Scratch::new();
        let server = self.prepare(
            &scratch,
            node,
            "bad_lookup good_throw good_helper bad_trace bad_crash",
        );
        let run = scratch.fuzz(PLAY_WITH_PROBES, &server);
        let mut ids = Vec::new();
        for finding in own_findings(&run) {
            let place = &finding["location"];
            assert!(
                place["file"].as_str().unwrap().ends_with("src/server.ts"),
                "{place}"
            );
            let line = SERVER
                .lines()
                .nth(place["line"].as_u64().unwrap() as usize - 1);
            assert!(
                line.unwrap().ends_with(finding["kind"].as_str().unwrap()),
                "{place}"
            );
            ids.push(finding["id"].as_str().unwrap());
        }
        ids.sort();
        assert_eq!(ids.join(" "), IDS, "{}", run.stdout);
        let coverage = &run.report["coverage"];
        let files = coverage["files"].as_array().unwrap();
        assert_eq!(
            (coverage["unit"].as_str(), files.len()),
            (Some("lines"), 2),
            "{coverage}"
        );
        assert!(
            files
                .iter()
                .all(|file| file["path"].as_str().unwrap().contains("/src/"))
        );
        assert!(!run.report.to_string().contains("were not watched"));
    }
}

/// Those of its three faults.
const IDS: &str = "crash-f9bb7c1f exception-ce4b21cb leak-8c0ea7f3";

pub fn own_findings(run: &Run) -> Vec<&Value> {
    let all = run.findings().iter();
    all.filter(|finding| finding["origin"] != "sdk").collect()
}

/// A server on the SDK that requires CommonJS from an ES module, and has a loader of its own.
pub fn expect_loaders_to_work(node: &str) {
    let scratch = Scratch::new();
    std::os::unix::fs::symlink(needs::node_sdk(), scratch.path("node_modules")).unwrap();
    scratch.write(
        "cache.cjs",
        "delete require.cache[__filename];\nexports.first = (list) => list[0].name;\n",
    );
    scratch.write(
        "hooks.mjs",
        "export const load = (url, context, next) => next(url, context);\n",
    );
    scratch.write(
        "second.mjs",
        "export const second = (list) => list[1].name;\n",
    );
    let main = r#"
        import { register } from "node:module";
        import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
        import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
        import { first } from "./cache.cjs";
        register("./hooks.mjs", import.meta.url);
        const { second } = await import("./second.mjs");
        const server = new McpServer({ name: "loaders", version: "1" });
        server.registerTool("first", {}, () => first([]));
        server.registerTool("second", {}, () => second([]));
        await server.connect(new StdioServerTransport());"#;
    scratch.write("main.mjs", main);
    let steps = ["first", "second"].map(|tool| json!({"call": tool, "arguments": {}}));
    let case = json!({"shakedown": 1, "protocol": "2025-11-25", "steps": steps});
    scratch.write("corpus/suggested.json", case.to_string());
    let run = scratch.fuzz(PLAY_WITH_PROBES, &[node.into(), "main.mjs".into()]);
    let places = Vec::from_iter(
        own_findings(&run)
            .iter()
            .map(|one| one["location"].to_string()),
    );
    for file in ["cache.cjs", "second.mjs"] {
        assert!(
            places.iter().any(|place| place.contains(file)),
            "{}",
            run.stdout
        );
    }
}
