//! The secret of a phone's link. It can be typed, since a page on an iPhone's home screen cannot be given a link.

use driga_host::random;

/// Crockford's base 32, which has no letter that looks like a digit.
const ALPHABET: &[u8; 32] = b"0123456789abcdefghjkmnpqrstvwxyz";
/// That is 80 bits.
const LENGTH: usize = 16;
const GROUP: usize = 4;

/// Such as `k3v9-qd2m-7hx4-0pzt`.
pub fn generate() -> String {
    grouped(&random::bytes::<LENGTH>().map(|byte| char::from(ALPHABET[usize::from(byte) % ALPHABET.len()])))
}

/// The code that was meant, whatever was done to its case and its hyphens.
pub fn read(typed: &str) -> String {
    let letters = typed.chars().filter(char::is_ascii_alphanumeric).map(|letter| match letter.to_ascii_lowercase() {
        'o' => '0',
        'i' | 'l' => '1',
        other => other,
    });
    grouped(&letters.collect::<Vec<_>>())
}

fn grouped(letters: &[char]) -> String {
    letters.chunks(GROUP).map(String::from_iter).collect::<Vec<_>>().join("-")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_code_survives_a_phones_keyboard() {
        assert_eq!(read(" K3V9 qd2m—7hxl OPZT\n"), "k3v9-qd2m-7hx1-0pzt");
        let codes = [(); 200].map(|()| generate());
        assert!(codes.iter().all(|code| code.len() == 19 && read(code) == *code));
        assert!(ALPHABET.iter().all(|&letter| codes.concat().contains(char::from(letter))));
    }
}
