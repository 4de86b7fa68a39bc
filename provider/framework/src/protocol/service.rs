//! The gRPC service, and the calls about the provider itself.

use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::stream;
use serde_json::json;
use tokio_util::sync::CancellationToken;
use tonic::{Request, Response, Status};

use super::lookups::Lookups;
use super::replies;
use super::server::{Configured, Server};
use crate::context::locked;
use crate::diff::unknowns::Unknowns;
use crate::erased::typed;
use crate::path::Path;
use crate::proto::resource_provider_server::ResourceProvider;
use crate::proto::*;
use crate::protocol::config;
use crate::protocol::wire::{decode, encode};
use crate::resource::Provider;
use crate::rollout::{Ledger, Rollouts};
use crate::run::RunNotes;
use crate::state::secrets::Secrets;
use crate::value::has_unknown;

pub(crate) struct Service<P>(pub Arc<Server<P>>);

type Reply<T> = Result<Response<T>, Status>;

impl<P: Provider> Service<P> {
    /// Converters ask under either key.
    fn has_mapping(&self, key: &str) -> bool {
        matches!(key, "terraform" | "tf") && !self.0.package.terraform_names.is_empty()
    }

    /// Runs a call on a task of its own, so that a dropped connection cannot cut a change short.
    async fn detached<T: Send + 'static, F>(&self, call: impl FnOnce(Arc<Server<P>>) -> F) -> Reply<T>
    where
        F: Future<Output = Result<T, Status>> + Send + 'static,
    {
        let outcome = self.0.running.spawn(call(self.0.clone())).await;
        let outcome =
            outcome.unwrap_or_else(|_| Err(Status::internal("the provider crashed; please report this")));
        outcome.map(Response::new)
    }

    /// The same for a call whose failure makes the engine drop the steps that it has not begun.
    async fn step<T: Send + 'static, F>(&self, call: impl FnOnce(Arc<Server<P>>) -> F) -> Reply<T>
    where
        F: Future<Output = Result<T, Status>> + Send + 'static,
    {
        self.detached(call).await.inspect_err(|_| self.0.note_failure())
    }

    /// Likewise for a call that may write, after which no earlier lookup's answer holds.
    async fn changing<T: Send + 'static, F>(
        &self,
        writes: bool,
        call: impl FnOnce(Arc<Server<P>>) -> F,
    ) -> Reply<T>
    where
        F: Future<Output = Result<T, Status>> + Send + 'static,
    {
        let reply = self.step(call).await;
        if let (true, Ok(configured)) = (writes, self.0.configured()) {
            configured.lookups.note_write();
        }
        reply
    }
}

#[tonic::async_trait]
impl<P: Provider> ResourceProvider for Service<P> {
    async fn handshake(
        &self,
        request: Request<ProviderHandshakeRequest>,
    ) -> Reply<ProviderHandshakeResponse> {
        let address = &request.get_ref().engine_address;
        if !address.is_empty() {
            self.0.engine.attach(address);
        }
        *locked(&self.0.cancelled) = CancellationToken::new();
        Ok(Response::new(ProviderHandshakeResponse {
            accept_secrets: true,
            supports_autonaming_configuration: true,
        }))
    }

    async fn attach(&self, request: Request<PluginAttach>) -> Reply<()> {
        self.0.engine.attach(&request.get_ref().address);
        *locked(&self.0.cancelled) = CancellationToken::new();
        Ok(Response::new(()))
    }

    async fn get_plugin_info(&self, _: Request<()>) -> Reply<PluginInfo> {
        Ok(Response::new(PluginInfo { version: self.0.package.version.to_owned() }))
    }

    async fn get_schema(&self, _: Request<GetSchemaRequest>) -> Reply<GetSchemaResponse> {
        Ok(Response::new(GetSchemaResponse { schema: self.0.package.schema_text() }))
    }

    async fn check_config(&self, request: Request<CheckRequest>) -> Reply<CheckResponse> {
        let (shape, mut secrets) = (self.0.config_shape(), Secrets::default());
        let settings = decode(request.into_inner().news, shape, &mut secrets);
        let failures = replies::refusals(&config::validate(shape, &settings), &secrets);
        Ok(Response::new(CheckResponse { inputs: encode(&settings, shape, &secrets), failures }))
    }

    /// Never a replacement, which would replace every resource. But a change must be reported, or the
    /// engine goes on configuring with the old settings.
    async fn diff_config(&self, request: Request<DiffRequest>) -> Reply<DiffResponse> {
        let (shape, request) = (self.0.config_shape(), request.into_inner());
        let olds = request.old_inputs.filter(|inputs| !inputs.fields.is_empty()).or(request.olds);
        let [olds, news] = [olds, request.news].map(|bag| decode(bag, shape, &mut Secrets::default()));
        let diffs = config::changed_keys(shape, &olds, &news);
        let summary = replies::diff_summary(!diffs.is_empty());
        Ok(Response::new(DiffResponse { diffs, ..summary }))
    }

    async fn configure(&self, request: Request<ConfigureRequest>) -> Reply<ConfigureResponse> {
        // Without the old inputs, whatever a program removes would be missed. Delete was the last to get them.
        if !request.get_ref().sends_old_inputs_to_delete {
            return Err(Status::failed_precondition(format!(
                "the {} provider needs Pulumi 3.89 or later, and this engine is older; upgrade the Pulumi CLI",
                self.0.package.name
            )));
        }
        let (shape, mut secrets) = (self.0.config_shape(), Secrets::default());
        let request = request.into_inner();
        let given = decode(request.args, shape, &mut secrets);
        let has_unknown_settings = has_unknown(&given);
        let (given, _) = Unknowns::extract(shape, &given);
        let configured = config::resolve(shape, &given).and_then(|settings| {
            for (name, _) in shape.fields().filter(|(_, member)| member.rules.secret) {
                secrets.add_strings(&settings[name]);
            }
            Ok((Arc::new(P::configure(typed(&settings)?)?), settings))
        });
        let (provider, settings) =
            configured.map_err(|e| Status::invalid_argument(secrets.mask(&format!("{e:#}"))))?;
        let id = request.id.unwrap_or_default();
        let grants = self.0.engine.signal(&format!("{}-grants", self.0.package.name));
        *locked(&self.0.configured) = Some(Arc::new(Configured {
            rollouts: Rollouts::new(Ledger::in_home(self.0.package.name, &id)),
            lookups: Lookups::new(self.0.package.name),
            run: Arc::new(RunNotes { has_unknown_settings, grants, ..RunNotes::default() }),
            provider,
            id: id.into(),
            settings,
            secrets,
        }));
        Ok(Response::new(ConfigureResponse {
            accept_secrets: true,
            supports_preview: true,
            supports_autonaming_configuration: true,
        }))
    }

    async fn call(&self, request: Request<CallRequest>) -> Reply<CallResponse> {
        let token = &request.get_ref().tok;
        if *token != self.0.package.terraform_config_token() {
            return Err(Status::invalid_argument(format!("there is no method {token}")));
        }
        let result = config::for_terraform(self.0.config_shape(), &self.0.configured()?.settings);
        let mut secrets = Secrets::default();
        secrets.add(Path::parse("result"), &result);
        Ok(Response::new(CallResponse {
            r#return: encode(&json!({"result": result}), self.0.config_shape(), &secrets),
        }))
    }

    /// Arrives on Ctrl-C and before every normal exit. On Windows no signal follows, so sessions end here.
    async fn cancel(&self, _: Request<()>) -> Reply<()> {
        self.0.cancelled().cancel();
        if self.0.running.is_empty() {
            self.0.close().await;
        }
        Ok(Response::new(()))
    }

    async fn invoke(&self, request: Request<InvokeRequest>) -> Reply<InvokeResponse> {
        self.detached(|server| async move { server.invoke(request.into_inner()).await }).await
    }

    type ListStream = super::grpc::ListStream;

    async fn list(&self, request: Request<ListRequest>) -> Reply<Self::ListStream> {
        let replies = self.detached(|server| async move { server.list(request.into_inner()).await }).await?;
        Ok(replies.map(|replies| stream::iter(replies).map(Ok).boxed()))
    }

    async fn get_mappings(&self, request: Request<GetMappingsRequest>) -> Reply<GetMappingsResponse> {
        let provider = self.has_mapping(&request.get_ref().key).then(|| self.0.package.name.to_owned());
        Ok(Response::new(GetMappingsResponse { providers: provider.into_iter().collect() }))
    }

    async fn get_mapping(&self, request: Request<GetMappingRequest>) -> Reply<GetMappingResponse> {
        let (package, request) = (&self.0.package, request.get_ref());
        // Older engines name no provider.
        if !self.has_mapping(&request.key) || !["", package.name].contains(&request.provider.as_str()) {
            return Ok(Response::new(GetMappingResponse::default()));
        }
        let mapping = package.terraform_mapping().map_err(|error| Status::internal(format!("{error:#}")))?;
        let data = mapping.to_string().into_bytes();
        Ok(Response::new(GetMappingResponse { provider: package.name.to_owned(), data }))
    }

    async fn check(&self, request: Request<CheckRequest>) -> Reply<CheckResponse> {
        self.step(|server| async move { server.check(request.into_inner()).await }).await
    }

    async fn diff(&self, request: Request<DiffRequest>) -> Reply<DiffResponse> {
        self.step(|server| async move { server.diff(request.into_inner()).await }).await
    }

    async fn create(&self, request: Request<CreateRequest>) -> Reply<CreateResponse> {
        let writes = !request.get_ref().preview;
        self.changing(writes, |server| async move { server.create(request.into_inner()).await }).await
    }

    async fn read(&self, request: Request<ReadRequest>) -> Reply<ReadResponse> {
        self.detached(|server| async move { server.read(request.into_inner()).await }).await
    }

    async fn update(&self, request: Request<UpdateRequest>) -> Reply<UpdateResponse> {
        let writes = !request.get_ref().preview;
        self.changing(writes, |server| async move { server.update(request.into_inner()).await }).await
    }

    async fn delete(&self, request: Request<DeleteRequest>) -> Reply<()> {
        self.changing(true, |server| async move { server.delete(request.into_inner()).await }).await
    }
}
