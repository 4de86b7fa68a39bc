package main

import (
	"net/http"
	"slices"
	"strings"

	sso "github.com/vmware/govmomi/ssoadmin/types"
)

// The users and groups of single sign-on. Source: govmomi's types and its simulator of this service;
// the password rules are from vCenter's documented default policy.

const (
	ssoDomain     = "vsphere.local"
	ssoDiscovery  = "SsoAdminPrincipalDiscoveryService"
	ssoManagement = "SsoAdminPrincipalManagementService"
)

type account struct {
	id        sso.PrincipalId
	IsGroup   bool
	Details   sso.AdminPersonDetails
	Passwords []string
	Members   []string
	// FailedLogins is what a lockout policy would count.
	FailedLogins int
}

// accounts is keyed by accountKey.
type accounts map[string]*account

func accountKey(id sso.PrincipalId) string { return strings.ToLower(id.Name + "@" + id.Domain) }

func (l *lab) account(id sso.PrincipalId, isGroup bool) *account {
	if found := table[accounts](l)[accountKey(id)]; found != nil && found.IsGroup == isGroup {
		return found
	}
	return nil
}

func localID(name string) sso.PrincipalId { return sso.PrincipalId{Name: name, Domain: ssoDomain} }

func invalidPrincipal(name string) *ssoFault {
	return &ssoFault{"SsoFaultInvalidPrincipalFault", "The specified principal (" + name + ") is invalid."}
}

func (l *lab) addAccount(added *account) *ssoFault {
	if table[accounts](l)[accountKey(added.id)] != nil {
		return invalidPrincipal(added.id.Name)
	}
	table[accounts](l)[accountKey(added.id)] = added
	return nil
}

func (l *lab) editAccount(name string, isGroup bool, edit func(*account)) *ssoFault {
	found := l.account(localID(name), isGroup)
	if found == nil {
		return invalidPrincipal(name)
	}
	edit(found)
	return nil
}

func (a *account) setPassword(password string) *ssoFault {
	if len(password) < 8 || len(password) > 20 || slices.Contains(a.Passwords, password) {
		return &ssoFault{"SsoAdminFaultPasswordPolicyViolationFault", "The password does not meet the password policy."}
	}
	a.Passwords = append(a.Passwords, password)
	return nil
}

// logsIn says whether this is the current password of a local user, given as name@domain.
func (l *lab) logsIn(user, password string) bool {
	found := table[accounts](l)[strings.ToLower(user)]
	if found == nil || len(found.Passwords) == 0 {
		return false
	}
	if found.Passwords[len(found.Passwords)-1] != password {
		found.FailedLogins++
		return false
	}
	return true
}

func (a *account) group() sso.AdminGroup {
	return sso.AdminGroup{Id: a.id, Details: sso.AdminGroupDetails{Description: a.Details.Description}}
}

func membersOf[T any](l *lab, id sso.PrincipalId, areGroups bool, view func(*account) T) (members []T, _ *ssoFault) {
	group := l.account(id, true)
	if group == nil {
		return nil, invalidPrincipal(id.Name)
	}
	for _, key := range group.Members {
		if member := table[accounts](l)[key]; member.IsGroup == areGroups {
			members = append(members, view(member))
		}
	}
	return members, nil
}

func (l *lab) addMembers(name string, ids []sso.PrincipalId, areGroups bool) (added []bool, f *ssoFault) {
	f = l.editAccount(name, true, func(group *account) {
		for _, id := range ids {
			isNew := l.account(id, areGroups) != nil && !slices.Contains(group.Members, accountKey(id))
			if added = append(added, isNew); isNew {
				group.Members = append(group.Members, accountKey(id))
			}
		}
	})
	return added, f
}

func (a *account) dropMember(key string) bool {
	before := len(a.Members)
	a.Members = slices.DeleteFunc(a.Members, func(member string) bool { return member == key })
	return len(a.Members) < before
}

func init() {
	onStart(func(l *lab) error {
		l.addAccount(&account{id: sso.PrincipalId{Name: "carol", Domain: "example.test"}, Details: sso.AdminPersonDetails{FirstName: "Carol"}})
		l.addAccount(&account{id: sso.PrincipalId{Name: "Staff", Domain: "example.test"}, IsGroup: true})
		return nil
	})
	onControl("GET /sso", func(l *lab, _ *http.Request, _ struct{}) (any, error) {
		return map[string]any{"accounts": table[accounts](l), "sessions": len(table[ssoSessions](l))}, nil
	})

	onSSO("urn:sso", ssoDiscovery, func(s *ssoRequest, r *sso.FindPersonUser) (*sso.AdminPersonUser, *ssoFault) {
		if user := s.account(r.UserId, false); user != nil {
			return &sso.AdminPersonUser{Id: user.id, Details: user.Details}, nil
		}
		return nil, nil
	})
	onSSO("urn:sso", ssoDiscovery, func(s *ssoRequest, r *sso.FindGroup) (*sso.AdminGroup, *ssoFault) {
		if group := s.account(r.GroupId, true); group != nil {
			return ptr(group.group()), nil
		}
		return nil, nil
	})
	onSSO("urn:sso", ssoDiscovery, func(s *ssoRequest, r *sso.FindUsersInGroup) ([]sso.AdminUser, *ssoFault) {
		return membersOf(s.lab, r.GroupId, false, func(user *account) sso.AdminUser { return sso.AdminUser{Id: user.id, Kind: "person"} })
	})
	onSSO("urn:sso", ssoDiscovery, func(s *ssoRequest, r *sso.FindGroupsInGroup) ([]sso.AdminGroup, *ssoFault) {
		return membersOf(s.lab, r.GroupId, true, (*account).group)
	})

	onSSO("urn:sso", ssoManagement, func(s *ssoRequest, r *sso.CreateLocalPersonUser) (none, *ssoFault) {
		user := &account{id: localID(r.UserName), Details: r.UserDetails}
		if f := user.setPassword(r.Password); f != nil {
			return nil, f
		}
		return nil, s.addAccount(user)
	})
	onSSO("urn:sso", ssoManagement, func(s *ssoRequest, r *sso.UpdateLocalPersonUserDetails) (none, *ssoFault) {
		return nil, s.editAccount(r.UserName, false, func(user *account) { user.Details = r.UserDetails })
	})
	onSSO("urn:sso", ssoManagement, func(s *ssoRequest, r *sso.ResetLocalPersonUserPassword) (none, *ssoFault) {
		if user := s.account(localID(r.UserName), false); user != nil {
			return nil, user.setPassword(r.NewPassword)
		}
		return nil, invalidPrincipal(r.UserName)
	})
	onSSO("urn:sso", ssoManagement, func(s *ssoRequest, r *sso.CreateLocalGroup) (none, *ssoFault) {
		return nil, s.addAccount(&account{id: localID(r.GroupName), IsGroup: true, Details: sso.AdminPersonDetails{Description: r.GroupDetails.Description}})
	})
	onSSO("urn:sso", ssoManagement, func(s *ssoRequest, r *sso.UpdateLocalGroupDetails) (none, *ssoFault) {
		return nil, s.editAccount(r.GroupName, true, func(group *account) { group.Details.Description = r.GroupDetails.Description })
	})
	onSSO("urn:sso", ssoManagement, func(s *ssoRequest, r *sso.AddUsersToLocalGroup) ([]bool, *ssoFault) {
		return s.addMembers(r.GroupName, r.UserIds, false)
	})
	onSSO("urn:sso", ssoManagement, func(s *ssoRequest, r *sso.AddGroupsToLocalGroup) ([]bool, *ssoFault) {
		return s.addMembers(r.GroupName, r.GroupIds, true)
	})
	onSSO("urn:sso", ssoManagement, func(s *ssoRequest, r *sso.RemovePrincipalsFromLocalGroup) (removed []bool, f *ssoFault) {
		f = s.editAccount(r.GroupName, true, func(group *account) {
			for _, id := range r.PrincipalsIds {
				removed = append(removed, group.dropMember(accountKey(id)))
			}
		})
		return removed, f
	})
	onSSO("urn:sso", ssoManagement, func(s *ssoRequest, r *sso.DeleteLocalPrincipal) (none, *ssoFault) {
		key, known := accountKey(localID(r.PrincipalName)), table[accounts](s.lab)
		if known[key] == nil {
			return nil, invalidPrincipal(r.PrincipalName)
		}
		delete(known, key)
		for _, group := range known {
			group.dropMember(key)
		}
		return nil, nil
	})
}
