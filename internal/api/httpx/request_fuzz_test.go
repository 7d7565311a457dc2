package httpx

import (
	"bytes"
	"io"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"

	"roost/internal/platform/apperr"
)

// FuzzForm compares each fully read file with what mime/multipart reads, so that no truncated file is accepted.
func FuzzForm(f *testing.F) {
	const part = "--x\r\nContent-Disposition: form-data; name="
	const completeBody = part + "config\r\n\r\n{}\r\n" + part + "files; filename=a.pdf\r\n\r\ntext\r\n" + part + "files\r\n\r\n\r\n--x--\r\n"
	f.Add(completeBody)
	f.Add(completeBody[:strings.Index(completeBody, "text")+2])
	api, err := New(Config{}, nil)
	if err != nil {
		f.Fatal(err)
	}
	form := Form{JSONPartName: "config", Optional: true, Files: UploadConfig{MaxRequestBytes: 1 << 20, ExpectPDF: func() {}}}
	readFiles := func(t *testing.T, body string) (files [][]byte, err error) {
		r := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", strings.NewReader(body))
		r.Header.Set("Content-Type", "multipart/form-data; boundary=x")
		uploads, err := api.ReadForm(httptest.NewRecorder(), r, form, &struct{}{})
		if err != nil {
			return nil, err
		}
		for upload, err := range uploads {
			if err != nil {
				return nil, err
			}
			content, err := io.ReadAll(upload.Content)
			if err != nil {
				return nil, err
			}
			files = append(files, content)
		}
		return files, nil
	}
	f.Fuzz(func(t *testing.T, body string) {
		files, err := readFiles(t, body)
		if err != nil && apperr.KindOf(err) == "" {
			t.Fatalf("a bad form became an internal error: %v", err)
		}
		for parts := multipart.NewReader(strings.NewReader(body), "x"); len(files) > 0; {
			p, err := parts.NextPart()
			if err != nil {
				t.Fatalf("%q was not sent: %v", files[0], err)
			} else if p.FileName() == "" || p.FormName() == form.JSONPartName {
				continue
			}
			if expected, err := io.ReadAll(p); err != nil || !bytes.Equal(expected, files[0]) {
				t.Fatalf("got %q, expected %q: %v", files[0], expected, err)
			}
			files = files[1:]
		}
	})
}

func FuzzForwardedFor(f *testing.F) {
	f.Add("10.0.0.2, ::ffff:192.0.2.1,")
	api, err := New(Config{TrustedProxies: []string{"10.0.0.0/8"}}, nil)
	if err != nil {
		f.Fatal(err)
	}
	client := netip.MustParseAddr("198.51.100.7")
	f.Fuzz(func(t *testing.T, spoofed string) {
		for peer, header := range map[string][]string{
			"198.51.100.7:1": {spoofed},
			"10.0.0.1:1":     {spoofed + ", 198.51.100.7"},
			"10.0.0.2:1":     {spoofed, "198.51.100.7, 10.0.0.1"},
		} {
			if actual := api.resolveClientAddress(&http.Request{RemoteAddr: peer, Header: http.Header{"X-Forwarded-For": header}}); actual != client {
				t.Errorf("%q from %s resolved to client address %s", header, peer, actual)
			}
		}
	})
}
