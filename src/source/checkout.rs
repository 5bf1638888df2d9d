//! Another version of the project, which a server sees in the place of the user's checkout.

use std::path::{Path, PathBuf};

/// With the same paths, an editable install or a link leads to this version too. All are in canonical form.
#[derive(Clone, Debug)]
pub struct Checkout {
    /// The top of the user's checkout.
    pub at: PathBuf,
    /// Where this version's files really are.
    pub tree: PathBuf,
    /// Folders of the user's checkout that it shows as they are, such as `node_modules`.
    pub borrowed: Vec<PathBuf>,
    /// Whether writes to `tree` last, as those of a build must.
    #[cfg_attr(not(target_os = "linux"), expect(dead_code))]
    pub is_writable: bool,
}

impl Checkout {
    /// Where the file is that the server knows by `path`. Nothing unless it is one of this version's.
    pub fn in_tree(&self, path: &Path) -> Option<PathBuf> {
        let is_borrowed = self.borrowed.iter().any(|it| path.starts_with(it));
        let inner = path.strip_prefix(&self.at).ok().filter(|_| !is_borrowed)?;
        Some(self.tree.join(inner))
    }
}
