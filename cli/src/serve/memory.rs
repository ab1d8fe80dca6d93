//! Keeps glibc from holding on to the memory of cameras that have reconnected or gone.

/// By default there are eight for each core. New threads spread over them, and each arena keeps
/// the most that it has ever held.
#[cfg(target_env = "gnu")]
const MAX_ARENAS: i32 = 2;

/// Call this before any thread starts.
pub fn limit_arenas() {
    #[cfg(target_env = "gnu")]
    // SAFETY: `mallopt` takes no pointer, and locks what it changes.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, MAX_ARENAS);
    }
}

/// Gives the pages that hold only freed memory back to the system.
pub fn trim() {
    #[cfg(target_env = "gnu")]
    // SAFETY: `malloc_trim` takes no pointer, is thread-safe, and touches only free memory.
    unsafe {
        libc::malloc_trim(0);
    }
}
