//! Which hosts this machine can reach. Images and VMware Tools' files go straight to a host, not through vCenter.

use futures_util::{StreamExt, stream};

use super::findings::{Findings, Level};
use crate::prelude::*;

/// A host behind a firewall takes the whole connection timeout.
const HOSTS_AT_ONCE: usize = 64;

pub async fn check(vim: &Vim, findings: &Findings<'_>) -> Result<()> {
    findings.heading("Hosts, for uploads");
    if !vim.is_vcenter().await? {
        findings.public(Level::Ok, "uploads go to the server itself");
        return Ok(());
    }
    let hosts = vim.hosts().await?;
    if hosts.is_empty() {
        findings.public(Level::Note, "the account sees no host");
    }
    let mut verdicts = stream::iter(&hosts).map(|host| verdict(vim, host)).buffered(HOSTS_AT_ONCE);
    for (number, host) in (1..).zip(&hosts) {
        findings.progress(&format!("Reaching host {number} of {}", hosts.len()));
        let Some((level, verdict, cause)) = verdicts.next().await else { break };
        let cause = cause.map(|cause| format!(" ({cause})")).unwrap_or_default();
        findings.add(level, &format!("{} {verdict}{cause}", host.name), &format!("host {number} {verdict}"));
    }
    Ok(())
}

/// Clones need no host, so none of this is a problem.
async fn verdict(vim: &Vim, host: &vim::HostAddress) -> (Level, &'static str, Option<String>) {
    if !host.is_connected {
        return (Level::Note, "is not connected to vCenter", None);
    }
    match vim.host_certificate(host).await {
        Ok(Some(shown)) if !shown.is_accepted => {
            let cause =
                format!("{}; its thumbprint is {}", shown.doubt.unwrap_or_default(), shown.thumbprint);
            (Level::Note, "is reachable, but its certificate is not trusted", Some(cause))
        }
        Ok(_) => (Level::Ok, "is reachable", None),
        Err(error) => {
            let cause = match error {
                vim::Error::Unreachable { cause, .. } => cause,
                other => other.summary(),
            };
            (
                Level::Note,
                "cannot be reached, so it can take no OVA and no file for VMware Tools",
                Some(cause),
            )
        }
    }
}
