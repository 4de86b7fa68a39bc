package main

import (
	"maps"
	"slices"
	"strings"

	sso "github.com/vmware/govmomi/ssoadmin/types"
)

// Searches in single sign-on. Source: govmomi's types, and its client, which lists with an empty search string.

func searchAccounts[T any](l *lab, criteria sso.AdminPrincipalDiscoveryServiceSearchCriteria, limit int32, areGroups bool, view func(*account) T) (found []T, _ *ssoFault) {
	all := table[accounts](l)
	for _, key := range slices.Sorted(maps.Keys(all)) {
		a := all[key]
		matches := strings.EqualFold(a.id.Domain, criteria.Domain) && strings.Contains(strings.ToLower(a.id.Name), strings.ToLower(criteria.SearchString))
		if matches && a.IsGroup == areGroups && len(found) < int(limit) {
			found = append(found, view(a))
		}
	}
	return found, nil
}

func init() {
	onSSO("urn:sso", ssoDiscovery, func(s *ssoRequest, r *sso.FindPersonUsers) ([]sso.AdminPersonUser, *ssoFault) {
		return searchAccounts(s.lab, r.Criteria, r.Limit, false, func(user *account) sso.AdminPersonUser {
			return sso.AdminPersonUser{Id: user.id, Details: user.Details}
		})
	})
	onSSO("urn:sso", ssoDiscovery, func(s *ssoRequest, r *sso.FindGroups) ([]sso.AdminGroup, *ssoFault) {
		return searchAccounts(s.lab, r.Criteria, r.Limit, true, (*account).group)
	})
}
