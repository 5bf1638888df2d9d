//! Reads source files that the server names, in a trace or a source map.

use std::fs;
use std::path::{Path, PathBuf};

use super::checkout::Checkout;

pub const LARGEST_FILE: u64 = 32 << 20;

const JAVASCRIPT: [&str; 4] = ["js", "mjs", "cjs", "jsx"];
const TYPESCRIPT: [&str; 4] = ["ts", "mts", "cts", "tsx"];
const OTHER_SOURCE: [&str; 8] = ["py", "go", "rs", "java", "kt", "scala", "cs", "map"];

#[derive(Default)]
pub struct Disk {
    /// What the sandbox hides from the server, in canonical form.
    pub hidden: Vec<PathBuf>,
    pub checkout: Option<Checkout>,
}

impl Disk {
    /// Its canonical path. Nothing for a file that is hidden from the server, or is huge.
    pub fn visible(&self, file: &Path) -> Option<PathBuf> {
        let path = file.canonicalize().ok()?;
        let facts = path.metadata().ok()?;
        let is_hidden = self.hidden.iter().any(|hidden| path.starts_with(hidden));
        (!is_hidden && facts.is_file() && facts.len() <= LARGEST_FILE).then_some(path)
    }

    /// Nothing unless it is visible, and is source code.
    pub fn read(&self, file: impl AsRef<Path>) -> Option<String> {
        let moved = (self.checkout.as_ref()).and_then(|it| it.in_tree(file.as_ref()));
        let path = self.visible(moved.as_deref().unwrap_or(file.as_ref()))?;
        let name = path.to_str()?;
        let bytes = fs::read(&path).ok()?;
        let is_source =
            is_script(name) || has_ending(name, &OTHER_SOURCE) || bytes.starts_with(b"#!");
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        is_source.then(|| String::from_utf8_lossy(bytes).into())
    }
}

fn has_ending(file: &str, endings: &[&str]) -> bool {
    (file.rsplit_once('.')).is_some_and(|(_, ending)| endings.contains(&ending))
}

pub fn is_typescript(file: &str) -> bool {
    has_ending(file, &TYPESCRIPT)
}

/// Whether its name is that of JavaScript or TypeScript.
pub fn is_script(file: &str) -> bool {
    has_ending(file, &JAVASCRIPT) || is_typescript(file)
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn only_source_that_the_server_can_see_is_read() {
        let folder = tempfile::tempdir().unwrap();
        let top = folder.path().canonicalize().unwrap();
        fs::create_dir(top.join("hidden")).unwrap();
        for name in ["open.ts", "token", "hidden/key.ts"] {
            fs::write(top.join(name), "text").unwrap();
        }
        for (link, target) in [("a.ts", "token"), ("b.ts", "hidden/key.ts")] {
            std::os::unix::fs::symlink(target, top.join(link)).unwrap();
        }
        let hidden = vec![top.join("hidden")];
        let disk = Disk {
            hidden,
            checkout: None,
        };
        assert!(disk.read(top.join("open.ts")).is_some());
        for name in ["token", "hidden/key.ts", "a.ts", "b.ts"] {
            assert_eq!(disk.read(top.join(name)), None, "{name}");
        }
    }
}
