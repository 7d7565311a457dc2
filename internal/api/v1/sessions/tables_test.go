package sessions_test

import (
	"bytes"
	"fmt"
	"mime/multipart"
	"os"
	"slices"
	"strings"
	"testing"

	"roost/internal/auth/account"
	"roost/internal/knowledge/extract/extracttest"
	"roost/internal/llm"
	"roost/internal/server/servertest"
)

const (
	totalByRegion = `SELECT region, sum(amount) AS total, count(*) AS n FROM orders GROUP BY region`
	regionTotals  = "region,total,n\nNorth,1999100,1000\nSouth,2000100,1000\n"
)

// buildOrders returns 2,000 orders with decimal commas, and a total row.
func buildOrders() string {
	var content strings.Builder
	content.WriteString("region;zip;amount\n")
	for i := range 2000 {
		fmt.Fprintf(&content, "%s;%05d;%d.%03d,10\n", []string{"North", "South"}[i%2], i, 1+i/1000, i%1000)
	}
	return content.String() + "Total;;3.999.200,00\n"
}

func formatQueryPrompt(sql string) string {
	return "call query_tables " + servertest.JSON(object{"sql": sql})
}

func (f fixture) isQueryToolOffered() bool {
	return slices.ContainsFunc(f.getLastModelRequest().Tools, func(t llm.Tool) bool { return t.Name == "query_tables" })
}

func (f fixture) listTableDatabases() []string {
	return slices.DeleteFunc(f.ListFiles(), func(name string) bool { return !strings.HasSuffix(name, ".sqlite") })
}

func TestQueryDocumentTables(t *testing.T) {
	f := newFixture(t)
	query := object{"prompt": formatQueryPrompt(totalByRegion), "cwd": "sales"}
	postAndWait(f.Client, sessionsPath, object{"prompt": "hi", "cwd": "sales"})
	f.assertEqual(f.isQueryToolOffered(), false)

	f.PutFile("acme", "sales/knowledge/orders.csv", buildOrders())
	f.PutFile("acme", "sales/knowledge/stock.xlsx", string(extracttest.BuildXLSX("Stock", []string{"item", "units"}, []string{"fig", "3"})))
	postAndWait(f.Client, sessionsPath, object{"prompt": "hi", "cwd": "sales"})
	system := f.getLastModelRequest().System
	f.assertContains(system, `Table "orders", 2000 rows, from "orders.csv"`, true)
	f.assertContains(system, `- "region" TEXT one of 'North', 'South'`, true)
	f.assertContains(system, `Table "stock", 1 row, from "stock.xlsx", sheet "Stock"`, true)
	f.assertEqual(len(f.listTableDatabases()), 0)

	turn := postAndWait(f.Client, sessionsPath, query)
	f.assertContains(turn.Terminal.Event.Result, regionTotals, true)
	f.assertContains(turn.Terminal.Event.Result, "Total rows and remarks are left out (row 2002)", true)
	f.assertEqual(f.getLastModelRequest().System, system)
	f.Do("GET "+sessionsPath+"/"+turn.SessionID+"/history", "").Expect(200, `"filename":"orders.csv","page_number":1,"locator":"rows 2–2001"`)

	member := f.NewMember("acme", "viewer@example.com", account.Viewer)
	f.assertContains(postAndWait(member.Client, sessionsPath, query).Terminal.Event.Result, regionTotals, true)
	databases := f.listTableDatabases()
	f.assertEqual(len(databases), 1)
	if os.Getenv("ROOST_TEST_BLOB_URL") == "" { // a corrupt database is rebuilt
		f.requireNoError(os.WriteFile(f.Path(databases[0]), []byte("corrupt"), 0o644))
		f.assertContains(postAndWait(f.Client, sessionsPath, query).Terminal.Event.Result, regionTotals, true)
	}

	f.PutFile("acme", "sales/emea/knowledge/other.csv", "a,b\nx,1")
	query["cwd"] = "sales/emea"
	f.assertContains(postAndWait(f.Client, sessionsPath, query).Terminal.Event.Result, "no such table: orders", true)

	query["cwd"] = "sales"
	f.PutFile("acme", "sales/knowledge/orders.csv", "region,amount\nWest,7")
	f.assertContains(postAndWait(f.Client, sessionsPath, query).Terminal.Event.Result, "West,7,1", true)
	f.Do("DELETE "+workspacePath+"/files/sales/knowledge/orders.csv", "").Expect(200)
	f.assertContains(postAndWait(f.Client, sessionsPath, query).Terminal.Event.Result, "no such table: orders", true)
	f.assertEqual(len(f.listTableDatabases()), 0)
}

func TestQueryAttachedTable(t *testing.T) {
	f := newFixture(t)
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	f.requireNoError(form.WriteField("message", servertest.JSON(object{"prompt": formatQueryPrompt(totalByRegion), "cwd": "sales"})))
	for name, content := range map[string]string{"orders.csv": buildOrders(), "damaged.xlsx": "PK\x03\x04"} {
		part, err := form.CreateFormFile("files[]", name)
		f.requireNoError(err)
		_, _ = part.Write([]byte(content))
	}
	f.requireNoError(form.Close())
	var turn turnResult
	f.WithHeader("Content-Type", form.FormDataContentType()).Do("POST "+sessionsPath+"/wait", body.String()).Expect(200).Decode(&turn)
	f.assertContains(turn.Terminal.Event.Result, regionTotals, true)
	sessionPath := sessionsPath + "/" + turn.SessionID
	f.Do("GET "+sessionPath+"/history", "").Expect(200, `"chunk_id":"attachment:orders.csv-q`)

	f.Restart(nil)
	later := postAndWait(f.Client, sessionPath+"/messages", object{"prompt": formatQueryPrompt("SELECT min(zip), max(amount) FROM orders")})
	f.assertContains(later.Terminal.Event.Result, "00000,2999.1", true)

	postAndWait(f.Client, sessionsPath, object{"prompt": "hi", "cwd": "sales"})
	f.assertEqual(f.isQueryToolOffered(), false)
}

func TestQueryDraftTables(t *testing.T) {
	f := newFixture(t)
	draft := f.CreateReadyDraft(nil, servertest.File{Name: "orders.csv", Content: buildOrders()})
	f.assertContains(f.Ask(draft, formatQueryPrompt(totalByRegion)).ToolCalls[0].Output, regionTotals, true)
	f.assertEqual(len(f.listTableDatabases()), 1)
	f.Do("DELETE /api/v1/agents/user/"+draft, "").Expect(204)
	f.assertEqual(len(f.listTableDatabases()), 0)
}
