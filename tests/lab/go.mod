module vsphere-tools/lab

go 1.26.8

require (
	github.com/google/uuid v1.6.0
	github.com/vmware/govmomi v0.56.2
)

require (
	golang.org/x/text v0.41.0 // indirect
	gopkg.in/yaml.v3 v3.0.1 // indirect
)
