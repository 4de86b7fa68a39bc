//! The calls about resources and functions: from the wire to the lifecycle and back.

use std::sync::Arc;

use prost_types::Struct;
use serde_json::Value;
use tonic::Status;

use super::replacements::{Inputs, Stage};
use super::replies::{self, failure, outputs_or_partial_failure};
use super::server::{Configured, Server};
use crate::context::{Context, Operation, locked, logical_name, type_token};
use crate::diff::change::Change;
use crate::diff::check::check;
use crate::erased::AnyResource;
use crate::lifecycle::{Lifecycle, Naming};
use crate::path::Path;
use crate::preflight::Obstacle;
use crate::proto::*;
use crate::protocol::wire::{decode, encode};
use crate::report::Report;
use crate::resource::Provider;
use crate::rollout::Purpose;
use crate::schema::shape::Shape;
use crate::state::inputs::{Side, tidy, with_defaults};
use crate::state::outputs::publish;
use crate::state::secrets::Secrets;
use crate::state::{Program, Stored, private};
use crate::value::{has_unknown, is_zero};

impl<P: Provider> Server<P> {
    pub(super) fn configured(&self) -> Result<Arc<Configured<P>>, Status> {
        locked(&self.configured)
            .clone()
            .ok_or_else(|| Status::failed_precondition("the provider is not configured"))
    }

    fn operation(&self, urn: &str, timeout: f64) -> Operation {
        let operation = Operation::new(urn.to_owned(), self.engine.clone(), self.cancelled(), timeout);
        if let Ok(configured) = self.configured() {
            *operation.secrets() = configured.secrets.strings_only();
        }
        operation
    }

    pub(super) fn context(&self, urn: &str, timeout: f64) -> Result<Context<P>, Status> {
        let configured = self.configured()?;
        Ok(Context::new(
            configured.provider.clone(),
            configured.id.clone(),
            configured.run.clone(),
            self.operation(urn, timeout),
        ))
    }

    fn resource(&self, urn: &str) -> Result<&dyn AnyResource<P>, Status> {
        let token = type_token(urn);
        let resource = self.package.resources.iter().find(|resource| resource.describe().token == token);
        Ok(resource.ok_or_else(|| self.no_such("resource", token))?.as_ref())
    }

    fn lifecycle(&self, urn: &str) -> Result<Lifecycle<'_, P>, Status> {
        self.resource(urn).map(Lifecycle::new)
    }

    /// For a call that works on the server.
    fn begin(&self, urn: &str, timeout: f64) -> Result<(Lifecycle<'_, P>, Context<P>), Status> {
        let (life, cx) = (self.lifecycle(urn)?, self.context(urn, timeout)?);
        cx.provider().note_operation();
        Ok((life, cx))
    }

    fn no_such(&self, what: &str, token: &str) -> Status {
        Status::invalid_argument(format!(
            "{} {} has no {what} {token}",
            self.package.name, self.package.version
        ))
    }

    pub(super) async fn check(&self, request: CheckRequest) -> Result<CheckResponse, Status> {
        let (life, operation) = (self.lifecycle(&request.urn)?, self.operation(&request.urn, 0.0));
        let (mut news, mut new_secrets) = take(&operation, life.shape, request.news);
        let (olds, old_secrets) = take(&operation, life.shape, request.olds);
        let (outputs, _) = take(&operation, life.shape, request.old_outputs);
        locked(&self.dependents).note_check(&request.urn);
        self.resource(&request.urn)?.derive_inputs(&operation, &mut news, &olds).await;
        self.resource(&request.urn)?.complete_inputs(&mut news, &olds, &outputs);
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
        let failed = |error| failure(&operation, &error);
        let (inputs, mut report) = life.check(&news, &olds, &naming, &secrets).map_err(failed)?;
        if let (true, Ok(cx)) = (report.refusals.is_empty(), self.context(&request.urn, 0.0)) {
            life.review_overlaps(&cx, &inputs, outputs["id"].as_str(), &mut report);
        }
        let is_edited = !is_zero(&olds) && inputs != olds && report.refusals.is_empty();
        if let (true, Ok(cx)) = (is_edited && life.needs_consent(), self.context(&request.urn, 0.0)) {
            cx.secrets().extend(&secrets);
            let has_outputs = !is_zero(&outputs);
            let stored = life
                .stored(olds.clone(), if has_outputs { &outputs } else { &olds }.clone())
                .map_err(failed)?;
            let program = life.successor(inputs.clone(), &stored).map_err(failed)?;
            life.refuse_replacing_edits(&cx, &program, &stored, has_outputs, &mut report);
        }
        if private::has_mismatches(&outputs) {
            let stored = life.stored(olds.clone(), outputs).map_err(failed)?;
            let program = life.program(inputs.clone()).map_err(failed)?;
            report.warnings.extend(life.mismatch_warnings(&program, &stored, &operation.secrets()));
        } else if is_zero(&outputs) && !is_zero(&olds) {
            locked(&self.checked_without_outputs).insert(request.urn.clone());
        }
        let checked = inputs;
        let inputs = encode(&checked, life.shape, &new_secrets.with_unchanged(&old_secrets, &olds, &checked));
        let new_inputs = inputs.as_ref().filter(|_| is_zero(&olds));
        self.note_checked_member(&life, &request.urn, &checked, new_inputs, &mut report);
        let stage = self.replacements.take(&request.urn);
        if is_zero(&olds) && report.refusals.is_empty() {
            let visit = self.admit_successor(&life, &request.urn).await?;
            if let Some(Stage::Asked { id, warnings }) = stage {
                if self.replacements.has_previewed() {
                    // A real run previews the resources that it skips. There Delete takes the last look.
                    self.replacements.note(&request.urn, Stage::Checked(Inputs::of(inputs.as_ref())));
                } else {
                    let cx = self.context(&request.urn, 0.0)?;
                    match check_successor(&life, &cx, &id, inputs.clone()).await {
                        // This may be a preview, which only warns of that. In an update, Delete looks again.
                        Err(error) if P::obstacle(&error) == Obstacle::Unreachable => {
                            self.replacements.note(&request.urn, Stage::Checked(Inputs::of(inputs.as_ref())));
                        }
                        outcome => outcome.map_err(|error| failure(&cx, &error))?,
                    }
                }
                report.warnings.extend(warnings);
            } else {
                self.replacements.note(&request.urn, Stage::Checked(Inputs::of(inputs.as_ref())));
            }
            if let Some(visit) = visit {
                visit.finish_check();
            }
        }
        for warning in &report.warnings {
            operation.warn(warning).await;
        }
        Ok(CheckResponse { inputs, failures: replies::refusals(&report, &secrets) })
    }

    pub(super) async fn diff(&self, mut request: DiffRequest) -> Result<DiffResponse, Status> {
        request.id = self.import_ids.resolve(&request.urn, request.id);
        let (life, operation) = (self.lifecycle(&request.urn)?, self.operation(&request.urn, 0.0));
        let (program, stored) = open(&life, &operation, [request.news, request.old_inputs, request.olds])?;
        // This Diff follows a Check, so it is no refresh's, and that Check could not give these warnings.
        if locked(&self.checked_without_outputs).remove(&request.urn) {
            let warnings = life.mismatch_warnings(&program, &stored, &operation.secrets());
            for warning in warnings {
                operation.warn(warning).await;
            }
        }
        let ignored = patterns(&request.ignore_changes);
        let mut changes = life.diff(&program, &stored, &ignored);
        let mut warnings = Vec::new();
        if let Ok(cx) = self.context(&request.urn, 0.0) {
            cx.secrets().extend(&operation.secrets());
            let report = life.withhold_replacement(&cx, &program, &stored, &ignored, &mut changes);
            warnings.extend(report.warnings.iter().map(|warning| cx.secrets().mask(warning)));
            // `replaceOnChanges` can turn any change into a replacement.
            if !changes.is_empty() {
                locked(&cx.run.predecessors).insert(request.urn.clone(), request.id.clone());
            }
        }
        let is_in_rollout = life.membership(&program).is_some();
        locked(&self.dependents).settle(life.shape, &request.urn, &request.id, is_in_rollout, &mut changes);
        self.note_stored_member(&life, &request.urn, &request.id, (&program, &stored), !changes.is_empty());
        if changes.iter().any(Change::replaces) {
            self.replacements.note(&request.urn, Stage::Asked { id: request.id, warnings });
        }
        // Said with every change, because `replaceOnChanges` can turn any into a replacement.
        Ok(replies::diff(&changes, !changes.is_empty() && life.must_delete_first(&program, &stored)))
    }

    pub(super) async fn create(&self, request: CreateRequest) -> Result<CreateResponse, Status> {
        let (life, cx) = self.begin(&request.urn, request.timeout)?;
        if let (Some(Stage::Checked(inputs)), true) =
            (self.replacements.take(&request.urn), life.needs_consent())
        {
            self.replacements.note(&request.urn, Stage::Created(inputs));
        }
        self.note_preview(request.preview);
        let (inputs, secrets) = take(&cx, life.shape, request.properties);
        let program = life.program(inputs.clone()).map_err(|error| failure(&cx, &error))?;
        if request.preview {
            let outputs = life.preview_create(&cx, &program).await.map_err(|error| failure(&cx, &error))?;
            return Ok(CreateResponse {
                id: String::new(),
                properties: replies::outputs(&cx, life.shape, &outputs),
            });
        }
        let visit = self.visit(&life, &cx, &program, Purpose::Create);
        if let Some(visit) = visit.as_ref().filter(|visit| visit.is_replacement()) {
            life.take_turn(&cx, visit).await.map_err(|error| failure(&cx, &error))?;
        }
        let _turn = self.locks.acquire(life.lock_key(&program)).await;
        let outcome = life.create(&cx, &program).await.map_err(|error| failure(&cx, &error))?;
        life.finish_visit(visit, &program, &outcome);
        locked(&cx.run.predecessors).remove(&request.urn);
        cx.clear_status().await;
        let properties =
            outputs_or_partial_failure(&cx, life.shape, &outcome, encode(&inputs, life.shape, &secrets))?;
        Ok(CreateResponse { id: outcome.id, properties })
    }

    pub(super) async fn read(&self, request: ReadRequest) -> Result<ReadResponse, Status> {
        let (life, cx) = self.begin(&request.urn, request.timeout)?;
        let (outputs, output_secrets) = take(&cx, life.shape, request.properties);
        let (given_inputs, mut secrets) = take(&cx, life.shape, request.inputs);
        let inputs = given_inputs.clone();
        // No flag tells a refresh from an import or a `get`, but only stored outputs hold the id.
        let (found, inputs) = if outputs.get("id").is_some() {
            let stored = life.stored(inputs, outputs).map_err(|error| failure(&cx, &error))?;
            let inputs = stored.program.inputs.clone();
            (life.refresh(&cx, &request.id, stored).await, inputs)
        } else {
            (life.import(&cx, &request.id).await, inputs)
        };
        let Some((outcome, new_inputs)) = found.map_err(|error| failure(&cx, &error))? else {
            return Ok(ReadResponse::default());
        };
        self.import_ids.note(&request.urn, &request.id, &outcome.id);
        let new_inputs = new_inputs.unwrap_or_else(|| given_inputs.clone());
        secrets.extend(&cx.concealed());
        let secrets = secrets
            .with_changed(&output_secrets, &inputs, &new_inputs)
            .widened_where_shortened(&given_inputs, &new_inputs);
        let inputs = encode(&new_inputs, life.shape, &secrets.widened_where_shortened(&inputs, &new_inputs));
        let properties = outputs_or_partial_failure(&cx, life.shape, &outcome, inputs.clone())?;
        Ok(ReadResponse { id: outcome.id, properties, inputs })
    }

    pub(super) async fn update(&self, mut request: UpdateRequest) -> Result<UpdateResponse, Status> {
        request.id = self.import_ids.resolve(&request.urn, request.id);
        let (life, cx) = self.begin(&request.urn, request.timeout)?;
        let (program, stored) = open(&life, &cx, [request.news, request.old_inputs, request.olds])?;
        self.note_preview(request.preview);
        let (id, ignored) = (&request.id, patterns(&request.ignore_changes));
        if request.preview {
            let outputs = life.preview_update(&cx, id, &program, &stored, &ignored).await;
            let outputs = outputs.map_err(|error| failure(&cx, &error))?;
            return Ok(UpdateResponse { properties: replies::outputs(&cx, life.shape, &outputs) });
        }
        locked(&cx.run.predecessors).remove(&request.urn);
        let _turn = self.locks.acquire(life.lock_key(&program)).await;
        let visit = self.visit(&life, &cx, &program, Purpose::Update(id.clone()));
        let outcome = life.update(&cx, id, &program, &stored, &ignored, visit.as_ref()).await;
        let outcome = outcome.map_err(|error| failure(&cx, &error))?;
        life.finish_visit(visit, &program, &outcome);
        cx.clear_status().await;
        Ok(UpdateResponse { properties: outputs_or_partial_failure(&cx, life.shape, &outcome, None)? })
    }

    pub(super) async fn delete(&self, request: DeleteRequest) -> Result<(), Status> {
        let (life, cx) = self.begin(&request.urn, request.timeout)?;
        let [inputs, outputs] =
            [request.old_inputs, request.properties].map(|bag| take(&cx, life.shape, bag).0);
        let stored = life.stored(inputs, outputs).map_err(|error| failure(&cx, &error))?;
        let successor = match self.replacements.take(&request.urn) {
            Some(Stage::Checked(inputs)) => {
                let (inputs, look) = (inputs.decode(), self.context(&request.urn, 0.0)?);
                let checked = check_successor(&life, &look, &request.id, inputs.clone()).await;
                checked.map_err(|error| failure(&look, &error))?;
                locked(&cx.run.predecessors).insert(request.urn.clone(), request.id.clone());
                inputs
            }
            Some(Stage::Created(inputs)) => inputs.decode(),
            // A dependent is deleted before its successor is checked.
            Some(asked) => {
                self.replacements.note(&request.urn, asked);
                None
            }
            None => None,
        };
        let successor = successor.and_then(|inputs| life.program(take(&cx, life.shape, Some(inputs)).0).ok());
        let object = life.stored_object(&stored).map_err(|error| failure(&cx, &error))?;
        let visit = self.admit_deletion(&life, &cx, &request.id, &stored).await?;
        let _turn = self.locks.acquire(object.lock_key()).await;
        life.delete(&cx, &request.id, &stored, object, successor.as_ref())
            .await
            .map_err(|error| failure(&cx, &error))?;
        self.note_deletion(&life, &request.urn, &request.id, visit);
        cx.clear_status().await;
        Ok(())
    }

    pub(super) async fn invoke(&self, request: InvokeRequest) -> Result<InvokeResponse, Status> {
        let function = self.package.functions.iter().find(|function| function.token() == request.tok);
        let function = function.ok_or_else(|| self.no_such("function", &request.tok))?;
        let (shape, cx) = (function.shape(), self.context("", 0.0)?);
        let mut report = Report::default();
        let mut arguments = check(shape, &take(&cx, shape, request.args).0, None, &mut report);
        if let (Some(usable), Value::Object(given)) = (function.arguments(), &mut arguments) {
            given.retain(|name, value| {
                let is_usable = usable.contains(&name.as_str());
                if !is_usable && !is_zero(value) {
                    let lookup = request.tok.rsplit(':').next().unwrap_or_default();
                    report.warn(format!(
                        "{name} is a result of {lookup} and does not narrow the search; remove it"
                    ));
                }
                is_usable
            });
        }
        for warning in &report.warnings {
            cx.warn(warning).await;
        }
        if !report.refusals.is_empty() || has_unknown(&arguments) {
            let failures = replies::refusals(&report, &cx.secrets());
            return Ok(InvokeResponse { r#return: Some(Struct::default()), failures });
        }
        let arguments = with_defaults(shape, &arguments, |_| true);
        let ask = async {
            let result = function.invoke(&cx, &arguments).await?;
            let lasts = function.lifetime_of(&result);
            Ok(((result, cx.concealed()), lasts))
        };
        let (configured, question) = (self.configured()?, format!("{} {arguments}", request.tok));
        let answer = cx.until_interrupted(configured.lookups.answer(question, ask)).await;
        let (result, concealed) = answer.map_err(|error| failure(&cx, &error))?;
        cx.secrets().extend(&concealed);
        let result = tidy(shape, result, Side::Outputs);
        let result = publish(shape, result.clone(), Some(&result));
        Ok(InvokeResponse { r#return: replies::outputs(&cx, shape, &result), failures: Vec::new() })
    }
}

pub(super) async fn check_successor<P: Provider>(
    life: &Lifecycle<'_, P>,
    cx: &Context<P>,
    id: &str,
    inputs: Option<Struct>,
) -> anyhow::Result<()> {
    life.check_successor(cx, id, &life.program(take(cx, life.shape, inputs).0)?).await
}

/// Opens a new program and the state that it follows.
fn open<P>(
    life: &Lifecycle<P>,
    operation: &Operation,
    bags: [Option<Struct>; 3],
) -> Result<(Program, Stored), Status> {
    let [news, old_inputs, old_outputs] = bags.map(|bag| take(operation, life.shape, bag).0);
    let failed = |error| failure(operation, &error);
    let stored = life.stored(old_inputs, old_outputs).map_err(failed)?;
    Ok((life.successor(news, &stored).map_err(failed)?, stored))
}

/// Unwraps a property bag. Its secrets are returned, and join those of the operation.
pub(super) fn take(operation: &Operation, shape: &Shape, bag: Option<Struct>) -> (Value, Secrets) {
    let mut secrets = Secrets::default();
    let value = decode(bag, shape, &mut secrets);
    operation.secrets().extend(&secrets);
    (value, secrets)
}

fn patterns(ignore_changes: &[String]) -> Vec<Path> {
    ignore_changes.iter().map(|text| Path::parse(text)).filter(|path| !path.steps().is_empty()).collect()
}
