//! Every limit of time that can bear on a verdict. Waits are decided by cause, and these only bound
//! the cases in which no cause shows. Limits of CPU time are the same on a loaded machine.

use std::time::Duration;

/// A thread that has run for this much CPU time without blocking may be spinning, and waiting for it
/// to block would never end.
pub const SPIN: Duration = Duration::from_millis(30);

/// The driver's shutdown waits for a thread that has used CUDA, if its own timer wakes it this soon,
/// or for this much of its CPU time.
pub const LONGEST_NAP: Duration = Duration::from_secs(1);
/// After that it waits only for naps that end this soon after shutdown was due.
pub const FURTHER_NAPS: Duration = Duration::from_millis(100);

/// An injected pause ends once the rest of the process has slept or run for this long.
pub const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// For a thread that neither runs nor blocks, as on a disk that has stopped answering.
pub const LAST_RESORT: Duration = Duration::from_secs(10);

/// A deadlock is two looks this far apart, between which no thread ran. The gap lets the driver's
/// threads, and signals that are under way, arrive.
pub const BETWEEN_LOOKS: Duration = Duration::from_millis(100);

/// How long a busy child that outlives the program gets to end or make a CUDA call. Then the run is
/// not judged.
pub const LEFT_RUNNING: Duration = Duration::from_secs(10);

/// With no `--timeout`, a run of a sweep gets this, and ten times what the first run took.
pub const LEAST_SWEEP_TIMEOUT: Duration = Duration::from_secs(10);
