//! The calls about resources and functions: from the wire to the lifecycle and back.

use std::sync::Arc;

use prost_types::Struct;
use serde_json::Value;
use tonic::Status;

use super::replies::{self, failure, outputs_or_partial_failure};
use super::{Configured, Server};
use crate::check::check;
use crate::context::{Context, Operation, locked, logical_name, type_token};
use crate::inputs::{Side, tidy, with_defaults};
use crate::lifecycle::{Lifecycle, Naming};
use crate::path::Path;
use crate::proto::*;
use crate::reconcile::publish;
use crate::report::Report;
use crate::resource::Provider;
use crate::secrets::Secrets;
use crate::shape::Shape;
use crate::value::{has_unknown, is_zero, members};
use crate::wire::{decode, encode};

impl<P: Provider> Server<P> {
    pub(super) fn configured(&self) -> Result<Arc<Configured<P>>, Status> {
        locked(&self.configured)
            .clone()
            .ok_or_else(|| Status::failed_precondition("the provider is not configured"))
    }

    fn operation(&self, urn: &str, timeout: f64) -> Operation {
        Operation::new(urn.to_owned(), self.engine.clone(), self.cancelled(), timeout)
    }

    fn context(&self, urn: &str, timeout: f64) -> Result<Context<P>, Status> {
        let (configured, operation) = (self.configured()?, self.operation(urn, timeout));
        *operation.secrets() = configured.secrets.texts_only();
        Ok(Context::new(configured.provider.clone(), operation))
    }

    fn lifecycle(&self, urn: &str) -> Result<Lifecycle<'_, P>, Status> {
        let token = type_token(urn);
        let resource = self.package.resources.iter().find(|resource| resource.describe().token == token);
        Ok(Lifecycle::new(resource.ok_or_else(|| self.no_such("resource", token))?.as_ref()))
    }

    fn no_such(&self, what: &str, token: &str) -> Status {
        Status::invalid_argument(format!(
            "{} {} has no {what} {token}",
            self.package.name, self.package.version
        ))
    }

    pub(super) async fn check(&self, request: CheckRequest) -> Result<CheckResponse, Status> {
        let (life, operation) = (self.lifecycle(&request.urn)?, self.operation(&request.urn, 0.0));
        let (news, mut new_secrets) = take(&operation, life.shape, request.news);
        let (olds, old_secrets) = take(&operation, life.shape, request.olds);
        if let Ok(cx) = self.context(&request.urn, 0.0) {
            life.find_secrets(&cx, &news, &olds).await;
            new_secrets.extend(&cx.concealed());
            operation.secrets().extend(&cx.concealed());
        }
        let naming = Naming {
            logical_name: logical_name(&request.urn),
            seed: &request.random_seed,
            options: request.autonaming.as_ref(),
        };
        let secrets = operation.secrets().clone();
        let (inputs, report) = life.check(&news, &olds, &naming, &secrets);
        for warning in &report.warnings {
            operation.warn(warning).await;
        }
        let inputs = encode(&inputs, life.shape, &new_secrets.with_unchanged(&old_secrets, &olds, &inputs));
        Ok(CheckResponse { inputs, failures: replies::refusals(&report, &secrets) })
    }

    pub(super) async fn diff(&self, request: DiffRequest) -> Result<DiffResponse, Status> {
        let life = self.lifecycle(&request.urn)?;
        let [news, old_inputs, olds] = [request.news, request.old_inputs, request.olds]
            .map(|bag| decode(bag, life.shape, &mut Secrets::default()));
        let (program, stored) = (life.program(news), life.stored(old_inputs, olds));
        let changes = life.diff(&program, &stored, &patterns(&request.ignore_changes));
        // Said with every change, because `replaceOnChanges` can turn any into a replacement.
        Ok(replies::diff(&changes, !changes.is_empty() && life.must_delete_first(&program, &stored)))
    }

    pub(super) async fn create(&self, request: CreateRequest) -> Result<CreateResponse, Status> {
        let (life, cx) = (self.lifecycle(&request.urn)?, self.context(&request.urn, request.timeout)?);
        let (inputs, secrets) = take(&cx, life.shape, request.properties);
        let program = life.program(inputs.clone());
        if request.preview {
            let outputs = life.preview_create(&cx, &program).await.map_err(|error| failure(&cx, &error))?;
            return Ok(CreateResponse {
                id: String::new(),
                properties: replies::outputs(&cx, life.shape, &outputs),
            });
        }
        let _turn = self.locks.acquire(life.lock_key(&program)).await;
        let outcome = life.create(&cx, &program).await.map_err(|error| failure(&cx, &error))?;
        cx.clear_status().await;
        let properties =
            outputs_or_partial_failure(&cx, life.shape, &outcome, encode(&inputs, life.shape, &secrets))?;
        Ok(CreateResponse { id: outcome.id, properties })
    }

    pub(super) async fn read(&self, request: ReadRequest) -> Result<ReadResponse, Status> {
        let (life, cx) = (self.lifecycle(&request.urn)?, self.context(&request.urn, request.timeout)?);
        let (outputs, _) = take(&cx, life.shape, request.properties);
        let (inputs, secrets) = take(&cx, life.shape, request.inputs);
        // No flag tells a refresh from an import or a `get`, but only stored outputs hold the id.
        let outcome = match outputs.get("id") {
            Some(_) => life.refresh(&cx, &request.id, &life.stored(inputs.clone(), outputs)).await,
            None => life.import(&cx, &request.id).await,
        };
        let Some(outcome) = outcome.map_err(|error| failure(&cx, &error))? else {
            return Ok(ReadResponse::default());
        };
        let mut secrets = secrets.widened_where_shortened(&inputs, &outcome.inputs);
        secrets.extend(&cx.concealed());
        let inputs = encode(&outcome.inputs, life.shape, &secrets);
        let properties = outputs_or_partial_failure(&cx, life.shape, &outcome, inputs.clone())?;
        Ok(ReadResponse { id: outcome.id, properties, inputs })
    }

    pub(super) async fn update(&self, request: UpdateRequest) -> Result<UpdateResponse, Status> {
        let (life, cx) = (self.lifecycle(&request.urn)?, self.context(&request.urn, request.timeout)?);
        let [news, old_inputs, olds] =
            [request.news, request.old_inputs, request.olds].map(|bag| take(&cx, life.shape, bag).0);
        let (program, stored) = (life.program(news), life.stored(old_inputs, olds));
        let (id, ignored) = (&request.id, patterns(&request.ignore_changes));
        if request.preview {
            let outputs = life.preview_update(&cx, id, &program, &stored, &ignored).await;
            let outputs = outputs.map_err(|error| failure(&cx, &error))?;
            return Ok(UpdateResponse { properties: replies::outputs(&cx, life.shape, &outputs) });
        }
        let _turn = self.locks.acquire(life.lock_key(&program)).await;
        let outcome =
            life.update(&cx, id, &program, &stored, &ignored).await.map_err(|error| failure(&cx, &error))?;
        cx.clear_status().await;
        Ok(UpdateResponse { properties: outputs_or_partial_failure(&cx, life.shape, &outcome, None)? })
    }

    pub(super) async fn delete(&self, request: DeleteRequest) -> Result<(), Status> {
        let (life, cx) = (self.lifecycle(&request.urn)?, self.context(&request.urn, request.timeout)?);
        let [inputs, outputs] =
            [request.old_inputs, request.properties].map(|bag| take(&cx, life.shape, bag).0);
        let stored = life.stored(inputs, outputs);
        let object = life.recorded(&stored).map_err(|error| failure(&cx, &error))?;
        let _turn = self.locks.acquire(object.lock_key()).await;
        life.delete(&cx, &request.id, &stored, object).await.map_err(|error| failure(&cx, &error))?;
        cx.clear_status().await;
        Ok(())
    }

    pub(super) async fn invoke(&self, request: InvokeRequest) -> Result<InvokeResponse, Status> {
        let function = self.package.functions.iter().find(|function| function.token() == request.tok);
        let function = function.ok_or_else(|| self.no_such("function", &request.tok))?;
        let (shape, cx) = (function.shape(), self.context("", 0.0)?);
        let mut report = Report::default();
        let arguments = check(shape, &take(&cx, shape, request.args).0, None, &mut report);
        if let Some(usable) = function.arguments() {
            for (name, _) in
                members(Some(&arguments)).filter(|(name, v)| !usable.contains(&name.as_str()) && !is_zero(v))
            {
                report.refuse(name, "is a result of this lookup and does not narrow the search; remove it");
            }
        }
        if !report.failures.is_empty() || has_unknown(&arguments) {
            let failures = replies::refusals(&report, &cx.secrets());
            return Ok(InvokeResponse { r#return: Some(Struct::default()), failures });
        }
        let arguments = with_defaults(shape, &arguments, |_| true);
        let result = cx
            .until_interrupted(function.invoke(&cx, &arguments))
            .await
            .map_err(|error| failure(&cx, &error))?;
        let result = tidy(shape, result, Side::Outputs);
        let result = publish(shape, &result, Some(&result));
        Ok(InvokeResponse { r#return: replies::outputs(&cx, shape, &result), failures: Vec::new() })
    }
}

/// Unwraps a property bag. Its secrets are returned, and join those of the operation.
fn take(operation: &Operation, shape: &Shape, bag: Option<Struct>) -> (Value, Secrets) {
    let mut secrets = Secrets::default();
    let value = decode(bag, shape, &mut secrets);
    operation.secrets().extend(&secrets);
    (value, secrets)
}

fn patterns(ignore_changes: &[String]) -> Vec<Path> {
    ignore_changes.iter().map(|text| Path::parse(text)).filter(|path| !path.steps().is_empty()).collect()
}
