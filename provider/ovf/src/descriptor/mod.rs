//! What an image says about itself.

mod constraints;
pub mod environment;
mod files;
mod properties;
mod xml;

pub use files::File;
pub use properties::{Properties, Property};
use xml::Element;

use crate::encoding;
use crate::error::{Result, bail, quoted_list};

pub(crate) const MAX_BYTES: u64 = 8 << 20;
const ETHERNET_ADAPTER: &str = "10";

/// A parsed `.ovf` document.
pub struct Descriptor {
    text: String,
    root: Element,
    files: Vec<File>,
}

impl Descriptor {
    /// Parses a descriptor in UTF-8 or UTF-16.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        if bytes.len() as u64 > MAX_BYTES {
            bail!("the descriptor is larger than {} MiB", MAX_BYTES >> 20);
        }
        let decoded = encoding::decode(bytes, "the descriptor")?;
        // The declaration is replaced, because it may name an encoding other than UTF-8.
        let body = decoded.trim_start();
        let body =
            body.strip_prefix("<?xml ").and_then(|rest| rest.split_once("?>")).map_or(body, |split| split.1);
        let text = format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>{}", body.replace("\r\n", "\n"));
        let root = xml::parse(&text)?;
        if root.name() != "Envelope" {
            bail!("this is not an OVF descriptor: it starts with <{}>, not <Envelope>", root.name());
        }
        let files = root.within("References", "File").map(File::parse).collect::<Result<_>>()?;
        Ok(Self { text, root, files })
    }

    /// The files that the descriptor refers to.
    pub fn files(&self) -> &[File] {
        &self.files
    }

    /// The document for a server: UTF-8, with its files described as [`crate::Content`] delivers
    /// them, joined and uncompressed.
    pub fn xml(&self) -> String {
        self.xml_with_sizes(|file| if file.gzip { None } else { file.size })
    }

    /// Like [`Self::xml`], for a server that compares the sizes with what it receives.
    pub fn xml_with_sizes(&self, size: impl Fn(&File) -> Option<u64>) -> String {
        files::rewrite_as_uncompressed(&self.text, &self.files, size)
    }

    /// The names of the image's networks.
    pub fn networks(&self) -> Vec<&str> {
        self.root
            .within("NetworkSection", "Network")
            .filter_map(|network| network.attribute("name"))
            .collect()
    }

    /// Fails, listing the valid names, unless the image has this network.
    pub fn check_network(&self, name: &str) -> Result<()> {
        if !self.networks().contains(&name) {
            bail!("the image has no network {name:?}; it has: {}", quoted_list(self.networks()));
        }
        Ok(())
    }

    fn deployment_options(&self) -> Vec<&str> {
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
            None => bail!("the image has no deployment option {wanted:?}; it has: {}", quoted_list(options)),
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

    fn configurations(&self) -> impl Iterator<Item = &Element> {
        self.root.within("DeploymentOptionSection", "Configuration")
    }

    fn machine(&self) -> Result<&Element> {
        if let Some(collection) = self.root.all("VirtualSystemCollection").next() {
            let members =
                collection.children.iter().filter(|child| child.name().starts_with("VirtualSystem"));
            bail!(
                "the image is a vApp, a collection of machines ({}), and not one virtual machine; export each machine by itself",
                quoted_list(members.filter_map(|member| member.attribute("id")))
            );
        }
        match self.root.all("VirtualSystem").next() {
            Some(machine) => Ok(machine),
            None => bail!("the descriptor has no <VirtualSystem>, so it describes no machine"),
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
