package main

import (
	"os"
	"path"
	"slices"
	"strings"

	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

// Source for this file: API reference, HostDatastoreBrowser. A file has the type of the first
// query that it matches, and a disk's details come only with a VmDiskFileQuery that asks for them.

type searchResults = types.HostDatastoreBrowserSearchResults

func init() {
	onTask("HostDatastoreBrowser", func(c *call, _ mo.Reference, r *types.SearchDatastore_Task) (any, fault) {
		results, f := c.search(r.DatastorePath, valueOf(r.SearchSpec), false)
		if f != nil {
			return nil, f
		}
		return results[0], nil
	})
	onTask("HostDatastoreBrowser", func(c *call, _ mo.Reference, r *types.SearchDatastoreSubFolders_Task) (any, fault) {
		results, f := c.search(r.DatastorePath, valueOf(r.SearchSpec), true)
		return anyValue(results), f
	})
}

func (l *lab) search(name string, spec types.HostDatastoreBrowserSearchSpec, recurse bool) ([]searchResults, fault) {
	directory, f := l.file(name)
	if f != nil {
		return nil, f
	}
	entries, err := os.ReadDir(directory.local())
	if err != nil {
		return nil, directory.notFound()
	}
	results := []searchResults{{Datastore: &directory.datastore.Self, FolderPath: strings.TrimSpace(directory.String())}}
	if isVSAN(directory.datastore) {
		// Nothing shows that a search gives a directory's UUID away, so the lab keeps the request's spelling.
		results[0].FolderPath = strings.TrimRight(name, " /")
	}
	for _, entry := range entries {
		file := directory.join(entry.Name())
		named := len(spec.MatchPattern) == 0 || slices.ContainsFunc(spec.MatchPattern, func(pattern string) bool {
			// Only * and ? are special.
			matched, _ := path.Match(strings.NewReplacer(`[`, `\[`, `\`, `\\`).Replace(pattern), entry.Name())
			return matched
		})
		if stat, err := entry.Info(); named && err == nil {
			if info := describeFile(file, stat, spec); info != nil {
				results[0].File = append(results[0].File, info)
			}
		}
		if recurse && entry.IsDir() {
			below, _ := l.search(file.String(), spec, true)
			results = append(results, below...)
		}
	}
	return results, nil
}

func describeFile(file datastoreFile, stat os.FileInfo, spec types.HostDatastoreBrowserSearchSpec) types.BaseFileInfo {
	info, details := types.FileInfo{Path: stat.Name()}, valueOf(spec.Details)
	if details.FileSize {
		info.FileSize = stat.Size()
	}
	if details.Modification {
		info.Modification = ptr(stat.ModTime().UTC())
	}
	if details.FileOwner {
		info.Owner = "root"
	}
	if len(spec.Query) == 0 && stat.IsDir() && details.FileType {
		return &types.FolderFileInfo{FileInfo: info}
	} else if len(spec.Query) == 0 {
		return &info
	}
	extension := path.Ext(file.path)
	var plain types.BaseFileInfo
	for _, query := range spec.Query {
		switch kind := typeName(query); {
		case kind == "FileQuery":
			plain = &info
		case kind == "FolderFileQuery" && stat.IsDir():
			return &types.FolderFileInfo{FileInfo: info}
		case kind == "IsoImageFileQuery" && extension == ".iso":
			return &types.IsoImageFileInfo{FileInfo: info}
		case kind == "VmConfigFileQuery" && extension == ".vmx":
			return &types.VmConfigFileInfo{FileInfo: info}
		case kind == "VmDiskFileQuery" && extension == ".vmdk":
			if disk, f := file.readDisk(); f == nil {
				return describeDisk(info, disk, valueOf(query.(*types.VmDiskFileQuery).Details))
			}
		}
	}
	return plain
}

func describeDisk(file types.FileInfo, disk diskFile, asked types.VmDiskFileQueryFlags) *types.VmDiskFileInfo {
	info := &types.VmDiskFileInfo{FileInfo: file}
	if asked.DiskType {
		info.DiskType = "VirtualDiskFlatVer2BackingInfo"
	}
	if asked.CapacityKb {
		info.CapacityKb = disk.bytes / 1024
	}
	if isTrue(asked.Thin) {
		info.Thin = &disk.thin
	}
	if isTrue(asked.ControllerType) {
		info.ControllerType = map[string]string{"ide": "VirtualIDEController", "buslogic": "VirtualBusLogicController", "lsilogic": "VirtualLsiLogicController"}[disk.adapter]
	}
	return info
}
