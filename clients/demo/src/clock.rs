//! A session's time. It begins in the past, where waiting takes no time, and then keeps step with the present.

use std::thread;
use std::time::Duration;

use driga_proto::time::{self, Millis};

#[derive(Clone, Copy)]
pub struct Clock {
    pub at: Millis,
    is_live: bool,
}

impl Clock {
    pub fn from(at: Millis) -> Self {
        Self { at, is_live: false }
    }

    pub fn is_live(self) -> bool {
        self.is_live
    }

    pub fn go_live(&mut self) {
        *self = Self { at: time::now(), is_live: true };
    }

    pub fn pass(&mut self, length: Millis) {
        if self.is_live {
            thread::sleep(Duration::from_millis(length.unsigned_abs()));
            self.at = time::now();
        } else {
            self.at = (self.at + length).min(time::now());
        }
    }

    pub fn format(self, pattern: &str) -> String {
        jiff::Timestamp::from_millisecond(self.at).unwrap_or_default().strftime(pattern).to_string()
    }

    pub fn stamp(self) -> String {
        self.format("%Y-%m-%dT%H:%M:%S%.3fZ")
    }
}
