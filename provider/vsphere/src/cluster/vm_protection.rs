//! How HA protects virtual machines: a cluster's defaults, and one machine's override of them.

use super::configuration::non_empty;
use crate::prelude::*;

const PRIORITIES: &[&str] = &["lowest", "low", "medium", "high", "highest"];
const OWN_PRIORITIES: &[&str] =
    &["clusterRestartPriority", "lowest", "low", "medium", "high", "highest", "disabled"];
// In these an override's first choice defers to the cluster, which has the rest.
const ISOLATION_RESPONSES: &[&str] = &["clusterIsolationResponse", "none", "powerOff", "shutdown"];
const PDL_RESPONSES: &[&str] = &["clusterDefault", "disabled", "warning", "restartAggressive"];
const APD_RESPONSES: &[&str] =
    &["clusterDefault", "disabled", "warning", "restartConservative", "restartAggressive"];
const APD_RECOVERIES: &[&str] = &["useClusterDefault", "none", "reset"];
const MONITORING: &[&str] = &["vmMonitoringDisabled", "vmMonitoringOnly", "vmAndAppMonitoring"];

fn response(is_override: bool, choices: &'static [&'static str]) -> Marks {
    let choices = if is_override { choices } else { &choices[1..] };
    default(choices[0]).one_of(choices)
}

fn priority(is_override: bool) -> Marks {
    if is_override { response(true, OWN_PRIORITIES) } else { default("medium").one_of(PRIORITIES) }
}

fn seconds(is_override: bool, cluster_default: i32) -> Marks {
    default(if is_override { -1 } else { cluster_default })
}

#[derive(PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct VmProtection<const IS_OVERRIDE: bool> {
    /// How early a machine is restarted after its host fails.
    #[schemars(transform = priority(IS_OVERRIDE))]
    ha_vm_restart_priority: Option<String>,
    /// Seconds to wait for machines of one priority before starting the next. In an override, -1 defers to the cluster.
    #[schemars(transform = seconds(IS_OVERRIDE, 600))]
    ha_vm_restart_timeout: Option<i32>,
    /// What happens to a machine whose host is cut off from the others.
    #[schemars(transform = response(IS_OVERRIDE, ISOLATION_RESPONSES))]
    ha_host_isolation_response: Option<String>,
    /// What happens to a machine whose datastore is lost for good (permanent device loss).
    #[schemars(transform = response(IS_OVERRIDE, PDL_RESPONSES))]
    ha_datastore_pdl_response: Option<String>,
    /// What happens to a machine whose datastore cannot be reached (all paths down).
    #[schemars(transform = response(IS_OVERRIDE, APD_RESPONSES))]
    ha_datastore_apd_response: Option<String>,
    /// Seconds between an all-paths-down timeout and the response. In an override, -1 defers to the cluster.
    #[schemars(transform = seconds(IS_OVERRIDE, 180))]
    ha_datastore_apd_response_delay: Option<i32>,
    /// What happens to a machine whose datastore comes back before that response.
    #[schemars(transform = response(IS_OVERRIDE, APD_RECOVERIES))]
    ha_datastore_apd_recovery_action: Option<String>,
    /// Which heartbeats are watched, so that a machine which stops sending them is reset.
    #[schemars(transform = default(MONITORING[0]).one_of(MONITORING))]
    pub ha_vm_monitoring: Option<String>,
    /// Seconds without a heartbeat after which a machine counts as failed.
    #[schemars(transform = default(30))]
    ha_vm_failure_interval: Option<i32>,
    /// Seconds after power-on during which heartbeats are not watched.
    #[schemars(transform = default(120))]
    ha_vm_minimum_uptime: Option<i32>,
    /// How often monitoring may reset a machine within `haVmMaximumFailureWindow`.
    #[schemars(transform = default(3))]
    ha_vm_maximum_resets: Option<i32>,
    /// Seconds over which resets are counted; -1 counts them for ever.
    #[schemars(transform = default(-1))]
    ha_vm_maximum_failure_window: Option<i32>,
}

impl<const IS_OVERRIDE: bool> VmProtection<IS_OVERRIDE> {
    pub fn read(settings: Option<&api::ClusterDasVmSettings>) -> Self {
        let storage = settings.and_then(|settings| settings.vm_component_protection_settings());
        let tools = settings.and_then(|settings| settings.vm_tools_monitoring_settings());
        VmProtection {
            ha_vm_restart_priority: non_empty(settings.and_then(|s| s.restart_priority())),
            ha_vm_restart_timeout: settings.and_then(|s| s.restart_priority_timeout()),
            ha_host_isolation_response: non_empty(settings.and_then(|s| s.isolation_response())),
            ha_datastore_pdl_response: non_empty(storage.and_then(|s| s.vm_storage_protection_for_pdl())),
            ha_datastore_apd_response: non_empty(storage.and_then(|s| s.vm_storage_protection_for_apd())),
            ha_datastore_apd_response_delay: storage.and_then(|s| s.vm_terminate_delay_for_apd_sec()),
            ha_datastore_apd_recovery_action: non_empty(storage.and_then(|s| s.vm_reaction_on_apd_cleared())),
            ha_vm_monitoring: non_empty(tools.and_then(|t| t.vm_monitoring())),
            ha_vm_failure_interval: tools.and_then(|t| t.failure_interval()),
            ha_vm_minimum_uptime: tools.and_then(|t| t.min_up_time()),
            ha_vm_maximum_resets: tools.and_then(|t| t.max_failures()),
            ha_vm_maximum_failure_window: tools.and_then(|t| t.max_failure_window()),
        }
    }

    pub fn settings(&self) -> api::ClusterDasVmSettings {
        // Hosts report all-paths-down only once their timeout is on, and no response works without that.
        let responds = |response: &str| !matches!(response, "disabled" | "clusterDefault");
        let storage = api::ClusterVmComponentProtectionSettings::new()
            .with_vm_storage_protection_for_pdl(&self.ha_datastore_pdl_response)
            .with_vm_storage_protection_for_apd(&self.ha_datastore_apd_response)
            .with_enable_apd_timeout_for_hosts(
                self.ha_datastore_apd_response.as_deref().is_some_and(responds).then_some(true),
            )
            .with_vm_terminate_delay_for_apd_sec(self.ha_datastore_apd_response_delay)
            .with_vm_reaction_on_apd_cleared(&self.ha_datastore_apd_recovery_action);
        let tools = api::ClusterVmToolsMonitoringSettings::new()
            .with_vm_monitoring(&self.ha_vm_monitoring)
            .with_failure_interval(self.ha_vm_failure_interval)
            .with_min_up_time(self.ha_vm_minimum_uptime)
            .with_max_failures(self.ha_vm_maximum_resets)
            .with_max_failure_window(self.ha_vm_maximum_failure_window);
        api::ClusterDasVmSettings::new()
            .with_restart_priority(&self.ha_vm_restart_priority)
            .with_restart_priority_timeout(self.ha_vm_restart_timeout)
            .with_isolation_response(&self.ha_host_isolation_response)
            .with_vm_tools_monitoring_settings(tools)
            .with_vm_component_protection_settings(storage)
    }
}
