package main

import (
	"errors"
	"fmt"

	"github.com/vmware/govmomi/vim25/types"
)

// explain gives a fault the sentence that a client sees.
func explain(f fault, format string, arguments ...any) fault {
	f.GetMethodFault().FaultMessage = []types.LocalizableMessage{{Key: "lab.explanation", Message: fmt.Sprintf(format, arguments...)}}
	return f
}

// faultMessage words a fault. Source: InvalidLogin is recorded; the rest is general knowledge, unchecked.
func faultMessage(f fault) string {
	if messages := f.GetMethodFault().FaultMessage; len(messages) > 0 {
		return messages[0].Message
	}
	switch f := f.(type) {
	case *types.InvalidLogin:
		return "Cannot complete login due to an incorrect user name or password."
	case *types.NotAuthenticated:
		return "The session is not authenticated."
	case *types.NoPermission:
		return "Permission to perform this operation was denied."
	case *types.ManagedObjectNotFound:
		return fmt.Sprintf("The object 'vim.%s' has already been deleted or has not been completely created", f.Obj)
	case *types.DuplicateName:
		return fmt.Sprintf("The name '%s' already exists.", f.Name)
	case *types.InvalidArgument:
		return "A specified parameter was not correct: " + f.InvalidProperty
	case *types.InvalidPowerState:
		return fmt.Sprintf("The attempted operation cannot be performed in the current state (%s).", f.ExistingState)
	case *types.InvalidState:
		return "The operation is not allowed in the current state."
	case *types.NotSupported:
		return "The operation is not supported on the object."
	case *types.ConcurrentAccess:
		return "Cannot complete operation due to concurrent modification by another operation."
	case *types.TaskInProgress:
		return "Another task is already in progress."
	case *types.RequestCanceled:
		return "The task was canceled by a user."
	case *types.RestrictedVersion:
		return "Current license or ESXi version prohibits execution of the requested operation."
	case *types.ToolsUnavailable:
		return "Cannot complete operation because VMware Tools is not running in this virtual machine."
	case *types.FileNotFound:
		return fmt.Sprintf("File %s was not found", f.File)
	case *types.FileAlreadyExists:
		return fmt.Sprintf("Cannot complete the operation because the file or folder %s already exists", f.File)
	case *types.FileLocked:
		return fmt.Sprintf("Unable to access file %s since it is locked", f.File)
	case *types.InvalidProperty:
		return "Invalid property: " + f.Name
	}
	return typeName(f)
}

func localized(f fault) *types.LocalizedMethodFault {
	return &types.LocalizedMethodFault{Fault: f, LocalizedMessage: faultMessage(f)}
}

func invalidArgument(property string) fault { return &types.InvalidArgument{InvalidProperty: property} }

func noPermission(object ref) types.NoPermission {
	return types.NoPermission{Object: &object, PrivilegeId: "System.View"}
}

func asError(f fault) error {
	if f == nil {
		return nil
	}
	return errors.New(faultMessage(f))
}
