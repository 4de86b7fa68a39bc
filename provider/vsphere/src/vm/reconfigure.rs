//! Reconfiguration that cannot overwrite what someone else has just changed.

use std::sync::Arc;

use super::observe;
use crate::connection::is_fault;
use crate::prelude::*;

pub type Config = Arc<api::VirtualMachineConfigInfo>;

const CONFLICT_ATTEMPTS: u32 = 5;

pub struct Reconfigurer<'a> {
    cx: &'a Cx,
    vm: MoRef,
    /// `None` once anything has been done to the VM: even a power operation gives it a new change version.
    config: Option<Config>,
}

impl<'a> Reconfigurer<'a> {
    pub fn new(cx: &'a Cx, vm: MoRef, config: Option<Config>) -> Self {
        Reconfigurer { cx, vm, config }
    }

    pub fn forget(&mut self) {
        self.config = None;
    }

    pub async fn config(&mut self) -> Result<Config> {
        let config = match self.config.take() {
            Some(config) => config,
            None => Arc::new(observe::config(self.cx, &self.vm).await?),
        };
        Ok(self.config.insert(config).clone())
    }

    /// Sends the request that `build` makes from the current configuration, unless it is empty. If the VM
    /// changes in between, reads it and builds again.
    pub async fn send<Building>(&mut self, doing: &str, build: impl Fn(Config) -> Building) -> Result<()>
    where
        Building: Future<Output = Result<api::VirtualMachineConfigSpec>>,
    {
        let mut attempt = 1;
        loop {
            let config = self.cx.until_interrupted(self.config()).await?;
            let spec = build(config.clone()).await?;
            if spec.is_empty() {
                return Ok(());
            }
            let request = api::ReconfigVmTask::new(&self.vm)
                .with_spec(spec.with_change_version(config.change_version()));
            drop(config);
            self.forget();
            match self.cx.run(doing, request).await {
                Err(error) if is_fault::<api::ConcurrentAccess>(&error) && attempt < CONFLICT_ATTEMPTS => {
                    attempt += 1
                }
                // As plain text, so that the framework does not start over and cycle the power again.
                Err(error) if is_fault::<api::ConcurrentAccess>(&error) => {
                    bail!("{error:#}; try again when others have finished with the VM")
                }
                outcome => return outcome,
            }
        }
    }
}
