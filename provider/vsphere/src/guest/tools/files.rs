//! Files to and from a guest. Their URLs name the VM's host, and serve once.

use std::io::SeekFrom;

use futures_util::StreamExt;
use guest::{Error, Input, Platform, Result};
use tokio::io::{AsyncSeekExt, AsyncWriteExt};
use tokio_util::io::ReaderStream;

use super::{Guest, failure, request};
use crate::prelude::api;

impl Guest {
    pub fn path(&self, folder: &str, name: &str) -> String {
        format!("{folder}{}{name}", if self.platform == Platform::Windows { '\\' } else { '/' })
    }

    /// The size must be known beforehand, so the input is gathered in a nameless local file first.
    pub async fn upload(&self, path: &str, mut input: Input<'_>) -> Result<()> {
        let local = |error| Error::failed(format!("cannot write a temporary file on this machine: {error}"));
        let mut file = tokio::fs::File::from_std(tempfile::tempfile().map_err(local)?);
        while let Some(chunk) = input.next().await {
            file.write_all(&chunk?).await.map_err(local)?;
        }
        file.flush().await.map_err(local)?;
        let size = file.stream_position().await.map_err(local)?;
        file.seek(SeekFrom::Start(0)).await.map_err(local)?;

        let transfer = request!(self.files, InitiateFileTransferToGuest)
            .with_guest_file_path(path)
            .with_file_attributes(api::GuestFileAttributes::new())
            .with_file_size(size as i64)
            .with_overwrite(true);
        let url = self.vim.transfer_url(&self.vim.call(transfer).await.map_err(failure)?).map_err(failure)?;
        let body = reqwest::Body::wrap_stream(ReaderStream::with_capacity(file, 128 << 10));
        let put = self
            .vim
            .http_for(&url, None)
            .await
            .map_err(failure)?
            .put(url)
            .header(reqwest::header::CONTENT_LENGTH, size);
        self.send(put.body(body)).await.map(drop)
    }

    /// Passes on what the file holds after `*seen` bytes, and moves that mark.
    pub async fn download(&self, path: &str, seen: &mut u64, mut take: impl FnMut(&[u8])) -> Result<()> {
        let transfer = request!(self.files, InitiateFileTransferFromGuest).with_guest_file_path(path);
        let information = self.vim.call(transfer).await.map_err(failure)?;
        let url = self.vim.transfer_url(information.url().unwrap_or_default()).map_err(failure)?;
        let mut response = self.send(self.vim.http_for(&url, None).await.map_err(failure)?.get(url)).await?;
        let mut position = 0;
        while let Some(chunk) = response.chunk().await.map_err(|error| self.broken(error))? {
            let known = seen.saturating_sub(position).min(chunk.len() as u64);
            take(&chunk[known as usize..]);
            position += chunk.len() as u64;
            *seen = position.max(*seen);
        }
        Ok(())
    }

    async fn send(&self, request: reqwest::RequestBuilder) -> Result<reqwest::Response> {
        let response = request.send().await.map_err(|error| self.broken(error))?;
        match response.status() {
            status if status.is_success() => Ok(response),
            status => Err(Error::lost(format!("the VM's host answered a file transfer with HTTP {status}"))),
        }
    }

    fn broken(&self, error: reqwest::Error) -> Error {
        let host = error.url().and_then(|url| url.host_str()).unwrap_or("the VM's host").to_owned();
        // The URL holds the transfer's token.
        let error = error.without_url();
        let is_untrusted = matches!(self.vim.http_error(&error), vim::Error::Untrusted { .. });
        let message = format!(
            "a file transfer with {host} failed ({:#}); this machine must reach and trust the ESXi host itself",
            anyhow::Error::new(error)
        );
        if is_untrusted { Error::failed(message) } else { Error::lost(message) }
    }
}
