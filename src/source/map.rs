//! Source maps: finding a script's, looking a position up, and moving one along with the hooks.

use std::borrow::Cow;
use std::path::{Component, Path, PathBuf};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use oxc_sourcemap::{SourceMap, Token};
use percent_encoding::percent_decode_str;

use super::lines::Position;

const COMMENT: &str = "//# sourceMappingURL=";

pub struct Map {
    /// In the order of the script.
    tokens: Box<[Token]>,
    names: Vec<Cow<'static, str>>,
    pub sources: Vec<MapSource>,
}

pub struct MapSource {
    /// As the map has it.
    pub name: String,
    pub file: String,
    pub content: Option<String>,
}

impl Map {
    /// The map that the script's last comment names. `read` gets one that is in a file.
    pub fn of(
        file: &str,
        script: &str,
        read: impl FnOnce(&Path) -> Option<String>,
    ) -> Option<Self> {
        let start = memchr::memmem::rfind(script.as_bytes(), COMMENT.as_bytes())?;
        let (address, rest) = script[start + COMMENT.len()..]
            .split_once('\n')
            .unwrap_or((&script[start + COMMENT.len()..], ""));
        // With code after it, the comment is in a string, or is that of a part of a bundle.
        rest.lines()
            .all(|line| line.trim().is_empty() || line.starts_with("//"))
            .then_some(())?;
        let (json, place) = match address.trim().strip_prefix("data:") {
            Some(data) => {
                let bytes = BASE64_STANDARD.decode(data.split_once("base64,")?.1).ok()?;
                (String::from_utf8(bytes).ok()?, file.into())
            }
            None => {
                let place = beside(Path::new(file), address.trim());
                (read(&place)?, place)
            }
        };
        let mut parts = SourceMap::from_json_string(&json)
            .ok()?
            .into_owned()
            .into_parts();
        parts
            .tokens
            .sort_by_key(|token| (token.get_dst_line(), token.get_dst_col()));
        let root = parts.source_root.filter(|root| !root.is_empty());
        let mut contents = parts.source_contents.into_iter();
        let sources = parts.sources.iter().map(|name| {
            let name = match &root {
                Some(root) if !name.starts_with('/') => {
                    format!("{}/{name}", root.trim_end_matches('/'))
                }
                _ => name.to_string(),
            };
            let file = beside(&place, &name).display().to_string();
            let content = contents.next().flatten().map(Cow::into_owned);
            MapSource {
                name,
                file,
                content,
            }
        });
        Some(Self {
            sources: sources.collect(),
            tokens: parts.tokens,
            names: parts.names,
        })
    }

    /// The index of a source, and the position in it. Nothing for code that the compiler added.
    pub fn look_up(&self, (line, column): Position) -> Option<(usize, Position)> {
        let key = |token: &Token| {
            (
                token.get_dst_line() as usize + 1,
                token.get_dst_col() as usize + 1,
            )
        };
        let after = self
            .tokens
            .partition_point(|token| key(token) <= (line, column));
        let token = self.tokens[..after]
            .last()
            .filter(|token| key(token).0 == line)?;
        let position = (
            token.get_src_line() as usize + 1,
            token.get_src_col() as usize + 1,
        );
        Some((token.get_source_id()? as usize, position))
    }

    /// A comment with this map, for a script in which each position has gone to the column that `moved` gives.
    pub fn as_comment(&self, moved: impl Fn(Position) -> usize) -> String {
        let tokens = self.tokens.iter().map(|old| {
            let column = moved((
                old.get_dst_line() as usize + 1,
                old.get_dst_col() as usize + 1,
            ));
            let column = u32::try_from(column - 1).unwrap_or(u32::MAX);
            let (source, name) = (old.get_source_id(), old.get_name_id());
            Token::new(
                old.get_dst_line(),
                column,
                old.get_src_line(),
                old.get_src_col(),
                source,
                name,
            )
        });
        let sources = self
            .sources
            .iter()
            .map(|source| Cow::from(&source.file))
            .collect();
        let map = SourceMap::new(
            None,
            self.names.clone(),
            None,
            sources,
            Vec::new(),
            tokens.collect(),
            None,
        );
        format!("\n{COMMENT}{}\n", map.to_data_url())
    }
}

/// The path of a frame's file, which may be a URL.
pub fn path_of(address: &str) -> Cow<'_, str> {
    match address.strip_prefix("file://") {
        // A loader may add a query, to import a file again.
        Some(url) => percent_decode_str(url.split('?').next().unwrap_or(url)).decode_utf8_lossy(),
        None => address.into(),
    }
}

/// Where `address` leads from `file`, without following links, as in Node.
fn beside(file: &Path, address: &str) -> PathBuf {
    let (mut path, address) = match address.strip_prefix("webpack://") {
        // After the name of the project comes a path from its folder, which holds that of the bundle.
        Some(rest) => (
            file.with_file_name(""),
            format!("../{}", rest.split_once('/').map_or(rest, |(_, path)| path)),
        ),
        None => (file.with_file_name(""), path_of(address).into()),
    };
    for part in Path::new(&address).components() {
        match part {
            Component::ParentDir => _ = path.pop(),
            Component::CurDir => {}
            _ => path.push(part),
        }
    }
    path
}
