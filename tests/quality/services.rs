//! The manual's services, PostgreSQL and Redis, as the user who runs the tests and, for root, as an ordinary one.
#![cfg(target_os = "linux")]

use std::fs;
use std::os::unix::process::CommandExt;
use std::process::Command;

use crate::common::runner::skip;
use crate::common::stored::{after_calls, expect_third_visit_to_fail, stored};
use crate::common::{Run, Scratch, in_repository, needs};

const ORDINARY_USER: u32 = 65534;

fn as_each_user(command: impl Fn(&Scratch) -> Command, check: impl Fn(&Run)) {
    let other = rustix::process::geteuid()
        .is_root()
        .then_some(ORDINARY_USER);
    for user in std::iter::once(None).chain(other.map(Some)) {
        let scratch = Scratch::new();
        fs::create_dir(scratch.path("corpus")).unwrap();
        let mut command = command(&scratch);
        if let Some(id) = user {
            if Command::new(needs::python_sdk())
                .arg("-V")
                .uid(id)
                .output()
                .is_err()
            {
                skip("an ordinary user cannot run the Python of .ci/test-tools");
            }
            for folder in ["", "corpus"] {
                std::os::unix::fs::chown(scratch.path(folder), user, user).unwrap();
            }
            command.uid(id).gid(id).env("HOME", scratch.path(""));
        }
        check(&scratch.finish(command.output().unwrap()));
    }
}

#[apply(trial)]
fn redis_is_reset_with_the_server() {
    needs::program("redis-server");
    as_each_user(
        |scratch| after_calls(scratch, Some("redis-server"), "visit", 3),
        expect_third_visit_to_fail,
    );
}

#[apply(trial)]
fn a_write_through_a_read_only_transaction_of_postgresql_is_found() {
    needs::program("psql");
    let command = |scratch: &Scratch| {
        scratch.write("schema.sql", "create table notes (title text);");
        let service = in_repository("examples/services/postgres.sh") + " schema.sql";
        let flags = "fuzz --seed 1 --cases 600 --protocol 2025-11-25 --max-frame 128KiB --service-port 5432";
        let mut command = scratch.command(flags, &[]);
        command
            .args(["--service", &service, "--"])
            .args(stored("query"));
        command
    };
    as_each_user(command, |run| {
        run.expect_words("writes to the database, though the tool says that it only reads");
    });
}
