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
/// A longer line is passed on in pieces.
const LONGEST_LINE: usize = 16 << 10;
const TAIL_LINES: usize = 20;
/// A longer line is left out whole: cut short, a secret in it could no longer be recognized and masked.
const TAIL_LINE_BYTES: usize = 1000;
/// The log takes this many bytes at once, and then `LOG_RATE` a second.
const LOG_BURST: f64 = 256.0 * 1024.0;
const LOG_RATE: f64 = 16.0 * 1024.0;
/// What a message costs beyond its text, so that many tiny ones are limited too.
const LOG_OVERHEAD: f64 = 64.0;

/// Whose output it is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Capture {
    /// A user's script: logged as it arrives.
    Script,
    /// A user's check, which runs again and again: shown only when it explains an error.
    Check,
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
pub(crate) struct Tail(VecDeque<String>);

impl Tail {
    fn add(&mut self, lines: &str) {
        let last: Vec<_> =
            lines.lines().rev().filter(|line| !line.trim().is_empty()).take(TAIL_LINES).collect();
        self.0.extend(last.iter().rev().map(|line| match line.len() {
            ..=TAIL_LINE_BYTES => line.to_string(),
            length => format!("(a line of {length} bytes)"),
        }));
        self.0.drain(..self.0.len().saturating_sub(TAIL_LINES));
    }

    /// Text to append to an error; empty if there was no output.
    pub fn report(&self) -> String {
        let lines: String = self.0.iter().map(|line| format!("\n  {line}")).collect();
        if lines.is_empty() { lines } else { format!("\nLast output:{lines}") }
    }
}

#[derive(Default)]
struct Buffer {
    unfinished_line: Vec<u8>,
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
        let end = match pending.iter().rposition(|byte| *byte == b'\n') {
            Some(newline) => newline + 1,
            None if pending.len() > LONGEST_LINE => pending
                .iter()
                .rposition(|byte| byte & 0xC0 != 0x80)
                .filter(|at| *at > 0)
                .unwrap_or(pending.len()),
            None => return None,
        };
        let rest = pending.split_off(end);
        Some(String::from_utf8_lossy(&std::mem::replace(pending, rest)).into_owned())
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
        self.tail.add(lines);
        if self.mode != Capture::Script || lines.trim().is_empty() {
            return;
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
            let rest = std::mem::take(&mut self.buffer(stream).unfinished_line);
            self.show(stream, &String::from_utf8_lossy(&rest));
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
            if buffer.cut && self.mode == Capture::Script {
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
        if self.mode == Capture::Script {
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
        let mut collector = Capture::Script.collector(Platform::Posix, &mut tail, &log);
        "こんにちは\r\nend".bytes().for_each(|byte| collector.write(Stream::Stdout, &[byte]));
        assert_eq!(collector.finish(Ok(0)).unwrap().stdout, "こんにちは\r\nend");
        assert_eq!(*log.0.lock().unwrap(), ["こんにちは", "end"]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_flood_is_bounded_everywhere() {
        let (log, mut tail) = (Log::default(), Tail::default());
        let mut collector = Capture::Script.collector(Platform::Posix, &mut tail, &log);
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
        assert!(tail.report().contains("the end") && tail.0.len() == TAIL_LINES);
    }
}
