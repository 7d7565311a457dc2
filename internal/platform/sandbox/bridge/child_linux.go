package bridge

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
)

// Path is this binary's mount point in a sandbox. Started under that name, it runs as the bridge. Its arguments are the
// control socket's descriptor, the command's port, the space-separated service ports, and the command.
const Path = "/run/roost-bridge"

// The bridge runs in init instead of main, since initializing the rest of the server would double the cost of a command. Go
// initializes this package early only while it has few imports: above all, not net/http.
func init() {
	if len(os.Args) == 0 || os.Args[0] != Path {
		return
	}
	code, err := runBridge(os.Args[1], os.Args[2], strings.Fields(os.Args[3]), os.Args[4:])
	if err != nil {
		fmt.Fprintln(os.Stderr, "The sandbox's network could not be set up:", err)
	}
	os.Exit(code)
}

func runBridge(descriptor, port string, servicePorts, command []string) (code int, err error) {
	ctx := context.Background()
	fd, _ := strconv.Atoi(descriptor)
	control, err := newUnixConn(os.NewFile(uintptr(fd), "control"))
	if err != nil {
		return 1, err
	}
	for _, text := range servicePorts {
		servicePort, _ := strconv.Atoi(text)
		listener, err := Listen(ctx, servicePort)
		if err == nil {
			err = sendSocket(control, listener.(*net.TCPListener))
		}
		if err != nil {
			return 1, err
		}
	}
	go serveDialRequests(ctx, control, port)
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		return 1, err
	}
	return GetExitCode(cmd.ProcessState), nil
}

func serveDialRequests(ctx context.Context, control *net.UnixConn, port string) {
	for {
		reply, err := ReceiveSocket(control, net.FileConn)
		if err != nil {
			return
		}
		go func() {
			defer reply.Close()
			if conn, err := DialLocal(ctx, port); err == nil {
				_ = sendSocket(reply.(*net.UnixConn), conn.(*net.TCPConn)) // fails if the server has cancelled the dial
			}
		}()
	}
}
