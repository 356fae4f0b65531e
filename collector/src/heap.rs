//! Gives memory back to the system.

/// glibc would keep the peak of each thread for good.
#[allow(unsafe_code)]
pub fn trim() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it takes no pointer, and locks the heap itself.
    unsafe {
        libc::malloc_trim(0);
    }
}
