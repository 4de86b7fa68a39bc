//! When an alarm changes its status.

use super::parts::{Part, or_empty, parse_all, replace_all};
use crate::access::entity::type_spelling;
use crate::prelude::*;

pub const STATUSES: &[&str] = &["red", "yellow", "green", "gray"];

/// Each list is part of one condition, so it belongs to the program whole.
#[derive(Serialize, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "camelCase")]
pub struct Triggers {
    /// Whether any one expression triggers the alarm (`or`), or only all together (`and`).
    #[schemars(transform = default("or").one_of(&["or", "and"]))]
    pub expression_operator: Option<String>,
    /// Events that set the alarm's status.
    pub event_expressions: Option<Vec<EventTrigger>>,
    /// Thresholds on performance counters.
    pub metric_expressions: Option<Vec<MetricTrigger>>,
    /// Tests of an object's state.
    pub state_expressions: Option<Vec<StateTrigger>>,
}

/// The operator and its operands. A lone expression is the same as an `or` of one.
fn split(expression: Option<&api::AlarmExpression>) -> (&'static str, Vec<api::AlarmExpression>) {
    let Some(expression) = expression else { return ("or", Vec::new()) };
    match (expression.downcast::<api::AndAlarmExpression>(), expression.downcast::<api::OrAlarmExpression>())
    {
        (Some(all), _) => ("and", all.expression().cloned().collect()),
        (_, Some(any)) => ("or", any.expression().cloned().collect()),
        _ => ("or", vec![expression.clone()]),
    }
}

impl Triggers {
    pub fn read(expression: Option<&api::AlarmExpression>) -> Self {
        let (operator, all) = split(expression);
        Triggers {
            expression_operator: Some(operator.to_owned()),
            event_expressions: parse_all(&all),
            metric_expressions: parse_all(&all),
            state_expressions: parse_all(&all),
        }
    }

    /// Nested expressions in `current` are kept.
    pub fn applied_to(&self, current: Option<&api::AlarmExpression>) -> Result<api::AlarmExpression> {
        let (_, mut all) = split(current);
        replace_all(&mut all, &self.event_expressions);
        replace_all(&mut all, &self.state_expressions);
        replace_all(&mut all, &self.metric_expressions);
        ensure!(!all.is_empty(), "eventExpressions {NEEDS_ONE}");
        Ok(match self.expression_operator.as_deref() {
            Some("and") => api::AndAlarmExpression::new().with_expression(all).into(),
            _ => api::OrAlarmExpression::new().with_expression(all).into(),
        })
    }

    pub fn require_one(&self, report: &mut Report) {
        if self.event_expressions.as_ref().is_none_or(Vec::is_empty)
            && self.metric_expressions.as_ref().is_none_or(Vec::is_empty)
            && self.state_expressions.as_ref().is_none_or(Vec::is_empty)
        {
            report.refuse("eventExpressions", NEEDS_ONE);
        }
    }

    pub fn validate(&self, report: &mut Report) {
        let reason = "or yellow must be set, or the expression never triggers";
        for (index, metric) in self.metric_expressions.iter().flatten().enumerate() {
            if nonzero(metric.red).or(nonzero(metric.yellow)).is_none() {
                report.warn_of_input(format!("metricExpressions[{index}].red"), reason);
            }
        }
        for (index, state) in self.state_expressions.iter().flatten().enumerate() {
            if given(&state.red).or(given(&state.yellow)).is_none() {
                report.warn_of_input(format!("stateExpressions[{index}].red"), reason);
            }
        }
    }
}

const NEEDS_ONE: &str =
    "or metricExpressions or stateExpressions needs an entry, to say what triggers the alarm";

#[derive(Serialize, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "camelCase")]
pub struct EventTrigger {
    /// The event's id, such as `vim.event.VmPoweredOffEvent` or `esx.problem.net.redundancy.lost`.
    event_type_id: String,
    /// The event's class, such as `EventEx`.
    #[schemars(transform = default("Event").always().normalized(type_spelling))]
    event_type: Option<String>,
    /// The type of the objects to watch, such as `HostSystem`.
    #[schemars(transform = normalized(type_spelling))]
    object_type: String,
    /// The status that the event sets: `red`, `yellow`, `green` or `gray`. Empty runs the actions and leaves
    /// the status as it is.
    #[schemars(transform = valid(valid_status))]
    status: String,
    /// Tests that the event's attributes must pass.
    comparisons: Option<Vec<AttributeTest>>,
}

fn valid_status(status: &str) -> Result<(), String> {
    let fits = status.is_empty() || STATUSES.contains(&status);
    fits.then_some(()).ok_or_else(|| format!("must be one of {}", STATUSES.join(", ")))
}

const TESTS: &[&str] =
    &["equals", "notEqualTo", "startsWith", "doesNotStartWith", "endsWith", "doesNotEndWith"];

#[derive(Serialize, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "camelCase")]
struct AttributeTest {
    /// The attribute of the event, such as `userName`.
    attribute_name: String,
    /// How to compare it.
    #[schemars(transform = one_of(TESTS))]
    operator: String,
    /// What to compare it with.
    value: String,
}

impl Part for EventTrigger {
    type Raw = api::AlarmExpression;

    fn parse(raw: &Self::Raw) -> Option<Self> {
        let event = raw.downcast::<api::EventAlarmExpression>()?;
        let tests = event.comparisons().map(|test| {
            Some(AttributeTest {
                attribute_name: test.attribute_name()?.to_owned(),
                operator: test.operator()?.to_owned(),
                value: test.value()?.to_owned(),
            })
        });
        Some(EventTrigger {
            event_type_id: or_empty(event.event_type_id())?,
            event_type: or_empty(event.event_type()),
            object_type: or_empty(event.object_type())?,
            status: or_empty(event.status())?,
            comparisons: Some(tests.collect::<Option<_>>()?),
        })
    }

    fn build(&self) -> Self::Raw {
        let tests = self.comparisons.iter().flatten().map(|test| {
            let built = api::EventAlarmExpressionComparison::new().with_attribute_name(&test.attribute_name);
            built.with_operator(&test.operator).with_value(&test.value)
        });
        let unless_empty = |text: String| Some(text).filter(|text| !text.is_empty());
        api::EventAlarmExpression::new()
            .with_comparisons(tests)
            .with_event_type(type_spelling(given(&self.event_type).unwrap_or("Event")))
            .with_event_type_id(unless_empty(self.event_type_id.clone()))
            .with_object_type(unless_empty(type_spelling(&self.object_type)))
            .with_status(unless_empty(self.status.clone()))
            .into()
    }
}

#[derive(Serialize, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "camelCase")]
pub struct MetricTrigger {
    /// The id of the performance counter, such as 2 for CPU usage.
    metric_counter_id: i32,
    /// The counter's instance, such as one CPU or NIC. Empty is the sum of all.
    #[schemars(transform = default("").always())]
    metric_instance: Option<String>,
    /// The type of the objects to watch, such as `VirtualMachine`.
    #[schemars(transform = normalized(type_spelling))]
    object_type: String,
    /// On which side of a threshold the alarm triggers.
    #[schemars(transform = one_of(api::MetricAlarmOperator::VALUES))]
    operator: String,
    /// The threshold for red, in the counter's unit; 9000 is 90 percent. 0 means none.
    #[schemars(transform = default(0).always().min(0))]
    red: Option<i32>,
    /// For how many seconds the red threshold must be crossed.
    #[schemars(transform = default(0).always().min(0))]
    red_interval: Option<i32>,
    /// The threshold for yellow. 0 means none.
    #[schemars(transform = default(0).always().min(0))]
    yellow: Option<i32>,
    /// For how many seconds the yellow threshold must be crossed.
    #[schemars(transform = default(0).always().min(0))]
    yellow_interval: Option<i32>,
}

fn nonzero(number: Option<i32>) -> Option<i32> {
    number.filter(|number| *number != 0)
}

impl Part for MetricTrigger {
    type Raw = api::AlarmExpression;

    fn parse(raw: &Self::Raw) -> Option<Self> {
        let metric = raw.downcast::<api::MetricAlarmExpression>()?;
        Some(MetricTrigger {
            metric_counter_id: metric.metric()?.counter_id()?,
            metric_instance: or_empty(metric.metric()?.instance()),
            object_type: metric.r#type()?.to_owned(),
            operator: metric.operator()?.to_owned(),
            red: metric.red().or(Some(0)),
            red_interval: metric.red_interval().or(Some(0)),
            yellow: metric.yellow().or(Some(0)),
            yellow_interval: metric.yellow_interval().or(Some(0)),
        })
    }

    fn build(&self) -> Self::Raw {
        let counter = api::PerfMetricId::new().with_counter_id(self.metric_counter_id);
        api::MetricAlarmExpression::new()
            .with_operator(&self.operator)
            .with_type(type_spelling(&self.object_type))
            .with_metric(counter.with_instance(given(&self.metric_instance).unwrap_or("")))
            .with_red(nonzero(self.red))
            .with_red_interval(nonzero(self.red_interval))
            .with_yellow(nonzero(self.yellow))
            .with_yellow_interval(nonzero(self.yellow_interval))
            .into()
    }
}

#[derive(Serialize, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "camelCase")]
pub struct StateTrigger {
    /// The type of the objects to watch, such as `HostSystem`.
    #[schemars(transform = normalized(type_spelling))]
    object_type: String,
    /// The property to test, such as `runtime.connectionState`.
    state_path: String,
    /// Whether the property triggers by having a value, or by not having it.
    #[schemars(transform = one_of(api::StateAlarmOperator::VALUES))]
    operator: String,
    /// The value for red, such as `notResponding`.
    #[schemars(transform = default("").always())]
    red: Option<String>,
    /// The value for yellow.
    #[schemars(transform = default("").always())]
    yellow: Option<String>,
}

impl Part for StateTrigger {
    type Raw = api::AlarmExpression;

    fn parse(raw: &Self::Raw) -> Option<Self> {
        let state = raw.downcast::<api::StateAlarmExpression>()?;
        Some(StateTrigger {
            object_type: state.r#type()?.to_owned(),
            state_path: state.state_path()?.to_owned(),
            operator: state.operator()?.to_owned(),
            red: or_empty(state.red()),
            yellow: or_empty(state.yellow()),
        })
    }

    fn build(&self) -> Self::Raw {
        api::StateAlarmExpression::new()
            .with_operator(&self.operator)
            .with_type(type_spelling(&self.object_type))
            .with_state_path(&self.state_path)
            .with_red(given(&self.red))
            .with_yellow(given(&self.yellow))
            .into()
    }
}
