//! Users and groups of vCenter's single sign-on domain.

pub mod group;
pub mod user;

use vim::sso::Principal;

use crate::prelude::*;

/// A name in `domain`, or else in the local one.
async fn principal(cx: &Cx, name: &str, domain: Option<&str>) -> Result<Principal> {
    let local = cx.vim().sso().local_domain().await?;
    Ok(Principal { name: name.to_owned(), domain: domain.unwrap_or(local).to_owned() })
}

/// An id is `NAME@DOMAIN`. Import also takes a bare name.
async fn from_id(cx: &Cx, id: &str) -> Result<Principal> {
    let (name, domain) = id.rsplit_once('@').map_or((id, None), |(name, domain)| (name, Some(domain)));
    principal(cx, name, domain).await
}

/// Changes name no domain, so one meant for another domain would hit a local namesake.
async fn local_name(cx: &Cx, id: &str) -> Result<String> {
    let (Principal { name, domain }, local) = (from_id(cx, id).await?, cx.vim().sso().local_domain().await?);
    ensure!(
        domain.eq_ignore_ascii_case(local),
        "domain: {id} is not in {local}, so only its own identity provider can change it; look it up with \
         getSsoUser or getSsoGroup instead"
    );
    Ok(name)
}

fn valid_name(name: &str) -> Result<(), String> {
    let fits = !name.is_empty() && !name.contains(['@', '\\']);
    fits.then_some(()).ok_or_else(|| "must be a name without a domain, such as alice".to_owned())
}
