// Package bridge connects a sandbox, which has a network of its own with only loopback, to the server. The bridge is this
// same binary, run inside. It makes sockets there and hands them to the server over a socket pair, so it copies no bytes
// and needs no path:
//
//   - At its start it sends a listener for each service.
//   - For each Dial the server sends it one end of a new pair, on which it sends back a connection, or nothing.
package bridge

import (
	"context"
	"net"
	"os"
	"strconv"
	"syscall"
	"time"
)

// Listen listens on a loopback port.
func Listen(ctx context.Context, port int) (net.Listener, error) {
	return new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:"+strconv.Itoa(port))
}

// DialLocal reaches a command on either loopback address, since "localhost" means ::1 to some programs.
func DialLocal(ctx context.Context, port string) (net.Conn, error) {
	dialer := net.Dialer{Timeout: 30 * time.Second}
	conn, err := dialer.DialContext(ctx, "tcp", "127.0.0.1:"+port)
	if err != nil {
		if conn, err := dialer.DialContext(ctx, "tcp", "[::1]:"+port); err == nil {
			return conn, nil
		}
	}
	return conn, err
}

// GetExitCode follows the shell's convention: 128 plus the signal number if a signal killed the process.
func GetExitCode(state *os.ProcessState) int {
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal())
	}
	return state.ExitCode()
}
