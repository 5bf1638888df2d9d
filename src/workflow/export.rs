//! Writes a finding as a program or a bug report, asking the server for what the files do not say.

use std::path::Path;

use anyhow::{Context as _, bail, ensure};
use heck::ToShoutySnakeCase;

use super::finding_list::{FindingList, reproducer_of};
use super::triage::{EXAMINING_TIME, complete};
use crate::corpus::{self, Recorded, Reproducer};
use crate::export::{
    self, ExportPlan, ExportedServer, FaultCheck, HttpAccess, Inexpressible, Language, Variables,
};
use crate::finding::dialogue::Happening;
use crate::options::{Options, ServerArgs, name_in};
use crate::protocol::transport::Transport;
use crate::report::terminal::{mention, say};
use crate::report::{ReportedFinding, detail, shell_word};
use crate::text::one_line;

pub struct ExportRequest<'a> {
    /// None for a bug report.
    pub language: Option<Language>,
    /// None for stdout.
    pub output: Option<&'a Path>,
    pub force: bool,
    pub with_shakedown: bool,
}

pub fn run(list: &FindingList, name: &str, request: &ExportRequest) -> anyhow::Result<()> {
    let mut finding = list.find(name)?;
    let reproducer = reproducer_of(&finding)?;
    if let Some(file) = request.output {
        ensure!(
            request.force || !file.exists(),
            "{} exists; add --force to replace it",
            file.display()
        );
    }
    let language = request.language;
    let text = match (language, &reproducer) {
        (Some(language), Some(reproducer)) => {
            program(request, list, &finding, reproducer, language)?
        }
        (Some(_), None) => bail!(
            "{} has no reproducer to play; use --format markdown",
            finding.id
        ),
        (None, _) => {
            if let Some(reproducer) = &reproducer {
                complete(list, &mut finding, reproducer, EXAMINING_TIME)?;
            }
            let candidate = list.last_run.as_ref().map(|run| run.candidate.as_str());
            let commit = candidate.filter(|candidate| !candidate.starts_with("unknown"));
            detail::to_markdown(&finding, reproducer.as_ref(), &list.target_words(), commit)
        }
    };
    let Some(file) = request.output else {
        say(text.trim_end());
        return Ok(());
    };
    corpus::write_atomically(file, &text)?;
    #[cfg(unix)]
    if language == Some(Language::Script) {
        let runnable = std::os::unix::fs::PermissionsExt::from_mode(0o755);
        std::fs::set_permissions(file, runnable)
            .with_context(|| format!("cannot make {} executable", file.display()))?;
    }
    mention(one_line(&format!("wrote {}", file.display())));
    Ok(())
}

fn program(
    request: &ExportRequest,
    list: &FindingList,
    finding: &ReportedFinding,
    reproducer: &Reproducer,
    language: Language,
) -> anyhow::Result<String> {
    let recorded = reproducer
        .finding
        .as_ref()
        .context("the reproducer records no failure")?;
    let named = named_server(list)?;
    let options = named.as_ref().unwrap_or(&list.options);
    if request.with_shakedown {
        ensure!(
            language != Language::Script,
            "--with-shakedown is for tests; add --format pytest, node or rust"
        );
    } else {
        let planned = match obstacle(list, finding, options.target.http.url.as_deref(), language) {
            Some(reason) => Err(Inexpressible(reason.into())),
            None => plan(list, options, reproducer, recorded)?,
        };
        match planned {
            Ok(plan) => {
                warn_of_changes(
                    list,
                    reproducer,
                    "--with-shakedown writes a test that has the sandbox",
                );
                return Ok(export::standalone(&plan, language));
            }
            Err(reason) if language == Language::Script => bail!(
                "{} cannot be a standalone script: {reason}. With --format pytest, node or rust it becomes a test that runs Shakedown",
                recorded.id
            ),
            Err(reason) => mention(one_line(&format!(
                "the test runs `shakedown replay`, since {reason}"
            ))),
        }
    }
    let (words, redactor) = (
        shlex::split(&options.words).unwrap_or_default(),
        options.redactor(),
    );
    let words: Vec<_> = words.iter().map(|word| redactor.text(word)).collect();
    let mut halves = words.splitn(2, |word| word == "--");
    let (flags, command) = (
        halves.next().unwrap_or_default(),
        halves.next().unwrap_or_default(),
    );
    let variables = variables_of(list, options);
    // `words` has only the names.
    let mut flags = flags.to_vec();
    for index in 1..flags.len() {
        let value = variables.written.get(&flags[index]);
        if let Some(value) = value.filter(|_| flags[index - 1] == "--env") {
            flags[index] += &format!("={value}");
        }
    }
    mention_needed(variables.needed.iter());
    if options.target.no_sandbox || options.target.command.is_empty() {
        warn_of_changes(list, reproducer, "run it only on data that you can lose");
    }
    Ok(export::delegating(
        reproducer,
        &recorded.id,
        &flags,
        command,
        language,
    ))
}

/// For a program that has no sandbox. A tool that the last report does not know may change things too.
fn warn_of_changes(list: &FindingList, reproducer: &Reproducer, advice: &str) {
    let mut tools = reproducer.case.tools_called();
    tools.retain(|tool| {
        !list
            .last_run
            .as_ref()
            .is_some_and(|run| run.is_read_only(tool))
    });
    tools.sort();
    tools.dedup();
    if !tools.is_empty() {
        mention(one_line(&format!(
            "warning: the program calls {} with no sandbox, and what is not known to be read-only may change real files and services; {advice}",
            tools.join(", ")
        )));
    }
}

fn mention_needed<'a>(names: impl Iterator<Item = &'a String>) {
    let names: Vec<_> = names.map(String::as_str).collect();
    if !names.is_empty() {
        mention(one_line(&format!(
            "set {} where the program runs: no value is exported",
            names.join(", ")
        )));
    }
}

/// A report has only the names of variables, so `--env` on this command adds their values.
fn variables_of(list: &FindingList, options: &Options) -> Variables {
    let (now, then) = (&list.options.target, &options.target);
    let mut given = [&then.env[..], &now.env].concat();
    if options.server.is_some() {
        // A client's MCP config is private, and its values may come from the user's environment.
        given = Vec::from_iter(given.iter().map(|entry| name_in(entry, '=').into()));
    }
    let made_up = [&then.secret[..], &now.secret].concat();
    Variables::new(
        &given,
        &made_up,
        &[list.options.redactor(), options.redactor()],
    )
}

/// The server that the last run named, if none is named now. It is only written down, never started.
fn named_server(list: &FindingList) -> anyhow::Result<Option<Options>> {
    if list.options.names_server() {
        return Ok(None);
    }
    let named = list
        .last_run
        .as_ref()
        .and_then(|run| ServerArgs::from_words(&run.target)?.read().ok());
    let named = named.filter(Options::names_server);
    ensure!(
        named.is_some(),
        "the program has to know how to start the server; put its command after `--`"
    );
    Ok(named)
}

/// What keeps the runners from playing a reproducer faithfully, if anything does.
fn obstacle(
    list: &FindingList,
    finding: &ReportedFinding,
    url: Option<&str>,
    language: Language,
) -> Option<&'static str> {
    let asks = [
        "sampling/createMessage",
        "elicitation/create",
        "roots/list",
        "\"taskId\"",
    ];
    let mut received = finding
        .transcript
        .iter()
        .filter(|line| line.event == Happening::Received);
    let is_legacy = list
        .last_run
        .as_ref()
        .is_some_and(|run| run.transport == Transport::Sse.name());
    match url {
        _ if received.any(|line| asks.iter().any(|ask| line.text.contains(ask))) => {
            Some("the server wants a client that answers its questions or follows its task")
        }
        Some(url) if is_legacy || url.ends_with("/sse") => {
            Some("no runner speaks the HTTP+SSE transport")
        }
        Some(_)
            if matches!(
                language,
                Language::Node | Language::TypeScript | Language::Rust
            ) =>
        {
            Some("only the Python runner speaks HTTP")
        }
        _ => None,
    }
}

fn server_of(list: &FindingList, options: &Options) -> ExportedServer {
    let (target, redactor) = (&options.target, options.redactor());
    let header = |text: &String| {
        let name = text.split(':').next().unwrap_or_default().trim();
        (
            name.to_owned(),
            "",
            format!("MCP_HEADER_{}", name.to_shouty_snake_case()),
        )
    };
    let bearer = target.http.bearer_env.iter();
    let bearer = bearer.map(|variable| ("Authorization".into(), "Bearer ", variable.clone()));
    let credentials = target
        .http
        .header
        .iter()
        .map(header)
        .chain(bearer)
        .collect();
    ExportedServer {
        command: target
            .command
            .iter()
            .map(|word| redactor.text(&word.to_string_lossy()))
            .collect(),
        variables: variables_of(list, options),
        timing: target.timing(),
        web: target.http.url.as_ref().map(|url| HttpAccess {
            url: redactor.text(url),
            credentials,
            tools: Vec::new(),
        }),
    }
}

fn plan(
    list: &FindingList,
    options: &Options,
    reproducer: &Reproducer,
    recorded: &Recorded,
) -> anyhow::Result<Result<ExportPlan, Inexpressible>> {
    let (mut server, case) = (server_of(list, options), &reproducer.case);
    let mut check = match ExportPlan::new(reproducer, recorded, &FaultCheck::Alive, &server)
        .and_then(|_| FaultCheck::of(recorded))
    {
        Ok(check) => check.map(Ok),
        Err(reason) => return Ok(Err(reason)),
    };
    let needs_tools =
        server.web.is_some() && case.revision.is_stateless() && !case.tools_called().is_empty();
    if check.is_none() || needs_tools {
        ensure!(
            list.options.names_server(),
            "the program has to know {}; name the server, so that it can be asked:\n    shakedown export {}{} {}",
            if needs_tools {
                "which arguments travel in headers"
            } else {
                "the server's wrong reply"
            },
            shell_word(&recorded.id),
            list.folder_words,
            list.target_words()
        );
        list.with_server(|replayer| {
            if let Some(web) = &mut server.web {
                web.tools = replayer.catalog(case.revision)?.tools;
            }
            if check.is_none() {
                check = Some(export::observe(replayer, reproducer)?.map(FaultCheck::Repeats));
            }
            Ok(())
        })?;
    }
    let check = check.unwrap_or(Ok(FaultCheck::Alive));
    if check.is_ok() {
        let credentials = server.web.iter().flat_map(|web| &web.credentials);
        let of_headers = credentials.map(|(.., variable)| variable);
        mention_needed(server.variables.needed.iter().chain(of_headers));
    }
    Ok(check.and_then(|check| ExportPlan::new(reproducer, recorded, &check, &server)))
}
