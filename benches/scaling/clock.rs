//! CPU time, for a piece of code or for all that one pass does.

use std::sync::Mutex;
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};
use silmill::passes::{Gate, Pass, PassInfo, ReasonInfo};
use silmill::pipeline::Step;

/// What `work` returns, and how long this thread ran for it.
pub fn cpu_time<R>(work: impl FnOnce() -> R) -> (R, Duration) {
    let now = || Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).expect("it is not negative");
    let (start, result) = (now(), work());
    (result, now() - start)
}

/// A pass that adds up its own time.
pub struct Timed {
    pass: &'static dyn Pass,
    total: Mutex<Duration>,
}

impl Timed {
    pub fn wrap(step: &mut Step) -> &'static Self {
        let timed = Box::leak(Box::new(Self { pass: step.pass, total: Mutex::default() }));
        step.pass = timed;
        timed
    }

    pub fn total(&self) -> Duration {
        *self.total.lock().expect("no pass panics")
    }
}

impl Pass for Timed {
    fn info(&self) -> &PassInfo {
        self.pass.info()
    }

    fn reasons(&self) -> &'static [ReasonInfo] {
        self.pass.reasons()
    }

    fn run(&self, gate: Gate<'_, '_>) {
        let ((), time) = cpu_time(|| self.pass.run(gate));
        *self.total.lock().expect("no pass panics") += time;
    }
}
