//! Files, folders and pipes on a simulated Mac.

mod closed_output;
mod gemini_sandbox;
mod guarded_folders;
mod watches;
mod working_directory;

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use crate::support::{Home, Output};

/// Builds `tests/lab/mac_kernel.c`, and returns the library for `LD_PRELOAD`.
fn mac_kernel(home: &Home) -> PathBuf {
    let (source, library) = (concat!(env!("CARGO_MANIFEST_DIR"), "/tests/lab/mac_kernel.c"), home.join("kernel.so"));
    let built = Output::of(home.command("cc").args(["-shared", "-fPIC", source, "-ldl", "-o"]).arg(&library));
    assert_eq!(built.status, 0, "{built:?}");
    library
}

/// Writes each shell script under its name, and puts them first on the PATH.
fn install_scripts(home: &mut Home, scripts: &[(&str, &str)]) {
    for (name, script) in scripts {
        let path = home.write(format!("bin/{name}"), format!("#!/bin/sh\n{script}\n"));
        std::fs::set_permissions(path, PermissionsExt::from_mode(0o755)).unwrap();
    }
    home.set("PATH", format!("{}:{}", home.join("bin").display(), std::env::var("PATH").unwrap()));
}
