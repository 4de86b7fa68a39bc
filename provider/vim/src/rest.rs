//! vCenter's REST API, under both `/api` and the older `/rest`.

use crate::connection::{Effect, RequestLabel, Response, Session};
use crate::{Error, Result, Secret, Vim};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use reqwest::{Method, RequestBuilder, Url, header::ACCEPT};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value as Json;
use std::time::{Duration, Instant};

const SESSION_HEADER: &str = "vmware-api-session-id";
/// The login paths, in the order tried. vCenter 7.0 and govmomi's simulator have only the first, which is
/// deprecated. A session from either serves both APIs.
const SESSION_PATHS: [&str; 2] = ["/rest/com/vmware/cis/session", "/api/session"];

/// The REST client. It has a session of its own, opened on first use.
///
/// Under `/rest`, the `value` wrapper is taken off replies. Pass `&()` to send no body, and ask for `()` to
/// expect none. Only vSphere's own `not_found` error is [`Error::is_not_found`]; a bare 404 is not.
/// Most of `/api` needs 7.0 U2.
#[derive(Clone, Copy)]
pub struct Rest<'a>(&'a Vim);

/// A path and query. A `&str` converts into one.
#[derive(Clone, Debug)]
pub struct RestPath {
    segments: Vec<String>,
    query: Vec<(String, String)>,
    read_only: bool,
    held: Option<Duration>,
}

impl RestPath {
    /// A fixed path, such as `/api/cis/tagging/tag`. Add names and ids with [`RestPath::segment`].
    pub fn new(path: &str) -> Self {
        let (path, query) = path.split_once('?').unwrap_or((path, ""));
        let pairs = query.split('&').filter_map(|pair| pair.split_once('='));
        Self {
            segments: path.split('/').filter(|segment| !segment.is_empty()).map(str::to_owned).collect(),
            query: pairs.map(|(key, value)| (key.to_owned(), value.to_owned())).collect(),
            read_only: false,
            held: None,
        }
    }

    /// Appends one segment, whatever characters it has.
    pub fn segment(mut self, segment: impl Into<String>) -> Self {
        self.segments.push(segment.into());
        self
    }

    /// Appends a query parameter.
    pub fn query(mut self, key: &str, value: &str) -> Self {
        self.query.push((key.to_owned(), value.to_owned()));
        self
    }

    /// Marks a POST that changes nothing, so that it is sent again after a lost reply.
    pub fn read_only(self) -> Self {
        Self { read_only: true, ..self }
    }

    /// Marks a request that is answered only when its work, such as copying disks, is done.
    pub fn slow(self) -> Self {
        Self { held: Some(Duration::from_secs(24 * 3600)), ..self }
    }

    fn url(&self, base: &Url) -> Result<Url> {
        // These would address the collection or its parent instead of a member.
        if let Some(bad) = self.segments.iter().find(|segment| matches!(segment.as_str(), "" | "." | "..")) {
            return Err(Error::BadRequest(format!("`{bad}` is not a valid name or id")));
        }
        let mut url = base.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.clear().extend(&self.segments);
        }
        if !self.query.is_empty() {
            url.query_pairs_mut().extend_pairs(&self.query);
            // vCenter does not recognize `%7Eaction`.
            url.set_query(url.query().map(|query| query.replace("%7E", "~").replace('+', "%20")).as_deref());
        }
        Ok(url)
    }
}

fn decode<T: DeserializeOwned>(reply: &Json) -> Result<T> {
    // Servers written in Go send `null` for an empty list.
    let empty_list =
        |error| if reply.is_null() { T::deserialize(&Json::Array(Vec::new())) } else { Err(error) };
    T::deserialize(reply).or_else(empty_list).map_err(|error| Error::BadReply(error.to_string()))
}

impl From<&str> for RestPath {
    fn from(path: &str) -> Self {
        Self::new(path)
    }
}

impl Vim {
    /// The REST client of this connection.
    pub fn rest(&self) -> Rest<'_> {
        Rest(self)
    }
}

impl<'a> Rest<'a> {
    /// Sends a GET request.
    pub async fn get<T: DeserializeOwned>(self, path: impl Into<RestPath>) -> Result<T> {
        self.request(Method::GET, path.into().read_only(), &()).await
    }

    /// Like [`Rest::get`], but `None` if the server says that there is no such thing.
    pub async fn try_get<T: DeserializeOwned>(self, path: impl Into<RestPath>) -> Result<Option<T>> {
        match self.get(path).await {
            Err(error) if error.is_not_found() => Ok(None),
            found => found.map(Some),
        }
    }

    /// Sends a POST request, which counts as a write unless the path is [`RestPath::read_only`].
    pub async fn post<T: DeserializeOwned>(
        self,
        path: impl Into<RestPath>,
        body: &impl Serialize,
    ) -> Result<T> {
        self.request(Method::POST, path.into(), body).await
    }

    /// Sends a PUT request.
    pub async fn put<T: DeserializeOwned>(
        self,
        path: impl Into<RestPath>,
        body: &impl Serialize,
    ) -> Result<T> {
        self.request(Method::PUT, path.into(), body).await
    }

    /// Sends a PATCH request, and ignores the reply's body.
    pub async fn patch(self, path: impl Into<RestPath>, body: &impl Serialize) -> Result<()> {
        self.request::<Json>(Method::PATCH, path.into(), body).await.map(drop)
    }

    /// Sends a DELETE request, and ignores the reply's body.
    pub async fn delete(self, path: impl Into<RestPath>) -> Result<()> {
        self.request::<Json>(Method::DELETE, path.into(), &()).await.map(drop)
    }

    /// Sends a DELETE request whose reply has a body, such as the id of its task.
    pub async fn delete_for<T: DeserializeOwned>(self, path: impl Into<RestPath>) -> Result<T> {
        self.request(Method::DELETE, path.into(), &()).await
    }

    /// The name and value of the header that authenticates a content library upload.
    pub async fn session_header(self) -> Result<(&'static str, Secret)> {
        self.0.require_writable("an upload")?;
        Ok((SESSION_HEADER, self.session().await?.token().into()))
    }

    async fn request<T: DeserializeOwned>(
        self,
        method: Method,
        path: RestPath,
        body: &impl Serialize,
    ) -> Result<T> {
        decode(&self.exchange(method, path, serde_json::to_value(body)).await?)
    }

    fn exchange(
        self,
        method: Method,
        path: RestPath,
        body: serde_json::Result<Json>,
    ) -> BoxFuture<'a, Result<Json>> {
        async move {
            let body = body.map_err(|error| Error::BadRequest(error.to_string()))?;
            let http = self.0.transport()?;
            let url = path.url(&http.base)?;
            if !path.read_only || !matches!(method, Method::GET | Method::POST) {
                self.0.require_writable(&label(&method, url.path()).method)?;
            }
            let effect = if path.read_only { Effect::Idempotent } else { Effect::Write };
            let mut retry = self.0.retry(label(&method, url.path()), effect);
            loop {
                let session = self.session().await?;
                let request =
                    http.client.request(method.clone(), url.clone()).header(ACCEPT, "application/json");
                let request = request.header(SESSION_HEADER, session.token());
                let request = if body.is_null() { request } else { request.json(&body) };
                match self.send("Rest", &method, url.path(), request, path.held).await {
                    Err(error) => {
                        if error.is_session_expired() {
                            self.0.0.rest.slot.expire(&session);
                        }
                        retry.after(error).await?;
                    }
                    reply => return reply,
                }
            }
        }
        .boxed()
    }

    /// Sends a request once. `log_name` names its file in the debug log.
    async fn send(
        self,
        log_name: &str,
        method: &Method,
        path: &str,
        request: RequestBuilder,
        held: Option<Duration>,
    ) -> Result<Json> {
        let (http, started) = (self.0.transport()?, Instant::now());
        let response = match held {
            Some(held) => http.send_long_poll(log_name, request, held).await,
            None => http.send(log_name, request).await,
        };
        let result = response.and_then(|response| self.decode(path, &response));
        label(method, path).trace(started, &result);
        result
    }

    fn decode(self, path: &str, &Response { status, ref body, .. }: &Response) -> Result<Json> {
        let json = if body.trim().is_empty() { Ok(Json::Null) } else { serde_json::from_str::<Json>(body) };
        if (200..300).contains(&status) {
            let mut json = json.map_err(|_| Error::BadReply("it is not JSON".to_owned()))?;
            if path.starts_with("/rest/")
                && let Some(value) = json.get_mut("value")
            {
                return Ok(value.take());
            }
            return Ok(json);
        }
        let json = json.unwrap_or_default();
        match (status, error_kind(&json)) {
            // vCenter's REST endpoint is itself a gateway, so these statuses mean the same with any body.
            (429 | 502..=504, _) | (404 | 500.., None) => Err(self.0.transport()?.status_error(status)),
            (_, kind) => Err(rest_error(path, status, kind.unwrap_or_default(), &json)),
        }
    }

    fn session(self) -> BoxFuture<'a, Result<Session>> {
        async move {
            if self.0.0.closed.is_cancelled() {
                return Err(Error::Closed);
            }
            let vim = self.0.clone();
            self.0
                .0
                .rest
                .slot
                .get(|| async move { vim.0.rest.load_or(vim.rest().log_in()).await }.boxed())
                .await
        }
        .boxed()
    }

    async fn log_in(self) -> Result<Secret> {
        // The SOAP login comes first, so that a wrong password is tried once and not once for each protocol.
        self.0.session().await?;
        if !self.0.is_vcenter().await? {
            let message =
                "standalone ESXi has no REST API, which this needs: set `vsphereServer` to a vCenter";
            return Err(Error::Unsupported(message.to_owned()));
        }
        let (http, settings) = (self.0.transport()?, self.0.settings());
        settings.require_credentials(true)?;
        for path in SESSION_PATHS {
            let mut retry = self.0.retry(label(&Method::POST, path), Effect::Idempotent);
            loop {
                let request = http.client.post(http.url(path)).header("vmware-use-header-authn", "true");
                let request = request.basic_auth(&settings.user, Some(settings.password.expose()));
                match self.send("RestLogin", &Method::POST, path, request, None).await {
                    Ok(Json::String(token)) => return Ok(token.into()),
                    Ok(_) => return Err(Error::BadReply("it has no session id".to_owned())),
                    Err(Error::Rest { status: 401, .. }) => return Err(self.0.login_rejected()),
                    Err(Error::Rest { status: 404, .. } | Error::Http { status: 404, .. }) => break,
                    Err(error) => retry.after(error).await?,
                }
            }
        }
        Err(http.status_error(404))
    }

    pub(crate) async fn logout(self) -> Result<()> {
        let Some(session) = self.0.0.rest.session_to_end().await else { return Ok(()) };
        let http = self.0.transport()?;
        for path in SESSION_PATHS {
            let mut retry = self.0.retry(label(&Method::DELETE, path), Effect::Idempotent);
            loop {
                let request = http.client.delete(http.url(path)).header(SESSION_HEADER, session.token());
                match self.send("RestLogout", &Method::DELETE, path, request, None).await {
                    Err(Error::Rest { status: 404, .. } | Error::Http { status: 404, .. }) => break,
                    Err(error) if !error.is_session_expired() && !retry.has_made_min_retries() => {
                        retry.after(error).await?
                    }
                    done => return done.map(drop),
                }
            }
        }
        Ok(())
    }
}

fn label(method: &Method, path: &str) -> RequestLabel {
    RequestLabel::new(format!("{method} {path}"))
}

/// The type of vSphere's own error in lower case, or `None` if the body is not such an error.
/// `/api` sends `{error_type, messages}`, and `/rest` sends `{type, value: {messages}}`.
fn error_kind(json: &Json) -> Option<String> {
    let older = || json["type"].as_str()?.strip_prefix("com.vmware.")?.rsplit('.').next();
    json["error_type"].as_str().or_else(older).map(str::to_ascii_lowercase)
}

fn rest_error(path: &str, status: u16, kind: String, json: &Json) -> Error {
    let messages = json["messages"].as_array().or_else(|| json["value"]["messages"].as_array());
    let messages: Vec<_> =
        messages.into_iter().flatten().filter_map(|entry| entry["default_message"].as_str()).collect();
    let detail = if messages.is_empty() { kind.replace('_', " ") } else { messages.join(" ") };
    let sentence = detail.trim_end_matches('.');
    let message = if status == 403 {
        format!("the vSphere user lacks a privilege for {path} ({detail}): grant it through a role")
    } else if sentence.is_empty() {
        format!("vCenter refused the request for {path}")
    } else {
        format!("vCenter refused the request for {path}: {sentence}")
    };
    Error::Rest { status, kind, message }
}
