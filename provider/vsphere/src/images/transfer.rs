//! What all downloads and uploads share: their limits, status lines and errors.

use std::convert::Infallible;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use ovf::{Content, Image, Location, Meter};
use reqwest::header::CONTENT_LENGTH;
use reqwest::{RequestBuilder, Response};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::prelude::*;

const STALL_VARIABLE: &str = "VSPHERE_TRANSFER_STALL_TIMEOUT";
/// More would only share the same link, and a host has little memory for transfers.
const UPLOADS_PER_HOST: usize = 4;
const STATUS_INTERVAL: Duration = Duration::from_secs(1);

pub fn options(insecure: bool) -> Result<ovf::Options> {
    let mut options = ovf::Options { insecure, ..ovf::Options::default() };
    if let Some(text) = std::env::var(STALL_VARIABLE).ok().filter(|text| !text.is_empty()) {
        let seconds = text.trim().parse::<u32>().ok().filter(|&seconds| seconds > 0);
        let seconds =
            seconds.with_context(|| format!("{STALL_VARIABLE} must be a number of seconds, from 1"))?;
        options.stall = Duration::from_secs(seconds.into());
    }
    Ok(options)
}

/// Reads an image as far as its descriptor.
pub async fn open(cx: &Cx, location: &Location, insecure: bool) -> Result<Image> {
    let (options, meter) = (options(insecure)?, Meter::default());
    metered(cx, "downloading", &meter, async { Ok(Image::open(location, &options, &meter).await?) }).await
}

pub async fn fetch(cx: &Cx, image: &Image, hrefs: &[&str]) -> Result<Vec<Content>> {
    let meter = Meter::default();
    metered(cx, "downloading", &meter, async { Ok(image.fetch(hrefs, &meter).await?) }).await
}

pub async fn open_file(cx: &Cx, location: &Location, insecure: bool) -> Result<Content> {
    let (options, meter) = (options(insecure)?, Meter::default());
    metered(cx, "downloading", &meter, async { Ok(Content::open(location, &options, &meter).await?) }).await
}

/// Awaits a transfer under a status line. It is dropped on Ctrl-C or timeout.
pub async fn metered<T>(
    cx: &Cx,
    doing: &str,
    meter: &Meter,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    let status = every(STATUS_INTERVAL, || async {
        if meter.done() > 0 {
            cx.status(format!("{doing}: {meter}")).await;
        }
        Ok(())
    });
    cx.until_interrupted(alongside(status, work)).await
}

/// Repeats a step until it fails.
pub async fn every<F: Future<Output = Result<()>>>(
    interval: Duration,
    step: impl Fn() -> F,
) -> Result<Infallible> {
    loop {
        tokio::time::sleep(interval).await;
        step().await?;
    }
}

/// Awaits `work`, unless the `upkeep` that it depends on fails first.
pub async fn alongside<T>(
    upkeep: impl Future<Output = Result<Infallible>>,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    tokio::select! {
        outcome = work => outcome,
        Err(error) = upkeep => Err(error),
    }
}

/// Waits until few enough others are using `destination`.
pub async fn turn(cx: &Cx, destination: &str) -> Result<OwnedSemaphorePermit> {
    static GATES: Mutex<BTreeMap<String, Arc<Semaphore>>> = Mutex::new(BTreeMap::new());
    let gate = (GATES.lock().unwrap_or_else(PoisonError::into_inner).entry(destination.to_owned()))
        .or_insert_with(|| Arc::new(Semaphore::new(UPLOADS_PER_HOST)))
        .clone();
    if gate.available_permits() == 0 {
        cx.status("waiting for other uploads to this host").await;
    }
    cx.until_interrupted(async { Ok(gate.acquire_owned().await?) }).await
}

/// Sends a file as the body of a request.
pub async fn upload(cx: &Cx, request: RequestBuilder, content: &Content, meter: &Meter) -> Result<()> {
    let (client, request) = request.header(CONTENT_LENGTH, content.size()).build_split();
    let mut request = request.map_err(|error| cx.vim().http_error(&error))?;
    let _turn = turn(cx, request.url().authority()).await?;
    let sent = content.send(meter, |body| async move {
        *request.body_mut() = Some(reqwest::Body::wrap_stream(body));
        accepted(cx, content.name(), client.execute(request).await)
    });
    sent.await
}

/// Judges the answer to an upload. It never shows the URL, which can hold a ticket.
pub fn accepted(cx: &Cx, name: &str, answer: reqwest::Result<Response>) -> Result<()> {
    let failed = || format!("uploading {name:?} failed");
    let status = answer.map_err(|error| cx.vim().http_error(&error)).with_context(failed)?.status();
    let advice = match status.as_u16() {
        200..300 => return Ok(()),
        401 | 403 => "check that the user may write to the datastore",
        _ => "check that the datastore has room, and that the file is intact",
    };
    Err(anyhow!("the server answered {status}; {advice}")).with_context(failed)
}
