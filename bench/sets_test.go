package bench

import (
	"bytes"
	"encoding/csv"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"roost/internal/knowledge/search"
	"roost/internal/platform/jsonopt"
	"roost/internal/server/servertest"
)

// collection holds one agent's files and the labelled questions about them. A data set is a slice of collections.
type collection struct {
	files     []servertest.File
	questions []question
}

type question struct {
	text string
	ndcg func(ranked []search.Passage) float64 // at 10
}

var datasets = map[string]func(*testing.B) []collection{
	"xquad-en": newXQuADLoader("en"), "xquad-de": newXQuADLoader("de"), "xquad-zh": newXQuADLoader("zh"), "xquad-ar": newXQuADLoader("ar"),
	"chunking": loadChunking, "uda": loadUDA, "locomo": loadLoCoMo,
}

const rankCutoff = 10

func computeDiscount(rank int) float64 { return 1 / math.Log2(float64(rank)+2) }

// newUnitScorer scores a ranking of files or pages, each ranked by its best passage.
func newUnitScorer(getUnit func(search.Passage) string, relevant ...string) func([]search.Passage) float64 {
	return func(ranked []search.Passage) float64 {
		var units []string
		var gain, ideal float64
		for _, p := range ranked {
			if unit := getUnit(p); len(units) < rankCutoff && !slices.Contains(units, unit) {
				if slices.Contains(relevant, unit) {
					gain += computeDiscount(len(units))
				}
				units = append(units, unit)
			}
		}
		for rank := range min(len(relevant), rankCutoff) {
			ideal += computeDiscount(rank)
		}
		return gain / ideal
	}
}

func getFilename(p search.Passage) string { return p.Filename }
func getPage(p search.Passage) string     { return fmt.Sprint(p.Page) }

// newExcerptScorer credits each excerpt to the first passage that contains half of it. The ideal ranking has all excerpts
// in the first passage, so that it is independent of the chunker.
func newExcerptScorer(excerpts []string) func([]search.Passage) float64 {
	collapseSpaces := func(s string) string { return strings.Join(strings.Fields(s), " ") }
	return func(ranked []search.Passage) (gain float64) {
		for _, excerpt := range excerpts {
			excerpt = collapseSpaces(excerpt)
			rank := slices.IndexFunc(ranked[:min(len(ranked), rankCutoff)], func(p search.Passage) bool {
				text := collapseSpaces(p.Text)
				return strings.Contains(text, excerpt[:len(excerpt)/2]) || strings.Contains(text, excerpt[len(excerpt)/2:])
			})
			if rank >= 0 {
				gain += computeDiscount(rank) / float64(len(excerpts))
			}
		}
		return gain
	}
}

func readDataFile(b *testing.B, name string) []byte {
	dir := os.Getenv("ROOST_REFERENCE_DIR")
	if dir == "" {
		b.Fatal("set ROOST_REFERENCE_DIR to the directory that contains data/")
	}
	data, err := os.ReadFile(filepath.Join(dir, "data", name))
	requireNoError(b, err)
	return data
}

func readDataRows(b *testing.B, name string, comma rune) [][]string {
	r := csv.NewReader(bytes.NewReader(readDataFile(b, name)))
	r.Comma, r.LazyQuotes = comma, true
	rows, err := r.ReadAll()
	requireNoError(b, err)
	return rows[1:]
}

// newXQuADLoader returns a loader that creates one file per paragraph.
func newXQuADLoader(language string) func(*testing.B) []collection {
	return func(b *testing.B) []collection {
		var set struct {
			Data []struct {
				Paragraphs []struct {
					Context string
					Qas     []struct{ Question string }
				}
			}
		}
		requireNoError(b, json.Unmarshal(readDataFile(b, "xquad/xquad."+language+".json"), &set, jsonopt.Lenient))
		var c collection
		for _, article := range set.Data {
			for _, p := range article.Paragraphs {
				name := fmt.Sprint(len(c.files), ".txt")
				c.files = append(c.files, servertest.File{Name: name, Content: p.Context})
				for _, qa := range p.Qas {
					c.questions = append(c.questions, question{qa.Question, newUnitScorer(getFilename, name)})
				}
			}
		}
		return []collection{c}
	}
}

// loadChunking puts the five corpora in one agent.
func loadChunking(b *testing.B) []collection {
	var c collection
	corpora := map[string]bool{}
	for _, row := range readDataRows(b, "chunking_eval/questions_df.csv", ',') {
		var references []struct{ Content string }
		requireNoError(b, json.Unmarshal([]byte(row[1]), &references, jsonopt.Lenient))
		var excerpts []string
		for _, r := range references {
			excerpts = append(excerpts, r.Content)
		}
		c.questions, corpora[row[2]+".md"] = append(c.questions, question{row[0], newExcerptScorer(excerpts)}), true
	}
	for _, name := range slices.Sorted(maps.Keys(corpora)) {
		c.files = append(c.files, servertest.File{Name: name, Content: string(readDataFile(b, "chunking_eval/corpora/"+name))})
	}
	return []collection{c}
}

// loadUDA returns one collection per annual report, scored by page.
func loadUDA(b *testing.B) (collections []collection) {
	questions, page := map[string][]question{}, regexp.MustCompile(`page_(\d+)`)
	for _, row := range readDataRows(b, "uda_fin/fin_qa.csv", '|') {
		name := row[0] + ".pdf"
		questions[name] = append(questions[name], question{row[2], newUnitScorer(getPage, page.FindStringSubmatch(row[1])[1])})
	}
	for _, name := range slices.Sorted(maps.Keys(questions)) {
		collections = append(collections, collection{[]servertest.File{{Name: name, Content: string(readDataFile(b, "uda_fin/"+name))}}, questions[name]})
	}
	return collections
}

// loadLoCoMo returns one collection per conversation, with one file per turn. Category 5 has no answers.
func loadLoCoMo(b *testing.B) (collections []collection) {
	var conversations []struct {
		Conversation map[string]jsontext.Value
		QA           []struct {
			Question string
			Evidence []string
			Category int
		}
	}
	requireNoError(b, json.Unmarshal(readDataFile(b, "locomo/locomo-first5.json"), &conversations, jsonopt.Lenient))
	turnID := regexp.MustCompile(`D(\d+):(\d+)`)
	for _, conversation := range conversations {
		var c collection
		for _, key := range slices.Sorted(maps.Keys(conversation.Conversation)) {
			var turns []struct {
				Speaker, Text string
				ID            string `json:"dia_id"`
			}
			if raw := conversation.Conversation[key]; raw[0] == '[' {
				requireNoError(b, json.Unmarshal(raw, &turns, jsonopt.Lenient))
			}
			for _, t := range turns {
				c.files = append(c.files, servertest.File{Name: turnID.ReplaceAllString(t.ID, "$1-$2.txt"), Content: t.Speaker + ": " + t.Text})
			}
		}
		for _, qa := range conversation.QA {
			var relevant []string
			for _, id := range turnID.FindAllString(strings.Join(qa.Evidence, " "), -1) {
				relevant = append(relevant, turnID.ReplaceAllString(id, "$1-$2.txt"))
			}
			if qa.Category != 5 && len(relevant) > 0 {
				c.questions = append(c.questions, question{qa.Question, newUnitScorer(getFilename, relevant...)})
			}
		}
		collections = append(collections, c)
	}
	return collections
}

func TestScoring(t *testing.T) {
	ranked := []search.Passage{{Filename: "a", Text: "one two"}, {Filename: "a"}, {Filename: "b", Text: "three  four"}}
	for actual, expected := range map[float64]float64{
		newUnitScorer(getFilename, "b")(ranked):                     1 / math.Log2(3),
		newUnitScorer(getFilename, "a", "b")(ranked):                1,
		newUnitScorer(getFilename, "c")(ranked):                     0,
		newExcerptScorer([]string{"one two", "three four"})(ranked): 0.75,
	} {
		if math.Abs(actual-expected) > 1e-9 {
			t.Errorf("got %v, expected %v", actual, expected)
		}
	}
}
