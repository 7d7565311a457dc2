package agents_test

import (
	"net/http"
	"testing"

	"roost/internal/auth/account"
	"roost/internal/server/servertest"
)

func TestDocumentPagesFollowAccessToFiles(t *testing.T) {
	const pagesRequest = "GET " + workspacePath + "/agents/desk/document-pages/"
	f := newAgentFixture(t)
	f.writeOnDisk("desk/knowledge/terms/a.md", "# One\n\nFirst floor.\n\n# Two\n\nThird floor.")
	f.writeOnDisk("desk/knowledge/empty.txt", "")
	f.writeOnDisk("desk/knowledge/.env", "SECRET=1")
	f.Do("GET "+workspacePath+"/agents/desk/search?q=floor", "").Expect(http.StatusOK) // waits for indexing

	viewer := f.NewMember("team", "viewer@example.com", account.Viewer)
	viewer.Do(pagesRequest+"terms/a.md", "").Expect(http.StatusOK, "First floor.", `"pageCount":2`, `"notes":[]`)
	viewer.Do(pagesRequest+"terms/a.md?page=9", "").Expect(http.StatusOK, "Third floor.", `"page":2`, `"locator":"Two"`)
	viewer.Do(pagesRequest+"empty.txt", "").Expect(http.StatusOK, `"state":"failed"`, "empty.txt cannot be read")
	viewer.Do(pagesRequest+"terms/a.md?page=0", "").Expect(http.StatusBadRequest)
	viewer.Do(pagesRequest+".env", "").Expect(http.StatusNotFound)
	f.NewKey("team", account.ScopeFilesRead).Do(pagesRequest+"terms/a.md", "").Expect(http.StatusOK)
	f.NewKey("team", account.ScopeAgents).Do(pagesRequest+"terms/a.md", "").Expect(http.StatusForbidden)
	f.NewUser("outsider@example.com").Do(pagesRequest+"terms/a.md", "").Expect(http.StatusNotFound)

	draftRequest := "GET /api/v1/agents/document-pages/" + f.CreateReadyDraft(nil, servertest.File{Name: "b.txt", Content: "Draft text."}) + "/b.txt"
	f.Do(draftRequest, "").Expect(http.StatusOK, "Draft text.")
	viewer.Do(draftRequest, "").Expect(http.StatusNotFound)
}
