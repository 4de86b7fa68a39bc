//! The settings that an image asks its user for.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::xml::Element;
use super::{applies, constraints};
use crate::error::{Error, Result, bail, quoted_list};

/// One setting in a `ProductSection`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Property {
    /// The name in the descriptor.
    pub id: String,
    /// The name that the guest sees: `class.id.instance`.
    pub key: String,
    /// The value when none is given.
    pub default: String,
    /// Whether the image lets users set it.
    pub configurable: bool,
    /// Whether the value is a password.
    pub password: bool,
    /// The OVF type, in lower case.
    pub kind: String,
    /// The constraints on the value, such as `MinLen(2),MaxLen(4)`.
    pub qualifiers: String,
}

/// A machine's properties. They can be stored, to check and deliver new values without the image.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Properties(pub Vec<Property>);

impl Properties {
    pub(super) fn parse(machine: &Element, option: Option<&str>) -> Result<Self> {
        let mut properties = Vec::new();
        for section in machine.all("ProductSection") {
            let (class, instance) = (section.attribute("class"), section.attribute("instance"));
            for element in section.all("Property").filter(|element| applies(element, option)) {
                let id = element.required("key")?;
                let parts = [class, Some(id), instance].into_iter().flatten().filter(|part| !part.is_empty());
                let for_option = element.all("Value").filter(|value| applies(value, option)).last();
                properties.push(Property {
                    id: id.into(),
                    key: parts.collect::<Vec<_>>().join("."),
                    default: for_option.unwrap_or(element).attribute("value").unwrap_or_default().into(),
                    configurable: element.flag("userConfigurable"),
                    password: element.flag("password"),
                    kind: element.attribute("type").unwrap_or("string").trim().to_ascii_lowercase(),
                    qualifiers: element.attributes("qualifiers").collect::<Vec<_>>().join(","),
                });
            }
        }
        Ok(Self(properties))
    }

    /// The properties that a name means: the one with that full key, or else all with that id.
    pub fn named(&self, name: &str) -> impl Iterator<Item = &Property> {
        let is_key = self.0.iter().any(|property| property.key == name);
        self.0.iter().filter(move |property| name == if is_key { &property.key } else { &property.id })
    }

    /// Checks one value. Errors never repeat it.
    pub fn check(&self, name: &str, value: &str, allow_hidden: bool) -> Result<()> {
        let settable = |property: &&Property| property.configurable || allow_hidden;
        let valid = || quoted_list(self.0.iter().filter(settable).map(|property| &property.key));
        if self.named(name).next().is_none() {
            bail!("the image has no property {name:?}; those that can be set are: {}", valid());
        }
        for property in self.named(name) {
            if !settable(&property) {
                bail!(
                    "the image does not let users set {name:?} (enableHiddenProperties overrides that); those that can be set are: {}",
                    valid()
                );
            }
            constraints::check(property, value)
                .map_err(|rule| Error::new(format!("the property {name:?} {rule}")))?;
        }
        Ok(())
    }

    /// Each property that `given` sets, with its value as vSphere spells it. A full key wins over an id.
    pub fn assigned<'a>(&'a self, given: &BTreeMap<String, String>) -> Vec<(&'a Property, String)> {
        let by_id = |property: &Property| {
            let id_names_it = self.named(&property.id).any(|named| named == property);
            if id_names_it { given.get(&property.id) } else { None }
        };
        self.0
            .iter()
            .filter_map(|property| Some((property, given.get(&property.key).or_else(|| by_id(property))?)))
            .map(|(property, value)| (property, constraints::canonical(property, value)))
            .collect()
    }

    /// What the guest is told: every property by its full key, with defaults for those not given.
    pub fn effective(&self, given: &BTreeMap<String, String>) -> BTreeMap<String, String> {
        let defaults =
            self.0.iter().map(|property| (property, constraints::canonical(property, &property.default)));
        defaults.chain(self.assigned(given)).map(|(property, value)| (property.key.clone(), value)).collect()
    }

    /// The keys of properties that must not be empty, and would be.
    pub fn missing(&self, given: &BTreeMap<String, String>) -> Vec<&str> {
        let values = self.effective(given);
        let is_empty = |property: &&Property| values.get(&property.key).is_none_or(String::is_empty);
        let required =
            self.0.iter().filter(|property| property.configurable && constraints::is_required(property));
        required.filter(is_empty).map(|property| property.key.as_str()).collect()
    }
}
