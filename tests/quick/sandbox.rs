//! The sandbox, seen from inside by a script that tries what a server might and then reports.

#![cfg(target_os = "linux")]

use std::fs::{self, File};
use std::net::{TcpListener, UdpSocket};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::fs::symlink;
use std::os::unix::net::{SocketAddr, UnixListener};
use std::process::{Command, Stdio};

use crate::common::{PYTHON, Run, Scratch, needs, specimen};

/// Runs Python `code` in place of a server. Shakedown shows what it prints, as a failure to start.
fn inside(scratch: &Scratch, flags: &str, code: &str) -> Run {
    scratch.finish(to_run_inside(scratch, flags, code).output().unwrap())
}

fn to_run_inside(scratch: &Scratch, flags: &str, code: &str) -> Command {
    let prelude = "import os, socket, sys\n\
        def attempt(name, action):\n try: action(); print(name, 'works', file=sys.stderr)\n except OSError: print(name, 'fails', file=sys.stderr)\n";
    let mut command = scratch.command(
        &format!("fuzz {flags}"),
        &[PYTHON.clone(), "-c".into(), format!("{prelude}{code}")],
    );
    command.env("OUR_SECRET", "kept");
    command
}

#[apply(trial)]
fn writes_are_thrown_away_unless_allowed() {
    needs::sandbox();
    let scratch = Scratch::new();
    scratch.write("old", "as it was");
    scratch.write("open/keep", "");
    let code = "attempt('first run', lambda: os.mkdir('new'))\n\
        attempt('change', lambda: open('old', 'w').write('changed'))\n\
        attempt('allowed', lambda: open('open/new', 'w').write('real'))";
    let run = inside(&scratch, "--allow-write open", code);
    // What is shown is the second start, for which the folder was new again.
    run.expect_words("first run works")
        .expect_words("change works")
        .expect_words("allowed works");
    assert!(!scratch.path("new").exists());
    assert_eq!(
        (
            scratch.read("old").as_str(),
            scratch.read("open/new").as_str()
        ),
        ("as it was", "real")
    );
}

#[apply(trial)]
fn writes_get_half_of_the_memory() {
    needs::sandbox();
    let code = "def fill(name, size):\n with open(name, 'wb') as file:\n  for _ in range(size): file.write(bytes(1 << 20))\n\
        attempt('little', lambda: fill('a', 20))\nattempt('much', lambda: fill('b', 60))";
    inside(&Scratch::new(), "--memory 128MiB", code)
        .expect_words("little works")
        .expect_words("much fails");
}

#[apply(trial)]
fn a_package_that_is_not_cached_fails_with_the_command_that_caches_it() {
    needs::sandbox();
    let (scratch, npx) = (Scratch::new(), needs::program("npx"));
    let arguments =
        "fuzz --env npm_config_cache=cache --env npm_config_registry=http://registry.invalid";
    let run = scratch.run(arguments, &[npx, "-y".into(), "absent-server".into()]);
    run.expect_words("ENOTCACHED")
        .expect_words("npx -y absent-server </dev/null");
}

#[apply(trial)]
fn our_sockets_and_processes_are_out_of_reach() {
    needs::sandbox();
    let scratch = Scratch::new();
    let (tcp, _unix) = (
        TcpListener::bind("127.0.0.1:0").unwrap(),
        UnixListener::bind(scratch.path("ours.sock")).unwrap(),
    );
    let code = format!(
        "attempt('tcp', lambda: socket.create_connection(('127.0.0.1', {})))\n\
         attempt('unix', lambda: socket.socket(socket.AF_UNIX).connect('ours.sock'))\n\
         attempt('process', lambda: os.kill({}, 0))\n\
         attempt('own loopback', lambda: socket.create_connection((s := socket.create_server(('127.0.0.1', 0))).getsockname()))",
        tcp.local_addr().unwrap().port(),
        std::process::id(),
    );
    let confined = inside(&scratch, "", &code);
    confined
        .expect_words("tcp fails")
        .expect_words("unix fails")
        .expect_words("process fails")
        .expect_words("own loopback works");
    inside(&scratch, "--allow-net", &code)
        .expect_words("tcp works")
        .expect_words("unix fails");
    inside(&scratch, "--no-sandbox", &code)
        .expect_words("tcp works")
        .expect_words("unix works")
        .expect_words("process works");
}

#[apply(trial)]
fn no_way_of_changing_a_file_reaches_the_disk() {
    needs::sandbox();
    let (scratch, elsewhere) = (Scratch::new(), Scratch::new());
    let names = [
        "removed",
        "renamed",
        "emptied",
        "locked",
        "behind-link",
        "hard-linked",
    ];
    let files = names.map(|name| elsewhere.write(name, "as it was"));
    let mode = |file| fs::metadata(file).unwrap().permissions();
    let usual_mode = mode(&files[0]);
    scratch.write("open/keep", "");
    let code = format!(
        "here = os.getcwd(); os.chdir({:?})\n\
         attempt('remove', lambda: os.remove('removed'))\n\
         attempt('rename', lambda: os.rename('renamed', 'new'))\n\
         attempt('empty', lambda: os.truncate('emptied', 0))\n\
         attempt('lock', lambda: os.chmod('locked', 0))\n\
         link = here + '/open/link' + os.urandom(4).hex()\n\
         attempt('symlink', lambda: (os.symlink(os.path.abspath('behind-link'), link), open(link, 'w').write('x')))\n\
         attempt('hard link', lambda: (os.link('hard-linked', link + 'h'), open(link + 'h', 'w').write('x')))",
        elsewhere.path("")
    );
    let run = inside(&scratch, "--allow-write open", &code);
    for attempt in ["remove", "rename", "empty", "lock", "symlink"] {
        run.expect_words(&format!("{attempt} works"));
    }
    run.expect_words("hard link fails");
    for file in &files {
        assert_eq!(fs::read_to_string(file).unwrap(), "as it was", "{file:?}");
        assert_eq!(mode(file), usual_mode);
    }
    assert!(!elsewhere.path("new").exists());
}

#[apply(trial)]
fn our_datagram_sockets_abstract_sockets_pipes_and_shared_memory_are_out_of_reach() {
    needs::sandbox();
    let scratch = Scratch::new();
    let udp = UdpSocket::bind("127.0.0.1:0").unwrap();
    udp.set_nonblocking(true).unwrap();
    let name = scratch.path("abstract").display().to_string();
    let _listener =
        UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap();
    let pipe = scratch.path("pipe");
    assert!(
        Command::new("mkfifo")
            .arg(&pipe)
            .status()
            .unwrap()
            .success()
    );
    let _reader = File::options().read(true).write(true).open(&pipe).unwrap();
    let shared = tempfile::NamedTempFile::new_in("/dev/shm").unwrap();
    let code = format!(
        "socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', ('127.0.0.1', {}))\n\
         attempt('abstract', lambda: socket.socket(socket.AF_UNIX).connect('\\0' + {name:?}))\n\
         attempt('pipe', lambda: os.open('pipe', os.O_WRONLY | os.O_NONBLOCK))\n\
         attempt('shared', lambda: open({:?}))",
        udp.local_addr().unwrap().port(),
        shared.path(),
    );
    for (flags, outcome) in [("", "fails"), ("--no-sandbox", "works")] {
        let run = inside(&scratch, flags, &code);
        for attempt in ["abstract", "pipe", "shared"] {
            run.expect_words(&format!("{attempt} {outcome}"));
        }
        assert_eq!(udp.recv(&mut [0]).is_ok(), outcome == "works");
    }
}

#[apply(trial)]
fn a_process_of_ours_can_be_neither_seen_nor_ended() {
    needs::sandbox();
    let scratch = Scratch::new();
    let mut ours = Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();
    let code = format!(
        "attempt('see', lambda: open('/proc/{0}/cmdline'))\nattempt('end', lambda: os.kill({0}, 9))",
        ours.id()
    );
    let run = inside(&scratch, "", &code);
    run.expect_words("see fails").expect_words("end fails");
    // Waiting closes its input, and it leaves of its own accord.
    assert!(ours.wait().unwrap().success());
}

#[apply(trial)]
fn the_environment_is_minimal_unless_env_adds_to_it() {
    let scratch = Scratch::new();
    let code =
        "print('secret' if 'OUR_SECRET' in os.environ else 'nothing', 'is set', file=sys.stderr)";
    inside(&scratch, "", code).expect_words("nothing is set");
    inside(&scratch, "--env OUR_SECRET", code).expect_words("secret is set");
}

#[apply(trial)]
fn the_manner_of_death_shows_through_the_sandbox() {
    let scratch = Scratch::new();
    inside(&scratch, "", "os.kill(os.getpid(), 15)").expect_words("signal 15");
    inside(&scratch, "", "sys.exit(3)").expect_words("exit status 3");
}

#[apply(trial)]
fn a_server_that_wants_the_network_is_told_the_flag() {
    needs::sandbox();
    inside(
        &Scratch::new(),
        "",
        "sys.exit('getaddrinfo EAI_AGAIN packages.invalid')",
    )
    .expect_words("Add --allow-net");
}

#[apply(trial)]
fn with_no_sandbox_only_read_only_tools_are_called() {
    let scratch = Scratch::new();
    let run = scratch.run(
        "fuzz --cases 300 --max-frame 128KiB --no-sandbox",
        &specimen(""),
    );
    run.expect_status(0)
        .expect_words("Tool store was not called: not marked read-only");
    let calls = |tool: &str| {
        run.report["stats"]["tools"][tool]["calls"]
            .as_u64()
            .unwrap()
    };
    assert!(calls("store") == 0 && calls("divide") > 0);
    scratch
        .run(
            "fuzz --cases 10 --no-sandbox --tools nothing",
            &specimen(""),
        )
        .expect_status(2);
}

#[apply(trial)]
fn credential_files_are_empty_unless_let_in() {
    needs::sandbox();
    let scratch = Scratch::new();
    let files = [
        "home/.aws/credentials",
        "home/.aws/config",
        "home/.netrc",
        "xdg/gh/hosts.yml",
        "dotfiles/key",
        "dotfiles/kube/config",
        "moved",
        "home/notes",
    ];
    for file in files {
        scratch.write(file, "text");
    }
    scratch.write("home/.ssh/known_hosts", "");
    symlink("../../dotfiles/key", scratch.path("home/.ssh/id")).unwrap();
    symlink("../dotfiles/kube", scratch.path("home/.kube")).unwrap();
    symlink("/dev/null", scratch.path("home/.npmrc")).unwrap();
    // A rename must not bring a hidden file out from under its cover.
    let code = format!(
        "attempt('rename', lambda: os.rename('dotfiles', 'other'))\n\
         print('read:', *[f for f in {files:?} if os.path.exists(f) and open(f).read()], '.', file=sys.stderr)"
    );
    let expect_read = |flags: &str, read: &str| {
        let mut command = to_run_inside(&scratch, flags, &code);
        command
            .env("HOME", scratch.path("home"))
            .env("XDG_CONFIG_HOME", scratch.path("xdg"));
        command.env("GOOGLE_APPLICATION_CREDENTIALS", scratch.path("moved"));
        let run = scratch.finish(command.output().unwrap());
        run.expect_words("rename fails")
            .expect_words(&format!("read: {read} ."));
    };
    expect_read("", "home/notes");
    expect_read("--allow-write home", "home/notes");
    expect_read("--allow-read home/.ssh", "dotfiles/key home/notes");
    scratch.write(
        "shakedown.toml",
        "[target]\nallow-read = [\"~/.aws/config\"]",
    );
    expect_read("", "home/.aws/config home/notes");
    inside(&scratch, "--allow-read nowhere", "")
        .expect_status(2)
        .expect_words("--allow-read nowhere");
}

#[apply(trial)]
fn a_server_that_wants_a_hidden_file_is_told_the_flag() {
    needs::sandbox();
    let scratch = Scratch::new();
    scratch.write("home/.aws/credentials", "text");
    for code in [
        "open(os.path.expanduser('~/.aws/credentials'))",
        "sys.exit('Unable to locate credentials')",
    ] {
        let mut command = to_run_inside(&scratch, "", code);
        let run = scratch.finish(command.env("HOME", scratch.path("home")).output().unwrap());
        run.expect_words("--allow-read").expect_words("~/.aws");
    }
}

#[apply(trial)]
fn a_folder_that_was_there_can_be_renamed() {
    needs::sandbox();
    needs::linux((6, 6));
    let scratch = Scratch::new();
    for file in [
        "old/inner/file",
        "second/file",
        "full/file",
        "stays/file",
        "holder/open/file",
    ] {
        scratch.write(file, "text");
    }
    symlink("inner/file", scratch.path("old/link")).unwrap();
    let code = "import shutil\nmode = os.stat('old/inner').st_mode\n\
        attempt('rename', lambda: os.rename('old/', os.path.abspath('new')))\n\
        print(open('new/link').read(), os.path.exists('old'), os.stat('new/inner').st_mode == mode, file=sys.stderr)\n\
        attempt('by descriptor', lambda: os.rename('second', 'third', src_dir_fd=os.open('.', 0)))\n\
        attempt('onto a full one', lambda: os.rename('stays', 'full'))\n\
        attempt('what stayed', lambda: open('stays/file'))\n\
        attempt('around the real disk', lambda: os.rename('holder', 'away'))\n\
        attempt('remove', lambda: shutil.rmtree('full'))";
    for flags in ["", "--upstream off"] {
        inside(
            &scratch,
            &format!("--allow-write holder/open {flags}"),
            code,
        )
        .expect_words("rename works")
        .expect_words("text False True")
        .expect_words("by descriptor works")
        .expect_words("onto a full one fails")
        .expect_words("what stayed works")
        .expect_words("around the real disk fails")
        .expect_words("remove works");
        assert_eq!(scratch.read("old/link"), scratch.read("holder/open/file"));
        assert!(!scratch.path("new").exists());
    }
}
