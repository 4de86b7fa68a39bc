//! Turns a launcher's output into lines, log messages and results, in bounded memory.

mod clixml;

use std::collections::VecDeque;

use tokio::time::Instant;

use self::clixml::Clixml;
use crate::{Error, Observer, Output, Platform, Result, Stream};

/// How much of the end of each stream a script's result keeps.
const KEPT_OF_SCRIPT: usize = 512 << 10;
/// Our own scripts list paths, and a list is useless without its start.
const KEPT_OF_REPORT: usize = 8 << 20;
/// A longer line is left out of the log whole: in pieces, a secret in it could not be recognized and masked.
const LONGEST_LINE: usize = 16 << 10;
const TAIL_LINES: usize = 20;
/// A longer line is left out of an error, and likewise whole.
const TAIL_LINE_BYTES: usize = 1000;
/// The log takes this many bytes at once, and then `LOG_RATE` a second.
const LOG_BURST: f64 = 256.0 * 1024.0;
const LOG_RATE: f64 = 16.0 * 1024.0;
/// What a message costs beyond its text, so that many tiny ones are limited too.
const LOG_OVERHEAD: f64 = 64.0;

/// The streams of a script that may appear in messages. The others may be secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shown {
    /// Whether standard output may.
    pub stdout: bool,
    /// Whether standard error may.
    pub stderr: bool,
}

impl Shown {
    /// Both streams.
    pub const ALL: Shown = Shown { stdout: true, stderr: true };
    /// Neither stream.
    pub const NONE: Shown = Shown { stdout: false, stderr: false };

    fn has(self, stream: Stream) -> bool {
        if stream == Stream::Stdout { self.stdout } else { self.stderr }
    }
}

/// Whose output it is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Capture {
    /// A user's script: logged as it arrives.
    Script(Shown),
    /// A user's check, which runs again and again: shown only when it explains an error.
    Check(Shown),
    /// A script of ours: stdout is data.
    Report,
}

pub(crate) struct Captured {
    pub exit_code: i64,
    pub stdout: String,
    pub stderr: String,
}

/// The last lines of both streams, in the order of their arrival.
#[derive(Default)]
pub(crate) struct Tail {
    lines: VecDeque<String>,
    /// Says that there was more, and why it is missing.
    withheld: Option<&'static str>,
}

impl Tail {
    fn add(&mut self, lines: &str) {
        let last: Vec<_> =
            lines.lines().rev().filter(|line| !line.trim().is_empty()).take(TAIL_LINES).collect();
        self.lines.extend(last.iter().rev().map(|line| match line.len() {
            ..=TAIL_LINE_BYTES => line.to_string(),
            length => format!("(a line of {length} bytes)"),
        }));
        self.lines.drain(..self.lines.len().saturating_sub(TAIL_LINES));
    }

    /// Text to append to an error; empty if there was no output.
    pub fn report(&self) -> String {
        let lines: String = self.lines.iter().map(|line| format!("\n  {line}")).collect();
        let shown = if lines.is_empty() { lines } else { format!("\nLast output:{lines}") };
        shown + self.withheld.unwrap_or_default()
    }
}

#[derive(Default)]
struct Buffer {
    unfinished_line: Vec<u8>,
    /// How much of that line has been dropped for its length.
    dropped: usize,
    kept: VecDeque<u8>,
    cut: bool,
}

impl Buffer {
    fn keep(&mut self, bytes: &[u8], limit: usize) {
        self.kept.extend(bytes);
        let excess = self.kept.len().saturating_sub(limit);
        self.kept.drain(..excess);
        self.cut |= excess > 0;
    }

    /// The lines that `bytes` completes. Decoding whole lines keeps split characters intact.
    fn lines(&mut self, bytes: &[u8]) -> Option<String> {
        let pending = &mut self.unfinished_line;
        pending.extend_from_slice(bytes);
        let last = |end: u8| pending.iter().rposition(|byte| *byte == end);
        let is_too_long = pending.len() > LONGEST_LINE;
        // A progress bar ends its lines with a carriage return alone.
        let end = last(b'\n').or_else(|| last(b'\r').filter(|_| is_too_long));
        let lines = end.map(|end| self.take_lines(end + 1));
        if self.unfinished_line.len() > LONGEST_LINE {
            self.dropped += std::mem::take(&mut self.unfinished_line).len();
        }
        lines
    }

    /// The first `length` unfinished bytes.
    fn take_lines(&mut self, length: usize) -> String {
        let taken: Vec<u8> = self.unfinished_line.drain(..length).collect();
        match std::mem::take(&mut self.dropped) {
            0 => String::from_utf8_lossy(&taken).into_owned(),
            dropped => {
                let end = taken.iter().position(|byte| matches!(byte, b'\n' | b'\r')).unwrap_or(length);
                format!("(a line of {} bytes){}", dropped + end, String::from_utf8_lossy(&taken[end..]))
            }
        }
    }

    fn text(&mut self) -> String {
        String::from_utf8_lossy(self.kept.make_contiguous()).into_owned()
    }
}

pub(crate) struct Collector<'a> {
    mode: Capture,
    tail: &'a mut Tail,
    observer: &'a dyn Observer,
    clixml: Option<Clixml>,
    stdout: Buffer,
    stderr: Buffer,
    allowance: f64,
    refilled: Instant,
    unlogged_lines: usize,
}

impl Capture {
    pub fn collector<'a>(
        self,
        platform: Platform,
        tail: &'a mut Tail,
        observer: &'a dyn Observer,
    ) -> Collector<'a> {
        Collector {
            mode: self,
            tail,
            observer,
            clixml: (platform == Platform::Windows).then(Clixml::default),
            stdout: Buffer::default(),
            stderr: Buffer::default(),
            allowance: LOG_BURST,
            refilled: Instant::now(),
            unlogged_lines: 0,
        }
    }
}

impl Collector<'_> {
    fn buffer(&mut self, stream: Stream) -> &mut Buffer {
        match stream {
            Stream::Stdout => &mut self.stdout,
            Stream::Stderr => &mut self.stderr,
        }
    }

    fn take(&mut self, stream: Stream, bytes: &[u8]) {
        if (self.mode, stream) == (Capture::Report, Stream::Stdout) {
            return self.stdout.keep(bytes, KEPT_OF_REPORT);
        }
        let buffer = self.buffer(stream);
        buffer.keep(bytes, KEPT_OF_SCRIPT);
        if let Some(lines) = buffer.lines(bytes) {
            self.show(stream, &lines);
        }
    }

    fn show(&mut self, stream: Stream, lines: &str) {
        if lines.trim().is_empty() {
            return;
        }
        match self.mode {
            Capture::Script(shown) if !shown.has(stream) => {
                self.tail.withheld = Some(
                    "\nIts output may be secret, so only what `logging` names is shown; \"stdoutAndStderr\" shows all",
                );
                return;
            }
            Capture::Check(shown) if !shown.has(stream) => {
                self.tail.withheld = Some("\nIts output is not shown, because the command is secret");
                return;
            }
            Capture::Check(_) | Capture::Report => return self.tail.add(lines),
            Capture::Script(_) => self.tail.add(lines),
        }
        let earned = std::mem::replace(&mut self.refilled, Instant::now()).elapsed().as_secs_f64() * LOG_RATE;
        self.allowance = (self.allowance + earned).min(LOG_BURST);
        if self.allowance <= 0.0 {
            self.unlogged_lines += lines.lines().count();
            return;
        }
        self.allowance -= lines.len() as f64 + LOG_OVERHEAD;
        self.observer.output(stream, lines.replace("\r\n", "\n").trim_end_matches('\n'));
    }

    fn flush(&mut self) {
        if let Some(clixml) = self.clixml.take() {
            self.take(Stream::Stderr, &clixml.finish());
        }
        for stream in [Stream::Stdout, Stream::Stderr] {
            let buffer = self.buffer(stream);
            let rest = buffer.take_lines(buffer.unfinished_line.len());
            self.show(stream, &rest);
        }
        if self.unlogged_lines > 0 {
            let count = std::mem::take(&mut self.unlogged_lines);
            self.observer.warning(&format!("{count} lines of output came too fast to be logged"));
        }
    }

    pub fn finish(mut self, exit_code: Result<i64>) -> Result<Captured> {
        self.flush();
        let exit_code = exit_code?;
        for (name, buffer) in [("stdout", &self.stdout), ("stderr", &self.stderr)] {
            if buffer.cut && matches!(self.mode, Capture::Script(_)) {
                let kib = KEPT_OF_SCRIPT >> 10;
                self.observer.warning(&format!("`{name}` holds only the last {kib} KiB of the output"));
            }
        }
        Ok(Captured { exit_code, stdout: self.stdout.text(), stderr: self.stderr.text() })
    }
}

/// Flushes an interrupted script's unfinished line, which is often the prompt that it is stuck at.
impl Drop for Collector<'_> {
    fn drop(&mut self) {
        self.flush();
    }
}

impl Output for Collector<'_> {
    fn write(&mut self, stream: Stream, bytes: &[u8]) {
        match (&mut self.clixml, stream) {
            (Some(clixml), Stream::Stderr) => {
                let text = clixml.decode(bytes);
                self.take(stream, &text);
            }
            _ => self.take(stream, bytes),
        }
    }

    fn interrupted(&mut self, cause: &Error) {
        if matches!(self.mode, Capture::Script(_)) {
            self.observer.warning(&format!(
                "the connection was lost ({cause}). The script was not started again, but some of its output may be missing"
            ));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use super::*;

    #[derive(Default)]
    struct Log(Mutex<Vec<String>>);

    impl Observer for Log {
        fn status(&self, _: &str) {}
        fn output(&self, _: Stream, lines: &str) {
            self.0.lock().unwrap().push(lines.to_owned());
        }
        fn warning(&self, text: &str) {
            self.output(Stream::Stderr, text);
        }
    }

    #[test]
    fn characters_survive_any_split() {
        let (log, mut tail) = (Log::default(), Tail::default());
        let mut collector = Capture::Script(Shown::ALL).collector(Platform::Posix, &mut tail, &log);
        "こんにちは\r\nend".bytes().for_each(|byte| collector.write(Stream::Stdout, &[byte]));
        assert_eq!(collector.finish(Ok(0)).unwrap().stdout, "こんにちは\r\nend");
        assert_eq!(*log.0.lock().unwrap(), ["こんにちは", "end"]);
    }

    #[test]
    fn a_long_line_is_never_shown_in_pieces() {
        let (log, mut tail) = (Log::default(), Tail::default());
        let mut collector = Capture::Script(Shown::ALL).collector(Platform::Posix, &mut tail, &log);
        collector.write(Stream::Stdout, (".".repeat(LONGEST_LINE) + "hun").as_bytes());
        collector.write(Stream::Stdout, b"ter2\nnext\n");
        assert!(collector.finish(Ok(0)).unwrap().stdout.ends_with("hunter2\nnext\n"));
        assert_eq!(*log.0.lock().unwrap(), ["(a line of 16391 bytes)\nnext"]);
    }

    #[test]
    fn a_stream_that_is_not_shown_reaches_neither_the_log_nor_an_error() {
        let (log, mut tail) = (Log::default(), Tail::default());
        let shown = Shown { stdout: false, stderr: true };
        let mut collector = Capture::Script(shown).collector(Platform::Posix, &mut tail, &log);
        collector.write(Stream::Stdout, b"token\ntoken");
        collector.write(Stream::Stderr, b"oops\n");
        assert_eq!(collector.finish(Ok(1)).unwrap().stdout, "token\ntoken");
        assert_eq!(*log.0.lock().unwrap(), ["oops"]);
        assert!(tail.report().contains("oops\nIts output") && !tail.report().contains("token"));
    }

    #[tokio::test(start_paused = true)]
    async fn a_flood_is_bounded_everywhere() {
        let (log, mut tail) = (Log::default(), Tail::default());
        let mut collector = Capture::Script(Shown::ALL).collector(Platform::Posix, &mut tail, &log);
        let (lines, endless) = ("noise\n".repeat(5000), "é".repeat(5000));
        for _ in 0..100 {
            collector.write(Stream::Stderr, lines.as_bytes());
            collector.write(Stream::Stdout, endless.as_bytes());
            assert!(collector.stdout.unfinished_line.len() <= LONGEST_LINE);
        }
        collector.write(Stream::Stderr, b"the end\n");
        assert_eq!(collector.finish(Ok(1)).unwrap().stderr.len(), KEPT_OF_SCRIPT);
        let logged = log.0.lock().unwrap().concat();
        assert!(logged.len() < 300 << 10 && logged.contains("too fast") && !logged.contains('\u{FFFD}'));
        assert!(tail.report().contains("the end") && tail.lines.len() == TAIL_LINES);
    }
}
