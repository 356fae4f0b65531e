//! Reads transcripts that are JSON Lines, compressed or not, or a single JSON document.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{
    Read, Seek, SeekFrom, {self},
};
use std::marker::PhantomData;
use std::ops::ControlFlow;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::UNIX_EPOCH;

use bstr::ByteSlice;
use driga_host::files::{self, Stamp};
use driga_model::capture::Policy;
use driga_model::evidence::{Locator, SessionKey, Transcript};
use driga_model::history::{Depth, Detail, Event, Listener, Sink};
use memchr::arch::all::packedpair::HeuristicFrequencyRank;
use memchr::memmem::{Finder, FinderBuilder};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::lines::{self, Line};
use super::reader::{Follower, Job, Reader, Reading};
use super::scanner;
use super::sieve::Sieve;

/// Enough to hold a whole record, with its ids: rows can end alike.
const MARK_BYTES: usize = 4096;
/// These first records say whose transcript it is, and whether it begins with a copy of another.
const OPENING_RECORDS: usize = 2;

/// Turns one agent's records into events. Its fields are saved between readings.
pub trait Parser: Default + Serialize + DeserializeOwned + 'static {
    const AGENT: &str;
    /// See [`Reader::parser_version`].
    const VERSION: u32;
    /// Whether the agent writes a message or a call again when it changes.
    const REPEATS_RECORDS: bool = false;

    /// A quick look at a line: false if it cannot affect tokens, quota, title or identity.
    fn bears_on_usage(&self, line: &[u8], so_far: &Sink) -> bool;

    /// `None`, with nothing recorded, when the line is not JSON.
    fn parse(&mut self, line: &str, out: &mut Sink) -> Option<()>;

    /// Whether a conversation reads right from this line on, to a parser that has missed the lines before it.
    fn may_start_at(_line: &[u8]) -> bool {
        true
    }

    /// Adds what the path and the files beside it say, before the new lines are parsed.
    fn begin(&mut self, _out: &mut Sink) {}

    /// Adds what can be said only after the new lines are parsed.
    fn finish(&mut self, _out: &mut Sink) {}

    /// Forbids this reading to look into other transcripts, which may take long.
    fn hurry(&mut self) {}

    /// Whether a hurried reading needed another transcript, and is therefore void.
    fn needs_more_time(&self) -> bool {
        false
    }
}

/// Finds a quoted word by its quotes, which are far rarer in a transcript's bulk than any letter.
pub fn finder(quoted: &'static str) -> Finder<'static> {
    struct QuotesAreRare;

    impl HeuristicFrequencyRank for QuotesAreRare {
        fn rank(&self, byte: u8) -> u8 {
            b"\"-_kgx".iter().position(|&rare| rare == byte).map_or(u8::MAX, |place| place as u8)
        }
    }
    FinderBuilder::new().build_forward_with_ranker(QuotesAreRare, quoted)
}

/// The position in a cursor.
#[derive(Serialize, Deserialize)]
struct Position<P> {
    stamp: Stamp,
    offset: u64,
    /// A hash of the bytes before `offset`, which shows a file rewritten in place.
    mark: u64,
    parser: P,
}

pub fn json_files<P: Parser>() -> &'static dyn Reader {
    &JsonFiles::<P>(PhantomData)
}

struct JsonFiles<P>(PhantomData<fn() -> P>);

impl<P: Parser> Reader for JsonFiles<P> {
    fn parser_version(&self) -> u32 {
        P::VERSION
    }

    fn stamp(&self, path: &Path) -> Option<Stamp> {
        Stamp::at(path)
    }

    fn is_incremental(&self, path: &Path) -> bool {
        Layout::of(path) == Layout::Lines
    }

    fn read(&self, job: Job, buffer: &mut Vec<u8>) -> io::Result<Reading> {
        read::<P>(&job, buffer)
    }

    fn replay(&self, path: &Path, locator: Locator, listener: Listener) -> io::Result<bool> {
        let (mut out, mut is_cut) = (Sink::replaying(locator, listener), false);
        Layout::of(path).scan(&files::open(path)?.0, locator.offset, &mut Vec::new(), |line| {
            is_cut = line.cut;
            take_line(&mut P::default(), &line, &mut out);
            ControlFlow::Break(())
        })?;
        Ok(is_cut)
    }

    fn back_from(&self, path: &Path, end: Option<Locator>, bytes: u64) -> io::Result<Locator> {
        if Layout::of(path) != Layout::Lines {
            return Ok(Locator::default());
        }
        let size = files::metadata(path)?.len();
        Ok(Locator { offset: end.map_or(size, |end| end.offset.min(size)).saturating_sub(bytes) })
    }

    fn replay_from(&self, path: &Path, from: Locator, follower: Follower) -> io::Result<()> {
        replay_from::<P>(path, from.offset, follower)
    }

    fn can_replay_a_part(&self, path: &Path) -> bool {
        Layout::of(path) == Layout::Lines && !P::REPEATS_RECORDS
    }

    fn sift(
        &self,
        path: &Path,
        from: Locator,
        sieve: &Sieve,
        buffer: &mut Vec<u8>,
        follower: Follower,
    ) -> io::Result<()> {
        sift::<P>(path, from.offset, sieve, buffer, follower)
    }

    fn identify(&self, path: &Path, buffer: &mut Vec<u8>) -> io::Result<Transcript> {
        identify::<P>(path, buffer)
    }

    fn copied_history(&self, path: &Path) -> io::Result<Vec<(SessionKey, Locator)>> {
        copied_history::<P>(path)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Layout {
    /// The only layout that is read incrementally. The others are read whole whenever they change.
    Lines,
    Compressed,
    Document,
}

impl Layout {
    fn of(path: &Path) -> Self {
        match path.extension().and_then(|extension| extension.to_str()) {
            Some("zst") => Self::Compressed,
            Some("json") => Self::Document,
            _ => Self::Lines,
        }
    }

    fn scan(
        self,
        file: &File,
        from: u64,
        buffer: &mut Vec<u8>,
        visit: impl FnMut(Line) -> ControlFlow<()>,
    ) -> io::Result<()> {
        self.scan_sifted(file, from, &Sieve::default(), buffer, visit)
    }

    fn scan_sifted(
        self,
        mut file: &File,
        from: u64,
        sieve: &Sieve,
        buffer: &mut Vec<u8>,
        mut visit: impl FnMut(Line) -> ControlFlow<()>,
    ) -> io::Result<()> {
        match self {
            Self::Lines => {
                if from > 0 {
                    file.seek(SeekFrom::Start(from))?;
                }
                lines::for_each_sifted_line(file, sieve, buffer, visit)
            }
            Self::Compressed => {
                let mut decoder = zstd::Decoder::new(file)?;
                io::copy(&mut decoder.by_ref().take(from), &mut io::sink())?;
                lines::for_each_sifted_line(decoder, sieve, buffer, visit)
            }
            Self::Document => lines::as_one_line(file, buffer, |line| _ = visit(line)),
        }
    }
}

/// Visits each line of a file, compressed or not, outside any reading.
pub fn skim(path: &Path, mut visit: impl FnMut(&[u8])) -> io::Result<()> {
    Layout::of(path).scan(&files::open(path)?.0, 0, &mut Vec::new(), |line| {
        visit(line.bytes);
        ControlFlow::Continue(())
    })
}

fn read<P: Parser>(job: &Job, buffer: &mut Vec<u8>) -> io::Result<Reading> {
    let (file, metadata) = files::open(job.path)?;
    let (stamp, layout) = (Stamp::of(&metadata), Layout::of(job.path));
    let has_only_grown = |from: &Position<P>| {
        from.stamp.inode == stamp.inode
            && (from.stamp.size < stamp.size || from.stamp == stamp)
            && mark(&file, from.offset) == Some(from.mark)
    };
    let position = job.position(P::VERSION).filter(|_| layout == Layout::Lines);
    let resumed = position.and_then(|position| serde_json::from_str(position).ok()).filter(has_only_grown);
    let created = metadata.created().ok().and_then(|created| created.duration_since(UNIX_EPOCH).ok());
    let mut out = job.sink(P::AGENT, resumed.is_some(), stamp, created.map_or(0, |age| age.as_micros() as i64));
    let (mut parser, mut offset) = resumed.map(|from| (from.parser, from.offset)).unwrap_or_default();

    if job.is_hurried {
        parser.hurry();
    }
    parser.begin(&mut out);
    let scanned = layout.scan(&file, offset, buffer, |line| {
        out.locator = Locator { offset };
        if take_line(&mut parser, &line, &mut out) {
            offset += line.length;
        } else {
            out.emit(Event::Torn);
        }
        // What is appended meanwhile is left for the next reading, which the caller may want on another thread.
        if layout == Layout::Lines && offset >= stamp.size { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    if parser.needs_more_time() {
        return Err(io::ErrorKind::WouldBlock.into());
    }
    match scanned {
        // The lines before the damage still count.
        Err(_) if layout == Layout::Compressed && offset > 0 => out.emit(Event::Torn),
        scanned => scanned?,
    }
    // A document that was caught half rewritten keeps its earlier digest.
    if layout == Layout::Document && out.transcript().session.is_none() && job.earlier.is_some() {
        out = job.sink(P::AGENT, true, stamp, 0);
        out.emit(Event::Torn);
    }
    parser.finish(&mut out);

    let mark = if layout == Layout::Lines { mark(&file, offset).unwrap_or_default() } else { 0 };
    let position = serde_json::to_string(&Position { stamp, offset, mark, parser })?;
    Ok(Reading::new(out, stamp, P::VERSION, position))
}

/// `from` may be in the middle of a line.
fn replay_from<P: Parser>(path: &Path, from: u64, follower: Follower) -> io::Result<()> {
    let ((file, _), layout, flow) = (files::open(path)?, Layout::of(path), Cell::new(ControlFlow::Continue(())));
    let mut listener = |locator: Locator, event: &Event| {
        if locator.offset >= from {
            flow.set(follower(locator, event));
        }
    };
    let (mut parser, mut out, mut buffer) = (P::default(), Sink::for_conversation(path, &mut listener), Vec::new());
    parser.begin(&mut out);
    if from > 0 {
        let mut left = OPENING_RECORDS;
        layout.scan(&file, 0, &mut buffer, |line| {
            take_line(&mut parser, &line, &mut out);
            left -= 1;
            if left > 0 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })?;
    }
    let (mut next, mut has_started) = (from, from == 0);
    let scanned = layout.scan(&file, from, &mut buffer, |line| {
        out.locator = Locator { offset: next };
        has_started = has_started || (next > from && P::may_start_at(line.bytes));
        next += line.length;
        // The follower can stop only at an event, and a long run of records may have none.
        out.emit(Event::Activity(None));
        if has_started && flow.get().is_continue() {
            if line.cut {
                out.emit(Event::Detail(Detail::Shortened));
            }
            take_line(&mut parser, &line, &mut out);
        }
        flow.get()
    });
    // The lines before the damage in a compressed file still count.
    scanned.or_else(|error| if layout == Layout::Compressed && next > 0 { Ok(()) } else { Err(error) })
}

fn sift<P: Parser>(path: &Path, from: u64, sieve: &Sieve, buffer: &mut Vec<u8>, follower: Follower) -> io::Result<()> {
    let (flow, mut has_begun) = (Cell::new(ControlFlow::Continue(())), false);
    let mut listener = |locator: Locator, event: &Event| flow.set(follower(locator, event));
    let mut out = Sink::for_conversation(path, &mut listener);
    Layout::of(path).scan_sifted(&files::open(path)?.0, from, sieve, buffer, |line| {
        out.locator = Locator { offset: from + line.offset };
        if !std::mem::replace(&mut has_begun, true) {
            P::default().begin(&mut out);
        }
        if line.cut {
            out.emit(Event::Detail(Detail::Shortened));
        }
        // A parser that had seen only some of the earlier records could take this one for a repeat.
        take_line(&mut P::default(), &line, &mut out);
        flow.get()
    })
}

fn identify<P: Parser>(path: &Path, buffer: &mut Vec<u8>) -> io::Result<Transcript> {
    let (file, layout, mut parser) = (files::open(path)?.0, Layout::of(path), P::default());
    let mut out = Sink::new(Transcript { path: path.into(), ..Transcript::default() }, Depth::Full, Policy::None, 0, 0);
    parser.hurry();
    parser.begin(&mut out);
    layout.scan(&file, 0, buffer, |line| {
        take_line(&mut parser, &line, &mut out);
        parser.finish(&mut out);
        let Transcript { session, started_at, .. } = out.transcript();
        if session.is_some() && started_at.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })?;
    Ok(out.finish().transcript)
}

fn copied_history<P: Parser>(path: &Path) -> io::Result<Vec<(SessionKey, Locator)>> {
    let (mut origin, mut copies, flow) = (None, BTreeMap::new(), Cell::new(ControlFlow::Continue(())));
    let mut listener = |locator: Locator, event: &Event| match *event {
        Event::ForkedFrom(session) => origin = Some(session),
        // Nothing is copied after a request of the session's own.
        Event::Request(_) => flow.set(ControlFlow::Break(())),
        Event::Inherited => copies.extend(origin.map(|origin| (origin, locator))),
        _ => {}
    };
    let (mut parser, mut out) = (P::default(), Sink::for_tracing_copies(path, &mut listener));
    parser.begin(&mut out);
    Layout::of(path).scan(&files::open(path)?.0, 0, &mut Vec::new(), |line| {
        take_line(&mut parser, &line, &mut out);
        out.locator.offset += line.length;
        flow.get()
    })?;
    drop(out);
    Ok(copies.into_iter().collect())
}

/// Returns false for a last line that is still being written.
fn take_line<P: Parser>(parser: &mut P, line: &Line, out: &mut Sink) -> bool {
    // Some editors begin a file with a byte order mark. Here and below, a pattern spares each line a call to `memcmp`.
    let ([0xef, 0xbb, 0xbf, bytes @ ..] | bytes) = line.bytes.trim_ascii();
    let is_object = matches!(bytes, [b'{', .., b'}']);
    let skippable = out.depth() == Depth::Usage && line.terminated && is_object;
    if bytes.is_empty() || (skippable && !parser.bears_on_usage(bytes, out)) {
        return true;
    }
    let text = bytes.to_str_lossy();
    if is_object && parser.parse(&text, out).is_some() {
        return true;
    }
    if line.terminated && !salvage(parser, &line.raw_end.map_or(text, <[u8]>::to_str_lossy), out) {
        out.emit(Event::Unreadable);
    }
    line.terminated
}

/// An agent that died mid-line appends its next record to the unfinished line.
/// Parses the whole records in such a line, and returns whether nothing was left over.
fn salvage<P: Parser>(parser: &mut P, mut text: &str, out: &mut Sink) -> bool {
    let mut records = Vec::new();
    while let Some(start) = scanner::last_object_start(text.trim_end()) {
        records.push(text[start..].trim_end());
        text = &text[..start];
    }
    let unparsed = records.into_iter().rev().filter(|record| parser.parse(record, out).is_none()).count();
    unparsed == 0 && text.trim().is_empty()
}

fn mark(file: &File, offset: u64) -> Option<u64> {
    let mut bytes = [0; MARK_BYTES];
    let bytes = &mut bytes[..offset.min(MARK_BYTES as u64) as usize];
    file.read_exact_at(bytes, offset - bytes.len() as u64).ok()?;
    Some(xxhash_rust::xxh3::xxh3_64(bytes))
}
