//! Lays the flags over `shakedown.toml` and over a client's MCP config. Flags win.

use std::env;
use std::ffi::OsString;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, ensure};
use clap::Parser;
use globset::{Glob, GlobSet};

use super::file::{FILE_NAME, RootTable, SandboxMode};
use super::lists::{add_unless_named, name_in, or_else};
use super::target::TargetArgs;
use super::{client_config, properties, server_json, toml_file, upstream};
use crate::case::property::PropertyDefinition;
use crate::corpus::inputs;
use crate::generate::value::Hints;
use crate::protocol::clients::Client;
use crate::protocol::revision::Revision;
use crate::report::gate::Gate;
use crate::report::shell_word;
use crate::report::terminal::mention;
use crate::secrets::{LearnedSecrets, Redactor, credentials_in_command};
use crate::server::shell::{ShellCommand, in_folder};
use crate::settings::Settings;
use crate::signals;
use crate::text_file::read_text;

pub const USUAL_OUT: &str = "shakedown-out";

/// All the ways to name a server.
#[derive(clap::Args, Default)]
pub struct ServerArgs {
    /// Read settings from this file [default: shakedown.toml, if there is one]
    #[arg(long, value_name = "FILE", help_heading = "Settings")]
    pub config: Option<PathBuf>,
    /// Read neither shakedown.toml nor shakedown-baseline.toml
    #[arg(long, conflicts_with = "config", help_heading = "Settings")]
    pub no_config: bool,
    /// Take the server from the MCP config of Claude Code, Claude Desktop, Cursor or VS Code
    #[arg(
        long,
        value_name = "NAME",
        conflicts_with = "command",
        help_heading = "Target"
    )]
    pub server: Option<String>,
    /// The MCP config to look in [default: .mcp.json, .vscode/mcp.json, .cursor/mcp.json, then the user's]
    #[arg(long, value_name = "FILE", help_heading = "Target")]
    pub mcp_config: Option<PathBuf>,
    /// Never call the tools that match; may be repeated
    #[arg(long, value_name = "GLOB", help_heading = "Target")]
    pub skip_tools: Vec<String>,
    /// Declare that these tools are meant to reach any file, command or address; may be repeated
    #[arg(long, value_name = "GLOB", help_heading = "Target")]
    pub unconfined: Vec<String>,
    #[command(flatten)]
    pub target: TargetArgs,
}

/// The settings file alone, for verbs that start no server.
#[derive(clap::Args, Default)]
pub struct SettingsArgs {
    /// Read settings from this file [default: shakedown.toml, if there is one]
    #[arg(long, value_name = "FILE", help_heading = "Settings")]
    pub config: Option<PathBuf>,
    /// Read neither shakedown.toml nor shakedown-baseline.toml
    #[arg(long, conflicts_with = "config", help_heading = "Settings")]
    pub no_config: bool,
}

impl SettingsArgs {
    pub fn read(&self) -> anyhow::Result<Options> {
        let flags = ServerArgs {
            config: self.config.clone(),
            no_config: self.no_config,
            ..ServerArgs::default()
        };
        flags.read_file()
    }
}

/// The flags and the files, as one. [`Options::resolve`] makes [`Settings`] of it.
pub struct Options {
    pub config: RootTable,
    /// The file that `config` was read from, word for word.
    pub settings_text: Option<String>,
    /// Where the settings are: their paths start there, and their commands run there.
    pub folder: PathBuf,
    pub target: TargetArgs,
    /// The server's own command, whatever folder it runs in.
    pub command: Vec<String>,
    /// The flags that name this server again, for a command that the user can paste.
    pub words: String,
    /// The name of the server, if it is from an MCP config.
    pub server: Option<String>,
    /// Those of `target.secret` that only `server.json` asks for.
    pub required_secrets: Vec<String>,
    properties: Vec<PropertyDefinition>,
    skipped: Vec<String>,
    unconfined: Vec<String>,
    /// False with `--no-config`.
    pub reads_usual_files: bool,
    pub out: PathBuf,
    pub corpus: PathBuf,

    // Only verbs that run a campaign fill these in: a reproducer brings its own revision and limit, and is judged for every client.
    pub gate: Gate,
    pub prints_json: bool,
    pub(super) hints: Hints,
    pub(super) clients: Vec<Client>,
    pub(super) protocol: Option<Revision>,
    pub(super) frame_limit: Option<usize>,
}

impl ServerArgs {
    pub fn read(&self) -> anyhow::Result<Options> {
        let mut options = self.read_file()?;
        options.fill_in_conditions();
        options.fill_in_server(self)?;
        options.fill_in_required_secrets();
        Ok(options)
    }

    /// Reads back what [`Options::words`] spells.
    pub fn from_words(words: &str) -> Option<Self> {
        #[derive(Parser)]
        #[command(no_binary_name = true)]
        struct ServerWords {
            #[command(flatten)]
            server: ServerArgs,
        }
        Some(
            ServerWords::try_parse_from(shlex::split(words)?)
                .ok()?
                .server,
        )
    }

    /// Whether the flags themselves name a server.
    pub fn names_server(&self) -> bool {
        !self.target.command.is_empty() || self.server.is_some() || self.target.http.url.is_some()
    }

    fn read_file(&self) -> anyhow::Result<Options> {
        let usual = Some(PathBuf::from(FILE_NAME)).filter(|file| file.exists() && !self.no_config);
        let file = self.config.clone().or(usual);
        let config: RootTable = file
            .as_deref()
            .map(toml_file::read)
            .transpose()?
            .unwrap_or_default();
        let folder = file
            .as_deref()
            .and_then(Path::parent)
            .unwrap_or("".as_ref());
        let settings_text = file.as_deref().map(read_text).transpose()?;
        let source = file.as_deref().zip(settings_text.as_deref());
        Ok(Options {
            properties: source.map_or(Ok(Vec::new()), |it| properties::defined_in(&config, it))?,
            settings_text,
            target: self.target.clone(),
            command: self
                .target
                .command
                .iter()
                .map(|word| word.to_string_lossy().into())
                .collect(),
            words: self.to_words(),
            server: None,
            required_secrets: Vec::new(),
            skipped: or_else(&self.skip_tools, || config.tools.skip.clone()),
            unconfined: or_else(&self.unconfined, || config.tools.unconfined.clone()),
            reads_usual_files: !self.no_config,
            out: folder.join(config.out.as_deref().unwrap_or(USUAL_OUT.as_ref())),
            corpus: folder.join(config.corpus.as_deref().unwrap_or("corpus".as_ref())),
            gate: Gate::default(),
            prints_json: false,
            hints: Hints::default(),
            clients: Client::ALL.into(),
            protocol: None,
            frame_limit: None,
            folder: folder.into(),
            config,
        })
    }

    fn to_words(&self) -> String {
        let path = |path: &Option<PathBuf>| {
            path.as_ref()
                .map(|path| path.to_string_lossy().into_owned())
        };
        let flags = [
            ("--config", path(&self.config)),
            ("--server", self.server.clone()),
            ("--mcp-config", path(&self.mcp_config)),
        ];
        let flags = flags.into_iter().chain(
            self.skip_tools
                .iter()
                .map(|glob| ("--skip-tools", Some(glob.clone()))),
        );
        let flags =
            flags.chain((self.unconfined.iter()).map(|glob| ("--unconfined", Some(glob.clone()))));
        let mut words: Vec<_> = flags
            .filter_map(|(flag, value)| Some(format!("{flag} {}", shell_word(&value?))))
            .collect();
        words.extend(self.no_config.then(|| "--no-config".into()));
        words.push(self.target.to_words());
        let words = words.join(" ");
        if self.target.command.is_empty() {
            words.trim_end_matches("--").trim_end().into()
        } else {
            words
        }
    }
}

impl Options {
    pub fn path(&self, path: &Path) -> PathBuf {
        self.folder.join(path)
    }

    /// Lays `--out` and `--corpus` over the file's.
    pub fn with_folders(self, out: &Option<PathBuf>, corpus: &Option<PathBuf>) -> Self {
        Self {
            out: out.clone().unwrap_or(self.out),
            corpus: corpus.clone().unwrap_or(self.corpus),
            ..self
        }
    }

    pub fn inputs(&self, flag: &Option<PathBuf>) -> PathBuf {
        let in_file = self
            .config
            .fuzz
            .inputs
            .as_deref()
            .map(|folder| self.path(folder));
        (flag.clone().or(in_file)).unwrap_or_else(|| self.corpus.join(inputs::FOLDER))
    }

    pub fn paths(&self, paths: &[PathBuf]) -> Vec<PathBuf> {
        paths.iter().map(|path| self.path(path)).collect()
    }

    pub fn whole_folder(&self) -> PathBuf {
        path::absolute(self.folder.join(".")).unwrap_or_else(|_| self.folder.clone())
    }

    pub fn shell(&self, line: &str) -> ShellCommand {
        ShellCommand::new(line, &self.whole_folder())
    }

    /// The flag's command, or else that of the file.
    pub fn command_of(
        &self,
        flag: &Option<String>,
        in_file: &Option<String>,
    ) -> Option<ShellCommand> {
        let given = flag
            .as_ref()
            .map(|line| ShellCommand::new(line, ".".as_ref()));
        given.or(in_file.as_deref().map(|line| self.shell(line)))
    }

    pub fn names_server(&self) -> bool {
        !self.target.command.is_empty() || self.target.http.url.is_some()
    }

    /// Makes `command`, run in `folder`, the server.
    pub fn set_command(&mut self, command: Vec<String>, folder: &Path) {
        let words: Vec<_> = command.iter().map(OsString::from).collect();
        let is_here = folder.canonicalize().ok() == env::current_dir().ok();
        self.target.command = if is_here || words.is_empty() {
            words
        } else {
            in_folder(folder, words)
        };
        self.command = command;
    }

    fn fill_in_conditions(&mut self) {
        let allow_write = self.paths(&self.config.target.allow_write);
        let allow_read = self.config.target.allow_read.iter();
        let allow_read = allow_read.map(|path| match path.starts_with("~") {
            true => path.clone(),
            false => self.path(path),
        });
        self.target.allow_read = or_else(&self.target.allow_read, || allow_read.collect());
        let upstream = self.config.target.upstream.iter();
        let upstream = upstream.map(|value| {
            if upstream::is_file(value) {
                self.path(value)
            } else {
                value.clone()
            }
        });
        self.target.upstream = or_else(&self.target.upstream, || upstream.collect());
        let folder = shell_word(&self.whole_folder().to_string_lossy());
        let (target, file) = (&mut self.target, &self.config.target);
        let services = file
            .service
            .iter()
            .map(|line| format!("cd {folder} || exit\n{line}"));
        target.service = or_else(&target.service, || services.collect());
        target.service_port = or_else(&target.service_port, || file.service_port.clone());
        target.timeout = target.timeout.or(file.timeout);
        target.start_timeout = target.start_timeout.or(file.start_timeout);
        target.memory = target.memory.or(file.memory);
        target.tools = or_else(&target.tools, || self.config.tools.include.clone());
        target.allow_write = or_else(&target.allow_write, || allow_write);
        target.allow_net |= file.allow_net;
        if !target.no_sandbox && !target.require_sandbox {
            target.no_sandbox = file.sandbox == Some(SandboxMode::Off);
            target.require_sandbox = file.sandbox == Some(SandboxMode::Required);
        }
        let is_flagged =
            |name: &&String| target.env.iter().any(|entry| name_in(entry, '=') == **name);
        let secrets: Vec<_> = file
            .secret
            .iter()
            .filter(|name| !is_flagged(name))
            .cloned()
            .collect();
        add_unless_named(&mut target.secret, &secrets, '=');
        add_unless_named(&mut target.env, &file.env, '=');
    }

    fn fill_in_server(&mut self, flags: &ServerArgs) -> anyhow::Result<()> {
        let (file, folder) = (&self.config.target, self.whole_folder());
        ensure!(
            file.server.is_none() || file.command.is_none(),
            "[target] has both a command and a server; keep one"
        );
        // A server that the flags name owes nothing to the file's, least of all its credentials.
        let is_named = self.names_server();
        if !is_named || (self.target.http.url.is_some() && self.target.http.url == file.url) {
            let ca_cert = file.ca_cert.as_deref().map(|path| self.path(path));
            self.target.http.fill_in(file, ca_cert, &folder);
        }
        if is_named {
            return Ok(());
        }
        let Some(name) = flags.server.clone().or(file.server.clone()) else {
            self.set_command(
                file.command
                    .clone()
                    .map(|words| words.0)
                    .unwrap_or_default(),
                &folder,
            );
            return Ok(());
        };
        let mcp_config = flags
            .mcp_config
            .clone()
            .or(file.mcp_config.as_deref().map(|path| self.path(path)));
        let overridden: Vec<_> = self
            .target
            .env
            .iter()
            .chain(&self.target.secret)
            .map(|entry| name_in(entry, '='))
            .chain(
                self.target
                    .http
                    .header
                    .iter()
                    .map(|entry| name_in(entry, ':')),
            )
            .collect();
        let server = client_config::find(&name, mcp_config.as_deref(), &folder, &overridden)?;
        self.target.env.extend(server.env);
        self.target.http.header.extend(server.headers);
        self.target.http.url = server.url.or(self.target.http.url.take());
        self.set_command(server.command, &server.folder);
        self.server = Some(name);
        Ok(())
    }

    fn fill_in_required_secrets(&mut self) {
        let named = self.paths(&self.config.qa.metadata);
        let mut names = server_json::required_secrets(&self.command, &self.whole_folder(), named);
        let given = self.target.env.iter().chain(&self.target.secret);
        names.retain(|name| given.clone().all(|entry| name_in(entry, '=') != name));
        self.target.secret.extend(names.clone());
        self.required_secrets = names;
    }

    /// Runs the set-up command, and readies the target.
    pub fn resolve(&self) -> anyhow::Result<Settings> {
        if !self.required_secrets.is_empty() {
            mention(format_args!(
                "made up a value for {}, which server.json requires; --env gives a real one",
                self.required_secrets.join(", ")
            ));
        }
        if let Some(line) = self
            .config
            .target
            .setup
            .as_ref()
            .filter(|_| self.names_server())
        {
            mention("running the set-up command");
            let interrupt = signals::interrupt()?;
            let finished = self
                .shell(line)
                .run_until(&interrupt)
                .context("cannot run the set-up command with sh")?;
            let output = self.redactor().text(&finished.output);
            ensure!(
                finished.has_succeeded() || interrupt.is_raised(),
                "the set-up command ended with {}; correct `setup` under [target]\n{output}",
                finished.exit
            );
        }
        self.resolve_without_setup()
    }

    /// The settings have no seed and no budget yet.
    pub fn resolve_without_setup(&self) -> anyhow::Result<Settings> {
        let mut settings = self.resolve_as(&self.target)?;
        settings.protocol = self.protocol;
        settings.corpus = self.corpus.clone();
        settings.frame_sizes.limit = self.frame_limit;
        settings.hints = self.hints.clone();
        settings.clients = self.clients.clone();
        Ok(settings)
    }

    /// Readies a variant of the target, with no set-up.
    pub fn resolve_as(&self, target: &TargetArgs) -> anyhow::Result<Settings> {
        let mut settings = target.resolve()?;
        let globs = |patterns: &[String]| {
            let globs = patterns.iter().map(|pattern| Glob::new(pattern));
            GlobSet::new(globs.collect::<Result<Vec<_>, _>>()?)
        };
        settings.skipped =
            globs(&self.skipped).context("tools to skip are patterns such as 'delete_*'")?;
        settings.unconfined =
            globs(&self.unconfined).context("unconfined tools are patterns such as 'run_*'")?;
        settings.properties = self.properties.clone().into();
        settings.skipped_properties = properties::skipped_in(&self.config)?;
        // Only where nothing that a tool does to them can last.
        if settings.target.is_sandboxed() && target.allow_write.is_empty() {
            let words = self.command.iter().skip(1);
            let paths = words.filter_map(|word| word.rsplit('=').next());
            let folders = paths.filter(|path| Path::new(path).is_dir());
            settings.folders = folders.map(String::from).collect();
        }
        settings.reset = self
            .config
            .target
            .reset
            .as_deref()
            .map(|line| self.shell(line));
        settings.shrink_time = self.config.fuzz.shrink_time.unwrap_or(settings.shrink_time);
        for (tool, examples) in &self.config.examples {
            settings.examples.insert(
                tool.clone(),
                examples.iter().cloned().map(Into::into).collect(),
            );
        }
        Ok(settings)
    }

    /// For what is said before there is a target.
    pub fn redactor(&self) -> Redactor {
        let value = |entry: &String| match entry.split_once('=') {
            Some((name, value)) => Some((name.to_owned(), value.to_owned())),
            None => Some((entry.clone(), env::var(entry).ok()?)),
        };
        let mut settings: Vec<_> = self.target.env.iter().filter_map(value).collect();
        let http = &self.target.http;
        let headers = http
            .header
            .iter()
            .filter_map(|header| header.split_once(':'));
        settings.extend(headers.map(|(name, value)| (name.trim().into(), value.trim().into())));
        settings.extend(http.url.clone().map(|url| ("url".into(), url)));
        settings.extend(credentials_in_command(
            self.command.iter().map(String::as_str),
        ));
        Redactor::new(&settings).with_learned(LearnedSecrets::of_files(&[]))
    }
}
