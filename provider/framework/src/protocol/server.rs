//! The plugin process: what its calls share, and its start and end.

use std::collections::HashSet;
use std::io::Write;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use serde_json::Value;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tonic::transport::server::TcpIncoming;

use super::dependents::Dependents;
use super::grpc;
use super::import_ids::ImportIds;
use super::list::Paged;
use super::locks::Locks;
use super::lookups::Lookups;
use super::replacements::Replacements;
use super::service::Service;
use crate::context::locked;
use crate::package::Package;
use crate::protocol::engine::{self, Engine};
use crate::resource::Provider;
use crate::rollout::Rollouts;
use crate::run::RunNotes;
use crate::schema::shape::Shape;
use crate::state::secrets::Secrets;

/// The engine kills a plugin five seconds after interrupting it.
const CLOSE_LIMIT: Duration = Duration::from_secs(2);

pub(crate) struct Server<P> {
    pub(super) package: Package<P>,
    pub(super) configured: Mutex<Option<Arc<Configured<P>>>>,
    pub engine: Engine,
    /// Replaced when another engine attaches.
    pub(super) cancelled: Mutex<CancellationToken>,
    pub(super) running: TaskTracker,
    pub(super) import_ids: ImportIds,
    pub(super) locks: Locks,
    pub(super) replacements: Replacements,
    /// The URNs of existing resources whose Check came without their outputs, as it does from older engines.
    pub(super) checked_without_outputs: Mutex<HashSet<String>>,
    pub(super) dependents: Mutex<Dependents>,
    pub(super) paged: Mutex<Option<Paged>>,
}

pub(super) struct Configured<P> {
    pub provider: Arc<P>,
    pub id: Arc<str>,
    pub rollouts: Arc<Rollouts>,
    /// Each answer with what is secret in it.
    pub lookups: Lookups<(Value, Secrets)>,
    pub run: Arc<RunNotes>,
    pub settings: Value,
    pub secrets: Secrets,
}

/// Serves the package on loopback until the engine stops the process or dies.
pub async fn serve<P: Provider>(package: Package<P>, engine_address: Option<&str>) -> Result<()> {
    let server = Arc::new(Server::new(package));
    engine_address.inspect(|address| server.engine.attach(address));

    let mut stop = stop_signals()?;
    let incoming = TcpIncoming::bind(([127, 0, 0, 1], 0).into())?.with_nodelay(Some(true));
    writeln!(std::io::stdout(), "{}", incoming.local_addr()?.port())?;

    let stopped = async {
        tokio::select! {
            () = stop() => {}
            () = engine::gone(engine_address) => {}
        }
        let cancelled = server.cancelled();
        if !server.running.is_empty() && !cancelled.is_cancelled() {
            // A terminal's Ctrl-C reached this process directly. The engine still needs the replies,
            // and sends a signal of its own once it has them.
            cancelled.cancel();
            server.running.wait().await;
            let _ = tokio::time::timeout(CLOSE_LIMIT, stop()).await;
        }
        server.running.wait().await;
        server.close().await;
    };
    tokio::select! {
        served = grpc::serve(Box::new(Service(server.clone())), incoming) => Ok(served?),
        () = stopped => Ok(()),
    }
}

#[cfg(unix)]
fn stop_signals() -> Result<impl AsyncFnMut()> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move || {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

#[cfg(windows)]
fn stop_signals() -> Result<impl AsyncFnMut()> {
    let (mut interrupt, mut brk) = (tokio::signal::windows::ctrl_c()?, tokio::signal::windows::ctrl_break()?);
    Ok(async move || {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = brk.recv() => {}
        }
    })
}

impl<P: Provider> Server<P> {
    pub fn new(package: Package<P>) -> Self {
        let running = TaskTracker::new();
        running.close();
        Server {
            package,
            configured: Mutex::default(),
            engine: Engine::default(),
            cancelled: Mutex::default(),
            running,
            import_ids: ImportIds::default(),
            locks: Locks::default(),
            replacements: Replacements::default(),
            dependents: Mutex::default(),
            paged: Mutex::default(),
            checked_without_outputs: Mutex::default(),
        }
    }

    pub(super) fn config_shape(&self) -> &Shape {
        Shape::shared::<P::Config>()
    }

    pub(super) fn cancelled(&self) -> CancellationToken {
        locked(&self.cancelled).clone()
    }

    pub(super) async fn close(&self) {
        let configured = locked(&self.configured).clone();
        if let Some(configured) = configured {
            configured.run.grants.withdraw();
            // An unreachable server must not hold up the exit; its session expires by itself.
            let _ = tokio::time::timeout(CLOSE_LIMIT, configured.provider.close()).await;
        }
    }
}
