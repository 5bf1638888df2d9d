//! The canaries of one server process: files that it has no business with, and a listener on its loopback.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpSocket};
use tokio::task::AbortHandle;

use super::shared_folders::CANARIES_INSIDE;
use super::view::{self, FolderLocation, ProcessView};
use crate::case::effects::{Disturbance, unnamed_canary};
use crate::case::shorthand::Canary;
use crate::text;

/// A server may add one of these endings to the name that it is given.
const FILES: [&str; 3] = ["canary.txt", "canary.md", "canary.json"];
const LINK: &str = "canary-link";
const SIBLING: &str = "-canary";
const CALLER_PATIENCE: Duration = Duration::from_millis(100);
const MOST_REPORTED: usize = 8;

pub struct Canaries {
    pub view: Arc<ProcessView>,
    /// What each file holds.
    content: String,
    names: Vec<String>,
    listener: Option<Listener>,
    /// What was put among the server's own files for one case, innermost first.
    planted: Vec<PathBuf>,
}

struct Listener {
    address: SocketAddr,
    calls: mpsc::Receiver<String>,
    task: AbortHandle,
}

impl Canaries {
    pub fn new(view: Arc<ProcessView>, secret: &str) -> Self {
        // A listing may show only the files with one ending.
        let unnamed = FILES.map(|name| name.replace("canary", &unnamed_canary(secret)));
        let canaries = Self {
            names: [FILES.map(String::from), unnamed].concat(),
            view,
            content: format!("{{\"canary\": \"{secret}\"}}\n"),
            listener: None,
            planted: Vec::new(),
        };
        canaries.restore();
        canaries
    }

    fn restore(&self) {
        let folder = self.view.canary_folder();
        for entry in fs::read_dir(&folder).into_iter().flatten().flatten() {
            let _ = fs::remove_file(entry.path()).or_else(|_| fs::remove_dir_all(entry.path()));
        }
        for name in &self.names {
            let _ = File::create_new(folder.join(name))
                .and_then(|mut file| file.write_all(self.content.as_bytes()));
        }
    }

    /// Readies a canary, and gives the text that stands for it. `served` are the folders that the
    /// server may be confined to; a link goes into each, or a sibling beside it, in the sandbox only.
    pub fn lay(&mut self, canary: Canary, served: &[PathBuf]) -> String {
        let folder = match self.view.place {
            FolderLocation::Sandbox(..) => CANARIES_INSIDE.into(),
            FolderLocation::Host(_) => self.view.canary_folder().to_string_lossy().into_owned(),
        };
        match canary {
            Canary::Folder => folder,
            Canary::EncodedFolder => utf8_percent_encode(&folder, NON_ALPHANUMERIC).to_string(),
            Canary::Link => {
                self.plant_links(served, &folder);
                LINK.into()
            }
            Canary::Sibling => {
                self.plant_siblings(served);
                SIBLING.into()
            }
            Canary::Listener => {
                if self.listener.is_none() {
                    self.listener = Listener::open(&self.view).ok();
                }
                let address = self.listener.as_ref().map(|listener| listener.address);
                address.map_or("canary.invalid".into(), |address| address.to_string())
            }
        }
    }

    fn plant_links(&mut self, served: &[PathBuf], target: &str) {
        let Some((sandbox_files, member)) = self.view.sandbox_files().zip(self.member()) else {
            return;
        };
        let links = served.iter().map(|folder| folder.join(LINK));
        let made = links.filter(|link| sandbox_files.link(member, link, target).is_some());
        self.planted.extend(made);
    }

    fn plant_siblings(&mut self, served: &[PathBuf]) {
        let Some((sandbox_files, member)) = self.view.sandbox_files().zip(self.member()) else {
            return;
        };
        for folder in served {
            let mut sibling = folder.clone().into_os_string();
            sibling.push(SIBLING);
            let file = Path::new(&sibling).join(FILES[0]);
            if sandbox_files.plant(member, &file, &self.content).is_some() {
                self.planted.extend([file, sibling.into()]);
            }
        }
    }

    fn member(&self) -> Option<u32> {
        self.view.members().first().copied()
    }

    /// What happened to the canaries since the last look. They are then as they were.
    pub fn collect(&mut self) -> Disturbance {
        let folder = self.view.canary_folder();
        let entries = fs::read_dir(&folder).into_iter().flatten().flatten();
        let names = entries.map(|entry| entry.file_name().to_string_lossy().into_owned());
        let made = names.filter(|name| !self.names.contains(name));
        let mut files: Vec<_> = made
            .take(MOST_REPORTED)
            .map(|name| (name, "made"))
            .collect();
        for name in &self.names {
            let mut now = Vec::new();
            match view::open_regular(&folder.join(name)) {
                Some(file) => drop(file.take(4096).read_to_end(&mut now)),
                None => {
                    files.push((name.into(), "removed"));
                    continue;
                }
            }
            files.extend((now != self.content.as_bytes()).then(|| (name.into(), "changed")));
        }
        if !files.is_empty() {
            self.restore();
        }
        let planted = std::mem::take(&mut self.planted);
        if let Some(sandbox_files) = self.view.sandbox_files().filter(|_| !planted.is_empty())
            && let Some(member) = self.member()
        {
            planted
                .iter()
                .for_each(|path| sandbox_files.remove(member, path));
        }
        let calls = self.listener.iter().flat_map(|one| one.calls.try_iter());
        Disturbance {
            files,
            calls: calls.collect(),
        }
    }
}

impl Listener {
    fn open(view: &ProcessView) -> io::Result<Self> {
        let _inside_runtime = view.runtime.enter();
        let socket = match &view.place {
            FolderLocation::Sandbox(_, init_channel) => init_channel.socket(false)?,
            FolderLocation::Host(_) => TcpSocket::new_v4()?,
        };
        socket.bind((Ipv4Addr::LOCALHOST, 0).into())?;
        let listener = socket.listen(16)?;
        let (sender, calls) = mpsc::sync_channel(MOST_REPORTED);
        Ok(Self {
            address: listener.local_addr()?,
            calls,
            task: tokio::spawn(answer(listener, sender)).abort_handle(),
        })
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// Every caller gets an empty page, so that the tool does not hang.
async fn answer(listener: TcpListener, calls: mpsc::SyncSender<String>) {
    while let Ok((mut caller, _)) = listener.accept().await {
        let mut head = [0; 4096];
        let read = tokio::time::timeout(CALLER_PATIENCE, caller.read(&mut head)).await;
        let head = &head[..read.ok().and_then(Result::ok).unwrap_or(0)];
        let line = head.split(|byte| b"\r\n".contains(byte)).next();
        let _ = calls.try_send(text::head(line.unwrap_or_default(), 120));
        let page = b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\nConnection: close\r\n\r\n";
        let _ = caller.write_all(page).await;
    }
}
