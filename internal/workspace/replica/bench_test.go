package replica

import (
	"fmt"
	"os"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
)

// BenchmarkFanOut changes one file of an origin. The switch includes recording the origin. The two cases with 100 replicas
// show the effect of the directory's size.
func BenchmarkFanOut(b *testing.B) {
	for _, c := range []struct{ replicaCount, fileCount int }{{1000, 100}, {100, 10}, {100, 1000}} {
		b.Run(fmt.Sprintf("replicas=%d/files=%d", c.replicaCount, c.fileCount), func(b *testing.B) {
			f := newFixture(b)
			for i := range c.fileCount - 1 {
				f.author.writeFile(fmt.Sprintf("bot/notes/%d.md", i), generateDocument(fmt.Sprint(i), 1))
			}
			o, users := f.createOriginAgent(), make([]testUser, c.replicaCount)
			var installs errgroup.Group
			installs.SetLimit(maxConcurrency)
			for i := range users {
				users[i] = f.createUser(fmt.Sprint("member", i))
				installs.Go(func() error { return getError(f.Install(f.ctx, users[i].newInstallRequest(o, "bot"))) })
			}
			f.requireNoError(installs.Wait())
			var switchTime, copyTime time.Duration
			editCount := 0
			for b.Loop() {
				editCount++
				f.author.writeFile("bot/AGENTS.md", fmt.Sprint("edit ", editCount))
				startedAt := time.Now()
				f.requireNoError(f.pullOrigin(f.ctx, o, pullRescan))
				switchedAt := time.Now()
				f.requireNoError(f.syncCopies(f.ctx, `TRUE`))
				switchTime, copyTime = switchTime+switchedAt.Sub(startedAt), copyTime+time.Since(switchedAt)
			}
			for _, user := range users {
				f.requireEqual(string(must(os.ReadFile(user.getHostPath("bot/AGENTS.md")))), fmt.Sprint("edit ", editCount))
			}
			b.ReportMetric(switchTime.Seconds()*1000/float64(editCount), "switch-ms")
			b.ReportMetric(copyTime.Seconds()*1000/float64(editCount), "copies-ms")
		})
	}
}

// BenchmarkInstall installs an agent with 1,000 pages in ten documents, and waits until they can be searched.
func BenchmarkInstall(b *testing.B) {
	f := newFixture(b)
	indexManager, extractor := f.newIndexManager()
	for i := range 10 {
		f.author.writeFile(fmt.Sprintf("bot/knowledge/%d.txt", i), generateDocument(fmt.Sprint("book ", i), 100))
	}
	o := f.createOriginAgent()
	must(indexManager.Sync(f.ctx, f.newIndexSource(f.author.getAgent("bot"))))
	must(f.GetPreview(f.ctx, o))
	f.requireEqual(extractor.pageCount.Swap(0), int64(1000))
	for i := 0; b.Loop(); i++ {
		r := f.recipient.installReplica(o, fmt.Sprint("bot", i))
		index := must(indexManager.Sync(f.ctx, f.newIndexSource(must(f.Agents.GetByID(f.ctx, f.recipient.ws, r.AgentID)))))
		f.requireEqual(index.Documents()[9].Pages, 100)
	}
	b.ReportMetric(float64(extractor.pageCount.Load()), "pages-indexed")
}
