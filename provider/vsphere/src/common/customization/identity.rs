//! Who the guest becomes.

use super::checks::LONGEST_NETBIOS_NAME;
use super::{given, listed, owned, revealed, strings};
use crate::prelude::*;

/// The identity of a Linux guest.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Linux {
    /// The host name, without the domain: up to 63 letters, digits and hyphens.
    pub host_name: String,
    /// The DNS domain.
    pub domain: String,
    /// A zone of the tz database, such as `Europe/Berlin`.
    #[schemars(transform = always().default(""))]
    pub time_zone: Option<String>,
    /// Whether the hardware clock runs in UTC.
    #[schemars(transform = always().default(true))]
    pub hw_clock_utc: Option<bool>,
    /// A script that runs before and after the customization, if the guest's VMware Tools allow scripts.
    #[schemars(transform = always().default(""))]
    pub script_text: Option<Secret>,
}

/// The identity of a Windows guest.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Windows {
    /// The computer's name, in letters, digits and hyphens. The guest gets its first 15 characters.
    pub computer_name: String,
    /// The new password of the local administrator. vCenter gives it back only encrypted.
    #[schemars(transform = always().write_only().default("").never_replaces().resent_in_doubt())]
    pub admin_password: Option<Secret>,
    /// The registered owner.
    #[schemars(transform = always().default("Administrator"))]
    pub full_name: Option<String>,
    /// The registered organization.
    #[schemars(transform = always().default("Managed by Terraform"))]
    pub organization_name: Option<String>,
    /// The key that activates Windows.
    #[schemars(transform = always().default("").never_replaces())]
    pub product_key: Option<Secret>,
    /// Microsoft's index of the time zone; 85 is London's.
    #[schemars(transform = always().default(85).min(0))]
    pub time_zone: Option<i32>,
    /// Whether the administrator is logged on without a prompt, which is when run-once commands run.
    #[schemars(transform = always().default(false))]
    pub auto_logon: Option<bool>,
    /// How many times that happens.
    #[schemars(transform = always().default(1).min(0))]
    pub auto_logon_count: Option<i32>,
    /// Commands that run at the first logon.
    #[schemars(transform = always())]
    pub run_once_command_lists: Option<Vec<String>>,
    /// The workgroup to join. A clone with no domain either joins `WORKGROUP`.
    #[schemars(transform = always().default("").conflicts_with(&["joinDomain"]))]
    pub workgroup: Option<String>,
    /// The Active Directory domain to join.
    #[schemars(transform = always().default(""))]
    pub join_domain: Option<String>,
    /// An account that may join computers to that domain.
    #[schemars(transform = always().default("").needs(&["joinDomain"]))]
    pub domain_admin_user: Option<String>,
    /// That account's password. vCenter gives it back only encrypted.
    #[schemars(transform = write_only().default("").needs(&["joinDomain"]).never_replaces().resent_in_doubt())]
    pub domain_admin_password: Option<Secret>,
    /// The LDAP path of the organizational unit for the computer's account. Needs vSphere 8.0 U2.
    #[schemars(transform = always().default("").needs(&["joinDomain"]))]
    pub domain_ou: Option<String>,
}

fn secret(text: Option<&str>) -> Option<Secret> {
    owned(text).map(Secret::from)
}

/// Empty where the name is prompted for or generated.
fn fixed_name(name: Option<&api::CustomizationName>) -> String {
    name.and_then(|name| name.downcast::<api::CustomizationFixedName>()?.name()).unwrap_or("").to_owned()
}

fn name_to_send(wanted: &str, stored: Option<&api::CustomizationName>) -> api::CustomizationName {
    let kept = if fixed_name(stored) == wanted { stored.cloned() } else { None };
    kept.unwrap_or_else(|| api::CustomizationFixedName::new().with_name(wanted).into())
}

/// A password that the program has not changed goes back as it came, encrypted.
fn password_to_send(
    wanted: &Option<Secret>,
    last: Option<&Option<Secret>>,
    stored: Option<&api::CustomizationPassword>,
) -> Option<api::CustomizationPassword> {
    match revealed(wanted) {
        Some(password) => Some(api::CustomizationPassword::new().with_value(password).with_plain_text(true)),
        None if last.and_then(revealed).is_none() => stored.cloned(),
        None => None,
    }
}

impl Linux {
    pub fn of(prep: &api::CustomizationLinuxPrep) -> Self {
        Linux {
            host_name: fixed_name(prep.host_name()),
            domain: prep.domain().unwrap_or("").to_owned(),
            time_zone: owned(prep.time_zone()),
            hw_clock_utc: prep.hw_clock_utc(),
            script_text: secret(prep.script_text()),
        }
    }

    pub fn onto(&self, stored: Option<&api::CustomizationLinuxPrep>) -> api::CustomizationLinuxPrep {
        (stored.cloned().unwrap_or_else(api::CustomizationLinuxPrep::new))
            .with_host_name(name_to_send(&self.host_name, stored.and_then(|prep| prep.host_name())))
            .with_domain(&self.domain)
            .with_time_zone(given(&self.time_zone))
            .with_hw_clock_utc(self.hw_clock_utc)
            .with_script_text(revealed(&self.script_text))
    }
}

impl Windows {
    pub fn of(prep: &api::CustomizationSysprep) -> Self {
        let (logon, user, network) = (prep.gui_unattended(), prep.user_data(), prep.identification());
        Windows {
            computer_name: fixed_name(user.and_then(|user| user.computer_name())),
            admin_password: secret(logon.and_then(|logon| logon.password()?.value())),
            full_name: owned(user.and_then(|user| user.full_name())),
            organization_name: owned(user.and_then(|user| user.org_name())),
            product_key: secret(user.and_then(|user| user.product_id())),
            time_zone: logon.and_then(|logon| logon.time_zone()),
            auto_logon: logon.and_then(|logon| logon.auto_logon()),
            auto_logon_count: logon.and_then(|logon| logon.auto_logon_count()),
            run_once_command_lists: strings(
                prep.gui_run_once().into_iter().flat_map(|once| once.command_list()),
            ),
            workgroup: owned(network.and_then(|network| network.join_workgroup())),
            join_domain: owned(network.and_then(|network| network.join_domain())),
            domain_admin_user: owned(network.and_then(|network| network.domain_admin())),
            domain_admin_password: secret(
                network.and_then(|network| network.domain_admin_password()?.value()),
            ),
            domain_ou: owned(network.and_then(|network| network.domain_ou())),
        }
    }

    /// The computer's name as the guest gets it.
    pub fn cut_name(&self) -> String {
        self.computer_name.chars().take(LONGEST_NETBIOS_NAME).collect()
    }

    /// What vCenter gives for them is not what a program wrote.
    pub fn without_passwords(self) -> Self {
        Windows { admin_password: None, domain_admin_password: None, ..self }
    }

    pub fn onto(
        &self,
        stored: Option<&api::CustomizationSysprep>,
        last: Option<&Windows>,
    ) -> api::CustomizationSysprep {
        let stored_logon = stored.and_then(|prep| prep.gui_unattended()?.password());
        let logon = api::CustomizationGuiUnattended::new()
            .with_password(password_to_send(
                &self.admin_password,
                last.map(|last| &last.admin_password),
                stored_logon,
            ))
            .with_time_zone(self.time_zone)
            .with_auto_logon(self.auto_logon)
            .with_auto_logon_count(self.auto_logon_count);
        let user = api::CustomizationUserData::new()
            .with_full_name(self.full_name.as_deref().unwrap_or(""))
            .with_org_name(self.organization_name.as_deref().unwrap_or(""))
            .with_computer_name(name_to_send(
                &self.computer_name,
                stored.and_then(|p| p.user_data()?.computer_name()),
            ))
            .with_product_id(revealed(&self.product_key).unwrap_or(""));
        let stored_join = stored.and_then(|prep| prep.identification()?.domain_admin_password());
        let join = password_to_send(
            &self.domain_admin_password,
            last.map(|l| &l.domain_admin_password),
            stored_join,
        );
        let network = api::CustomizationIdentification::new()
            .with_join_workgroup(given(&self.workgroup))
            .with_join_domain(given(&self.join_domain))
            .with_domain_admin(given(&self.domain_admin_user))
            .with_domain_admin_password(join)
            .with_domain_ou(given(&self.domain_ou));
        let commands = Some(listed(&self.run_once_command_lists)).filter(|commands| !commands.is_empty());
        (stored.cloned().unwrap_or_else(api::CustomizationSysprep::new))
            .with_gui_unattended(logon)
            .with_user_data(user)
            .with_gui_run_once(
                commands.map(|commands| api::CustomizationGuiRunOnce::new().with_command_list(commands)),
            )
            .with_identification(network)
    }
}
