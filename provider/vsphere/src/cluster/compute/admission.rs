//! HA's admission control: how much capacity is kept free for a failover.

use api::{
    ClusterDasAdmissionControlPolicy as Policy, ClusterFailoverHostAdmissionControlPolicy as ByHosts,
    ClusterFailoverLevelAdmissionControlPolicy as BySlots,
    ClusterFailoverResourcesAdmissionControlPolicy as ByPercentage,
};
use serde_json::Value;

use crate::cluster::configuration::{ids_of, refs_of};
use crate::prelude::*;

const PERCENTAGE: &str = "resourcePercentage";
const SLOTS: &str = "slotPolicy";
const HOSTS: &str = "failoverHosts";
const DISABLED: &str = "disabled";

const POLICY: &str = "haAdmissionControlPolicy";
const IS_COMPUTED: &str = "haAdmissionControlResourcePercentageAutoCompute";
const IS_EXPLICIT: &str = "haAdmissionControlSlotPolicyUseExplicitSize";

const FAILURES: i32 = 1;
const PERCENT: i32 = 100;
const SLOT_MHZ: i32 = 32;
const SLOT_MB: i32 = 100;

#[derive(PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Admission {
    /// What is kept free for a failover: a percentage, slots, whole hosts, or nothing.
    #[serde(rename = "haAdmissionControlPolicy")]
    #[schemars(transform = default(PERCENTAGE).one_of(&[PERCENTAGE, SLOTS, HOSTS, DISABLED]))]
    #[schemars(transform = ignored_if(lacks_hosts_and_ha, "until haAdmissionControlFailoverHostSystemIds names a host"))]
    policy: Option<String>,
    /// How many hosts may fail at once.
    #[serde(rename = "haAdmissionControlHostFailureTolerance")]
    #[schemars(transform = default(FAILURES))]
    failures: Option<i32>,
    /// By how many percent machines may slow down after a failover before vCenter warns.
    #[serde(rename = "haAdmissionControlPerformanceTolerance")]
    #[schemars(transform = default(PERCENT).between(0, 100))]
    slowdown: Option<i32>,
    /// Whether vCenter derives the percentages from the number of hosts that may fail.
    #[serde(rename = "haAdmissionControlResourcePercentageAutoCompute")]
    #[schemars(transform = default(true).only_when(POLICY, PERCENTAGE))]
    is_computed: Option<bool>,
    /// The percentage of CPU to keep free.
    #[serde(rename = "haAdmissionControlResourcePercentageCpu")]
    #[schemars(transform = default(PERCENT).between(1, 100).only_when(IS_COMPUTED, false))]
    cpu_percent: Option<i32>,
    /// The percentage of memory to keep free.
    #[serde(rename = "haAdmissionControlResourcePercentageMemory")]
    #[schemars(transform = default(PERCENT).between(1, 100).only_when(IS_COMPUTED, false))]
    memory_percent: Option<i32>,
    /// Whether a slot has a fixed size, rather than that of the largest reservation.
    #[serde(rename = "haAdmissionControlSlotPolicyUseExplicitSize")]
    #[schemars(transform = default(false).only_when(POLICY, SLOTS))]
    is_explicit: Option<bool>,
    /// The CPU of a slot that has a fixed size, in MHz.
    #[serde(rename = "haAdmissionControlSlotPolicyExplicitCpu")]
    #[schemars(transform = default(SLOT_MHZ).only_when(IS_EXPLICIT, true))]
    slot_cpu: Option<i32>,
    /// The memory of a slot that has a fixed size, in MB.
    #[serde(rename = "haAdmissionControlSlotPolicyExplicitMemory")]
    #[schemars(transform = default(SLOT_MB).only_when(IS_EXPLICIT, true))]
    slot_memory: Option<i32>,
    /// The hosts that stay idle until another fails.
    #[serde(rename = "haAdmissionControlFailoverHostSystemIds")]
    #[schemars(transform = set().valid(ids::host).only_when(POLICY, HOSTS))]
    standby_hosts: Option<Vec<String>>,
}

/// vSphere takes the policy only with a host. Without HA that is no reason to refuse the program.
fn lacks_hosts_and_ha(cluster: &Value) -> bool {
    let hosts = &cluster["haAdmissionControlFailoverHostSystemIds"];
    cluster[POLICY] == HOSTS
        && (hosts.is_null() || hosts.as_array().is_some_and(Vec::is_empty))
        && matches!(cluster["haEnabled"], Value::Null | Value::Bool(false))
}

fn kind_of(policy: &Policy) -> &'static str {
    match policy {
        _ if policy.is::<BySlots>() => SLOTS,
        _ if policy.is::<ByHosts>() => HOSTS,
        _ => PERCENTAGE,
    }
}

impl Admission {
    pub fn read(info: Option<&api::ClusterDasConfigInfo>) -> Admission {
        let is_disabled = info.and_then(|ha| ha.admission_control_enabled()) == Some(false);
        let policy = info.and_then(|ha| ha.admission_control_policy());
        let percentage = policy.and_then(|policy| policy.downcast::<ByPercentage>());
        let slots = policy.and_then(|policy| policy.downcast::<BySlots>());
        let hosts = policy.and_then(|policy| policy.downcast::<ByHosts>());
        let slot = slots.and_then(|slots| slots.slot_policy()?.downcast::<api::ClusterFixedSizeSlotPolicy>());
        Admission {
            policy: if is_disabled { Some(DISABLED) } else { policy.map(kind_of) }.map(str::to_owned),
            failures: (percentage.and_then(|policy| policy.failover_level()))
                .or_else(|| slots?.failover_level())
                .or_else(|| hosts?.failover_level()),
            slowdown: policy.and_then(|policy| policy.resource_reduction_to_tolerate_percent()),
            is_computed: percentage.map(|policy| policy.auto_compute_percentages() == Some(true)),
            cpu_percent: percentage.and_then(|policy| policy.cpu_failover_resources_percent()),
            memory_percent: percentage.and_then(|policy| policy.memory_failover_resources_percent()),
            is_explicit: slots.map(|_| slot.is_some()),
            slot_cpu: slot.and_then(|slot| slot.cpu()).or(Some(SLOT_MHZ)),
            slot_memory: slot.and_then(|slot| slot.memory()).or(Some(SLOT_MB)),
            standby_hosts: hosts.map(|policy| ids_of(policy.failover_hosts())),
        }
    }

    pub fn require_hosts(&self, report: &mut Report) {
        let has_hosts = self.standby_hosts.iter().flatten().next().is_some();
        if self.policy.as_deref() == Some(HOSTS) && !has_hosts {
            let reason = "is needed by the policy failoverHosts; name at least one of the cluster's hosts";
            report.refuse("haAdmissionControlFailoverHostSystemIds", reason);
        }
    }

    pub fn review(&self, live: &Admission, report: &mut Report) {
        // Each policy reports only its own settings, and vCenter may compute the percentages afresh.
        if self != live {
            self.require_hosts(report);
            report.unknown_output("haAdmissionControlResourcePercentageCpu");
            report.unknown_output("haAdmissionControlResourcePercentageMemory");
            report.unknown_output("haAdmissionControlSlotPolicyExplicitCpu");
            report.unknown_output("haAdmissionControlSlotPolicyExplicitMemory");
        }
        if self.policy != live.policy {
            [IS_COMPUTED, IS_EXPLICIT, "haAdmissionControlFailoverHostSystemIds"]
                .into_iter()
                .for_each(|output| report.unknown_output(output));
        }
    }

    /// A policy that the cluster did not have before has no live settings, so the program's fill the gaps.
    pub fn write(
        &self,
        info: &mut api::ClusterDasConfigInfo,
        declared: &Admission,
        current: Option<&Policy>,
    ) {
        let kind = self.policy.as_deref().filter(|policy| *policy != DISABLED);
        info.set_admission_control_enabled(self.policy.as_ref().map(|_| kind.is_some()));
        let failures = self.failures.unwrap_or(FAILURES);
        let mut policy: Policy = match kind.or(current.map(kind_of)) {
            Some(SLOTS) => {
                let slot = api::ClusterFixedSizeSlotPolicy::new()
                    .with_cpu(self.slot_cpu.or(declared.slot_cpu).unwrap_or(SLOT_MHZ))
                    .with_memory(self.slot_memory.or(declared.slot_memory).unwrap_or(SLOT_MB));
                let slot = (self.is_explicit == Some(true)).then_some(slot);
                BySlots::new().with_failover_level(failures).with_slot_policy(slot).into()
            }
            Some(HOSTS) => {
                let hosts = refs_of::<api::HostSystem>(self.standby_hosts.iter().flatten());
                ByHosts::new().with_failover_level(failures).with_failover_hosts(hosts).into()
            }
            // Starting from the current policy keeps its settings for persistent memory.
            _ => (current.and_then(|policy| policy.downcast::<ByPercentage>()).cloned().unwrap_or_default())
                .with_failover_level(failures)
                .with_auto_compute_percentages(self.is_computed.or(declared.is_computed).unwrap_or(true))
                .with_cpu_failover_resources_percent(
                    self.cpu_percent.or(declared.cpu_percent).unwrap_or(PERCENT),
                )
                .with_memory_failover_resources_percent(
                    self.memory_percent.or(declared.memory_percent).unwrap_or(PERCENT),
                )
                .into(),
        };
        policy.set_resource_reduction_to_tolerate_percent(self.slowdown);
        info.set_admission_control_policy(policy);
    }
}
