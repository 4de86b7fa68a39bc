use super::datastore::{self, Datastore, datastore_ref};
use super::host::{HostStorage, hosts_of};
use crate::cluster::configuration::non_empty;
use crate::common::checks::{Holder, added};
use crate::prelude::*;

/// An NFS export, mounted on hosts as a datastore. Deleting it unmounts it from the program's hosts and
/// leaves its files on the server. It is never taken from a host that has a machine on it.
///
/// Import: by managed object id, or by inventory path, such as `/dc/datastore/isos`.
///
/// Evidence: only the lab's own additions.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NasDatastore {
    /// The hosts that mount it. Hosts that others add are left alone.
    #[schemars(transform = set().valid(ids::host))]
    host_system_ids: Vec<String>,
    /// The server's name or address. NFS 4.1 can have several.
    #[schemars(transform = replace().set().exclusive().ignore_case())]
    remote_hosts: Vec<String>,
    /// The path that the server exports.
    #[schemars(transform = replace().unique().normalized(trim_path))]
    remote_path: String,
    /// The protocol: `NFS` is version 3.
    #[schemars(transform = replace().default(NFS3).one_of(&[NFS3, "NFS41"]))]
    r#type: Option<String>,
    /// Whether hosts may write to it.
    #[schemars(transform = replace().default("readWrite").one_of(&["readOnly", "readWrite"]))]
    access_mode: Option<String>,
    /// How hosts prove who they are. Kerberos needs NFS 4.1.
    #[schemars(transform = replace().one_of(&[AUTH_SYS, "SEC_KRB5", "SEC_KRB5I"]))]
    security_type: Option<String>,
    /// Whether it is a protocol endpoint of virtual volumes.
    #[schemars(transform = output())]
    protocol_endpoint: Option<bool>,
    #[serde(flatten)]
    datastore: Datastore,
}

const NFS3: &str = "NFS";
const AUTH_SYS: &str = "AUTH_SYS";

fn trim_path(path: &str) -> String {
    path.trim_end_matches('/').to_owned()
}

fn volume(info: &api::DatastoreInfo) -> Option<&api::HostNasVolume> {
    info.downcast::<api::NasDatastoreInfo>()?.nas()
}

fn servers(volume: &api::HostNasVolume) -> Vec<String> {
    let all: Vec<String> = volume.remote_host_names().map(str::to_owned).collect();
    if all.is_empty() { non_empty(volume.remote_host()).into_iter().collect() } else { all }
}

impl NasDatastore {
    fn is_export_of(&self, info: &api::DatastoreInfo) -> bool {
        let is_ours =
            |server: &String| self.remote_hosts.iter().any(|ours| ours.eq_ignore_ascii_case(server));
        volume(info).is_some_and(|volume| {
            volume.remote_path().map(trim_path) == Some(trim_path(&self.remote_path))
                && servers(volume).iter().any(is_ours)
        })
    }

    async fn mount(&self, cx: &Cx, host: &HostStorage) -> Result<MoRef> {
        let spec = (api::HostNasVolumeSpec::new().with_local_path(&self.datastore.name))
            .with_remote_host(self.remote_hosts.first())
            .with_remote_host_names(&self.remote_hosts)
            .with_remote_path(&self.remote_path)
            .with_access_mode(&self.access_mode)
            .with_type(&self.r#type)
            .with_security_type(given(&self.security_type));
        let mount = api::CreateNasDatastore::new(&host.datastores).with_spec(spec);
        host.change(cx, &format!("mounting it on {}", host.id), mount, |info| self.is_export_of(info)).await
    }
}

/// Looks at all the hosts before it touches any.
async fn unmount(cx: &Cx, id: &str, host_ids: Vec<&String>) -> Result<()> {
    if host_ids.is_empty() {
        return Ok(());
    }
    let datastore = datastore_ref(id);
    let machines =
        cx.vim().read_related::<api::VirtualMachine>(&datastore, "vm", &["name", "runtime.host"]).await?;
    for machine in &machines {
        if let Some(host) =
            machine.runtime().and_then(|it| it.host()).filter(|host| host_ids.contains(&&host.id))
        {
            let name = vim::unescape_name(machine.name().unwrap_or("a machine"));
            bail!(
                "{name} on {} uses it, so it was not unmounted; first move or delete that machine",
                host.id
            );
        }
    }
    let mut hosts = Vec::new();
    for host_id in host_ids {
        hosts.push(HostStorage::of(cx, "hostSystemIds", host_id).await?);
    }
    for host in &hosts {
        host.remove(cx, &datastore).await?;
    }
    Ok(())
}

impl Resource for NasDatastore {
    type Provider = Vsphere;
    const TOKEN: &str = "vsphere:index/nasDatastore:NasDatastore";

    fn validate(&self, report: &mut Report) {
        if self.host_system_ids.is_empty() {
            report.refuse("hostSystemIds", "is empty; name a host, or remove the datastore");
        }
        if self.remote_hosts.is_empty() || self.remote_hosts.iter().any(String::is_empty) {
            report.refuse("remoteHosts", "must give the server's name or address, and have no empty entry");
        }
        self.datastore.validate(report);
    }

    fn review_create(&self, report: &mut Report) {
        if self.r#type.as_deref() == Some(NFS3) {
            if self.remote_hosts.len() > 1 {
                report.refuse(
                    "remoteHosts",
                    "can have only one entry with NFS 3; remove the others, or set type to NFS41",
                );
            }
            if given(&self.security_type).is_some_and(|security| security != AUTH_SYS) {
                report
                    .refuse("securityType", "cannot be Kerberos with NFS 3; remove it, or set type to NFS41");
            }
        }
    }

    fn review(_: &Vsphere, comparison: &Comparison<Self>, report: &mut Report) {
        comparison.target.datastore.review(&comparison.live.datastore, report);
    }

    fn privileges(needs: &mut Privileges) {
        Datastore::privileges(needs, "hostSystemIds[*]");
    }

    async fn preflight(cx: &Cx, preflight: &Preflight<'_, Self>) -> Result<()> {
        let (checks, target, live) = (Checks::of(cx, preflight), preflight.target, preflight.live);
        let mut hosts = Vec::new();
        for id in added(&target.host_system_ids, live.map(|live| &live.host_system_ids)) {
            hosts.extend(HostStorage::checked(&checks, "hostSystemIds", id).await);
        }
        if let Some(present) = live.and_then(|live| live.host_system_ids.first())
            && let Ok(host) = HostStorage::of(cx, "hostSystemIds", present).await
        {
            hosts.insert(0, host);
        }
        target.datastore.check(&checks, live.map(|live| &live.datastore), hosts.first(), "").await;
        let Some(first) = hosts.first() else { return Ok(()) };
        for other in hosts.iter().filter(|host| host.datacenter != first.datacenter) {
            checks.fail(format_args!(
                "hostSystemIds: {} is in another datacenter; give it a NasDatastore of its own",
                other.id
            ));
        }
        if live.is_none() && checks.is_known("remoteHosts[*]") {
            let holder = async {
                let all = first.neighbours(cx).await?;
                let same =
                    all.iter().find(|other| other.info().is_some_and(|info| target.is_export_of(info)));
                Ok(same.and_then(|it| it.summary()?.datastore()).map(|it| Holder::with_id(&it.id)))
            };
            let export = format!("a datastore for {}:{}", target.remote_hosts.join(","), target.remote_path);
            checks
                .free_name(
                    ("remotePath", &export),
                    &format!("the exports of {}", first.datacenter.id),
                    holder,
                )
                .await;
        }
        Ok(())
    }

    async fn create(&mut self, cx: &Cx) -> Result<String> {
        let first = self.host_system_ids.first().context("hostSystemIds is empty; name a host")?;
        let host = HostStorage::of(cx, "hostSystemIds", first).await?;
        let others = self.datastore.prepare(cx, &host, "").await?;
        // vCenter would answer with the datastore that it has for the export, whatever its name.
        if let Some(holder) =
            others.iter().find(|other| other.info().is_some_and(|info| self.is_export_of(info)))
        {
            let name = vim::unescape_name(holder.name().unwrap_or_default());
            return Err(datastore::conflict(
                cx,
                &format!("a datastore for this export, {name},"),
                holder,
                "",
            ));
        }
        Ok(self.mount(cx, &host).await?.id)
    }

    async fn resolve_import(cx: &Cx, given: &str) -> Result<Option<String>> {
        datastore::import_id(cx, given).await
    }

    async fn read(cx: &Cx, query: Query<'_, Self>) -> Result<Option<Self>> {
        let Some(at) = datastore::locate(cx, query.id).await? else { return Ok(None) };
        let volume = at.object.info().and_then(volume);
        let volume =
            volume.with_context(|| format!("{} is not an NFS datastore; try VmfsDatastore", at.name))?;
        let own_hosts = query.declared.map(|declared| declared.host_system_ids.clone());
        // Others may have mounted it in another mode.
        let is_own = |host: &MoRef| own_hosts.iter().flatten().any(|own| *own == host.id);
        let mount = at.object.host().find(|mount| mount.key().is_some_and(is_own));
        let access_mode = mount.and_then(|mount| non_empty(mount.mount_info()?.access_mode()));
        let any_mode = || non_empty(at.object.host().next()?.mount_info()?.access_mode());
        // It is all that NFS 3 has, so hosts need not report it.
        let implied_security =
            query.known.and_then(|known| known.security_type.clone()).filter(|it| it == AUTH_SYS);
        Ok(Some(NasDatastore {
            host_system_ids: hosts_of(&at.object),
            remote_hosts: servers(volume),
            remote_path: volume.remote_path().context("the server does not report the export")?.to_owned(),
            r#type: non_empty(at.object.summary().and_then(|summary| summary.r#type())),
            access_mode: access_mode.or_else(|| query.known?.access_mode.clone()).or_else(any_mode),
            security_type: non_empty(volume.security_type()).or(implied_security),
            protocol_endpoint: volume.protocol_endpoint(),
            datastore: Datastore::read(cx, query.id, &at, query.wants("tags")).await?,
        }))
    }

    async fn update(cx: &Cx, update: &mut Update<Self>) -> Result<()> {
        let (id, target, live) = (&update.id, &update.target, &update.live);
        target.datastore.apply(cx, id, &live.datastore).await?;
        // Mounting comes first: a datastore that loses its last host is gone, and its id with it.
        for host_id in target.host_system_ids.iter().filter(|host| !live.host_system_ids.contains(host)) {
            let host = HostStorage::of(cx, "hostSystemIds", host_id).await?;
            let datacenter = cx.vim().locate(&datastore_ref(id)).await?.datacenter_path();
            ensure!(
                datacenter.as_ref() == Some(&host.datacenter_path),
                "hostSystemIds: {host_id} is in another datacenter; give it a NasDatastore of its own"
            );
            let mounted = target.mount(cx, &host).await?;
            ensure!(
                mounted.id == *id,
                "{host_id} mounted the export as another datastore, {}; unmount that one, and check that the \
                 hosts know the server by the same name",
                mounted.id
            );
        }
        let leaving = live.host_system_ids.iter().filter(|host| !target.host_system_ids.contains(host));
        unmount(cx, id, leaving.collect()).await
    }

    async fn delete(&self, cx: &Cx, deletion: Deletion<'_, Self>) -> Result<()> {
        let (id, owned) = (deletion.id, deletion.owned()?);
        let (own, others): (Vec<_>, Vec<_>) =
            self.host_system_ids.iter().partition(|host| owned.host_system_ids.contains(host));
        unmount(cx, id, own).await?;
        if !others.is_empty() {
            let others = others.into_iter().cloned().collect::<Vec<_>>().join(", ");
            cx.warn(format!("it stays mounted on {others}, which the program does not name")).await;
        }
        Ok(())
    }
}
