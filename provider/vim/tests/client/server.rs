//! A server that keeps sessions, logs requests and otherwise answers as each test says.

use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio_util::sync::CancellationToken;
use vim::{MoRef, Settings, Vim};

pub const PASSWORD: &str = "correct horse";
pub const NOW: &str = "2030-01-01T12:00:00Z";

#[derive(Clone)]
pub struct Request {
    /// The SOAP method, or the verb and path of any other request.
    pub method: String,
    pub head: String,
    pub body: String,
    /// How many requests for this method came before.
    pub nth: usize,
}

pub enum Answer {
    /// What a healthy server would do about sessions and the time.
    Default,
    Http(u16, String),
    Bytes(Vec<u8>),
    Reset,
    Silence,
    /// Held until the token is cancelled.
    After(CancellationToken, Box<Answer>),
}

#[derive(Default)]
struct State {
    log: Vec<Request>,
    session: Option<String>,
    connections: usize,
}

pub struct Server {
    pub settings: Settings,
    state: Arc<Mutex<State>>,
}

type Handler = Arc<dyn Fn(&Request) -> Answer + Send + Sync>;

impl Server {
    pub async fn start(handler: impl Fn(&Request) -> Answer + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let settings = Settings {
            server: format!("http://{}", listener.local_addr().unwrap()),
            user: "admin@vsphere.local".into(),
            password: PASSWORD.into(),
            // Spares loading the trust store.
            allow_unverified_ssl: true,
            api_timeout: Duration::from_secs(30),
            ..Settings::default()
        };
        let (state, handler) = (Arc::<Mutex<State>>::default(), Arc::new(handler) as Handler);
        let shared = state.clone();
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                shared.lock().unwrap().connections += 1;
                tokio::spawn(serve(socket, shared.clone(), handler.clone()));
            }
        });
        Self { settings, state }
    }

    pub fn client(&self) -> Vim {
        Vim::new(self.settings.clone())
    }

    pub fn expire_session(&self) {
        self.state.lock().unwrap().session = None;
    }

    pub fn connections(&self) -> usize {
        self.state.lock().unwrap().connections
    }

    pub fn requests(&self, method: &str) -> Vec<Request> {
        self.state.lock().unwrap().log.iter().filter(|request| request.method == method).cloned().collect()
    }

    pub fn count(&self, method: &str) -> usize {
        self.requests(method).len()
    }
}

async fn serve(socket: TcpStream, state: Arc<Mutex<State>>, handler: Handler) -> Option<()> {
    let mut socket = BufReader::new(socket);
    loop {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            socket.read_line(&mut head).await.ok().filter(|read| *read > 0)?;
        }
        let mut body = vec![0; between(&head, "content-length: ", "\r").map_or(0, |n| n.parse().unwrap())];
        socket.read_exact(&mut body).await.ok()?;
        let body = String::from_utf8(body).unwrap();
        let method = between(&body, "Body><", " ").or(head.split(" HTTP").next())?.to_owned();
        let mut answer = answer(Request { method, head, body, nth: 0 }, &state, &handler);
        while let Answer::After(release, held) = answer {
            release.cancelled().await;
            answer = *held;
        }
        let bytes = match answer {
            Answer::Http(status, body) => http(status, "", body.as_bytes()),
            Answer::Bytes(bytes) => bytes,
            Answer::Silence => std::future::pending().await,
            Answer::Reset | Answer::Default | Answer::After(..) => return None,
        };
        socket.write_all(&bytes).await.ok()?;
    }
}

fn answer(mut request: Request, state: &Mutex<State>, handler: &Handler) -> Answer {
    let mut state = state.lock().unwrap();
    request.nth = state.log.iter().filter(|earlier| earlier.method == request.method).count();
    state.log.push(request.clone());
    let anonymous =
        ["RetrieveServiceContent", "Login"].contains(&&*request.method) || request.method.contains(' ');
    if !anonymous && !state.session.as_ref().is_some_and(|token| request.head.contains(token)) {
        return fault("NotAuthenticated", "");
    }
    match (handler(&request), request.method.as_str()) {
        (Answer::Default, "RetrieveServiceContent") => service_content("8.0.3.0", "VirtualCenter"),
        (Answer::Default, "Login") if !request.body.contains(PASSWORD) => fault("InvalidLogin", ""),
        (Answer::Default, "Login") => {
            let token = state.session.insert(format!("\"cookie-{}\"", request.nth));
            let header = format!("set-cookie: vmware_soap_session={token}; Path=/; HttpOnly\r\n");
            Answer::Bytes(http(200, &header, envelope("<R><returnval/></R>").as_bytes()))
        }
        (Answer::Default, "Logout" | "DestroyView" | "DestroyPropertyCollector" | "ModifyListView") => ok(""),
        (Answer::Default, "CurrentTime") => returns(NOW),
        (Answer::Default, "CreateListView") => returns_ref("ListView", "view"),
        (Answer::Default, "CreateFilter") => returns_ref("PropertyFilter", "filter"),
        (Answer::Default, "CreatePropertyCollector") => returns_ref("PropertyCollector", "private"),
        (Answer::Default, "WaitForUpdatesEx") => Answer::Silence,
        (Answer::Default, _) => fault("MethodNotFound", ""),
        (answer, _) => answer,
    }
}

pub fn http(status: u16, headers: &str, body: &[u8]) -> Vec<u8> {
    [format!("HTTP/1.1 {status} X\r\n{headers}content-length: {}\r\n\r\n", body.len()).as_bytes(), body]
        .concat()
}

pub fn between<'a>(text: &'a str, start: &str, end: &str) -> Option<&'a str> {
    Some(text.split_once(start)?.1.split_once(end)?.0)
}

pub fn envelope(body: &str) -> String {
    format!(
        r#"<e:Envelope xmlns:e="http://schemas.xmlsoap.org/soap/envelope/" xmlns:xsd="http://www.w3.org/2001/XMLSchema"
        xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"><e:Body>{body}</e:Body></e:Envelope>"#
    )
}

pub fn ok(content: &str) -> Answer {
    Answer::Http(200, envelope(&format!(r#"<Response xmlns="urn:vim25">{content}</Response>"#)))
}

pub fn returns(content: &str) -> Answer {
    ok(&format!("<returnval>{content}</returnval>"))
}

pub fn returns_ref(kind: &str, id: &str) -> Answer {
    ok(&format!(r#"<returnval type="{kind}">{id}</returnval>"#))
}

pub fn fault(kind: &str, fields: &str) -> Answer {
    let detail = format!(r#"<detail><{kind}Fault xsi:type="{kind}">{fields}</{kind}Fault></detail>"#);
    Answer::Http(500, envelope(&format!("<e:Fault><faultstring>It failed.</faultstring>{detail}</e:Fault>")))
}

pub fn gone(object: &MoRef) -> Answer {
    fault("ManagedObjectNotFound", &format!(r#"<obj type="{}">{}</obj>"#, object.kind, object.id))
}

pub fn service_content(version: &str, api_type: &str) -> Answer {
    let managers =
        ["sessionManager", "propertyCollector", "viewManager", "taskManager", "eventManager", "searchIndex"];
    let managers = managers
        .map(|name| format!(r#"<{name} type="{}{}">{name}</{name}>"#, name[..1].to_uppercase(), &name[1..]));
    let about = format!("<about><apiType>{api_type}</apiType><apiVersion>{version}</apiVersion></about>");
    returns(&(about + &managers.concat()))
}

pub fn vm(id: &str) -> MoRef {
    MoRef::new("VirtualMachine", id)
}

/// One object of a `RetrieveResult`.
pub fn object(object: &MoRef, content: &str) -> String {
    format!(r#"<objects><obj type="{}">{}</obj>{content}</objects>"#, object.kind, object.id)
}

pub fn property(name: &str, kind: &str, value: &str) -> String {
    format!(r#"<propSet><name>{name}</name><val xsi:type="{kind}">{value}</val></propSet>"#)
}

pub fn named(name: &str) -> String {
    property("name", "xsd:string", name)
}

pub fn missing(path: &str, kind: &str) -> String {
    format!(r#"<missingSet><path>{path}</path><fault><fault xsi:type="{kind}"/></fault></missingSet>"#)
}

/// An `UpdateSet` in which one property of one object is assigned.
pub fn update(kind: &str, object: &MoRef, name: &str, value_kind: &str, value: &str) -> Answer {
    returns(&format!(
        r#"<version>1</version><filterSet><filter type="PropertyFilter">filter</filter><objectSet><kind>{kind}</kind>
        <obj type="{}">{}</obj><changeSet><name>{name}</name><op>assign</op><val xsi:type="{value_kind}">{value}</val>
        </changeSet></objectSet></filterSet>"#,
        object.kind, object.id
    ))
}
