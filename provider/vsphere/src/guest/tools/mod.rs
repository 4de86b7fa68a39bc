//! The VMware Tools transport. Tools can only start a program and move whole files, so the launcher's
//! input and output are files in a temporary folder of the guest.

mod files;
mod session;

use std::time::Duration;

use futures_util::future::BoxFuture;
use guest::{Account, Error, Patience, Platform, Session, Transport};

use self::session::ToolsSession;
use crate::prelude::*;

pub struct Tools {
    vim: Vim,
    uuid: String,
    credentials: api::NamePasswordAuthentication,
    account: Account,
}

/// A guest that has accepted our credentials.
struct Guest {
    vim: Vim,
    vm: MoRef,
    credentials: api::NamePasswordAuthentication,
    platform: Platform,
    files: MoRef,
    processes: MoRef,
}

/// Addresses a method of one of the guest managers: `request!(guest.files, MakeDirectoryInGuest)`.
macro_rules! request {
    ($guest:ident.$manager:ident, $method:ident) => {
        api::$method::new(&$guest.$manager).with_vm(&$guest.vm).with_auth($guest.credentials.clone())
    };
}
use request;

impl Tools {
    pub fn new(vim: &Vim, uuid: &str, user: &str, password: &str) -> Self {
        let credentials = api::NamePasswordAuthentication::new()
            .with_interactive_session(false)
            .with_username(user)
            .with_password(password);
        let realm = if user.contains(['\\', '@']) { "" } else { uuid };
        Tools {
            vim: vim.clone(),
            uuid: uuid.to_owned(),
            credentials,
            account: Account::new(realm, user, password),
        }
    }

    async fn log_in(&self) -> guest::Result<Guest> {
        let vim = &self.vim;
        let vm = vim.find_by_uuid(&self.uuid).await.map_err(failure)?;
        let vm = vm.ok_or_else(|| Error::failed("there is no such VM; check connection.virtualMachineId"))?;
        let properties = ["runtime.powerState", "guest.guestOperationsReady", "guest.guestFamily"];
        let state: api::VirtualMachine = vim.read(&vm, &properties).await.map_err(failure)?;
        let power =
            state.runtime().and_then(|runtime| runtime.power_state()).unwrap_or("in an unknown state");
        if power != "poweredOn" {
            return Err(Error::unreachable(format!("the VM is {power}")));
        }
        let info = state.guest().filter(|info| info.guest_operations_ready() == Some(true));
        let platform = match info.and_then(|info| info.guest_family()) {
            None | Some("") => return Err(Error::unreachable("VMware Tools is not running, or not ready")),
            Some("windowsGuest") => Platform::Windows,
            Some(_) => Platform::Posix,
        };

        let operations = vim.manager(api::ServiceContent::guest_operations_manager).await.map_err(failure)?;
        let managers: api::GuestOperationsManager =
            vim.read(operations, &["authManager", "fileManager", "processManager"]).await.map_err(failure)?;
        let (Some(auth), Some(files), Some(processes)) =
            (managers.auth_manager(), managers.file_manager(), managers.process_manager())
        else {
            return Err(Error::failed("this server offers no guest operations"));
        };
        let validate =
            api::ValidateCredentialsInGuest::new(auth).with_vm(&vm).with_auth(self.credentials.clone());
        let login = async {
            match vim.call(validate).await {
                Err(error) if error.is_fault::<api::InvalidGuestLogin>() => Ok(false),
                outcome => outcome.map(|()| true).map_err(failure),
            }
        };
        self.account.attempt(login).await?;
        let (files, processes) = (files.clone(), processes.clone());
        Ok(Guest { vim: vim.clone(), vm, credentials: self.credentials.clone(), platform, files, processes })
    }
}

impl Transport for Tools {
    fn address(&self) -> String {
        format!("VM {} through VMware Tools", self.uuid)
    }

    /// Each call may take seconds, and a script needs about ten calls.
    fn patience(&self) -> Patience {
        Patience { close: Duration::from_secs(30), probe: Duration::from_secs(300) }
    }

    fn connect(&self) -> BoxFuture<'_, guest::Result<Box<dyn Session>>> {
        Box::pin(async { Ok(Box::new(ToolsSession::new(self.log_in().await?)) as Box<dyn Session>) })
    }
}

/// Sorts a failure into those that a guest which is starting, restarting or migrating explains, and the rest.
fn failure(error: vim::Error) -> Error {
    use vim::Error::{Http, Interrupted, OutcomeUnknown, Timeout, Unreachable};
    let may_pass =
        matches!(error, Unreachable { .. } | Interrupted { .. } | Timeout { .. } | OutcomeUnknown { .. })
            || matches!(error, Http { status: 500.., .. })
            || error.is_fault::<api::GuestOperationsUnavailable>()
            || error.is_fault::<api::ToolsUnavailable>()
            || error.is_fault::<api::TooManyGuestLogons>()
            || error.is_fault::<api::InvalidState>()
            || error.is_fault::<api::HostCommunication>()
            || error.is_fault::<api::TaskInProgress>()
            || error.is_fault::<api::SystemError>();
    if may_pass { Error::lost(error) } else { Error::failed(error) }
}
