//! Finds the single sign-on domain, and trades the user's password for a token and the token for a session.

use super::message::{Message, Reply, Service, leaf, parent, xml_of};
use crate::connection::{Session, SessionSlot};
use crate::model::{MoRef, Timestamp};
use crate::{Error, Result, Secret, Vim};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use quick_xml::Reader;
use quick_xml::events::Event;
use reqwest::header::SET_COOKIE;
use std::time::Duration;
use tokio::sync::OnceCell;

pub(super) const ADMIN: Service = Service { namespace: "urn:sso", action: "urn:sso/version2" };
const LOOKUP: Service = Service { namespace: "urn:lookup", action: "urn:lookup/2.0" };
const LOOKUP_PATH: &str = "/lookupservice/sdk";
const ADMIN_PATH: &str = "/sso-adminserver/sdk/";
const TRUST: &str = "http://docs.oasis-open.org/ws-sx/ws-trust/200512";
const SECURITY: &str = "http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss-wssecurity";
const TOKEN_LIFETIME: Duration = Duration::from_mins(5);

#[derive(Default)]
pub(crate) struct State {
    endpoint: OnceCell<Endpoint>,
    pub(super) slot: SessionSlot,
}

pub(super) struct Endpoint {
    pub domain: String,
    pub path: String,
    sessions: MoRef,
    pub discovery: MoRef,
    pub management: MoRef,
}

pub(super) fn endpoint(vim: &Vim) -> BoxFuture<'_, Result<&Endpoint>> {
    async move {
        if !vim.is_vcenter().await? {
            let message = "standalone ESXi has no single sign-on: set `vsphereServer` to a vCenter";
            return Err(Error::Unsupported(message.to_owned()));
        }
        let discover = || async {
            let domain = local_domain(vim).await?;
            let path = format!("{ADMIN_PATH}{domain}");
            let instance = MoRef::new("SsoAdminServiceInstance", "SsoAdminServiceInstance");
            let content = ADMIN
                .call(&path, "SsoAdminServiceInstance", &instance, &[])?
                .send_with_retries(vim)
                .await?
                .content;
            Ok(Endpoint {
                domain,
                path,
                sessions: content.moref_at(&["returnval", "sessionManager"])?,
                discovery: content.moref_at(&["returnval", "principalDiscoveryService"])?,
                management: content.moref_at(&["returnval", "principalManagementService"])?,
            })
        };
        vim.0.sso.endpoint.get_or_try_init(discover).await
    }
    .boxed()
}

/// The lookup service lists each linked vCenter's admin service, and every such URL ends in the domain.
async fn local_domain(vim: &Vim) -> Result<String> {
    let instance = MoRef::new("LookupServiceInstance", "ServiceInstance");
    let content = LOOKUP
        .call(LOOKUP_PATH, "RetrieveServiceContent", &instance, &[])?
        .send_with_retries(vim)
        .await?
        .content;
    let registry = content.moref_at(&["returnval", "serviceRegistration"])?;
    let filter = [
        parent("serviceType", [leaf("product", "com.vmware.cis"), leaf("type", "cs.identity")]),
        parent("endpointType", [leaf("protocol", "vmomi"), leaf("type", "com.vmware.cis.cs.identity.admin")]),
    ];
    let list = LOOKUP.call(LOOKUP_PATH, "List", &registry, &[parent("filterCriteria", filter)])?;
    let services = list.send_with_retries(vim).await?.content;
    let domain = (services.all("returnval").flat_map(|service| service.all("serviceEndpoints")))
        .find_map(|endpoint| Some(endpoint.at(&["url"])?.text.split_once(ADMIN_PATH)?.1.to_owned()));
    domain.ok_or_else(|| Error::BadReply("it names no single sign-on domain".to_owned()))
}

/// The current session, after a login if there is none. Its token is the value of the `Cookie` header.
pub(super) fn session(vim: &Vim) -> BoxFuture<'_, Result<Session>> {
    async move {
        if vim.0.closed.is_cancelled() {
            return Err(Error::Closed);
        }
        vim.0.sso.slot.get(|| log_in(vim.clone()).boxed()).await
    }
    .boxed()
}

async fn log_in(vim: Vim) -> Result<Secret> {
    let endpoint = endpoint(&vim).await?;
    // This uses the server's clock, because the server refuses messages that seem stale or early.
    let now = vim.current_time().await?;
    let (user, password) = (&vim.settings().user, vim.settings().password.expose());
    let token =
        assertion(&token_request(user, password, &endpoint.domain, now)?.send_with_retries(&vim).await?)?;
    let login = ADMIN.call(&endpoint.path, "Login", &endpoint.sessions, &[])?;
    let reply = Message { header: security_header(now, &token), ..login }.send_with_retries(&vim).await?;
    let cookies = reply.response.headers.get_all(SET_COOKIE).iter();
    let pairs: Vec<&str> = cookies.filter_map(|cookie| cookie.to_str().ok()?.split(';').next()).collect();
    if pairs.is_empty() {
        return Err(Error::BadReply("it sets no session cookie".to_owned()));
    }
    Ok(pairs.join("; ").into())
}

pub(crate) async fn logout(vim: &Vim) -> Result<()> {
    let state = &vim.0.sso;
    let (Some(session), Some(endpoint)) = (state.slot.current().await, state.endpoint.get()) else {
        return Ok(());
    };
    state.slot.expire(&session);
    ADMIN.call(&endpoint.path, "Logout", &endpoint.sessions, &[])?.send(vim, session.token()).await.map(drop)
}

fn validity(now: Timestamp) -> String {
    let [created, expires] = [now, now + TOKEN_LIFETIME].map(|time| time.format("%Y-%m-%dT%H:%M:%S%.3fZ"));
    format!("<wsu:Created>{created}</wsu:Created><wsu:Expires>{expires}</wsu:Expires>")
}

fn security_header(now: Timestamp, proof: &str) -> String {
    format!(
        "<wsse:Security xmlns:wsse=\"{SECURITY}-secext-1.0.xsd\" xmlns:wsu=\"{SECURITY}-utility-1.0.xsd\">\
         <wsu:Timestamp wsu:Id=\"_timestamp\">{}</wsu:Timestamp>{proof}</wsse:Security>",
        validity(now)
    )
}

/// Asks for a bearer token, which needs no signature.
pub(super) fn token_request(user: &str, password: &str, domain: &str, now: Timestamp) -> Result<Message> {
    let credentials = [leaf("wsse:Username", user), leaf("wsse:Password", password)];
    Ok(Message {
        method: "RequestSecurityToken",
        path: format!("/sts/STSService/{domain}"),
        action: "http://docs.oasis-open.org/ws-sx/ws-trust/200512/RST/Issue",
        header: security_header(now, &xml_of(&[parent("wsse:UsernameToken", credentials)])?),
        body: format!(
            "<RequestSecurityToken xmlns=\"{TRUST}\" xmlns:wsu=\"{SECURITY}-utility-1.0.xsd\">\
             <TokenType>urn:oasis:names:tc:SAML:2.0:assertion</TokenType><RequestType>{TRUST}/Issue</RequestType>\
             <Lifetime>{}</Lifetime><Renewing Allow=\"false\" OK=\"false\"/><KeyType>{TRUST}/Bearer</KeyType>\
             <SignatureAlgorithm>http://www.w3.org/2001/04/xmldsig-more#rsa-sha256</SignatureAlgorithm>\
             </RequestSecurityToken>",
            validity(now)
        ),
    })
}

/// The token is signed, so it is passed on byte for byte.
fn assertion(reply: &Reply) -> Result<String> {
    let (xml, missing) = (&reply.response.body, || Error::BadReply("it holds no token".to_owned()));
    let mut reader = Reader::from_str(xml);
    loop {
        match reader.read_event().map_err(|_| missing())? {
            Event::Start(tag) if tag.local_name().into_inner() == "RequestedSecurityToken" => {
                let span = reader.read_to_end(tag.name()).map_err(|_| missing())?;
                return xml
                    .get(span.start as usize..span.end as usize)
                    .map(str::to_owned)
                    .ok_or_else(missing);
            }
            Event::Eof => return Err(missing()),
            _ => {}
        }
    }
}
