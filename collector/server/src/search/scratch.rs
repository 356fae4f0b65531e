//! The space that each of a search's threads reads files into.

use std::cell::Cell;

/// One long line would otherwise leave each thread's buffer at megabytes.
const LARGEST_IDLE_BUFFER: usize = 512 * 1024;

thread_local! {
    static BUFFER: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

pub fn with_buffer<T>(read: impl FnOnce(&mut Vec<u8>) -> T) -> T {
    let mut buffer = BUFFER.take();
    let outcome = read(&mut buffer);
    buffer.truncate(LARGEST_IDLE_BUFFER);
    buffer.shrink_to(LARGEST_IDLE_BUFFER);
    BUFFER.set(buffer);
    outcome
}
