use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    #[cfg(target_os = "linux")]
    ask_for_huge_pages();
    silmill::cli::main(&silmill::pipeline::Registry::default(), std::env::args_os())
}

/// Small pages cost a quarter more time in faults. mimalloc asks for huge ones only where `/sys` is mounted,
/// which a build sandbox may lack. It serves all from one reserved range, of which a first allocation shows the start.
#[cfg(target_os = "linux")]
fn ask_for_huge_pages() {
    const HUGE_PAGE: usize = 2 << 20;
    const RESERVED: usize = 1 << 30;
    let mut first = Box::new(0u8);
    let start = (&raw mut *first).map_addr(|address| address / HUGE_PAGE * HUGE_PAGE);
    // SAFETY: this advice changes no contents, whatever lies in the range.
    let _ = unsafe { rustix::mm::madvise(start.cast(), RESERVED, rustix::mm::Advice::LinuxHugepage) };
}
