//go:build !linux

package sandbox

import "context"

var errNotLinux = newUnavailableError("the sandbox needs Linux")

func findBubblewrap() (string, error) { return "", errNotLinux }

func (*Sandbox) prepareConfined(context.Context, *execution, Command) error { return errNotLinux }

func watchMemory(context.Context, int, int64) error { return errNotLinux }
