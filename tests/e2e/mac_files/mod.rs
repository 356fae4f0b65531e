//! Files, folders and pipes on a simulated Mac.

mod closed_output;
mod gemini_sandbox;
mod guarded_folders;
mod watches;
mod working_directory;

use std::path::PathBuf;

use crate::support::{Home, Output, offer};

/// Builds `tests/lab/mac_kernel.c`, and returns the library for `LD_PRELOAD`.
fn mac_kernel(home: &Home) -> PathBuf {
    let (source, library) = (concat!(env!("CARGO_MANIFEST_DIR"), "/tests/lab/mac_kernel.c"), home.join("kernel.so"));
    let built = Output::of(home.command("cc").args(["-shared", "-fPIC", source, "-ldl", "-o"]).arg(&library));
    assert_eq!(built.status, 0, "{built:?}");
    library
}

/// Writes each shell script under its name, and puts them first on the PATH.
fn install_scripts(home: &mut Home, scripts: &[(&str, &str)]) {
    scripts.iter().for_each(|(name, script)| offer(home, name, script));
    home.set("PATH", format!("{}:{}", home.join("bin").display(), std::env::var("PATH").unwrap()));
}
