package main

import (
	"crypto/tls"
	"net/url"
	"runtime/debug"

	"github.com/vmware/govmomi/simulator"
)

// startUnmodified serves govmomi's simulator with none of the lab's behaviours, as its vcsim command does.
func startUnmodified(o options) (address string, stop func(), err error) {
	// A request that recurses for ever ends the process at once, and not after a gigabyte of stack.
	debug.SetMaxStack(16 << 20)
	model := simulator.VPX()
	if err := model.Create(); err != nil {
		return "", nil, err
	}
	model.Service.TLS, model.Service.RegisterEndpoints = &tls.Config{}, true
	model.Service.Listen = &url.URL{Host: o.listen, User: url.UserPassword(o.user(), password)}
	return model.Service.NewServer().URL.Host, model.Remove, nil
}
