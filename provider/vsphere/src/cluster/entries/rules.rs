use super::{ClusterItem, machines};
use crate::cluster::configuration::non_empty;
use crate::prelude::*;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Rule {
    /// The cluster that the rule belongs to.
    #[schemars(transform = replace().valid(ids::cluster))]
    compute_cluster_id: String,
    #[serde(flatten)]
    terms: Terms,
}

impl Rule {
    fn of(cluster_id: &str, info: &api::ClusterRuleInfo) -> Result<Rule> {
        Ok(Rule { compute_cluster_id: cluster_id.to_owned(), terms: Terms::of(info)? })
    }
}

// What the rules of both kinds of cluster have in common.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Terms {
    /// The name, unique among the cluster's rules.
    #[schemars(transform = auto_named())]
    pub name: String,
    /// Whether the rule is in force.
    #[schemars(transform = default(true))]
    enabled: Option<bool>,
    /// Whether the rule may never be broken, even if a machine then cannot start.
    #[schemars(transform = default(false))]
    mandatory: Option<bool>,
}

impl Terms {
    pub fn of(info: &api::ClusterRuleInfo) -> Result<Terms> {
        Ok(Terms {
            name: non_empty(info.name()).context("the server reports a rule without a name")?,
            // The API reference says that both are false when they are unset.
            enabled: Some(info.enabled() == Some(true)),
            mandatory: Some(info.mandatory() == Some(true)),
        })
    }

    pub fn finish(
        &self,
        info: impl Into<api::ClusterRuleInfo>,
        current: Option<&api::ClusterRuleInfo>,
    ) -> api::ClusterRuleInfo {
        (info.into().with_name(&self.name).with_enabled(self.enabled).with_mandatory(self.mandatory))
            .with_key(current.and_then(|rule| rule.key()))
            .with_rule_uuid(current.and_then(|rule| rule.rule_uuid()))
            .with_user_created(current.map_or(Some(true), |rule| rule.user_created()))
    }
}

/// The two rules that list machines differ only in their type.
macro_rules! machine_rule {
    ($(#[$doc:meta])* $name:ident, $info:ident, $token:literal) => {
        $(#[$doc])*
        ///
        /// Import: by id, such as `domain-c7:3`, or by `{"compute_cluster_path": "/dc/host/main", "name": "my-rule"}`.
        ///
        /// Evidence: the stock simulator.
        #[derive(Serialize, Deserialize, JsonSchema)]
        #[serde(rename_all = "camelCase")]
        pub struct $name {
            #[serde(flatten)]
            rule: Rule,
            /// The UUIDs of the machines. Machines that others add are left alone.
            #[schemars(transform = set().ignore_case().valid(ids::vm))]
            virtual_machine_ids: Vec<String>,
        }

        impl ClusterItem for $name {
            const TOKEN: &str = $token;
            type Info = api::ClusterRuleInfo;

            fn cluster_id(&self) -> &str {
                &self.rule.compute_cluster_id
            }

            fn label(&self) -> &str {
                &self.rule.terms.name
            }

            fn validate(&self, report: &mut Report) {
                if self.virtual_machine_ids.is_empty() {
                    report.refuse("virtualMachineIds", "is empty; name the machines, or remove the rule");
                }
            }

            async fn describe(cx: &Cx, cluster_id: &str, info: &Self::Info) -> Result<Option<Self>> {
                let Some(rule) = info.downcast::<api::$info>() else { return Ok(None) };
                let virtual_machine_ids = machines::uuids(cx, rule.vm().cloned().collect()).await?;
                Ok(Some($name { rule: Rule::of(cluster_id, info)?, virtual_machine_ids }))
            }

            async fn info(&self, cx: &Cx, current: Option<&Self::Info>) -> Result<Self::Info> {
                let rule = current.and_then(|rule| rule.downcast::<api::$info>());
                let members = rule.into_iter().flat_map(|rule| rule.vm()).cloned().collect();
                let members = machines::members(cx, &self.virtual_machine_ids, members).await?;
                Ok(self.rule.terms.finish(api::$info::new().with_vm(members), current))
            }
        }
    };
}

machine_rule! {
    /// A rule that keeps virtual machines together on one host.
    AffinityRule,
    ClusterAffinityRuleSpec,
    "vsphere:index/computeClusterVmAffinityRule:ComputeClusterVmAffinityRule"
}

machine_rule! {
    /// A rule that keeps virtual machines apart, each on a host of its own.
    AntiAffinityRule,
    ClusterAntiAffinityRuleSpec,
    "vsphere:index/computeClusterVmAntiAffinityRule:ComputeClusterVmAntiAffinityRule"
}

/// A rule that makes HA restart one group of virtual machines before another.
///
/// Import: by id, such as `domain-c7:3`, or by `{"compute_cluster_path": "/dc/host/main", "name": "my-rule"}`.
///
/// Evidence: the stock simulator.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DependencyRule {
    #[serde(flatten)]
    rule: Rule,
    /// The name of the group of machines that waits.
    vm_group_name: String,
    /// The name of the group of machines that starts first.
    dependency_vm_group_name: String,
}

impl ClusterItem for DependencyRule {
    const TOKEN: &str = "vsphere:index/computeClusterVmDependencyRule:ComputeClusterVmDependencyRule";
    type Info = api::ClusterRuleInfo;

    fn cluster_id(&self) -> &str {
        &self.rule.compute_cluster_id
    }

    fn label(&self) -> &str {
        &self.rule.terms.name
    }

    fn validate(&self, report: &mut Report) {
        if self.vm_group_name == self.dependency_vm_group_name {
            report.refuse("dependencyVmGroupName", "is also vmGroupName; name the group that starts first");
        }
    }

    async fn describe(_: &Cx, cluster_id: &str, info: &Self::Info) -> Result<Option<Self>> {
        let Some(rule) = info.downcast::<api::ClusterDependencyRuleInfo>() else { return Ok(None) };
        Ok(Some(DependencyRule {
            rule: Rule::of(cluster_id, info)?,
            vm_group_name: group_name(rule.vm_group()),
            dependency_vm_group_name: group_name(rule.depends_on_vm_group()),
        }))
    }

    async fn info(&self, _: &Cx, current: Option<&Self::Info>) -> Result<Self::Info> {
        let rule = api::ClusterDependencyRuleInfo::new()
            .with_vm_group(&self.vm_group_name)
            .with_depends_on_vm_group(&self.dependency_vm_group_name);
        Ok(self.rule.terms.finish(rule, current))
    }
}

/// A rule that keeps a group of virtual machines on, or off, a group of hosts.
///
/// Import: by id, such as `domain-c7:3`, or by `{"compute_cluster_path": "/dc/host/main", "name": "my-rule"}`.
///
/// Evidence: the stock simulator.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HostRule {
    #[serde(flatten)]
    rule: Rule,
    /// The name of the group of machines.
    vm_group_name: String,
    /// The name of the group of hosts to run them on.
    #[schemars(transform = default("").conflicts_with(&["antiAffinityHostGroupName"]))]
    affinity_host_group_name: Option<String>,
    /// The name of the group of hosts to keep them off.
    #[schemars(transform = default(""))]
    anti_affinity_host_group_name: Option<String>,
}

impl ClusterItem for HostRule {
    const TOKEN: &str = "vsphere:index/computeClusterVmHostRule:ComputeClusterVmHostRule";
    type Info = api::ClusterRuleInfo;

    fn cluster_id(&self) -> &str {
        &self.rule.compute_cluster_id
    }

    fn label(&self) -> &str {
        &self.rule.terms.name
    }

    fn validate(&self, report: &mut Report) {
        if self.host_groups() == [None, None] {
            report.refuse("affinityHostGroupName", "or antiAffinityHostGroupName is required; set one");
        }
    }

    fn review(&self, report: &mut Report) {
        // One of the two is about to displace the other.
        if self.host_groups().iter().all(Option::is_some) {
            report.unknown_output("affinityHostGroupName");
            report.unknown_output("antiAffinityHostGroupName");
        }
    }

    async fn describe(_: &Cx, cluster_id: &str, info: &Self::Info) -> Result<Option<Self>> {
        let Some(rule) = info.downcast::<api::ClusterVmHostRuleInfo>() else { return Ok(None) };
        Ok(Some(HostRule {
            rule: Rule::of(cluster_id, info)?,
            vm_group_name: group_name(rule.vm_group_name()),
            affinity_host_group_name: Some(group_name(rule.affine_host_group_name())),
            anti_affinity_host_group_name: Some(group_name(rule.anti_affine_host_group_name())),
        }))
    }

    async fn info(&self, _: &Cx, current: Option<&Self::Info>) -> Result<Self::Info> {
        let [mut on, mut off] = self.host_groups();
        // A rule has only one of the two, so the one that the program brings displaces the other.
        if let Some(rule) = current.and_then(|rule| rule.downcast::<api::ClusterVmHostRuleInfo>())
            && on.is_some()
            && off.is_some()
        {
            if on.as_deref() == rule.affine_host_group_name() { on = None } else { off = None }
        }
        let rule = api::ClusterVmHostRuleInfo::new()
            .with_vm_group_name(&self.vm_group_name)
            .with_affine_host_group_name(on)
            .with_anti_affine_host_group_name(off);
        Ok(self.rule.terms.finish(rule, current))
    }
}

impl HostRule {
    fn host_groups(&self) -> [Option<String>; 2] {
        [&self.affinity_host_group_name, &self.anti_affinity_host_group_name]
            .map(|name| non_empty(name.as_deref()))
    }
}

/// Empty where the rule names no such group.
fn group_name(reported: Option<&str>) -> String {
    reported.unwrap_or_default().to_owned()
}
