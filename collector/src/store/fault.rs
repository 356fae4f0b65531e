//! Tells the failures that the store can outlive from the rest.

use std::fmt;

use anyhow::Error;
use rusqlite::ErrorCode;

/// Marks an error as a stored row that makes no sense.
#[derive(Debug)]
pub struct BadRow;

impl fmt::Display for BadRow {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a stored row cannot be read")
    }
}

pub fn is_damage(error: &Error) -> bool {
    error.is::<BadRow>() || matches!(code(error), Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase))
}

/// An exhausted quota is reported as a failure of I/O.
pub fn is_disk_failure(error: &Error) -> bool {
    matches!(code(error), Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure))
}

fn code(error: &Error) -> Option<ErrorCode> {
    error.downcast_ref::<rusqlite::Error>()?.sqlite_error_code()
}
