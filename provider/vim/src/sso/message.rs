//! Messages of the single sign-on services. They are few and have no type table, so they are plain elements.

use crate::connection::{Effect, RequestLabel, Response};
use crate::model::{Element, MoRef};
use crate::soap::{is_xml_char, parse_document, write_element};
use crate::types::NotAuthenticated;
use crate::{Error, Fault, Result, Vim};
use reqwest::header::{CONTENT_TYPE, COOKIE};
use std::time::Instant;

pub(super) fn leaf(name: &str, text: &str) -> Element {
    Element { name: name.to_owned(), text: text.to_owned(), ..Element::default() }
}

pub(super) fn parent(name: &str, children: impl IntoIterator<Item = Element>) -> Element {
    Element { name: name.to_owned(), children: children.into_iter().collect(), ..Element::default() }
}

pub(super) fn xml_of(elements: &[Element]) -> Result<String> {
    fn check(element: &Element) -> Result<()> {
        if !element.text.chars().all(is_xml_char) {
            return Err(Error::ControlCharacter(element.name.clone()));
        }
        element.children.iter().try_for_each(check)
    }
    let mut xml = String::new();
    for element in elements {
        check(element)?;
        write_element(&mut xml, &element.name, element);
    }
    Ok(xml)
}

impl Element {
    pub(super) fn all<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Element> {
        self.children.iter().filter(move |child| child.name == name)
    }

    pub(super) fn at(&self, path: &[&str]) -> Option<&Element> {
        path.iter().try_fold(self, |element, name| element.children.iter().find(|child| child.name == *name))
    }

    pub(super) fn require(&self, path: &[&str]) -> Result<&Element> {
        self.at(path).ok_or_else(|| Error::BadReply(format!("its {} lacks {}", self.name, path.join("."))))
    }

    /// The text of an optional element, which the server leaves out when it is empty.
    pub(super) fn text_at(&self, path: &[&str]) -> String {
        self.at(path).map_or_else(String::new, |element| element.text.clone())
    }

    pub(super) fn moref_at(&self, path: &[&str]) -> Result<MoRef> {
        let element = self.require(path)?;
        Ok(MoRef::new(element.ref_kind.as_deref().unwrap_or_default(), &element.text))
    }
}

#[derive(Clone)]
pub(super) struct Message {
    pub method: &'static str,
    pub path: String,
    pub action: &'static str,
    /// The XML inside the envelope's header.
    pub header: String,
    /// The XML inside the envelope's body.
    pub body: String,
}

/// A service that is called like the vSphere API.
pub(super) struct Service {
    pub namespace: &'static str,
    pub action: &'static str,
}

impl Service {
    pub fn call(
        &self,
        path: &str,
        method: &'static str,
        this: &MoRef,
        arguments: &[Element],
    ) -> Result<Message> {
        let this = xml_of(&[Element { ref_kind: Some(this.kind.clone()), ..leaf("_this", &this.id) }])?;
        let body = format!("<{method} xmlns=\"{}\">{this}{}</{method}>", self.namespace, xml_of(arguments)?);
        Ok(Message { method, path: path.to_owned(), action: self.action, header: String::new(), body })
    }
}

pub(super) struct Reply {
    /// The element in the envelope's body.
    pub content: Element,
    pub response: Response,
}

impl Message {
    /// Sends it once, and always to the configured server.
    pub async fn send(&self, vim: &Vim, cookies: &str) -> Result<Reply> {
        let started = Instant::now();
        let result = self.exchange(vim, cookies).await;
        RequestLabel::new(self.method).trace(started, &result);
        result
    }

    async fn exchange(&self, vim: &Vim, cookies: &str) -> Result<Reply> {
        let Message { method, path, action, header, body } = self;
        let header = if header.is_empty() { String::new() } else { format!("<s:Header>{header}</s:Header>") };
        let envelope = format!(
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\
             <s:Envelope xmlns:s=\"http://schemas.xmlsoap.org/soap/envelope/\">{header}<s:Body>{body}</s:Body></s:Envelope>"
        );
        let http = vim.transport()?;
        let mut request = http.client.post(http.url(path)).header(CONTENT_TYPE, "text/xml; charset=utf-8");
        if !cookies.is_empty() {
            request = request.header(COOKIE, cookies);
        }
        let response = http.send(method, request.header("SOAPAction", *action).body(envelope)).await?;
        let content = parse_document(&response.body).and_then(|envelope| {
            let content = envelope.require(&["Body"])?.children.first().cloned();
            content.ok_or_else(|| Error::BadReply("its body is empty".to_owned()))
        });
        match (response.status, content) {
            (_, Ok(fault)) if fault.name == "Fault" => Err(fault_error(vim, &fault)),
            (200, content) => Ok(Reply { content: content?, response }),
            (status, _) => Err(http.status_error(status)),
        }
    }

    /// Sends a message that changes nothing and needs no session.
    pub async fn send_with_retries(&self, vim: &Vim) -> Result<Reply> {
        let mut retry = vim.retry(RequestLabel::new(self.method), Effect::Idempotent);
        loop {
            match self.send(vim, "").await {
                Err(error) => retry.after(error).await?,
                reply => return reply,
            }
        }
    }
}

fn fault_error(vim: &Vim, fault: &Element) -> Error {
    let detail = fault.at(&["detail"]).and_then(|detail| detail.children.first());
    let kind = detail.map(|detail| detail.ty.clone().unwrap_or_else(|| detail.name.clone()));
    let kind = kind.unwrap_or_else(|| fault.text_at(&["faultcode"]));
    let message = fault.text_at(&["faultstring"]).trim().trim_end_matches('.').to_owned();
    if kind.contains("NotAuthenticated") {
        Fault::new(NotAuthenticated::new(), message).into()
    } else if kind.contains("FailedAuthentication") {
        vim.login_rejected()
    } else if kind.contains("NoPermission") {
        let message = "the vSphere user may not do this: add it to the single sign-on group Administrators";
        Error::Sso { kind, message: message.to_owned() }
    } else {
        Error::Sso { kind, message }
    }
}
