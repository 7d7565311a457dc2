package drives_test

import (
	"archive/zip"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"roost/internal/api/httpx/apitest"
	"roost/internal/auth/account"
	"roost/internal/server/servertest"
	"roost/internal/workspace/files"
)

func TestReadOnlyCallersCannotReadCredentialFiles(t *testing.T) {
	s := servertest.Start(t)
	s.NewWorkspace("team")
	credentialFiles := []string{".env", ".git/config", "#.env#", "prod.env", ".npmrc", ".aws/credentials", ".docker/config.json"}
	for _, name := range credentialFiles {
		s.Do(putFilePrefix+"desk/"+strings.ReplaceAll(name, "#", "%23"), "SECRET").Expect(201)
	}
	s.Do(putFilePrefix+"desk/.env.example", "TEMPLATE").Expect(201)
	requireNoError(t, os.Symlink(".env", s.Path("drives/team/desk/file-link")))
	requireNoError(t, os.Symlink(".git", s.Path("drives/team/desk/directory-link")))

	for _, client := range []apitest.Client{
		s.NewMember("team", "viewer@example.com", account.Viewer).Client,
		s.NewKey("team", account.ScopeFilesRead),
	} {
		for _, name := range append(credentialFiles, "file-link", "directory-link/config", ".ENV", ".env.absent") {
			client.Do(getFilePrefix+"desk/"+strings.ReplaceAll(name, "#", "%23"), "").Expect(403, "credential").ExpectAbsent("SECRET")
		}
		for _, route := range []string{"/files", "/zip", "/manifest"} {
			for _, directory := range []string{"desk/.git", "desk/directory-link"} {
				client.Do("GET "+workspacePath+route+"?path="+url.QueryEscape(directory), "").Expect(403)
			}
		}
		client.Do(getFilePrefix+"desk/.env.example", "").Expect(200, "TEMPLATE")
		client.Do(getFilePrefix+"desk?list=1", "").Expect(200, ".env.example").ExpectAbsent("prod.env").ExpectAbsent(".git").ExpectAbsent("-link")
		client.Do(getFilePrefix+"desk/.docker?list=1", "").Expect(200).ExpectAbsent("config.json")
		client.Do("GET "+workspacePath+"/manifest?path=desk/.docker", "").Expect(200).ExpectAbsent("config.json")

		body := client.Do("GET "+workspacePath+"/zip?path=desk", "").Expect(200).Body
		archive, err := zip.NewReader(strings.NewReader(body), int64(len(body)))
		requireNoError(t, err)
		var names []string
		for _, file := range archive.File {
			names = append(names, file.Name)
		}
		if actual, expected := strings.Join(names, " "), ".docker/ .env.example"; actual != expected {
			t.Errorf("zip entries = %q, expected %q", actual, expected)
		}
	}

	editor := s.NewMember("team", "editor@example.com", account.Editor)
	editor.Do(getFilePrefix+"desk/.env", "").Expect(200, "SECRET")
	editor.Do(getFilePrefix+"desk?list=1", "").Expect(200, "prod.env")
	editor.Do("GET "+workspacePath+"/zip?path=desk", "").Expect(200, ".git/config")
}

func TestETagChangesWhenSizeAndModTimeDoNot(t *testing.T) {
	s := startServerWithLowLimits(t)
	s.Do(putFilePrefix+"large.bin", "").Expect(201)
	name, modTime := s.Path("drives/team/large.bin"), time.Now().Add(-time.Hour)
	for _, content := range []string{"a", "b"} {
		data := strings.Repeat(content, 8<<20)
		requireNoError(t, os.WriteFile(name, []byte(data), 0o644))
		requireNoError(t, os.Chtimes(name, modTime, modTime))
		s.Do(getFilePrefix+"large.bin", "").Expect(200).ExpectHeader("ETag", files.ComputeETag([]byte(data)))
	}
}
