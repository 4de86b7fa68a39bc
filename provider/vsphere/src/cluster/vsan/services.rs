//! The settings of vSAN's own API.

use crate::cluster::configuration::{ids_of, missing_from, refs_of};
use crate::prelude::*;

#[derive(Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Services {
    /// Whether the hosts pool their disks into a vSAN datastore. It is turned off only by `false`, and only
    /// while that datastore holds no machines.
    #[schemars(transform = default(false).kept())]
    vsan_enabled: Option<bool>,
    /// Whether vSAN uses the Express Storage Architecture, which is chosen as it is turned on. Needs vSphere 8.
    #[schemars(transform = default(false).kept().conflicts_with(&["vsanDedupEnabled", "vsanCompressionEnabled"]))]
    vsan_esa_enabled: Option<bool>,
    /// Whether data is deduplicated, which needs compression too. A change reformats each disk group in turn.
    #[schemars(transform = default(false).kept())]
    vsan_dedup_enabled: Option<bool>,
    /// Whether data is compressed. A change reformats each disk group in turn.
    #[schemars(transform = default(false).kept())]
    vsan_compression_enabled: Option<bool>,
    /// Whether vSAN records its performance.
    #[schemars(transform = default(false))]
    vsan_performance_enabled: Option<bool>,
    /// Whether it records more detail.
    #[schemars(transform = default(false))]
    vsan_verbose_mode_enabled: Option<bool>,
    /// Whether it records network statistics every second.
    #[schemars(transform = default(false))]
    vsan_network_diagnostic_mode_enabled: Option<bool>,
    /// Whether guests can give unused space back.
    #[schemars(transform = default(false))]
    vsan_unmap_enabled: Option<bool>,
    /// Whether data is encrypted between hosts.
    #[schemars(transform = default(false).conflicts_with(&["vsanRemoteDatastoreIds"]))]
    vsan_dit_encryption_enabled: Option<bool>,
    /// Minutes between new keys for that encryption.
    #[schemars(transform = always().between(30, 10080).only_when("vsanDitEncryptionEnabled", true))]
    vsan_dit_rekey_interval: Option<i32>,
    /// The vSAN datastores of other clusters to mount.
    #[schemars(transform = set().length(0, 5).valid(ids::datastore))]
    vsan_remote_datastore_ids: Option<Vec<String>>,
}

fn system() -> MoRef {
    MoRef::new("VsanVcClusterConfigSystem", "vsan-cluster-config-system")
}

fn on(setting: Option<bool>) -> bool {
    setting == Some(true)
}

async fn reconfigure(cx: &Cx, doing: &str, cluster: &MoRef, spec: api::VimVsanReconfigSpec) -> Result<()> {
    let call = api::VsanClusterReconfig::new(&system()).with_cluster(cluster);
    cx.run(doing, call.with_vsan_reconfig_spec(spec.with_modify(true))).await
}

impl Services {
    pub fn off() -> Services {
        Services::of(&api::VsanConfigInfoEx::new())
    }

    pub async fn read(cx: &Cx, cluster: &MoRef) -> Result<Services> {
        Ok(Services::of(
            &cx.vim().call(api::VsanClusterGetConfig::new(&system()).with_cluster(cluster)).await?,
        ))
    }

    /// vSAN leaves out the section of a service that was never turned on.
    fn of(info: &api::VsanConfigInfoEx) -> Services {
        let (efficiency, performance) = (info.data_efficiency_config(), info.perfsvc_config());
        let encryption = info.data_in_transit_encryption_config();
        let stores = info.datastore_config().and_then(|it| it.downcast::<api::VsanAdvancedDatastoreConfig>());
        Services {
            vsan_enabled: Some(on(info.enabled())),
            vsan_esa_enabled: Some(on(info.vsan_esa_enabled())),
            vsan_dedup_enabled: Some(on(efficiency.and_then(|it| it.dedup_enabled()))),
            vsan_compression_enabled: Some(on(efficiency.and_then(|it| it.compression_enabled()))),
            vsan_performance_enabled: Some(on(performance.and_then(|it| it.enabled()))),
            vsan_verbose_mode_enabled: Some(on(performance.and_then(|it| it.verbose_mode()))),
            vsan_network_diagnostic_mode_enabled: Some(on(performance.and_then(|it| it.diagnostic_mode()))),
            vsan_unmap_enabled: Some(on(info.unmap_config().and_then(|it| it.enable()))),
            vsan_dit_encryption_enabled: Some(on(encryption.and_then(|it| it.enabled()))),
            vsan_dit_rekey_interval: encryption.and_then(|it| it.rekey_interval()),
            vsan_remote_datastore_ids: Some(ids_of(stores.into_iter().flat_map(|it| it.remote_datastores()))),
        }
    }

    pub fn is_on(&self) -> bool {
        on(self.vsan_enabled)
    }

    pub fn mounts(&self, datastore_id: &str) -> bool {
        self.vsan_remote_datastore_ids.iter().flatten().any(|id| id == datastore_id)
    }

    fn efficiency(&self) -> [bool; 2] {
        [self.vsan_dedup_enabled, self.vsan_compression_enabled].map(on)
    }

    fn performance(&self) -> [bool; 3] {
        let modes = [self.vsan_verbose_mode_enabled, self.vsan_network_diagnostic_mode_enabled];
        [self.vsan_performance_enabled, modes[0], modes[1]].map(on)
    }

    /// Refuses a setting that is on while one that it needs is off. One that is not known may be either.
    pub fn validate(&self, report: &mut Report) {
        let performance = ("vsanPerformanceEnabled", self.vsan_performance_enabled);
        let needs = [
            ("vsanEsaEnabled", self.vsan_esa_enabled, ("vsanEnabled", self.vsan_enabled)),
            ("vsanEsaEnabled", self.vsan_esa_enabled, ("vsanUnmapEnabled", self.vsan_unmap_enabled)),
            (
                "vsanDedupEnabled",
                self.vsan_dedup_enabled,
                ("vsanCompressionEnabled", self.vsan_compression_enabled),
            ),
            ("vsanVerboseModeEnabled", self.vsan_verbose_mode_enabled, performance),
            ("vsanNetworkDiagnosticModeEnabled", self.vsan_network_diagnostic_mode_enabled, performance),
        ];
        for (name, setting, (other, needed)) in needs {
            if on(setting) && needed == Some(false) {
                report.refuse(name, format_args!("needs {other}; set that to true, or this to false"));
            }
        }
    }

    pub fn review(&self, live: &Services, report: &mut Report) {
        if self == live {
            return;
        }
        self.validate(report);
        if live.is_on() && self.is_on() && on(self.vsan_esa_enabled) != on(live.vsan_esa_enabled) {
            report.refuse("vsanEsaEnabled", "cannot change while vSAN is on; set vsanEnabled to false first");
        }
        if live.is_on() && !self.is_on() {
            report.warn("vsanEnabled: turning vSAN off makes everything on its datastore unreachable");
        }
        if live.is_on() && self.efficiency() != live.efficiency() {
            report.warn(
                "vsanDedupEnabled, vsanCompressionEnabled: vSAN will empty and reformat each disk group in \
                 turn; this has not yet run against real vSphere",
            );
        }
        if self.vsan_dit_encryption_enabled != live.vsan_dit_encryption_enabled {
            report.unknown_output("vsanDitRekeyInterval");
        }
    }

    /// Sends the sections that differ from `live`, but for remote datastores.
    pub async fn apply(&self, cx: &Cx, cluster: &MoRef, live: &Services) -> Result<()> {
        let mut spec = api::VimVsanReconfigSpec::new();
        let is_esa = on(self.vsan_esa_enabled);
        if (self.is_on(), is_esa) != (live.is_on(), on(live.vsan_esa_enabled)) {
            // Some releases choose ESA when they are not told, and those before 8 cannot be told.
            let can_choose = is_esa || cx.vim().api_version().await? >= vim::ApiVersion::new(8, 0, 0, 1);
            let config = api::VsanClusterConfigInfo::new()
                .with_enabled(self.is_on())
                .with_default_config(api::VsanClusterConfigInfoHostDefaultInfo::new());
            spec.set_vsan_cluster_config(config.with_vsan_esa_enabled(can_choose.then_some(is_esa)));
        }
        if self.efficiency() != live.efficiency() {
            let [dedup, compression] = self.efficiency();
            let config = api::VsanDataEfficiencyConfig::new().with_dedup_enabled(dedup);
            spec.set_data_efficiency_config(config.with_compression_enabled(compression));
        }
        if self.performance() != live.performance() {
            let [enabled, verbose, diagnostic] = self.performance();
            let config = api::VsanPerfsvcConfig::new().with_enabled(enabled).with_verbose_mode(verbose);
            spec.set_perfsvc_config(config.with_diagnostic_mode(diagnostic));
        }
        if self.vsan_unmap_enabled != live.vsan_unmap_enabled {
            spec.set_unmap_config(api::VsanUnmapConfig::new().with_enable(on(self.vsan_unmap_enabled)));
        }
        let encryption = |it: &Services| (on(it.vsan_dit_encryption_enabled), it.vsan_dit_rekey_interval);
        if encryption(self) != encryption(live) {
            let (enabled, interval) = encryption(self);
            let config = api::VsanDataInTransitEncryptionConfig::new().with_enabled(enabled);
            spec.set_data_in_transit_encryption_config(config.with_rekey_interval(if enabled {
                interval
            } else {
                None
            }));
        }
        if spec.is_empty() { Ok(()) } else { reconfigure(cx, "configuring vSAN", cluster, spec).await }
    }

    /// Mounts and unmounts other clusters' datastores.
    pub async fn mount(&self, cx: &Cx, cluster: &MoRef, live: &Services) -> Result<()> {
        let (wanted, mounted) = (&self.vsan_remote_datastore_ids, &live.vsan_remote_datastore_ids);
        if missing_from(wanted, mounted).is_empty() && missing_from(mounted, wanted).is_empty() {
            return Ok(());
        }
        let stores = refs_of::<api::Datastore>(wanted.iter().flatten());
        let config = api::VsanAdvancedDatastoreConfig::new().with_remote_datastores(stores);
        let spec = api::VimVsanReconfigSpec::new().with_datastore_config(config);
        reconfigure(cx, "setting vsanRemoteDatastoreIds", cluster, spec).await
    }
}
