//go:build !amd64 && !arm64

package kernel

func getSupportedSets() []Set { return []Set{portable{}} }
