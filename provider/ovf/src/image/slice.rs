//! A stored file: runs of a blob, and the runs of zeros that a sparse archive leaves out.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::sync::Arc;

use super::blob::Blob;
use super::job::Job;
use crate::error::{Error, Result};

#[derive(Clone, Copy)]
pub(super) struct Run {
    /// Where the bytes are in the blob; `None` for zeros.
    pub offset: Option<u64>,
    pub length: u64,
}

#[derive(Clone)]
pub(super) struct Slice {
    blob: Arc<Blob>,
    runs: VecDeque<Run>,
    /// Whether the blob may end before the runs do.
    open_ended: bool,
}

impl Slice {
    pub fn new(blob: &Arc<Blob>, runs: impl IntoIterator<Item = Run>) -> Self {
        Self { blob: blob.clone(), runs: runs.into_iter().collect(), open_ended: false }
    }

    pub fn range(blob: &Arc<Blob>, offset: u64, length: u64) -> Self {
        Self::new(blob, [Run { offset: Some(offset), length }])
    }

    /// From an offset to wherever the blob turns out to end.
    pub fn rest(blob: &Arc<Blob>, offset: u64) -> Self {
        Self { open_ended: true, ..Self::range(blob, offset, u64::MAX - offset) }
    }

    /// Waits for all of a blob.
    pub fn whole(blob: &Arc<Blob>, job: &Job) -> Result<Self> {
        Ok(Self::range(blob, 0, blob.fill(u64::MAX, job)?))
    }

    pub fn len(&self) -> u64 {
        self.runs.iter().fold(0, |sum, run| sum.saturating_add(run.length))
    }

    pub fn skip(mut self, mut count: u64) -> Self {
        while let Some(run) = self.runs.front_mut() {
            let step = count.min(run.length);
            *run = Run { offset: run.offset.map(|offset| offset + step), length: run.length - step };
            count -= step;
            if run.length > 0 {
                break;
            }
            self.runs.pop_front();
        }
        self
    }

    pub fn reader(&self, job: &Job) -> SliceReader {
        SliceReader { rest: self.clone(), job: job.clone() }
    }

    /// The first `limit` bytes, or all if there are fewer.
    pub fn head(&self, limit: u64, job: &Job) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let outcome = self.reader(job).take(limit).read_to_end(&mut bytes);
        outcome.map_err(|error| Error::from_io(error, || format!("cannot read {}", self.blob.name)))?;
        Ok(bytes)
    }
}

pub(super) struct SliceReader {
    rest: Slice,
    job: Job,
}

impl Read for SliceReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Slice { blob, runs, open_ended } = &mut self.rest;
        while runs.front().is_some_and(|run| run.length == 0) {
            runs.pop_front();
        }
        let Some(run) = runs.front_mut().filter(|_| !buffer.is_empty()) else { return Ok(0) };
        let wanted = run.length.min(buffer.len() as u64) as usize;
        let count = match &mut run.offset {
            Some(offset) => {
                let count = blob.read_at(*offset, &mut buffer[..wanted], &self.job)?;
                *offset += count as u64;
                count
            }
            None => {
                self.job.check()?;
                buffer[..wanted].fill(0);
                wanted
            }
        };
        if count == 0 && !*open_ended {
            return Err(Error::new(format!("{} is truncated", blob.name)).into());
        }
        run.length -= count as u64;
        Ok(count)
    }
}
