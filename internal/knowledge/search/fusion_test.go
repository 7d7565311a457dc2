package search

import (
	"cmp"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// newVectorWithCosine returns a unit vector with the given cosine to the first axis.
func newVectorWithCosine(cosine float64) []float32 {
	vector := make([]float32, 384)
	vector[0], vector[1] = float32(cosine), float32(math.Sqrt(1-cosine*cosine))
	return vector
}

// runFusion ranks one chunk for each text. Those with no cosine have no vector.
func runFusion(t *testing.T, query string, texts []string, cosines map[int]float64) []Hit {
	r, l, v := NewRanking(query), NewSimilarity(newVectorWithCosine(1)), NewVectors(len(texts))
	for chunk, cosine := range cosines {
		if err := v.Set(chunk, newVectorWithCosine(cosine)); err != nil {
			t.Fatal(err)
		}
	}
	r.Add(0, buildSegment(texts...))
	l.Add(0, v)
	return Fuse(r, r.GetTopHits(MinCandidates), l, 10)
}

func TestFusion(t *testing.T) {
	texts := []string{"cat cat cat cat", "cat cat cat dog", "cat dog dog dog", "kitten", "tractor"}
	for name, tc := range map[string]struct {
		query    string
		cosines  map[int]float64
		expected []int
	}{
		"both count":                    {"cat", map[int]float64{0: 0.1, 1: 0.6, 2: 0.5, 3: 0.7, 4: 0}, []int{1, 2, 0, 3}},
		"no vectors":                    {"cat", nil, []int{0, 1, 2}},
		"no vector keeps first rank":    {"cat", map[int]float64{1: 0.3, 2: 0.9}, []int{0, 2, 1}},
		"no vector keeps last rank":     {"cat", map[int]float64{0: 0.1, 1: 0.9}, []int{1, 0, 2}},
		"no keyword":                    {"feline", map[int]float64{0: 0.5, 3: 0.6, 4: 0.1}, []int{3, 0}},
		"all below the noise threshold": {"hello", map[int]float64{0: 0.15, 3: 0.1, 4: -0.1}, nil},
	} {
		hits := runFusion(t, tc.query, texts, tc.cosines)
		var actual []int
		for _, hit := range hits {
			actual = append(actual, hit.Chunk)
		}
		isDescending := slices.IsSortedFunc(hits, func(a, b Hit) int { return cmp.Compare(b.Score, a.Score) })
		if !slices.Equal(actual, tc.expected) || !isDescending {
			t.Errorf("%s: got %v, expected the chunks %v", name, hits, tc.expected)
		}
	}
}

func TestFuseComputesKeywordScoreOfVectorHits(t *testing.T) {
	texts := append(slices.Repeat([]string{"cat cat"}, MinCandidates), "cat dog")
	cosines := map[int]float64{MinCandidates: 0.9}
	for chunk := range MinCandidates {
		cosines[chunk] = 0
	}
	keyword := searchSegments("cat", len(texts), buildSegment(texts...))
	expected := Hit{0, MinCandidates, (keyword[MinCandidates].Score/keyword[0].Score + 1) / 2}
	if actual := runFusion(t, "cat", texts, cosines)[0]; actual.Chunk != expected.Chunk || math.Abs(actual.Score-expected.Score) > 1e-9 {
		t.Errorf("got %v, expected %v", actual, expected)
	}
}

func TestVectorEncodingPreservesCosines(t *testing.T) {
	random, exact := rand.New(rand.NewPCG(1, 2)), make([][]float32, 20)
	v := NewVectors(len(exact) + 1)
	for chunk := range exact {
		for range 100 {
			exact[chunk] = append(exact[chunk], float32(7*random.NormFloat64()))
		}
		if err := v.Set(chunk, exact[chunk]); err != nil {
			t.Fatal(err)
		}
	}
	dotProduct := func(a, b []float32) (sum float64) {
		for i := range a {
			sum += float64(a[i] * b[i])
		}
		return sum
	}
	stored, err := DecodeVectors(v.Bytes())
	if err != nil || stored.MissingCount() != 1 || stored.Set(len(exact), newVectorWithCosine(1)) == nil {
		t.Fatalf("%v; expected one vector missing, and one of another width rejected", err)
	}
	l := NewSimilarity(exact[0])
	l.Add(0, stored)
	hits := l.GetTopHits(100)
	for _, hit := range hits {
		a, b := exact[0], exact[hit.Chunk]
		if expected := dotProduct(a, b) / math.Sqrt(dotProduct(a, a)*dotProduct(b, b)); math.Abs(hit.Score-expected) > 0.005 {
			t.Errorf("%v, expected %v", hit, expected)
		}
	}
	if _, err := DecodeVectors(v.Bytes()[:100]); len(hits) != len(exact) || !errors.Is(err, ErrCorrupt) {
		t.Errorf("%d hits, and a truncated blob gave %v", len(hits), err)
	}
}

func FuzzDecodeVectors(f *testing.F) {
	v := NewVectors(2)
	_ = v.Set(1, []float32{1, 2})
	f.Add(v.Bytes()[4:])
	f.Fuzz(func(t *testing.T, body []byte) {
		v, err := DecodeVectors(append(binary.LittleEndian.AppendUint32(nil, crc32.ChecksumIEEE(body)), body...))
		if err != nil {
			return
		}
		if v.Set(0, []float32{1, 2}) == nil && !v.Has(0) {
			t.Error("a vector was lost")
		}
		l := NewSimilarity([]float32{1, 2})
		l.Add(0, v)
		l.GetTopHits(3)
	})
}

func TestEnglishDocuments(t *testing.T) {
	for text, expected := range map[string]bool{
		"The café is open to all of the staff. ":                     true,
		"Region,Revenue,Units\nNorth,1200,4\n":                       true,
		"Invoice due date: 3 March. Customer: José García, Málaga. ": true,
		"The angle θ is half of the angle φ. ":                       true,
		"Die Kantine ist für alle offen. ":                           false,
		"Stołówka jest otwarta dla wszystkich pracowników. ":         false,
		"Kantin buka untuk semua karyawan setiap hari kerja kami. ":  false,
		"Столовая открыта для всех. ":                                false,
		"食堂对所有员工开放，请使用 the API。":                                     false,
	} {
		if buildSegment(strings.Repeat(text, 20)).IsEnglish() != expected {
			t.Errorf("%q: expected %v", text, expected)
		}
	}
}

func TestEnglishQuestions(t *testing.T) {
	for question, expected := range map[string]bool{
		"parking": true, "van rental": true, "MIT license": true, "2024": true, "Who is Gödel?": true,
		"José holiday allowance": true, "café opening times": true,
		"Wo ist die Kantine?": false, "Kündigungsfrist": false, "¿Dónde está?": false, "食堂在哪里": false, "где API ключ": false,
	} {
		if MayBeEnglish(question) != expected {
			t.Errorf("%q: expected %v", question, expected)
		}
	}
}
