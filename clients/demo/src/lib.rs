//! A scratch home of sample sessions.
