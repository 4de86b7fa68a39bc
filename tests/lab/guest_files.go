package main

import (
	"crypto/rand"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

// Files in a guest, through VMware Tools. Source: API reference, GuestFileManager.

type guestTransfer struct {
	verb, path string
	size       int64
}

// guestTransfers holds the transfers that have not begun, by token.
type guestTransfers map[string]guestTransfer

func init() {
	onMethod("GuestFileManager", func(c *call, _ mo.Reference, r *types.CreateTemporaryDirectoryInGuest) (string, fault) {
		system, err := c.enterGuest(r.Vm, r.Auth)
		if err != nil {
			return "", err
		}
		path, failed := os.MkdirTemp(system.Environment["TMPDIR"], r.Prefix+"vmware*"+r.Suffix)
		if failed != nil {
			return "", missingGuestFile(r.Prefix)
		}
		if system.windows {
			path = strings.ReplaceAll(path, "/", `\`)
		}
		return path, nil
	})
	onMethod("GuestFileManager", func(c *call, _ mo.Reference, r *types.DeleteDirectoryInGuest) (none, fault) {
		path, err := c.guestPath(r.Vm, r.Auth, r.DirectoryPath)
		remove := os.Remove
		if r.Recursive {
			remove = os.RemoveAll
		}
		if err == nil && remove(path) != nil {
			err = &types.DirectoryNotEmpty{FileFault: types.FileFault{File: r.DirectoryPath}}
		}
		return nil, err
	})
	onMethod("GuestFileManager", listGuestFiles)
	onMethod("GuestFileManager", func(c *call, _ mo.Reference, r *types.InitiateFileTransferToGuest) (string, fault) {
		path, err := c.guestPath(r.Vm, r.Auth, r.GuestFilePath)
		if err != nil {
			return "", err
		}
		if _, missing := os.Stat(path); missing == nil && !r.Overwrite {
			return "", &types.FileAlreadyExists{FileFault: types.FileFault{File: r.GuestFilePath}}
		}
		return c.offerTransfer(guestTransfer{http.MethodPut, path, r.FileSize}), nil
	})
	onMethod("GuestFileManager", func(c *call, _ mo.Reference, r *types.InitiateFileTransferFromGuest) (*types.FileTransferInformation, fault) {
		path, err := c.guestPath(r.Vm, r.Auth, r.GuestFilePath)
		if err != nil {
			return nil, err
		}
		info, missing := os.Stat(path)
		if missing != nil {
			return nil, missingGuestFile(r.GuestFilePath)
		}
		url := c.offerTransfer(guestTransfer{http.MethodGet, path, info.Size()})
		return &types.FileTransferInformation{Attributes: &types.GuestFileAttributes{}, Size: info.Size(), Url: url}, nil
	})
	onHTTP("/guestFile", transferGuestFile)
}

func missingGuestFile(path string) fault {
	return explain(&types.FileNotFound{FileFault: types.FileFault{File: path}}, "File %s was not found", path)
}

func (l *lab) guestPath(vm ref, auth types.BaseGuestAuthentication, path string) (string, fault) {
	system, err := l.enterGuest(vm, auth)
	if err != nil {
		return "", err
	}
	local := filepath.Clean(system.local(path))
	if !strings.HasPrefix(local, filepath.Clean(system.Environment["TMPDIR"])+"/") {
		return "", explain(&types.GuestPermissionDenied{}, "The lab keeps guest files under TMPDIR, and %s is not", path)
	}
	return local, nil
}

func listGuestFiles(c *call, _ mo.Reference, r *types.ListFilesInGuest) (*types.GuestListFileInfo, fault) {
	path, err := c.guestPath(r.Vm, r.Auth, r.FilePath)
	if err != nil {
		return nil, err
	}
	entries, missing := os.ReadDir(path)
	if missing != nil {
		return nil, missingGuestFile(r.FilePath)
	}
	list := &types.GuestListFileInfo{}
	for _, entry := range entries {
		if info, gone := entry.Info(); gone == nil {
			kind := map[bool]string{false: "file", true: "directory"}[entry.IsDir()]
			list.Files = append(list.Files, types.GuestFileInfo{Path: entry.Name(), Type: kind, Size: info.Size(), Attributes: &types.GuestFileAttributes{}})
		}
	}
	return list, nil
}

// offerTransfer returns a URL that serves once. ESXi writes * for its own name.
func (l *lab) offerTransfer(transfer guestTransfer) string {
	token, address := rand.Text(), l.address
	table[guestTransfers](l)[token] = transfer
	if l.esxi {
		address = "*" + address[strings.LastIndex(address, ":"):]
	}
	return "https://" + address + "/guestFile?token=" + token
}

func transferGuestFile(l *lab, w http.ResponseWriter, r *http.Request) {
	var transfer guestTransfer
	l.read(func() {
		token := r.URL.Query().Get("token")
		transfer = table[guestTransfers](l)[token]
		delete(table[guestTransfers](l), token)
	})
	switch {
	case transfer.verb != r.Method:
		http.NotFound(w, r)
	case r.Method == http.MethodGet:
		http.ServeFile(w, r, transfer.path)
	case r.ContentLength != transfer.size:
		http.Error(w, "the length is not the announced one", http.StatusInternalServerError)
	default:
		data, err := io.ReadAll(r.Body)
		if err != nil || os.WriteFile(transfer.path, data, 0o644) != nil {
			http.Error(w, "cannot write the file", http.StatusInternalServerError)
		}
	}
}
