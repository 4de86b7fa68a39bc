//! Fault domains, and the two of them and a witness that make a stretched cluster.

use api::VimClusterVSANWitnessHostInfo as Witness;
use serde_json::{Value, json};

use crate::cluster::configuration::{self, non_empty, refs_of};
use crate::prelude::*;

const PREFERRED: &str = "Preferred";
const SECONDARY: &str = "Secondary";

#[derive(Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Topology {
    /// Groups of hosts that may fail together. Dropping the whole property leaves them; `[]` removes them.
    #[schemars(transform = kept().keyed_by(&[]).conflicts_with(&["vsanStretchedCluster"]))]
    vsan_fault_domains: Option<Vec<Domains>>,
    /// Spreads the cluster over two sites.
    #[schemars(transform = cleared())]
    vsan_stretched_cluster: Option<Stretched>,
}

#[derive(PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Domains {
    /// The fault domains. Those that others add are left alone.
    #[schemars(transform = keyed_by(&["name"]))]
    fault_domains: Option<Vec<Domain>>,
}

#[derive(PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Domain {
    /// The name of the fault domain.
    #[schemars(transform = length(1, 256))]
    name: String,
    /// The hosts in it.
    #[schemars(transform = set().valid(ids::host))]
    host_ids: Vec<String>,
}

#[derive(PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Stretched {
    /// The hosts of the site that carries on when the two lose each other.
    #[schemars(transform = set().valid(ids::host))]
    preferred_fault_domain_host_ids: Vec<String>,
    /// The name of that site.
    #[schemars(transform = default(PREFERRED))]
    preferred_fault_domain_name: Option<String>,
    /// The hosts of the other site.
    #[schemars(transform = set().valid(ids::host))]
    secondary_fault_domain_host_ids: Vec<String>,
    /// The name of the other site.
    #[schemars(transform = default(SECONDARY))]
    secondary_fault_domain_name: Option<String>,
    /// The host, outside the cluster, that decides between the sites.
    #[schemars(transform = valid(ids::host))]
    witness_node: String,
}

impl Stretched {
    fn sites(&self) -> [(&str, &[String]); 2] {
        [
            (
                self.preferred_fault_domain_name.as_deref().unwrap_or(PREFERRED),
                &self.preferred_fault_domain_host_ids,
            ),
            (
                self.secondary_fault_domain_name.as_deref().unwrap_or(SECONDARY),
                &self.secondary_fault_domain_host_ids,
            ),
        ]
    }
}

fn system() -> MoRef {
    MoRef::new("VimClusterVsanVcStretchedClusterSystem", "vsan-stretched-cluster-system")
}

pub async fn witness(cx: &Cx, cluster: &MoRef) -> Result<Option<Witness>> {
    Ok(cx
        .vim()
        .call(api::VsanVcGetWitnessHosts::new(&system()).with_cluster(cluster))
        .await?
        .into_iter()
        .next())
}

/// Programs may spread their fault domains over several blocks, which vSphere knows nothing of.
pub fn join_blocks(inputs: &mut Value) {
    let Some(blocks) = inputs.get_mut("vsanFaultDomains").and_then(Value::as_array_mut) else { return };
    let lists: Option<Vec<&Vec<Value>>> =
        blocks.iter().map(|block| block.get("faultDomains")?.as_array()).collect();
    if let Some(lists) = lists.filter(|lists| lists.len() > 1) {
        *blocks = vec![json!({"faultDomains": lists.into_iter().flatten().collect::<Vec<_>>()})];
    }
}

fn domain_of(host: &api::VsanHostConfigInfo) -> &str {
    host.fault_domain_info().and_then(|domain| domain.name()).unwrap_or_default()
}

impl Topology {
    pub fn of(configuration: &api::ClusterConfigInfoEx, witness: Option<&Witness>) -> Topology {
        let mut domains: BTreeMap<String, Vec<String>> = BTreeMap::new();
        for host in configuration.vsan_host_config().filter(|host| !domain_of(host).is_empty()) {
            let hosts = domains.entry(domain_of(host).to_owned()).or_default();
            hosts.extend(host.host_system().map(|host| host.id.clone()));
            hosts.sort();
        }
        let Some(witness) = witness else {
            let domains: Vec<Domain> =
                domains.into_iter().map(|(name, host_ids)| Domain { name, host_ids }).collect();
            let block = (!domains.is_empty()).then_some(Domains { fault_domains: Some(domains) });
            return Topology {
                vsan_fault_domains: Some(block.into_iter().collect()),
                vsan_stretched_cluster: None,
            };
        };
        let preferred = non_empty(witness.preferred_fd_name());
        let preferred_hosts = preferred.as_ref().and_then(|name| domains.remove(name));
        let (secondary, secondary_hosts) = domains.pop_first().unzip();
        let stretched = Stretched {
            preferred_fault_domain_host_ids: preferred_hosts.unwrap_or_default(),
            preferred_fault_domain_name: preferred,
            secondary_fault_domain_host_ids: secondary_hosts.unwrap_or_default(),
            secondary_fault_domain_name: secondary,
            // A witness that vCenter has lost has no host.
            witness_node: witness.host().map(|host| host.id.clone()).unwrap_or_default(),
        };
        Topology { vsan_fault_domains: Some(Vec::new()), vsan_stretched_cluster: Some(stretched) }
    }

    /// Each host with the name of its fault domain.
    fn placements(&self) -> Vec<(&str, &str)> {
        let blocks = self.vsan_fault_domains.iter().flatten();
        let plain = blocks.flat_map(|block| block.fault_domains.iter().flatten());
        let domains: Vec<(&str, &[String])> = match &self.vsan_stretched_cluster {
            Some(stretched) => stretched.sites().into(),
            None => plain.map(|domain| (domain.name.as_str(), domain.host_ids.as_slice())).collect(),
        };
        domains
            .into_iter()
            .flat_map(|(name, hosts)| hosts.iter().map(move |host| (host.as_str(), name)))
            .collect()
    }

    fn property(&self) -> &'static str {
        if self.vsan_stretched_cluster.is_some() { "vsanStretchedCluster" } else { "vsanFaultDomains" }
    }

    fn witness_id(&self) -> Option<&str> {
        self.vsan_stretched_cluster.as_ref().map(|stretched| stretched.witness_node.as_str())
    }

    pub fn validate(&self, report: &mut Report) {
        let mut seen = BTreeMap::new();
        for (host, domain) in
            self.placements().into_iter().filter(|(host, _)| !framework::is_placeholder(host))
        {
            if let Some(other) = seen.insert(host, domain).filter(|other| *other != domain) {
                report.refuse(
                    self.property(),
                    format_args!("puts {host} in both {other} and {domain}; choose one"),
                );
            }
        }
        if let Some([first, second]) = self.vsan_stretched_cluster.as_ref().map(Stretched::sites)
            && (first.0 == second.0 || first.1.is_empty() || second.1.is_empty())
        {
            report.refuse("vsanStretchedCluster", "needs two sites with different names; give each a host");
        }
    }

    pub fn review(&self, live: &Topology, report: &mut Report) {
        if let Some(old) = live.witness_id().filter(|old| self.witness_id() != Some(old)) {
            report.warn(format!(
                "vsanStretchedCluster: the witness {old} will be removed; without one, losing a site can make data unreachable"
            ));
        }
        if self != live {
            report.unknown_output("vsanFaultDomains");
        }
    }

    /// Takes the cluster from `live` to `self`.
    pub async fn apply(&self, cx: &Cx, cluster: &MoRef, live: &Topology, declared: &Topology) -> Result<()> {
        if self == live {
            return Ok(());
        }
        let keeps_witness = self.witness_id() == live.witness_id();
        if !keeps_witness && let Some(old) = witness(cx, cluster).await? {
            let remove = api::VsanVcRemoveWitnessHost::new(&system()).with_cluster(cluster);
            let remove = remove.with_witness_host(old.host()).with_witness_address(old.unicast_agent_addr());
            cx.run("removing the witness", remove).await?;
        }
        let Some(stretched) = &self.vsan_stretched_cluster else {
            return self.place_hosts(cx, cluster, declared).await;
        };
        let [(preferred, first), (secondary, second)] = stretched.sites();
        if keeps_witness {
            self.place_hosts(cx, cluster, declared).await?;
            if live.vsan_stretched_cluster.as_ref().is_some_and(|old| old.sites()[0].0 != preferred) {
                let prefer = api::VsanVcSetPreferredFaultDomain::new(&system()).with_cluster(cluster);
                cx.run("choosing the preferred site", prefer.with_preferred_fd(preferred)).await?;
            }
            return Ok(());
        }
        let sites = api::VimClusterVSANStretchedClusterFaultDomainConfig::new()
            .with_first_fd_name(preferred)
            .with_first_fd_hosts(refs_of::<api::HostSystem>(first))
            .with_second_fd_name(secondary)
            .with_second_fd_hosts(refs_of::<api::HostSystem>(second));
        let stretch = api::VsanVcConvertToStretchedCluster::new(&system())
            .with_cluster(cluster)
            .with_fault_domain_config(sites)
            .with_witness_host(MoRef::of::<api::HostSystem>(&stretched.witness_node))
            .with_preferred_fd(preferred);
        cx.run("setting up vsanStretchedCluster", stretch).await?;
        wait_until_shown(cx, cluster, &self.placements()).await
    }

    async fn place_hosts(&self, cx: &Cx, cluster: &MoRef, declared: &Topology) -> Result<()> {
        // A host that someone else placed may be in two domains of the target. The program's word wins.
        let mut wanted: BTreeMap<&str, &str> = self.placements().into_iter().collect();
        let named = declared.placements();
        for placement in self.placements() {
            if named.contains(&placement) {
                wanted.insert(placement.0, placement.1);
            }
        }
        let current = configuration::read(cx, "id", &cluster.id).await?;
        let (mut spec, mut moves) = (api::ClusterConfigSpecEx::new(), Vec::new());
        for host in current.vsan_host_config() {
            let domain = host.host_system().and_then(|it| wanted.remove(it.id.as_str())).unwrap_or_default();
            if domain != domain_of(host) {
                moves.extend(host.host_system().map(|it| (it.id.as_str(), domain)));
                let domain = api::VsanHostFaultDomainInfo::new().with_name(domain);
                spec.push_vsan_host_config_spec(host.clone().with_fault_domain_info(domain));
            }
        }
        if let Some((host, _)) = wanted.pop_first() {
            bail!(
                "{}: {host} is not a vSAN host of this cluster; add it to the cluster first",
                self.property()
            );
        }
        if spec.is_empty() {
            return Ok(());
        }
        configuration::edit(cx, "setting fault domains", &cluster.id, spec).await?;
        wait_until_shown(cx, cluster, &moves).await
    }
}

async fn wait_until_shown(cx: &Cx, cluster: &MoRef, placements: &[(&str, &str)]) -> Result<()> {
    super::catch_up(cx, || async {
        let now = configuration::read(cx, "id", &cluster.id).await?;
        let shown: Vec<_> = now
            .vsan_host_config()
            .filter_map(|it| Some((it.host_system()?.id.as_str(), domain_of(it))))
            .collect();
        Ok(placements.iter().all(|placement| shown.contains(placement)))
    })
    .await
}
