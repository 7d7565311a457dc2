package apps_test

import (
	"encoding/json/v2"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"roost/internal/knowledge/extract"
	"roost/internal/platform/jsonopt"
)

func TestMain(m *testing.M) {
	extract.ServeIfChild()
	if os.Getenv("ROOST_APP_API_KEY") != "" {
		serveAsApp()
	}
	m.Run()
}

// appRequestInfo is the test app's environment and the headers of one request.
type appRequestInfo struct {
	Key, API, Workspace, Proxy string
	Header                     http.Header
}

// serveAsApp runs the test binary as an app that serves its working copy, and reports its environment and request headers.
func serveAsApp() {
	mux := http.NewServeMux()
	mux.Handle("/", http.FileServer(http.Dir(".")))
	mux.Handle("/data/", http.StripPrefix("/data/", http.FileServer(http.Dir(os.Getenv("ROOST_APP_DATA")))))
	mux.HandleFunc("/seen", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Add("Set-Cookie", "cart=1; Domain=localhost")
		w.Header().Add("Set-Cookie", "roost_session=planted")
		w.Header().Set("Clear-Site-Data", `"cookies"`)
		_ = json.MarshalWrite(w, appRequestInfo{
			os.Getenv("ROOST_APP_API_KEY"), os.Getenv("ROOST_API_URL"), os.Getenv("ROOST_WORKSPACE"), os.Getenv("HTTPS_PROXY"), r.Header,
		}, jsonopt.Stable)
	})
	mux.HandleFunc("/exit", func(http.ResponseWriter, *http.Request) { os.Exit(3) })
	mux.HandleFunc("/shout", func(http.ResponseWriter, *http.Request) {
		fmt.Println(strings.Repeat("loud\n", 400_000) + "last words")
	})
	mux.HandleFunc("/echo", func(w http.ResponseWriter, _ *http.Request) {
		conn, buffered, _ := http.NewResponseController(w).Hijack()
		fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
		_, _ = io.Copy(conn, buffered.Reader)
	})
	panic(http.ListenAndServe("127.0.0.1:"+os.Getenv("PORT"), mux))
}
