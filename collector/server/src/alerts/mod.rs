//! Tells the user of new inbox items, on the desktop and through `notify_command`.

mod event;
mod sample;
mod schedule;
mod screening;
mod sender;

pub use self::sample::send_test_alert;
pub use self::sender::keep_alerting;
