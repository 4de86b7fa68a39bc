//! The SOAP session: version negotiation, login, keep-alive and logout.

use crate::client::{Delivery, SESSION_COOKIE, Server, SessionStore, Shared};
use crate::connection::{Effect, RequestLabel, Session};
use crate::model::{ApiVersion, MoRef, Timestamp};
use crate::types::{CurrentTime, InvalidLogin, Login, Logout, RetrieveServiceContent, ServiceContent};
use crate::{Error, Result, Secret, Vim};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use reqwest::header::SET_COOKIE;
use std::sync::{Arc, Weak};
use std::time::Duration;

/// Older than any supported server, but it is what govmomi's simulator calls itself.
const OLDEST_TOLERATED: ApiVersion = ApiVersion::new(6, 5, 0, 0);
/// Logging out must not hold up the exit of a process whose server is gone.
const LOGOUT_TIMEOUT: Duration = Duration::from_secs(5);

pub(crate) fn service_instance() -> MoRef {
    MoRef::new("ServiceInstance", "ServiceInstance")
}

impl Vim {
    /// The server's clock.
    pub async fn current_time(&self) -> Result<Timestamp> {
        self.call(CurrentTime::new(&service_instance())).await
    }

    /// Ends the sessions, unless they are persisted, and with them all use of this client.
    pub async fn logout(&self) {
        self.0.closed.cancel();
        let soap = async {
            self.0.watches.stopped().await;
            let session = self.0.soap.session_to_end().await.ok_or(Error::Closed)?;
            let manager = self.manager(ServiceContent::session_manager).await?;
            let mut retry = self.retry(RequestLabel::new("Logout"), Effect::Idempotent);
            loop {
                match self.call_once(Logout::new(manager), Delivery::within(&session)).await {
                    Err(error) if !error.is_session_expired() && !retry.has_made_min_retries() => {
                        retry.after(error).await?
                    }
                    done => return done,
                }
            }
        };
        // Nothing can be done about a failure: the sessions then end by idling.
        let _ = tokio::time::timeout(LOGOUT_TIMEOUT, async {
            tokio::join!(soap, self.rest().logout(), crate::sso::logout(self))
        })
        .await;
    }

    pub(crate) async fn server(&self) -> Result<&Server> {
        if self.0.server.get().is_none() {
            self.session().await?;
        }
        self.0.server.get().ok_or(Error::Closed)
    }

    /// The future is boxed, so that callers do not compile the login again.
    pub(crate) fn session(&self) -> BoxFuture<'_, Result<Session>> {
        async move {
            if self.0.closed.is_cancelled() {
                return Err(Error::Closed);
            }
            self.0.soap.slot.get(|| self.clone().open_session().boxed()).await
        }
        .boxed()
    }

    async fn open_session(self) -> Result<Secret> {
        if self.0.server.get().is_none() {
            let server = self.negotiate().await?;
            self.0.server.get_or_init(|| server);
            tokio::spawn(keep_alive(Arc::downgrade(&self.0), self.0.settings.keep_alive));
        }
        self.0.soap.load_or(self.log_in()).await
    }

    /// Asks in the oldest version what the newest is that both sides speak.
    async fn negotiate(&self) -> Result<Server> {
        let mut retry = self.retry(RequestLabel::new("RetrieveServiceContent"), Effect::Idempotent);
        let content = loop {
            match self.call_once(RetrieveServiceContent::new(&service_instance()), Delivery::default()).await
            {
                Ok(content) => break content,
                // A server that never answered is more likely misnamed than restarting.
                Err(error @ Error::Unreachable { .. }) if retry.has_made_min_retries() => return Err(error),
                Err(Error::BadReply(_)) => return Err(self.not_vsphere()),
                Err(error) => retry.after(error).await?,
            }
        };
        let about = content.about().cloned().ok_or_else(|| self.not_vsphere())?;
        let offered = about.api_version().unwrap_or_default();
        let (version, version_id) = match ApiVersion::parse(offered) {
            Some(version) if version > ApiVersion::NEWEST => {
                (ApiVersion::NEWEST, ApiVersion::NEWEST.to_string())
            }
            Some(version) if version >= OLDEST_TOLERATED => (version, offered.to_owned()),
            _ => {
                return Err(Error::Unsupported(format!(
                    "the server has vSphere {offered}: 7.0 or later is needed"
                )));
            }
        };
        Ok(Server { content, about, version, version_id })
    }

    fn not_vsphere(&self) -> Error {
        let server = self.transport().map_or("the server", |http| &http.server);
        Error::Settings(format!(
            "{server} does not answer like vCenter or ESXi: check the provider's `vsphereServer`"
        ))
    }

    async fn log_in(&self) -> Result<Secret> {
        let server @ Server { content, .. } = self.0.server.get().ok_or(Error::Closed)?;
        // A new host's root has an empty password.
        self.0.settings.require_credentials(server.is_vcenter())?;
        let login = Login::new(content.session_manager().ok_or_else(|| self.not_vsphere())?)
            .with_user_name(&self.0.settings.user)
            .with_password(self.0.settings.password.expose())
            // Device labels and messages are matched and shown in English.
            .with_locale("en_US");
        let mut retry = self.retry(RequestLabel::of(&login), Effect::Idempotent);
        let headers = loop {
            match self.exchange(&login, Delivery::default()).await {
                Ok((_, headers)) => break headers,
                Err(error) if error.is_fault::<InvalidLogin>() => return Err(self.login_rejected()),
                Err(error) => retry.after(error).await?,
            }
        };
        let cookies = headers.get_all(SET_COOKIE).iter().filter_map(|header| header.to_str().ok());
        let mut pairs = cookies.filter_map(|cookie| cookie.split(';').next()?.trim().split_once('='));
        let token = pairs.find(|(name, _)| *name == SESSION_COOKIE).map(|(_, token)| token.into());
        token.ok_or_else(|| Error::BadReply("it sets no session cookie".to_owned()))
    }

    pub(crate) fn login_rejected(&self) -> Error {
        let server = self.transport().map(|http| http.server.clone()).unwrap_or_default();
        Error::Login { server, user: self.0.settings.user.clone(), advice: self.0.settings.advice }
    }
}

impl SessionStore {
    /// The persisted token if there is one to try, or else that of a new login.
    pub(crate) async fn load_or(&self, login: impl Future<Output = Result<Secret>>) -> Result<Secret> {
        let Some(file) = &self.file else { return login.await };
        match file.load() {
            Some(token) => Ok(token),
            None => file.save(login).await,
        }
    }

    /// Takes the session for logging out, unless it is persisted for the next process.
    pub(crate) async fn session_to_end(&self) -> Option<Session> {
        let session = self.slot.current().await?;
        if self.file.is_some() {
            return None;
        }
        self.slot.expire(&session);
        Some(session)
    }
}

async fn keep_alive(client: Weak<Shared>, interval: Duration) {
    while !interval.is_zero() {
        tokio::time::sleep(interval).await;
        let Some(vim) = client.upgrade().map(Vim).filter(|vim| !vim.0.closed.is_cancelled()) else { return };
        if let Some(session) = vim.0.soap.slot.current().await {
            // A session that is lost all the same is renewed when it is next needed.
            let _ = vim.call_once(CurrentTime::new(&service_instance()), Delivery::within(&session)).await;
        }
    }
}
