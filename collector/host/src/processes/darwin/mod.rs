//! The formats and rules of macOS, in code that every system compiles and tests. The system calls are in `macos.rs`.

pub mod arguments;
pub mod bundles;
pub mod records;
