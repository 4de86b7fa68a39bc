//! High availability (HA): restarting machines after a failure, and moving them before one.

use super::admission::Admission;
use crate::cluster::configuration::{Options, ids_of, non_empty, options_to_send, read_options, refs_of};
use crate::cluster::vm_protection::VmProtection;
use crate::prelude::*;

const ENABLED_OR_NOT: &[&str] = &["enabled", "disabled"];
const HEARTBEAT_POLICIES: &[&str] = &["allFeasibleDsWithUserPreference", "allFeasibleDs", "userSelectedDs"];
const READY_CONDITIONS: &[&str] = &["none", "poweredOn", "guestHbStatusGreen", "appHbStatusGreen"];
const QUARANTINE: &str = "QuarantineMode";
const MAINTENANCE: &str = "MaintenanceMode";

#[derive(PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Ha {
    /// Whether HA restarts machines that fail, or whose host does.
    #[schemars(transform = default(false))]
    pub ha_enabled: Option<bool>,
    /// Whether HA watches the hosts.
    #[schemars(transform = default("enabled").one_of(ENABLED_OR_NOT))]
    ha_host_monitoring: Option<String>,
    /// Whether HA responds when a machine loses its datastore.
    #[schemars(transform = default("enabled").one_of(ENABLED_OR_NOT))]
    ha_vm_component_protection: Option<String>,
    /// How datastores are chosen for hosts to send heartbeats through.
    #[schemars(transform = default(HEARTBEAT_POLICIES[0]).one_of(HEARTBEAT_POLICIES))]
    ha_heartbeat_datastore_policy: Option<String>,
    /// The datastores preferred for heartbeats.
    #[schemars(transform = set().valid(ids::datastore))]
    ha_heartbeat_datastore_ids: Option<Vec<String>>,
    /// Advanced options of HA. Options that others set are left alone.
    ha_advanced_options: Options,
    #[serde(flatten)]
    protection: VmProtection<false>,
    #[serde(flatten)]
    pub admission: Admission,
}

impl Ha {
    pub fn read(info: Option<&api::ClusterDasConfigInfo>) -> Ha {
        let mut protection = VmProtection::read(info.and_then(|ha| ha.default_vm_settings()));
        // The machines' default counts for nothing unless the cluster's own setting agrees.
        protection.ha_vm_monitoring = non_empty(info.and_then(|ha| ha.vm_monitoring()));
        Ha {
            ha_enabled: info.and_then(|ha| ha.enabled()),
            ha_host_monitoring: non_empty(info.and_then(|ha| ha.host_monitoring())),
            ha_vm_component_protection: non_empty(info.and_then(|ha| ha.vm_component_protecting())),
            ha_heartbeat_datastore_policy: non_empty(info.and_then(|ha| ha.h_b_datastore_candidate_policy())),
            ha_heartbeat_datastore_ids: info.map(|ha| ids_of(ha.heartbeat_datastore())),
            ha_advanced_options: info.map(|ha| read_options(ha.option())),
            protection,
            admission: Admission::read(info),
        }
    }

    pub fn info(
        &self,
        live: &Ha,
        declared: &Ha,
        current: Option<&api::ClusterDasConfigInfo>,
    ) -> api::ClusterDasConfigInfo {
        let mut info = api::ClusterDasConfigInfo::new()
            .with_enabled(self.ha_enabled)
            .with_host_monitoring(&self.ha_host_monitoring)
            .with_vm_component_protecting(&self.ha_vm_component_protection)
            .with_h_b_datastore_candidate_policy(&self.ha_heartbeat_datastore_policy)
            // Always sent, because leaving the list out empties it.
            .with_heartbeat_datastore(refs_of::<api::Datastore>(
                self.ha_heartbeat_datastore_ids.iter().flatten(),
            ))
            .with_option(options_to_send(&self.ha_advanced_options, &live.ha_advanced_options));
        if self.protection != live.protection {
            info.set_vm_monitoring(&self.protection.ha_vm_monitoring);
            info.set_default_vm_settings(self.protection.settings());
        }
        if self.admission != live.admission {
            let policy = current.and_then(|ha| ha.admission_control_policy());
            self.admission.write(&mut info, &declared.admission, policy);
        }
        info
    }
}

#[derive(PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Restarts {
    /// What a restarted machine must reach before HA starts those of the next priority.
    #[schemars(transform = default("none").one_of(READY_CONDITIONS))]
    ha_vm_dependency_restart_condition: Option<String>,
    /// Seconds to wait after that.
    #[schemars(transform = default(0))]
    ha_vm_restart_additional_delay: Option<i32>,
}

impl Restarts {
    pub fn read(info: Option<&api::ClusterOrchestrationInfo>) -> Restarts {
        let readiness = info.and_then(|orchestration| orchestration.default_vm_readiness());
        Restarts {
            ha_vm_dependency_restart_condition: non_empty(
                readiness.and_then(|ready| ready.ready_condition()),
            ),
            ha_vm_restart_additional_delay: readiness.map(|ready| ready.post_ready_delay().unwrap_or(0)),
        }
    }

    pub fn info(&self) -> api::ClusterOrchestrationInfo {
        let readiness = api::ClusterVmReadiness::new()
            .with_ready_condition(&self.ha_vm_dependency_restart_condition)
            .with_post_ready_delay(self.ha_vm_restart_additional_delay);
        api::ClusterOrchestrationInfo::new().with_default_vm_readiness(readiness)
    }
}

#[derive(PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ProactiveHa {
    /// Whether machines are moved off hosts whose hardware is reported to be degrading. Needs DRS.
    #[schemars(transform = default(false))]
    proactive_ha_enabled: Option<bool>,
    /// Whether that happens by itself, or is only recommended.
    #[schemars(transform = default("Manual").one_of(&["Manual", "Automated"]))]
    proactive_ha_automation_level: Option<String>,
    /// What becomes of a moderately degraded host.
    #[schemars(transform = default(QUARANTINE).one_of(&[MAINTENANCE, QUARANTINE]))]
    proactive_ha_moderate_remediation: Option<String>,
    /// What becomes of a severely degraded host.
    #[schemars(transform = default(QUARANTINE).one_of(&[MAINTENANCE, QUARANTINE]))]
    proactive_ha_severe_remediation: Option<String>,
    /// The ids of the health providers to listen to.
    #[schemars(transform = set())]
    proactive_ha_provider_ids: Option<Vec<String>>,
}

impl ProactiveHa {
    pub fn read(info: Option<&api::ClusterInfraUpdateHaConfigInfo>) -> ProactiveHa {
        ProactiveHa {
            proactive_ha_enabled: info.and_then(|ha| ha.enabled()),
            proactive_ha_automation_level: non_empty(info.and_then(|ha| ha.behavior())),
            proactive_ha_moderate_remediation: non_empty(info.and_then(|ha| ha.moderate_remediation())),
            proactive_ha_severe_remediation: non_empty(info.and_then(|ha| ha.severe_remediation())),
            proactive_ha_provider_ids: info
                .map(|ha| ha.providers().filter_map(|id| non_empty(Some(id))).collect()),
        }
    }

    pub fn validate(&self, report: &mut Report) {
        if self.proactive_ha_moderate_remediation.as_deref() == Some(MAINTENANCE)
            && self.proactive_ha_severe_remediation.as_deref() == Some(QUARANTINE)
        {
            report.refuse(
                "proactiveHaSevereRemediation",
                format_args!("cannot be milder than proactiveHaModerateRemediation; set it to {MAINTENANCE}"),
            );
        }
    }

    pub fn info(&self, live: &ProactiveHa) -> api::ClusterInfraUpdateHaConfigInfo {
        let mut providers = self.proactive_ha_provider_ids.clone().unwrap_or_default();
        if providers.is_empty() && live.proactive_ha_provider_ids.iter().flatten().next().is_some() {
            // This is how the API spells an empty list.
            providers.push(String::new());
        }
        api::ClusterInfraUpdateHaConfigInfo::new()
            .with_enabled(self.proactive_ha_enabled)
            .with_behavior(&self.proactive_ha_automation_level)
            .with_moderate_remediation(&self.proactive_ha_moderate_remediation)
            .with_severe_remediation(&self.proactive_ha_severe_remediation)
            .with_providers(providers)
    }
}
