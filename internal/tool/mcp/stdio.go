package mcp

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"roost/internal/platform/apperr"
	"roost/internal/platform/outbound"
	"roost/internal/platform/sandbox"
)

const (
	stderrBufferBytes = 128 << 10 // more than the longest encoding of a secret
	stderrTailBytes   = 1200
	exitWaitTimeout   = time.Second // between the end of stdout and the exit status
)

var (
	errConnClosed     = errors.New("the connection was closed")
	errRequestTimeout = apperr.Upstream.New("It was stopped because a request timed out")
)

// stdioConn is the connection to one stdio server, and owns its process. Unlike the SDK's IOTransport, it skips the lines that
// are not messages, never queues what the server sends, and kills a server that hangs or floods its output.
type stdioConn struct {
	ctx     context.Context // its cause is why the process ended
	stop    context.CancelCauseFunc
	exited  chan struct{} // closed when no process is left
	secrets []string

	hiddenFiles   hiddenFiles
	process       *sandbox.Process
	stdin, stdout *os.File
	responses     chan *jsonrpc.Response
	writeMu       sync.Mutex
	// The bytes written since the last response.
	stdoutBytes, stderrBytes atomic.Int64

	mu          sync.Mutex
	pending     map[jsonrpc.ID]func() bool // each function cancels the timeout handler of an unanswered request
	stderr      []byte                     // the most recent output that is not a message
	isTruncated bool                       // stderr has lost its start
	dialError   string                     // the latest connection that the proxy did not make
}

func newStdioConn(secrets []string) *stdioConn {
	c := &stdioConn{
		exited: make(chan struct{}), secrets: secrets, responses: make(chan *jsonrpc.Response), pending: map[jsonrpc.ID]func() bool{},
	}
	c.ctx, c.stop = context.WithCancelCause(context.Background())
	return c
}

// startProcess runs command with its standard streams attached to c.
func (c *stdioConn) startProcess(s *sandbox.Sandbox, command sandbox.Command) (err error) {
	if command.Stdin, c.stdin, err = os.Pipe(); err != nil {
		return err
	}
	defer command.Stdin.Close()
	if c.stdout, command.Stdout, err = os.Pipe(); err != nil {
		return err
	}
	defer command.Stdout.Close()
	command.Output, command.OnDialError = stderrWriter{c}, c.recordDialError
	c.process, err = s.Start(c.ctx, command)
	return err
}

// closePipes unblocks reads and writes, and marks the process as ended.
func (c *stdioConn) closePipes() {
	_, _ = c.stdin.Close(), c.stdout.Close() // a nil file returns an error
	close(c.exited)
}

// readMessages delivers responses until the process ends, and records why it did.
func (c *stdioConn) readMessages() {
	defer c.closePipes()
	// Unconfined, a child that left the process group can keep the pipes open.
	context.AfterFunc(c.ctx, func() { _, _ = c.stdin.Close(), c.stdout.Close() })
	scanner := bufio.NewScanner(c.stdout)
	scanner.Buffer(nil, maxReplyBytes)
	for scanner.Scan() && c.checkOutputLimit("stdout", &c.stdoutBytes, len(scanner.Bytes())+1) {
		c.handleLine(bytes.TrimSpace(scanner.Bytes()))
	}
	if errors.Is(scanner.Err(), bufio.ErrTooLong) {
		c.stop(apperr.TooLarge.New("It wrote a line of more than %d MiB to stdout, and was stopped", maxReplyBytes>>20))
	}
	defer time.AfterFunc(exitWaitTimeout, func() { c.stop(apperr.Upstream.New("It closed its stdout")) }).Stop()
	code, err := c.process.Wait()
	if err == nil && code == 127 {
		err = apperr.Upstream.New("It exited with code 127: a program is not installed in the sandbox; see ROOST_SANDBOX_PROGRAMS")
	}
	c.stop(cmp.Or[error](err, apperr.Upstream.New("It exited with code %d", code)))
}

// checkOutputLimit adds byteCount to counter, and stops the process if that exceeds the limit.
func (c *stdioConn) checkOutputLimit(stream string, counter *atomic.Int64, byteCount int) bool {
	if counter.Add(int64(byteCount)) <= maxReplyBytes {
		return true
	}
	c.stop(apperr.TooLarge.New("It wrote more than %d MiB to %s without a response, and was stopped", maxReplyBytes>>20, stream))
	return false
}

func (c *stdioConn) handleLine(line []byte) {
	var message jsonrpc.Message
	if bytes.HasPrefix(line, []byte("{")) {
		message, _ = jsonrpc.DecodeMessage(bytes.Clone(line))
	}
	switch message := message.(type) {
	case *jsonrpc.Response:
		c.mu.Lock()
		cancelTimeoutHandler := c.pending[message.ID]
		delete(c.pending, message.ID)
		c.mu.Unlock()
		if cancelTimeoutHandler == nil {
			return
		}
		cancelTimeoutHandler()
		c.stdoutBytes.Store(0)
		c.stderrBytes.Store(0)
		select {
		case c.responses <- message:
		case <-c.ctx.Done():
		}
	case *jsonrpc.Request:
		if !message.IsCall() { // the client subscribes to no notification
			return
		}
		response := &jsonrpc.Response{ID: message.ID, Result: jsontext.Value("{}")}
		if message.Method != "ping" { // the client declares no capability
			response.Result, response.Error = nil, &jsonrpc.Error{Code: jsonrpc.CodeMethodNotFound, Message: "Method not found"}
		}
		_ = c.writeMessage(response) // the next request reports a broken pipe
	default: // such as a banner
		c.appendStderr(line, []byte("\n"))
	}
}

// Connect implements sdk.Transport.
func (c *stdioConn) Connect(context.Context) (sdk.Connection, error) { return c, nil }

func (c *stdioConn) SessionID() string { return "" }

func (c *stdioConn) Read(ctx context.Context) (jsonrpc.Message, error) {
	select {
	case response := <-c.responses:
		return response, nil
	case <-c.exited:
		return nil, io.EOF
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Write sends message. If it is a request, and ctx times out before the response arrives, the process is killed.
func (c *stdioConn) Write(ctx context.Context, message jsonrpc.Message) error {
	observer := getObserver(ctx)
	observer.recordProcess(c)
	if err := cmp.Or(ctx.Err(), c.ctx.Err()); err != nil {
		return err
	}
	request, _ := message.(*jsonrpc.Request)
	isCall := request != nil && request.IsCall()
	if isCall {
		c.mu.Lock()
		c.pending[request.ID] = context.AfterFunc(ctx, func() {
			c.mu.Lock()
			delete(c.pending, request.ID)
			c.mu.Unlock()
			if errors.Is(ctx.Err(), context.DeadlineExceeded) {
				c.stop(errRequestTimeout)
			}
		})
		c.mu.Unlock()
	}
	// A server that does not read blocks the write, and a partial line cannot be taken back.
	isWritten := make(chan struct{})
	defer close(isWritten)
	defer context.AfterFunc(ctx, func() {
		select {
		case <-isWritten:
		case <-time.After(exitWaitTimeout):
			c.stop(apperr.Upstream.New("It does not read its stdin, and was stopped"))
		}
	})()
	if err := c.writeMessage(message); err != nil {
		defer time.AfterFunc(exitWaitTimeout, func() { c.stop(apperr.Upstream.New("It closed its stdin")) }).Stop()
		<-c.exited // so that the error has the exit code
		return err
	}
	if isCall {
		observer.recordDelivery()
	}
	return nil
}

func (c *stdioConn) writeMessage(message jsonrpc.Message) error {
	data, err := jsonrpc.EncodeMessage(message)
	if err != nil {
		return err
	}
	c.writeMu.Lock()
	defer c.writeMu.Unlock()
	_, err = c.stdin.Write(append(data, '\n'))
	return err
}

func (c *stdioConn) hasPendingRequest() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.pending) > 0
}

// Close kills the process, and waits for it.
func (c *stdioConn) Close() error {
	c.stop(errConnClosed)
	<-c.exited
	return nil
}

type stderrWriter struct{ conn *stdioConn }

func (w stderrWriter) Write(data []byte) (int, error) {
	w.conn.checkOutputLimit("stderr", &w.conn.stderrBytes, len(data))
	w.conn.appendStderr(data)
	return len(data), nil
}

func (c *stdioConn) appendStderr(chunks ...[]byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, chunk := range chunks {
		c.stderr = append(c.stderr, chunk...)
	}
	if len(c.stderr) > 2*stderrBufferBytes {
		c.stderr, c.isTruncated = bytes.Clone(c.stderr[len(c.stderr)-stderrBufferBytes:]), true
	}
}

func (c *stdioConn) recordDialError(address string, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.dialError = fmt.Sprintf("A connection to %.200s failed: %.400s", address, strings.TrimSuffix(outbound.DescribeError(err), "."))
}

// getStderrTail returns the end of stderr. It redacts before it truncates, since a part of a secret would not be recognized.
func (c *stdioConn) getStderrTail() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	text := newRedactor(c.secrets, minOutputSecretBytes).Replace(string(c.stderr))
	if c.isTruncated { // the buffer may start inside a secret, whose longest encoding has six characters a byte
		for _, secret := range c.secrets {
			text = text[min(len(text), 6*len(secret)):]
		}
	}
	return strings.TrimSpace(strings.ToValidUTF8(text[max(0, len(text)-stderrTailBytes):], ""))
}

// describeFailure returns a user-facing cause for err, the failure of a request that ran under ctx.
func (c *stdioConn) describeFailure(ctx context.Context, err error, timeout time.Duration) string {
	var cause string
	switch exitCause, rpcErr := context.Cause(c.ctx), getServerError(err); {
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		cause = fmt.Sprintf("Timed out after %v, so the process was stopped", timeout)
	case ctx.Err() != nil:
		return "Cancelled"
	case apperr.KindOf(exitCause) != "":
		cause = strings.TrimSuffix(exitCause.Error(), ".")
	case rpcErr != nil:
		return fmt.Sprintf("The server answered error %d: %s", rpcErr.Code, rpcErr.Message)
	case apperr.KindOf(err) != "":
		return err.Error()
	case c.process == nil:
		return "It could not be started: " + outbound.DescribeError(err)
	default:
		cause = "The reply is not valid MCP (" + outbound.DescribeError(err) + ")"
	}
	c.mu.Lock()
	if c.dialError != "" {
		cause += ". " + c.dialError
	}
	c.mu.Unlock()
	if tail := c.getStderrTail(); tail != "" {
		cause += ". Its last output:\n" + tail
	}
	return cause
}
