//! Splits a stream into lines of any length, in bounded memory.

use std::io::{
    Read, {self},
};
use std::ops::ControlFlow;

use memchr::{memchr, memrchr};

use super::shrink::Shrinker;
use super::sieve::Sieve;

/// Small enough to stay in the processor's cache between the copy and the scan.
const CHUNK: usize = 128 * 1024;
/// Reads start at this size and grow, because many callers stop after a few lines.
const FIRST_CHUNK: usize = 8 * 1024;
/// A longer line is shrunk as it streams by.
const LONGEST_WHOLE_LINE: usize = 4 * 1024 * 1024;
/// Enough of its end stays unshrunk to find a record that was appended to it.
const KEPT_RAW: usize = 512 * 1024;

pub struct Line<'a> {
    pub bytes: &'a [u8],
    /// Where it starts in the stream.
    pub offset: u64,
    /// Its length in the file, with its newline.
    pub length: u64,
    /// False for a last line with no newline.
    pub terminated: bool,
    pub cut: bool,
    /// The end of a line that was shrunk, as it is in the file.
    pub raw_end: Option<&'a [u8]>,
}

/// `buffer` is scratch space that callers reuse from file to file.
pub fn for_each_line(
    reader: impl Read,
    buffer: &mut Vec<u8>,
    visit: impl FnMut(Line) -> ControlFlow<()>,
) -> io::Result<()> {
    for_each_sifted_line(reader, &Sieve::default(), buffer, visit)
}

/// Visits at least the lines that pass the sieve, and those that were shrunk.
pub fn for_each_sifted_line(
    mut reader: impl Read,
    sieve: &Sieve,
    buffer: &mut Vec<u8>,
    mut visit: impl FnMut(Line) -> ControlFlow<()>,
) -> io::Result<()> {
    let (mut filled, mut chunk) = (0, FIRST_CHUNK);
    let mut oversized: Option<(Shrinker, u64)> = None;
    let mut buffer_offset = 0;
    let mut emit = |bytes: &[u8], offset: u64, oversized: Option<(Shrinker, u64)>, terminated: bool| {
        let length = bytes.len() as u64 + u64::from(terminated);
        let Some((mut shrinker, passed)) = oversized else {
            return visit(Line { bytes, offset, length, terminated, cut: false, raw_end: None });
        };
        shrinker.push(bytes);
        visit(Line {
            bytes: shrinker.bytes(),
            offset: offset - passed,
            length: passed + length,
            terminated,
            cut: shrinker.cut,
            raw_end: Some(bytes),
        })
    };
    loop {
        if buffer.len() < filled + chunk {
            buffer.resize(filled + chunk, 0);
        }
        let fresh = filled;
        filled += reader.read(&mut buffer[fresh..fresh + chunk])?;
        chunk = CHUNK.min(chunk * 2);
        if filled == fresh {
            if filled > 0 || oversized.is_some() {
                let _ = emit(&buffer[..filled], buffer_offset, oversized, false);
            }
            return Ok(());
        }
        let whole_lines = &buffer[..memrchr(b'\n', &buffer[fresh..filled]).map_or(0, |last| fresh + last + 1)];
        let mut rest = whole_lines;
        while !rest.is_empty()
            && let Some(at) = if oversized.is_some() { Some(0) } else { sieve.find(rest) }
        {
            let start = memrchr(b'\n', &rest[..at]).map_or(0, |newline| newline + 1);
            let end = at + memchr(b'\n', &rest[at..]).expect("whole lines end with a newline");
            let offset = buffer_offset + (whole_lines.len() - rest.len() + start) as u64;
            if emit(&rest[start..end], offset, oversized.take(), true).is_break() {
                return Ok(());
            }
            rest = &rest[end + 1..];
        }
        let mut start = whole_lines.len();
        if filled - start > LONGEST_WHOLE_LINE {
            let (shrinker, passed) = oversized.get_or_insert_default();
            let end = filled - KEPT_RAW;
            shrinker.push(&buffer[start..end]);
            *passed += (end - start) as u64;
            start = end;
        }
        if start > 0 {
            buffer.copy_within(start..filled, 0);
            filled -= start;
            buffer_offset += start as u64;
        }
    }
}

/// Passes a whole stream as one line, for a file that is a single JSON value.
pub fn as_one_line(mut reader: impl Read, buffer: &mut Vec<u8>, visit: impl FnOnce(Line)) -> io::Result<()> {
    buffer.clear();
    let mut length = reader.by_ref().take(LONGEST_WHOLE_LINE as u64).read_to_end(buffer)?;
    if length < LONGEST_WHOLE_LINE {
        visit(Line { bytes: buffer, offset: 0, length: length as u64, terminated: false, cut: false, raw_end: None });
        return Ok(());
    }
    let mut shrinker = Shrinker::default();
    let mut fresh = length;
    while fresh > 0 {
        shrinker.push(&buffer[..fresh]);
        fresh = reader.read(buffer)?;
        length += fresh;
    }
    visit(Line {
        bytes: shrinker.bytes(),
        offset: 0,
        length: length as u64,
        terminated: false,
        cut: shrinker.cut,
        raw_end: None,
    });
    Ok(())
}
