package sandbox

import (
	"context"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"

	"roost/internal/platform/sandbox/bridge"
)

// firstServicePort is the first service's port. It is above the ephemeral range.
const firstServicePort = 61080

// openBridge starts the server side of the bridge. It returns the bridge's arguments and the command's variables.
func (l *execution) openBridge(ctx context.Context, v *mountPlan, services []service, port int) (args, env []string, err error) {
	executable, err := os.Executable()
	if err != nil {
		return nil, nil, err
	}
	control, childEnd, err := bridge.NewSocketPair()
	if err != nil {
		return nil, nil, err
	}
	l.closers = append(l.closers, control.Close)
	v.bindPath("--ro-bind", executable, bridge.Path)
	var ports []string
	for i, service := range services {
		listenPort := firstServicePort + i
		if listenPort == port {
			listenPort += len(services)
		}
		ports, env = append(ports, strconv.Itoa(listenPort)), append(env, service.getVariables(fmt.Sprint("http://127.0.0.1:", listenPort))...)
	}
	l.workers.Go(func() {
		for _, service := range services {
			if listener, err := bridge.ReceiveSocket(control, net.FileListener); err == nil { // on failure, the command's output has the cause
				l.workers.Go(func() { service.serveConnections(ctx, listener) })
			}
		}
	})
	if port != 0 {
		env = append(env, fmt.Sprint("PORT=", port))
		l.dial = func(ctx context.Context) (net.Conn, error) { return bridge.Dial(ctx, control) }
	}
	return []string{bridge.Path, l.inheritFile(childEnd), strconv.Itoa(port), strings.Join(ports, " ")}, env, nil
}
