package search

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

func buildSegment(texts ...string) *Segment {
	pages := make([]Page, len(texts))
	for i, text := range texts {
		pages[i].Text = text
	}
	return Build(pages)
}

func searchSegments(query string, limit int, segments ...*Segment) []Hit {
	r := NewRanking(query)
	for i, s := range segments {
		r.Add(i, s)
	}
	return r.GetTopHits(limit)
}

func TestChunksPreserveTextWithinLimits(t *testing.T) {
	pieces := []string{"word", "a", " ", " ", "\n", "\n\n", ". ", "漢字", "。", "e\u0301", "مرحبا", "1,234", "🙂", "\u00a0",
		strings.Repeat("x", 700), strings.Repeat(" ", 600), strings.Repeat("語", 300)}
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		var page strings.Builder
		for usable := 1 + random.IntN(len(pieces)); random.IntN(200) > 0; {
			page.WriteString(pieces[random.IntN(usable)])
		}
		text, concatenated := page.String(), ""
		for _, s := range splitChunks(text) {
			c := text[s.start:s.end]
			if c == "" || !utf8.ValidString(c) || utf8.RuneCountInString(c) > maxChunkRunes || strings.Count(c, "語") > 254 {
				t.Fatalf("bad chunk %q", c)
			}
			concatenated += c
		}
		if strings.Join(strings.Fields(concatenated), "") != strings.Join(strings.Fields(text), "") {
			t.Fatalf("the chunks of %q are not its text", text)
		}
	}
}

func TestChunksEndAtTheBestBoundary(t *testing.T) {
	sentence := "Swallows return every spring\nafter their winter abroad. "
	for name, tc := range map[string]struct{ text, ending string }{
		"paragraph": {strings.Repeat(sentence, 12) + "Done\n\n" + strings.Repeat(sentence, 12), "Done"},
		"sentence":  {strings.Repeat(sentence, 40), "abroad."},
		"Chinese":   {strings.Repeat("燕子每年春天都会回来，在屋檐下筑巢。", 40), "。"},
		"word":      {strings.Repeat("swallows ", 200), " swallows"},
	} {
		if first := buildSegment(tc.text).GetChunk(0).Text; !strings.HasSuffix(first, tc.ending) {
			t.Errorf("%s: the first chunk is %q", name, first)
		}
	}
}

func TestQueriesMatchAfterNormalization(t *testing.T) {
	for _, tc := range []struct{ text, query string }{
		{"The policies were running late.", "policy"},
		{"The policies were running late.", "RUNS"},
		{"Die Häuser stehen an der Straße und sind alt.", "Haus"},
		{"Die Häuser stehen an der Straße und sind alt.", "STRASSE"},
		{"Les chevaux sont dans le pré et la société.", "cheval"},
		{"Les chevaux sont dans le pré et la société.", "societe"},
		{"Las canciones de los niños son para el verano.", "canción"},
		{"Bu kitaplar İstanbul ve Ankara için.", "istanbul"},
		{"Мы читали интересные книги.", "книгами"},
		{"Ёлка стоит в лесу.", "елки"},
		{"ذَهَبَ أَحْمَدُ إلى المكتبة", "احمد"},
		{"ذهب أحمد إلى المكتبة", "مكتبة"},
		{"عام ٢٠٢٤", "2024"},
		{"我的猫喜欢图书馆", "猫"},
		{"東京のコンピ\nュータ", "ピュ"},
		{"학교에서 공부한다", "학교"},
		{"ฉันชอบกินข้าวผัด", "ข้าว"},
		{"An eﬃcient ＡＰＩ", "efficient"},
		{"An eﬃcient ＡＰＩ", "api"},
		{"co\u00adoperation", "cooperation"},
		{"Ask IT for a laptop.", "IT rules"},
		{"To be, or not.", "to be"},
		{strings.Repeat("ab12", 50), strings.Repeat("AB12", 50)},
	} {
		hits := searchSegments(tc.query, 5, buildSegment("Unrelated words."), buildSegment(tc.text))
		if len(hits) != 1 || hits[0].Segment != 1 {
			t.Errorf("%q in %q: got %v", tc.query, tc.text, hits)
		}
	}
}

func TestNoMatch(t *testing.T) {
	for _, query := range []string{"", " ?! ", "zebra", "What is the zebra?", "\xff\x00"} {
		if hits := searchSegments(query, 5, buildSegment("What is the time?"), buildSegment(), buildSegment("...")); len(hits) > 0 {
			t.Errorf("%q found %v", query, hits)
		}
	}
}

func TestScoreIsBM25(t *testing.T) {
	hits := searchSegments("cats Cat", 5, buildSegment("cat cat dog", "bird"), buildSegment("fish fish"))
	expected := math.Log(1+2.5/1.5) * 2 * 2.2 / (2 + 1.2*(0.25+0.75*3/2))
	if len(hits) != 1 || math.Abs(hits[0].Score-expected) > 1e-9 {
		t.Errorf("got %v, expected one hit scoring %v", hits, expected)
	}
}

func TestHeadingMatchesEveryChunkOfSection(t *testing.T) {
	s := Build([]Page{{Text: "Parking\n" + strings.Repeat("Spaces are shared. ", 200), Locator: "Parking"}})
	if hits := searchSegments("parking", 100, s); len(hits) < 2 || len(hits) != s.ChunkCount() {
		t.Errorf("%d hits in %d chunks", len(hits), s.ChunkCount())
	}
}

// generatePages returns pages of synthetic words with a Zipf distribution.
func generatePages(pages, words int) []string {
	zipf := rand.NewZipf(rand.New(rand.NewPCG(1, 0)), 1.2, 3, 30_000)
	texts := make([]string, pages)
	for i := range texts {
		var text strings.Builder
		for range words {
			text.WriteString(generateWord(zipf.Uint64()) + " ")
		}
		texts[i] = text.String()
	}
	return texts
}

func generateWord(rank uint64) string {
	word := []byte("wor")
	for ; rank > 0; rank /= 26 {
		word = append(word, 'a'+byte(rank%26))
	}
	return string(word) + "k"
}

func TestSegmentsRankAsOneIndex(t *testing.T) {
	pages := generatePages(90, 30)
	query := generateWord(2) + " " + generateWord(9) + " " + generateWord(40)
	unsplit := searchSegments(query, 1000, buildSegment(pages...))
	r := NewRanking(query)
	for _, start := range []int{60, 0, 30} {
		r.Add(start, buildSegment(pages[start:start+30]...))
	}
	split := r.GetTopHits(7)
	for i, hit := range split {
		split[i] = Hit{0, hit.Segment + hit.Chunk, hit.Score}
	}
	if !slices.Equal(split, unsplit[:7]) {
		t.Errorf("got %v, expected %v", split, unsplit[:7])
	}
}

func TestDecode(t *testing.T) {
	data := Build([]Page{{Text: "One."}, {}, {Text: " Three. ", Locator: "End"}}).Bytes()
	s, err := Decode(data)
	if err != nil {
		t.Fatal(err)
	}
	if actual := s.GetChunk(1); s.PageCount() != 3 || actual != (Passage{Page: 3, Locator: "End", Text: "Three."}) {
		t.Errorf("%d pages, and the chunk %+v", s.PageCount(), actual)
	}
	for i := range data {
		flipped := slices.Clone(data)
		flipped[i] ^= 1
		for _, corrupt := range [][]byte{flipped, data[:i]} {
			if _, err := Decode(corrupt); !errors.Is(err, ErrCorrupt) {
				t.Fatalf("damage at byte %d gave %v", i, err)
			}
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(Build([]Page{{Text: "cat dog"}, {Text: "cat 漢字", Locator: "x"}}).Bytes()[4:])
	f.Fuzz(func(t *testing.T, body []byte) {
		s, err := Decode(append(binary.LittleEndian.AppendUint32(nil, crc32.ChecksumIEEE(body)), body...))
		if err != nil {
			return
		}
		for _, hit := range searchSegments("cat dog 漢字", 10, s) {
			if c := s.GetChunk(hit.Chunk); !strings.Contains(s.GetPage(c.Page).Text, c.Text) {
				t.Errorf("chunk %d is not on its page", hit.Chunk)
			}
		}
	})
}

func FuzzBuild(f *testing.F) {
	for _, text := range []string{"والمكتبات", "நூலகங்கள்", "ve bir kitapları", "ja on kirjoissa", "és az házak", "книги 漢\n字"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		s := buildSegment(text)
		searchSegments(text, 3, s)
		if s.GetPage(1).Text != text {
			t.Error("the page changed")
		}
	})
}

func BenchmarkBuild100Pages(b *testing.B) {
	pages := generatePages(100, 500)
	for b.Loop() {
		buildSegment(pages...)
	}
}

func BenchmarkDecode100Pages(b *testing.B) {
	data := buildSegment(generatePages(100, 500)...).Bytes()
	for b.Loop() {
		if _, err := Decode(data); err != nil {
			b.Fatal(err)
		}
	}
}
