//! Writes each exchange to a file that is fit for a bug report. Headers are never written.

use super::Response;
use super::files::{create_private_file, create_private_folder, file_name};
use crate::model::{Element, Timestamp};
use crate::secrets::{hide_session_key, is_secret};
use crate::settings::folder_or_default;
use crate::{Error, Result, Secret, Settings, soap};
use serde_json::Value as Json;
use std::sync::atomic::{AtomicU32, Ordering};
use std::{fs::File, io::Write, path::PathBuf, time::SystemTime};

const REMOVED: &str = "(removed)";
/// Replies that are secret as a whole.
const SECRET_REPLIES: &[&str] =
    &["Login", "RestLogin", "InitiateFileTransferToGuest", "ReadEnvironmentVariableInGuest"];
/// Shorter secrets are not searched for in other values, where they would match by chance.
const MIN_SECRET_LENGTH: usize = 6;

pub(crate) struct DebugLog {
    folder: PathBuf,
    count: AtomicU32,
    password: Secret,
}

/// One exchange's file. Failing to write it never fails the request.
pub(super) struct ExchangeLog {
    file: Option<File>,
    hide_reply: bool,
    /// What was removed so far, in case a message of the server repeats it.
    secrets: Vec<String>,
}

impl DebugLog {
    pub(super) fn open(settings: &Settings) -> Result<Self> {
        let started = || Timestamp::from(SystemTime::now()).format("%Y-%m-%dT%H-%M-%S").to_string();
        let run =
            settings.client_debug_path_run.clone().filter(|run| !run.is_empty()).unwrap_or_else(started);
        let folder = folder_or_default(settings.client_debug_path.as_ref(), "").join("debug").join(run);
        create_private_folder(&folder).map_err(|error| {
            Error::Settings(format!("cannot create {} ({error}): change `clientDebugPath`", folder.display()))
        })?;
        Ok(Self { folder, count: AtomicU32::new(1), password: settings.password.clone() })
    }

    pub(super) fn request(&self, label: &str, request: &reqwest::Request) -> ExchangeLog {
        let number = self.count.fetch_add(1, Ordering::Relaxed);
        let name = format!("{}-{number:05}-{}.log", std::process::id(), file_name(&label.replace('_', "")));
        let mut log = ExchangeLog {
            file: create_private_file(&self.folder.join(name)).ok(),
            hide_reply: SECRET_REPLIES.contains(&label),
            secrets: vec![self.password.expose().to_owned()],
        };
        let body = request.body().and_then(reqwest::Body::as_bytes).unwrap_or_default();
        let body = log.redact(&String::from_utf8_lossy(body));
        log.write(&format!("{} {}", request.method(), request.url()), &body);
        log
    }
}

impl ExchangeLog {
    pub(super) fn reply(mut self, result: &Result<Response>) {
        match result {
            Ok(Response { status, body, .. }) => {
                let body =
                    if self.hide_reply && *status < 300 { REMOVED.to_owned() } else { self.redact(body) };
                self.write(&format!("HTTP {status}"), &body);
            }
            Err(error) => self.write("No reply", &error.to_string()),
        }
    }

    fn write(&mut self, title: &str, body: &str) {
        if let Some(file) = &mut self.file {
            let now = Timestamp::from(SystemTime::now());
            let _ = file.write_all(format!("{now} {title}\n{body}\n\n").as_bytes());
        }
    }

    fn redact(&mut self, body: &str) -> String {
        if let Ok(mut root) = soap::parse_document(body) {
            self.redact_xml(&mut root, false);
            let mut text = String::new();
            soap::write_element(&mut text, &root.name, &root);
            text
        } else if let Ok(mut json) = serde_json::from_str::<Json>(body) {
            // The older REST API wraps every reply in a `value`.
            match json.get_mut("value") {
                Some(value) => self.redact_json(value, false),
                None => self.redact_json(&mut json, false),
            }
            json.to_string()
        } else {
            format!("({} bytes that are neither XML nor JSON)", body.len())
        }
    }

    fn redact_xml(&mut self, element: &mut Element, secret: bool) {
        self.redact_string(&mut element.text, secret);
        // A property's name is data beside its `val`.
        let names_secret = |child: &Element| child.name == "name" && child.text.split('.').any(is_secret);
        let secret_property = element.children.iter().any(names_secret);
        for child in &mut element.children {
            let secret = secret || is_secret(&child.name) || (secret_property && child.name == "val");
            self.redact_xml(child, secret);
        }
    }

    fn redact_json(&mut self, json: &mut Json, secret: bool) {
        match json {
            Json::String(text) => self.redact_string(text, secret),
            Json::Array(items) => items.iter_mut().for_each(|item| self.redact_json(item, secret)),
            Json::Object(map) => {
                map.iter_mut().for_each(|(key, item)| self.redact_json(item, secret || is_secret(key)))
            }
            _ => {}
        }
    }

    fn redact_string(&mut self, text: &mut String, secret: bool) {
        if secret && !text.is_empty() {
            self.secrets.push(std::mem::replace(text, REMOVED.to_owned()));
            return;
        }
        hide_session_key(text);
        for known in self.secrets.iter().filter(|known| known.len() >= MIN_SECRET_LENGTH) {
            if text.contains(known.as_str()) {
                *text = text.replace(known.as_str(), REMOVED);
            }
        }
    }
}
