use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    #[cfg(target_os = "linux")]
    ask_for_huge_pages();
    silmill::cli::main(&silmill::pipeline::Registry::default(), std::env::args_os())
}

/// Small pages cost a quarter more time in faults. mimalloc asks for huge ones only where `/sys` is mounted,
/// which a build sandbox may lack. The advice stays with the addresses, which it hands out next.
#[cfg(target_os = "linux")]
fn ask_for_huge_pages() {
    const HUGE_PAGE: usize = 2 << 20;
    let mut room = Vec::<u8>::new();
    if room.try_reserve_exact(128 * HUGE_PAGE).is_ok() {
        let start = room.as_mut_ptr().wrapping_add(room.as_ptr().align_offset(HUGE_PAGE));
        // SAFETY: the range lies in `room`, and this advice changes no contents.
        let _ = unsafe { rustix::mm::madvise(start.cast(), 127 * HUGE_PAGE, rustix::mm::Advice::LinuxHugepage) };
    }
}
