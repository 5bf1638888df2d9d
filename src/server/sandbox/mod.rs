//! Confines a server with Linux namespaces: its own network, processes and throwaway copy of the disk.

#[cfg(target_os = "linux")]
mod after_fork;
#[cfg(target_os = "linux")]
mod credential_files;
#[cfg(target_os = "linux")]
mod enter;
#[cfg(target_os = "linux")]
mod folder_copy;
#[cfg(target_os = "linux")]
mod held_calls;
#[cfg(target_os = "linux")]
mod init_channel;
#[cfg(target_os = "linux")]
mod layout;
#[cfg(target_os = "linux")]
mod network;
mod policy;
#[cfg(target_os = "linux")]
mod sandbox_files;
#[cfg(target_os = "linux")]
mod services;

use std::io;
use std::path::PathBuf;
use std::process::Command;
#[cfg(target_os = "linux")]
use std::sync::Arc;

pub use policy::{Policy, Services};
#[cfg(target_os = "linux")]
pub use {
    held_calls::HeldCalls,
    init_channel::{InitChannel, send_descriptors},
    network::STAND_IN_NETWORK,
    sandbox_files::SandboxFiles,
};

#[cfg(target_os = "linux")]
use super::authority::Authority;
use crate::source::Checkout;

/// Why this machine cannot make a sandbox, and what would help.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unavailable(String);

/// A sandbox that has been shown to work here. Each process gets a fresh copy.
pub struct Sandbox {
    /// Whether each copy has ports of its own.
    pub has_own_network: bool,
    /// Whether some of its writes reach the real disk, where other servers see them.
    pub shares_folders: bool,
    pub has_stand_in: bool,
    /// Why it has no stand-in, though one was wanted.
    pub stand_in_trouble: Option<String>,
    /// The user's credential files and folders, which are empty inside.
    pub hidden_credentials: Vec<PathBuf>,
    /// All that is empty inside, in canonical form.
    pub hidden: Vec<PathBuf>,
    pub checkout: Option<Checkout>,
    pub has_services: bool,
    #[cfg(target_os = "linux")]
    plan: Arc<enter::SandboxPlan>,
    #[cfg(target_os = "linux")]
    pub(super) authority: Option<Arc<Authority>>,
}

#[cfg(target_os = "linux")]
impl Sandbox {
    /// Plans a sandbox, and builds it once with nothing inside to see that it can be built.
    pub fn prepare(policy: &Policy) -> Result<Self, Unavailable> {
        let explained = |cause| Unavailable(format!("{cause}. {}", remedy()));
        if policy.allow_net || policy.without_stand_in {
            return Self::try_out(policy, None).map_err(explained);
        }
        let authority = Authority::new().map_err(|cause| cause.to_string());
        // Some containers watch system calls themselves, and the kernel allows only one watcher.
        let whole = authority.and_then(|authority| Self::try_out(policy, Some(authority.into())));
        whole.or_else(|trouble| {
            Ok(Self {
                stand_in_trouble: Some(trouble),
                ..Self::try_out(policy, None).map_err(explained)?
            })
        })
    }

    fn try_out(policy: &Policy, authority: Option<Arc<Authority>>) -> Result<Self, String> {
        let failed = |cause: &dyn std::fmt::Display| cause.to_string();
        let (hidden_credentials, covered): (_, Vec<_>) =
            credential_files::find(&policy.readable).into_iter().unzip();
        let plan = enter::SandboxPlan::new(policy, &covered, authority.as_deref());
        let plan = Arc::new(plan.map_err(|cause| failed(&cause))?);
        let mut trial = Command::new("/");
        enter::on_spawn(&mut trial, plan.clone(), enter::Then::Exit)
            .map_err(|cause| failed(&cause))?;
        let outcome = trial.output().map_err(|cause| failed(&cause))?;
        if !outcome.status.success() {
            return Err(failed(&String::from_utf8_lossy(&outcome.stderr).trim()));
        }
        Ok(Self {
            has_own_network: !policy.allow_net,
            shares_folders: !policy.writable.is_empty(),
            has_stand_in: authority.is_some(),
            stand_in_trouble: None,
            hidden_credentials,
            hidden: [&covered[..], &policy.hidden].concat(),
            checkout: policy.checkout.clone(),
            has_services: policy.services.is_some(),
            plan,
            authority,
        })
    }

    /// Starts its services once. The error is what they wrote, if one ended or a port stayed closed.
    pub fn try_services(&self) -> Result<(), String> {
        let mut trial = Command::new("/");
        let spawned = enter::on_spawn(&mut trial, self.plan.clone(), enter::Then::TryServices);
        let outcome = spawned
            .and_then(|_| trial.output())
            .map_err(|cause| cause.to_string())?;
        match outcome.status.success() {
            true => Ok(()),
            false => Err(String::from_utf8_lossy(&outcome.stderr).into()),
        }
    }

    pub(super) fn confine(&self, command: &mut Command) -> io::Result<InitChannel> {
        enter::on_spawn(command, self.plan.clone(), enter::Then::Run)
    }

    /// For a command that is no server, and whose system calls nobody attends to.
    pub(super) fn confine_unattended(&self, command: &mut Command) -> io::Result<InitChannel> {
        enter::on_spawn(command, self.plan.clone(), enter::Then::RunUnattended)
    }

    /// Nothing if the sandbox could not be built.
    pub(super) fn sandbox_files(&self, init_channel: &InitChannel) -> Option<SandboxFiles> {
        Some(SandboxFiles {
            layers: init_channel.next_unasked().ok()?.into(),
            plan: self.plan.clone(),
        })
    }
}

#[cfg(target_os = "linux")]
fn remedy() -> &'static str {
    let setting =
        |name: &str| std::fs::read_to_string(format!("/proc/sys/{name}")).unwrap_or_default();
    if setting("kernel/apparmor_restrict_unprivileged_userns").trim() == "1" {
        "AppArmor restricts user namespaces here, as on Ubuntu 24.04; allow them with \
         `sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`"
    } else if setting("kernel/unprivileged_userns_clone").trim() == "0" {
        "Allow user namespaces with `sudo sysctl kernel.unprivileged_userns_clone=1`"
    } else if setting("user/max_user_namespaces").trim() == "0" {
        "Allow user namespaces with `sudo sysctl user.max_user_namespaces=10000`"
    } else {
        "The sandbox needs Linux 5.12 or later with user namespaces; in Docker, add \
         `--security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined`"
    }
}

#[cfg(not(target_os = "linux"))]
impl Sandbox {
    pub fn prepare(_: &Policy) -> Result<Self, Unavailable> {
        Err(Unavailable(
            "the sandbox needs Linux. Run Shakedown in a Linux virtual machine".into(),
        ))
    }

    pub fn try_services(&self) -> Result<(), String> {
        Ok(())
    }

    /// Never called: `prepare` gives no sandbox on this system.
    pub(super) fn confine(&self, _: &mut Command) -> io::Result<InitChannel> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub(super) fn confine_unattended(&self, command: &mut Command) -> io::Result<InitChannel> {
        self.confine(command)
    }

    pub(super) fn sandbox_files(&self, init_channel: &InitChannel) -> Option<SandboxFiles> {
        match *init_channel {}
    }
}

/// With no sandbox there is no init to talk to.
#[cfg(not(target_os = "linux"))]
pub enum InitChannel {}

#[cfg(not(target_os = "linux"))]
impl InitChannel {
    pub fn socket(&self, _: bool) -> io::Result<tokio::net::TcpSocket> {
        match *self {}
    }
}

#[cfg(not(target_os = "linux"))]
pub enum SandboxFiles {}

#[cfg(not(target_os = "linux"))]
impl SandboxFiles {
    pub fn has_services(&self) -> bool {
        match *self {}
    }

    pub fn folder(&self) -> PathBuf {
        match *self {}
    }

    pub fn layers(&self) -> std::iter::Empty<(PathBuf, &std::path::Path)> {
        match *self {}
    }

    pub fn link(&self, _: u32, _: &std::path::Path, _: &str) -> Option<()> {
        match *self {}
    }

    pub fn plant(&self, _: u32, _: &std::path::Path, _: &str) -> Option<()> {
        match *self {}
    }

    pub fn create(&self, _: u32, _: &std::path::Path, _: &[u8]) -> Option<()> {
        match *self {}
    }

    pub fn remove(&self, _: u32, _: &std::path::Path) {}
}
