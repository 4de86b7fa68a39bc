use super::actions::{Actions, EmailAction, HostAction, SnmpAction};
use super::triggers::{EventTrigger, MetricTrigger, StateTrigger, Triggers};
use crate::access::entity;
use crate::prelude::*;

/// Finds an alarm by its name and the object that it is defined on. It lists the expressions and actions that
/// an `Alarm` can declare. Needs vCenter.
///
/// Evidence: the stock simulator.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GetAlarm {
    /// Its name.
    name: String,
    /// The managed object id of the object that it is defined on. vCenter's own alarms are on the root folder.
    entity_id: String,
    /// That object's type, such as `Folder`.
    #[schemars(transform = valid(entity::valid_type))]
    entity_type: String,
    /// Its id.
    #[schemars(transform = output())]
    id: Option<String>,
    /// What it is for.
    #[schemars(transform = output())]
    description: Option<String>,
    /// Whether it is checked at all.
    #[schemars(transform = output())]
    enabled: Option<bool>,
    /// Whether any one expression triggers it (`or`), or only all together (`and`).
    #[schemars(transform = output())]
    expression_operator: Option<String>,
    /// Events that set its status.
    #[schemars(transform = output())]
    event_expressions: Option<Vec<EventTrigger>>,
    /// Thresholds on performance counters.
    metric_expressions: Option<Vec<MetricTrigger>>,
    /// Tests of an object's state.
    state_expressions: Option<Vec<StateTrigger>>,
    /// Operations that it runs on a host.
    #[schemars(transform = output())]
    advanced_actions: Option<Vec<HostAction>>,
    /// Mails that it sends.
    #[schemars(transform = output())]
    email_actions: Option<Vec<EmailAction>>,
    /// SNMP traps that it sends.
    snmp_actions: Option<Vec<SnmpAction>>,
}

impl Function for GetAlarm {
    type Provider = Vsphere;
    const TOKEN: &str = "vsphere:index/getAlarm:getAlarm";
    const ARGUMENTS: Option<&[&str]> = Some(&["name", "entityId", "entityType"]);

    async fn invoke(self, cx: &Cx) -> Result<Self> {
        let entity = entity::find(cx, &self.entity_type, &self.entity_id).await?;
        let missing =
            || format!("{entity} has no alarm named {:?}; name the object that it is defined on", self.name);
        let alarm = super::named(cx, &entity, &self.name).await?.with_context(missing)?;
        let info = super::info(cx, &alarm).await?.with_context(missing)?;
        let Triggers { expression_operator, event_expressions, metric_expressions, state_expressions } =
            Triggers::read(info.expression());
        let Actions { advanced_actions, email_actions, snmp_actions } = Actions::read(info.action());
        Ok(GetAlarm {
            id: Some(alarm.id),
            description: info.description().map(str::to_owned),
            enabled: info.enabled(),
            expression_operator,
            event_expressions,
            metric_expressions,
            state_expressions,
            advanced_actions,
            email_actions,
            snmp_actions,
            ..self
        })
    }
}
