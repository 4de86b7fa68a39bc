package main

import (
	"slices"
	"strconv"
	"strings"

	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

// Source for this file: API reference, IpPoolManager and IpPool. That a network is taken from the pool that
// had it is from the Terraform provider. That an association without a network names none is unchecked.

type (
	// ipPools holds each datacenter's pools.
	ipPools       map[ref][]*types.IpPool
	ipPoolCounter int32
)

func init() {
	onMethod("IpPoolManager", func(c *call, _ mo.Reference, r *types.QueryIpPools) (pools []types.IpPool, f fault) {
		for _, pool := range table[ipPools](c.lab)[r.Dc] {
			pools = append(pools, *pool)
		}
		_, f = need[*mo.Datacenter](c.lab, r.Dc)
		return pools, f
	})
	onMethod("IpPoolManager", func(c *call, _ mo.Reference, r *types.CreateIpPool) (int32, fault) {
		*state[ipPoolCounter](c.lab)++
		unused := types.IpPoolIpPoolConfigInfo{DhcpServerAvailable: ptr(false), IpPoolEnabled: ptr(false)}
		pool := &types.IpPool{Id: int32(*state[ipPoolCounter](c.lab)), Ipv4Config: deepCopy(&unused), Ipv6Config: deepCopy(&unused)}
		return pool.Id, ifNoFault(c.configureIPPool(r.Dc, pool, &r.Pool), func() {
			table[ipPools](c.lab)[r.Dc] = append(table[ipPools](c.lab)[r.Dc], pool)
		})
	})
	onMethod("IpPoolManager", func(c *call, _ mo.Reference, r *types.UpdateIpPool) (none, fault) {
		if pool := firstWhere(table[ipPools](c.lab)[r.Dc], func(p *types.IpPool) bool { return p.Id == r.Pool.Id }); pool != nil {
			return nil, c.configureIPPool(r.Dc, *pool, &r.Pool)
		}
		return nil, &types.NotFound{}
	})
	onMethod("IpPoolManager", func(c *call, _ mo.Reference, r *types.DestroyIpPool) (none, fault) {
		pools := table[ipPools](c.lab)
		at := slices.IndexFunc(pools[r.Dc], func(p *types.IpPool) bool { return p.Id == r.Id })
		if at < 0 {
			return nil, &types.NotFound{}
		}
		pools[r.Dc] = slices.Delete(pools[r.Dc], at, at+1)
		return nil, nil
	})
}

func (c *call) configureIPPool(datacenter ref, pool, spec *types.IpPool) fault {
	others := table[ipPools](c.lab)[datacenter]
	if slices.ContainsFunc(others, func(p *types.IpPool) bool { return p != pool && p.Name == spec.Name }) {
		return invalidArgument("pool.name")
	}
	for _, association := range spec.NetworkAssociation {
		if network := association.Network; network != nil && c.get(*network) == nil {
			return &types.ManagedObjectNotFound{Obj: *network}
		}
	}
	for _, other := range others {
		other.NetworkAssociation = slices.DeleteFunc(other.NetworkAssociation, func(held types.IpPoolAssociation) bool {
			return slices.ContainsFunc(spec.NetworkAssociation, func(a types.IpPoolAssociation) bool { return valueOf(a.Network) == *held.Network })
		})
	}
	merge(c, pool, spec)
	pool.NetworkAssociation = slices.DeleteFunc(pool.NetworkAssociation, func(a types.IpPoolAssociation) bool { return a.Network == nil })
	pool.AvailableIpv4Addresses, pool.AvailableIpv6Addresses = settleIPRanges(pool.Ipv4Config), settleIPRanges(pool.Ipv6Config)
	return nil
}

// settleIPRanges drops the empty DNS server that clears the list, and counts the addresses.
func settleIPRanges(config *types.IpPoolIpPoolConfigInfo) (available int32) {
	config.Dns = slices.DeleteFunc(config.Dns, func(server string) bool { return server == "" })
	for part := range strings.SplitSeq(config.Range, ",") {
		_, count, _ := strings.Cut(part, "#")
		number, _ := strconv.Atoi(strings.TrimSpace(count))
		available += int32(number)
	}
	return available
}
