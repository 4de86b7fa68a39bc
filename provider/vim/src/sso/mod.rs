//! vCenter's single sign-on directory of users and groups. It has a session of its own, opened on first use.

mod login;
mod message;

pub(crate) use login::{State, logout};

use crate::connection::{Effect, RequestLabel};
use crate::model::Element;
use crate::{Error, Result, Vim};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use message::{leaf, parent};

/// A user or a group.
#[derive(Clone, Debug, PartialEq)]
pub struct Principal {
    /// The name, without the domain.
    pub name: String,
    /// The domain, such as `vsphere.local`.
    pub domain: String,
}

impl Principal {
    fn element(&self, name: &str) -> Element {
        parent(name, [leaf("name", &self.name), leaf("domain", &self.domain)])
    }

    fn of(found: &Element) -> Result<Self> {
        let part = |name| Ok::<_, Error>(found.require(&["id", name])?.text.clone());
        Ok(Self { name: part("name")?, domain: part("domain")? })
    }
}

impl std::fmt::Display for Principal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}@{}", self.name, self.domain)
    }
}

/// What the directory knows about a user. A field that is not set is empty.
#[derive(Clone, Debug, PartialEq)]
pub struct PersonDetails {
    /// The description.
    pub description: String,
    /// The email address.
    pub email_address: String,
    /// The first name.
    pub first_name: String,
    /// The last name.
    pub last_name: String,
}

const PERSON_FIELDS: [&str; 4] = ["description", "emailAddress", "firstName", "lastName"];

impl PersonDetails {
    fn element(&self) -> Element {
        let values = [&self.description, &self.email_address, &self.first_name, &self.last_name];
        details("userDetails", PERSON_FIELDS.into_iter().zip(values.map(String::as_str)))
    }
}

/// Details are replaced as a whole, so leaving one out clears it.
fn details<'a>(name: &str, fields: impl IntoIterator<Item = (&'a str, &'a str)>) -> Element {
    parent(name, fields.into_iter().filter(|(_, text)| !text.is_empty()).map(|(name, text)| leaf(name, text)))
}

/// What a member of a group is.
#[derive(Clone, Copy, PartialEq)]
pub enum MemberKind {
    /// A person's account.
    User,
    /// A nested group.
    Group,
}

/// The single sign-on client. Changes name their subject without a domain, and always act in the local one.
#[derive(Clone, Copy)]
pub struct Sso<'a>(&'a Vim);

impl Vim {
    /// The single sign-on client of this connection.
    pub fn sso(&self) -> Sso<'_> {
        Sso(self)
    }
}

impl<'a> Sso<'a> {
    /// The domain that vCenter keeps itself, usually `vsphere.local`.
    pub async fn local_domain(self) -> Result<&'a str> {
        Ok(&login::endpoint(self.0).await?.domain)
    }

    /// The user and their details, or `None` if there is no such user.
    pub async fn find_user(self, user: &Principal) -> Result<Option<(Principal, PersonDetails)>> {
        let reply = self.query("FindPersonUser", vec![user.element("userId")]).await?;
        let Some(found) = reply.at(&["returnval"]) else { return Ok(None) };
        let [description, email_address, first_name, last_name] =
            PERSON_FIELDS.map(|field| found.text_at(&["details", field]));
        Ok(Some((Principal::of(found)?, PersonDetails { description, email_address, first_name, last_name })))
    }

    /// Creates a user.
    pub async fn create_user(self, name: &str, details: &PersonDetails, password: &str) -> Result<()> {
        let arguments = vec![leaf("userName", name), details.element(), leaf("password", password)];
        self.change("CreateLocalPersonUser", arguments).await
    }

    /// Replaces a user's details.
    pub async fn describe_user(self, name: &str, details: &PersonDetails) -> Result<()> {
        self.change("UpdateLocalPersonUserDetails", vec![leaf("userName", name), details.element()]).await
    }

    /// Sets a user's password.
    pub async fn reset_password(self, name: &str, password: &str) -> Result<()> {
        self.change(
            "ResetLocalPersonUserPassword",
            vec![leaf("userName", name), leaf("newPassword", password)],
        )
        .await
    }

    /// Logs in as the user, once and without retries: each failure counts toward the account's lockout.
    pub async fn has_password(self, user: &Principal, password: &str) -> Result<bool> {
        let (domain, now) = (self.local_domain().await?, self.0.current_time().await?);
        match login::token_request(&user.to_string(), password, domain, now)?.send(self.0, "").await {
            Err(Error::Login { .. }) => Ok(false),
            reply => reply.map(|_| true),
        }
    }

    /// The group and its description.
    pub async fn find_group(self, group: &Principal) -> Result<Option<(Principal, String)>> {
        let reply = self.query("FindGroup", vec![group.element("groupId")]).await?;
        let Some(found) = reply.at(&["returnval"]) else { return Ok(None) };
        Ok(Some((Principal::of(found)?, found.text_at(&["details", "description"]))))
    }

    /// Creates a group.
    pub async fn create_group(self, name: &str, description: &str) -> Result<()> {
        let details = details("groupDetails", [("description", description)]);
        self.change("CreateLocalGroup", vec![leaf("groupName", name), details]).await
    }

    /// Replaces a group's description.
    pub async fn describe_group(self, name: &str, description: &str) -> Result<()> {
        let details = details("groupDetails", [("description", description)]);
        self.change("UpdateLocalGroupDetails", vec![leaf("groupName", name), details]).await
    }

    /// The direct members of one kind.
    pub async fn members(self, group: &Principal, kind: MemberKind) -> Result<Vec<Principal>> {
        let method = if kind == MemberKind::User { "FindUsersInGroup" } else { "FindGroupsInGroup" };
        let arguments =
            vec![group.element("groupId"), leaf("searchString", ""), leaf("limit", &i32::MAX.to_string())];
        self.query(method, arguments).await?.all("returnval").map(Principal::of).collect()
    }

    /// The people or the groups of the local domain.
    pub async fn local_principals(self, kind: MemberKind) -> Result<Vec<Principal>> {
        let method = if kind == MemberKind::User { "FindPersonUsers" } else { "FindGroups" };
        let criteria =
            parent("criteria", [leaf("searchString", ""), leaf("domain", self.local_domain().await?)]);
        let arguments = vec![criteria, leaf("limit", &i32::MAX.to_string())];
        self.query(method, arguments).await?.all("returnval").map(Principal::of).collect()
    }

    /// Adds a member to a group. The server ignores a member that it does not know, without a fault.
    pub async fn add_member(self, group: &str, kind: MemberKind, member: &Principal) -> Result<()> {
        let (method, list) = match kind {
            MemberKind::User => ("AddUsersToLocalGroup", "userIds"),
            MemberKind::Group => ("AddGroupsToLocalGroup", "groupIds"),
        };
        self.change(method, vec![member.element(list), leaf("groupName", group)]).await
    }

    /// Removes a user or a group from a group.
    pub async fn remove_member(self, group: &str, member: &Principal) -> Result<()> {
        let arguments = vec![member.element("principalsIds"), leaf("groupName", group)];
        self.change("RemovePrincipalsFromLocalGroup", arguments).await
    }

    /// Deletes a user or a group.
    pub async fn delete(self, name: &str) -> Result<()> {
        self.change("DeleteLocalPrincipal", vec![leaf("principalName", name)]).await
    }

    async fn query(self, method: &'static str, arguments: Vec<Element>) -> Result<Element> {
        self.call(method, arguments, Effect::Idempotent).await
    }

    async fn change(self, method: &'static str, arguments: Vec<Element>) -> Result<()> {
        self.0.require_writable(method)?;
        self.call(method, arguments, Effect::Write).await.map(drop)
    }

    fn call(
        self,
        method: &'static str,
        arguments: Vec<Element>,
        effect: Effect,
    ) -> BoxFuture<'a, Result<Element>> {
        let vim = self.0;
        async move {
            let endpoint = login::endpoint(vim).await?;
            let service = if effect == Effect::Write { &endpoint.management } else { &endpoint.discovery };
            let message = login::ADMIN.call(&endpoint.path, method, service, &arguments)?;
            let mut retry = vim.retry(RequestLabel::new(method), effect);
            loop {
                let session = login::session(vim).await?;
                match message.send(vim, session.token()).await {
                    Ok(reply) => return Ok(reply.content),
                    Err(error) => {
                        if error.is_session_expired() {
                            vim.0.sso.slot.expire(&session);
                        }
                        retry.after(error).await?;
                    }
                }
            }
        }
        .boxed()
    }
}
