package bench

import (
	"os"
	"testing"

	"roost/internal/knowledge/extract/extracttest"
	"roost/internal/server/servertest"
)

// BenchmarkReportsReady times from the start of the upload to ready on the annual reports. If ROOST_BASELINE_BIN names
// another build, it alternates between the two, and reports the ratio of their medians.
func BenchmarkReportsReady(b *testing.B) {
	program, err := buildBinary()
	requireNoError(b, err)
	programs := []string{program}
	if baseline := os.Getenv("ROOST_BASELINE_BIN"); baseline != "" {
		programs = append(programs, baseline)
	}
	for _, name := range []string{"ABMD_2012.pdf", "ADI_2009.pdf", "GS_2016.pdf"} {
		b.Run(name, func(b *testing.B) {
			report := servertest.File{Name: name, Content: string(readDataFile(b, "uda_fin/"+name))}
			durations := make([]samples, len(programs))
			for b.Loop() {
				for i, program := range programs {
					p := servertest.Launch(b, program, b.TempDir(), servertest.AppendUnlimitedRates("ROOST_EMBEDDER=off")...)
					user := servertest.SignIn(b, p.Anonymous, servertest.AdminEmail)
					upload := func(file servertest.File) { waitForStatus(b, user, user.CreateDraft(retrievalConfig, file), isReady) }
					// The first upload compiles the PDF engine and starts a worker.
					upload(servertest.File{Name: "warm.pdf", Content: string(extracttest.BuildPDF("warm"))})
					durations[i].measureCall(func() { upload(report) })
					p.Kill()
				}
			}
			b.ReportMetric(durations[0].getMedianMS(), "ready-ms")
			if len(programs) > 1 {
				b.ReportMetric(durations[1].getMedianMS(), "baseline-ms")
				b.ReportMetric(durations[0].getMedianMS()/durations[1].getMedianMS(), "x-baseline")
			}
		})
	}
}
