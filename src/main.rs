//! The `shakedown` command.

// Most of the work is making and dropping small JSON values.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    shakedown::cli::main()
}
