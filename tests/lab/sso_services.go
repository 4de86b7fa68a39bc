package main

import (
	"bytes"
	"fmt"
	"html"
	"io"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	lookup "github.com/vmware/govmomi/lookup/types"
	sso "github.com/vmware/govmomi/ssoadmin/types"
	"github.com/vmware/govmomi/vim25/xml"
)

// Single sign-on: the lookup service, the token service and the admin service's sessions.
// Source: what govmomi's clients send to real servers. Fault texts are general knowledge, unchecked.

const (
	ssoAdminPath = "/sso-adminserver/sdk/" + ssoDomain
	ssoCookie    = "vmware_soap_session"
)

// An ssoFault's kind is the type of its detail.
type ssoFault struct{ kind, message string }

type ssoRequest struct {
	*lab
	http   *http.Request
	reply  http.Header
	header ssoHeader
	body   []byte
}

type ssoHeader struct {
	Security struct {
		Timestamp     struct{ Created, Expires time.Time }
		UsernameToken struct{ Username, Password string }
		Raw           string `xml:",innerxml"`
	} `xml:"http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss-wssecurity-secext-1.0.xsd Security"`
}

type ssoEnvelope struct {
	Header ssoHeader
	Body   struct {
		Call struct{ XMLName xml.Name } `xml:",any"`
		Raw  []byte                     `xml:",innerxml"`
	}
}

type (
	ssoHandler  func(*ssoRequest) (any, *ssoFault)
	ssoSessions map[string]bool
	ssoTokens   []string
)

// ssoHandlers is keyed by namespace and method.
var ssoHandlers = map[xml.Name]ssoHandler{}

func isSSO(path string) bool {
	return hasAnyPrefix(path, "/lookupservice/", "/sts/", "/sso-adminserver/")
}

func ssoMethod(body []byte) string {
	var envelope ssoEnvelope
	_ = xml.Unmarshal(body, &envelope)
	return envelope.Body.Call.XMLName.Local
}

// onSSO answers the method that Request is named after, on objects of one type. A request must have
// exactly the elements that govmomi would write, in their order.
func onSSO[Request, Result any](namespace, kind string, f func(*ssoRequest, *Request) (Result, *ssoFault)) {
	name := xml.Name{Space: namespace, Local: reflect.TypeFor[Request]().Name()}
	ssoHandlers[name] = func(s *ssoRequest) (any, *ssoFault) {
		var request Request
		err := xml.Unmarshal(s.body, &request)
		again, _ := xml.Marshal(request)
		this := reflect.ValueOf(request).FieldByName("This").Interface().(ref)
		if err != nil || this.Type != kind || !slices.Equal(elementNames(s.body), elementNames(again)) {
			return nil, &ssoFault{"InvalidRequest", fmt.Sprintf("%s on a %s takes %v", name.Local, kind, elementNames(again))}
		}
		if strings.HasPrefix(kind, "SsoAdminPrincipal") && !table[ssoSessions](s.lab)[s.session()] {
			return nil, &ssoFault{"SsoFaultNotAuthenticated", "The session is not authenticated."}
		}
		result, failure := f(s, &request)
		return struct {
			XMLName   xml.Name
			Returnval Result `xml:"returnval"`
		}{xml.Name{Space: namespace, Local: name.Local + "Response"}, result}, failure
	}
}

func elementNames(document []byte) (names []string) {
	decoder := xml.NewDecoder(bytes.NewReader(document))
	for token, err := decoder.Token(); err == nil; token, err = decoder.Token() {
		if start, ok := token.(xml.StartElement); ok {
			names = append(names, start.Name.Local)
		}
	}
	return names
}

func (s *ssoRequest) session() string {
	cookie, _ := s.http.Cookie(ssoCookie)
	return valueOf(cookie).Value
}

func (s *ssoRequest) isFresh() bool {
	stamp := s.header.Security.Timestamp
	return time.Since(stamp.Created).Abs() < 10*time.Minute && stamp.Expires.After(now())
}

func serveSSO(l *lab, w http.ResponseWriter, r *http.Request) {
	if l.esxi {
		http.NotFound(w, r)
		return
	}
	var envelope ssoEnvelope
	body, _ := io.ReadAll(r.Body)
	failure, reply := &ssoFault{"InvalidRequest", "The request is not understood."}, []byte(nil)
	if err := xml.Unmarshal(body, &envelope); err == nil && ssoHandlers[envelope.Body.Call.XMLName] != nil {
		l.read(func() {
			var result any
			result, failure = ssoHandlers[envelope.Body.Call.XMLName](&ssoRequest{l, r, w.Header(), envelope.Header, envelope.Body.Raw})
			reply, _ = xml.Marshal(l.reportedResponse(envelope.Body.Call.XMLName.Local, result))
		})
	}
	w.Header().Set("Content-Type", "text/xml; charset=utf-8")
	if failure != nil {
		w.WriteHeader(http.StatusInternalServerError)
		code, detail := "ServerFaultCode", fmt.Sprintf(`<detail><%sFault xmlns="urn:sso" xsi:type="%[1]s"/></detail>`, failure.kind)
		if strings.HasPrefix(r.URL.Path, "/sts/") {
			code, detail = "ns0:"+failure.kind, ""
		}
		reply = fmt.Appendf(nil, "<S:Fault><faultcode>%s</faultcode><faultstring>%s</faultstring>%s</S:Fault>", code, html.EscapeString(failure.message), detail)
	}
	fmt.Fprintf(w, `<S:Envelope xmlns:S="http://schemas.xmlsoap.org/soap/envelope/" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"><S:Body>%s</S:Body></S:Envelope>`, reply)
}

// issueToken spells its token in a way that no parser would write back: a real one is signed.
func issueToken(s *ssoRequest) (any, *ssoFault) {
	user := s.header.Security.UsernameToken
	isAdministrator := s.validLogin(user.Username, user.Password)
	if !s.isFresh() || !isAdministrator && !s.logsIn(user.Username, user.Password) {
		return nil, &ssoFault{"FailedAuthentication", "Invalid credentials"}
	}
	token := fmt.Sprintf("<saml2:Assertion  ID='_%s' xmlns:saml2='urn:oasis:names:tc:SAML:2.0:assertion'>\n<saml2:Subject><saml2:NameID>%s</saml2:NameID></saml2:Subject>&#13;</saml2:Assertion>", uuid.NewString(), html.EscapeString(user.Username))
	// Any user gets a token, but only the administrator's opens a session of the admin service.
	if tokens := state[ssoTokens](s.lab); isAdministrator {
		*tokens = append(*tokens, token)
	}
	return struct {
		XMLName xml.Name `xml:"http://docs.oasis-open.org/ws-sx/ws-trust/200512 RequestSecurityTokenResponseCollection"`
		Content string   `xml:",innerxml"`
	}{Content: "<RequestSecurityTokenResponse><RequestedSecurityToken>" + token + "</RequestedSecurityToken></RequestSecurityTokenResponse>"}, nil
}

func init() {
	for _, path := range []string{"/lookupservice/sdk", "/sts/STSService/" + ssoDomain, ssoAdminPath} {
		onHTTP("POST "+path, serveSSO)
	}
	ssoHandlers[xml.Name{Space: "http://docs.oasis-open.org/ws-sx/ws-trust/200512", Local: "RequestSecurityToken"}] = issueToken

	onSSO("urn:lookup", "LookupServiceInstance", func(*ssoRequest, *lookup.RetrieveServiceContent) (lookup.LookupServiceContent, *ssoFault) {
		return lookup.LookupServiceContent{ServiceRegistration: &ref{Type: "LookupServiceRegistration", Value: "ServiceRegistration"}}, nil
	})
	onSSO("urn:lookup", "LookupServiceRegistration", func(_ *ssoRequest, r *lookup.List) (found []lookup.LookupServiceRegistrationInfo, _ *ssoFault) {
		if valueOf(valueOf(r.FilterCriteria).EndpointType).Type == "com.vmware.cis.cs.identity.admin" {
			found = make([]lookup.LookupServiceRegistrationInfo, 1)
			// Servers register under their own name, which a client may not be able to resolve.
			found[0].ServiceEndpoints = []lookup.LookupServiceRegistrationEndpoint{{Url: "https://vcenter.invalid" + ssoAdminPath}}
		}
		return found, nil
	})
	onSSO("urn:sso", "SsoAdminServiceInstance", func(*ssoRequest, *sso.SsoAdminServiceInstance) (sso.AdminServiceContent, *ssoFault) {
		return sso.AdminServiceContent{
			SessionManager:             ref{Type: "SsoSessionManager", Value: "ssoSessionManager"},
			PrincipalDiscoveryService:  ref{Type: ssoDiscovery, Value: "principalDiscoveryService"},
			PrincipalManagementService: ref{Type: ssoManagement, Value: "principalManagementService"},
		}, nil
	})
	onSSO("urn:sso", "SsoSessionManager", func(s *ssoRequest, _ *sso.Login) (none, *ssoFault) {
		presented := func(token string) bool { return strings.Contains(s.header.Security.Raw, token) }
		if !s.isFresh() || !slices.ContainsFunc(*state[ssoTokens](s.lab), presented) {
			return nil, &ssoFault{"SsoFaultInvalidCredentials", "The token is not valid."}
		}
		key := uuid.NewString()
		table[ssoSessions](s.lab)[key] = true
		s.reply.Add("Set-Cookie", (&http.Cookie{Name: ssoCookie, Value: key, Quoted: true, Path: "/", HttpOnly: true}).String())
		return nil, nil
	})
	onSSO("urn:sso", "SsoSessionManager", func(s *ssoRequest, _ *sso.Logout) (none, *ssoFault) {
		delete(table[ssoSessions](s.lab), s.session())
		return nil, nil
	})
	onControl("POST /sso/expire", func(l *lab, _ *http.Request, _ struct{}) (any, error) {
		clear(table[ssoSessions](l))
		return nil, nil
	})
}
