//! Secrets and ids that nobody can guess.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};

pub fn bytes<const COUNT: usize>() -> [u8; COUNT] {
    let mut bytes = [0; COUNT];
    getrandom::fill(&mut bytes).expect("the system has a source of randomness");
    bytes
}

/// 192 bits, as text that is safe in an address, a header or a shell.
pub fn secret() -> String {
    BASE64_URL_SAFE_NO_PAD.encode(bytes::<24>())
}
