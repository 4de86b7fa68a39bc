//! The policy of a standard switch, which its port groups inherit unless they have their own.

use serde_json::Value;

use crate::network::teaming::Order;
use crate::network::{owned, reset_to};
use crate::prelude::*;

const TEAMING: &[&str] = &["loadbalance_ip", "loadbalance_srcmac", "loadbalance_srcid", "failover_explicit"];

/// What a port group inherits shows only in its `computedPolicy`.
fn setting(default: impl Into<Value> + Clone + 'static, inherits: bool) -> Marks {
    let rule = reset_to(default, inherits);
    if inherits { rule.declared_only() } else { rule }
}

/// A new port group allows only what it declares, as in the bridged provider, whatever its switch allows.
fn security(of_switch: bool, is_port_group: bool) -> Marks {
    if is_port_group { default(false).declared_only() } else { default(of_switch) }
}

fn rate(inherits: bool) -> Marks {
    let rule = min(0).only_when("shapingEnabled", true).inherited(inherits);
    if inherits { rule.declared_only() } else { rule }
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Policy<const INHERITS: bool> {
    /// Whether a guest may send frames from a MAC address other than its own.
    #[schemars(transform = security(true, INHERITS))]
    allow_forged_transmits: Option<bool>,
    /// Whether a guest still receives frames after it changes its MAC address.
    #[schemars(transform = security(true, INHERITS))]
    allow_mac_changes: Option<bool>,
    /// Whether a guest may receive frames that are meant for others.
    #[schemars(transform = security(false, INHERITS))]
    allow_promiscuous: Option<bool>,
    /// Whether beacon probes detect a failed uplink, besides its link state.
    #[schemars(transform = setting(false, INHERITS))]
    check_beacon: Option<bool>,
    /// Whether traffic returns to an active uplink once that has recovered.
    #[schemars(transform = setting(true, INHERITS))]
    failback: Option<bool>,
    /// Whether physical switches are told of a failover.
    #[schemars(transform = setting(true, INHERITS))]
    notify_switches: Option<bool>,
    /// How traffic is spread over the active uplinks.
    #[schemars(transform = setting("loadbalance_srcid", INHERITS).one_of(TEAMING))]
    teaming_policy: Option<String>,
    /// Whether each port's outgoing traffic is limited.
    #[schemars(transform = setting(false, INHERITS))]
    shaping_enabled: Option<bool>,
    /// A port's average rate, in bits per second.
    #[schemars(transform = rate(INHERITS))]
    shaping_average_bandwidth: Option<i64>,
    /// A port's rate during a burst, in bits per second.
    #[schemars(transform = rate(INHERITS))]
    shaping_peak_bandwidth: Option<i64>,
    /// The size of a port's largest burst, in bytes.
    #[schemars(transform = rate(INHERITS))]
    shaping_burst_size: Option<i64>,
}

impl<const INHERITS: bool> Policy<INHERITS> {
    pub fn of(policy: Option<&api::HostNetworkPolicy>) -> Self {
        let security = policy.and_then(|policy| policy.security());
        let teaming = policy.and_then(|policy| policy.nic_teaming());
        let shaping = policy.and_then(|policy| policy.shaping_policy());
        // A host reports no rates while shaping is off.
        let rate = |get: fn(&api::HostNetworkTrafficShapingPolicy) -> Option<i64>| {
            shaping.and_then(|shaping| get(shaping).or(shaping.enabled().map(|_| 0)))
        };
        Policy {
            allow_forged_transmits: security.and_then(|security| security.forged_transmits()),
            allow_mac_changes: security.and_then(|security| security.mac_changes()),
            allow_promiscuous: security.and_then(|security| security.allow_promiscuous()),
            check_beacon: teaming.and_then(|teaming| teaming.failure_criteria()?.check_beacon()),
            failback: teaming.and_then(|teaming| teaming.rolling_order()).map(|rolling| !rolling),
            notify_switches: teaming.and_then(|teaming| teaming.notify_switches()),
            teaming_policy: teaming.and_then(|teaming| teaming.policy()).map(str::to_owned),
            shaping_enabled: shaping.and_then(|shaping| shaping.enabled()),
            shaping_average_bandwidth: rate(|shaping| shaping.average_bandwidth()),
            shaping_peak_bandwidth: rate(|shaping| shaping.peak_bandwidth()),
            shaping_burst_size: rate(|shaping| shaping.burst_size()),
        }
    }

    /// Writes into `policy` what differs from `live`. The rest stays as it is, inherited or not.
    pub fn write(&self, live: &Self, policy: &mut api::HostNetworkPolicy) {
        if self.allow_forged_transmits != live.allow_forged_transmits {
            policy.security_mut().set_forged_transmits(self.allow_forged_transmits);
        }
        if self.allow_mac_changes != live.allow_mac_changes {
            policy.security_mut().set_mac_changes(self.allow_mac_changes);
        }
        if self.allow_promiscuous != live.allow_promiscuous {
            policy.security_mut().set_allow_promiscuous(self.allow_promiscuous);
        }
        if self.check_beacon != live.check_beacon {
            policy.nic_teaming_mut().set_failure_criteria(self.check_beacon.map(failure_criteria));
        }
        if self.failback != live.failback {
            policy.nic_teaming_mut().set_rolling_order(self.failback.map(|failback| !failback));
        }
        if self.notify_switches != live.notify_switches {
            policy.nic_teaming_mut().set_notify_switches(self.notify_switches);
        }
        if self.teaming_policy != live.teaming_policy {
            policy.nic_teaming_mut().set_policy(&self.teaming_policy);
        }
        if self.shaping() != live.shaping() {
            policy.set_shaping_policy(self.shaping());
        }
    }

    /// A host takes shaping only with all three of its rates.
    pub fn review(&self, live: &Self, report: &mut Report) {
        if self.shaping_enabled != Some(true) || self.shaping() == live.shaping() {
            return;
        }
        let rates = [
            ("shapingAverageBandwidth", self.shaping_average_bandwidth),
            ("shapingPeakBandwidth", self.shaping_peak_bandwidth),
            ("shapingBurstSize", self.shaping_burst_size),
        ];
        for (name, _) in rates.into_iter().filter(|(_, rate)| rate.is_none_or(|rate| rate == 0)) {
            report.refuse(name, "is needed by shapingEnabled; set it above 0");
        }
    }

    fn shaping(&self) -> api::HostNetworkTrafficShapingPolicy {
        let rate = |rate: Option<i64>| rate.filter(|rate| *rate > 0 && self.shaping_enabled == Some(true));
        api::HostNetworkTrafficShapingPolicy::new()
            .with_enabled(self.shaping_enabled)
            .with_average_bandwidth(rate(self.shaping_average_bandwidth))
            .with_peak_bandwidth(rate(self.shaping_peak_bandwidth))
            .with_burst_size(rate(self.shaping_burst_size))
    }

    /// The settings under the bridged provider's keys.
    pub fn as_map(&self, order: Option<&Order>) -> BTreeMap<String, String> {
        fn shown(value: Option<impl ToString>) -> Option<String> {
            value.map(|value| value.to_string())
        }
        let settings = [
            ("allow_forged_transmits", shown(self.allow_forged_transmits)),
            ("allow_mac_changes", shown(self.allow_mac_changes)),
            ("allow_promiscuous", shown(self.allow_promiscuous)),
            ("check_beacon", shown(self.check_beacon)),
            ("failback", shown(self.failback)),
            ("notify_switches", shown(self.notify_switches)),
            ("teaming_policy", self.teaming_policy.clone()),
            ("shaping_enabled", shown(self.shaping_enabled)),
            ("shaping_average_bandwidth", shown(self.shaping_average_bandwidth)),
            ("shaping_peak_bandwidth", shown(self.shaping_peak_bandwidth)),
            ("shaping_burst_size", shown(self.shaping_burst_size)),
        ];
        let mut map: BTreeMap<_, _> =
            settings.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect();
        let lists = order
            .into_iter()
            .flat_map(|order| [("active_nics", &order.active), ("standby_nics", &order.standby)]);
        for (key, list) in lists.filter(|(_, list)| !list.is_empty()) {
            map.insert(format!("{key}.#"), list.len().to_string());
            map.extend(list.iter().enumerate().map(|(index, nic)| (format!("{key}.{index}"), nic.clone())));
        }
        map
    }
}

/// Completes a port group's stored outputs from `computedPolicy`, so that a setting which the program newly
/// declares is compared with the one in force.
pub fn fill_in_inherited(outputs: &mut Value) {
    let Some(Value::Object(in_force)) = outputs.get("computedPolicy").cloned() else { return };
    let Some(outputs) = outputs.as_object_mut() else { return };
    for (key, text) in in_force.iter().filter_map(|(key, text)| Some((key, text.as_str()?))) {
        let (name, value) = match key.split_once('.') {
            None => (key.as_str(), serde_json::from_str(text).unwrap_or_else(|_| text.into())),
            Some((list, "#")) => {
                (list, (0..).map_while(|at| in_force.get(&format!("{list}.{at}")).cloned()).collect())
            }
            Some(_) => continue,
        };
        let mut words = name.split('_');
        let first = words.next().unwrap_or_default().to_owned();
        let property = words.fold(first, |property, word| {
            let mut letters = word.chars();
            property
                + &letters
                    .next()
                    .map(|c| c.to_ascii_uppercase())
                    .into_iter()
                    .chain(letters)
                    .collect::<String>()
        });
        outputs.entry(property).or_insert(value);
    }
}

/// Hosts want the criteria whole. All but the beacon are deprecated, and get the values that hosts report.
fn failure_criteria(check_beacon: bool) -> api::HostNicFailureCriteria {
    api::HostNicFailureCriteria::new()
        .with_check_speed("minimum")
        .with_speed(10)
        .with_check_duplex(false)
        .with_full_duplex(false)
        .with_check_error_percent(false)
        .with_percentage(0)
        .with_check_beacon(check_beacon)
}

pub fn order_of(policy: Option<&api::HostNetworkPolicy>) -> Option<Order> {
    let order = policy?.nic_teaming()?.nic_order()?;
    Some(Order { active: owned(order.active_nic()), standby: owned(order.standby_nic()) })
}

/// `None` makes a port group follow its switch.
pub fn write_order(order: Option<Order>, policy: &mut api::HostNetworkPolicy) {
    let order = order.map(|order| {
        api::HostNicOrderPolicy::new().with_active_nic(order.active).with_standby_nic(order.standby)
    });
    policy.nic_teaming_mut().set_nic_order(order);
}
