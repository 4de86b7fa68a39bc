//! What an image says about itself.

pub mod environment;
mod files;
mod properties;
mod rules;
pub(crate) mod text;
mod xml;

pub use files::File;
pub use properties::{Properties, Property};
use xml::Element;

use crate::error::{Result, choices, refuse};

pub(crate) const MAX_BYTES: u64 = 8 << 20;
const ETHERNET_ADAPTER: &str = "10";

pub struct Descriptor {
    text: String,
    root: Element,
    files: Vec<File>,
}

impl Descriptor {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        if bytes.len() as u64 > MAX_BYTES {
            refuse!("the descriptor is larger than {} MiB", MAX_BYTES >> 20);
        }
        let decoded = text::decode(bytes, "the descriptor")?;
        // The old declaration may name an encoding that the text no longer has.
        let body = decoded.trim_start();
        let body =
            body.strip_prefix("<?xml ").and_then(|rest| rest.split_once("?>")).map_or(body, |split| split.1);
        let text = format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>{}", body.replace("\r\n", "\n"));
        let root = xml::parse(&text)?;
        if root.name() != "Envelope" {
            refuse!("this is not an OVF descriptor: it starts with <{}>, not <Envelope>", root.name());
        }
        let files = root.within("References", "File").map(File::parse).collect::<Result<_>>()?;
        Ok(Self { text, root, files })
    }

    pub fn files(&self) -> &[File] {
        &self.files
    }

    /// The document for a server: UTF-8, with its files described as [`crate::Content`] delivers
    /// them, joined and uncompressed.
    pub fn xml(&self) -> String {
        self.xml_with_sizes(|file| file.size.filter(|_| !file.gzip))
    }

    /// Like [`Self::xml`], for a server that compares the sizes with what it receives.
    pub fn xml_with_sizes(&self, size: impl Fn(&File) -> Option<u64>) -> String {
        files::as_plain(&self.text, &self.files, size)
    }

    pub fn networks(&self) -> Vec<&str> {
        self.root
            .within("NetworkSection", "Network")
            .filter_map(|network| network.attribute("name"))
            .collect()
    }

    pub fn check_network(&self, name: &str) -> Result<()> {
        if !self.networks().contains(&name) {
            refuse!("the image has no network {name:?}; it has: {}", choices(self.networks()));
        }
        Ok(())
    }

    pub fn deployment_options(&self) -> Vec<&str> {
        self.configurations().filter_map(|option| option.attribute("id")).collect()
    }

    /// The option to deploy: the wanted one, else the default, else the first. `None` if there are none.
    pub fn deployment_option(&self, wanted: Option<&str>) -> Result<Option<&str>> {
        let options = self.deployment_options();
        let Some(wanted) = wanted.filter(|wanted| !wanted.is_empty()) else {
            let default = self.configurations().find(|option| option.flag("default"));
            return Ok(default.and_then(|option| option.attribute("id")).or(options.first().copied()));
        };
        match options.iter().find(|&&option| option == wanted) {
            Some(option) => Ok(Some(option)),
            None => refuse!("the image has no deployment option {wanted:?}; it has: {}", choices(options)),
        }
    }

    /// The properties of the image's one machine.
    pub fn properties(&self, option: Option<&str>) -> Result<Properties> {
        Properties::parse(self.machine()?, option)
    }

    /// The network of each adapter of the image's one machine, in the descriptor's order.
    pub fn adapter_networks(&self, option: Option<&str>) -> Result<Vec<Option<String>>> {
        let items =
            self.machine()?.all("VirtualHardwareSection").take(1).flat_map(|section| &section.children);
        Ok(items
            .filter(|item| item.text_of("ResourceType").as_deref() == Some(ETHERNET_ADAPTER))
            .filter(|item| applies(item, option))
            .map(|item| item.text_of("Connection"))
            .collect())
    }

    /// How the guest expects its properties: `iso`, `com.vmware.guestInfo`, both or neither.
    pub fn transports(&self) -> Result<Vec<&str>> {
        let lists = self
            .machine()?
            .all("VirtualHardwareSection")
            .filter_map(|section| section.attribute("transport"));
        Ok(lists.flat_map(|list| list.split([' ', ','])).filter(|name| !name.is_empty()).collect())
    }

    fn configurations(&self) -> impl Iterator<Item = &Element> {
        self.root.within("DeploymentOptionSection", "Configuration")
    }

    fn machine(&self) -> Result<&Element> {
        if let Some(collection) = self.root.all("VirtualSystemCollection").next() {
            let members =
                collection.children.iter().filter(|child| child.name().starts_with("VirtualSystem"));
            refuse!(
                "the image is a vApp, a collection of machines ({}), and not one virtual machine; export each machine by itself",
                choices(members.filter_map(|member| member.attribute("id")))
            );
        }
        match self.root.all("VirtualSystem").next() {
            Some(machine) => Ok(machine),
            None => refuse!("the descriptor has no <VirtualSystem>, so it describes no machine"),
        }
    }
}

/// Whether an element belongs to a deployment option. One that names none belongs to all.
fn applies(element: &Element, option: Option<&str>) -> bool {
    match element.attribute("configuration").filter(|list| !list.trim().is_empty()) {
        Some(list) => list.split_whitespace().any(|name| Some(name) == option),
        None => true,
    }
}
