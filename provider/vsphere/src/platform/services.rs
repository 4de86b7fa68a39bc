//! The namespaces that vCenter makes for a Supervisor's services, and that no user can delete.

use crate::prelude::*;

const SERVICES: &str = "/api/vcenter/namespace-management/supervisor-services";
/// These come with a Supervisor, so vCenter need not list them.
const CORE_SERVICES: [&str; 3] = ["tkg", "velero", "cci-ns"];

#[derive(Deserialize)]
struct Service {
    /// Such as `harbor.tanzu.vmware.com`, whose namespaces are named after `harbor`.
    supervisor_service: String,
}

#[derive(Debug, PartialEq)]
enum Owner<'a> {
    User,
    Service,
    /// `svc-billing-prod1` has the form of `svc-tkg-m829h`, so that counts only if there is such a service.
    ServiceIfKnown(&'a str),
}

/// The name of a service's namespace ends in the cluster's id, or in five random characters.
fn owner(namespace: &str) -> Owner<'_> {
    let Some((service, suffix)) = namespace.strip_prefix("svc-").and_then(|rest| rest.rsplit_once('-'))
    else {
        return Owner::User;
    };
    let is_cluster = suffix.strip_prefix('c').is_some_and(|number| number.parse::<u64>().is_ok());
    match suffix.len() {
        _ if is_cluster && service.ends_with("-domain") => Owner::Service,
        5 if CORE_SERVICES.contains(&service) => Owner::Service,
        5 => Owner::ServiceIfKnown(service),
        _ => Owner::User,
    }
}

/// In doubt a namespace is a user's, which keeps its Supervisor from being deleted.
pub async fn without_service_namespaces(cx: &Cx, mut namespaces: Vec<String>) -> Vec<String> {
    let mut services: Vec<Service> = Vec::new();
    if namespaces.iter().any(|name| matches!(owner(name), Owner::ServiceIfKnown(_))) {
        services = cx.vim().rest().get(SERVICES).await.unwrap_or_default();
    }
    namespaces.retain(|name| match owner(name) {
        Owner::User => true,
        Owner::Service => false,
        Owner::ServiceIfKnown(name) => {
            services.iter().all(|service| service.supervisor_service.split('.').next() != Some(name))
        }
    });
    namespaces
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_vcenters_own_forms_belong_to_a_service() {
        for name in ["svc-tkg-m829h", "svc-cci-ns-domain-c10", "svc-contour-domain-c1007"] {
            assert_eq!(owner(name), Owner::Service, "{name}");
        }
        for name in ["svc-billing", "svc-tkg-staging", "svc-domain-c10", "tkg-m829h", "svc-a-domain-core"] {
            assert_eq!(owner(name), Owner::User, "{name}");
        }
        assert_eq!(owner("svc-billing-prod1"), Owner::ServiceIfKnown("billing"));
    }
}
