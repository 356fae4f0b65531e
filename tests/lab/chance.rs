//! Seeded chance for the fault tests of every crate. `tests/faults` sets the seed, and asks for the long form.

#![allow(dead_code, reason = "each crate uses its own part")]

use std::path::{Path, PathBuf};
use std::{env, fs};

use fastrand::Rng;

const VALUES: &[&str] = &[
    "null",
    "true",
    "0",
    "-1",
    "0.5",
    "1e308",
    "1e999",
    "4294967296",
    "1099511627775",
    "9223372036854775807",
    "-9223372036854775808",
    "18446744073709551615",
    "\"\"",
    "\"é\"",
    "\"\\ud83d\"",
    "\"\\u0000\\u001b[2J\"",
    "\"../..\"",
    "\"/\"",
    "\"NaN\"",
    "\"9223372036854775807\"",
    "\"1e300\"",
    "\"9999-12-30T00:00:00Z\"",
    "\"-009999-01-03T00:00:00Z\"",
    "\"1970-01-01T00:00:00Z\"",
    "[]",
    "{}",
    "[[[[[[[[0]]]]]]]]",
    "[null,{},\"\"]",
    "{\"type\":0}",
];
const SCRAPS: &[&[u8]] =
    &[b"\"", b"\\", b"{", b"}", b"[", b"]", b",", b":", b"\n", b"\0", b"\xff", b"\\u", "🦀".as_bytes()];

fn setting(name: &str) -> Option<u64> {
    env::var(name).ok().map(|value| value.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

pub fn is_long() -> bool {
    env::var_os("DRIGA_FAULTS_SEED").is_some()
}

pub fn random() -> Rng {
    Rng::with_seed(setting("DRIGA_FAULTS_SEED").unwrap_or(1))
}

pub fn rounds(quick: usize, long: usize) -> usize {
    if is_long() { long * setting("DRIGA_FAULTS_PERCENT").unwrap_or(100) as usize / 100 } else { quick }
}

pub fn soak_minutes() -> Option<u64> {
    setting("DRIGA_SOAK_MINUTES")
}

/// Every file below a directory of `tests/recordings`.
pub fn recordings(below: &str) -> Vec<PathBuf> {
    let mut roots = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().map(|path| path.join("tests/recordings"));
    let (mut files, mut pending) = (Vec::new(), vec![roots.find(|root| root.exists()).unwrap().join(below)]);
    while let Some(path) = pending.pop() {
        match fs::read_dir(&path) {
            Ok(entries) => pending.extend(entries.map(|entry| entry.unwrap().path())),
            Err(_) => files.push(path),
        }
    }
    files.sort();
    files
}

/// A few changes to some JSON. Most leave it valid, so that they reach the code behind the scanner.
pub fn mutate(random: &mut Rng, original: &[u8]) -> Vec<u8> {
    let mut bytes = original.to_vec();
    for _ in 0..random.usize(1..=6) {
        let at = random.usize(..=bytes.len());
        let near = (at + random.usize(..40)).min(bytes.len());
        let (range, replacement) = match (random.usize(..16), value_after(&bytes, at)) {
            (0..8, Some(value)) => (value, random.choice(VALUES).unwrap().as_bytes().to_vec()),
            (8..11, Some(value)) => {
                let other = value_after(original, random.usize(..=original.len())).unwrap_or_default();
                (value, original[other].to_vec())
            }
            (11, Some(value)) => (value, format!("\"{}\"", "aé🦀".repeat(random.usize(20..700))).into()),
            (12, _) => (at..near, Vec::new()),
            (13, _) => (at..at, bytes[at..near].repeat(random.usize(1..4))),
            (14, _) if random.bool() => (at..bytes.len(), Vec::new()),
            _ => (at..at, random.choice(SCRAPS).unwrap().to_vec()),
        };
        bytes.splice(range, replacement);
    }
    bytes
}

/// Where the value of the next key is.
fn value_after(bytes: &[u8], from: usize) -> Option<std::ops::Range<usize>> {
    let start = from + bytes[from..].windows(2).position(|pair| pair == b"\":")? + 2;
    let mut values = serde_json::Deserializer::from_slice(&bytes[start..]).into_iter::<serde_json::Value>();
    values.next()?.ok()?;
    Some(start..start + values.byte_offset())
}

/// Shows the input if the check panics.
pub fn check(input: &[u8], check: impl FnOnce()) {
    if let Err(panic) = std::panic::catch_unwind(std::panic::AssertUnwindSafe(check)) {
        eprintln!("The input was:\n{}", input.escape_ascii());
        std::panic::resume_unwind(panic);
    }
}
