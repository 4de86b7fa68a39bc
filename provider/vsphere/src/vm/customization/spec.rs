//! A customization as vSphere takes it.

use std::net::IpAddr;

use ipnet::IpNet;

use super::{Customization, Interface, LinuxOptions, WindowsOptions};
use crate::prelude::*;
use crate::vm::{given, listed};

pub(super) fn revealed(secret: &Option<Secret>) -> Option<&str> {
    secret.as_ref().map(Secret::expose).filter(|text| !text.is_empty())
}

fn subnet(address: &Option<String>, prefix: Option<u8>) -> Option<IpNet> {
    IpNet::new(given(address)?.parse().ok()?, prefix?).ok()
}

impl Interface {
    pub(super) fn ipv4(&self) -> Option<IpNet> {
        subnet(&self.ipv4_address, self.ipv4_netmask)
    }

    pub(super) fn ipv6(&self) -> Option<IpNet> {
        subnet(&self.ipv6_address, self.ipv6_netmask)
    }
}

impl Customization {
    /// The first adapter that can reach a gateway. A link-local one is within reach of any.
    pub(super) fn gateway_adapter(
        &self,
        gateway: &Option<String>,
        family: fn(&Interface) -> Option<IpNet>,
    ) -> Option<usize> {
        let gateway: IpAddr = given(gateway)?.parse().ok()?;
        let is_link_local = matches!(gateway, IpAddr::V6(ip) if ip.is_unicast_link_local());
        listed(&self.network_interfaces)
            .iter()
            .position(|nic| family(nic).is_some_and(|net| is_link_local || net.contains(&gateway)))
    }

    /// vSphere wants one entry for each of the VM's adapters, so those beyond the list get DHCP.
    pub fn spec(&self, adapters: usize) -> api::CustomizationSpec {
        let (interfaces, dhcp) = (listed(&self.network_interfaces), Interface::default());
        let mappings = (0..adapters.max(interfaces.len())).map(|index| {
            api::CustomizationAdapterMapping::new()
                .with_adapter(self.adapter(index, interfaces.get(index).unwrap_or(&dhcp)))
        });
        let mut servers = listed(&self.dns_server_lists).to_vec();
        for server in interfaces
            .iter()
            .flat_map(|nic| listed(&nic.dns_server_lists))
            .filter(|_| self.linux_options.is_some())
        {
            if !servers.contains(server) {
                servers.push(server.clone());
            }
        }
        let global = api::CustomizationGlobalIPSettings::new()
            .with_dns_server_list(servers)
            .with_dns_suffix_list(listed(&self.dns_suffix_lists));
        let identity: api::CustomizationIdentitySettings = match (&self.linux_options, &self.windows_options)
        {
            (Some(linux), _) => linux.identity().into(),
            (_, Some(windows)) => windows.identity().into(),
            _ => api::CustomizationSysprepText::new()
                .with_value(revealed(&self.windows_sysprep_text).unwrap_or_default())
                .into(),
        };
        api::CustomizationSpec::new()
            .with_identity(identity)
            .with_global_ip_settings(global)
            .with_nic_setting_map(mappings)
    }

    fn adapter(&self, index: usize, nic: &Interface) -> api::CustomizationIPSettings {
        let gateway =
            |gateway, family| given(gateway).filter(|_| self.gateway_adapter(gateway, family) == Some(index));
        let mut settings = match nic.ipv4() {
            Some(net) => api::CustomizationIPSettings::new()
                .with_ip(api::CustomizationFixedIp::new().with_ip_address(net.addr().to_string()))
                .with_subnet_mask(net.netmask().to_string())
                .with_gateway(gateway(&self.ipv4_gateway, Interface::ipv4)),
            None => api::CustomizationIPSettings::new().with_ip(api::CustomizationDhcpIpGenerator::new()),
        };
        if let Some(net) = nic.ipv6() {
            let fixed = api::CustomizationFixedIpV6::new()
                .with_ip_address(given(&nic.ipv6_address))
                .with_subnet_mask(i32::from(net.prefix_len()));
            let ipv6 = api::CustomizationIPSettingsIpV6AddressSpec::new().with_ip([fixed]);
            settings.set_ip_v6_spec(ipv6.with_gateway(gateway(&self.ipv6_gateway, Interface::ipv6)));
        }
        // Windows ignores the global DNS servers.
        let inherits = listed(&nic.dns_server_lists).is_empty() && self.linux_options.is_none();
        let servers = if inherits { &self.dns_server_lists } else { &nic.dns_server_lists };
        settings.with_dns_server_list(listed(servers)).with_dns_domain(given(&nic.dns_domain))
    }
}

impl LinuxOptions {
    fn identity(&self) -> api::CustomizationLinuxPrep {
        api::CustomizationLinuxPrep::new()
            .with_host_name(api::CustomizationFixedName::new().with_name(&self.host_name))
            .with_domain(&self.domain)
            .with_time_zone(given(&self.time_zone))
            .with_hw_clock_utc(self.hw_clock_utc)
            .with_script_text(revealed(&self.script_text))
    }
}

impl WindowsOptions {
    fn identity(&self) -> api::CustomizationSysprep {
        let password = |secret| {
            revealed(secret)
                .map(|text| api::CustomizationPassword::new().with_value(text).with_plain_text(true))
        };
        let unattended = api::CustomizationGuiUnattended::new()
            .with_password(password(&self.admin_password))
            .with_time_zone(self.time_zone)
            .with_auto_logon(self.auto_logon == Some(true))
            .with_auto_logon_count(self.auto_logon_count);
        let user = api::CustomizationUserData::new()
            .with_full_name(&self.full_name)
            .with_org_name(&self.organization_name)
            .with_computer_name(api::CustomizationFixedName::new().with_name(&self.computer_name))
            .with_product_id(revealed(&self.product_key).unwrap_or_default());
        let membership = api::CustomizationIdentification::new()
            .with_join_workgroup(
                given(&self.workgroup).or(given(&self.join_domain).is_none().then_some("WORKGROUP")),
            )
            .with_join_domain(given(&self.join_domain))
            .with_domain_admin(given(&self.domain_admin_user))
            .with_domain_admin_password(password(&self.domain_admin_password))
            .with_domain_ou(given(&self.domain_ou));
        let commands = listed(&self.run_once_command_lists);
        let run_once =
            (!commands.is_empty()).then(|| api::CustomizationGuiRunOnce::new().with_command_list(commands));
        api::CustomizationSysprep::new()
            .with_gui_unattended(unattended)
            .with_user_data(user)
            .with_identification(membership)
            .with_gui_run_once(run_once)
    }
}

/// The static addresses in a specification, IPv4 first.
pub fn static_addresses(spec: &api::CustomizationSpec) -> Vec<String> {
    let adapters = || spec.nic_setting_map().filter_map(|mapping| mapping.adapter());
    let ipv4 =
        adapters().filter_map(|adapter| adapter.ip()?.downcast::<api::CustomizationFixedIp>()?.ip_address());
    let generators = adapters().filter_map(|adapter| adapter.ip_v6_spec()).flat_map(|ipv6| ipv6.ip());
    let ipv6 =
        generators.filter_map(|generator| generator.downcast::<api::CustomizationFixedIpV6>()?.ip_address());
    ipv4.chain(ipv6).map(str::to_owned).collect()
}
