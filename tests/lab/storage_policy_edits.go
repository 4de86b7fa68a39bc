package main

import (
	"slices"

	pbmmethods "github.com/vmware/govmomi/pbm/methods"
	pbmsim "github.com/vmware/govmomi/pbm/simulator"
	pbm "github.com/vmware/govmomi/pbm/types"
	"github.com/vmware/govmomi/vim25/types"
)

// Source for this file: pbm API reference, PbmProfileProfileManager.

func init() {
	const kind = "PbmProfileProfileManager"
	aroundMethod("PbmCreate", func(c *call, next func() (any, fault)) (any, fault) {
		spec := &c.request.(*pbm.PbmCreate).CreateSpec
		if f := checkPolicy(c.object.(*pbmsim.ProfileManager), nil, spec.Name, spec.Constraints); f != nil {
			return nil, f
		}
		if spec.Category == "" {
			spec.Category = "REQUIREMENT"
		}
		return next()
	})
	onMethod(kind, func(c *call, manager *pbmsim.ProfileManager, r *pbm.PbmUpdate) (none, fault) {
		policy, spec := storedPolicy(manager, r.ProfileId), &r.UpdateSpec
		if policy == nil {
			return nil, invalidArgument("profileId")
		}
		return nil, ifNoFault(checkPolicy(manager, policy, spec.Name, spec.Constraints), func() {
			merge(c, &policy.Name, &spec.Name)
			merge(c, &policy.Description, &spec.Description)
			if spec.Constraints != nil {
				policy.Constraints = spec.Constraints
			}
			policy.GenerationId++
			policy.LastUpdatedTime = now()
		})
	})
	onMethod(kind, func(c *call, manager *pbmsim.ProfileManager, r *pbm.PbmDelete) (outcomes []pbm.PbmProfileOperationOutcome, _ fault) {
		for _, id := range r.ProfileId {
			var refusal *types.LocalizedMethodFault
			switch {
			case storedPolicy(manager, id) == nil:
				refusal = localized(invalidArgument("profileId"))
			case len(c.usersOf(id)) > 0:
				refusal = &types.LocalizedMethodFault{Fault: &pbm.PbmResourceInUse{}, LocalizedMessage: "The resource is in use."}
			default:
				manager.PbmDelete(&pbm.PbmDelete{ProfileId: []pbm.PbmProfileId{id}})
				continue
			}
			outcomes = append(outcomes, pbm.PbmProfileOperationOutcome{ProfileId: id, Fault: refusal})
		}
		return outcomes, nil
	})
}

// storedPolicy gives the simulator's own record, or nil.
func storedPolicy(manager *pbmsim.ProfileManager, id pbm.PbmProfileId) *pbm.PbmCapabilityProfile {
	reply := manager.PbmRetrieveContent(&pbm.PbmRetrieveContent{ProfileIds: []pbm.PbmProfileId{id}}).(*pbmmethods.PbmRetrieveContentBody)
	if reply.Res == nil {
		return nil
	}
	return reply.Res.Returnval[0].(pbm.BasePbmCapabilityProfile).GetPbmCapabilityProfile()
}

func checkPolicy(manager *pbmsim.ProfileManager, self *pbm.PbmCapabilityProfile, name string, constraints pbm.BasePbmCapabilityConstraints) fault {
	query := &pbm.PbmQueryProfile{ResourceType: pbm.PbmProfileResourceType{ResourceType: "STORAGE"}}
	for _, id := range manager.PbmQueryProfile(query).(*pbmmethods.PbmQueryProfileBody).Res.Returnval {
		if other := storedPolicy(manager, id); other != self && other.Name == name {
			return &pbm.PbmDuplicateName{Name: name}
		}
	}
	isEmpty := func(set pbm.PbmCapabilitySubProfile) bool { return len(set.Capability) == 0 }
	if sets, ok := constraints.(*pbm.PbmCapabilitySubProfileConstraints); ok && (len(sets.SubProfiles) == 0 || slices.ContainsFunc(sets.SubProfiles, isEmpty)) {
		return invalidArgument("constraints")
	}
	return nil
}
