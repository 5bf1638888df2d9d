//! Finds the user's credential files. A tool that reads one would put its keys in a report.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use nix::unistd::{Uid, User};

/// Where a tool also keeps programs or caches in its folder, only the files with keys are listed.
const IN_HOME: &str = ".ssh .gnupg .aws .azure .kube .oci .boto .s3cfg .gsutil .mc/config.json \
    .docker/config.json .dockercfg .netrc .authinfo .git-credentials .npmrc .yarnrc.yml .pypirc \
    .cargo/credentials .cargo/credentials.toml .gem/credentials .m2/settings.xml \
    .m2/settings-security.xml .gradle/gradle.properties .composer/auth.json .nuget/NuGet/NuGet.Config \
    .terraformrc .terraform.d/credentials.tfrc.json .pulumi/credentials.json .vault-token \
    .databrickscfg .snowflake .snowsql/config .kaggle .fly/config.yml .sentryclirc .pgpass .my.cnf \
    .mylogin.cnf .password-store .cache/huggingface/token .cache/huggingface/stored_tokens \
    .huggingface/token .mcp-auth .claude.json .claude/.credentials.json .codex/auth.json \
    .gemini/oauth_creds.json .cursor/mcp.json .bash_history .zsh_history";
const IN_CONFIG: &str = "gcloud gh/hosts.yml hub glab-cli git/credentials containers/auth.json doctl \
    hcloud rclone/rclone.conf op sops/age stripe netlify/config.json helm/registry/config.json \
    helm/repositories.yaml pypoetry/auth.toml composer/auth.json github-copilot \
    Claude/claude_desktop_config.json Code/User/mcp.json";
const IN_DATA: &str = "keyrings kwalletd python_keyring uv/credentials com.vercel.cli/auth.json";
/// Each variable that moves a tool's credentials, and where they are under the path that it gives.
const MOVED_BY: &[(&str, &str)] = &[
    ("AWS_SHARED_CREDENTIALS_FILE", ""),
    ("AWS_CONFIG_FILE", ""),
    ("AWS_WEB_IDENTITY_TOKEN_FILE", ""),
    ("AZURE_CONFIG_DIR", ""),
    ("CLOUDSDK_CONFIG", ""),
    ("GOOGLE_APPLICATION_CREDENTIALS", ""),
    ("KUBECONFIG", ""),
    ("GNUPGHOME", ""),
    ("NETRC", ""),
    ("PGPASSFILE", ""),
    ("NPM_CONFIG_USERCONFIG", ""),
    ("DOCKER_CONFIG", "config.json"),
    ("GH_CONFIG_DIR", "hosts.yml"),
    ("CARGO_HOME", "credentials.toml"),
    ("HF_HOME", "token"),
    ("XDG_RUNTIME_DIR", "containers/auth.json"),
];
/// Deeper down, links lead to programs: gcloud keeps a Python environment there.
const DEEPEST_LINK: usize = 2;

/// The files and folders to hide, none inside another: each as its tool names it, and in canonical
/// form. What is under `allowed`, which is canonical too, stays in sight.
pub fn find(allowed: &[PathBuf]) -> Vec<(PathBuf, PathBuf)> {
    let homes = homes();
    let mut named = usual_places(&homes);
    for index in 0..named.len() {
        let links = links_in(&named[index], DEEPEST_LINK);
        named.extend(links);
    }
    let real = |path: &PathBuf| path.canonicalize().ok();
    let real_homes: Vec<_> = homes.iter().filter_map(real).collect();
    let is_allowed = |path: &Path| allowed.iter().any(|one| path.starts_with(one));
    // To allow a folder is also to allow what its links lead to.
    let is_in_allowed = |path: &Path| {
        let folder = path.parent().and_then(|folder| folder.canonicalize().ok());
        folder.is_some_and(|folder| is_allowed(&folder))
    };
    let work_folder = env::current_dir().unwrap_or_default();
    let mut found = Vec::new();
    while let Some(name) = named.pop() {
        // A link to /dev/null is a common way to have no such file.
        let Some(path) = real(&name).filter(|path| path.is_file() || path.is_dir()) else {
            continue;
        };
        let holds = |inner: &PathBuf| inner.starts_with(&path);
        if is_allowed(&path) || is_in_allowed(&name) || real_homes.iter().any(holds) {
            continue;
        }
        if !allowed.iter().chain([&work_folder]).any(holds) {
            found.push((name, path));
        } else if path != work_folder {
            named.extend(entries(&name).filter(|entry| !entry.is_symlink()));
        }
    }
    found.sort_by(|a, b| (&a.1, &a.0).cmp(&(&b.1, &b.0)));
    found.dedup_by(|inner, outer| inner.1.starts_with(&outer.1));
    found
}

/// `HOME` may be a folder for tests, and under `sudo` it is not the user's own.
fn homes() -> Vec<PathBuf> {
    let behind_sudo = env::var("SUDO_USER").map(|name| User::from_name(&name));
    let users = [User::from_uid(Uid::effective())].into_iter();
    let users = users.chain(behind_sudo).flatten().flatten();
    let mut homes = Vec::from_iter(env::home_dir().into_iter().chain(users.map(|one| one.dir)));
    homes.dedup();
    homes
}

fn usual_places(homes: &[PathBuf]) -> Vec<PathBuf> {
    let given = |variable: &str| {
        let paths = env::var_os(variable).unwrap_or_default();
        Vec::from_iter(env::split_paths(&paths).filter(|path| !path.as_os_str().is_empty()))
    };
    let in_homes = |folder: &str| Vec::from_iter(homes.iter().map(|home| home.join(folder)));
    let mut places = Vec::new();
    for (folders, names) in [
        (homes.to_vec(), IN_HOME),
        (in_homes(".config"), IN_CONFIG),
        (given("XDG_CONFIG_HOME"), IN_CONFIG),
        (in_homes(".local/share"), IN_DATA),
        (given("XDG_DATA_HOME"), IN_DATA),
    ] {
        for folder in folders {
            places.extend(names.split_whitespace().map(|name| folder.join(name)));
        }
    }
    for (variable, inner) in MOVED_BY {
        places.extend(given(variable).into_iter().map(|mut path| {
            path.extend(Path::new(inner));
            path
        }));
    }
    places
}

/// Managers of dotfiles keep the real key elsewhere, and link to it. A link to a program is no key.
fn links_in(folder: &Path, depth: usize) -> Vec<PathBuf> {
    let is_program =
        |facts: fs::Metadata| facts.is_file() && facts.permissions().mode() & 0o111 != 0;
    let mut links = Vec::new();
    for entry in entries(folder) {
        if entry.is_symlink() {
            links.extend((!entry.metadata().is_ok_and(is_program)).then_some(entry));
        } else if depth > 1 {
            links.extend(links_in(&entry, depth - 1));
        }
    }
    links
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| entry.path())
}
