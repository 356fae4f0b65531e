//! Which ignored files a build would make again. Whatever is not named here is taken for someone's work.

use std::path::Path;

/// Tools own these outright, so a database or a key inside is theirs.
const CACHES: &[&str] = &["__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache", ".parcel-cache", ".turbo"];
const OUTPUT: &[&str] = &["node_modules", ".next", ".nuxt", ".svelte-kit", ".gradle", ".tox"];
/// People use these names for their own files too, so they count only beside a manifest.
const OUTPUT_BESIDE_MANIFEST: &[&str] = &["build", "dist"];
const MANIFESTS: &[&str] =
    &["package.json", "pyproject.toml", "setup.py", "CMakeLists.txt", "build.gradle", "build.gradle.kts"];
const TARGET_MANIFESTS: &[&str] = &["Cargo.toml", "pom.xml", "build.sbt", "target/CACHEDIR.TAG"];
const PRECIOUS_EXTENSIONS: &[&str] =
    &["db", "sqlite", "sqlite3", "duckdb", "rdb", "env", "pem", "key", "jks", "keystore", "p12", "pfx"];
const PRECIOUS_PREFIXES: &[&str] = &[".env", "id_rsa", "id_ecdsa", "id_ed25519"];

pub fn is_directory(path: &Path, name: &str) -> bool {
    CACHES.contains(&name)
        || OUTPUT.contains(&name)
        || (OUTPUT_BESIDE_MANIFEST.contains(&name) && MANIFESTS.iter().any(|it| path.with_file_name(it).is_file()))
        || (name == "target" && TARGET_MANIFESTS.iter().any(|it| path.with_file_name(it).is_file()))
        || (matches!(name, ".venv" | "venv") && path.join("pyvenv.cfg").is_file())
}

pub fn is_file(name: &str) -> bool {
    name == ".DS_Store" || name.ends_with(".pyc") || name.ends_with(".tsbuildinfo")
}

/// A secret or a database that has been put among build output. Installed packages ship with such files.
pub fn is_precious(relative: &str) -> bool {
    let (directory, name) = relative.rsplit_once('/').unwrap_or(("", relative));
    let package = directory.rsplit_once("node_modules/").map(|(_, package)| package);
    let is_installed = package.is_some_and(|it| !it.starts_with('.') || it.starts_with(".cache"))
        || directory.contains("site-packages/");
    let is_cached = directory.split('/').any(|part| CACHES.contains(&part));
    let name = name.to_lowercase();
    let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
    (PRECIOUS_PREFIXES.iter().any(|prefix| name.starts_with(prefix)) || PRECIOUS_EXTENSIONS.contains(&extension))
        && !is_installed
        && !is_cached
}
