package trial_test

import (
	"io"
	"strings"
	"testing"

	"roost/internal/server"
	"roost/internal/server/servertest"
)

func TestInvalidSettingsAreRejected(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t)
	buildMCPBody := func(fields string) string { return `{"name":"a","mcp_config_plain":[` + fields + `]}` }
	for body, expected := range map[string]string{
		`{}`:                        `{"error":"Field 'name' is required."}`,
		`{"name":" "}`:              `Field 'name' is required.`,
		`{"name":7}`:                `'name'`,
		`{"name":"a"`:               `JSON`,
		`{"name":"a","llm":"acme"}`: `acme`,
		`{"name":"a","tools_config_plain":["weather","nope"]}`:                                                            `nope`,
		`{"name":"a","tools_config":[{"name":"nope"}]}`:                                                                   `nope`,
		`{"name":"a","operation_mode":"wild"}`:                                                                            `'operation_mode'`,
		`{"name":"a","max_context_turns":-1}`:                                                                             `'max_context_turns'`,
		`{"name":"a","vector_config":{"rag_mode":"magic"}}`:                                                               `'vector_config.rag_mode'`,
		`{"name":"a","model_config":{"model":4}}`:                                                                         `'model_config.model'`,
		`{"name":"a","model_config":{"temperature":"hot"}}`:                                                               `temperature`,
		`{"name":"a","model_config":{"api_key":"SECRET"}}`:                                                                `'model_config.api_key'`,
		`{"name":"a","tools_config_plain":[],"tools_config":[{"name":"ddgo"}]}`:                                           `disagree`,
		buildMCPBody(`{"type":"stdio","name":"local","command":"sh"}`):                                                    `stdio`,
		buildMCPBody(`{"type":"http","name":"m"}`):                                                                        `'mcp_config_plain[0].url' is required`,
		buildMCPBody(`{"type":"http","name":"m","url":"file:///x"}`):                                                      `'mcp_config_plain[0].url'`,
		buildMCPBody(`{"type":"http","name":"m","url":"http://u:SECRET@a.test"}`):                                         `password`,
		buildMCPBody(`{"type":"http","name":"m","url":"http://a.test","timeout":-1}`):                                     `'mcp_config_plain[0].timeout'`,
		buildMCPBody(`{"type":"http","name":"m","url":"http://a.test","api_key":"***"}`):                                  `no stored key`,
		buildMCPBody(`{"type":"http","name":"m","url":"http://a.test"},{"type":"http","name":"m","url":"http://b.test"}`): `Two MCP servers`,
	} {
		s.Do("POST "+draftsPath, body).Expect(400, expected).ExpectAbsent("SECRET")
		s.Do("PUT "+botsPath, body).Expect(400, expected).ExpectAbsent("SECRET")
	}
	s.Do("PUT "+draftsPath, "").Expect(400, `{"error":"Missing chatbot_id."}`)
	s.Do("DELETE "+draftsPath, "").Expect(400, `{"error":"Missing chatbot_id."}`)
	expectEqual(t, s.ListFiles(), []string(nil))
}

func TestInvalidMultipartIsRejected(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t, func(s *server.Settings) { s.Limits.MaxUploadBytes, s.Limits.MaxRequestBytes = 100, 2000 })
	buildPart := func(disposition, content string) string {
		return "--b\r\nContent-Disposition: form-data; " + disposition + "\r\n\r\n" + content + "\r\n"
	}
	const end = "--b--\r\n"
	config, validFile := buildPart(`name="config"`, `{"name":"a"}`), buildPart(`name="files[]"; filename="a.txt"`, "fine")
	form := s.WithHeader("Content-Type", "multipart/form-data; boundary=b")
	for _, c := range []struct {
		body     string
		status   int
		expected string
	}{
		{validFile + config + end, 400, "'config' must come first"},
		{end, 400, "'config' must come first"},
		{config + validFile + config + end, 400, "only once"},
		{buildPart(`name="config"`, `{"name":`) + end, 400, "Part 'config'"},
		{config + validFile + buildPart(`name="extra"`, "x") + end, 400, `extra`},
		{config + buildPart(`name="files[]"`, "x") + end, 400, "no filename"},
		{config + validFile + buildPart(`name="files[]"; filename="cut.txt"`, "half"), 400, "cut.txt"},
		{"not multipart at all", 400, "Malformed multipart"},
		{config + validFile + buildPart(`name="files[]"; filename="big.txt"`, strings.Repeat("x", 101)) + end, 413, `big.txt\" is larger than the limit of 100 bytes (MAX_UPLOAD_BYTES)`},
		{config + strings.Repeat(validFile, 30) + end, 413, "ROOST_MAX_REQUEST_BYTES"},
	} {
		form.Do("POST "+draftsPath, c.body).Expect(c.status, c.expected)
		form.Do("PUT "+botsPath, c.body).Expect(c.status, c.expected)
	}
	s.WithHeader("Content-Type", "multipart/form-data").Do("POST "+draftsPath, config+end).Expect(400, "boundary")
	expectEqual(t, s.ListFiles(), []string(nil))
	s.Do("GET "+draftsPath, "").Expect(200, `{"bots":[]}`)

	emptyFileInput := buildPart(`name="files[]"; filename=""`, "")
	form.Do("POST "+draftsPath, config+emptyFileInput+buildPart(`name="files[]"; filename="a.txt"`, strings.Repeat("x", 100))+end).Expect(201)
}

type infiniteReader struct{}

func (infiniteReader) Read(p []byte) (int, error) { return len(p), nil }

func TestUnboundedUploadIsRejected(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t, func(s *server.Settings) { s.Limits.MaxUploadBytes = 1 << 20 })
	head := "--b\r\nContent-Disposition: form-data; name=config\r\n\r\n{\"name\":\"a\"}\r\n" +
		"--b\r\nContent-Disposition: form-data; name=\"files[]\"; filename=huge.pdf\r\n\r\n"
	resp, err := s.WithHeader("Content-Type", "multipart/form-data; boundary=b").Open("POST "+draftsPath, io.MultiReader(strings.NewReader(head), infiniteReader{}))
	requireNoError(t, err)
	defer resp.Body.Close()
	expectEqual(t, resp.StatusCode, 413)
	expectEqual(t, s.ListFiles(), []string(nil))
}

func TestCredentialUploadsAreRejected(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t)
	id := s.CreateReadyDraft(object{})
	for _, name := range []string{".env", "#.env#", ".npmrc", " .netrc", "id_ed25519~", "~id_rsa", "prod.env.bak", `C:\me\.aws\credentials`} {
		for _, request := range []string{"POST " + draftsPath, "PATCH " + draftsPath + id} {
			s.Upload(request, object{"name": "a"}, file{Name: "ok.md", Content: "text"}, file{Name: name, Content: "KEY=hunter2"}).
				Expect(400, "credential file")
		}
	}
	if names := s.FindFilesContaining("hunter2"); len(names) > 0 {
		t.Errorf("rejected content is stored in %v", names)
	}
}

func TestUploadNamesAreSanitized(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t)
	var files []file
	for _, name := range []string{"../../AGENTS.md", `C:\Users\me\a.txt`, "a.txt", "a.txt", ".notes", "..", "100% #1?.txt", strings.Repeat("é", 300) + ".txt"} {
		files = append(files, file{Name: name, Content: "some text"})
	}
	id := s.CreateReadyDraft(object{"system_prompt_template": "mine"}, files...)
	var saved bot
	s.Do("PUT "+draftsPath+id, "").Expect(200, `"system_prompt_template":"mine"`).Decode(&saved)
	var names []string
	for _, doc := range saved.Documents {
		names = append(names, doc.Name)
		_, path, _ := strings.Cut(doc.URL, "/api/")
		expectEqual(t, s.Do("GET /api/"+path, "").Expect(200).Body, "some text")
	}
	expectEqual(t, names, []string{"100% #1?.txt", "AGENTS.md", "a (2).txt", "a (3).txt", "a.txt", "file", "notes", strings.Repeat("é", 100) + ".txt"})
	s.Do("GET /api/v1/agents/documents/"+id+"/..%2Fagent.json", "").Expect(400)
}
