package clients

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"roost/internal/llm/llmtest"
	"roost/internal/server/servertest"
)

// measureCPU returns the CPU time that the process uses while f runs.
func measureCPU(b *testing.B, f func()) time.Duration {
	getCPUTime := func() time.Duration {
		var usage syscall.Rusage
		if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
			b.Fatal(err)
		}
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	before := getCPUTime()
	f()
	return getCPUTime() - before
}

// BenchmarkDoors alternates the same conversation between the native and OpenAI APIs, so that noise affects both. The times
// include the client and the scripted model.
func BenchmarkDoors(b *testing.B) {
	for _, turns := range []int{1, 5, 20} {
		b.Run(fmt.Sprint("turns=", turns), func(b *testing.B) {
			s := servertest.Start(b, servertest.WithModel(llmtest.New(b, generateReply)), servertest.WithoutRateLimits)
			seedWorkspace(s.Client)
			s.Do("PUT "+workspacePath+"/files/hr/agent.json", `{"memory":"off"}`).Expect(200)
			key, n := s.NewKey("acme", "sessions"), 0
			formatQuestion := func(turn int) string {
				return fmt.Sprintf("How long is parental leave? This is question %d.%d.", n, turn)
			}
			var native, openAI time.Duration
			for ; b.Loop(); n++ {
				native += measureCPU(b, func() {
					var reply struct{ SessionID string }
					route, body := "POST "+sessionsPath+"/wait", object{"cwd": "hr"}
					for turn := range turns {
						body["prompt"] = formatQuestion(turn)
						key.Do(route, servertest.JSON(body)).Expect(200).Decode(&reply)
						route, body = "POST "+sessionsPath+"/"+reply.SessionID+"/messages/wait", object{}
					}
				})
				openAI += measureCPU(b, func() {
					var history []any
					for turn := range turns {
						history = append(history, formatQuestion(turn))
						history = append(history, createCompletion(key, nil, history...).getText())
					}
				})
			}
			b.ReportMetric(float64(native.Microseconds())/float64(n*turns), "native-cpu-µs/turn")
			b.ReportMetric(float64(openAI.Microseconds())/float64(n*turns), "openai-cpu-µs/turn")
			b.ReportMetric(float64(openAI)/float64(native), "openai/native")
		})
	}
}

func BenchmarkListing10000Agents(b *testing.B) {
	s := servertest.Start(b, servertest.WithoutRateLimits)
	s.Do("POST /v1/workspaces", `{"slug":"acme"}`).Expect(201)
	executeSQL(b, s, `
		WITH RECURSIVE numbers (n) AS (SELECT 10000 UNION ALL SELECT n + 1 FROM numbers WHERE n < 19999)
		INSERT INTO anchors (id, workspace_id, path, created_at) SELECT 'a' || n, id, 'a' || n, 0 FROM numbers, workspaces WHERE slug = 'acme'`, `
		INSERT INTO agents (id, workspace_id, anchor_id, slug, created_at, updated_at)
		SELECT id, workspace_id, id, id, 0, 0 FROM anchors WHERE id = path`)
	key := s.NewKey("acme", "sessions")
	for name, list := range map[string]func(){
		"models":      func() { key.Do("GET /v1/models", "").Expect(200, "acme/a19999") },
		"list_agents": func() { callTool(key, "list_agents", object{"cursor": "a15000"}).Expect(200, "a15050") },
	} {
		b.Run(name, func(b *testing.B) {
			cpuTime := measureCPU(b, func() {
				for b.Loop() {
					list()
				}
			})
			b.ReportMetric(cpuTime.Seconds()*1000/float64(b.N), "cpu-ms/op")
		})
	}
}
