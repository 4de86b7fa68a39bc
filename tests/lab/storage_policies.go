package main

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	pbm "github.com/vmware/govmomi/pbm/types"
	"github.com/vmware/govmomi/vim25/mo"
)

// Source for this file: pbm API reference, PbmProfileProfileManager and PbmServerObjectRef.
// A disk's key is its VM's id, a colon and its device key.

func init() {
	const kind = "PbmProfileProfileManager"
	onMethod(kind, func(c *call, _ mo.Reference, r *pbm.PbmQueryAssociatedProfile) ([]pbm.PbmProfileId, fault) {
		return c.profileOf(r.Entity), nil
	})
	onMethod(kind, func(c *call, _ mo.Reference, r *pbm.PbmQueryAssociatedProfiles) (results []pbm.PbmQueryProfileResult, _ fault) {
		for _, entity := range r.Entities {
			results = append(results, pbm.PbmQueryProfileResult{Object: entity, ProfileId: c.profileOf(entity)})
		}
		return results, nil
	})
	onMethod(kind, func(c *call, _ mo.Reference, r *pbm.PbmQueryAssociatedEntity) ([]pbm.PbmServerObjectRef, fault) {
		return slices.DeleteFunc(c.usersOf(r.Profile), func(user pbm.PbmServerObjectRef) bool { return r.EntityType != "" && user.ObjectType != r.EntityType }), nil
	})
}

func (l *lab) profileOf(entity pbm.PbmServerObjectRef) []pbm.PbmProfileId {
	id, disk, _ := strings.Cut(entity.Key, ":")
	key, _ := strconv.Atoi(disk)
	if record := table[vmRecords](l)[ref{Type: "VirtualMachine", Value: id}]; record != nil && record.profiles[int32(key)] != "" {
		return []pbm.PbmProfileId{{UniqueId: record.profiles[int32(key)]}}
	}
	return nil
}

func (l *lab) usersOf(profile pbm.PbmProfileId) (users []pbm.PbmServerObjectRef) {
	for _, vm := range l.machines() {
		profiles := l.record(vm).profiles
		for _, key := range slices.Sorted(maps.Keys(profiles)) {
			user := pbm.PbmServerObjectRef{ObjectType: "virtualMachine", Key: vm.Self.Value}
			if key != 0 {
				user = pbm.PbmServerObjectRef{ObjectType: "virtualDiskId", Key: vm.Self.Value + ":" + strconv.Itoa(int(key))}
			}
			if profiles[key] == profile.UniqueId {
				users = append(users, user)
			}
		}
	}
	return users
}
