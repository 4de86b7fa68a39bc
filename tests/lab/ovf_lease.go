package main

import (
	"bytes"
	"cmp"
	"crypto/sha1"
	"encoding/pem"
	"fmt"
	"hash/crc32"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

// Source for this file: API reference, ResourcePool.ImportVApp and HttpNfcLease. The methods and
// headers of uploads are those that govmomi and ovftool send.

type lease struct {
	mo.HttpNfcLease
	session *session
	vm      *machine
	renewed time.Time
	files   map[string]*leasedFile
}

type leasedFile struct {
	VM       string `json:"vm"`
	Key      string `json:"key"`
	Bytes    int64  `json:"bytes"`
	CRC32    uint32 `json:"crc32"`
	Complete bool   `json:"complete"`
	isDisk   bool
	started  bool
}

// transfers is the state of uploads under leases, and what the control API has set for them.
type transfers struct {
	transferScript
	leases      map[string]*lease
	uploads     []*leasedFile
	active      int
	peak        int
	expirations int
}

type transferScript struct {
	LeaseTimeout    int32 `json:"leaseTimeout"`
	BytesPerSecond  int64 `json:"bytesPerSecond"`
	StallAfter      int64 `json:"stallAfter"`
	FailAfter       int64 `json:"failAfter"`
	WrongThumbprint bool  `json:"wrongThumbprint"`
}

func init() {
	const kind = "HttpNfcLease"
	onMethod("ResourcePool", importVApp)
	onMethod(kind, func(_ *call, held *lease, r *types.HttpNfcLeaseProgress) (none, fault) {
		if r.Percent < 0 || r.Percent > 100 {
			return nil, invalidArgument("percent")
		}
		return nil, ifNoFault(held.requireReady(), func() { held.renewed = time.Now() })
	})
	onMethod(kind, func(c *call, held *lease, _ *types.HttpNfcLeaseComplete) (none, fault) {
		for _, file := range held.files {
			if file.started && !file.Complete {
				return nil, cmp.Or(held.requireReady(), explain(&types.InvalidState{}, "An upload has not finished."))
			}
		}
		return nil, ifNoFault(held.requireReady(), func() { held.State = types.HttpNfcLeaseStateDone })
	})
	onMethod(kind, func(c *call, held *lease, _ *types.HttpNfcLeaseAbort) (none, fault) {
		return nil, ifNoFault(held.requireReady(), func() { c.failLease(held, &types.RequestCanceled{}) })
	})
	// While a lease is held, whatever would alter its VM is blocked.
	for _, method := range []string{"ReconfigVM_Task", "PowerOnVM_Task", "Destroy_Task"} {
		aroundMethod(method, func(c *call, next func() (any, fault)) (any, fault) {
			for _, held := range state[transfers](c.lab).leases {
				if held.vm.Self == c.this && held.requireReady() == nil {
					return nil, &types.InvalidState{}
				}
			}
			return next()
		})
	}
	onHTTP("/nfc/{lease}/{file}", serveLeasedFile)
	onControl("POST /transfers", func(l *lab, _ *http.Request, script transferScript) (any, error) {
		state[transfers](l).transferScript = script
		return nil, nil
	})
	onControl("GET /transfers", func(l *lab, _ *http.Request, _ struct{}) (any, error) {
		t, open := state[transfers](l), 0
		for _, held := range t.leases {
			if held.requireReady() == nil {
				open++
			}
		}
		return map[string]any{"uploads": append([]*leasedFile{}, t.uploads...), "peak": t.peak, "openLeases": open, "expirations": t.expirations}, nil
	})
}

func (held *lease) requireReady() fault {
	if held.State == types.HttpNfcLeaseStateReady {
		return nil
	}
	if timedOut, ok := as[*types.Timedout](valueOf(held.Error).Fault); ok {
		return timedOut
	}
	return &types.InvalidState{}
}

func importVApp(c *call, pool *mo.ResourcePool, r *types.ImportVApp) (ref, fault) {
	spec, ok := r.Spec.(*types.VirtualMachineImportSpec)
	if !ok {
		return ref{}, invalidArgument("spec")
	}
	folder, f := need[*mo.Folder](c.lab, *cmp.Or(r.Folder, &c.datacenterOf(pool.Self).VmFolder))
	if isVApp := pool.Self.Type == "VirtualApp"; f != nil || !c.esxi && isVApp == (r.Folder != nil) {
		return ref{}, cmp.Or(f, invalidArgument("folder"))
	}
	// The host may be left out only for a standalone host or a cluster with DRS.
	if r.Host == nil && c.lacksDRS(&pool.Self) {
		return ref{}, invalidArgument("host")
	}
	held := &lease{session: c.session, renewed: time.Now(), files: map[string]*leasedFile{}}
	held.Self = c.session.newRef("HttpNfcLease")
	c.session.Registry.Put(held)
	if f = checkConfigurable(&spec.ConfigSpec); f == nil {
		held.vm, f = c.createVM(folder, &spec.ConfigSpec, pool.Self, r.Host)
	}
	if f != nil {
		held.State, held.Error = types.HttpNfcLeaseStateError, localized(f)
	} else {
		c.offer(held, &spec.ConfigSpec)
	}
	return held.Self, nil
}

// checkConfigurable follows govmomi's simulator.
func checkConfigurable(spec *types.VirtualMachineConfigSpec) fault {
	if spec.VAppConfig == nil {
		return nil
	}
	for _, property := range spec.VAppConfig.GetVmConfigSpec().Property {
		if p := valueOf(property.Info); !isTrue(p.UserConfigurable) && p.Value != "" && p.Value != p.DefaultValue {
			return explain(&types.NotUserConfigurableProperty{}, "Property %s is not user configurable.", p.Id)
		}
	}
	return nil
}

// offer makes a lease ready, with an address for each disk and drive.
func (c *call) offer(held *lease, spec *types.VirtualMachineConfigSpec) {
	t, ticket := state[transfers](c.lab), uuid.NewString()
	if t.leases == nil {
		t.leases = map[string]*lease{}
	}
	t.leases[ticket] = held
	held.State = types.HttpNfcLeaseStateReady
	held.Info = &types.HttpNfcLeaseInfo{Lease: held.Self, Entity: held.vm.Self, LeaseTimeout: cmp.Or(t.LeaseTimeout, 300)}
	host, thumbprint := "*", ""
	if !c.esxi {
		block, _ := pem.Decode(c.certificate)
		if t.WrongThumbprint {
			block.Bytes = nil
		}
		host, thumbprint = c.address, strings.ReplaceAll(fmt.Sprintf("% X", sha1.Sum(block.Bytes)), " ", ":")
	}
	counts := map[string]int{}
	for _, change := range spec.DeviceChange {
		d := change.GetVirtualDeviceConfigSpec().Device
		if !isDrive(d) {
			continue
		}
		_, isDisk := d.(*types.VirtualDisk)
		key, name := importKey(spec.Name, d, counts[typeName(d)]), fmt.Sprintf("disk-%d.vmdk", len(held.files))
		counts[typeName(d)]++
		held.files[name] = &leasedFile{VM: unescapeName(held.vm.Name), Key: key[strings.LastIndex(key, "/")+1:], isDisk: isDisk}
		held.Info.DeviceUrl = append(held.Info.DeviceUrl, types.HttpNfcLeaseDeviceUrl{
			Key: key, ImportKey: key, Url: fmt.Sprintf("https://%s/nfc/%s/%s", host, ticket, name), SslThumbprint: thumbprint, Disk: &isDisk, TargetId: name,
		})
	}
	c.watchLease(held)
}

// watchLease ends a lease that is not renewed, or whose session has ended. Uploading does not renew it.
func (l *lab) watchLease(held *lease) {
	l.after(100*time.Millisecond, func() {
		switch {
		case held.requireReady() != nil:
		case held.session.ended || time.Since(held.renewed) > time.Duration(held.Info.LeaseTimeout)*time.Second:
			state[transfers](l).expirations++
			l.internalCall().failLease(held, &types.Timedout{})
		default:
			l.watchLease(held)
		}
	})
}

func (c *call) failLease(held *lease, f fault) {
	held.State, held.Error = types.HttpNfcLeaseStateError, localized(f)
	if c.get(held.vm.Self) != nil {
		c.deleteFiles(held.vm)
		c.unregister(held.vm)
	}
}

func serveLeasedFile(l *lab, w http.ResponseWriter, r *http.Request) {
	var t *transfers
	var held *lease
	var file *leasedFile
	status := http.StatusOK
	l.read(func() {
		t = state[transfers](l)
		if held = t.leases[r.PathValue("lease")]; held != nil && held.requireReady() == nil {
			file = held.files[r.PathValue("file")]
		}
		switch {
		case file == nil:
			status = http.StatusNotFound
		case file.isDisk && (r.Method != http.MethodPost || r.Header.Get("Content-Type") != "application/x-vnd.vmware-streamVmdk"),
			!file.isDisk && (r.Method != http.MethodPut || r.Header.Get("Overwrite") != "t"), r.ContentLength < 0:
			status = http.StatusBadRequest
		default:
			file.started, file.Complete, file.Bytes, file.CRC32 = true, false, 0, 0
			if !slices.Contains(t.uploads, file) {
				t.uploads = append(t.uploads, file)
			}
			t.active++
			t.peak = max(t.peak, t.active)
		}
	})
	if status == http.StatusOK {
		status = l.receiveLeased(held, file, r)
		l.read(func() { t.active, file.Complete = t.active-1, status == http.StatusOK })
	}
	w.WriteHeader(status)
}

// receiveLeased counts and discards an upload, at the pace that the control API has set.
func (l *lab) receiveLeased(held *lease, file *leasedFile, r *http.Request) (status int) {
	buffer := make([]byte, 64<<10)
	var received int64
	var sum uint32
	for {
		var script transferScript
		var live bool
		l.read(func() {
			script, live, file.Bytes, file.CRC32 = state[transfers](l).transferScript, held.requireReady() == nil, received, sum
		})
		if !live || script.FailAfter > 0 && received >= script.FailAfter {
			return http.StatusInternalServerError
		}
		if script.StallAfter > 0 && received >= script.StallAfter {
			time.Sleep(20 * time.Millisecond)
			continue
		}
		count, err := io.ReadFull(r.Body, buffer)
		if received == 0 && file.isDisk && !bytes.HasPrefix(buffer[:count], []byte("KDMV")) {
			return http.StatusInternalServerError
		}
		received, sum = received+int64(count), crc32.Update(sum, crc32.IEEETable, buffer[:count])
		if script.BytesPerSecond > 0 {
			time.Sleep(time.Duration(count) * time.Second / time.Duration(script.BytesPerSecond))
		}
		if err != nil {
			l.read(func() { file.Bytes, file.CRC32 = received, sum })
			if received != r.ContentLength {
				return http.StatusBadRequest
			}
			return http.StatusOK
		}
	}
}
