//! The client, and its SOAP calls.

use crate::connection::{Effect, Http, RequestLabel, Response, Retry, Session, SessionFile, SessionSlot};
use crate::model::{ApiVersion, Method, MoRef, Object, Reply, Service, Signature, Value};
use crate::settings::folder_or_default;
use crate::soap::{Header, decode_reply, encode_request};
use crate::types::{AboutInfo, PbmRetrieveServiceContent, PbmServiceInstanceContent, ServiceContent};
use crate::{Error, Result, Settings, pacing, read, read_only, task, watch};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use reqwest::header::{CONTENT_TYPE, COOKIE, HeaderMap};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

pub(crate) const SESSION_COOKIE: &str = "vmware_soap_session";

/// A connection to one vCenter or ESXi host. Clones share everything.
#[derive(Clone)]
pub struct Vim(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub settings: Settings,
    pub http: OnceLock<Result<Http>>,
    pub server: OnceLock<Server>,
    pbm: OnceCell<PbmServiceInstanceContent>,
    pub soap: SessionStore,
    pub rest: SessionStore,
    pub sso: crate::sso::State,
    pub reads: read::Queue,
    pub unknown_types: Mutex<read::UnknownTypes>,
    pub pacer: pacing::Pacer,
    pub tasks: task::StartedTasks,
    pub watches: watch::Registry,
    pub closed: CancellationToken,
}

/// What the server said about itself.
pub(crate) struct Server {
    pub content: ServiceContent,
    pub about: AboutInfo,
    pub version: ApiVersion,
    /// The version as the server spells it.
    pub version_id: String,
}

impl Server {
    pub fn is_vcenter(&self) -> bool {
        self.about.api_type() == Some("VirtualCenter")
    }
}

/// The session of one protocol.
pub(crate) struct SessionStore {
    pub slot: SessionSlot,
    pub file: Option<SessionFile>,
}

/// How to send one SOAP request.
#[derive(Clone, Copy, Default)]
pub(crate) struct Delivery<'a> {
    pub session: Option<&'a Session>,
    pub operation_id: Option<&'a str>,
    /// How long the server may hold a long poll, in addition to the API timeout.
    pub held: Option<Duration>,
}

impl<'a> Delivery<'a> {
    pub fn within(session: &'a Session) -> Self {
        Self { session: Some(session), ..Self::default() }
    }
}

impl Vim {
    /// Touches neither the network nor the disk. Faulty settings are reported on first use.
    pub fn new(settings: Settings) -> Self {
        let account = |chosen: &Option<_>, default, protocol| {
            let folder = || folder_or_default(chosen.as_ref(), default);
            let file = || SessionFile::new(folder(), &settings.user, &settings.server, protocol);
            SessionStore { slot: SessionSlot::default(), file: settings.persist_session.then(file) }
        };
        Self(Arc::new(Shared {
            http: OnceLock::new(),
            server: OnceLock::new(),
            pbm: OnceCell::new(),
            soap: account(&settings.vim_session_path, "sessions", "soap"),
            rest: account(&settings.rest_session_path, "rest_sessions", "rest"),
            sso: crate::sso::State::default(),
            reads: read::Queue::default(),
            unknown_types: Mutex::default(),
            pacer: pacing::Pacer::default(),
            tasks: task::StartedTasks::default(),
            watches: watch::Registry::default(),
            closed: CancellationToken::new(),
            settings,
        }))
    }

    /// The settings that the client was made with.
    pub fn settings(&self) -> &Settings {
        &self.0.settings
    }

    /// Says that an operation has begun which will use this client. While more keep coming, shared requests wait for them.
    pub fn note_operation(&self) {
        self.0.pacer.note_operation();
    }

    pub(crate) async fn pace(&self) {
        self.0.pacer.pace(|| self.0.watches.len() + self.0.reads.len()).await;
    }

    /// The references to the server's managers.
    pub async fn content(&self) -> Result<&ServiceContent> {
        Ok(&self.server().await?.content)
    }

    /// One of the server's singletons: `vim.manager(ServiceContent::file_manager)`.
    pub async fn manager(&self, pick: fn(&ServiceContent) -> Option<&MoRef>) -> Result<&MoRef> {
        let server = self.server().await?;
        pick(&server.content).ok_or_else(|| {
            let product = server.about.full_name().unwrap_or("this server");
            Error::Unsupported(format!(
                "{product} lacks a service that this needs: set `vsphereServer` to a vCenter"
            ))
        })
    }

    /// The storage policy service's singletons. Its methods go through [`Vim::call`] like any others.
    pub async fn pbm(&self) -> Result<&PbmServiceInstanceContent> {
        if !self.is_vcenter().await? {
            let message = "standalone ESXi has no storage policies: set `vsphereServer` to a vCenter";
            return Err(Error::Unsupported(message.to_owned()));
        }
        let instance = MoRef::new("PbmServiceInstance", "ServiceInstance");
        self.0.pbm.get_or_try_init(|| self.call(PbmRetrieveServiceContent::new(&instance))).await
    }

    /// The server's product name, version and identity.
    pub async fn about(&self) -> Result<&AboutInfo> {
        Ok(&self.server().await?.about)
    }

    /// Whether the server is a vCenter, as opposed to a standalone ESXi host.
    pub async fn is_vcenter(&self) -> Result<bool> {
        Ok(self.server().await?.is_vcenter())
    }

    /// The negotiated version.
    pub async fn api_version(&self) -> Result<ApiVersion> {
        Ok(self.server().await?.version)
    }

    /// Whether the negotiated version is this one or a later one.
    pub async fn api_at_least(&self, major: u8, minor: u8, update: u8) -> Result<bool> {
        Ok(self.api_version().await? >= ApiVersion::new(major, minor, update, 0))
    }

    /// Calls a method, on whichever endpoint serves it. For one that starts a task, see [`Vim::run`].
    ///
    /// Transient failures are retried. A write whose reply is lost ends in [`Error::OutcomeUnknown`].
    pub async fn call<M: Method>(&self, method: M) -> Result<M::Output> {
        let call = method.into_object();
        typed(M::TYPE.name(), self.invoke(&call, effect_of(&call)).await?)
    }

    /// The future is boxed, so that callers neither embed nor compile its state machine.
    pub(crate) fn invoke<'a>(
        &'a self,
        call: &'a Object,
        effect: Effect,
    ) -> BoxFuture<'a, Result<Option<Value>>> {
        async move {
            let mut retry = self.retry(RequestLabel::of(call), effect);
            loop {
                let session = self.session().await?;
                match self.send(call, Delivery::within(&session)).await {
                    Err(error) => retry.after(error).await?,
                    reply => return reply,
                }
            }
        }
        .boxed()
    }

    /// Calls a method exactly once.
    pub(crate) async fn call_once<M: Method>(&self, method: M, delivery: Delivery<'_>) -> Result<M::Output> {
        typed(M::TYPE.name(), self.send(M::peel_ref(&method), delivery).await?)
    }

    pub(crate) async fn send(&self, call: &Object, delivery: Delivery<'_>) -> Result<Option<Value>> {
        let result = self.exchange(call, delivery).await.map(|(value, _)| value);
        if let (Err(error), Some(session)) = (&result, delivery.session)
            && error.is_session_expired()
        {
            self.0.soap.slot.expire(session);
        }
        result
    }

    /// Sends a call once, and returns its result with the reply's headers.
    pub(crate) fn exchange<'a>(
        &'a self,
        call: &'a Object,
        delivery: Delivery<'a>,
    ) -> BoxFuture<'a, Result<(Option<Value>, HeaderMap)>> {
        async move {
            let started = Instant::now();
            let response = self.post(call, delivery).await;
            let result = response.and_then(|response| Ok((self.decode(call, &response)?, response.headers)));
            RequestLabel::of(call).trace(started, &result);
            result
        }
        .boxed()
    }

    async fn post(&self, call: &Object, delivery: Delivery<'_>) -> Result<Response> {
        let (http, signature) = (self.transport()?, signature(call)?);
        if !read_only::is_harmless(call.ty.name(), signature.writes) {
            self.require_writable(call.ty.name())?;
        }
        let (version, version_id) = match self.0.server.get() {
            Some(server) => (server.version, server.version_id.as_str()),
            None => (ApiVersion::OLDEST, "7.0.0.0"),
        };
        let token = delivery.session.map(Session::token);
        let session_cookie =
            if signature.service == Service::Vim { None } else { token.map(|token| token.trim_matches('"')) };
        let header = Header { session_cookie, operation_id: delivery.operation_id };
        let mut request = (http.client.post(http.url(signature.service.path())))
            .header(CONTENT_TYPE, "text/xml; charset=utf-8")
            .header("SOAPAction", signature.service.action(version, version_id))
            .body(encode_request(call, signature, version.max(ApiVersion::OLDEST), &header)?);
        if let Some(token) = token {
            request = request.header(COOKIE, format!("{SESSION_COOKIE}={token}"));
        }
        match delivery.held {
            Some(held) => http.send_long_poll(call.ty.name(), request, held).await,
            None => {
                let _in_flight = self.0.pacer.note_request();
                http.send(call.ty.name(), request).await
            }
        }
    }

    fn decode(&self, call: &Object, response: &Response) -> Result<Option<Value>> {
        match (response.status, decode_reply(&response.body, &signature(call)?.result)) {
            (200, result) | (_, result @ Err(Error::Fault(_))) => result,
            (status, _) => Err(self.transport()?.status_error(status)),
        }
    }

    pub(crate) fn transport(&self) -> Result<&Http> {
        self.0.http.get_or_init(|| Http::new(&self.0.settings)).as_ref().map_err(Clone::clone)
    }

    pub(crate) fn retry(&self, label: RequestLabel, effect: Effect) -> Retry {
        Retry::new(label, effect, self.0.settings.api_timeout)
    }
}

impl std::fmt::Debug for Vim {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Vim").finish_non_exhaustive()
    }
}

fn signature(call: &Object) -> Result<&'static Signature> {
    call.ty.signature().ok_or_else(|| Error::BadRequest(format!("{} is not a method", call.ty.name())))
}

pub(crate) fn effect_of(call: &Object) -> Effect {
    if call.ty.signature().is_none_or(|signature| signature.writes) {
        Effect::Write
    } else {
        Effect::Idempotent
    }
}

pub(crate) fn typed<T: Reply>(method: &str, value: Option<Value>) -> Result<T> {
    T::from_reply(value).ok_or_else(|| Error::BadReply(format!("it lacks the result of {method}")))
}
