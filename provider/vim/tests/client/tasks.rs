use crate::server::*;
use std::sync::Mutex;
use vim::MoRef;
use vim::types::*;

fn task(id: &str) -> MoRef {
    MoRef::of::<Task>(id)
}

fn task_update(kind: &str, id: &str, info: &str) -> Answer {
    update(kind, &task(id), "info", "TaskInfo", info)
}

fn failed(kind: &str) -> String {
    format!(
        r#"<state>error</state><error><fault xsi:type="{kind}"/><localizedMessage>No.</localizedMessage></error>"#
    )
}

const CLONED: &str =
    r#"<state>success</state><result type="VirtualMachine" xsi:type="ManagedObjectReference">new</result>"#;

fn clone_vm() -> CloneVmTask {
    let spec = VirtualMachineCloneSpec::new().with_location(VirtualMachineRelocateSpec::new());
    let clone = CloneVmTask::new(&vm("source")).with_folder(MoRef::of::<Folder>("f")).with_name("new");
    clone.with_spec(spec.with_template(false).with_power_on(false))
}

#[tokio::test]
async fn a_task_is_followed_through_a_lost_reply_and_an_expired_session() {
    let server = Server::start(|request| match (request.method.as_str(), request.nth) {
        ("CloneVM_Task", _) => returns_ref("Task", "t"),
        ("WaitForUpdatesEx", 0) => task_update("enter", "t", "<state>running</state><progress>40</progress>"),
        ("WaitForUpdatesEx", 1) => Answer::Reset,
        ("WaitForUpdatesEx", 2) => fault("NotAuthenticated", ""),
        ("WaitForUpdatesEx", 3) => task_update("enter", "t", CLONED),
        ("RetrievePropertiesEx", _) => Answer::Silence,
        _ => Answer::Default,
    })
    .await;
    let mut seen = Vec::new();
    let new = server
        .client()
        .run_until(vim::TaskCall::of(clone_vm()), Box::pin(std::future::pending()), &mut |progress| {
            seen.push(progress)
        })
        .await
        .and_then(vim::TaskOutcome::of::<CloneVmTask>);
    assert_eq!((new.unwrap(), seen), (vm("new"), vec![vim::TaskProgress::Running(Some(40))]));
    assert_eq!(
        [server.count("CloneVM_Task"), server.count("Login"), server.count("CreateFilter")],
        [1, 2, 3]
    );
}

/// The stream never reports, so these tasks end only because the watcher reads them.
async fn without_stream(state: impl Fn(&Request) -> Answer + Send + Sync + 'static) -> Server {
    Server::start(move |request| match request.method.as_str() {
        "CloneVM_Task" => returns_ref("Task", &format!("t{}", request.nth)),
        "CancelTask" => fault("InvalidState", ""),
        "RetrievePropertiesEx" => state(request),
        _ => Answer::Default,
    })
    .await
}

fn task_state(id: &str, info: &str) -> Answer {
    returns(&object(&task(id), &property("info", "TaskInfo", info)))
}

#[tokio::test]
async fn a_task_that_met_another_is_started_again_and_other_failures_are_typed() {
    let server = without_stream(|request| match request.body.contains(">t0<") {
        true => task_state("t0", &failed("TaskInProgress")),
        false => task_state("t1", &failed("DuplicateName")),
    })
    .await;
    assert!(server.client().run(clone_vm()).await.unwrap_err().is_fault::<DuplicateName>());
    assert_eq!(server.count("CloneVM_Task"), 2);
}

#[tokio::test]
async fn a_cancelled_task_that_succeeds_anyway_returns_its_result() {
    let server = without_stream(|_| task_state("t0", CLONED)).await;
    let outcome =
        server.client().run_until(vim::TaskCall::of(clone_vm()), Box::pin(async {}), &mut |_| ()).await;
    assert_eq!(outcome.unwrap().of::<CloneVmTask>().unwrap(), vm("new"));
    assert_eq!(server.count("CancelTask"), 1);
}

#[tokio::test]
async fn a_vanished_task_is_no_proof_that_anything_else_is_gone() {
    let server = without_stream(|_| gone(&task("t0"))).await;
    let error = server.client().run(clone_vm()).await.unwrap_err();
    assert!(error.is_outcome_unknown() && !error.is_not_found(), "{error}");
}

fn recent(id: &str, user: &str, queued: &str, activation: &str) -> String {
    let info = format!(
        r#"<task type="Task">{id}</task><name>CloneVM_Task</name><entity type="VirtualMachine">source</entity>
        <reason xsi:type="TaskReasonUser"><userName>{user}</userName></reason><queueTime>{queued}</queueTime>
        <activationId>{activation}</activationId>"#
    );
    object(&task(id), &property("info", "TaskInfo", &info))
}

const US: &str = r"VSPHERE.LOCAL\Admin";

/// Loses the replies to `lost` concurrent clones. Returns each one's task, and how many were sent in all.
async fn after_lost_replies(lost: usize, tasks: fn(&str) -> String) -> (Vec<Option<String>>, usize) {
    let operation = Mutex::new(String::new());
    let server = Server::start(move |request| match request.method.as_str() {
        "CloneVM_Task" if request.nth < lost => {
            *operation.lock().unwrap() = between(&request.body, "<operationID>", "<").unwrap().to_owned();
            Answer::Reset
        }
        "CloneVM_Task" => returns_ref("Task", "again"),
        "RetrievePropertiesEx" if request.body.contains("recentTask") => {
            returns(&tasks(&operation.lock().unwrap()))
        }
        // Each task clones a VM that is named after it.
        "RetrievePropertiesEx" => {
            let id = between(&request.body, r#"<obj type="Task">"#, "<").unwrap();
            task_state(id, &CLONED.replace(">new<", &format!(">{id}<")))
        }
        _ => Answer::Default,
    })
    .await;
    let vim = server.client();
    let results = futures_util::future::join_all((0..lost).map(|_| vim.run(clone_vm()))).await;
    let ids = results.into_iter().map(|result| match result {
        Ok(clone) => Some(clone.id),
        Err(error) if error.is_outcome_unknown() => None,
        Err(error) => panic!("{error}"),
    });
    (ids.collect(), server.count("CloneVM_Task"))
}

#[tokio::test]
async fn after_a_lost_reply_only_a_task_that_must_be_ours_is_adopted() {
    let (by_id, by_elimination, none, foreign, ambiguous, contested) = tokio::join!(
        after_lost_replies(1, |id| recent("other", US, NOW, "x")
            + &recent("ours", US, NOW, &format!("{id}-3f"))),
        after_lost_replies(1, |_| recent("old", US, "2030-01-01T11:00:00Z", "")
            + &recent("ours", US, NOW, "")),
        after_lost_replies(1, |_| recent("old", US, "2030-01-01T11:00:00Z", "")),
        after_lost_replies(1, |_| recent("other", "bob", NOW, "")),
        after_lost_replies(1, |_| recent("a", US, NOW, "") + &recent("b", US, NOW, "")),
        after_lost_replies(2, |_| recent("whose", US, NOW, "")),
    );
    assert_eq!(by_id, (vec![Some("ours".into())], 1));
    assert_eq!(by_elimination, (vec![Some("ours".into())], 1));
    assert_eq!(none, (vec![Some("again".into())], 2));
    assert_eq!(foreign, (vec![None], 1));
    assert_eq!(ambiguous, (vec![None], 1));
    assert_eq!(contested, (vec![None, None], 2));
}

#[tokio::test]
async fn a_watch_keeps_the_whole_view_and_fails_when_the_object_vanishes() {
    let (step, steps) = std::sync::mpsc::channel();
    let steps = Mutex::new(steps);
    let server = Server::start(move |request| match request.method.as_str() {
        "WaitForUpdatesEx" => steps.lock().unwrap().try_recv().unwrap_or_else(|_| ok("")),
        "RetrievePropertiesEx" if request.nth == 0 => returns(&object(&vm("a"), &named("web"))),
        "RetrievePropertiesEx" => gone(&vm("a")),
        _ => Answer::Default,
    })
    .await;
    let mut watch = server.client().watch::<VirtualMachine>(&vm("a"), &["name", "guest.ipAddress"]);
    assert_eq!(watch.next().await.unwrap().name(), Some("web"));

    step.send(update("modify", &vm("a"), "guest.ipAddress", "xsd:string", "192.0.2.1")).unwrap();
    let latest = watch.next().await.unwrap();
    assert_eq!((latest.name(), latest.guest().unwrap().ip_address()), (Some("web"), Some("192.0.2.1")));

    step.send(update("leave", &vm("a"), "name", "xsd:string", "")).unwrap();
    for _ in 0..2 {
        assert!(watch.next().await.unwrap_err().is_gone(&vm("a")));
    }
}
