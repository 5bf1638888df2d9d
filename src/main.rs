//! The `shakedown` command.

// Most of the work is making and dropping small JSON values.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    // By default it keeps freed memory for seconds, which adds up the peaks of separate large frames.
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, 10);
    shakedown::cli::main()
}
