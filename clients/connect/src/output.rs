//! Notices that nobody reads standard output any more.

use rustix::event::{PollFd, PollFlags, poll};

/// Never returns for an output that cannot be polled, where only a failed write will tell.
pub async fn reader_gone() {
    let wait = || {
        let stdout = std::io::stdout();
        // With no event asked for, only an error or a hang-up ends the wait.
        let mut polled = [PollFd::new(&stdout, PollFlags::empty())];
        while poll(&mut polled, None) == Err(rustix::io::Errno::INTR) {}
        polled[0].revents().intersects(PollFlags::ERR | PollFlags::HUP)
    };
    if !tokio::task::spawn_blocking(wait).await.unwrap_or(false) {
        std::future::pending().await
    }
}
