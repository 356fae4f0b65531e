//! Notices that nobody reads standard output any more.

use std::io::{self, ErrorKind};
use std::os::fd::AsFd;

use tokio::io::Interest;
use tokio::net::unix::pipe::Sender;

/// Never returns for an output that cannot be waited on, such as a file, where only a failed write will tell.
pub async fn reader_gone() {
    if write_side_closed().await.is_err() {
        std::future::pending().await
    }
}

/// `poll` will not do on macOS. Asked for no event it reports nothing, and asked for a hang-up it also reports a
/// socket that is only closed for reading, which is what Claude gives a hook for its output.
async fn write_side_closed() -> io::Result<()> {
    // Nothing is written through it, so the descriptor stays blocking, and need not be a pipe.
    let output = Sender::from_owned_fd_unchecked(io::stdout().as_fd().try_clone_to_owned()?)?;
    while !output.ready(Interest::WRITABLE).await?.is_write_closed() {
        // This forgets that there is room to write, so the next wait lasts until something changes.
        let _ = output.try_io(|| Err::<(), _>(ErrorKind::WouldBlock.into()));
    }
    Ok(())
}
