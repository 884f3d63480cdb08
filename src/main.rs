use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    silmill::cli::main(&silmill::pipeline::Registry::default(), std::env::args_os())
}
