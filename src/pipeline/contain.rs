//! Keeps a panic inside the function that caused it.

use std::cell::{Cell, RefCell};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

thread_local! {
    static IS_CONTAINING: Cell<bool> = const { Cell::new(false) };
    static MESSAGE: RefCell<String> = const { RefCell::new(String::new()) };
}

/// Runs `work`, turning a panic into its message. Other panics are reported as usual.
pub(super) fn contain<R>(work: impl FnOnce() -> R) -> Result<R, String> {
    static INSTALL_HOOK: Once = Once::new();
    INSTALL_HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if IS_CONTAINING.get() {
                let place =
                    info.location().map(|place| format!(" at {}:{}", place.file(), place.line())).unwrap_or_default();
                MESSAGE.set(format!("{}{place}", info.payload_as_str().unwrap_or("no message")));
            }
            if !IS_CONTAINING.get() || std::env::var_os("RUST_BACKTRACE").is_some_and(|setting| setting != "0") {
                usual(info);
            }
        }));
    });
    let outer = IS_CONTAINING.replace(true);
    // The caller throws away the function that the work was changing.
    let result = panic::catch_unwind(AssertUnwindSafe(work));
    IS_CONTAINING.set(outer);
    result.map_err(|_| MESSAGE.take())
}
